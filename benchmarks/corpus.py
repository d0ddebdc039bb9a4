"""A sample of a corpus that is already split, so that every program trains on the same tokens."""

import collections
import io
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import sentencepiece

from tfaf.config import Config, load_config
from tfaf.errors import UserError
from tfaf.files import write_text
from tfaf.training.planning.splits import find_training_text

VOCABULARY_PAIRS = 50_000
TRAINING_PAIRS = 6_000
MAX_TOKENS = 98  # With the start and end tokens, no program finds a pair too long.


class Sample(NamedTuple):
    source: Path
    target: Path
    source_vocabulary: Path
    target_vocabulary: Path
    links: Path  # Diagonal, since what they say does not change the speed.

    def settings(self) -> list[str]:
        return [
            f"data.train.source={self.source}",
            f"data.train.target={self.target}",
            f"data.train.alignments={self.links}",
            "data.holdout=0",
            "text.tokenizer=whitespace",
            f"text.source_vocab={self.source_vocabulary}",
            f"text.target_vocab={self.target_vocabulary}",
        ]


def corpus_config(folder: str | None) -> Config:
    """A folder holds raw `train` and `dev` files that end in `.en` and `.fr`, and maybe `.gz`."""
    if folder is None:
        return load_config("small", {"data.corpus": "multi30k_enfr_raw"})
    files = {}
    for split in ("train", "dev"):
        for side, language in (("source", "en"), ("target", "fr")):
            if not (found := sorted(Path(folder).glob(f"{split}.{language}*"))):
                raise UserError(f"{folder} has no {split}.{language}")
            files[f"data.{split}.{side}"] = str(found[0])
    return load_config("small", files)


def write_sample(config: Config, vocab_size: int, folder: Path) -> Sample:
    pairs = [pair for pair in find_training_text(config).pairs() if all(pair)]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=itertools.chain.from_iterable(_evenly(pairs, VOCABULARY_PAIRS)),
        model_writer=model,
        model_type="bpe",
        vocab_size=vocab_size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    split = [processor.encode(list(pair), out_type=str) for pair in _evenly(pairs, TRAINING_PAIRS)]
    ordinary = range(processor.eos_id() + 1, processor.vocab_size())
    return _write(split, [list(map(processor.id_to_piece, ordinary))] * 2, folder)


def write_captions(folder: Path) -> Sample:
    """Multi30k's short, tokenised captions. Each side has the words that it uses twice or more."""
    text = find_training_text(load_config("multi30k_enfr", {"data.holdout": 0}))
    split = [[side.split() for side in pair] for pair in text.pairs()]
    counts = [collections.Counter(itertools.chain(*side)) for side in zip(*split, strict=True)]
    return _write(split, [[word for word in side if side[word] > 1] for side in counts], folder)


def _write(split: list[list[list[str]]], vocabularies: list[list[str]], folder: Path) -> Sample:
    split = [pair for pair in split if all(0 < len(side) <= MAX_TOKENS for side in pair)]

    sample = Sample(*(folder / name for name in Sample._fields))
    write_lines(sample.source, (" ".join(source) for source, _ in split))
    write_lines(sample.target, (" ".join(target) for _, target in split))
    write_lines(sample.source_vocabulary, vocabularies[0])
    write_lines(sample.target_vocabulary, vocabularies[1])
    shorter = (min(map(len, pair)) for pair in split)
    write_lines(sample.links, (" ".join(f"{i}-{i}" for i in range(count)) for count in shorter))
    return sample


def write_lines(path: Path, lines: Iterable[str]) -> None:
    write_text(path, "".join(f"{line}\n" for line in lines))


def _evenly(pairs: list[tuple[str, ...]], count: int) -> list[tuple[str, ...]]:
    return pairs[:: max(1, len(pairs) // count)]
