"""Repairs that need no search. Each changes a translation only where it is wrong.

`exporting/repairs.py` makes the same repairs inside a graph, with the patterns that are set here.
"""

import collections
import functools

import regex
from babel import Locale
from babel.numbers import get_currency_name

from tfaf.text.readers.languages import Language
from tfaf.text.spelling import QUOTATION_MARKS

OWN_LIST_MARK = r"(?:\(?(?:[a-z]|[ivx]+|[0-9]{1,3})\)|[IVX]+\.) "
# A model puts one of these before a short label, because it learnt from tables of contents.
LIST_MARK = r"(?:\(?[\pL0-9]{1,4}\)|[IVX]+\.|[0-9]+(?:\.[0-9]+)+\.?|[0-9]+\.|[-–—•*·]) "
LABEL = r"\pL[^ 0-9]*(?: [^ 0-9]+){0,3}"

CURRENCY_SIGN = r"\p{Sc}"
SIGN_OR_WORD = rf"{CURRENCY_SIGN}|[\pL\pM]+"
# A model tends to write the currency that its training text had most, which is one of these.
_COMMON_CURRENCIES = {"USD": "$", "EUR": "€", "GBP": "£"}
_STEM = 4  # The letters that all forms of a currency's name share.

QUOTE, _NO_QUOTE = f"[{QUOTATION_MARKS}]", f"[^{QUOTATION_MARKS}]"
EDGE_QUOTE = f"^{QUOTE}|{QUOTE}$"  # A lone one is not shown to the model, which would pair it.
OWN_QUOTE = "\x01"  # Stands where the mark belongs, while the model's own marks are taken out.
# Each list of rewrites finds the place of a quotation's one mark, and takes out all others.
_UNQUOTED = (f"« | »|{QUOTE}", "")
OPENING_REWRITES = (
    (rf"^({_NO_QUOTE}*)(?:« |{QUOTE})(.*\pL)", rf"\1{OWN_QUOTE}\2"),
    (f"^([^{OWN_QUOTE}]*)$", rf"{OWN_QUOTE}\1"),
    _UNQUOTED,
)
CLOSING_REWRITES = (
    (rf"(\pL.*?)(?: »|{QUOTE})({_NO_QUOTE}*)$", rf"\1{OWN_QUOTE}\2"),
    (f"^([^{OWN_QUOTE}]*)$", rf"\1{OWN_QUOTE}"),
    _UNQUOTED,
)

_OWN_LIST_MARK, _LABEL = regex.compile(OWN_LIST_MARK), regex.compile(LABEL)
_LIST_MARK = regex.compile(rf"^{LIST_MARK}(?=.*\pL)")
_LIST_MARK_OR_NUMBER = regex.compile(rf"^(?:{LIST_MARK}|[0-9]+ )(?=.*\pL)")
_CURRENCY_SIGN, _SIGN_OR_WORD = regex.compile(CURRENCY_SIGN), regex.compile(SIGN_OR_WORD)


def with_own_list_mark(source: str, translation: str) -> str:
    """Starts a translation with its source's list mark, and a label's with none."""
    if own := _OWN_LIST_MARK.match(source):
        return f"{own[0]}{_LIST_MARK.sub('', translation)}"
    if _LABEL.fullmatch(source):
        return str((_LIST_MARK if " " in source else _LIST_MARK_OR_NUMBER).sub("", translation))
    return translation


def with_own_currencies(
    source: str, translation: str, source_language: str | None, target_language: str | None
) -> str:
    """Writes the source's sign over each currency that stands in the place of a missing one."""
    if not _CURRENCY_SIGN.search(source):
        return translation
    due = list(_currencies(source, source_language or "en").values())
    written = _currencies(translation, target_language)
    if len(due) != len(written) or set(due) <= set(written.values()):
        return translation
    for ((start, end), sign), own in reversed(list(zip(written.items(), due, strict=True))):
        if sign != own:
            translation = translation[:start] + own + translation[end:]
    return translation


def with_lone_quote(translation: str, mark: str, opens: bool) -> str:
    """Leaves `mark` as the only quotation mark, in a part that has one end of a quotation."""
    for pattern, replacement in OPENING_REWRITES if opens else CLOSING_REWRITES:
        translation = regex.sub(pattern, replacement, translation)
    return translation.replace(OWN_QUOTE, mark)


@functools.cache
def currency_words(language: str | None) -> dict[str, str]:
    """Maps the CLDR's words for the common currencies, such as "dollars", to their signs."""
    if not (language and Language(language).has_locale):
        return {}

    def words_of(code: str, count: int) -> list[str]:
        return list(regex.findall(SIGN_OR_WORD, get_currency_name(code, count, language).lower()))

    # Of "US dollar", the word that matters is the one that some other currencies share.
    found: dict[str, str] = {}
    codes = list(map(str, Locale(language).currencies))
    shared = collections.Counter(word for code in codes for word in words_of(code, 1))
    for code, sign in _COMMON_CURRENCIES.items():
        words = words_of(code, 1)
        stem = max(words, key=shared.__getitem__)[:_STEM]
        if len(stem) == _STEM or len(words) == 1:  # A shorter one may be "of" or "money".
            forms = (word for count in (1, 2, 5) for word in words_of(code, count))
            found |= {word: sign for word in forms if word.startswith(stem)}
    return found


def _currencies(text: str, language: str | None) -> dict[tuple[int, int], str]:
    """Returns the sign of each currency in a text, by the place of its sign or its name."""
    words = currency_words(language)
    found = {e.span(): words.get(e[0].lower(), e[0]) for e in _SIGN_OR_WORD.finditer(text)}
    return {place: sign for place, sign in found.items() if _CURRENCY_SIGN.match(sign)}
