"""Parses a gettext catalogue with polib, and guards against what polib misreads."""

import gettext
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import polib

from tfaf.errors import UserError
from tfaf.text.readers.archives import display_name
from tfaf.text.readers.lines import HIDDEN_BACKSLASH

# polib would take a string without its closing quote, and drop the last letter.
_LINE = re.compile(r'\s*(#.*|(msg\w+(\[\d\])?\s+)?"([^"\\]|\\.)*+"\s*)?')
_ESCAPE = re.compile(r"\\(.)")
# polib would end a line at each of these.
_SEPARATORS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_HIDDEN_SEPARATORS = "".join(chr(0xFDD1 + place) for place in range(len(_SEPARATORS)))
_HIDE = str.maketrans(_SEPARATORS, _HIDDEN_SEPARATORS)
_SHOW = str.maketrans(_HIDDEN_SEPARATORS, _SEPARATORS)
_TIGHT_KEYWORD = re.compile(r'^(\s*msg\w+(?:\[\d\])?)"', re.MULTILINE)
_PLURAL_FORMS = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]*)")


class PluralRule(NamedTuple):
    forms: int
    form_for: Callable[[int], int]


def parse_catalogue(text: str, path: Path) -> Any:
    """Returns polib's catalogue for the text of the file at `path`."""
    text = _TIGHT_KEYWORD.sub(r'\1 "', text)
    problem = f"{display_name(path)} is not valid PO"
    lines = [line if line.strip() else "" for line in text.split("\n")]
    for number, line in enumerate(lines, 1):
        if not _LINE.fullmatch(line):
            raise UserError(f"{problem}: line {number} is neither a comment nor a quoted string")
    text = "\n".join(lines).translate(_HIDE)
    text = _ESCAPE.sub(lambda e: e[0] if e[1] in '\\"ntrvbf' else HIDDEN_BACKSLASH + e[1], text)
    try:
        catalogue = polib.pofile(f"{text}\n", encoding="utf-8")
    except OSError as error:
        raise UserError(f"{problem}: {error}") from None
    for entry in catalogue:
        for name in ("msgid", "msgid_plural", "msgstr"):
            setattr(entry, name, getattr(entry, name).translate(_SHOW))
        entry.msgstr_plural = {n: own.translate(_SHOW) for n, own in entry.msgstr_plural.items()}
    return catalogue


def plural_rule(header: str) -> PluralRule | None:
    """Reads the value of `Plural-Forms`. Returns None for a template's, which holds no rule."""
    if found := _PLURAL_FORMS.search(header):
        try:
            rule = PluralRule(int(found[1]), gettext.c2py(found[2].strip()))
            return rule if all(0 <= rule.form_for(n) < rule.forms for n in range(200)) else None
        except (ValueError, ArithmeticError):
            pass
    return None
