# A new, narrow student of any model, for `tfaf distill`. See docs/distilling.md.
data:
  filter: true
  max_length: 256  # A student loops on sentences that are longer than those it has seen.
model:
  type: transformer
  embedding_size: 128
  encoder_layers: 4
  decoder_layers: 2
  dropout: 0.1
train:
  optimizer: adam
  pretrain_epochs: 0
  validate_steps: 250  # A large corpus has few ends of epochs.
  max_steps: 10000
  batch_tokens: 2048
  learning_rate: 0.005
  adam_betas: [0.9, 0.98]
  warmup_steps: 1000
  after_warmup: linear
  log_steps: 100
  subword_sampling: 0.0
  join_pairs: false
  teacher_checkpoint: best
  keep: last
  moving_average: false
forcing:  # For train.method=aaf.
  rounds: 1
student:
  kind: new
  vocab_size: 8000
  targets: both
search:
  beam_size: 1
