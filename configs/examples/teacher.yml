# A big Transformer, to distil a student from (docs/distillation.md). It needs GPUs.
# Run it from the folder that holds the corpus.
task: transformer-big  # 6 + 6 layers of width 1024, with the schedule and batches that suit them.
model: teacher.npz
train-sets: [train.src, train.trg]
vocabs: [vocab.spm, vocab.spm]  # Built from the corpus if it is missing.
dim-vocabs: [32000, 32000]
sentencepiece-alphas: [0.5, 0.5]  # Sampled segmentations, which help with rare words.
seed: 1

learn-rate: 0.0003

valid-sets: [dev.src, dev.trg]
valid-metrics: [chrf, ce-mean-words, bleu-detok]  # The first one decides when to stop.
valid-freq: 5000u
early-stopping: 20
keep-best: true
beam-size: 4
quiet-translation: true

lr-report: true
disp-freq: 1000u
save-freq: 5000u
overwrite: true
log: teacher.log
