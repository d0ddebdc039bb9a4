"""Marked-up text as a flat list of parts, which is what every kind of file is read into."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

Kind = Literal["text", "word", "point", "break", "fixed", "open", "close"]

# A line ends at its next sentence after this many characters, and anywhere after twice as many.
# That keeps the work of placing its tags, which grows with the square of its length, bounded.
_LONG_LINE = 2000
_TAG_LENGTH = 20

_LETTER = re.compile(r"[^\W\d_]")
_TOKEN = re.compile(r"\s+|\S+")
_SENTENCE_END = re.compile(r"[^\s.]{4}[.!?]$|[。！？]$")
_TAG_NAME = re.compile(r"<(/?)([A-Za-z][\w:-]*)")


class Part(NamedTuple):
    """Holds a piece of marked-up text. An `open` and a `close` with one `key` are a pair.

    A `word` stands for content that is not translated, and a `point` only for a place. A sentence
    may go on after a `break`, but never after a `fixed` part, which stays where it is.
    """

    kind: Kind
    content: str  # The text itself, unescaped, or else the markup as it is to be written.
    key: object = None

    @property
    def is_space(self) -> bool:
        return self.kind == "text" and self.content.isspace()


def has_letters(text: str) -> bool:
    return bool(_LETTER.search(text))


def text_of(parts: Iterable[Part]) -> str:
    """Returns the text without any markup."""
    return "".join(part.content for part in parts if part.kind == "text")


def spelled(parts: Iterable[Part]) -> str:
    """Returns the text with its markup, and escapes nothing."""
    return "".join(part.content for part in parts)


def tag_part(tag: str) -> Part:
    """Reads an HTML-like tag, which pairs up with another of its name."""
    found = _TAG_NAME.match(tag)
    if found and found[2].lower() == "br":
        return Part("break", tag)
    if not found or tag.endswith("/>"):
        return Part("point", tag)
    return Part("close" if found[1] else "open", tag, found[2].lower())


def merged(parts: Iterable[Part]) -> list[Part]:
    """Joins the texts that follow one another."""
    joined = []
    for is_text, group in itertools.groupby(parts, lambda part: part.kind == "text"):
        run = list(group)
        joined += [Part("text", spelled(run))] if is_text else run
    return [part for part in joined if part.content or part.kind != "text"]


def tokens(parts: Iterable[Part]) -> list[Part]:
    """Splits the texts into words and runs of spaces."""
    split = []
    for part in merged(parts):
        is_text = part.kind == "text"
        split += [Part("text", own) for own in _TOKEN.findall(part.content)] if is_text else [part]
    return split


def pair_up(parts: Sequence[Part]) -> dict[int, int]:
    """Maps the place of each `open` that nests properly to the place of its `close`."""
    closers: dict[int, int] = {}
    opened: dict[object, int] = {}
    for place, (kind, _, key) in enumerate(parts):
        if kind == "open":
            opened.pop(key, None)
            opened[key] = place
        elif kind == "close" and key in opened:
            while (last := opened.popitem())[0] != key:
                pass
            closers[last[1]] = place
    return closers


def trimmed(parts: Iterable[Part]) -> tuple[list[Part], list[Part], list[Part]]:
    """Returns the spaces and markup before the words, the words, and what stands after them."""
    split = tokens(parts)
    closers = pair_up(split)
    paired = {*closers, *closers.values()}

    def is_edge(place: int) -> bool:
        part = split[place]
        return part.is_space or (part.kind not in ("text", "word") and place not in paired)

    start, end = 0, len(split)
    while start < end:
        if is_edge(start):
            start += 1
        elif is_edge(end - 1):
            end -= 1
        elif closers.get(start) == end - 1:
            start, end = start + 1, end - 1
        else:
            break
    return split[:start], split[start:end], split[end:]


def cut(parts: Iterable[Part]) -> Iterator[list[Part]]:
    """Yields the stretches that are translated separately. Together they hold every part."""
    split = tokens(parts)
    start = length = braces = 0
    for place, part in enumerate(split):
        is_text = part.kind == "text"
        length += len(part.content) if is_text else _TAG_LENGTH
        braces += part.content.count("{") - part.content.count("}") if is_text else 0
        limit = _LONG_LINE * (10 if braces > 0 else 1)  # An ICU message must be read whole.
        if part.kind == "break":
            ends = length > limit or not text_of(split[place + 1 : place + 3]).strip()[:1].islower()
        elif part.is_space:
            is_gap = part.content.count("\xa0") > 1  # It lays the page out, as a tab would.
            ends_sentence = length > limit and _SENTENCE_END.search(split[place - 1].content[-5:])
            ends = is_gap or bool(ends_sentence) or length > 2 * limit
        else:
            ends = part.kind == "fixed" or (not is_text and length > 2 * limit)
        if ends:
            yield split[start : place + 1]
            start, length, braces = place + 1, 0, 0
    yield split[start:]
