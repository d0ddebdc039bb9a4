# The default model on little data. Run it with `tfaf train`, and score it with `tfaf evaluate`.
extends: small
data:
  train: {source: data/captions/train.en, target: data/captions/train.de}
  dev: {source: data/captions/val.en, target: data/captions/val.de}
  test: {source: data/captions/test.en, target: data/captions/test.de}
train: {lanes: 1}
