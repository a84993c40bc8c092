# --task auto: what is the same for every corpus. The plan chooses the rest; see docs/automatic-settings.md.

type: transformer
transformer-ffn-activation: relu
transformer-preprocess: n
transformer-postprocess: da
transformer-postprocess-top: n
tied-embeddings: true

clean-data: true
maxi-batch-sort: none  # Tokens are packed, so sorting saves nothing, and mixed batches give better gradients.

optimizer: muon
optimizer-params: [0.9, 0.98, 1e-9]
weight-decay: 0.1
normalize-gradient: true
clip-norm: 1

cost-type: ce-mean-words
lr-report: true
valid-mini-batch: 64
keep-best: true
early-stopping: 0  # Scores rise most at the very end, as the rate falls to 0.
beam-size: 4
quiet-translation: true
overwrite: true
