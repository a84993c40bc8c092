verso_layer(training USES optimizers search LINKS BoostCrc PkgConfig::Json)
