# Names and numbers after a short training. Run it with `tfaf train`, and again with
# text.carry_names=false. `python -m benchmarks.names` counts them in translations of tst2014.
extends: small
data:
  train: {source: data/ted-enfr/train.en.gz, target: data/ted-enfr/train.fr.gz}
  holdout: 200
train: {pretrain_epochs: 2, epochs: 1, teacher_checkpoint: latest, lanes: 1}
