# Transformer-Tiny (Wu et al. 2021) on tokenised, lower-cased Multi30k English-German.
# It has 30 epochs and not 150, so its updates are smaller and its dropout is lower.
data:
  corpus: multi30k_ende
  protect: false
  exclude_scored: false
  split_long: false
text:
  vocab_size: 10000
  shared_vocab: true
  carry_names: false
model:
  type: transformer
  embedding_size: 128
  encoder_layers: 4
  decoder_layers: 4
  feed_forward_size: 256
train:
  optimizer: adam
  method: aaf
  pretrain_epochs: 30
  epochs: 0
  batch_tokens: 2048
  learning_rate: 0.005
  adam_betas: [0.9, 0.98]
  warmup_steps: 1000
  main_learning_rate: 0.0005
  main_warmup_steps: 0
  average_epochs: 10
  log_steps: 100
  subword_sampling: 0.0
  join_pairs: false
  guided_alignment: 0.0
  keep: last
  moving_average: false
  precision: float32
forcing:
  rounds: 1
  max_share: null
search:  # The plain search, whose scores can be compared with published ones.
  split_sentences: false
  repair: false
  beam_size: 1
evaluation:
  metric: bleu
  tokenize: none
