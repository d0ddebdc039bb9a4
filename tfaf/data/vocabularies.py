"""Learns vocabularies from training text, and extends them to fit more text."""

import collections
import io
import itertools
import random
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

import regex
import sentencepiece

from tfaf.config import Config
from tfaf.config.text import TextConfig
from tfaf.data.published import VOCABULARIES
from tfaf.data.selection import Spool
from tfaf.data.spelling import learn_spelling
from tfaf.errors import UserError
from tfaf.text.capitals import in_capitals
from tfaf.text.markup.masking import filled, without_markup
from tfaf.text.markup.names import MARKS, Names
from tfaf.text.markup.spans import TAGS_AND_PLACEHOLDERS, find_spans, markup_pattern
from tfaf.text.readers.languages import languages_of
from tfaf.text.readers.lines import MAX_LINE_CHARACTERS, chunks
from tfaf.text.spelling import Spelling
from tfaf.text.tokens import CONTROL_NAMES, END_ID, PAD_ID, START_ID, UNKNOWN_ID
from tfaf.text.vocabulary.stored import read_vocabulary
from tfaf.text.vocabulary.vocabularies import (
    SIDES,
    WORD_START,
    MappedVocabulary,
    SubwordVocabulary,
    Vocabularies,
    Vocabulary,
    WordVocabulary,
    fold_case,
    parse_model,
)

T = TypeVar("T")

SPELLING_SAMPLE = 20_000  # Pairs to learn the spellings from.
SUBWORD_SAMPLE = 200_000  # Sentences to learn subwords from; the trainer holds them in memory.
_FIXED_PIECES = len(CONTROL_NAMES) + 256  # The control tokens and the bytes.
_ENOUGH_PIECES = 512  # From this size on, a vocabulary leaves rare characters to the bytes.
_EDGE = "\x01"  # No piece reaches across it.


class Pairs(Protocol):
    def pairs(self) -> Iterable[tuple[str, ...]]:
        """Returns clean sources with their targets."""


class BareText:
    """Holds the pairs that have both sides, as far as they can be prepared without a vocabulary.

    Their spellings are learned first, since those say which signs are no markup.
    """

    def __init__(self, text: Pairs, protects: bool, earlier: Sequence[Spelling]) -> None:
        sample = _sample(filter(all, text.pairs()), SPELLING_SAMPLE)
        sides = [[_bare(pair[side], TAGS_AND_PLACEHOLDERS) for pair in sample] for side in (0, 1)]
        self.spellings = list(map(learn_spelling, sides, sides[::-1], earlier))
        pairs = filter(all, text.pairs())
        self._spool = Spool(map(self._without_markup, pairs) if protects else pairs)

    def side(self, index: int) -> Iterable[str]:
        """Returns the sources (0) or the targets (1)."""
        return (pair[index] for pair in self._spool)

    def names(self) -> Names:
        return Names.learn(self._spool, *self.spellings)

    def _without_markup(self, pair: tuple[str, ...]) -> tuple[str, ...]:
        pair = tuple(map(_bare, pair, map(markup_pattern, self.spellings)))
        if all(map(in_capitals, pair)):
            sides = zip(pair, self.spellings, strict=True)
            return tuple(line[0] + spelling.lower(line[1:]) for line, spelling in sides)
        return pair


def make_vocabularies(config: Config, pairs: Pairs) -> Vocabularies:
    """Returns the vocabularies that the settings give, or else learns them from the text."""
    text = config.text
    unlearnt = [Spelling(language) for language in languages_of(text).codes()]
    training_text = BareText(pairs, config.data.protect, unlearnt)
    spellings = training_text.spellings

    def learn(sentences: Iterable[str], *own: Spelling) -> Vocabulary:
        if text.tokenizer == "whitespace":
            return _count_words(sentences, text)
        return _learn_subwords(sentences, text, "".join(each.letters for each in own))

    source, target = (given_vocabulary(config, side) for side in SIDES)
    if text.shared_vocab:
        source = target = source or learn(_both_sides(training_text), *spellings)
    source = source or learn(training_text.side(0), spellings[0])
    target = target or learn(training_text.side(1), spellings[1])
    # To a model of whole words, a mark is only one more unknown word.
    has_names = text.carry_names and isinstance(source, SubwordVocabulary)
    names = training_text.names() if has_names else None
    return Vocabularies(source.knowing(spellings[0], names), target.knowing(spellings[1]))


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


