"""Finds the code of template languages, such as Jinja, Handlebars, ERB and PHP."""

import re

from tfaf.translation.documents.parts import Part


def _between(opener: str, closer: str) -> str:
    """Returns a pattern that gives up at the next opener, which keeps the search linear."""
    return rf"{opener}(?:(?!{opener}|</script|</style).)*?{closer}"


_CODES = (
    r"<\?php.*?(?:\?>|\Z)",
    _between(r"\{\{\{?+", r"\}\}\}?"),
    _between(r"\{%", r"%\}"),
    _between(r"\{#\s", r"#\}"),
    _between("<%", "%>"),
    _between(r"<\?", r"\?>"),
    r"\$\{[^{}]*+\}",
)
TEMPLATE_CODE = re.compile("|".join(_CODES), re.DOTALL)
_VALUE = re.compile(
    r"\{\{(?![-~]?\s*([#/^!<%]|(if|else|end|range|with|define|block)\b))"
    r"|<%[=-]|<\?(=|php\s+(echo|print)\b[^;]*;?\s*\?>)|\$\{"
)


def code_part(code: str) -> Part:
    """Reads code that prints a value as a word. No word may move across any other code."""
    return Part("word" if _VALUE.match(code) else "fixed", code)
