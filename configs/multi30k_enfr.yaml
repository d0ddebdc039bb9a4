# Tokenised, lower-cased Multi30k English-French, sized for two CPU cores.
data:
  corpus: multi30k_enfr
  protect: false
  exclude_scored: false
  split_long: false
text:
  tokenizer: whitespace
  min_count: 3
  vocab_size: 8000
  carry_names: false
model:
  embedding_size: 128
  encoder_size: 128
  decoder_size: 128
  embedding_init: unit_normal
  bridge: zeros
  tie_embeddings: false
  outer_dropout: false
train:
  optimizer: adam
  method: aaf
  pretrain_epochs: 10
  epochs: 2
  learning_rate: 0.003
  main_learning_rate: 0.001
  decay: 0.7
  decay_after: 6
  log_steps: 100
  label_smoothing: 0.0
  subword_sampling: 0.0
  join_pairs: false
  guided_alignment: 0.0
  keep: last
  moving_average: false
  precision: float32
forcing:
  max_share: null
search:  # The plain search, whose scores can be compared with published ones.
  split_sentences: false
  repair: false
  beam_size: 1
evaluation:
  metric: bleu
  tokenize: none  # 13a would split the corpus's &apos; into three tokens, and inflate BLEU.
experiment:
  methods: [tf, aaf]
  k_values: [1.5]
