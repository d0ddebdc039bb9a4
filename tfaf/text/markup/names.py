"""Learns which names and numbers a translation copies, so that marks can carry them past a model.

A small model cannot copy a word that it has hardly seen, but it soon learns to copy a mark such
as `[1]` (Crego et al. 2016).
"""

import collections
import functools
import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, Self, get_args

import pydantic
import regex

from tfaf.text.markup.patterns import OWN_MARK
from tfaf.text.markup.sentences import abbreviation, sentence_end
from tfaf.text.scripts import UNSPACED
from tfaf.text.spelling import Spelling, in_ascii_digits

# A word is `first` if it starts a sentence with a capital, which any word would have there.
Kind = Literal["number", "capitalised", "first", "lower_case"]

# This is added to the mark of a number, since "I am Ito" is translated otherwise than "I am 47".
FOR_A_NUMBER = 1000
# A new vocabulary has one token for each of these, with and without a space before it.
MARKS = tuple(f"[{base + place}]" for base in (0, FOR_A_NUMBER) for place in range(1, 10))
FREQUENT = 10  # The model writes a word itself if the training text has it this often.
_NEARLY_ALWAYS = 0.9  # A word that is copied less often is left to the model.
ONE_CAPITAL = r"\PL*\p{Lu}\P{Lu}*"
_SEPARATORS = ",-./:"
SEPARATOR = f"[{re.escape(_SEPARATORS)}]"
WHOLE_NUMBER = rf"\p{{Nd}}+(?:{SEPARATOR}\p{{Nd}}+)*"
# A kind is carried if at least this share of its words that occur only once are copied. Such words
# stand in for unseen ones, which the model would hardly ever translate rightly.
_COPIED_SHARE = 1 / 3
_COPIED_SHARE_IN_SMALL_LETTERS = 0.15  # In text without capitals, names hide among ordinary words.

_ONE_CAPITAL, _WHOLE_NUMBER = regex.compile(ONE_CAPITAL), regex.compile(WHOLE_NUMBER)


class Unit(NamedTuple):
    """Holds a word or a number of a text."""

    text: str
    start: int
    kind: Kind


class Names(pydantic.BaseModel, frozen=True):
    """Carries every word of the given kinds that is not among the known ones."""

    kinds: tuple[Kind, ...]
    known: frozenset[str]  # In small letters.
    copied: frozenset[str] = frozenset()  # These are names even where they start a sentence.
    joiners: str = ":"  # A number is carried whole across these signs, as in 3:16.

    @classmethod
    def learn(cls, pairs: Iterable[tuple[str, ...]], source: Spelling, target: Spelling) -> Self:
        """Learns from training pairs, which are read twice, and from their sides' spellings."""
        joiners = _unchanged_separators(pairs)
        seen, copied = collections.Counter[str](), collections.Counter[str]()
        kinds: dict[str, Kind] = {}
        for read, written in pairs:
            units = unit_pattern(target, joiners).findall(in_ascii_digits(written))
            copies = collections.Counter(unit.removesuffix(".") for unit in units)
            for text, _, kind in _units(read, source, joiners):
                word = source.lower(text)
                copy = in_ascii_digits(text if target.capitals else target.lower(text))
                seen[word] += 1
                if copies.get(copy):
                    copies[copy] -= 1
                    copied[word] += 1
                kinds[word] = kind
        once = [word for word, count in seen.items() if count == 1]
        carried = []
        for kind in get_args(Kind):
            outcomes = [copied[word] for word in once if kinds[word] == kind]
            enough = _COPIED_SHARE_IN_SMALL_LETTERS if kind == "lower_case" else _COPIED_SHARE
            if (sum(outcomes) + 1) / (len(outcomes) + 2) >= enough:
                carried.append(kind)
        known = {w for w, count in seen.items() if _is_read(w, count, copied[w])}
        names = {w for w in seen.keys() - known if kinds[w] in ("capitalised", "first")}
        return cls(
            kinds=tuple(carried), known=frozenset(known), copied=frozenset(names), joiners=joiners
        )

    @pydantic.field_serializer("known", "copied")
    def _in_order(self, words: frozenset[str]) -> list[str]:
        return sorted(words)

    def extended(self, learnt: "Names") -> Self:
        """Adds the words of further training text. The kinds stay those that the model knows."""
        words = {"known": self.known | learnt.known, "copied": self.copied | learnt.copied}
        return self.model_copy(update=words)

    def find(
        self, text: str, spelling: Spelling, all_numbers: bool = False
    ) -> list[tuple[int, int]]:
        """Returns where each word or number that a mark stands in for starts and ends."""
        has_marks = all_numbers and "number" in self.kinds
        return [
            (unit.start, unit.start + len(unit.text))
            for unit in _units(text, spelling, self.joiners)
            if self._carries(unit, spelling) or (has_marks and _is_long_number(unit.text))
        ]

    def _carries(self, unit: Unit, spelling: Spelling) -> bool:
        word, kinds = spelling.lower(unit.text), {unit.kind}
        if word in self.known:
            return False
        if unit.kind == "first":
            kinds.add("capitalised" if word in self.copied else "lower_case")
        return not kinds.isdisjoint(self.kinds)


