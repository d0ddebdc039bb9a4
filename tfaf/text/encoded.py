"""Training pairs as ids on disk, so that a corpus need not fit in memory."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfaf.errors import UserError
from tfaf.files import written_aside
from tfaf.text.corpus import ParallelText
from tfaf.text.vocabulary import SIDES, Tokenizers, chunks
from tfaf.tokens import END_ID


@dataclass
class PairCounts:
    kept: int = 0
    empty: int = 0
    too_long: int = 0

    def sift(self, lengths: np.ndarray, max_length: int) -> np.ndarray:
        """Counts pairs by their token lengths, `[pairs, 2]`, and marks those to keep."""
        empty = lengths.min(axis=1) == 0
        kept: np.ndarray = ~empty & (lengths.max(axis=1) <= max_length)
        self.kept += int(kept.sum())
        self.empty += int(empty.sum())
        self.too_long += int((~kept & ~empty).sum())
        return kept

    def __str__(self) -> str:
        return (
            f"{self.kept:,} training pairs; dropped {self.empty:,} with an empty side "
            f"and {self.too_long:,} over data.max_length"
        )


class RaggedFile:
    """Rows of different lengths, stored end to end and mapped into memory."""

    def __init__(self, path: Path, dtype: type[np.generic], lengths: np.ndarray) -> None:
        self.values = np.memmap(path, dtype, mode="r")
        self._offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self._offsets[row] : self._offsets[row + 1]]


class EncodedCorpus:
    """The kept pairs. Rows and `lengths`, `[pairs, 2]`, include the end token."""

    def __init__(self, folder: Path) -> None:
        self.counts = PairCounts(**json.loads((folder / "counts.json").read_text()))
        self.lengths = np.fromfile(folder / "lengths", np.int32).reshape(-1, 2)
        self.sides = [
            RaggedFile(folder / side, np.int32, self.lengths[:, index])
            for index, side in enumerate(SIDES)
        ]

    def id_counts(self, side: int, vocab_size: int) -> np.ndarray:
        values, counts = self.sides[side].values, np.zeros(vocab_size, np.int64)
        for start in range(0, len(values), 2**20):
            counts += np.bincount(values[start : start + 2**20], minlength=vocab_size)
        return counts

    def padded(self, rows: np.ndarray, shape: tuple[int, int, int]) -> list[np.ndarray]:
        """Source and target ids of these pairs. `shape` is `(rows, source, target)`."""
        arrays = [np.zeros((shape[0], width), np.int32) for width in shape[1:]]
        for array, side in zip(arrays, self.sides, strict=True):
            for place, row in enumerate(rows):
                ids = side[row]
                array[place, : len(ids)] = ids
        return arrays


def encode_corpus(
    text: ParallelText, tokenizers: Tokenizers, max_length: int, folder: Path
) -> None:
    counts = PairCounts()
    with written_aside(folder) as aside:
        aside.mkdir()
        for name, array in _encode(text, tokenizers, max_length, counts):
            with (aside / name).open("ab") as file:
                file.write(array.astype(np.int32).tobytes())
        if not counts.kept:
            raise UserError(f"{text}: {counts}; raise data.max_length or check the files")
        (aside / "counts.json").write_text(json.dumps(asdict(counts)))


def _encode(
    text: ParallelText, tokenizers: Tokenizers, max_length: int, counts: PairCounts
) -> Iterator[tuple[str, np.ndarray]]:
    for pairs in chunks(text.pairs(), 4096):
        sides = [
            tokenizer.encode(tf.constant(sentences))
            for tokenizer, sentences in zip(tokenizers, zip(*pairs, strict=True), strict=True)
        ]
        lengths = np.stack([ids.row_lengths().numpy() for ids in sides], axis=1)
        kept = counts.sift(lengths, max_length)
        yield "lengths", lengths[kept] + 1
        for index, side in enumerate(SIDES):
            values = sides[index].flat_values.numpy()[np.repeat(kept, lengths[:, index])]
            yield side, np.insert(values, np.cumsum(lengths[kept, index]), END_ID)
