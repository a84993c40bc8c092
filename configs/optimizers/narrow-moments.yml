# Adam's moments in 16 bits.
# Lay it over a full config: verso train -c multi30k-adam.yml optimizers/narrow-moments.yml
optimizer-state: bfloat16
