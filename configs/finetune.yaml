# For fine-tuning any imported model on your own text, with --init_from. See docs/fine-tuning.md.
data:
  max_length: 200  # A published model has learned from longer sentences than ours.
train:
  optimizer: adam
  pretrain_epochs: 1
  epochs: 0
  batch_tokens: 1024
  learning_rate: 0.00005
  warmup_steps: 20
  after_warmup: constant
  validate_steps: 500
  label_smoothing: 0.0
  subword_sampling: 0.0
  join_pairs: false
  guided_alignment: 0.0
  teacher_checkpoint: best
  moving_average: false
forcing:  # For train.method=aaf and for experiments.
  rounds: 1
  max_share: null
