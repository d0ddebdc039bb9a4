"""Finds the words and signs that a model cannot spell, and so must be carried past it."""

import unicodedata
from collections.abc import Callable, Iterator

import regex

from tfaf.markup.patterns import CURRENCY_SIGN, ENTITY, LETTER, TOKENISED_ENTITY

# A model that lacks one of these reads its plain form, since the words around it are ordinary.
PLAIN_PUNCTUATION = dict(zip("‘’‚“”„«»‐‑–—", '\'\'\'"""""----', strict=True))
# Sentences are found by these, so they stay in the text whatever the model knows.
SENTENCE_PUNCTUATION = ".,;:!?…؟۔।॥։።。、，！？"

_ALWAYS_CARRIED = regex.compile(f"(?!{TOKENISED_ENTITY}){ENTITY}|{CURRENCY_SIGN}")
_UNIT = regex.compile(rf"{ENTITY}|{LETTER}+|\X")


class Spelling:
    """Knows which characters a model can read and write, by asking `is_known` once for each."""

    def __init__(self, is_known: Callable[[str], bool]) -> None:
        self._is_known = is_known
        self._known = dict.fromkeys(f" {SENTENCE_PUNCTUATION}", True)

    def can_spell(self, character: str) -> bool:
        if character not in self._known:
            is_invisible = unicodedata.category(character) == "Cf"  # Such as a soft hyphen.
            self._known[character] = is_invisible or self._is_known(character)
        return self._known[character]

    def replacements(self) -> dict[str, str]:
        """Returns the plain form of each quotation mark and dash that the model lacks."""
        return {
            own: plain
            for own, plain in PLAIN_PUNCTUATION.items()
            if not self.can_spell(own) and self.can_spell(plain)
        }

    def reads_whole(self, text: str) -> bool:
        """Tells whether nothing in `text` is carried or replaced."""
        return all(map(self.can_spell, set(text))) and not _ALWAYS_CARRIED.search(text)

    def pieces(self, word: str) -> Iterator[tuple[str, bool]]:
        """Cuts text without spaces into pieces, each with whether it is carried."""
        if self.reads_whole(word):
            yield word, False
            return
        piece, carried = "", False
        for unit in _UNIT.findall(word.translate(str.maketrans(self.replacements()))):
            if carried == self.reads_whole(unit):
                if piece:
                    yield piece, carried
                piece, carried = "", not carried
            piece += unit
        yield piece, carried
