"""Settles a new run's languages, from its settings, its corpora and the model that it is given."""

from tfaf.config import Config, override
from tfaf.data.directions import (
    UNNAMED,
    can_turn,
    corpus_directions,
    directions_of,
    fits,
    languages_of_corpus,
    spelled_as,
)
from tfaf.data.parallel import ParallelText, stated_languages, with_stated_languages
from tfaf.errors import UserError
from tfaf.storage.names import StoredModel
from tfaf.text.directions import choose_direction
from tfaf.text.readers.languages import Languages, languages_of
from tfaf.text.vocabulary.vocabularies import SIDES

_KEYS = [f"{side}_language" for side in SIDES]


def with_languages(config: Config, parent: StoredModel | None = None) -> Config:
    """Writes the languages into the settings, in the codes of any `parent`.

    With one direction they go into `text`. With several, each corpus gets its own, and `text`
    keeps only a default that the user has chosen.
    """
    usual = languages_of(parent.config.text) if parent else UNNAMED
    directions = parent.directions if parent else None
    known = dict.fromkeys([*(directions.languages if directions else ()), *filter(None, usual)])
    first_spellings: dict[str | None, str | None] = {}

    def spelled(direction: Languages) -> Languages:
        own = spelled_as(direction, known, usual)
        return Languages(*map(first_spellings.setdefault, own.standard(), own))

    stated = spelled(Languages(config.text.source_language, config.text.target_language))
    found = list(map(spelled, _corpora(config, stated if all(stated) else usual)))
    if len(set(filter(all, found))) > 1 or config.data.both_directions:
        return _with_several(config, found, stated)
    config = _with_one(config, found, stated, usual)
    return _in_parents_direction(config, parent) if parent else config


def each_direction(config: Config) -> dict[Languages, Config]:
    """Returns the settings in each of a run's directions. A run of one has them under `UNNAMED`."""
    return {each: _with_text_languages(config, each) for each in directions_of(config)} or {
        UNNAMED: config
    }


def _corpora(config: Config, usual: Languages) -> list[Languages]:
    """Returns each corpus's languages.

    A table that leaves its direction open follows the other corpora, or else the `usual` one.
    """
    splits = config.data.training_splits
    if not splits:
        return corpus_directions(config)
    found = [languages_of_corpus(each, config.data.encoding) for each in splits]
    is_open = [can_turn(each) and not any(stated_languages(each)) for each in splits]
    settled = [own for own, open_ in zip(found, is_open, strict=True) if all(own) and not open_]
    settled += [usual] if all(usual) else []
    for row, own in enumerate(found):
        if is_open[row] and all(own):
            either = (way for other in settled for way in (own, own.reversed()) if fits(way, other))
            found[row] = next(either, own)
            settled.append(found[row])
    return found


def _with_one(
    config: Config, found: list[Languages], stated: Languages, usual: Languages
) -> Config:
    """Takes each language from `text`, or else from the corpora, or else from the `usual` ones."""
    splits, own = (
        config.data.training_splits,
        next(filter(all, found), found[0] if found else UNNAMED),
    )
    is_stated = any(any(stated_languages(each)) for each in splits)
    if is_stated and not fits(stated, own):
        raise UserError(
            f"the corpus has the direction {own}, but text.source_language and "
            f"text.target_language give {stated}; leave one of them out"
        )
    is_turned = splits and not fits(languages_of_corpus(splits[0], config.data.encoding), own)
    if is_stated or is_turned:
        config = _with_corpus_languages(config, [own] * len(splits))
    sides = zip(stated, own if fits(stated, own) else UNNAMED, usual, strict=True)
    return _with_text_languages(config, Languages(*(a or b or c for a, b, c in sides)))


def _in_parents_direction(config: Config, parent: StoredModel) -> Config:
    """Completes a direction among a parent's, and gives it the prefix that asks for it."""
    directions, text = parent.directions, config.text
    if not directions:
        return config
    if not (text.source_language and text.target_language):
        text = directions.chosen(text, UNNAMED)
    entry = directions.languages.get(text.target_language or "")
    is_inherited = config.text.source_prefix == parent.config.text.source_prefix
    if entry and entry.prefix and is_inherited:
        config = override(config, {"text.source_prefix": entry.prefix})
    return _with_text_languages(config, Languages(text.source_language, text.target_language))


def _with_several(config: Config, found: list[Languages], stated: Languages) -> Config:
    found = [Languages(own.source or stated.source, own.target or stated.target) for own in found]
    for files, own in zip(config.data.training_splits, found, strict=False):
        if not all(own):
            raise UserError(
                f"a model of several directions must know the languages of {ParallelText(files)}; "
                "give that corpus a source_language and a target_language"
            )
    config = _with_corpus_languages(config, found)
    if config.needs_translations or config.student.vocab_size:
        raise UserError(
            "a student that learns from its teacher's translations, or has a trimmed vocabulary, "
            "has one direction; give it the corpora of one"
        )
    directions = directions_of(config)
    if directions and not any(fits(stated, each) for each in directions):
        choose_direction(directions, stated, UNNAMED)  # Refuses it, and lists the directions.
    return _with_text_languages(config, stated)


def _with_text_languages(config: Config, languages: Languages) -> Config:
    return override(config, {"text": dict(zip(_KEYS, languages, strict=True))})


def _with_corpus_languages(config: Config, found: list[Languages]) -> Config:
    if not config.data.train:
        return config
    splits = tuple(map(with_stated_languages, config.data.training_splits, found))
    train = splits if isinstance(config.data.train, tuple) else splits[0]
    return config.model_copy(update={"data": config.data.model_copy(update={"train": train})})
