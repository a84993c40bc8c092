verso_layer(training USES optimizers search)
