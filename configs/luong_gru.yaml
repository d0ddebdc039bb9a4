# One forward GRU layer a side, with Luong's order, the concat score and input feeding.
# It trains on Multi30k unless you set data.train and data.dev.
extends: multi30k_enfr
model:
  cell: gru
  bidirectional: false
  attention: concat
  attention_order: luong
  bridge: encoder
  input_feeding: true
