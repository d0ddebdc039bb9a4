"""Hides no-break spaces and soft hyphens from the model, and puts them into its translation."""

import bisect
import collections
import re
from collections.abc import Sequence

from tfaf.translation.documents.parts import Part

WORD_BREAK = "\ufdef"  # A noncharacter, which stands in a text for HTML's <wbr>.

_INSIDE_WORD = re.compile(f"[\xad{WORD_BREAK}]")
_NO_BREAK = re.compile("[\xa0\u2007\u202f]")
_NEARBY_SPACES = 20


def without_hints(token: Part) -> str:
    if token.is_space and _NO_BREAK.search(token.content):
        return " "
    return _INSIDE_WORD.sub("", token.content)


def with_hints(source: Sequence[Part], translation: Sequence[Part]) -> list[Part]:
    """Gives a translation's tokens the hints of its source's tokens.

    A word is broken as in the source only if it is the same word. A no-break space goes beside a
    word that it stood beside, or else to the same place in the line.
    """
    words = collections.defaultdict(list)
    for token in reversed(source):
        if token.kind == "text" and _INSIDE_WORD.search(token.content):
            words[Part("text", without_hints(token))].append(token)
    hinted = [words[token].pop() if words.get(token) else token for token in translation]
    spaces = [place for place, token in enumerate(hinted) if token.is_space]
    for place, token in enumerate(source):
        if spaces and token.is_space and _NO_BREAK.search(token.content):
            before, after = _neighbours(source, place)
            expected = place * len(hinted) / len(source)
            middle = bisect.bisect(spaces, expected)
            merits = []
            for space in spaces[max(middle - _NEARBY_SPACES, 0) : middle + _NEARBY_SPACES]:
                left, right = _neighbours(hinted, space)
                merits.append(((left == before) + (right == after), -abs(space - expected), space))
            *_, best = max(merits)
            hinted[best] = token
            spaces.remove(best)
    return hinted


def _neighbours(tokens: Sequence[Part], place: int) -> list[str]:
    sides = tokens[max(place - 1, 0) : place], tokens[place + 1 : place + 2]
    return ["".join(token.content for token in side).strip(".,;:!?()").casefold() for side in sides]
