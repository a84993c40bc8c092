# Trains only the decoder, for fine-tuning. Name the model to start from with --pretrained-model.
# Lay it over a full config: verso train -c multi30k-adam.yml optimizers/freeze.yml
freeze: ["encoder_*", "*Wemb"]
learn-rate: 0.0005
