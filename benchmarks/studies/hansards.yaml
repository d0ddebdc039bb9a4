# A recurrent model at the paper's scale, with TED talks as the other domain.
# Train the teacher with `tfaf train`. Then run `tfaf experiment` with
# `--teacher=RUN:pretrain:average --set=train.epochs=1 --set=train.max_steps=150`.
extends: fixed-small.yaml
data:
  train: {source: data/hansards/train.en.gz, target: data/hansards/train.fr.gz}
  dev: {source: data/hansards/dev.en, target: data/hansards/dev.fr}
  test: {source: data/hansards/test.en, target: data/hansards/test.fr}
  extra_tests:
    tst2014: {source: data/ted-enfr/tst2014.en.xml, target: data/ted-enfr/tst2014.fr.xml}
model: {embedding_size: 128, encoder_size: 128, decoder_size: 128, dropout: 0.1}
train:
  pretrain_epochs: 3
  epochs: 0
  batch_size: 100
  guided_alignment: 0
  learning_rate: 0.004
  decay: 0.5
  decay_after: 1
  validate_steps: 700
  main_learning_rate: 0.0002
experiment:
  methods: [tf]
  arms:
    aaf: {train.method: aaf, forcing.k: 1.5, forcing.gamma: 1}
    own-context: {train.method: aaf, forcing.k: 1.5, forcing.gamma: 0.1, forcing.context: own}
    scheduled-sampling:
      train.method: scheduled_sampling
      scheduled_sampling: {half_life: 50, floor: 0.8}
