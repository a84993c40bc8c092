# SGD with Nesterov's momentum, on the mean loss.
# Lay it over a full config: verso train -c multi30k-adam.yml optimizers/momentum.yml
optimizer: sgd
momentum: 0.9
nesterov: true
normalize-gradient: true
learn-rate: 0.2
