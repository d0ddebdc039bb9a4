# A student that is cut from a Transformer, for `tfaf distill`. See docs/distilling.md.
data:
  filter: true
  max_length: 256  # A student loops on sentences that are longer than those it has seen.
model:
  decoder_layers: 2
  dropout: 0.1
train:
  optimizer: adam
  pretrain_epochs: 0
  validate_steps: 250  # A large corpus has few ends of epochs.
  max_steps: 6000
  batch_tokens: 768
  learning_rate: 0.008
  relative_rate: true  # T5's weights are several times as large as those of other models.
  adam_betas: [0.9, 0.98]
  warmup_steps: 60
  after_warmup: linear
  label_smoothing: 0.0
  subword_sampling: 0.0
  join_pairs: false
  guided_alignment: 0.0
  teacher_checkpoint: best
  keep: last
  moving_average: false
student:
  kind: cut
  vocab_size: 16000
  targets: translations
search:
  beam_size: 1
