verso_layer(search USES models)
