# Release 0.1.0 wrote the checkpoint beside this after 25 updates, in its second epoch. costs has what it logged next.
dim-emb: 4
enc-depth: 1
dec-depth: 1
transformer-dim-ffn: 8
transformer-heads: 2
transformer-dropout: 0.1
exponential-smoothing: 0.01
valid-sets: [dev.en, dev.de]
valid-freq: 10u
