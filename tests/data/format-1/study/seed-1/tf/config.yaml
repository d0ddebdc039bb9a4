seed: 1
data:
  corpus: null
  train:
    source: ../../t.en
    target: ../../t.fr
    tsv: null
    columns:
    - 1
    - 2
    raw_reference: null
  dev:
    source: ../../t.en
    target: ../../t.fr
    tsv: null
    columns:
    - 1
    - 2
    raw_reference: null
  test: null
  max_length: 100
  encoding: utf-8
text:
  tokenizer: whitespace
  vocab_size: 8000
  min_count: 1
  lowercase: false
  source_vocab: null
  target_vocab: null
model:
  cell: lstm
  embedding_size: 2
  embedding_init: unit_normal
  encoder_layers: 1
  encoder_size: 2
  bidirectional: false
  decoder_layers: 1
  decoder_size: 2
  attention: general
  attention_order: luong
  window: global
  window_radius: 10
  attentional_activation: tanh
  input_feeding: true
  bridge: zeros
  tie_embeddings: false
  dropout: 0.2
  context_dropout: 0.0
train:
  method: tf
  pretrain_epochs: 1
  epochs: 1
  max_steps: null
  patience: null
  batch_size: 4
  batch_tokens: null
  accumulation_steps: 1
  learning_rate: 0.002
  main_learning_rate: null
  decay: 1.0
  decay_after: 1
  clip_norm: 1.0
  label_smoothing: 0.0
  average_epochs: 3
  teacher_checkpoint: best
  checkpoint_steps: 500
  log_steps: 50
  xla: auto
  precision: float32
forcing:
  k: 1.5
  gamma: 1.0
  max_gamma: 2.0
  max_share: null
  epsilon: 4.54e-05
  history: greedy
  teacher: frozen
  student_init: teacher
  cache_attention: false
scheduled_sampling:
  schedule: linear
  half_life: 5000
  floor: 0.0
search:
  beam_size: 1
  length_penalty: 1.0
  replace_unknown: false
evaluation:
  tokenize: 13a
  lowercase: false
  detokenize: null
  language: en
experiment:
  methods:
  - aaf
  k_values:
  - 1.5
  seeds:
  - 1
  samples: 2
