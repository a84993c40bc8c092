verso_layer(metrics USES data LINKS PkgConfig::Icu)
