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
  pretrain_epochs: 10
  epochs: 2
  learning_rate: 0.003
  main_learning_rate: 0.001
  decay: 0.7
  decay_after: 6
  teacher_checkpoint: average
  log_steps: 100
forcing:
  k: 1.5
  gamma: 0.1  # Chosen on the dev set.
search:  # The plain search, whose scores can be compared with published ones.
  split_sentences: false
  repair: false
evaluation:
  tokenize: none  # 13a would split the corpus's &apos; into three tokens, and inflate BLEU.
  language: fr
experiment:
  methods: [tf, aaf]
  k_values: [1.5]
