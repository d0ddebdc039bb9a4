# Tokenised, lower-cased Multi30k English-French, sized for two CPU cores.
data:
  corpus: multi30k_enfr
text:
  tokenizer: whitespace
  min_count: 3
model:
  embedding_size: 128
  encoder_size: 128
  decoder_size: 128
train:
  method: aaf
  pretrain_epochs: 6
  epochs: 3
  learning_rate: 0.003
  main_learning_rate: 0.001
  log_steps: 100
evaluation:
  tokenize: none  # 13a would split the corpus's &apos; into three tokens, and inflate BLEU.
  language: fr
