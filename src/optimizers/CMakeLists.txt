verso_layer(optimizers USES distributed)
