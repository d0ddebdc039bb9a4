"""Chooses where to cut a sentence in two."""

from collections.abc import Sequence

import regex

from tfaf.text.scripts import UNSPACED
from tfaf.text.spelling import Spelling

_CONJUNCTIONS = {
    "de": "aber|dass|denn|oder|sondern|und|weil|wenn",
    "en": "and|because|but|if|or|so|that|when|where|which|while|who",
    "es": "cuando|o|pero|porque|que|y",
    "fr": "car|et|lorsque|mais|ou|parce|quand|que|qui",
    "it": "che|e|ma|o|perché|quando",
    "pt": "e|mas|ou|porque|quando|que",
}
_AFTER_PUNCTUATION = regex.compile(
    r"""(?<=(?:^|[^&\w])\w*\p{Terminal_Punctuation}|--|[–—])["”’»)]* (?=\S)|(?<=[，、；：])"""
)
_BETWEEN_WORDS = regex.compile(" "), regex.compile(rf"[{UNSPACED}](?=[{UNSPACED}])")
_OUTSIDE_MARKS = regex.compile(r"\[\d+\] ?|\S ?")
_LETTER = regex.compile(r"\pL")
_FEWEST_WORDS = 2  # Of a clause.
_SMALLEST_SHARE = 0.1  # Of a sentence. A shorter clause would leave the rest much as it was.


def middle_cut(text: str, spelling: Spelling, avoided: Sequence[range] = ()) -> int | None:
    """Returns where the second half starts, which is as near the middle as a clause allows.

    A cut is made after a punctuation mark, or else before a conjunction. A sentence that has
    neither is cut between any two words. No cut falls in an `avoided` range.
    """
    words = [word.start() for word in spelling.words.finditer(text) if _LETTER.search(word[0])]
    if len(words) < 2 * _FEWEST_WORDS:
        return None
    margin = _SMALLEST_SHARE * len(text)
    first, last = max(words[_FEWEST_WORDS], margin), min(words[-_FEWEST_WORDS], len(text) - margin)
    kinds = [_AFTER_PUNCTUATION]
    if conjunctions := _CONJUNCTIONS.get(spelling.language or "en"):
        kinds.append(regex.compile(rf" (?=(?:{conjunctions}) )"))
    for pattern in [*kinds, *_BETWEEN_WORDS]:
        cuts: list[int] = [
            cut.end() for cut in pattern.finditer(text) if first <= cut.end() <= last
        ]
        if cuts := [cut for cut in cuts if not any(cut in each for each in avoided)]:
            return min(cuts, key=lambda cut: abs(2 * cut - len(text)))
    return None


def forced_cut(text: str, spelling: Spelling) -> int | None:
    """Returns where to cut a sentence that is too long, if need be between two characters."""
    if cut := middle_cut(text, spelling):
        return cut
    cuts = [cut.end() for cut in _OUTSIDE_MARKS.finditer(text) if 0 < cut.end() < len(text)]
    return min(cuts, key=lambda cut: abs(2 * cut - len(text)), default=None)
