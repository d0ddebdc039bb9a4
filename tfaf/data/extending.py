"""Extends a trained model's vocabularies to a new text, and to its new languages."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence

import sentencepiece

from tfaf.config import Config
from tfaf.config.text import TextConfig
from tfaf.data.bare_text import DirectedText, Pairs, unlearnt_spelling
from tfaf.data.directions import directions_of
from tfaf.data.subwords import learn_subwords
from tfaf.data.vocabularies import completed, frequent_words
from tfaf.text.directions import Directions, LanguageEntry
from tfaf.text.readers.languages import UNDETERMINED, Languages, is_same_language
from tfaf.text.readers.lines import chunks
from tfaf.text.spelling import Spelling
from tfaf.text.tokens import CONTROL_NAMES
from tfaf.text.vocabulary.directed import with_own_subwords
from tfaf.text.vocabulary.vocabularies import (
    SIDES,
    MappedVocabulary,
    SubwordVocabulary,
    Vocabularies,
    Vocabulary,
    WordVocabulary,
    parse_model,
)


def extend_vocabularies(old: Vocabularies, config: Config, pairs: Pairs) -> Vocabularies:
    """Appends the tokens that the text needs, and learns its spellings. All old ids stay.

    A language that the model knows gains words or characters, and a new one its own subwords.
    """
    directions, general = old.source.directions, old.general()
    is_mixed = bool(directions_of(config))
    if not (is_mixed or (config.text.source_language and config.text.target_language)):
        directions = None  # The text names none of them.

    is_new = functools.partial(_is_new, old, directions, config.text.shared_vocab)

    def earlier(side: int, code: str | None) -> Spelling:
        if directions:
            entry = directions.languages.get(code or "", LanguageEntry())
            return entry.spelling or unlearnt_spelling(side, code)
        is_same = not (is_mixed or is_new(side, code))
        return old[side].spelling if is_same else unlearnt_spelling(side, code)

    text = DirectedText(config, pairs, earlier)
    spoken = [dict.fromkeys(direction[side] for direction in text.texts) for side in (0, 1)]
    has_subwords = isinstance(general.source, SubwordVocabulary)
    new = [(side, c) for side in (0, 1) for c in spoken[side] if has_subwords and is_new(side, c)]
    known = directions or Directions()

    def old_lines(side: int) -> Iterable[str]:
        own = {code for code, each in known.languages.items() if SIDES[side] in each.subwords}
        among = {code for code in spoken[side] if (side, code) not in new} - own
        return text.lines(side, among=among)

    vocabularies = _with_missing_tokens(general, config.text, old_lines)
    for side, code in new:
        sides = (0, 1) if config.text.shared_vocab else (side,)
        if SIDES[side] not in known.languages.get(str(code), LanguageEntry()).subwords:
            settings = _settings_of_new_subwords(config.text, old.source)
            lines = text.lines(*sides, among=[code])
            subwords = learn_subwords(lines, settings, text.spellings[code].letters)
            vocabularies, known = _with_subwords(vocabularies, known, str(code), subwords, sides)
    names = {}
    for direction, bare in text.texts.items():
        if before := known.names.get(str(direction), old.source.names):
            is_known = not any(map(is_new, (0, 1), direction))
            names[direction] = before.extended(bare.names()) if is_known else bare.names()
    if directions or is_mixed:
        return completed(vocabularies, config, text, names, known)
    # A model of one direction needs no list of them: each side just reads its language's subwords.
    (direction,) = text.texts
    entries = (known.languages.get(str(code), LanguageEntry()) for code in direction)
    own = [entry.subwords.get(side) for entry, side in zip(entries, SIDES, strict=True)]
    vocabularies = Vocabularies(*map(with_own_subwords, vocabularies, own, [known.added] * 2))
    return completed(vocabularies, config, text, names, None)


def _is_new(
    old: Vocabularies, directions: Directions | None, shared: bool, side: int, code: str | None
) -> bool:
    """Tells whether a model is known to lack a language on one side. A `shared` table has both."""
    sides = (0, 1) if shared else (side,)
    if directions:
        by_side = [set(codes) for codes in zip(*directions.pairs, strict=True)]
        return UNDETERMINED not in by_side[side] and all(code not in by_side[e] for e in sides)
    own, spoken = Languages(code, None).codes()[0], [old[each].spelling.language for each in sides]
    return bool(own) and all(each and not is_same_language(str(own), each) for each in spoken)


def _settings_of_new_subwords(text: TextConfig, source: Vocabulary) -> TextConfig:
    """Asks for as many subwords as a new model has, and for marks only if the model knows them."""
    usual = TextConfig().vocab_size
    size = min(text.vocab_size, usual) if source.names else usual
    return text.model_copy(update={"vocab_size": size, "carry_names": source.names is not None})


def _with_subwords(
    vocabularies: Vocabularies,
    directions: Directions,
    code: str,
    subwords: SubwordVocabulary,
    sides: Sequence[int],
) -> tuple[Vocabularies, Directions]:
    """Gives a language its own `subwords`. Those that the model has already keep their ids."""
    grown, added = [], list(directions.added)
    for side, vocabulary in enumerate(vocabularies):
        assert isinstance(vocabulary, SubwordVocabulary)
        listed = {*vocabulary.tokens, *CONTROL_NAMES}
        new = [each for each in subwords.tokens if side in sides and each not in listed]
        grown.append(vocabulary.with_tokens(new))
        added += new
    earlier = directions.languages.get(code, LanguageEntry()).subwords
    own = earlier | {SIDES[side]: subwords.model for side in sides}
    directions = directions.with_language(code, subwords=own)
    return Vocabularies(*grown), directions.model_copy(
        update={"added": tuple(dict.fromkeys(added))}
    )


def _with_missing_tokens(
    vocabularies: Vocabularies, text: TextConfig, lines: Callable[[int], Iterable[str]]
) -> Vocabularies:
    """Appends the words or characters that each side's `lines` need."""
    source, target = vocabularies
    if isinstance(source, MappedVocabulary) and isinstance(target, MappedVocabulary):
        return _extend_mapped(source, target, text, lines)
    if text.shared_vocab and source.serialize() == target.serialize():
        shared = _extend(source, itertools.chain(lines(0), lines(1)), text)
        return Vocabularies(shared, shared)
    return Vocabularies(_extend(source, lines(0), text), _extend(target, lines(1), text))


