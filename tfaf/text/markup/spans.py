"""Finds the parts of a line that are not language: tags, placeholders, addresses and code."""

import collections
import enum
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import regex

from tfaf.text.markup import patterns
from tfaf.text.scripts import UNSPACED_WORDS
from tfaf.text.spelling import BRACKETED_NUMBER, Spelling


class Role(enum.Enum):
    OPEN = enum.auto()  # A tag before words, which has a partner after them.
    CLOSE = enum.auto()
    POINT = enum.auto()  # Markup that only has a place between words, as `<br/>` has.
    WORD = enum.auto()  # Markup that stands for a word of the sentence, as `%s` does.


@dataclass
class Span:
    start: int
    end: int
    role: Role
    is_tag: bool = False
    breaks: bool = False  # No sentence continues across it.


_EMOJI = r"(?:(?=\p{Emoji_Presentation}|\p{Emoji}[\ufe0f\u20e3]|[☀-➿](?<=\p{Emoji}))\X)++"
TAGS_AND_PLACEHOLDERS = (
    rf"(?P<line_break>{patterns.LINE_BREAK})|{patterns.TAG}|(?P<comment>{patterns.COMMENT})"
    rf"|(?P<emoji>{_EMOJI})|{patterns.PLACEHOLDER}"
)
# Most lines have none of these, and are spared the long pattern.
_SIGN = regex.compile(
    r"[\n<{%$@#|`\\/\[\u20e3\u231a-\u2bff\ufe0f\U0001f000-\U0001faff]|\.[a-z]|\(\)|--|:\S|__"
)

_UNTRANSLATED = regex.compile(patterns.UNTRANSLATED)
_POINTS = {"br", "wbr", "bx", "ex", "sc", "ec", "sm", "em"}
_BLOCKS = regex.compile(patterns.BLOCK_NAME)
_ICU_START = regex.compile(patterns.ICU_CHOICE)
_ICU_BRANCH = regex.compile(rf"\{{\s*+({patterns.braces(5)})\}}")


def prose_pattern(spelling: Spelling) -> str:
    """Returns the pattern of what starts no markup, such as a sign that is a letter here."""
    numbers = [BRACKETED_NUMBER] if spelling.bracketed_numbers else []
    return "|".join([patterns.PROSE, *numbers, *map(re.escape, spelling.own_signs)])


@functools.cache
def markup_pattern(spelling: Spelling) -> str:
    """Returns the pattern of all markup, for `find_spans`."""
    return (
        rf"(?P<prose>{prose_pattern(spelling)})|(?P<bar>{patterns.ALTERNATIVES})"
        rf"|{patterns.TOKEN}|{TAGS_AND_PLACEHOLDERS}|{patterns.OWN_MARK}"
    )


ALL_MARKUP = markup_pattern(Spelling())
LINE_BREAKS = rf"(?P<line_break>{patterns.LINE_BREAK})"


def find_spans(
    line: str, markup: str = ALL_MARKUP, keep: Sequence[re.Pattern[str]] = ()
) -> list[Span]:
    """Returns the spans in the order of the line. Those that open and close are properly nested.

    Args:
        line: The text as it was typed.
        markup: The pattern of what to find.
        keep: Patterns of further placeholders, which win over ours where both start at one place.
    """
    if not (keep or _SIGN.search(line)):
        return []
    spans: list[Span] = []
    opened: list[tuple[str, int]] = []  # The name of each open tag, and its place in `spans`.
    names: collections.Counter[str] = collections.Counter()
    words_end = 0  # Where the last word that was passed ends.
    for found in _matches(line, [*keep, _compiled(markup)]):
        groups = {} if found.re in keep else found.groupdict()
        if groups.get("prose"):
            continue
        if line[spans[-1].end if spans else 0 : found.start()].strip():
            words_end = found.start()
        span, name = _alone(found, groups), (groups.get("name") or "").lower()
        if groups.get("slash") and names[name]:
            inner = None
            while inner != name:  # Tags that were left open inside this pair stay alone.
                inner, place = opened.pop()
                names[inner] -= 1
            opening = spans[place]
            if name in patterns.HIDDEN_ELEMENTS or words_end <= opening.start:
                span.start, spans[place:] = opening.start, []
            elif name in patterns.CODE_ELEMENTS or _UNTRANSLATED.search(
                line, opening.start, opening.end
            ):
                span.start, span.role, spans[place:] = opening.start, Role.WORD, []
            else:
                opening.role, span.role = Role.OPEN, Role.CLOSE
        elif name and not groups["slash"] and not found[0].endswith("/>"):
            opened.append((name, len(spans)))
            names[name] += 1
        if span.role is Role.WORD:
            words_end = span.start if name and not found[0].endswith("/>") else span.end
        spans.append(span)
    return spans


def icu_branches(placeholder: str) -> list[tuple[int, int]]:
    """Returns where the messages inside an ICU plural or select start and end."""
    head = _ICU_START.match(placeholder)
    branches = _ICU_BRANCH.finditer(placeholder, head.end()) if head else ()
    return [(each.start(1), each.start(1) + len(each[1].rstrip())) for each in branches]


@functools.cache
def _compiled(markup: str) -> "regex.Pattern[str]":
    return regex.compile(markup, regex.DOTALL)


def _matches(line: str, searched: Sequence[Any]) -> Iterator[Any]:
    """Yields the matches of several patterns from left to right, without overlaps or blanks."""

    def first_from(place: int, pattern: Any) -> Any:
        return next((found for found in pattern.finditer(line, place) if found[0]), None)

    coming = [first_from(0, pattern) for pattern in searched]
    while coming := list(filter(None, coming)):
        found = min(coming, key=lambda each: each.start())
        yield found
        coming = [e if e.start() >= found.end() else first_from(found.end(), e.re) for e in coming]


def _alone(found: Any, groups: dict[str, str | None]) -> Span:
    """Returns a match's span, with the role that it has unless a partner tag is found."""
    (start, end), name = found.span(), (groups.get("name") or "").lower()
    before, after = found.string[max(start - 2, 0) : start], found.string[end : end + 2]
    if groups.get("emoji"):  # Only one in the middle of a sentence stands for a word.
        inside = before.rstrip()[-1:].isalnum() and after.lstrip()[:1].isalnum()
        return Span(start, end, Role.WORD if inside else Role.POINT)
    if not name:
        is_comment = bool(groups.get("comment"))
        breaks = bool(groups.get("line_break") or groups.get("bar"))
        role = Role.POINT if is_comment or breaks else Role.WORD
        return Span(start, end, role, is_comment, breaks)
    breaks = bool(_BLOCKS.fullmatch(name)) or (name == "br" and not after.lstrip()[:1].islower())
    glued = any(c.isalnum() and not UNSPACED_WORDS.match(c) for c in before[-1:] + after[:1])
    is_point = groups["slash"] or breaks or glued or name in _POINTS
    return Span(start, end, Role.POINT if is_point else Role.WORD, True, breaks)
