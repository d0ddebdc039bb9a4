"""Recognises a language by its code or its name, with the Unicode CLDR as Babel ships it."""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from babel import Locale, localedata
from babel.core import get_global

from tfaf.text.readers.columns import language_of

_CODE = re.compile(r"([a-z]{2,3})((?:[-_ ](?:[a-z]{4}|[a-z]{2}|\d{3}))*)(?:@\w+)?")
_NAME_AND_VARIANT = re.compile(r"(.+?)\s*\((.+)\)")


class Language(NamedTuple):
    code: str  # Such as `fr`, also for `fra`.
    variant: str = ""  # Any script and region, such as `ca` or `hant_tw`.


def language_by_code(code: str | None) -> Language | None:
    """Reads a code such as `fr`, `fr-CA` or `fra_Latn`. Returns None if it is not known."""
    found = _CODE.fullmatch((code or "").strip().lower())
    if not found:
        return None
    own = get_global("language_aliases").get(found[1], found[1]).partition("_")[0]
    return Language(own, re.sub("[- ]", "_", found[2][1:])) if localedata.exists(own) else None


def language_by_name(name: str, spoken: Iterable[Language] = ()) -> Language | None:
    """Reads a code, or a name such as `French (Canada)` in English or in a `spoken` language."""
    name = name.strip().casefold()
    parts = _NAME_AND_VARIANT.fullmatch(name)
    name, variant = parts.groups() if parts else (name, "")
    if language := language_by_code(name):
        return language
    for code in ("en", *(each.code for each in spoken)):
        languages, variants = _codes_by_name(code)
        if language := language_by_code(languages.get(name)):
            return Language(language.code, variants.get(variant, variant) or language.variant)
    return language_by_code(language_of(name))


@functools.cache
def _codes_by_name(code: str) -> tuple[dict[str, str], dict[str, str]]:
    """Returns the codes of languages, and of regions and scripts, by their names in a language."""
    locale = Locale(code)
    languages, variants = locale.languages.items(), [*locale.territories.items()]
    variants += locale.scripts.items()
    return (
        {name.casefold(): own for own, name in languages},
        {name.casefold(): own.lower() for own, name in variants},
    )
