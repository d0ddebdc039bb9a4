# A Transformer for your own raw text on a CPU, sized as in Wu et al. (2021). Set data.train.
text:
  vocab_size: 8000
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
  pretrain_epochs: 30
  epochs: 2
  batch_tokens: 2048
  learning_rate: 0.005
  adam_betas: [0.9, 0.98]
  warmup_steps: 1000
  main_learning_rate: 0.0005
  main_warmup_steps: 0
  average_epochs: 5
  moving_average: false
  log_steps: 100
  subword_sampling: 0.0
  join_pairs: false
forcing:  # For train.method=aaf and for experiments.
  rounds: 1
  max_share: null
