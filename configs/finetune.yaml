# For fine-tuning any imported model on your own text, with --init_from. See docs/fine-tuning.md.
data:
  holdout: auto
  protect: true
train:
  lanes: auto
  precision: auto
  method: tf
  pretrain_epochs: 1
  epochs: 0
  batch_tokens: 1024
  learning_rate: 0.00005
  warmup_steps: 20
  after_warmup: constant
  validate_steps: 500
  keep: best
forcing:  # For train.method=aaf and for experiments.
  k: 1.5
  gamma: 0.1
  rounds: 1
search:
  beam_size: 4
evaluation:
  tokenize: auto
