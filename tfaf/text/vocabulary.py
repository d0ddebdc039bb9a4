"""Builds vocabularies from training text, and reads them from files."""

import collections
import io
import itertools
import random
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

import sentencepiece
import tensorflow as tf

from tfaf.config import Config
from tfaf.config.data import TextConfig
from tfaf.errors import UserError
from tfaf.text.corpus import ParallelText
from tfaf.text.published import VOCABULARIES
from tfaf.text.reading import MAX_LINE_CHARACTERS, clean, read_lines
from tfaf.text.tokenizers import (
    SubwordTokenizer,
    Tokenizer,
    WhitespaceTokenizer,
    normalize,
    split_words,
)
from tfaf.tokens import CONTROL_NAMES, END_ID, PAD_ID, START_ID, UNKNOWN_ID

T = TypeVar("T")

SIDES = ("source", "target")
SUBWORD_SAMPLE = 200_000  # Sentences to learn subwords from; the trainer holds them in memory.


class Tokenizers(NamedTuple):
    source: Tokenizer
    target: Tokenizer

    def save(self, folder: Path) -> None:
        folder.mkdir()
        for side, tokenizer in zip(SIDES, self, strict=True):
            tokenizer.save(folder, side)


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(itertools.islice(iterator, size)):
        yield chunk


def load_tokenizers(folder: Path, text: TextConfig) -> Tokenizers:
    """Reads what `Tokenizers.save` wrote."""
    kind = WhitespaceTokenizer if text.tokenizer == "whitespace" else SubwordTokenizer
    return Tokenizers(*(_read(folder / f"{side}{kind.suffix}", text, "utf-8") for side in SIDES))


def given_tokenizer(config: Config, side: str) -> Tokenizer | None:
    """The vocabulary that the settings name, or that is published with the training text."""
    if path := getattr(config.text, f"{side}_vocab"):
        return _read(path, config.text, config.data.encoding)
    published = VOCABULARIES.get(config.data.corpus or "")
    if published and config.text.tokenizer == "whitespace":
        return _read(published[side].fetch(), config.text, "utf-8")
    return None


def make_tokenizers(config: Config, training_text: ParallelText) -> Tokenizers:
    build = _count_words if config.text.tokenizer == "whitespace" else _learn_subwords
    if config.text.shared_vocab:
        given = [tokenizer for side in SIDES if (tokenizer := given_tokenizer(config, side))]
        if len({tokenizer.serialize() for tokenizer in given}) > 1:
            raise UserError("text.shared_vocab needs one vocabulary, and two are given; unset one")
        both = itertools.chain(training_text.side(0), training_text.side(1))
        shared = given[0] if given else build(both, config.text)
        return Tokenizers(shared, shared)
    return Tokenizers(
        *(
            given_tokenizer(config, side) or build(training_text.side(index), config.text)
            for index, side in enumerate(SIDES)
        )
    )


def read_words(path: Path, encoding: str = "utf-8") -> list[str]:
    """One word a line, after any control tokens that open the file."""
    entries = [clean(line) for line in read_lines(path, encoding)]
    while entries and not entries[-1]:
        entries.pop()
    controls: set[str] = set()
    lines: dict[str, int] = {}
    for number, entry in enumerate(entries, 1):
        where = f"{path}, line {number}"
        if entry in CONTROL_NAMES and entry not in controls and not lines:
            controls.add(entry)
        elif not entry:
            raise UserError(f"{where}: the entry is blank; remove the line")
        elif " " in entry:
            raise UserError(f"{where}: {entry!r} has a space; give one word a line, without counts")
        elif entry in lines:
            raise UserError(f"{where}: {entry!r} is also on line {lines[entry]}; remove one")
        else:
            lines[entry] = number
    if not lines:
        raise UserError(f"{path} holds no words; give one word a line")
    return list(lines)


def _read(path: Path, text: TextConfig, encoding: str) -> Tokenizer:
    if text.tokenizer == "whitespace":
        return WhitespaceTokenizer(read_words(path, encoding), text.lowercase)
    try:
        model = path.read_bytes()
        processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check the path") from None
    except RuntimeError:
        raise UserError(
            f"{path} is not a SentencePiece model; for a word list set text.tokenizer=whitespace"
        ) from None
    ids = (processor.pad_id(), processor.unk_id(), processor.bos_id(), processor.eos_id())
    if ids != (PAD_ID, UNKNOWN_ID, START_ID, END_ID):
        raise UserError(
            f"{path} has other control ids; train it with pad_id=0, unk_id=1, bos_id=2, eos_id=3"
        )
    return SubwordTokenizer(model, text.lowercase)


def _count_words(sentences: Iterable[str], text: TextConfig) -> Tokenizer:
    counts: collections.Counter[bytes] = collections.Counter()
    for chunk in chunks(sentences, 4096):
        counts.update(split_words(tf.constant(chunk), text.lowercase).flat_values.numpy())
    ranked = sorted(counts, key=lambda word: (-counts[word], word))
    words = [word.decode() for word in ranked if counts[word] >= text.min_count]
    if not words:
        raise UserError(f"no word occurs {text.min_count} times; lower text.min_count")
    return WhitespaceTokenizer(words[: text.vocab_size - len(CONTROL_NAMES)], text.lowercase)


def _learn_subwords(sentences: Iterable[str], text: TextConfig) -> Tokenizer:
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
    sample = normalize(tf.constant(_sample(sentences, SUBWORD_SAMPLE)), text.lowercase)
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sample.numpy()),
            model_writer=model,
            model_type="bpe",
            vocab_size=text.vocab_size,
            hard_vocab_limit=False,
            byte_fallback=True,
            character_coverage=0.9999,
            normalizer=normalizer,
            max_sentence_length=4 * MAX_LINE_CHARACTERS,
            pad_id=PAD_ID,
            unk_id=UNKNOWN_ID,
            bos_id=START_ID,
            eos_id=END_ID,
        )
    except RuntimeError as error:
        needed = re.search(r"required_chars\. \d+ vs (\d+)", str(error))
        remedy = f"raise it to {needed[1]} or more" if needed else " ".join(str(error).split())
        raise UserError(
            f"cannot learn text.vocab_size={text.vocab_size} subwords; {remedy}"
        ) from None
    return SubwordTokenizer(model.getvalue(), text.lowercase)


def _sample(sentences: Iterable[str], size: int) -> list[str]:
    """An even sample in one pass, the same every time."""
    generator, sample = random.Random(0), []
    for seen, sentence in enumerate(sentences):
        if seen < size:
            sample.append(sentence)
        elif (place := generator.randrange(seen + 1)) < size:
            sample[place] = sentence
    return sample
