"""A statistical aligner of tokens, so that links need no other tool.

It has a hidden Markov model for each direction (Vogel, Ney and Tillmann 1996), and trains the two
to agree (Liang, Taskar and Klein 2006). Ids are padded, and end with the end token.
"""

import array
import collections
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, NoReturn, Self

import numpy as np
from tqdm import tqdm

from tfaf.data.encoded import PairIds, Ragged, pad
from tfaf.text.readers.lines import chunks
from tfaf.text.readers.links import Link
from tfaf.text.tokens import CONTROL_NAMES, END_ID, PAD_ID

MAX_PAIRS = 100_000  # It learns from this many at most, spread evenly over the corpus.
UNORDERED_ROUNDS, ORDERED_ROUNDS = 3, 3  # Without word order first, which is IBM Model 1.
UNLINKED_SHARE = 0.2  # The prior chance that a token translates nothing.
LINK_THRESHOLD = 0.5  # For the mean of the two models' probabilities.
MAX_JUMP = 100  # Any longer jump has the weight of a jump of this length.
PIECE_TOKENS, PIECE_MARGIN = 64, 16

_TABLE_BITS = 23  # Token pairs are hashed, so memory does not grow with the vocabularies.
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_CELLS_AT_A_TIME = 2**18
_PAIRS_AT_A_TIME = 16_384
_SMOOTHING = 1e-6
_OUTER_MARKS = re.compile(r"""^[\"'([«“‘„¿¡]+|[\"')\]»”’.,;:!?…]+$""")

Sides = Sequence[np.ndarray]  # The source's array, then the target's.


class Counts(NamedTuple):
    """Holds the expected counts of links, which are the two models' only parameters."""

    by_pair: np.ndarray
    by_token: Sides
    by_jump: Sides  # By the distance between the links of two neighbouring tokens.

    @classmethod
    def filled(cls, value: float, vocab_sizes: Sequence[int]) -> Self:
        source, target = vocab_sizes
        return cls(
            np.full(2**_TABLE_BITS, value, np.float32),
            [np.full(source, value * target), np.full(target, value * source)],
            [np.full(2 * MAX_JUMP + 1, value) for _ in vocab_sizes],
        )


class Piece(NamedTuple):
    """Holds a stretch of one pair. Only the links of the target places in `kept` are used."""

    row: int
    source: range
    target: range
    kept: range


