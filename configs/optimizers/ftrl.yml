# FTRL for the source embeddings, whose L1 penalty keeps the weights of rare words at 0.
# Lay it over a full config: verso train -c multi30k-adam.yml optimizers/ftrl.yml
tied-embeddings-all: false
sparse-updates: lazy
parameter-groups: ["encoder_Wemb optimizer=ftrl rate=100 decay=0"]
ftrl-l1: 0.001
ftrl-initial-squares: 0.001
