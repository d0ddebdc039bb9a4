# A Transformer for your own raw text on a CPU, sized as in Wu et al. (2021). Set data.train.
data:
  holdout: auto
  protect: true
text:
  tokenizer: sentencepiece
  vocab_size: 8000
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
  lanes: auto
  precision: auto
  method: tf
  pretrain_epochs: 30
  epochs: 2
  batch_tokens: 2048
  learning_rate: 0.005
  adam_betas: [0.9, 0.98]
  warmup_steps: 1000
  main_learning_rate: 0.0005
  main_warmup_steps: 0
  label_smoothing: 0.1
  guided_alignment: 0.3
  average_epochs: 5
  teacher_checkpoint: average
  keep: best
  log_steps: 100
forcing:  # For train.method=aaf and for experiments.
  k: 1.5
  gamma: 0.1
  rounds: 1
search:
  beam_size: 4
evaluation:
  tokenize: auto
