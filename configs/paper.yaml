# The model and schedule of "Attention Forcing for Machine Translation", for tokenised text.
text:
  tokenizer: whitespace
  vocab_size: 50004
model:
  cell: lstm
  embedding_size: 200
  encoder_layers: 2
  encoder_size: 200
  bidirectional: true
  decoder_layers: 4
  decoder_size: 200
  attention: general
  input_feeding: true
  bridge: zeros
  dropout: 0.2
  context_dropout: 0.2
train:
  method: aaf
  pretrain_epochs: 30
  epochs: 30
  batch_size: 50
  learning_rate: 0.002
  clip_norm: 1.0
forcing:
  k: 3.0
  gamma: 10.0
search:  # The plain search, whose scores can be compared with published ones.
  split_sentences: false
  repair: false
experiment:
  methods: [tf, vaf, aaf]
  k_values: [0, 2.5, 3.0, 3.5]
  seeds: [1, 2, 3, 4, 5]
