"""Gives a language's plural forms as a gettext header states them."""

import gettext

from babel.messages.plurals import PLURALS

from tfaf.text.readers.languages import language_by_code

_USUAL_RULES = ("(n != 1)", "(n > 1)")
_NUMBERS = range(1000)


def plural_forms_of(code: str) -> str | None:
    """Returns the value of `Plural-Forms` by the CLDR's rules, or None for an unknown language."""
    language = language_by_code(code)
    names = [f"{language.code}_{language.variant.upper()}", language.code] if language else []
    known = next((PLURALS[name] for name in names if name in PLURALS), None)
    if known is None:
        return None
    count, rule = known
    forms = list(map(gettext.c2py(rule), _NUMBERS))
    # The CLDR gives Romance languages a third form for whole millions, which gettext leaves out.
    for usual in _USUAL_RULES:
        if forms == [plural * (count - 1) for plural in map(gettext.c2py(usual), _NUMBERS)]:
            count, rule = (2, usual) if count > 1 else (count, rule)
    return f"nplurals={count}; plural={rule};"
