"""What a user brings to a translation: a glossary, a memory, and patterns of placeholders."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from tfaf.errors import UserError
from tfaf.text.markup.glossary import Glossary
from tfaf.text.readers.languages import Languages
from tfaf.text.readers.lines import clean
from tfaf.text.readers.memories import read_memory
from tfaf.text.readers.terms import read_terms

Given = Mapping[str, str] | str | os.PathLike[str]  # Pairs, or the path of a file that has them.
_Pairs = Iterable[tuple[str, str]]


class TranslationMemory:
    """Holds known translations. Of two for one source, the later counts, as a correction does."""

    def __init__(self, pairs: _Pairs) -> None:
        self._targets = {clean(source): target.strip() for source, target in pairs if clean(target)}
        self._targets.pop("", None)

    def find(self, source: str) -> str | None:
        """Returns the translation of exactly this text, apart from its spacing."""
        return self._targets.get(clean(source))


def glossary_of(
    given: Glossary | Given | None, languages: Languages, encoding: str = "utf-8"
) -> Glossary | None:
    if given is None or isinstance(given, Glossary):
        return given
    return Glossary(_pairs(given, read_terms, languages, encoding))


def memory_of(
    given: TranslationMemory | Given | None, languages: Languages, encoding: str = "utf-8"
) -> TranslationMemory | None:
    if given is None or isinstance(given, TranslationMemory):
        return given
    return TranslationMemory(_pairs(given, read_memory, languages, encoding))


def kept_patterns(given: str | Iterable[str]) -> list[re.Pattern[str]]:
    try:
        return [re.compile(each) for each in ([given] if isinstance(given, str) else given)]
    except re.error as error:
        raise UserError(f"--keep={error.pattern!s} is no regular expression: {error}") from None


def _pairs(
    given: Given, read: Callable[..., _Pairs], languages: Languages, encoding: str
) -> _Pairs:
    return given.items() if isinstance(given, Mapping) else read(Path(given), encoding, *languages)
