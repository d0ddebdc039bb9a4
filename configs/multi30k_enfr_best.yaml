# The best Multi30k English-French model that we found for two CPU cores: see docs/tuning.md.
extends: multi30k_enfr
text:
  min_count: 2
model:
  embedding_size: 256
  embedding_init: unit_length
  encoder_size: 256
  decoder_size: 256
  bridge: encoder
  tie_embeddings: true
  dropout: 0.4
  context_dropout: 0.4
train:
  pretrain_epochs: 30
  epochs: 0  # On dev, neither attention forcing nor more teacher forcing improves this model.
  batch_size: 64
  learning_rate: 0.002
  main_learning_rate: 0.0003
  decay: 0.88
  decay_after: 12
  label_smoothing: 0.1
  average_epochs: 5
