"""Chooses, from a model's settings and vocabularies, how its input is prepared."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from tfaf.config.search_options import SearchOptions
from tfaf.config.text import TextConfig
from tfaf.errors import UserError
from tfaf.text.markup.masking import Protection
from tfaf.text.markup.spelling import Spelling
from tfaf.text.readers.languages import language_by_name
from tfaf.text.vocabulary.characters import known_characters
from tfaf.text.vocabulary.vocabularies import SubwordVocabulary, Vocabularies

_TASK = re.compile(r"translate (.+) to (.+):", re.IGNORECASE)  # The form of T5's prefixes.


class Languages(NamedTuple):
    source: str | None
    target: str | None


def languages_of(text: TextConfig, source: str | None, target: str | None) -> Languages:
    """Returns the given codes, or else the model's, or else those that its prefix names."""
    task = _TASK.match(text.source_prefix)
    named = [each and each.code for each in map(language_by_name, task.groups() if task else ())]
    from_source, to_target = named or (None, None)
    return Languages(
        source or text.source_language or from_source, target or text.target_language or to_target
    )


def protection_for(
    vocabularies: Vocabularies, options: SearchOptions, keep: Sequence[re.Pattern[str]] = ()
) -> Protection | None:
    """Returns what a search with these options keeps from the model."""
    if not options.protect:
        if keep:
            raise UserError("--keep needs the protection that --noprotect ends; drop one of them")
        return None
    # To a model of whole words, an unknown word is nothing unusual, and a mark is one more.
    spells = not options.plain and isinstance(vocabularies.source, SubwordVocabulary)
    spelling = _spelling(vocabularies) if spells else None
    return Protection(options.plain, keep, spelling, vocabularies.source.names)


@functools.lru_cache(maxsize=8)
def _spelling(vocabularies: Vocabularies) -> Spelling:
    return Spelling(functools.partial(known_characters, vocabularies))
