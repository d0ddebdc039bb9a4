"""The one tf.data pipeline from encoded pairs to batches, for the commands and for `fit`."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from tfaf.data.batching import PlannedBatch
from tfaf.data.encoded import Ragged, RaggedFile
from tfaf.data.sampling import SubwordSampler
from tfaf.text.tokens import MASKED_SCORE

Tensors = dict[str, tf.Tensor]  # A batch, by the keys that `train_step` takes.


class BatchPipeline:
    """Pads the pairs of each planned batch, adds their attention scores, and splits subwords.

    Args:
        sides: The ids of the sources and of the targets.
        links: Each pair's links between tokens, as source and target positions in turn.
        sampler: Splits subwords.
        keeps_shapes: Each batch has exactly its planned shape, for XLA.
        reference: Returns a batch's attention to force, `[batch, heads, target, source]`.
    """

    def __init__(
        self,
        sides: Sequence[Ragged],
        links: Ragged | None = None,
        sampler: SubwordSampler | None = None,
        keeps_shapes: bool = False,
        reference: Callable[[PlannedBatch], np.ndarray] | None = None,
    ) -> None:
        self._sources, self._targets = map(_reader, sides)
        self._links = links and _reader(links)
        self._sampler, self._keeps_shapes, self._reference = sampler, keeps_shapes, reference

    def batches(
        self, plan: Sequence[PlannedBatch], seed: int, reshuffles: bool = False
    ) -> tf.data.Dataset:
        """Returns the planned batches, each a dictionary.

        Args:
            plan: The pairs and the shape of each batch.
            seed: With a batch's pairs, it decides the splits, so a resumed epoch has the same.
            reshuffles: Each pass over the dataset has another order and other splits.
        """
        rows = tf.RaggedTensor.from_row_lengths(
            np.concatenate([batch.rows for batch in plan]), [len(batch.rows) for batch in plan]
        )
        shapes = np.array([batch.shape for batch in plan], np.int32)
        planned = tf.data.Dataset.from_tensor_slices((rows, shapes))
        seeds = tf.data.Dataset.from_tensors(np.int64(seed)).repeat()
        if reshuffles:
            planned = planned.shuffle(len(plan), seed)
            seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
        load = tf.autograph.experimental.do_not_convert(self._load)
        # There is nothing to tune, and an epoch's end can wait a minute for the tuner's thread.
        options = tf.data.Options()
        options.autotune.enabled = False
        return tf.data.Dataset.zip(planned, seeds).map(load).prefetch(4).with_options(options)

    def _load(self, planned: tuple[tf.Tensor, tf.Tensor], seed: tf.Tensor) -> Tensors:
        rows, shape = planned
        height, sources, targets = tf.unstack(shape)
        batch = {
            "source_ids": self._sources(rows).to_tensor(shape=[height, sources]),
            "target_ids": self._targets(rows).to_tensor(shape=[height, targets]),
        }
        if self._links:
            batch["links"] = link_scores(self._links(rows), shape)
        if load := self._reference:
            scores = tf.numpy_function(
                lambda rows, shape: load(PlannedBatch(rows, tuple(shape))), planned, tf.float32
            )
            batch["reference"] = tf.ensure_shape(scores, [None] * 4)
        if not self._sampler:
            return batch
        # In each epoch a batch has other pairs, or has them in another order.
        pairs = tf.strings.to_hash_bucket_fast(tf.io.serialize_tensor(rows), 2**62)
        return self._sampler.sample(batch, tf.stack([seed, pairs]), self._keeps_shapes)


def link_scores(links: tf.RaggedTensor, shape: tf.Tensor) -> tf.Tensor:
    """Turns each pair's links into attention scores, `[batch, 1, target, source]`.

    A target token attends evenly to its linked source tokens. Without any, it attends as the next
    linked token does, which at the latest is the end token. `shape` is `(batch, source, target)`.
    """
    rows, sources, targets = tf.unstack(shape)
    pairs = tf.cast(links.value_rowids()[::2], tf.int32)
    places = tf.stack([pairs, links.values[1::2], links.values[::2]], axis=1)
    linked = tf.scatter_nd(places, tf.ones_like(pairs, tf.float32), [rows, targets, sources])
    has_links = tf.cast(tf.reduce_any(linked > 0, axis=-1), tf.int32)
    linked_first = tf.argsort(1 - has_links, stable=True)
    next_linked = tf.gather(linked_first, tf.cumsum(has_links, 1, exclusive=True), batch_dims=1)
    linked = tf.gather(linked, next_linked, batch_dims=1)
    weights = tf.math.divide_no_nan(linked, tf.reduce_sum(linked, axis=-1, keepdims=True))
    return tf.maximum(tf.math.log(weights), MASKED_SCORE)[:, None]


def _reader(column: Ragged) -> Callable[[tf.Tensor], tf.RaggedTensor]:
    """Returns a function that gathers rows of int32 values inside tf.data."""
    if not isinstance(column, RaggedFile):
        whole = tf.RaggedTensor.from_row_splits(column.values, column.offsets)
        return lambda rows: tf.gather(whole, rows)

    # Read through Python, a file stays mapped from disk. tf.data would copy it into memory, even
    # as an `ImmutableConst`.
    def read(rows: tf.Tensor) -> tf.RaggedTensor:
        arrays = tf.numpy_function(column.take, [rows], [tf.int32, tf.int64])
        values, lengths = (tf.ensure_shape(each, [None]) for each in arrays)
        return tf.RaggedTensor.from_row_lengths(values, lengths, validate=False)

    return read
