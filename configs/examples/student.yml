# A student that translates fast on a CPU: a deep encoder, and a shallow decoder with an SSRU in place of
# self-attention. It learns from a teacher's translations and their word alignments (docs/distillation.md).
# Run it from the folder that holds the corpus.
model: student.npz
train-sets: [train.src, distilled.trg]
vocabs: [vocab.spm, vocab.spm]
seed: 1

type: transformer
enc-depth: 6
dec-depth: 2
dim-emb: 256
transformer-dim-ffn: 1536
transformer-heads: 8
transformer-ffn-activation: relu
transformer-decoder-autoreg: rnn
dec-cell: ssru
tied-embeddings-all: true

# One head of attention learns these links, so that decoding can report alignments.
guided-alignment: distilled.align
guided-alignment-weight: 0.1

max-length: 200
mini-batch-fit: true
workspace: 8000
mini-batch: 1000
maxi-batch: 1000

# There is no dropout or label smoothing: a small model can hardly overfit to a teacher.
learn-rate: 0.0003
lr-warmup: 16000
lr-decay-inv-sqrt: 16000
optimizer-params: [0.9, 0.98, 1.0e-9]
clip-norm: 0
exponential-smoothing: 0.0001

valid-sets: [dev.src, dev.trg]
valid-metrics: [chrf, ce-mean-words, bleu-detok]
valid-freq: 5000u
valid-mini-batch: 64
early-stopping: 20
keep-best: true
beam-size: 1  # As it will be used.
quiet-translation: true

cost-type: ce-mean-words
lr-report: true
disp-freq: 1000u
save-freq: 5000u
overwrite: true
log: student.log
