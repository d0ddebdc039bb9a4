"""Finds the words and signs that a model cannot spell, and so must be carried past it."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator

import regex

from tfaf.text.markup.patterns import CURRENCY_SIGN, ENTITY, LETTER, NUMBER, TOKENISED_ENTITY

# A model that lacks one of these reads its plain form, since the words around it are ordinary.
PLAIN_PUNCTUATION = dict(zip("‘’‚“”„«»‐‑–—", '\'\'\'"""""----', strict=True))
# Sentences are found by these, so they stay in the text whatever the model knows.
SENTENCE_PUNCTUATION = '.,;:!?…؟۔।॥։።。、，！？"“”„«»'

_ALWAYS_CARRIED = regex.compile(f"(?!{TOKENISED_ENTITY}){ENTITY}|{CURRENCY_SIGN}")
# A symbol takes the numbers that touch it along, as in 3×4.
_UNIT = regex.compile(rf"{ENTITY}|{LETTER}+|(?:{NUMBER})?\p{{Sm}}(?:{NUMBER})?|[0-9]+|\X")


class Spelling:
    """Knows which characters a model can spell. It asks `known_among` about each only once."""

    def __init__(self, known_among: Callable[[list[str]], set[str]]) -> None:
        self._known_among = known_among
        known = known_among([*PLAIN_PUNCTUATION, *PLAIN_PUNCTUATION.values()])
        # The plain form of each quotation mark and dash that the model lacks.
        self.replacements = {
            own: plain
            for own, plain in PLAIN_PUNCTUATION.items()
            if own not in known and plain in known
        }
        self._is_known = dict.fromkeys(f" {SENTENCE_PUNCTUATION}", True)
        self._is_known |= dict.fromkeys(self.replacements, False)

    def unspellable(self, characters: Iterable[str]) -> set[str]:
        """Returns the characters that are carried past the model, or replaced."""
        characters = set(characters)
        if new := [each for each in characters if each not in self._is_known]:
            known = self._known_among(new)
            # An invisible character, such as a soft hyphen, does not make its word a name.
            self._is_known.update({e: e in known or unicodedata.category(e) == "Cf" for e in new})
        return {each for each in characters if not self._is_known[each]}

    def reads_whole(self, text: str) -> bool:
        """Tells whether nothing in `text` is carried or replaced."""
        return not (self.unspellable(text) or _ALWAYS_CARRIED.search(text))

    def pieces(self, word: str) -> Iterator[tuple[str, bool]]:
        """Cuts text without spaces into pieces, each with whether it is carried."""
        if self.reads_whole(word):
            yield word, False
            return
        piece, carried = "", False
        for unit in _UNIT.findall(word.translate(str.maketrans(self.replacements))):
            if carried == self.reads_whole(unit):
                if piece:
                    yield piece, carried
                piece, carried = "", not carried
            piece += unit
        yield piece, carried
