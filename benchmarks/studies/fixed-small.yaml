# The preset `small` as the study of methods has it: fixed epochs, greedy search and plain text.
extends: small
data: {protect: false}
text: {carry_names: false}
model: {embedding_size: 192, encoder_size: 192, decoder_size: 192, outer_dropout: false}
train:
  pretrain_epochs: 10
  epochs: 5
  optimizer: adam
  subword_sampling: 0
  join_pairs: false
  moving_average: false
search: {beam_size: 1}
