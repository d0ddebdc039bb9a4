"""Text in, text out: the one path behind translating, scoring, evaluating and exporting."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import tensorflow as tf

from tfaf.config import Config
from tfaf.errors import UserError
from tfaf.inference.graph import BATCH_TOKENS, MAX_TOKENS, Likelihood, TextGraph
from tfaf.inference.options import DEFAULT_BATCH_SIZE, SearchOptions
from tfaf.models.seq2seq import PAIR_SPECS, Seq2Seq
from tfaf.storage.loading import build_network, read_weights
from tfaf.storage.names import find_model
from tfaf.text.reading import MAX_LINE_CHARACTERS
from tfaf.text.tokenizers import Tokenizer
from tfaf.text.vocabulary import Tokenizers, chunks, load_tokenizers
from tfaf.tokens import END_ID, PAD_ID

T = TypeVar("T")

WINDOW_BATCHES = 16  # Lines are sorted by length within windows of this many batches.
SCORING_TOKENS = 1024  # Scoring holds the logits of a whole batch at once.
CONCURRENT_BATCHES = 2  # One search leaves a core idle between its matrix products.


class Hypothesis(NamedTuple):
    text: str
    score: float  # The natural log-probability of `ids`; 0 for a blank line.
    ids: tuple[int, ...]  # With the end token.


class Translator:
    """Translates and scores lines of text.

    Methods take the flags of `tfaf translate` as keyword options, such as `beam_size=5`.
    """

    def __init__(self, network: Seq2Seq, tokenizers: Tokenizers, config: Config) -> None:
        self.config = config
        self.graph = TextGraph(network, tokenizers, config.forcing)
        self._searches: dict[SearchOptions, Any] = {}
        self._likelihood = tf.function(self.graph.likelihood, PAIR_SPECS, autograph=False)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Opens `RUN[:pretrain|main][:best|latest|average]`, or an export."""
        model = find_model(path)
        weights = read_weights(model)
        tokenizers = load_tokenizers(model.vocabulary, model.config.text)
        sizes = [weights.architecture[f"{side}_vocab_size"] for side in tokenizers._fields]
        if sizes != [tokenizer.size for tokenizer in tokenizers]:
            raise UserError(f"{model.vocabulary} does not fit the weights; restore it from a copy")
        return cls(build_network(weights), tokenizers, model.config)

    def translate(self, lines: Iterable[str], **options: Any) -> list[str]:
        """The best translation of each line, in order. A blank line gives a blank."""
        return [hypotheses[0].text for hypotheses in self.search(lines, **options)]

    def search(
        self,
        lines: Iterable[str],
        batch_size: int = DEFAULT_BATCH_SIZE,
        window: int | None = None,
        **options: Any,
    ) -> Iterator[list[Hypothesis]]:
        """Yields each line's `n_best` hypotheses, reading at most `window` lines ahead."""
        resolved = SearchOptions.resolve(self.config.search, **options)
        for first, texts in _windows(lines, batch_size, window):
            lengths = [len(ids) for ids in encode_lines(self.graph.tokenizers.source, texts, first)]
            work = functools.partial(
                self._search_batch, self._traced(resolved), resolved, texts, first
            )
            yield from _in_batches(work, lengths, batch_size, BATCH_TOKENS)

    def score(
        self, sources: Iterable[str], targets: Iterable[str], batch_size: int = DEFAULT_BATCH_SIZE
    ) -> list[float]:
        """The natural log-probability of each target, end token included."""
        rows = self.likelihoods(zip(_lines(sources), _lines(targets), strict=True), batch_size)
        return [row.log_probability for row in rows]

    def likelihoods(
        self,
        pairs: Iterable[tuple[str, str | Hypothesis]],
        batch_size: int = DEFAULT_BATCH_SIZE,
    ) -> Iterator[Likelihood]:
        """A hypothesis is scored by its own ids, since its text may split into others."""
        source_side, target_side = self.graph.tokenizers
        for first, window in _windows(pairs, batch_size):
            sources = encode_lines(source_side, [source for source, _ in window], first)
            texts = [target if isinstance(target, str) else "" for _, target in window]
            targets = [
                ids if isinstance(target, str) else target.ids
                for ids, (_, target) in zip(
                    encode_lines(target_side, texts, first), window, strict=True
                )
            ]
            lengths = [max(len(s), len(t)) for s, t in zip(sources, targets, strict=True)]
            work = functools.partial(
                self._score_batch, self._likelihood.get_concrete_function(), sources, targets
            )
            yield from _in_batches(work, lengths, batch_size, SCORING_TOKENS)

    def _traced(self, options: SearchOptions) -> Any:
        # Seeds are inputs of the graph, and each sample is a call of its own.
        options = options.model_copy(
            update={"seed": 0, **({"n_best": 1} if options.sample else {})}
        )
        if options not in self._searches:
            self._searches[options] = tf.function(
                lambda text, seeds: self.graph.translate(text, seeds, options), autograph=False
            ).get_concrete_function(
                tf.TensorSpec([None], tf.string), tf.TensorSpec([None, 2], tf.int64)
            )
        return self._searches[options]

    @staticmethod
    def _search_batch(
        traced: Any, options: SearchOptions, texts: list[str], first: int, rows: list[int]
    ) -> list[list[Hypothesis]]:
        found: list[list[Hypothesis]] = [[] for _ in rows]
        for draw in range(options.n_best if options.sample else 1):
            seeds = tf.constant(
                [[options.seed + (draw << 32), first + row] for row in rows], tf.int64
            )
            outputs = traced(tf.constant([texts[row] for row in rows]), seeds)
            for hypotheses, *row in zip(found, *(part.numpy() for part in outputs), strict=True):
                hypotheses.extend(
                    Hypothesis(text.decode(), float(score), tuple(ids[ids != PAD_ID].tolist()))
                    for rank, (text, score, ids) in enumerate(zip(*row, strict=True))
                    if rank == 0 or np.isfinite(score)
                )
        return found

    @staticmethod
    def _score_batch(
        traced: Any, sources: list[Sequence[int]], targets: list[Sequence[int]], rows: list[int]
    ) -> list[Likelihood]:
        sums = traced(*(pad_ids([side[row] for row in rows]) for side in (sources, targets)))
        return [Likelihood(*row) for row in zip(*(t.numpy().tolist() for t in sums), strict=True)]


