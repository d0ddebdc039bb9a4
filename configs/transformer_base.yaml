# The base Transformer of Vaswani et al. (2017), for a large corpus on a GPU. Set data.train.
extends: transformer_tiny
text:
  vocab_size: 32000
model:
  embedding_size: 512
  encoder_layers: 6
  decoder_layers: 6
  heads: 8
  feed_forward_size: 2048
  dropout: 0.1
train:
  pretrain_epochs: 20
  epochs: 1
  batch_tokens: 8192
  learning_rate: 0.0007
  warmup_steps: 4000
  main_learning_rate: 0.0001
  guided_alignment: 0  # Its gain was measured on little data.
  validate_steps: 2000
