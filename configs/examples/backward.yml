# A shallow RNN from target to source, to back-translate monolingual text or to score and filter a teacher's
# translations. Run it from the folder that holds the corpus.
model: backward.npz
train-sets: [train.trg, train.src]
vocabs: [vocab.spm, vocab.spm]
dim-vocabs: [32000, 32000]
seed: 1

type: s2s
dim-emb: 512
dim-rnn: 1024
layer-normalization: true
tied-embeddings-all: true
dropout-rnn: 0.1

max-length: 100
mini-batch-fit: true
workspace: 8000
mini-batch: 1000
maxi-batch: 1000

label-smoothing: 0.1
learn-rate: 0.0005
lr-warmup: 1000
lr-decay-inv-sqrt: 16000
exponential-smoothing: 0.0001
after: 10e

valid-sets: [dev.trg, dev.src]
valid-metrics: [ce-mean-words, chrf]
valid-freq: 5000u
valid-mini-batch: 64
early-stopping: 5
keep-best: true
beam-size: 4
normalize: 1
quiet-translation: true

cost-type: ce-mean-words
disp-freq: 1000u
save-freq: 5000u
overwrite: true
log: backward.log
