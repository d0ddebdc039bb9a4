"""Changes stretches of a text, and leaves all the rest as it is."""

import bisect
import re
from collections.abc import Iterable
from typing import NamedTuple


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Applies edits that do not overlap."""
    pieces, start = [], 0
    for edit in sorted(edits):
        pieces += [text[start : edit.start], edit.text]
        start = edit.end
    return "".join([*pieces, text[start:]])


class Lines:
    """Knows where the lines of a text start."""

    def __init__(self, text: str) -> None:
        self.starts = [0, *(end.end() for end in re.finditer("\n", text)), len(text) + 1]

    def where(self, place: int) -> str:
        return f"line {bisect.bisect(self.starts, place)}"
