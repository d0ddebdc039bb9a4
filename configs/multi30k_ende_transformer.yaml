# Transformer-Tiny (Wu et al. 2021) on tokenised, lower-cased Multi30k English-German.
# It has 30 epochs and not 150, so its updates are smaller and its dropout is lower.
data:
  corpus: multi30k_ende
text:
  tokenizer: sentencepiece
  vocab_size: 10000
  shared_vocab: true
model:
  type: transformer
  embedding_size: 128
  embedding_init: unit_length
  tie_embeddings: true
  encoder_layers: 4
  decoder_layers: 4
  heads: 4
  feed_forward_size: 256
  dropout: 0.2
train:
  method: aaf
  pretrain_epochs: 30
  epochs: 0
  batch_tokens: 2048
  learning_rate: 0.005
  adam_betas: [0.9, 0.98]
  warmup_steps: 1000
  main_learning_rate: 0.0005
  main_warmup_steps: 0
  label_smoothing: 0.1
  average_epochs: 10
  teacher_checkpoint: average
  log_steps: 100
forcing:
  k: 1.5
  gamma: 0.1
  rounds: 1
search:  # The plain search, whose scores can be compared with published ones.
  split_sentences: false
  repair: false
evaluation:
  tokenize: none
  language: de
