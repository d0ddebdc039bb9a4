# A Transformer on captions, with half of the preset's schedule.
# Train the teacher with `tfaf train`. Then run `tfaf experiment` with
# `--teacher=RUN:pretrain:average --set=train.epochs=1 --set=train.max_steps=60`.
extends: multi30k_ende_transformer
train:
  pretrain_epochs: 14
  average_epochs: 3
  warmup_steps: 600
  main_learning_rate: 0.0002
experiment:
  methods: [tf]
  arms:
    aaf: {train.method: aaf, forcing.k: 1.5, forcing.gamma: 1}
    own-context: {train.method: aaf, forcing.k: 1.5, forcing.gamma: 0.1, forcing.context: own}
    scheduled-sampling:
      train.method: scheduled_sampling
      scheduled_sampling: {half_life: 50, floor: 0.8}
