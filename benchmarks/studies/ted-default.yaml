# The default model on the English-Vietnamese sample. Run it with `tfaf train`, and score it with
# `tfaf evaluate`. The arm `default` of ted-small.yaml is the same model with fixed epochs.
extends: small
data:
  corpus: iwslt15_envi
  train: {source: data/ted-envi/train.en.gz, target: data/ted-envi/train.vi.gz}
text: {lowercase: true}
train: {lanes: 1}
evaluation: {tokenize: none}
