# A Transformer language model of the target side, to score text with, or to join an ensemble in decoding.
# Run it from the folder that holds the corpus.
model: lm.npz
train-sets: [train.trg]
vocabs: [vocab.spm]  # An ensemble's members must share it.
dim-vocabs: [32000]
seed: 1

type: lm-transformer
dec-depth: 6
dim-emb: 512
transformer-dim-ffn: 2048
transformer-heads: 8
transformer-ffn-activation: relu
transformer-preprocess: n  # Norms before the sublayers allow a short warm-up.
transformer-postprocess: da
transformer-postprocess-top: n
transformer-dropout: 0.1
tied-embeddings: true

max-length: 200
mini-batch-fit: true
workspace: 8000
mini-batch: 1000
maxi-batch: 1000

# There is no label smoothing, which would distort the probabilities.
learn-rate: 0.0005
lr-warmup: 4000
lr-decay-inv-sqrt: 4000
optimizer-params: [0.9, 0.98, 1.0e-9]
clip-norm: 0
exponential-smoothing: 0.0001

valid-sets: [dev.trg]
valid-metrics: [perplexity]
valid-freq: 5000u
early-stopping: 5
keep-best: true

cost-type: perplexity
disp-freq: 1000u
save-freq: 5000u
overwrite: true
log: lm.log
