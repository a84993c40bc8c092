# Fine-tunes for 8-bit matrices. Name the model to start from with --pretrained-model.
# Lay it over a full config: verso train -c multi30k-adam.yml optimizers/quantize.yml
quantize-bits: 8
learn-rate: 0.0003
