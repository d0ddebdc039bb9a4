# Names and numbers under the default. Run it with `tfaf train`, and count them in translations of
# tst2014 with `python -m benchmarks.names`. The two runs of three epochs have data.holdout=200,
# train.pretrain_epochs=2, train.epochs=1 and train.teacher_checkpoint=latest, and one of them has
# text.carry_names=false.
extends: small
data:
  train: {source: data/ted-enfr/train.en.gz, target: data/ted-enfr/train.fr.gz}
train: {lanes: 1}
