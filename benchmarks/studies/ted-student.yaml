# New, narrow students of the model that --teacher names. An arm whose updates cost more has fewer
# of them, so that all arms train for about the same time.
# Run it with `tfaf experiment`. The teacher is RUN:main of `tfaf train` on ted-small.yaml, with
# train.guided_alignment=0.3 and train.epochs=5.
extends: fixed-small.yaml
data:
  corpus: iwslt15_envi
  train: {source: data/ted-envi/train.en.gz, target: data/ted-envi/train.vi.gz}
text: {lowercase: true}
model: {embedding_size: 128, encoder_size: 128, decoder_size: 128}
student: {kind: new}
train:
  epochs: 1000
  max_steps: 3000
  learning_rate: 0.004
  after_warmup: linear
  guided_alignment: 0
  precision: mixed_bfloat16
  lanes: 1
forcing: {student_init: random, gamma: 1, cache_attention: true}
evaluation: {tokenize: none}
experiment:
  seeds: [1]
  methods: [tf]
  arms:
    aaf: {train.method: aaf, train.max_steps: 2600}
    guided: {train.guided_alignment: 0.3, train.max_steps: 2900}
    distribution: {train.method: distillation, train.guided_alignment: 0.3, train.max_steps: 1900}
    translations-guided:
      {student.targets: translations, train.guided_alignment: 0.3, train.max_steps: 2900}
