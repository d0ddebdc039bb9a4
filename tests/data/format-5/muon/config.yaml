seed: 1
data:
  corpus: null
  train:
    source: null
    target: null
    file: null
    tsv: pairs.tsv
    columns: null
    source_language: null
    target_language: null
    raw_reference: null
    alignments: null
    weight: null
  both_directions: false
  target_monolingual: null
  monolingual: null
  dev: null
  test: null
  extra_tests: {}
  holdout: 4
  holdout_seed: null
  exclude_scored: true
  deduplicate: false
  filter: false
  filter_model: null
  filter_confidence: 0.1
  protect: true
  max_length: 100
  split_long: true
  encoding: utf-8
text:
  tokenizer: sentencepiece
  vocab_size: 360
  min_count: 1
  lowercase: false
  source_vocab: null
  target_vocab: null
  shared_vocab: false
  carry_names: true
  source_prefix: ''
  source_language: null
  target_language: null
model:
  type: recurrent
  cell: lstm
  embedding_size: 8
  embedding_init: unit_length
  encoder_layers: 1
  encoder_size: 8
  bidirectional: true
  decoder_layers: 1
  decoder_size: 8
  attention: general
  attention_order: luong
  window: global
  window_radius: 10
  attentional_activation: tanh
  input_feeding: true
  bridge: encoder
  tie_embeddings: true
  dropout: 0.2
  outer_dropout: true
  context_dropout: 0.0
  heads: 4
  head_size: null
  feed_forward_size: 512
  feed_forward: relu
  norm: rms
  norm_place: before
  embedding_norm: false
  embedding_scale: null
  biases: false
  output_bias: false
  positions: relative
  max_positions: 1024
  position_buckets: 32
  max_distance: 128
train:
  method: tf
  pretrain_epochs: 0
  epochs: 20
  max_steps: null
  patience: null
  batch_size: 8
  batch_tokens: null
  accumulation_steps: 1
  optimizer: muon
  learning_rate: 0.002
  main_learning_rate: 0.02
  adam_betas:
  - 0.9
  - 0.999
  warmup_steps: 0
  main_warmup_steps: null
  after_warmup: inverse_sqrt
  relative_rate: false
  decay: 1.0
  decay_after: 1
  weight_decay: auto
  clip_norm: 1.0
  label_smoothing: 0.1
  subword_sampling: auto
  join_pairs: true
  guided_alignment: 0.3
  guided_methods: all
  consistency: 0.0
  validate_steps: null
  moving_average: true
  average_epochs: 1
  teacher_checkpoint: average
  keep: best
  checkpoint_steps: 500
  log_steps: 50
  xla: auto
  lanes: 1
  precision: float32
forcing:
  reference: teacher
  context: reference
  rounds: null
  layers: null
  heads: null
  k: 1.5
  gamma: 0.1
  max_gamma: 2.0
  max_share: 0.25
  guard: true
  epsilon: 4.54e-05
  history: greedy
  teacher: frozen
  student_init: teacher
  cache_attention: auto
scheduled_sampling:
  schedule: linear
  half_life: 5000
  floor: 0.0
minimum_risk:
  samples: 4
  sharpness: 0.005
professor_forcing:
  adversarial_weight: 0.01
  discriminator_size: 64
  discriminator_learning_rate: 0.001
distillation:
  weight: 0.5
student:
  kind: null
  vocab_size: null
  targets: references
search:
  beam_size: 4
  length_penalty: 1.0
  replace_unknown: false
  split_sentences: true
  repair: true
evaluation:
  metric: auto
  tokenize: auto
  lowercase: false
  detokenize: null
experiment:
  methods:
  - tf
  - vaf
  - aaf
  k_values:
  - 0.0
  - 1.5
  - 3.0
  gamma_values: []
  arms: {}
  seeds:
  - 1
  - 2
  - 3
  samples: 5
