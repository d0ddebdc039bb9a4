"""The control ids that every vocabulary starts with, and the tokens that stand for bytes."""

import re
from typing import Any

PAD_ID = 0
UNKNOWN_ID = 1
START_ID = 2
END_ID = 3
# As the last of a decoder's start ids, this stands for the first id of each source.
FROM_SOURCE = -1
CONTROL_NAMES = ("<pad>", "<unk>", "<s>", "</s>")
# The attention score of padding. It is finite, so that a row of padding alone does not give NaN.
MASKED_SCORE = -1e9
BYTE_TOKEN = re.compile("<0x([0-9A-F]{2})>")  # SentencePiece spells a rare character in these.


def is_text(ids: Any) -> Any:
    """Marks the ids in a tensor or an array that are neither padding nor the end token."""
    return (ids != PAD_ID) & (ids != END_ID)
