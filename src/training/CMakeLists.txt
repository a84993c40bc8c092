verso_layer(training USES optimizers search package metrics LINKS BoostCrc)
