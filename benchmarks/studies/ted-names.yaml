# Names and numbers under the default. Run it with `tfaf train`, and count them in translations of
# tst2014 with `python -m benchmarks.names`. Run it again with text.carry_names=false.
extends: small
data:
  train: {source: data/ted-enfr/train.en.gz, target: data/ted-enfr/train.fr.gz}
train: {lanes: 1}
