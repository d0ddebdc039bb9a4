"""Training pairs as ids on disk, so that a corpus need not fit in memory."""

import collections
import dataclasses
import itertools
import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from tfaf.data.filtering import sentence_pairs
from tfaf.data.parallel import ParallelText
from tfaf.errors import UserError
from tfaf.files import written_aside
from tfaf.text.directions import SYNTHETIC_TAG
from tfaf.text.preparation import Preparation
from tfaf.text.readers.lines import chunks
from tfaf.text.readers.links import Link
from tfaf.text.tokens import END_ID
from tfaf.text.vocabulary.directed import in_direction, source_opening
from tfaf.text.vocabulary.spans import spans_of_text, word_numbers
from tfaf.text.vocabulary.vocabularies import SIDES, Ids, Vocabularies

logger = logging.getLogger(__name__)

_PAIRS_AT_A_TIME = 4096
_MOST_DROPPED = 0.05  # A larger share of long pairs gets a warning.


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

    def warn_of_long_pairs(self) -> None:
        if self.too_long > _MOST_DROPPED * (self.kept + self.too_long):
            logger.warning(
                f"{self.too_long / (self.kept + self.too_long):.0%} of the training pairs are "
                "dropped for their length. Raise data.max_length or text.vocab_size, or split the "
                "text into sentences."
            )

    def __str__(self) -> str:
        return (
            f"{self.kept:,} training pairs; dropped {self.empty:,} with an empty side "
            f"and {self.too_long:,} over data.max_length"
        )


