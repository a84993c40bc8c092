verso_layer(models USES graph data)
