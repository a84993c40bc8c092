# Adam, tuned to reach 36 BLEU with the model of multi30k-fast.yml.
# Lay it over that: verso train -c multi30k-fast.yml multi30k-fast-adam.yml
model: fast-adam.npz
mini-batch: 64
optimizer: adam
optimizer-params: [0.9, 0.995, 1.0e-9]
weight-decay: 0.15
learn-rate: 0.007
lr-warmup: 700
lr-decay-linear: [900Kt, 2900Kt]
