# A synthetic English-French grammar. It needs no network.
data:
  corpus: demo
  protect: false
  exclude_scored: false
text:
  vocab_size: 640
  carry_names: false
model:
  embedding_size: 48
  encoder_size: 64
  decoder_size: 64
  embedding_init: unit_normal
  bridge: zeros
  tie_embeddings: false
  outer_dropout: false
train:
  optimizer: adam
  method: aaf
  pretrain_epochs: 8
  epochs: 3
  learning_rate: 0.008
  log_steps: 40
  label_smoothing: 0.0
  subword_sampling: 0.0
  join_pairs: false
  guided_alignment: 0.0
  teacher_checkpoint: best
  keep: last
  moving_average: false
forcing:
  gamma: 1.0
  max_share: null
search:
  beam_size: 1
evaluation:
  metric: bleu
experiment:
  seeds: [1, 2]
