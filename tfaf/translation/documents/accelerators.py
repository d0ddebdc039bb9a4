"""The mark before a label's shortcut letter, as in `E&xit` and `Save _As`."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from tfaf.text.markup.spans import find_spans
from tfaf.text.scripts import UNSPACED_WORDS
from tfaf.translation.documents.parts import Part

_MAX_LABEL_WORDS = 12
_MARKED_WORD = regex.compile(
    r"(?<![^\s(\"“'-])(?P<before>\p{L}*+)(?P<mark>&&?|[_~])(?P<after>\p{L}++)(?![\w&~;=/]|[.:]++\w)"
)
_ENDING = re.compile(r"(\.\.\.|[…:：])?\s*$")


class Accelerator(NamedTuple):
    mark: str
    letter: str
    starts_word: bool


def without_accelerator(
    label: str, keep: Sequence[re.Pattern[str]] = ()
) -> tuple[str, Accelerator | None]:
    """Takes the mark out of a label that has one. `R&D`, `&amp;` and `user_name` have none."""
    if len(label.split()) > _MAX_LABEL_WORDS:
        return label, None
    marked = [found for found in _MARKED_WORD.finditer(label) if _is_accelerator(found)]
    kept = [range(*found.span()) for pattern in keep for found in pattern.finditer(label)]
    marked = [found for found in marked if not any(found.start("mark") in own for own in kept)]
    if len(marked) != 1:
        return label, None
    (found,) = marked
    start, end = found.span("mark")
    accelerator = Accelerator(found["mark"], found["after"][0], not found["before"])
    return label[:start] + label[end:], accelerator


def with_accelerator(parts: Sequence[Part], accelerator: Accelerator) -> list[Part]:
    """Marks the same letter if the translation has it, and else the first that is easy to type."""
    mark, wanted, starts_word = accelerator

    def merit(candidate: tuple[int, int]) -> tuple[bool, ...]:
        text, place = parts[candidate[0]].content, candidate[1]
        is_same = text[place].lower() == wanted.lower()
        is_first = not text[place - 1 : place].isalpha()
        return is_same, is_same and is_first == starts_word, text[place].isascii()

    marked = list(parts)
    if best := max(_letters(parts), key=merit, default=None):
        number, place = best
        text = parts[number].content
        marked[number] = Part("text", text[:place] + mark + text[place:])
        return marked
    # Chinese, Japanese and Korean labels name the key in brackets.
    last = marked.pop().content if marked[-1].kind == "text" else ""
    key = f"({mark}{wanted.upper()})"
    return [*marked, Part("text", _ENDING.sub(lambda end: key + end[0], last, count=1))]


def _is_accelerator(found: "regex.Match[str]") -> bool:
    label, before, mark, after = found.string, found["before"], found["mark"], found["after"]
    if before and (after[0].isupper() or mark == "&&"):
        return False
    if mark[0] == "&":
        return True
    if label.count(mark) > 1 or label.lstrip(mark)[0].islower():
        return False
    return not before.islower()  # In small letters it is likely to join the words of a name.


def _letters(parts: Sequence[Part]) -> Iterator[tuple[int, int]]:
    """Yields the part and the place of each letter that a key types, outside placeholders."""
    for number, (kind, text, _) in enumerate(parts):
        if kind == "text":
            hidden = {place for span in find_spans(text) for place in range(span.start, span.end)}
            for place, letter in enumerate(text):
                is_composed = UNSPACED_WORDS.match(letter) or "가" <= letter <= "힣"
                if letter.isalpha() and place not in hidden and not is_composed:
                    yield number, place
