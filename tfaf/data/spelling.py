"""Learns from training pairs how each side writes its language."""

import collections
import dataclasses
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

import regex

from tfaf.text.markup.patterns import LETTER
from tfaf.text.spelling import APOSTROPHES, BRACKETED_NUMBER, QUOTATION_MARKS, Spelling

T = TypeVar("T")

_FEWEST = 5  # A habit needs at least this many examples.
_RARE = 0.02  # Of the lines. What is rarer may be a slip, or a word of another language.

_SIGN = r"(?:[^\pL\pM\pN\s\p{Terminal_Punctuation}\p{Ps}\p{Pe}]|:)"
_SIGN_AND_NEIGHBOURS = regex.compile(rf"(?<=({LETTER})?)({_SIGN})(?=({LETTER})?)")
_JOINER = regex.compile(rf"[{APOSTROPHES}{QUOTATION_MARKS}\p{{Pd}}]")
_QUOTE_OR_DASH = regex.compile(rf"(?<!\pL){_JOINER.pattern}|{_JOINER.pattern}(?!\pL)")
_CLOSERS = r"[\s\p{Quotation_Mark}\p{Pe}]*$"
_UNICODE_END = regex.compile(rf"(?r)\p{{Sentence_Terminal}}{_CLOSERS}")
_OTHER_SIGNS = regex.compile(r"((?![\p{Sentence_Terminal}\p{Quotation_Mark}])[\p{Po}\p{Sm}])\1*")
_AT_THE_END = regex.compile(_CLOSERS)
_WORD_AND_STOP = regex.compile(rf"({LETTER}+(?:\.{LETTER}+)*)(?:(\.)(?=({_CLOSERS})?))?")
_QUOTATION = regex.compile(
    rf"(« |(?<![^\s(])[{QUOTATION_MARKS}]|[「『])[^\s{QUOTATION_MARKS}][^{QUOTATION_MARKS}]*?"
    rf"( »|[{QUOTATION_MARKS}])"
)


def learn_spelling(lines: Sequence[str], others: Sequence[str], earlier: Spelling) -> Spelling:
    """Learns one side's spelling, given its lines and their translations.

    What `earlier` knows stays, unless the text shows otherwise.
    """
    characters = collections.Counter("".join(lines))
    letters = {*earlier.letters, *_letters(lines, others)}
    with_capitals = sum(line != line.lower() for line in lines)
    with_small_letters = sum(line != line.upper() for line in lines)
    zeros = [chr(ord(c) - int(c)) for c in characters.elements() if c.isdecimal()]
    zero = _commonest(zeros)
    apostrophes = (each for each in APOSTROPHES for _ in range(characters[each]))
    return dataclasses.replace(
        earlier,
        letters="".join(sorted(letters)),
        sentence_ends=tuple(sorted({*earlier.sentence_ends, *_sentence_ends(lines, others)})),
        abbreviations=tuple(sorted({*earlier.abbreviations, *_abbreviations(lines)})),
        capitals=with_capitals > _RARE * len(lines) or 2 * with_small_letters < len(lines),
        dotless_i=earlier.dotless_i or characters["ı"] > max(_FEWEST, characters["i"] / 10),
        digits="".join(chr(ord(zero) + value) for value in range(10)) if zero else earlier.digits,
        bracketed_numbers=earlier.bracketed_numbers or _has_own_brackets(lines, others),
        apostrophe=_commonest(apostrophes) or earlier.apostrophe,
        quotes=_commonest(itertools.chain(*map(_QUOTATION.findall, lines))) or earlier.quotes,
    )


def _commonest(examples: Iterable[T]) -> T | None:
    counts = collections.Counter(examples)
    return next((each for each, count in counts.most_common(1) if count >= _FEWEST), None)


def _letters(lines: Sequence[str], others: Sequence[str]) -> list[str]:
    """Finds the signs that often stand inside words.

    An apostrophe or a hyphen that only joins words, as in "l'eau", is no letter. One that is a
    letter also starts or ends words, where the translation has no quotation mark or dash.
    """
    total, inside, at_an_edge = (collections.Counter[str]() for _ in range(3))
    for line, other in zip(lines, others, strict=True):
        for before, sign, after in _SIGN_AND_NEIGHBOURS.findall(line):
            total[sign] += 1
            inside[sign] += bool(before and after)
            at_an_edge[sign] += bool(before) != bool(after) and not _QUOTE_OR_DASH.search(other)
    return [
        sign
        for sign, count in total.items()
        if inside[sign] >= max(_FEWEST, _RARE * len(lines), count / 10)
        and (at_an_edge[sign] >= count / 5 or not _JOINER.match(sign))
    ]


def _sentence_ends(lines: Sequence[str], others: Sequence[str]) -> list[str]:
    """Finds the signs that often end a line whose translation ends as Unicode's sentences do."""
    total, last, confirmed = (collections.Counter[str]() for _ in range(3))
    for line, other in zip(lines, others, strict=True):
        for found in _OTHER_SIGNS.finditer(line):
            total[found[0]] += 1
            if _AT_THE_END.match(line, found.end()):
                last[found[0]] += 1
                confirmed[found[0]] += bool(_UNICODE_END.match(other))
    return [
        sign
        for sign, count in confirmed.items()
        if count >= max(_FEWEST, last[sign] / 2, total[sign] / 3)
    ]


def _abbreviations(lines: Sequence[str]) -> list[str]:
    """Finds the words that nearly always have a full stop, and hardly ever end a line."""
    total, inside = collections.Counter[str](), collections.Counter[str]()
    for line in lines:
        for found in _WORD_AND_STOP.finditer(line):
            total[found[1]] += 1
            if found[2] and found[3] is None:
                inside[found[1]] += 1
    # Where lines have many sentences, any sentence's last word may stay inside them by chance.
    by_chance = max(inside.total() / (inside.total() + len(lines) or 1), 0.1)
    return [
        word
        for word, count in inside.items()
        if count >= 0.9 * total[word] and by_chance**count < 0.002
    ]


def _has_own_brackets(lines: Sequence[str], others: Sequence[str]) -> bool:
    """Tells whether numbers in square brackets are mostly no footnotes, which both sides have."""
    pairs = zip(lines, others, strict=True)
    shared = [each in other for line, other in pairs for each in re.findall(BRACKETED_NUMBER, line)]
    return shared.count(False) >= max(_FEWEST, shared.count(True))
