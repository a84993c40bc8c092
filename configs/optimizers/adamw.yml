# Adam with decoupled weight decay, except on biases and gains.
# Lay it over a full config: verso train -c multi30k-adam.yml optimizers/adamw.yml
optimizer: adam
weight-decay: 0.05
parameter-groups: ["*_b* decay=0", "*_ln_scale* decay=0"]
