"""Recognises a language by its ISO 639 code, or by its name in the CLDR or in ISO 639-3."""

import functools
import logging
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

import langcodes
import regex
from babel import Locale, localedata
from babel.core import get_global
from langcodes.registry_parser import parse_registry

from tfaf.config.text import TextConfig

logger = logging.getLogger(__name__)

UNDETERMINED = "und"  # ISO 639's code for a language that is not known.
_SAME_LANGUAGE = 1  # The distance between two names of one language, such as no and nb.
_TASK = re.compile(r"translate (.+) to (.+):", re.IGNORECASE)  # The form of T5's prefixes.
_CODE = re.compile(r"([a-z]{2,3})((?:[-_ ](?:[a-z]{4}|[a-z]{2}|\d{3}))*)(?:@\w+)?")
_LIKE_A_NAME = regex.compile(r"[\pL\pM'_-]+( [\pL\pM'-]+){0,2}")
_NAME_AND_VARIANT = re.compile(r"(.+?)\s*\((.+)\)")


class Language(NamedTuple):
    code: str  # Such as `fr`, also for `fra`.
    variant: str = ""  # Any script and region, such as `ca` or `hant_tw`.

    @property
    def has_locale(self) -> bool:
        """Tells whether the CLDR describes the language, as it does about 300 of 8,000."""
        return bool(localedata.exists(self.code))


class Languages(NamedTuple):
    """Holds a model's two languages, as its settings or the user spell them."""

    source: str | None
    target: str | None

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"

    def reversed(self) -> "Languages":
        return Languages(self.target, self.source)

    def codes(self) -> list[str | None]:
        """Returns each side's bare code, such as `de` for `DE`, `de-AT` or `deu_Latn`."""
        return [given and _bare_code(given) for given in self]

    def standard(self) -> "Languages":
        """Returns the codes of BCP 47 for files and clients, such as `fr` for `fra_Latn`."""
        return Languages(*(given and _standard_code(given) for given in self))


def languages_of(
    text: TextConfig, source: str | None = None, target: str | None = None
) -> Languages:
    """Returns the given codes, or else the model's, or else those that its prefix names."""
    task = _TASK.match(text.source_prefix)
    named = [each and each.code for each in map(language_by_name, task.groups() if task else ())]
    from_source, to_target = named or (None, None)
    return Languages(
        source or text.source_language or from_source, target or text.target_language or to_target
    )


def language_by_code(code: str | None) -> Language | None:
    """Reads a code such as `fr`, `fr-CA` or `fra_Latn`. Returns None if it is not known."""
    found = _CODE.fullmatch((code or "").strip().lower())
    if not found:
        return None
    own = get_global("language_aliases").get(found[1], found[1]).partition("_")[0]
    return Language(own, re.sub("[- ]", "_", found[2][1:])) if langcodes.tag_is_valid(own) else None


def language_by_name(name: str, spoken: Iterable[Language] = ()) -> Language | None:
    """Reads a code, or a name such as `French (Canada)` in English or in a `spoken` language.

    Most words of three letters are some language's code, so a rare one counts only if it is spoken.
    """
    name, spoken = name.strip().casefold(), list(spoken)
    parts = _NAME_AND_VARIANT.fullmatch(name)
    name, variant = parts.groups() if parts else (name, "")
    if language := _likely(name, spoken):
        return language
    for code in ("en", *(each.code for each in spoken if each.has_locale)):
        languages, variants = _codes_by_name(code)
        if language := language_by_code(languages.get(name)):
            return Language(language.code, variants.get(variant, variant) or language.variant)
    return None


def any_language(name: str) -> Language | None:
    """Reads any code or name of ISO 639-3, or a language's own name, such as `Deutsch`.

    Many of these are ordinary words too, so the caller needs a reason to expect a language.
    """
    if not _LIKE_A_NAME.fullmatch(name):
        return None
    if language := language_by_code(name):
        return None if name.istitle() else language
    code = _codes_by_iso_name().get(name.casefold()) or _codes_by_own_name().get(name.casefold())
    return language_by_code(code)


def language_of(name: str) -> str:
    """Returns the code of a column's name or a file's ending, or else the name itself."""
    name = name.rpartition(".")[2].strip()
    language = language_by_name(name) or any_language(name)
    return language.code if language else name.casefold()


def is_same_language(asked: str, known: str) -> bool:
    """Tells whether two codes name one language in one script, whatever their regions.

    So `fr`, `fr-CA` and `fra_Latn` suit each other, and `zh` suits both `zh-Hans` and `zh-Hant`.
    """
    if asked.lower() == known.lower():  # A model's own code need not be a standard one.
        return True
    try:
        first, second = (langcodes.get(code).prefer_macrolanguage() for code in (asked, known))
    except ValueError:
        return False
    if not (first.language and second.language):
        return False
    if langcodes.tag_distance(first.language, second.language) > _SAME_LANGUAGE:
        return False
    both_tell_script = all(each.script or each.territory for each in (first, second))
    return not both_tell_script or first.maximize().script == second.maximize().script


def find_language(asked: str, known: Collection[str]) -> list[str]:
    """Returns the `known` codes that name the `asked` language most exactly."""
    exact = [code for code in known if code.lower() == asked.lower()]
    return (
        exact
        or [code for code in known if _standard_code(code) == _standard_code(asked)]
        or [code for code in known if is_same_language(asked, _standard_code(code))]
    )


def _likely(code: str, spoken: list[Language]) -> Language | None:
    language = language_by_code(code)
    is_spoken = language and any(each.code == language.code for each in spoken)
    return language if language and (is_spoken or language.has_locale) else None


@functools.cache
def _bare_code(given: str) -> str | None:
    if language := language_by_code(given):
        return None if language.code == UNDETERMINED else language.code
    logger.warning(f"{given} is not a code such as de, so no rule of that language is applied")
    return None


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


@functools.cache
def _codes_by_iso_name() -> dict[str, str]:
    entries = (entry for entry in parse_registry() if entry.get("Type") == "language")
    return {name.casefold(): each["Subtag"] for each in entries for name in each["Description"]}


@functools.cache
def _codes_by_own_name() -> dict[str, str]:
    codes = (code for code in localedata.locale_identifiers() if len(code) == 2)
    return {(Locale(code).language_name or code).casefold(): code for code in codes}


@functools.lru_cache(maxsize=1024)  # A server's clients may send any codes.
def _standard_code(given: str) -> str:
    code = re.sub(r"_XX$|(?<=^ar)_AR$", "", given)  # mBART's regions, which stand for none.
    if not langcodes.tag_is_valid(code):
        return given
    return str(langcodes.standardize_tag(code, macro=True))
