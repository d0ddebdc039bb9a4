# Word links from the first update. Each seed trains from scratch, for three epochs in all.
# Run it with `tfaf experiment`.
extends: hansards.yaml
train: {pretrain_epochs: 2, epochs: 1, main_learning_rate: 0.0005, precision: mixed_bfloat16}
experiment:
  seeds: [1, 2]
  arms:
    aaf: null
    own-context: null
    scheduled-sampling: null
    guided:
      train: {guided_alignment: 0.3, pretrain_epochs: 2}