def _extend(vocabulary: Vocabulary, sentences: Iterable[str], text: TextConfig) -> Vocabulary:
    if isinstance(vocabulary, SubwordVocabulary):
        return SubwordVocabulary(_add_characters(vocabulary, sentences), vocabulary.lowercase)
    words = vocabulary.tokens[len(CONTROL_NAMES) :]
    known = set(words)
    frequent = frequent_words(sentences, vocabulary.lowercase, text.min_count)
    return WordVocabulary([*words, *(w for w in frequent if w not in known)], vocabulary.lowercase)


def _add_characters(vocabulary: SubwordVocabulary, sentences: Iterable[str]) -> bytes:
    """Returns the SentencePiece model with a piece for each character that it could not spell."""
    model = parse_model(vocabulary.model)
    if model.trainer_spec.byte_fallback:
        return vocabulary.model
    characters: set[str] = set()
    for chunk in chunks(sentences, 4096):
        characters.update(*vocabulary.processor.normalize(vocabulary.prepared(chunk)))
    if not (missing := sorted(characters - {piece.piece for piece in model.pieces})):
        return vocabulary.model
    # With the lowest score, a new piece displaces no old one.
    score = min(piece.score for piece in model.pieces)
    for character in missing:
        model.pieces.add(piece=character, score=score)
    model.trainer_spec.vocab_size = len(model.pieces)
    return bytes(model.SerializeToString())


def _extend_mapped(
    source: MappedVocabulary,
    target: MappedVocabulary,
    text: TextConfig,
    lines: Callable[[int], Iterable[str]],
) -> Vocabularies:
    """Extends each side from its own text. Sides that share a table get the same new tokens."""
    # A fine-tune learns to write the user's own punctuation, so its targets stay as they are.
    as_written = target.listed.model_copy(update={"rewrites": []})
    target = MappedVocabulary(target.model, as_written, target.lowercase)
    models, needed = [], []
    for side, vocabulary in enumerate((source, target)):
        models.append(_add_characters(vocabulary, lines(side)))
        processor = sentencepiece.SentencePieceProcessor(model_proto=models[-1])
        pieces: set[str] = set()
        for chunk in chunks(lines(side), 4096):
            pieces.update(*processor.encode(vocabulary.prepared(chunk), out_type=str))
        needed.append(pieces - set(vocabulary.tokens))
    if text.shared_vocab and source.tokens == target.tokens:
        needed = [needed[0] | needed[1]] * 2
    grown = []
    for old, model, new in zip((source, target), models, needed, strict=True):
        listed = old.listed.model_copy(update={"tokens": [*old.tokens, *sorted(new)]})
        grown.append(MappedVocabulary(model, listed, old.lowercase))
    return Vocabularies(*grown)
