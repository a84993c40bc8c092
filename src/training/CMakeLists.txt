verso_layer(training USES optimizers search LINKS Boost::headers PkgConfig::Json)
