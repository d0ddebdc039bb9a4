"""Rewrites text as a published model's own pipeline does before it is split into subwords."""

from collections.abc import Sequence
from typing import NamedTuple

import regex

Span = tuple[int, int]


class Rewrite(NamedTuple):
    """Holds a substitution, in the syntax that the `regex` package and the graph's RE2 share."""

    pattern: str
    replacement: str


def rewritten(text: str, rewrites: Sequence[Rewrite]) -> str:
    for pattern, replacement in rewrites:
        text = regex.sub(pattern, replacement, text)
    return text


def original_spans(text: str, rewrites: Sequence[Rewrite], spans: Sequence[Span]) -> list[Span]:
    """Moves spans of the rewritten text to `text`, without the spaces at their ends.

    A span that holds only spaces becomes an empty one at the next character.
    """
    end = len(text)
    origins = [(place, place + 1) for place in range(end)]
    for rewrite in rewrites:
        text, origins = _traced(text, origins, rewrite)
    moved = []
    for start, stop in spans:
        if own := [origins[place] for place in range(start, stop) if text[place] != " "]:
            moved.append((own[0][0], own[-1][1]))
        else:
            following = (origins[at][0] for at in range(start, len(text)) if text[at] != " ")
            moved.append((place := next(following, end), place))
    return moved


def _traced(text: str, origins: list[Span], rewrite: Rewrite) -> tuple[str, list[Span]]:
    """Applies one rewrite, and says which span of the first text each character stands for.

    The marks of a replacement take the places of the match's marks in order. If their number
    differs, as for an ellipsis that becomes three stops, each stands for them all.
    """
    traced: list[Span] = []
    done = 0
    for match in regex.finditer(rewrite.pattern, text):
        new = match.expand(rewrite.replacement)
        marks = [origins[place] for place in range(*match.span()) if text[place] != " "]
        if len(marks) != len(new.replace(" ", "")):
            marks = [(marks[0][0], marks[-1][1])] * len(new)
        places = iter(marks)
        traced += origins[done : match.start()]
        traced += [origins[match.start()] if each == " " else next(places) for each in new]
        done = match.end()
    return regex.sub(*rewrite, text), traced + origins[done:]