def extend_vocabularies(vocabularies: Vocabularies, config: Config, pairs: Pairs) -> Vocabularies:
    """Appends the words or characters that the text needs, and learns its spellings.

    All old ids stay.
    """
    (source, target), text = vocabularies, config.text
    training_text = BareText(pairs, config.data.protect, [source.spelling, target.spelling])
    spellings = training_text.spellings
    names = source.names and source.names.extended(training_text.names())
    if isinstance(source, MappedVocabulary) and isinstance(target, MappedVocabulary):
        source, target = _extend_mapped(source, target, text, training_text)
    elif text.shared_vocab and source.serialize() == target.serialize():
        source = target = _extend(source, _both_sides(training_text), text)
    else:
        source = _extend(source, training_text.side(0), text)
        target = _extend(target, training_text.side(1), text)
    return Vocabularies(source.knowing(spellings[0], names), target.knowing(spellings[1]))


def _bare(line: str, markup: str) -> str:
    masked = without_markup(line, find_spans(line, markup))
    return filled(masked, (f"[{place + 1}]" for place in range(len(masked.placeholders))))


def _both_sides(text: BareText) -> Iterable[str]:
    return itertools.chain(text.side(0), text.side(1))


def _ranked(counts: collections.Counter[str], min_count: int = 1) -> list[str]:
    frequent = (entry for entry, count in counts.items() if count >= min_count)
    return sorted(frequent, key=lambda entry: (-counts[entry], entry))


def _frequent_words(sentences: Iterable[str], lowercase: bool, min_count: int) -> list[str]:
    words = itertools.chain.from_iterable(map(str.split, fold_case(sentences, lowercase)))
    return _ranked(collections.Counter(words), min_count)


def _count_words(sentences: Iterable[str], text: TextConfig) -> Vocabulary:
    if not (words := _frequent_words(sentences, text.lowercase, text.min_count)):
        raise UserError(f"no word occurs {text.min_count} times; lower text.min_count")
    return WordVocabulary(words[: text.vocab_size - len(CONTROL_NAMES)], text.lowercase)


def _learn_subwords(sentences: Iterable[str], text: TextConfig, letters: str) -> Vocabulary:
    """Learns pieces that stay within a run of letters, or of other characters.

    The trainer's own rule goes by scripts, and would cut words at a letter such as ʻ or `+`.
    """
    letter = rf"\pL\pM{re.escape(letters)}"
    edge = regex.compile(rf"(?<=[{letter}])(?=[^ {letter}])|(?<=[^ {letter}])(?=[{letter}])")
    sample = [
        edge.sub(_EDGE, e) for e in fold_case(_sample(sentences, SUBWORD_SAMPLE), text.lowercase)
    ]
    has_marks = text.carry_names and text.vocab_size >= _ENOUGH_PIECES
    marks = [*MARKS, *(WORD_START + mark for mark in MARKS)] if has_marks else []
    try:
        try:
            model = _train_sentencepiece(sample, text.vocab_size, marks)
        except RuntimeError as error:
            if "required_chars" not in str(error) or text.vocab_size < _ENOUGH_PIECES:
                raise
            # More characters than pieces, as in Chinese. The trainer's own coverage stops at 98%,
            # so hide the rare ones from it, and leave a quarter of the room for longer pieces.
            room = (text.vocab_size - _FIXED_PIECES - len(marks)) * 3 // 4
            rare = _ranked(collections.Counter(itertools.chain.from_iterable(sample)))[room:]
            hidden = dict.fromkeys(map(ord, rare), " ")
            visible = [sentence.translate(hidden) for sentence in sample]
            model = _train_sentencepiece(visible, text.vocab_size, marks)
    except RuntimeError as error:
        remedy = " ".join(str(error).split())
        if needed := re.search(r"required_chars\. \d+ vs (\d+)", remedy):
            remedy = f"raise it to {min(int(needed[1]), _ENOUGH_PIECES)} or more"
        raise UserError(
            f"cannot learn text.vocab_size={text.vocab_size} subwords; {remedy}"
        ) from None
    return SubwordVocabulary(model, text.lowercase)


