"""Finds the words and signs that a model cannot spell, and so must be carried past it."""

import unicodedata
from collections.abc import Callable, Iterable

import regex

from tfaf.text.markup.names import WHOLE_NUMBER
from tfaf.text.markup.patterns import ENTITY, NUMBER, TOKENISED_ENTITY
from tfaf.text.markup.sentences import WORD_SIGN
from tfaf.text.spelling import APOSTROPHES, QUOTATION_MARKS, Spelling, characters_of

# A model that lacks one of these reads its plain form, since the words around it are ordinary.
_PLAIN_PUNCTUATION = dict(zip("‚“”„«»‐‑–—", '\'"""""----', strict=True))
_ANGLE_QUOTES = r"<<(\pL[^<>]* [^<>]*[^<> ])>>", r"« \1 »"
# Such a sign takes the numbers that touch it along, as in 3×4, 10⁶ and ¥500.
NUMBER_SIGN = r"[\p{Sm}\p{No}\p{Sc}]"

_CARRIED_ENTITY = regex.compile(f"(?!{TOKENISED_ENTITY}){ENTITY}")


class Alphabet:
    """Knows which characters a model can spell. It asks `known_among` about each only once."""

    def __init__(self, known_among: Callable[[list[str]], set[str]], spelling: Spelling) -> None:
        self._known_among = known_among
        self._units = regex.compile(
            rf"{ENTITY}|{spelling.letter}+|(?:{NUMBER})?{NUMBER_SIGN}(?:{NUMBER})?|{WHOLE_NUMBER}|\S\pM*+(?:\u200d\S\pM*+)*+"
        )
        forms = _PLAIN_PUNCTUATION | dict.fromkeys(APOSTROPHES, spelling.apostrophe or "'")
        known = known_among(["<", *forms, *forms.values()])
        # How the model reads each apostrophe, quotation mark and dash that it lacks.
        self.rewrites = [] if "<" in known else [_ANGLE_QUOTES]
        self.rewrites += [
            (own, new) for own, new in forms.items() if own not in known and new in known
        ]
        # Such punctuation belongs to the source's language, so it stays whatever the model knows.
        punctuation = characters_of(r"\p{Terminal_Punctuation}") + "".join(spelling.sentence_ends)
        punctuation += f"…¡¿'‘’{QUOTATION_MARKS}"
        self._is_known = dict.fromkeys(f" \n{WORD_SIGN}{punctuation}", True)

    def rewritten(self, text: str) -> str:
        """Applies the `rewrites`. Every character keeps its place."""
        for pattern, replacement in self.rewrites:
            if pattern[0] in text:
                text = regex.sub(pattern, replacement, text)
        return text

    def unspellable(self, characters: Iterable[str]) -> set[str]:
        """Returns the characters that are carried past the model."""
        characters = set(characters)
        if new := [each for each in characters if each not in self._is_known]:
            known = self._known_among(new)
            # An invisible character, such as a soft hyphen, does not make its word a name.
            self._is_known.update({e: e in known or unicodedata.category(e) == "Cf" for e in new})
        return {each for each in characters if not self._is_known[each]}

    def find(self, text: str) -> list[tuple[int, int]]:
        """Returns where each run of carried words and signs starts and ends."""
        spans: list[tuple[int, int]] = []
        for unit in self._units.finditer(text) if self._carries(text) else ():
            if self._carries(unit[0]):
                is_adjacent = spans and spans[-1][1] == unit.start()
                spans.append((spans.pop()[0] if is_adjacent else unit.start(), unit.end()))
        return spans

    def _carries(self, text: str) -> bool:
        return bool(self.unspellable(text) or _CARRIED_ENTITY.search(text))
