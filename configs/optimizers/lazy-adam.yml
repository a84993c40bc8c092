# Updates only the embedding rows that a batch uses.
# Lay it over a full config: verso train -c multi30k-adam.yml optimizers/lazy-adam.yml
optimizer: adam
tied-embeddings-all: false
sparse-updates: lazy