def _train_sentencepiece(sample: list[str], vocab_size: int, whole_pieces: list[str]) -> bytes:
    model = io.BytesIO()
    sentencepiece.set_min_log_level(2)
    # One idle rule. The default, NFKC, would rewrite ² and ﬁ, and with no rule at all
    # tensorflow-text prints a notice at every load that no setting silences.
    normalizer = sentencepiece.SentencePieceNormalizer(
        norm_map=[("\t", " ")],
        add_dummy_prefix=True,
        escape_whitespaces=True,
        remove_extra_whitespaces=True,
    )
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sample),
        model_writer=model,
        model_type="bpe",
        vocab_size=vocab_size,
        hard_vocab_limit=False,
        byte_fallback=True,
        split_by_unicode_script=False,
        pretokenization_delimiter=_EDGE,
        user_defined_symbols=whole_pieces,
        character_coverage=0.9999,
        required_chars=_accented_letters(sample) if vocab_size >= _ENOUGH_PIECES else "",
        normalizer=normalizer,
        max_sentence_length=4 * MAX_LINE_CHARACTERS,
        pad_id=PAD_ID,
        unk_id=UNKNOWN_ID,
        bos_id=START_ID,
        eos_id=END_ID,
    )
    return model.getvalue()


def _accented_letters(sample: list[str]) -> str:
    """Returns the letters with accents. Even a rare one must not make its word a foreign name."""
    letters = (each for each in set().union(*sample) if each.isalpha())
    return "".join(sorted(e for e in letters if unicodedata.decomposition(e)[:1].isalnum()))


def _sample(sentences: Iterable[T], size: int) -> list[T]:
    """Draws an even sample of the sentences in one pass, the same every time."""
    generator, sample = random.Random(0), []
    for seen, sentence in enumerate(sentences):
        if seen < size:
            sample.append(sentence)
        elif (place := generator.randrange(seen + 1)) < size:
            sample[place] = sentence
    return sample


def _extend(vocabulary: Vocabulary, sentences: Iterable[str], text: TextConfig) -> Vocabulary:
    if isinstance(vocabulary, SubwordVocabulary):
        return SubwordVocabulary(_add_characters(vocabulary, sentences), vocabulary.lowercase)
    words = vocabulary.tokens[len(CONTROL_NAMES) :]
    known = set(words)
    frequent = _frequent_words(sentences, vocabulary.lowercase, text.min_count)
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
    source: MappedVocabulary, target: MappedVocabulary, text: TextConfig, training_text: BareText
) -> Vocabularies:
    """Extends each side from its own text. Sides that share a table get the same new tokens."""
    # A fine-tune learns to write the user's own punctuation, so its targets stay as they are.
    as_written = target.listed.model_copy(update={"rewrites": []})
    target = MappedVocabulary(target.model, as_written, target.lowercase)
    models, needed = [], []
    for side, vocabulary in enumerate((source, target)):
        models.append(_add_characters(vocabulary, training_text.side(side)))
        processor = sentencepiece.SentencePieceProcessor(model_proto=models[-1])
        pieces: set[str] = set()
        for chunk in chunks(training_text.side(side), 4096):
            pieces.update(*processor.encode(vocabulary.prepared(chunk), out_type=str))
        needed.append(pieces - set(vocabulary.tokens))
    if text.shared_vocab and source.tokens == target.tokens:
        needed = [needed[0] | needed[1]] * 2
    grown = []
    for old, model, new in zip((source, target), models, needed, strict=True):
        listed = old.listed.model_copy(update={"tokens": [*old.tokens, *sorted(new)]})
        grown.append(MappedVocabulary(model, listed, old.lowercase))
    return Vocabularies(*grown)
