"""Learns which names and numbers a translation copies, so that marks can carry them past a model.

A small model cannot copy a word that it has hardly seen, but it soon learns to copy a mark such
as `[1]` (Crego et al. 2016).
"""

import collections
import itertools
import zlib
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, Self, get_args

import pydantic
import regex

from tfaf.text.markup.patterns import LETTER

Kind = Literal["number", "capitalised", "lower_case"]

WORD_OR_NUMBER = rf"{LETTER}{{2,}}|[0-9]+"
# This is added to the mark of a number, since "I am Ito" is translated otherwise than "I am 47".
FOR_A_NUMBER = 1000
# A new vocabulary has one token for each of these, with and without a space before it.
MARKS = tuple(f"[{base + place}]" for base in (0, FOR_A_NUMBER) for place in range(1, 10))
FREQUENT = 10  # The model writes a word itself if the training text has it this often.
# A kind is carried if at least this share of its words that occur only once are copied. Such words
# stand in for unseen ones, which the model would hardly ever translate rightly.
_COPIED_SHARE = 0.15

_UNIT = regex.compile(WORD_OR_NUMBER)
_UNIT_OR_MARK = regex.compile(rf"\[[0-9]+\]|{WORD_OR_NUMBER}")


class Names(pydantic.BaseModel, frozen=True):
    """Carries every word of the given kinds that is not among the known ones."""

    kinds: tuple[Kind, ...]
    known: frozenset[str]  # In small letters.

    @classmethod
    def learn(cls, pairs: Iterable[tuple[str, ...]], known: Collection[str] = ()) -> Self:
        """Learns from training pairs. `known` are words that an earlier training has taught."""
        seen: collections.Counter[str] = collections.Counter()
        copied: collections.Counter[str] = collections.Counter()
        kinds: dict[str, Kind] = {}
        for source, target in pairs:
            written = set(_units(target))
            for unit in _units(source):
                word = unit.lower()
                seen[word] += 1
                copied[word] += unit in written
                kinds[word] = _kind(unit)
        once = [word for word, count in seen.items() if count == 1]
        carried = []
        for kind in get_args(Kind):
            outcomes = [copied[word] for word in once if kinds[word] == kind]
            if (sum(outcomes) + 1) / (len(outcomes) + 2) >= _COPIED_SHARE:
                carried.append(kind)
        read = (w for w, count in seen.items() if 2 * copied[w] <= count or _is_learnt(w, count))
        return cls(kinds=tuple(carried), known=frozenset((*known, *read)))

    @pydantic.field_serializer("known")
    def _in_order(self, known: frozenset[str]) -> list[str]:
        return sorted(known)

    def carries(self, unit: str) -> bool:
        """Tells whether a mark stands in for a word or a run of digits."""
        return unit.lower() not in self.known and _kind(unit) in self.kinds

    def pieces(self, text: str, spared: Collection[str] = ()) -> Iterator[tuple[str, bool]]:
        """Cuts text into pieces, each with whether it is carried. No word of `spared` is."""
        done = 0
        for found in _UNIT.finditer(text):
            if self.carries(found[0]) and found[0].lower() not in spared:
                if found.start() > done:
                    yield text[done : found.start()], False
                yield found[0], True
                done = found.end()
        if done < len(text) or not text:
            yield text[done:], False

    def mask_pair(self, source: str, target: str, varies: bool = True) -> tuple[str, str]:
        """Puts the same mark on both sides for each carried word that the target has too.

        Most pairs need only one mark. With `varies`, they do not all get `[1]`, so that a model
        learns several.
        """
        if not any(map(self.carries, _units(source))):
            return source, target
        spare = collections.Counter(_units(target))
        taken = set(regex.findall("[0-9]+", f"{source} {target}"))
        places = itertools.count(1 + varies * zlib.crc32(source.encode()) % 3)
        waiting: dict[str, list[str]] = collections.defaultdict(list)

        def in_source(found: "regex.Match[str]") -> str:
            unit: str = found[0]
            if not (spare[unit] and self.carries(unit)):
                return unit
            spare[unit] -= 1
            waiting[unit].append(f"[{next_mark(places, taken, unit.isdecimal())}]")
            return waiting[unit][-1]

        def in_target(found: "regex.Match[str]") -> str:
            return str(waiting[found[0]].pop(0) if waiting[found[0]] else found[0])

        return _UNIT_OR_MARK.sub(in_source, source), _UNIT_OR_MARK.sub(in_target, target)


def next_mark(places: Iterator[int], taken: Collection[str], for_a_number: bool) -> str:
    """Returns the next mark's digits, passing over any that the text has as a number."""
    marks = (str(place + FOR_A_NUMBER * for_a_number) for place in places)
    return next(mark for mark in marks if mark not in taken)


def words_in(text: str) -> set[str]:
    """Returns a text's words and numbers in the form in which `Names` looks them up."""
    return {unit.lower() for unit in _units(text)}


def _units(text: str) -> list[str]:
    return [unit for unit in _UNIT_OR_MARK.findall(text) if unit[0] != "["]


def _kind(unit: str) -> Kind:
    if unit[0].isdigit():
        return "number"
    return "lower_case" if unit == unit.lower() else "capitalised"


def _is_learnt(word: str, count: int) -> bool:
    """Tells whether a word is frequent. Models confuse numbers, but plurals need one digit."""
    return count >= FREQUENT and not (word.isdigit() and len(word) > 1)
