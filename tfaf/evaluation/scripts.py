"""Chooses sacrebleu's tokenizer from the script that a text is written in."""

import collections
import unicodedata
from collections.abc import Iterable

# Scripts that put no space between words, by how the Unicode names of their letters begin.
_HAN = ("CJK",)
_KANA = ("HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA")
_OTHER_UNSPACED = (
    "THAI",
    "LAO",
    "KHMER",
    "MYANMAR",
    "TIBETAN",
    "YI ",
    "TAI ",
    "NEW TAI",
    "JAVANESE",
    "BALINESE",
)

# Chinese or Japanese needs a third of the letters that English does, so the Latin names in a
# technical text can outnumber them.
_UNSPACED_SHARE = 0.2
_KANA_SHARE = 0.1  # Chinese may quote some kana, but no Japanese text has so few.


def tokenizer_for(lines: Iterable[str]) -> str:
    """`zh` for Chinese, `char` for other scripts without spaces, and `13a` for the rest."""
    characters = collections.Counter("".join(lines))
    letters = [(unicodedata.name(c, ""), count) for c, count in characters.items() if c.isalpha()]
    han, kana, other = (
        sum(count for name, count in letters if name.startswith(script))
        for script in (_HAN, _KANA, _OTHER_UNSPACED)
    )
    unspaced = han + kana + other
    if unspaced <= _UNSPACED_SHARE * sum(count for _, count in letters):
        return "13a"
    return "zh" if kana + other < _KANA_SHARE * unspaced else "char"
