"""Tokenizers and a dataset from lists of text, for training with Keras's `fit`."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfaf.config import parse_config
from tfaf.data.aligner import Aligner
from tfaf.data.batching import XLA_SHAPES, Batcher, PlannedBatch, choose_buckets
from tfaf.data.encoded import PairIds, Ragged
from tfaf.data.joining import Examples, with_joined_pairs
from tfaf.data.pipeline import BatchPipeline
from tfaf.data.sampling import SubwordSampler
from tfaf.data.vocabularies import make_vocabularies
from tfaf.errors import UserError
from tfaf.layers.base import has_gpu
from tfaf.text.preparation import Preparation
from tfaf.text.readers.lines import clean
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.translation.engines.lines import encode_lines


@dataclass(frozen=True)
class _Pairs:
    sources: Sequence[str]
    targets: Sequence[str]

    def __post_init__(self) -> None:
        if isinstance(self.sources, str) or len(self.sources) != len(self.targets):
            raise UserError("pass two lists of sentences, with one target for each source")

    def pairs(self) -> Iterator[tuple[str, str]]:
        return zip(map(clean, self.sources), map(clean, self.targets), strict=True)


def learn_tokenizers(sources: Sequence[str], targets: Sequence[str], **text: Any) -> Tokenizers:
    """Learns tokenizers from the sentences `sources` and `targets`, under the settings `text`.

    Example:

        tokenizers = tfaf.learn_tokenizers(english, french, vocab_size=4000)
        network = tfaf.Seq2Seq(tokenizers.source.size, tokenizers.target.size)
    """
    return Tokenizers.of(make_vocabularies(parse_config({"text": text}), _Pairs(sources, targets)))


def make_dataset(
    sources: Sequence[str],
    targets: Sequence[str],
    tokenizers: Tokenizers,
    batch_size: int = 50,
    seed: int | None = 1,
    max_shapes: int | None = None,
    links: bool = False,
    subword_sampling: float = 0.0,
    join_pairs: bool = False,
) -> tf.data.Dataset:
    """Makes batches of `(source_ids, target_ids)`, each int32 `[batch, length]`.

    It is the pipeline of `tfaf train`, with the ids in memory. No Python runs inside it, so it can
    be mapped, cached, saved and distributed.

    Args:
        sources: The source sentences.
        targets: One translation for each source.
        tokenizers: The two sides' tokenizers.
        batch_size: The most pairs in a batch.
        seed: Pairs of like length share a batch, and the batches come in a new order each epoch.
            With None the pairs stay in their own order, as `predict` needs.
        max_shapes: Pads the batches to this many shapes at most, since XLA compiles each shape.
            It is 8 by default on a machine with a GPU, where Keras turns XLA on.
        links: Learns word links. A batch is then a dictionary that also has `links`, as
            `guided_alignment` needs.
        subword_sampling: The chance that a subword is split in two, anew in each epoch.
        join_pairs: Joins up to half of the short pairs into longer ones. It needs a `seed`.
    """
    pairs = _Pairs(sources, targets)
    if not len(pairs.sources) or batch_size < 1:
        raise UserError("a dataset needs at least one pair, and a batch_size of 1 or more")
    if max_shapes is None and has_gpu():
        max_shapes = XLA_SHAPES
    if max_shapes is not None and max_shapes < 1:
        raise UserError(f"max_shapes cannot be {max_shapes}; it should be 1 or more")
    if not 0 <= subword_sampling < 1:
        raise UserError(f"subword_sampling cannot be {subword_sampling}; it should be in [0, 1)")
    if join_pairs and seed is None:
        raise UserError("join_pairs changes the pairs' order; give a seed")
    preparation = Preparation.for_training(tokenizers.vocabularies, protects=True)
    sides = zip(*itertools.starmap(preparation.training_pair, pairs.pairs()), strict=True)
    corpus = PairIds([Ragged.of(ids) for ids in map(encode_lines, tokenizers, sides)])
    examples = Examples(corpus)
    if links:
        aligner = Aligner(corpus, [each.size for each in tokenizers])
        examples = Examples(corpus, Ragged.of([own.ravel() for own in aligner.all_links()]))
    if join_pairs:
        examples = with_joined_pairs(examples, [0] * len(corpus.lengths), versions=1)
    corpus, found, weights = examples
    sampler = (
        SubwordSampler(tokenizers.vocabularies, subword_sampling) if subword_sampling else None
    )
    lengths = sampler.with_room(corpus.lengths) if sampler and max_shapes else corpus.lengths
    if seed is None:
        plan = _in_order(lengths, batch_size, max_shapes)
    else:
        plan = Batcher(lengths, seed, batch_size, max_shapes=max_shapes, weights=weights).epoch(0)
    if max_shapes is None:  # Nothing needs a short batch to be filled with rows of padding.
        plan = [batch._replace(shape=(len(batch.rows), *batch.shape[1:])) for batch in plan]
    pipeline = BatchPipeline(corpus.sides, found, sampler, keeps_shapes=bool(max_shapes))
    batches = pipeline.batches(plan, seed or 0, reshuffles=seed is not None)
    pair = tf.autograph.experimental.do_not_convert(lambda b: (b["source_ids"], b["target_ids"]))
    return batches if links else batches.map(pair)


def _in_order(lengths: np.ndarray, batch_size: int, max_shapes: int | None) -> list[PlannedBatch]:
    """Plans batches in the pairs' order. No row is added, so a short last batch is a new shape."""
    batches = np.split(np.arange(len(lengths)), range(batch_size, len(lengths), batch_size))
    widths = [lengths[rows].max(axis=0) for rows in batches]
    if max_shapes:
        buckets = choose_buckets(np.array(widths), max_shapes)
        widths = [buckets[(buckets >= own).all(axis=1)][0] for own in widths]
    return [
        PlannedBatch(rows, (len(rows), source, target))
        for rows, (source, target) in zip(batches, widths, strict=True)
    ]
