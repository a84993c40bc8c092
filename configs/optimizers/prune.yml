# Zeroes half of each hidden matrix, in blocks of 8 by 8.
# Lay it over a full config: verso train -c multi30k-adam.yml optimizers/prune.yml
prune: ["*_l*_W[qkvo12]"]
prune-sparsity: 0.5
prune-block: 8
prune-start: 800
prune-end: 2800
