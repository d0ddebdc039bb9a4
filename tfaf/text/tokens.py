"""The control ids that every vocabulary starts with."""

PAD_ID = 0
UNKNOWN_ID = 1
START_ID = 2
END_ID = 3
CONTROL_NAMES = ("<pad>", "<unk>", "<s>", "</s>")
