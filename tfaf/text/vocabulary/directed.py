"""A model's vocabularies as one of its directions reads and writes."""

import functools
from typing import NamedTuple

from tfaf.config.text import TextConfig
from tfaf.text.readers.languages import Languages, languages_of
from tfaf.text.readers.lines import clean
from tfaf.text.spelling import Spelling
from tfaf.text.tokens import FROM_SOURCE
from tfaf.text.vocabulary.vocabularies import (
    SIDES,
    MappedVocabulary,
    SubwordVocabulary,
    Vocabularies,
    Vocabulary,
    parse_model,
)


class LeadingIds(NamedTuple):
    """Holds the ids that a network reads before each source, and before it writes."""

    source_prefix_ids: list[int]
    target_start_ids: list[int]


def for_text(vocabularies: Vocabularies, text: TextConfig) -> Vocabularies:
    """Returns the vocabularies in the settings' languages, as a direction if they name one."""
    directions = vocabularies.source.directions
    direction = Languages(text.source_language, text.target_language)
    if directions and all(code in directions.languages for code in direction):
        return in_direction(vocabularies, direction)
    return vocabularies.in_languages(languages_of(text))


def in_direction(vocabularies: Vocabularies, direction: Languages) -> Vocabularies:
    """Returns the vocabularies with a direction's opening tokens, spellings, names and subwords."""
    return _in_direction(vocabularies.general(), direction)


def pinned(vocabularies: Vocabularies) -> Vocabularies:
    """Returns vocabularies that have only the direction that these are in."""
    sides = []
    for each in vocabularies:
        own = each
        if each.opening and isinstance(each, SubwordVocabulary):
            opening = [each.tokens[index] for index in each.opening]
            listed = each.with_tokens([]).listed.model_copy(update={"opening": opening})
            own = MappedVocabulary(each.model, listed, each.lowercase)
        sides.append(own.knowing(each.spelling, each.names))
        sides[-1].directions = sides[-1].whole = None
    return Vocabularies(*sides)


def leading_ids(vocabularies: Vocabularies, source_prefix: str) -> LeadingIds:
    """Returns the leading ids of the direction that the vocabularies are in."""
    source, target = vocabularies
    prefix = source.encode([clean(source_prefix)]).values.tolist()
    return LeadingIds([*source.opening, *prefix], list(target.opening))


def shared_leading_ids(vocabularies: Vocabularies) -> LeadingIds:
    """Returns those of a network that trains on several directions, whose sources hold the rest."""
    directions = vocabularies.source.directions
    assert directions
    start, *others = {in_direction(vocabularies, e).target.opening for e in directions.trained}
    return LeadingIds([], [*start[:-1], FROM_SOURCE] if others else list(start))


def source_opening(vocabularies: Vocabularies, direction: Languages) -> list[int]:
    """Returns the ids that open each training source of one of several directions."""
    directions = vocabularies.source.directions
    assert directions
    own = leading_ids(in_direction(vocabularies, direction), directions.of(direction.target).prefix)
    has_own_start = FROM_SOURCE in shared_leading_ids(vocabularies).target_start_ids
    return [*own.target_start_ids[-1:] * has_own_start, *own.source_prefix_ids]


@functools.lru_cache(maxsize=16)  # Much is cached by the identity of a vocabulary.
def _in_direction(general: Vocabularies, direction: Languages) -> Vocabularies:
    directions = general.source.directions
    assert directions
    entries = [directions.of(code) for code in direction]
    openings = entries[0].as_source + entries[1].as_target, entries[1].decoder_start
    views = []
    for side, (vocabulary, entry, code) in enumerate(
        zip(general, entries, direction.codes(), strict=True)
    ):
        view = with_own_subwords(vocabulary, entry.subwords.get(SIDES[side]), directions.added)
        spelling = entry.spelling or Spelling(code)
        view = view.knowing(
            spelling, None if side else directions.names.get(str(direction), vocabulary.names)
        )
        view.opening = tuple(map(vocabulary.tokens.index, openings[side])) or vocabulary.opening
        view.directions, view.whole = vocabulary.directions, vocabulary
        views.append(view)
    return Vocabularies(*views)


def with_own_subwords(
    general: Vocabulary, model: bytes | None, added: tuple[str, ...]
) -> Vocabulary:
    """Returns a vocabulary that neither reads nor writes the tokens added for other languages."""
    if not (isinstance(general, MappedVocabulary) and (model or added)):
        return general
    own = {each.piece for each in parse_model(model or general.model).pieces}
    foreign = sorted(set(added).intersection(general.tokens) - own)
    changes = {
        "reserved": [*(e for e in general.listed.reserved if e not in own or not model), *foreign],
        "rewrites": [] if model else general.listed.rewrites,
    }
    listed = general.listed.model_copy(update=changes)
    return MappedVocabulary(model or general.model, listed, general.lowercase)
