# A synthetic English-French grammar. It needs no network.
data:
  corpus: demo
text:
  tokenizer: sentencepiece
  vocab_size: 640
model:
  embedding_size: 48
  encoder_size: 64
  decoder_size: 64
train:
  method: aaf
  pretrain_epochs: 8
  epochs: 3
  learning_rate: 0.008
  log_steps: 40
experiment:
  k_values: [0, 1.5, 3]
  seeds: [1, 2]
