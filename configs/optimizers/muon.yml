# Muon for the hidden matrices and Adam for the rest.
# Lay it over a full config: verso train -c multi30k-adam.yml optimizers/muon.yml
optimizer: muon
weight-decay: 0.1
learn-rate: 0.005
lr-warmup: 250
lr-decay-inv-sqrt: 250
