# A recurrent model on little data. The dev and test sets are the corpus's, tst2012 and tst2013.
# Train the teacher with `tfaf train`. Then run `tfaf experiment` with
# `--teacher=RUN:pretrain:average --set=train.epochs=1 --set=train.max_steps=369`.
extends: fixed-small.yaml
data:
  corpus: iwslt15_envi
  train: {source: data/ted-envi/train.en.gz, target: data/ted-envi/train.vi.gz}
text: {lowercase: true}
model: {embedding_size: 128, encoder_size: 128, decoder_size: 128, dropout: 0.3}
train:
  pretrain_epochs: 10
  epochs: 0
  guided_alignment: 0
  learning_rate: 0.003
  decay: 0.7
  decay_after: 6
  main_learning_rate: 0.0004
evaluation: {tokenize: none}
experiment:
  methods: [tf]
  arms:
    aaf: {train.method: aaf, forcing.k: 1.5, forcing.gamma: 1}
    own-context: {train.method: aaf, forcing.k: 1.5, forcing.gamma: 0.1, forcing.context: own}
    scheduled-sampling:
      train.method: scheduled_sampling
      scheduled_sampling: {half_life: 50, floor: 0.8}
