# A new student whose pass A runs away within minutes. The teacher is this file with train.epochs=0.
# Run it with `tfaf train --teacher`, and again with forcing.guard=false and with train.method=tf.
# Each has the seeds 4 to 12.
extends: demo
data:
  corpus: null
  train: {source: data/captions/train.en, target: data/captions/train.de}
  dev: {source: data/captions/val.en, target: data/captions/val.de}
text: {vocab_size: 2000}
model:
  embedding_size: 96
  encoder_size: 96
  decoder_size: 96
  bridge: encoder
  embedding_init: unit_length
  tie_embeddings: true
train: {pretrain_epochs: 8, epochs: 10, learning_rate: 0.004, lanes: 1, log_steps: 60}
forcing: {k: 3.0, student_init: random}
