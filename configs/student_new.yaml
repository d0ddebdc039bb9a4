# A new, narrow student of any model, for `tfaf distill`. See docs/distilling.md.
data:
  holdout: auto
  protect: true
  filter: true
  max_length: 256  # A student loops on sentences that are longer than those it has seen.
model:
  type: transformer
  embedding_size: 128
  embedding_init: unit_length
  tie_embeddings: true
  encoder_layers: 4
  decoder_layers: 2
  heads: 4
  feed_forward_size: 512
  dropout: 0.1
student:
  kind: new
  vocab_size: 8000
  targets: both
train:
  lanes: auto
  precision: auto
  method: tf
  pretrain_epochs: 0
  epochs: auto
  validate_steps: 250  # A large corpus has few ends of epochs.
  max_steps: 10000
  batch_tokens: 2048
  learning_rate: 0.005
  adam_betas: [0.9, 0.98]
  warmup_steps: 1000
  after_warmup: linear
  label_smoothing: 0.1
  guided_alignment: 0.3
  log_steps: 100
forcing:  # For train.method=aaf.
  k: 1.5
  gamma: 0.1
  rounds: 1
  max_share: 0.25  # A new student soon trains on its own errors alone without this limit.
evaluation:
  tokenize: auto
