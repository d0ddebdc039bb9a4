# A recurrent model for your own raw text on a CPU. Set data.train.
data:
  holdout: auto
  protect: true
text:
  tokenizer: sentencepiece
  vocab_size: 4000
  carry_names: true
model:
  embedding_size: 192
  encoder_size: 192
  decoder_size: 192
  bridge: encoder
  embedding_init: unit_length
  tie_embeddings: true  # Needs embedding_size and decoder_size to be equal.
train:
  lanes: auto
  precision: auto
  method: tf  # No other main phase beat it: see docs/results.md.
  pretrain_epochs: auto
  epochs: auto
  learning_rate: 0.002
  teacher_checkpoint: average
  label_smoothing: 0.1
  subword_sampling: auto
  guided_alignment: 0.3
  keep: best
forcing:  # For train.method=aaf and for experiments.
  k: 1.5
  gamma: 0.1
  max_share: 0.25
search:
  beam_size: 4
evaluation:
  tokenize: auto
