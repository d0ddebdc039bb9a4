# The preset `small` as the study of methods has it: fixed epochs, greedy search and plain text.
extends: small
data: {protect: false}
text: {carry_names: false}
train: {pretrain_epochs: 10, epochs: 5, subword_sampling: 0}
search: {beam_size: 1}
