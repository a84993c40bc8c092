# Adam as TensorFlow and FlexFlow have it: folded epsilon and L2 decay, here with Nesterov's momentum.
# Lay it over a full config: verso train -c multi30k-adam.yml optimizers/adam-l2-nesterov.yml
optimizer: adam
adam-epsilon: folded
weight-decay: 1.0e-5
weight-decay-type: coupled
nesterov: true
