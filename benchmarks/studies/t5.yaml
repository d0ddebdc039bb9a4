# A published Transformer. The teacher is t5-small as imported, so the main phase is the fine-tuning.
# Run it with `tfaf experiment --teacher`.
extends: t5_finetune
data:
  train: {source: data/ted-enfr/train.en.gz, target: data/ted-enfr/train.fr.gz}
  test: {source: data/ted-enfr/tst2014.en.xml, target: data/ted-enfr/tst2014.fr.xml}
  holdout: 100  # Nothing is chosen on it, since each run is validated only once.
train:
  epochs: 1
  max_steps: 100
  precision: mixed_bfloat16
  main_learning_rate: 0.001
search: {beam_size: 1}
experiment:
  seeds: [1]
  methods: [tf]
  arms:
    aaf: {train.method: aaf, forcing.k: 1.5, forcing.gamma: 1}
    own-context: {train.method: aaf, forcing.k: 1.5, forcing.gamma: 0.1, forcing.context: own}
    scheduled-sampling:
      train.method: scheduled_sampling
      scheduled_sampling: {half_life: 50, floor: 0.8}
    guided: {train.method: tf, train.guided_alignment: 0.3}
