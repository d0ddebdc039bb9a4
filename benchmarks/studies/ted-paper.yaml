# The paper's model and protocol on the TED sample: 30 epochs of teacher forcing, and then 30 of
# automatic attention forcing, or 30 more of teacher forcing for the control.
# Run it with `tfaf experiment`.
extends: iwslt15_envi
data:
  train: {source: data/ted-envi/train.en.gz, target: data/ted-envi/train.vi.gz}
text: {lowercase: true}
train: {lanes: 1, precision: mixed_bfloat16}
forcing: {k: 3.0, guard: false}
evaluation: {tokenize: none}
experiment:
  methods: [tf, aaf]
  k_values: [3.0]
  seeds: [1, 2, 3]
