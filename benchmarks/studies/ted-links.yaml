# Word links from the first update. Each seed has its own teacher, and the control has more epochs
# than the guided arm, so that it gets at least as much time.
# Run it with `tfaf experiment`.
extends: ted.yaml
train: {epochs: 3, precision: mixed_bfloat16}
experiment:
  arms:
    aaf: null
    own-context: null
    scheduled-sampling: null
    guided:
      train: {guided_alignment: 0.3, pretrain_epochs: 10, epochs: 1}
