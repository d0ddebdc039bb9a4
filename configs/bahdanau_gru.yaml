# luong_gru in Bahdanau's order: the previous state attends, and the context enters the GRU.
# The context takes the place of input feeding, so the two have the same number of weights.
extends: luong_gru
model:
  attention_order: bahdanau
  input_feeding: false
