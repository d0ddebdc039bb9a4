# A Transformer that word links guide, for the error rates in docs/attention.md. Score it with
# `tfaf align --gold`. Its control has --set=train.method=tf --set=train.guided_alignment=0.
extends: transformer_tiny
data:
  train:
    source: data/hansards-aligned/train.en
    target: data/hansards-aligned/train.fr
    alignments: data/hansards-aligned/train.links
  holdout: 500
  max_length: 60
text: {lowercase: true}
model: {encoder_layers: 3, decoder_layers: 3, dropout: 0.1}
train:
  method: aaf
  pretrain_epochs: 0
  epochs: 3
  batch_tokens: 1024
  main_learning_rate: 0.003
  main_warmup_steps: 500
forcing: {reference: alignments, context: own, k: 0, gamma: 1, layers: [-2]}
evaluation: {tokenize: none}
