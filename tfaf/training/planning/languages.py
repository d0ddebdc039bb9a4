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
    stated_languages,
    with_stated_languages,
)
from tfaf.data.parallel import ParallelText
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
    stated = Languages(config.text.source_language, config.text.target_language)
    usual = languages_of(parent.config.text) if parent else UNNAMED
    directions = parent.directions if parent else None
    codes = [*(directions.languages if directions else ()), *filter(None, usual)]
    stated = spelled_as(stated, dict.fromkeys(codes), usual)
    codes += filter(None, stated)
    found = _corpora(config, stated if all(stated) else usual)
    for row, own in enumerate(found):
        found[row] = spelled_as(own, dict.fromkeys(codes), [*usual, *stated])
        codes += filter(None, found[row])
    named = list(dict.fromkeys(own for own in found if all(own)))
    if len(named) > 1 or config.data.both_directions:
        return _with_several(config, found, stated)
    # The corpora's own settings are needed only to turn a table round.
    splits = config.data.training_splits
    typed = [languages_of_corpus(each, config.data.encoding) for each in splits]
    if named and not all(fits(each, named[0]) for each in typed[:1]):
        config = _with_corpus_languages(config, named * len(splits))
    own = named[0] if named else next(iter(found), UNNAMED)
    if not fits(stated, own) and any(any(stated_languages(each)) for each in splits):
        raise UserError(
            f"the corpus has the direction {own}, but text.source_language and "
            f"text.target_language give {stated}; leave one of them out"
        )
    own = own if fits(stated, own) else UNNAMED
    languages = Languages(*(a or b or c for a, b, c in zip(stated, own, usual, strict=True)))
    text = config.text.model_copy(update=dict(zip(_KEYS, languages, strict=True)))
    if parent and directions:
        if not all(languages):
            text = directions.chosen(text, UNNAMED)
        if text.source_prefix == parent.config.text.source_prefix and text.target_language:
            entry = directions.languages.get(text.target_language)
            text = (
                text.model_copy(update={"source_prefix": entry.prefix})
                if entry and entry.prefix
                else text
            )
    changes = text.model_dump(include={*_KEYS, "source_prefix"})
    return override(config, {f"text.{key}": value for key, value in changes.items()})


def each_direction(config: Config) -> dict[Languages, Config]:
    """Returns the settings in each of a run's directions. A run of one has them under `UNNAMED`."""
    directed = {
        direction: config.model_copy(
            update={"text": config.text.model_copy(update=dict(zip(_KEYS, direction, strict=True)))}
        )
        for direction in directions_of(config)
    }
    return directed or {UNNAMED: config}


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
    return override(config, {f"text.{key}": code for key, code in zip(_KEYS, stated, strict=True)})


def _with_corpus_languages(config: Config, found: list[Languages]) -> Config:
    if not config.data.train:
        return config
    splits = tuple(map(with_stated_languages, config.data.training_splits, found))
    train = splits if isinstance(config.data.train, tuple) else splits[0]
    return config.model_copy(update={"data": config.data.model_copy(update={"train": train})})
