# Source words get their embeddings as they arrive, and lose them when they are no longer seen.
# Lay it over a full config: verso train -c multi30k-adam.yml optimizers/growing-vocabulary.yml
tied-embeddings-all: false
vocabs: [source.yml, target.yml]
dim-vocabs: [0, 0]
growing-vocabulary: true
growing-min-count: 2
growing-steps-to-live: 5000
