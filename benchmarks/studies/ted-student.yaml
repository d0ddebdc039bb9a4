# A new student of a stronger model, which --teacher names.
extends: ted.yaml
train: {method: aaf, epochs: 10, main_learning_rate: 0.003, precision: mixed_bfloat16}
forcing: {student_init: random, k: 1.5, gamma: 1}
