# The model and schedule of "Attention Forcing for Machine Translation", for tokenised text.
data:
  protect: false
  exclude_scored: false
  split_long: false
text:
  tokenizer: whitespace
  vocab_size: 50004
  carry_names: false
model:
  embedding_size: 200
  encoder_layers: 2
  encoder_size: 200
  decoder_layers: 4
  decoder_size: 200
  bridge: zeros
  context_dropout: 0.2
  embedding_init: unit_normal
  tie_embeddings: false
  outer_dropout: false
train:
  optimizer: adam
  method: aaf
  pretrain_epochs: 30
  epochs: 30
  label_smoothing: 0.0
  subword_sampling: 0.0
  join_pairs: false
  guided_alignment: 0.0
  teacher_checkpoint: best
  keep: last
  moving_average: false
  precision: float32
forcing:
  k: 3.0
  gamma: 10.0
  max_share: null
search:  # The plain search, whose scores can be compared with published ones.
  split_sentences: false
  repair: false
  beam_size: 1
evaluation:
  metric: bleu
experiment:
  k_values: [0, 2.5, 3.0, 3.5]
  seeds: [1, 2, 3, 4, 5]
