# The default preset as it is, on little data.
extends: small
data:
  corpus: iwslt15_envi
  train: {source: data/ted-envi/train.en.gz, target: data/ted-envi/train.vi.gz}
text: {lowercase: true}
train: {precision: mixed_bfloat16}
evaluation: {tokenize: none, language: vi}
