# Every guard against bad gradients, for noisy data.
# Lay it over a full config: verso train -c multi30k-adam.yml optimizers/guards.yml
gradient-zeroing: [inf, nan]
gradient-saturation: 1000
dynamic-gradient-scaling: [2, log]
clip-sigmas: 4