def is_number(text: str) -> bool:
    return bool(_WHOLE_NUMBER.fullmatch(text))


def opener_pattern(spelling: Spelling) -> str:
    """Returns the pattern of a sign after which any word may have a capital."""
    return rf'{sentence_end(spelling)}|[:¿¡\n]|, ["“„«]'


@functools.cache
def unit_pattern(spelling: Spelling, joiners: str) -> "regex.Pattern[str]":
    """Returns the pattern of a word with any full stop after it, a number, or an opener."""
    number = r"\p{Nd}+" + (rf"(?:[{re.escape(joiners)}]\p{{Nd}}+)*" if joiners else "")
    units = [rf"{spelling.letter}+\.?", number, opener_pattern(spelling), f"[{UNSPACED}]", OWN_MARK]
    return regex.compile("|".join(units))


@functools.cache
def _classifiers(spelling: Spelling) -> list["regex.Pattern[str]"]:
    patterns = opener_pattern(spelling), f"{spelling.letter}{{2,}}", abbreviation(spelling)
    return list(map(regex.compile, patterns))


@functools.lru_cache(maxsize=2**16)
def _classified(unit: str, spelling: Spelling) -> tuple[str, Kind | None, bool]:
    """Returns a unit's word, its kind unless it is never carried, and whether it is an opener."""
    opener, word, abbreviated = _classifiers(spelling)
    if opener.fullmatch(unit):
        return unit, None, True
    if unit[0].isdecimal():
        return unit, "number", False
    text = unit.removesuffix(".")
    if text != unit and abbreviated.fullmatch(text):
        return text, None, False
    kind: Kind = "lower_case" if text == text.lower() else "capitalised"
    return text, kind if word.fullmatch(text) else None, text != unit


def _units(text: str, spelling: Spelling, joiners: str) -> Iterator[Unit]:
    is_first = True
    for found in unit_pattern(spelling, joiners).finditer(text):
        word, kind, opens = _classified(found[0], spelling)
        if is_first and kind == "capitalised" and _ONE_CAPITAL.fullmatch(word):
            kind = "first"
        if kind:
            yield Unit(word, found.start(), kind)
        is_first = opens


def _unchanged_separators(pairs: Iterable[tuple[str, ...]]) -> str:
    """Returns the signs inside numbers that translations do not change, as 1,000 to 1 000."""
    balance = collections.Counter[str]()
    for source, target in pairs:
        for number in _WHOLE_NUMBER.findall(source):
            for sign in set(number) & set(_SEPARATORS):
                balance[sign] += 1 if in_ascii_digits(number) in in_ascii_digits(target) else -1
    return "".join(sign for sign in _SEPARATORS if balance[sign] >= 0)


def _is_read(word: str, count: int, copies: int) -> bool:
    """Tells whether the model reads a word that the training text has `count` times."""
    return copies < _NEARLY_ALWAYS * count or (count >= FREQUENT and not _is_long_number(word))


def _is_long_number(word: str) -> bool:
    """Tells whether a word has several digits. Models confuse those, however common they are."""
    return word[0].isdecimal() and len(word) > 1