class Ragged:
    """Holds rows of different lengths, stored end to end."""

    def __init__(self, values: np.ndarray, lengths: np.ndarray) -> None:
        self.values = values
        self.offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    @classmethod
    def of(cls, rows: Sequence[Sequence[int] | np.ndarray]) -> "Ragged":
        return cls(np.concatenate(rows, dtype=np.int32), np.array(list(map(len, rows))))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def take(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the values of `rows` end to end, and their lengths."""
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        return np.concatenate([self[row] for row in rows]), lengths


class RaggedFile(Ragged):
    def __init__(self, path: Path, dtype: type[np.generic], lengths: np.ndarray) -> None:
        # A plain array is sliced much faster than a `memmap`.
        super().__init__(np.asarray(np.memmap(path, dtype, mode="r")), lengths)


class PairIds:
    """Holds each side's ids end to end. They and `lengths`, `[pairs, 2]`, include end tokens."""

    def __init__(self, sides: Sequence[Ragged]) -> None:
        self.sides = sides
        self.lengths = np.stack([side.lengths for side in sides], axis=1, dtype=np.int32)

    def id_counts(self, side: int, vocab_size: int) -> np.ndarray:
        values, counts = self.sides[side].values, np.zeros(vocab_size, np.int64)
        for start in range(0, len(values), 2**20):
            counts += np.bincount(values[start : start + 2**20], minlength=vocab_size)
        return counts

    def part(self, first: int, count: int, opening: int) -> "PairIds":
        """Returns `count` pairs from row `first` on, without the `opening` ids of each source."""
        sides = []
        for side, skipped in zip(self.sides, (opening, 0), strict=True):
            offsets = side.offsets[first : first + count + 1]
            leading = (offsets[:-1, None] - offsets[0] + np.arange(skipped)).ravel()
            values = np.delete(side.values[offsets[0] : offsets[-1]], leading)
            sides.append(Ragged(values, np.diff(offsets) - skipped))
        return PairIds(sides)

    def padded(self, rows: np.ndarray, shape: tuple[int, int, int]) -> list[np.ndarray]:
        """Returns the padded ids of the pairs in `rows`. `shape` is `(rows, source, target)`."""
        return [
            pad([side[row] for row in rows], shape[0], width)
            for side, width in zip(self.sides, shape[1:], strict=True)
        ]


class EncodedCorpus(PairIds):
    """Maps the kept pairs from disk. `weights` has one a pair, or is None if all are 1."""

    def __init__(self, folder: Path) -> None:
        if not self.is_whole(folder):
            raise UserError(f"{folder} is cut or damaged; delete it, and it is made again")
        lengths = np.fromfile(folder / "lengths", np.int32).reshape(-1, 2).T
        super().__init__(
            [RaggedFile(folder / s, np.int32, n) for s, n in zip(SIDES, lengths, strict=True)]
        )
        self.folder = folder
        self.counts = PairCounts(**json.loads((folder / "counts.json").read_text()))
        weights = folder / "weights"
        self.weights = np.fromfile(weights, np.float64) if weights.exists() else None
        self.has_links = (folder / "links").exists()
        # For each of several directions in turn: its pairs, and the ids that open its sources.
        path = folder / "directions"
        self.directions = (
            np.fromfile(path, np.int32).reshape(-1, 2).tolist() if path.exists() else []
        )

    @property
    def fewest_pairs(self) -> int:
        """Returns the number of pairs in the smallest direction."""
        return int(min((count for count, _ in self.directions), default=len(self.lengths)))

    def openings(self, tokens: Sequence[str]) -> list[int]:
        """Counts the ids that open each source: its direction's, and any synthetic pair's tag."""
        counts, sizes = zip(*self.directions or [[len(self.lengths), 0]], strict=True)
        openings, sources = np.repeat(sizes, counts), self.sides[0]
        if SYNTHETIC_TAG in tokens:
            following = sources.values[sources.offsets[:-1] + openings]
            openings += following == tokens.index(SYNTHETIC_TAG)
        return list(map(int, openings))

    @staticmethod
    def is_whole(folder: Path) -> bool:
        """Tells whether every file is there, with the size that the others imply."""
        try:
            counts = PairCounts(**json.loads((folder / "counts.json").read_text()))
            lengths = np.fromfile(folder / "lengths", np.int32).reshape(counts.kept, 2)
            sizes = dict(zip(SIDES, 4 * lengths.sum(axis=0, dtype=np.int64), strict=True))
            if (folder / "sizes.json").exists():  # Folders without weights or links may lack it.
                sizes.update(json.loads((folder / "sizes.json").read_text()))
            return counts.kept > 0 and all(
                (folder / name).stat().st_size == size for name, size in sizes.items()
            )
        except (OSError, ValueError, TypeError):
            return False


def pad(rows: Sequence[np.ndarray], height: int, width: int) -> np.ndarray:
    array = np.zeros((height, width), np.int32)
    for place, ids in enumerate(rows):
        array[place, : len(ids)] = ids
    return array


def encode_corpus(
    text: ParallelText,
    preparation: Preparation,
    max_length: int,
    folder: Path,
    splits_long: bool = False,
) -> None:
    """Writes what `EncodedCorpus` reads. A folder that is already there must be empty."""
    counts = PairCounts()
    with written_aside(folder) as aside:
        aside.mkdir()
        for name, array in _encode(text, preparation, max_length, splits_long, counts):
            with (aside / name).open("ab") as file:
                file.write(array.astype(np.float64 if name == "weights" else np.int32).tobytes())
        if not counts.kept:
            raise UserError(f"{text}: {counts}; raise data.max_length or check the files")
        sizes = {path.name: path.stat().st_size for path in sorted(aside.iterdir())}
        (aside / "sizes.json").write_text(json.dumps(sizes))
        (aside / "counts.json").write_text(json.dumps(asdict(counts)))


def first_difference(
    text: ParallelText,
    preparation: Preparation,
    max_length: int,
    encoded: PairIds,
    splits_long: bool,
) -> tuple[ParallelText, int, tuple[str, ...]] | None:
    """Returns the corpus, number and text of the first pair whose ids differ in `encoded`."""
    rows, counts = iter(range(len(encoded.lengths))), PairCounts()
    limit = max_length if splits_long else None
    for own, own_preparation, opening in directed_texts(text, preparation):
        for corpus in own.corpora():
            skipped = [len(opening) + corpus.is_synthetic, 0]
            for number, pair in enumerate(corpus.pairs(), 1):
                _, sides, lengths = encode_pairs([pair], own_preparation, corpus, limit)
                for place in np.flatnonzero(counts.sift(lengths, max_length)).tolist():
                    row = next(rows, None)
                    if row is None or not all(
                        np.array_equal(Ragged(*new)[place], old[row][start:-1])
                        for new, old, start in zip(sides, encoded.sides, skipped, strict=True)
                    ):
                        return corpus, corpus.line_of(number), pair
    return None


def directed_texts(
    text: ParallelText, preparation: Preparation
) -> list[tuple[ParallelText, Preparation, list[int]]]:
    """Returns each direction's text, its preparation, and the ids that open its sources."""
    vocabularies = preparation.vocabularies
    if not (vocabularies.source.directions and vocabularies.source.directions.are_mixed):
        return [(text, preparation, [])]
    return [
        (
            own,
            dataclasses.replace(preparation, vocabularies=in_direction(vocabularies, direction)),
            source_opening(vocabularies, direction),
        )
        for direction, own in text.by_direction().items()
    ]


def encode_pairs(
    pairs: list[tuple[str, ...]],
    preparation: Preparation,
    corpus: ParallelText,
    split_above: int | None = None,
) -> tuple[list[tuple[str, ...]], list[Ids], np.ndarray]:
    """Returns each side's prepared sentences, its ids, and their lengths `[pairs, 2]`.

    A pair with more than `split_above` tokens on a side gives way to its sentences, if it can.
    """
    prepared: list[tuple[str, ...]] = list(itertools.starmap(preparation.training_pair, pairs))
    if corpus.files.alignments:  # Given links count the words as typed.
        both = zip(prepared, pairs, strict=True)
        prepared = [new if _word_counts(new) == _word_counts(old) else old for new, old in both]
    sides = list(zip(*prepared, strict=True))
    ids = [each.encode(side) for each, side in zip(preparation.vocabularies, sides, strict=True)]
    lengths = np.stack([each.lengths for each in ids], axis=1)
    if not split_above or corpus.files.alignments or lengths.max() <= split_above:
        return sides, ids, lengths
    spellings = [each.spelling for each in preparation.vocabularies]
    shorter = [
        sentence_pairs(pair, spellings) if longest > split_above else [pair]
        for pair, longest in zip(pairs, lengths.max(axis=1), strict=True)
    ]
    return encode_pairs(list(itertools.chain(*shorter)), preparation, corpus)


def _encode(
    text: ParallelText,
    preparation: Preparation,
    max_length: int,
    splits_long: bool,
    counts: PairCounts,
) -> Iterator[tuple[str, np.ndarray]]:
    """Yields each array to append to the corpus's files, with the name of its file."""
    is_weighted = any(corpus.weight != 1 for corpus in text.corpora())
    tokens = preparation.vocabularies.source.tokens
    for own, own_preparation, opening in directed_texts(text, preparation):
        before = counts.kept
        for corpus in own.corpora():
            marks = (
                [tokens.index(SYNTHETIC_TAG)]
                if corpus.is_synthetic and SYNTHETIC_TAG in tokens
                else []
            )
            first = counts.kept
            yield from _encode_one(
                corpus, own_preparation, [*opening, *marks], max_length, splits_long, counts
            )
            if is_weighted:
                yield "weights", np.full(counts.kept - first, corpus.weight)
        if opening and counts.kept == before:
            raise UserError(
                f"{own}: no pair is left to train on; check the files and data.max_length"
            )
        if opening:
            yield "directions", np.array([counts.kept - before, len(opening)])


def _encode_one(
    corpus: ParallelText,
    preparation: Preparation,
    opening: list[int],
    max_length: int,
    splits_long: bool,
    counts: PairCounts,
) -> Iterator[tuple[str, np.ndarray]]:
    """Yields the arrays of one corpus, whose sources start with the ids of `opening`."""
    collections.deque(corpus.links(), 0)  # A faulty link is refused only at its file's end.
    links, shift = corpus.links(), np.array([len(opening), 0])
    for pairs in chunks(corpus.pairs(), _PAIRS_AT_A_TIME):
        limit = max_length if splits_long else None
        sides, ids, lengths = encode_pairs(pairs, preparation, corpus, limit)
        kept = counts.sift(lengths, max_length)
        yield "lengths", lengths[kept] + shift + 1
        for side, name, first in zip(ids, SIDES, (opening, []), strict=True):
            sizes = side.lengths[kept]
            values = np.insert(side.values[np.repeat(kept, side.lengths)], np.cumsum(sizes), END_ID)
            starts = np.cumsum(sizes + 1) - (sizes + 1)
            yield name, np.insert(values, np.repeat(starts, len(first)), np.tile(first, len(sizes)))
        if corpus.files.alignments:
            given = zip(itertools.islice(links, len(pairs)), *sides, strict=False)
            found = [
                _token_links(own, pair, preparation.vocabularies)
                for own, *pair in itertools.compress(given, kept)
            ]
            yield "link_counts", np.array(list(map(len, found)))
            yield "links", np.concatenate(found or [np.empty((0, 2))]) + shift


def _token_links(links: list[Link], pair: Sequence[str], vocabularies: Vocabularies) -> np.ndarray:
    """Links all tokens of a pair's linked words, and its end tokens."""
    source_words, target_words = map(word_numbers, pair, map(spans_of_text, vocabularies, pair))
    words = np.array(links, np.int32).reshape(-1, 2)
    is_linked = (source_words[:, None] == words[:, 0]) @ (words[:, 1, None] == target_words)
    return np.array([*np.argwhere(is_linked), is_linked.shape])


def _word_counts(sentences: Sequence[str]) -> list[int]:
    return [len(sentence.split()) for sentence in sentences]
