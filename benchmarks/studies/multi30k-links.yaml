# Word links from the first update. Each seed trains from scratch.
# Run it with `tfaf experiment`.
extends: multi30k.yaml
train: {epochs: 1, precision: mixed_bfloat16}
experiment:
  seeds: [1]
  arms:
    aaf: null
    own-context: null
    scheduled-sampling: null
    guided:
      train: {method: tf, guided_alignment: 0.3, pretrain_epochs: 14}
