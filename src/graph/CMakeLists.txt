verso_layer(graph USES tensors)
