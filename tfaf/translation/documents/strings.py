"""Translates a program's strings, and keeps their layout, directives and accelerators."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfaf.text.markup.spans import find_spans
from tfaf.text.readers.lines import HIDDEN_BACKSLASH, clean
from tfaf.translation.documents.accelerators import (
    Accelerator,
    with_accelerator,
    without_accelerator,
)
from tfaf.translation.documents.directives import Syntax
from tfaf.translation.documents.parts import Kind, Part, spelled, text_of
from tfaf.translation.documents.request import Request, Segment
from tfaf.translation.documents.segments import NOT_TRANSLATED, Outcome, translate_segments
from tfaf.translation.engines.results import LineWarning

WINDOWS_PATH = r"\b[A-Za-z]:(?:\\[^\\\s]++(?: [^\\\s]++){0,2}(?=\\))*+\\[^\\\s]*[^\\\s.,;:!?]"

_DATE_FIELD = "%[-_0^]?[A-Za-z]"
_LITERALS: dict[Kind, str] = {
    # Line breaks, tabs and columns, and the options that start a line of a command's help.
    "fixed": r"^ *+--?\w[^\s,]*+(?:,? [-A-Z<\[][^\s,]*+)*+ {2,}"
    r"|(?<!\s)(?: *+[\t\n\r\f\v]\s*+| {3,}+)",
    # A rare escape of a PO file, with the terminal's colour that it may start.
    "point": rf"{HIDDEN_BACKSLASH}(?:[0-7]{{1,3}}|x[\da-fA-F]+|.)(?:\[[\d;]*[A-Za-z])?",
    "word": rf"{WINDOWS_PATH}|(?<![\w%]){_DATE_FIELD}(?:[-:/.]?{_DATE_FIELD})*+(?!\w)",
}
_LITERAL = re.compile("|".join(f"(?P<{kind}>{own})" for kind, own in _LITERALS.items()), re.M)
_OPTIONS_AHEAD = re.compile(r"(?<=\n)(?= *-)")
_ICU_CHOICE = re.compile(r"\{\s*\w+\s*,\s*(plural|select)")
_LOST_DIRECTIVES = LineWarning(
    NOT_TRANSLATED, "the translation did not keep the format's placeholders"
)


class String(NamedTuple):
    where: str
    parts: Sequence[Part]
    syntax: Syntax | None = None

    @classmethod
    def plain(cls, where: str, text: str, syntax: Syntax | None = None) -> "String":
        return cls(where, [Part("text", text)], syntax)


class _Prepared(NamedTuple):
    """Holds a string as the translator is to see it."""

    parts: list[Part]
    accelerator: Accelerator | None


def translate_strings(strings: Sequence[String], request: Request) -> list[Outcome]:
    """Translates the strings, and reports those that have warnings."""
    known = [_remembered(string, request) for string in strings]
    prepared = [
        _prepared(string, request) for string, own in zip(strings, known, strict=True) if not own
    ]
    outcomes = translate_segments([parts for parts, _ in prepared], request.translate, False)
    new, finished = zip(prepared, outcomes, strict=True), []
    for string, own in zip(strings, known, strict=True):
        finished.append(own or _finished(string, *next(new)))
        request.report(Segment(string.where, string.parts), finished[-1])
    return finished


def _remembered(string: String, request: Request) -> Outcome | None:
    """Looks a string up as it is written, with the marks that the translator is not shown."""
    source = spelled(string.parts)
    is_plain = source == text_of(string.parts) == clean(source)
    if not is_plain or not (target := request.remembered(source)):
        return None
    parts = [Part("text", target)]
    written = string.syntax.written(source, parts) if string.syntax else parts
    return Outcome(written, []) if written else None


def _prepared(string: String, request: Request) -> _Prepared:
    parts, accelerator = list(string.parts), None
    if len(parts) == 1 and parts[0].kind == "text":
        label, accelerator = without_accelerator(parts[0].content, request.keep)
        parts = [Part("text", label)]
    if _ICU_CHOICE.search(spelled(parts)):  # The translator reads such a message whole.
        return _Prepared(parts, accelerator)
    shown: list[Part] = []
    for part in parts:
        if part.kind == "text":
            shown += _with_known_placeholders(list(_split(part.content, string.syntax)))
        else:
            shown.append(part)
    return _Prepared(shown, accelerator)


def _split(text: str, syntax: Syntax | None) -> Iterator[Part]:
    for line in _OPTIONS_AHEAD.split(text):
        for part in syntax.split(line) if syntax else [Part("text", line)]:
            yield from _literals(part.content) if part.kind == "text" else [part]


def _with_known_placeholders(parts: Sequence[Part]) -> Iterator[Part]:
    """Turns the words that the translator protects by itself into text, so a memory can match."""
    spans = {(span.start, span.end) for span in find_spans(spelled(parts))}
    start = 0
    for part in parts:
        end = start + len(part.content)
        yield Part("text", part.content) if part.kind == "word" and (start, end) in spans else part
        start = end


def _literals(text: str) -> Iterator[Part]:
    start = 0
    for found in _LITERAL.finditer(text):
        yield Part("text", text[start : found.start()])
        yield Part(next(kind for kind in _LITERALS if found[kind]), found[0])
        start = found.end()
    yield Part("text", text[start:])


def _finished(string: String, prepared: _Prepared, outcome: Outcome) -> Outcome:
    parts, accelerator = outcome.parts, prepared.accelerator
    if parts == prepared.parts:
        return Outcome(list(string.parts), outcome.warnings)
    if string.syntax:
        written = string.syntax.written(spelled(string.parts), parts)
        if written is None:
            return Outcome(list(string.parts), [*outcome.warnings, _LOST_DIRECTIVES])
        parts = written
    return Outcome(with_accelerator(parts, accelerator) if accelerator else parts, outcome.warnings)
