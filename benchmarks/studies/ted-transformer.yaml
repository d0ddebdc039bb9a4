# The small Transformer on little data, in about the time that ted-small.yaml takes.
# Run it with `tfaf train`, and again with train.guided_alignment=0 for the control.
extends: transformer_tiny
data:
  protect: false
  corpus: iwslt15_envi
  train: {source: data/ted-envi/train.en.gz, target: data/ted-envi/train.vi.gz}
text: {lowercase: true}
train:
  pretrain_epochs: 10
  epochs: 1
  warmup_steps: 500
  average_epochs: 3
  precision: mixed_bfloat16
evaluation: {tokenize: none}
search: {beam_size: 1}