def encode_lines(tokenizer: Tokenizer, lines: Sequence[str], first: int = 1) -> list[Sequence[int]]:
    """Each line's ids with the end token. `first` is the first line's number, for a refusal."""
    for number, line in enumerate(lines, first):
        if len(line) > MAX_LINE_CHARACTERS:
            raise _too_long(number, f"{MAX_LINE_CHARACTERS:,} characters")
    rows = tokenizer.encode(tf.constant(lines, tf.string)).to_list()
    for number, ids in enumerate(rows, first):
        if len(ids) > MAX_TOKENS:
            raise _too_long(number, f"{MAX_TOKENS:,} tokens")
    return [[*ids, END_ID] for ids in rows]


def pad_ids(rows: Sequence[Sequence[int]]) -> tf.Tensor:
    longest = max(map(len, rows))
    return tf.constant([[*ids, *[PAD_ID] * (longest - len(ids))] for ids in rows], tf.int32)


def _too_long(number: int, limit: str) -> UserError:
    return UserError(f"line {number} is longer than {limit}; split it into sentences")


def _lines(lines: Iterable[T]) -> Iterable[T]:
    if isinstance(lines, str):
        raise TypeError("pass a list of lines, not one string")
    return lines


def _windows(
    items: Iterable[T], batch_size: int, size: int | None = None
) -> Iterator[tuple[int, list[T]]]:
    """Windows of items, each with the number of its first."""
    if batch_size < 1:
        raise UserError(f"batch_size cannot be {batch_size}; it should be 1 or more")
    size = size or WINDOW_BATCHES * batch_size
    for index, window in enumerate(chunks(_lines(items), size)):
        yield index * size + 1, window


def _in_batches(
    work: Callable[[list[int]], list[T]], lengths: list[int], size: int, tokens: int
) -> list[T]:
    """Gives `work` rows of like length, and returns its results in the rows' own order."""
    waiting = sorted(range(len(lengths)), key=lambda row: -lengths[row])
    batches = []
    while waiting:
        count = max(1, min(size, tokens // lengths[waiting[0]]))
        batches.append(waiting[:count])
        del waiting[:count]
    results: dict[int, T] = {}
    with ThreadPoolExecutor(CONCURRENT_BATCHES) as pool:
        for rows, found in zip(batches, pool.map(work, batches), strict=True):
            results.update(zip(rows, found, strict=True))
    return [results[row] for row in range(len(lengths))]
