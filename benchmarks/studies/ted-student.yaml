extends: small
data:
  protect: false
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
evaluation: {tokenize: none, language: vi}
experiment:
  seeds: [1]
  samples: 2
  methods: [tf]
  arms:
    guided: {train.guided_alignment: 0.3, train.max_steps: 2900}
    translations: {student.targets: translations}
    control: {student.targets: translations, train.guided_alignment: 0.3, train.max_steps: 2900}
    aaf: {train.method: aaf, train.max_steps: 2600}
    handover: {train.method: aaf, forcing.k: 0, forcing.handover_steps: 2000}
    kd: {train.method: distillation, train.guided_alignment: 0.3, train.max_steps: 1900}
    kd-own: {train.method: distillation, train.guided_alignment: 0.3, distillation.own_history: 0.5, train.max_steps: 1500}
    kd-own-forced: {train.method: distillation, distillation.own_history: 0.5, distillation.attention: forces, train.max_steps: 1500}
    combo: {student.targets: translations, train.method: aaf, forcing.k: 0, forcing.handover_steps: 2000}
