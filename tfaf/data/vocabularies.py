"""Learns a new model's vocabularies from its training text."""

import collections
import itertools
from collections.abc import Iterable, Mapping

from tfaf.config import Config
from tfaf.config.text import TextConfig
from tfaf.data.bare_text import DirectedText, Pairs, unlearnt_spelling
from tfaf.data.directions import directions_of
from tfaf.data.published import VOCABULARIES
from tfaf.data.subwords import learn_subwords, ranked
from tfaf.errors import UserError
from tfaf.text.directions import SYNTHETIC_TAG, Directions
from tfaf.text.markup.names import Names
from tfaf.text.readers.languages import Languages
from tfaf.text.tokens import CONTROL_NAMES
from tfaf.text.vocabulary.directed import for_text
from tfaf.text.vocabulary.stored import read_vocabulary
from tfaf.text.vocabulary.vocabularies import (
    SIDES,
    SubwordVocabulary,
    Vocabularies,
    Vocabulary,
    WordVocabulary,
    fold_case,
)


def make_vocabularies(config: Config, pairs: Pairs) -> Vocabularies:
    """Returns the vocabularies that the settings give, or else learns them from the text."""
    text, training_text = config.text, DirectedText(config, pairs, unlearnt_spelling)

    def learn(*sides: int) -> Vocabulary:
        if text.tokenizer == "whitespace":
            return _count_words(training_text.lines(*sides), text)
        return learn_subwords(training_text.lines(*sides), text, training_text.letters(*sides))

    source, target = (given_vocabulary(config, side) for side in SIDES)
    if text.shared_vocab:
        source = target = source or learn(0, 1)
    vocabularies = Vocabularies(source or learn(0), target or learn(1))
    # To a model of whole words, a mark is only one more unknown word.
    has_names = text.carry_names and isinstance(vocabularies.source, SubwordVocabulary)
    names = {key: own.names() for key, own in training_text.texts.items() if has_names}
    directions = Directions() if directions_of(config) else None
    return completed(vocabularies, config, training_text, names, directions)


def completed(
    vocabularies: Vocabularies,
    config: Config,
    text: DirectedText,
    names: Mapping[Languages, Names],
    directions: Directions | None,
) -> Vocabularies:
    """Gives vocabularies the text's spellings and `names`, and any tags that it needs.

    `directions` are those that the model has so far. With None it has one, which needs no tag.
    """
    first, first_text = next(iter(text.texts.items()))
    tags = [SYNTHETIC_TAG] if config.data.target_monolingual else []
    if directions:
        directions = directions.trained_on(list(text.texts), config.text.source_prefix)
        for code, spelling in text.spellings.items():
            directions = directions.with_language(code, spelling=spelling)
        learnt = {str(direction): own for direction, own in names.items()}
        directions = directions.model_copy(update={"names": directions.names | learnt})
        tags += directions.tags
    source, target = (
        each.with_tags(new) if (new := [t for t in tags if t not in each.tokens]) else each
        for each in vocabularies
    )
    source = source.knowing(first_text.spellings[0], names.get(first))
    source.directions = directions
    return for_text(Vocabularies(source, target.knowing(first_text.spellings[1])), config.text)


def given_vocabulary(config: Config, side: str) -> Vocabulary | None:
    """Returns the vocabulary that the settings name, or that is published with the corpus."""
    text = config.text
    paths = [getattr(text, f"{name}_vocab") for name in (SIDES if text.shared_vocab else [side])]
    given = [read_vocabulary(path, text, config.data.encoding) for path in paths if path]
    if len({vocabulary.serialize() for vocabulary in given}) > 1:
        raise UserError(
            "text.shared_vocab needs one vocabulary, but text.source_vocab and "
            "text.target_vocab differ; set one of them to null"
        )
    if given:
        return given[0]
    published = VOCABULARIES.get(config.data.corpus or "")
    if published and text.tokenizer == "whitespace" and not text.shared_vocab:
        return read_vocabulary(published[side].fetch(), text)
    return None


def frequent_words(sentences: Iterable[str], lowercase: bool, min_count: int) -> list[str]:
    words = itertools.chain.from_iterable(map(str.split, fold_case(sentences, lowercase)))
    return ranked(collections.Counter(words), min_count)


def _count_words(sentences: Iterable[str], text: TextConfig) -> Vocabulary:
    if not (words := frequent_words(sentences, text.lowercase, text.min_count)):
        raise UserError(f"no word occurs {text.min_count} times; lower text.min_count")
    return WordVocabulary(words[: text.vocab_size - len(CONTROL_NAMES)], text.lowercase)
