# Adapts a trained model to a few thousand sentences on an ordinary computer (docs/fine-tuning.md).
# First copy the model to tuned.npz: it is trained in place, and brings its own architecture.
model: tuned.npz
train-sets: [domain.src, domain.trg]
vocabs: [vocab.spm, vocab.spm]  # Those that the model was trained with.
seed: 1

cpu-threads: 4
gradient-checkpointing: true  # Less memory for more time; turn it off if there is enough.
max-length: 150
mini-batch: 32
maxi-batch: 100

# A low rate and few epochs, so that the model keeps what it knew.
learn-rate: 0.00002
lr-warmup: 20
optimizer-params: [0.9, 0.98, 1.0e-9]
label-smoothing: 0.1
after: 3e

valid-sets: [domain-dev.src, domain-dev.trg]
valid-metrics: [ce-mean-words]
valid-freq: 100u
early-stopping: 3
keep-best: true

cost-type: ce-mean-words
disp-freq: 20u
save-freq: 100u
overwrite: true
log: tuned.log
