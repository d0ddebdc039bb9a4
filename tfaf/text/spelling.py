"""How one side of a model writes its language. `data/spelling.py` learns it from training text."""

import functools
import re
import unicodedata
from dataclasses import dataclass

import regex

from tfaf.text.scripts import UNSPACED
from tfaf.text.tokens import CONTROL_NAMES, UNKNOWN_ID

ASCII_DIGITS = "0123456789"
APOSTROPHES = "'’ʼʻ‘´ꞌ"
QUOTATION_MARKS = '"“”„«»「」『』'
BRACKETED_NUMBER = r"\[[0-9]{2,3}\]"  # Yoruba puts it after the number's word. Few marks look so.
_DOTLESS_I_LANGUAGES = ("tr", "az")  # As in Unicode's SpecialCasing.txt.
_OTHER_DIGIT = re.compile(r"[^\D0-9]")


@dataclass(frozen=True)
class Spelling:
    """Holds what training text adds to Unicode's properties. An imported model has the defaults."""

    language: str | None = None  # Such as `de` or `hch`.
    letters: str = ""  # Signs that are letters here, such as the vowel `+` of Wixarika.
    sentence_ends: tuple[str, ...] = ()  # Besides Unicode's, such as `|` for a danda.
    abbreviations: tuple[str, ...] = ()  # Without their full stop.
    capitals: bool = True  # False if the text is written in small letters alone.
    dotless_i: bool = False  # The capital of i is İ, and that of ı is I.
    digits: str = ""  # From zero to nine, if the text has numbers.
    bracketed_numbers: bool = False  # It writes `BRACKETED_NUMBER` where the other side does not.
    apostrophe: str = ""
    quotes: tuple[str, str] | None = None  # The opening and the closing mark, with any space.

    @functools.cached_property
    def letter(self) -> str:
        """Returns the pattern of a letter of a script that has spaces between its words."""
        return rf"(?:[^\PL{UNSPACED}]|[\pM{re.escape(self.letters)}])"

    @functools.cached_property
    def words(self) -> "regex.Pattern[str]":
        """Returns the pattern of a run of letters, a run of digits, or any other character.

        In a script without spaces, each character is a word.
        """
        return regex.compile(rf"{CONTROL_NAMES[UNKNOWN_ID]}|[{UNSPACED}]\pM*|{self.letter}+|\d+|\S")

    @property
    def own_signs(self) -> list[str]:
        """Returns the signs that belong to the language here, and so start no markup."""
        return [*self.letters, *self.sentence_ends]

    @property
    def has_dotless_i(self) -> bool:
        return self.dotless_i or self.language in _DOTLESS_I_LANGUAGES

    def is_word(self, text: str) -> bool:
        """Tells whether one of `words` consists of letters or digits."""
        return text[0].isalnum() or text[0] in self.letters

    def is_whole(self, text: str, start: int, end: int) -> bool:
        """Tells whether `text[start:end]` neither starts nor ends inside a word or a number."""
        inside = _inside_a_word(self.letter)
        return not (inside.match(text, start) or inside.match(text, end))

    def lower(self, text: str) -> str:
        """Puts text in small letters, with every character keeping its place."""
        return (text.replace("I", "ı") if self.has_dotless_i else text).replace("İ", "i").lower()

    def upper(self, text: str) -> str:
        return (text.replace("i", "İ") if self.has_dotless_i else text).upper()

    def adapted(self, copied: str) -> str:
        """Writes a name or a number of the other side in this side's digits and letter case."""
        if self.digits:
            copied = in_ascii_digits(copied).translate(str.maketrans(ASCII_DIGITS, self.digits))
        return copied if self.capitals else self.lower(copied)


def in_ascii_digits(text: str) -> str:
    return _OTHER_DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0])), text)


@functools.cache
def characters_of(pattern: str) -> str:
    """Lists the characters that a pattern matches, since RE2 knows few of Unicode's properties."""
    return "".join(regex.findall(pattern, _all_characters()))


@functools.cache
def _all_characters() -> str:
    return "".join(map(chr, range(0x20000)))  # Above these, Unicode has only ideographs and tags.


@functools.cache
def _inside_a_word(letter: str) -> "regex.Pattern[str]":
    return regex.compile(rf"(?<={letter}){letter}|(?<=\d)\d")
