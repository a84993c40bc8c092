verso_layer(optimizers USES graph)
