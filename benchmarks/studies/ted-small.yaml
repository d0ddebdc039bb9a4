# The default preset on little data. Its control has no guidance, and one epoch more.
# Run it with `tfaf experiment`.
extends: fixed-small.yaml
data:
  corpus: iwslt15_envi
  train: {source: data/ted-envi/train.en.gz, target: data/ted-envi/train.vi.gz}
text: {lowercase: true}
train: {guided_alignment: 0, epochs: 6, precision: mixed_bfloat16}
evaluation: {tokenize: none}
experiment:
  seeds: [2, 3, 4]  # Seed 1 served to choose the default.
  methods: [tf]
  arms:
    default:
      train: {guided_alignment: 0.3, pretrain_epochs: 10, epochs: 5}