class Aligner:
    """Learns links on construction, without random numbers, so one text gets the same links.

    Time grows with the product of a pair's lengths, so a long pair is cut along its diagonal into
    pieces of `PIECE_TOKENS`.
    """

    def __init__(self, corpus: PairIds, vocab_sizes: Sequence[int]) -> None:
        self._corpus, pairs = corpus, len(corpus.lengths)
        rows = np.linspace(0, pairs - 1, min(pairs, MAX_PAIRS)).round().astype(np.int64)
        seen = [corpus.id_counts(side, size) + 1 for side, size in enumerate(vocab_sizes)]
        self._frequencies = [counts / counts.sum() for counts in seen]
        self._counts = Counts.filled(1.0, vocab_sizes)
        pieces, rounds = self._pieces(rows, margin=0), UNORDERED_ROUNDS + ORDERED_ROUNDS
        with _progress("learning links", rounds * len(pieces)) as progress:
            for done in range(rounds):
                counts = Counts.filled(_SMOOTHING, vocab_sizes)
                for batch, ids in self._batches(pieces):
                    self._count(ids, counts)
                    progress.update(len(batch))
                if done < UNORDERED_ROUNDS:
                    counts = counts._replace(by_jump=self._counts.by_jump)
                self._counts = counts

    def all_links(self) -> Iterator[np.ndarray]:
        """Yields the `links` of every pair, in order."""
        pairs = len(self._corpus.lengths)
        with _progress("aligning", pairs) as progress:
            for rows in chunks(range(pairs), _PAIRS_AT_A_TIME):
                yield from self.links(np.array(rows))
                progress.update(len(rows))

    def links(self, rows: np.ndarray) -> list[np.ndarray]:
        """Returns each pair's source and target places, `[links, 2]`, the end tokens' last."""
        found = collections.defaultdict(list)
        for batch, ids in self._batches(self._pieces(rows, PIECE_MARGIN)):
            (to_source, to_target), _ = self._expect(ids, _table_places(*ids))
            are_linked = (to_source + to_target) / 2 > LINK_THRESHOLD
            for piece, linked in zip(batch, are_linked, strict=True):
                links = np.add(np.argwhere(linked.T), (piece.source.start, piece.target.start))
                is_kept = (links[:, 1] >= piece.kept.start) & (links[:, 1] < piece.kept.stop)
                between_words = (links < self._corpus.lengths[piece.row] - 1).all(axis=1)
                found[piece.row].append(links[is_kept & between_words])
        return [np.vstack([*found[row], self._corpus.lengths[row] - 1]) for row in rows]

    def _pieces(self, rows: np.ndarray, margin: int) -> list[Piece]:
        """Cuts pairs into pieces, longest first. A margin lets a token link across a cut."""
        pieces = []
        for row, lengths in zip(rows.tolist(), self._corpus.lengths[rows].tolist(), strict=True):
            count = math.ceil(max(lengths) / PIECE_TOKENS)
            for number in range(count):
                cuts = [(number * n // count, (number + 1) * n // count, n) for n in lengths]
                source, target = (range(max(a - margin, 0), min(b + margin, n)) for a, b, n in cuts)
                if source and target:
                    pieces.append(Piece(row, source, target, range(*cuts[1][:2])))
        return sorted(pieces, key=_width)[::-1]

    def _batches(self, pieces: list[Piece]) -> Iterator[tuple[list[Piece], Sides]]:
        """Yields pieces of like lengths, with their padded ids."""
        start = 0
        while start < len(pieces):
            size = max(_CELLS_AT_A_TIME // _width(pieces[start]) ** 2, 1)
            batch, start = pieces[start : start + size], start + size
            sources, targets = self._corpus.sides
            ids = [
                [sources[row][places.start : places.stop] for row, places, _, _ in batch],
                [targets[row][places.start : places.stop] for row, _, places, _ in batch],
            ]
            yield batch, [pad(side, len(side), max(map(len, side))) for side in ids]

    def _count(self, ids: Sides, counts: Counts) -> None:
        places = _table_places(*ids)
        (to_source, to_target), jumps = self._expect(ids, places)
        agreed = to_source * to_target
        np.add.at(counts.by_pair, places.ravel(), agreed.ravel().astype(np.float32))
        for side, other_axis in enumerate((1, 2)):
            np.add.at(counts.by_token[side], ids[side].ravel(), agreed.sum(other_axis).ravel())
            counts.by_jump[side][:] += jumps[side]

    def _expect(self, ids: Sides, places: np.ndarray) -> tuple[Sides, Sides]:
        """Returns each model's link probabilities, `[pairs, target, source]`, and its jumps."""
        together = self._counts.by_pair[places]
        to_source, source_jumps = self._one_way(0, ids, together)
        to_target, target_jumps = self._one_way(1, ids, together.swapaxes(1, 2))
        return (to_source, to_target.swapaxes(1, 2)), (source_jumps, target_jumps)

    def _one_way(
        self, side: int, ids: Sides, together: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Runs the model in which the tokens of `side` give rise to those of the other."""
        given, written = ids[side], ids[1 - side]
        is_given, is_written = given != PAD_ID, written != PAD_ID
        translation = together / self._counts.by_token[side][given][:, None]
        linked = (1 - UNLINKED_SHARE) * translation * is_given[:, None] * is_written[..., None]
        # Padding is unlinked for certain, and so changes nothing.
        unlinked = np.where(is_written, UNLINKED_SHARE * self._frequencies[1 - side][written], 1)
        return forward_backward(linked, unlinked, is_given, self._counts.by_jump[side])


def forward_backward(
    linked: np.ndarray, unlinked: np.ndarray, is_place: np.ndarray, jump_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the probability of each link, `[pairs, tokens, places]`, and the expected jumps.

    A walk starts at place 0. For each token it either jumps and links the token to its new place,
    with the weight in `linked`, or stays, with the weight in `unlinked`, `[pairs, tokens]`.
    """
    pairs, tokens, places = linked.shape
    distances = np.arange(places) - np.arange(places)[:, None]
    kinds = distances.clip(-MAX_JUMP, MAX_JUMP) + MAX_JUMP
    jumps = jump_weights[kinds] / jump_weights.sum()
    totals = np.maximum(is_place @ jumps.T, _SMOOTHING)

    leaving, arriving = np.empty_like(linked), np.empty_like(linked)
    scales, here = np.empty((pairs, tokens, 1)), np.eye(1, places).repeat(pairs, axis=0)
    for token in range(tokens):
        leaving[:, token] = here / totals
        arriving[:, token] = leaving[:, token] @ jumps * linked[:, token]
        here = arriving[:, token] + here * unlinked[:, token, None]
        scales[:, token] = here.sum(axis=1, keepdims=True)
        here /= scales[:, token]

    onward, rest = np.empty_like(linked), np.ones((pairs, places))
    for token in reversed(range(tokens)):
        onward[:, token] = rest = rest / scales[:, token]
        rest = (rest * linked[:, token]) @ jumps.T / totals + rest * unlinked[:, token, None]

    taken = jumps * np.tensordot(leaving, onward * linked, axes=([0, 1], [0, 1]))
    return arriving * onward, np.bincount(kinds.ravel(), taken.ravel(), len(jump_weights))


def _table_places(source_ids: np.ndarray, target_ids: np.ndarray) -> np.ndarray:
    """Returns each token pair's Fibonacci hash, `[pairs, target, source]`."""
    keys = target_ids.astype(np.uint64)[:, :, None] << np.uint64(32)
    keys = keys | source_ids.astype(np.uint64)[:, None]
    places: np.ndarray = (keys * _GOLDEN_RATIO >> np.uint64(64 - _TABLE_BITS)).astype(np.int64)
    return places


def _width(piece: Piece) -> int:
    return max(len(piece.source), len(piece.target))


def _progress(title: str, total: int) -> "tqdm[NoReturn]":
    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    return tqdm(desc=title, total=total, leave=False, disable=None, bar_format=layout)


def align_words(pairs: Iterable[tuple[str, ...]]) -> Iterator[list[Link]]:
    """Learns from clean pairs, and links their words. Case and outer punctuation do not count."""
    vocabularies: list[dict[str, int]] = [{}, {}]
    values, lengths = [array.array("i"), array.array("i")], array.array("i")
    for pair in pairs:
        for sentence, vocabulary, ids in zip(pair, vocabularies, values, strict=True):
            words = [_OUTER_MARKS.sub("", word) or word for word in sentence.lower().split()]
            ids.extend(
                vocabulary.setdefault(w, len(vocabulary) + len(CONTROL_NAMES)) for w in words
            )
            ids.append(END_ID)
            lengths.append(len(words) + 1)
    if lengths:
        corpus = PairIds(list(map(Ragged, map(np.array, values), np.reshape(lengths, (-1, 2)).T)))
        aligner = Aligner(corpus, [len(words) + len(CONTROL_NAMES) for words in vocabularies])
        for links in aligner.all_links():
            yield sorted((source, target) for source, target in links[:-1].tolist())
