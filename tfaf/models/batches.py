"""Reads the batch that a model is given, by name and in the one layout that the layers take."""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from tfaf.layers.base import fold, sizes
from tfaf.models.objectives.records import Batch
from tfaf.text.tokens import MASKED_SCORE, PAD_ID

_KEYS = ("source_ids", "target_ids", "reference", "links", "sample_weight")
_FORMS = (
    "a batch is (source_ids, target_ids), (source_ids, target_ids, sample_weight), or a dictionary "
    "with source_ids and target_ids and optionally reference, links and sample_weight"
)


def read_batch(data: Any) -> Batch:
    """Reads a batch in any of its documented forms, and refuses all others with a ValueError.

    The padding moves to the ends of the sentences, and gets no attention.
    """
    named = by_name(data)
    source_ids, target_ids = (read_ids(named[name], name) for name in _KEYS[:2])
    source, target = tokens_first(source_ids), tokens_first(target_ids)
    source_ids, target_ids = reordered(source_ids, source), reordered(target_ids, target)

    def moved(name: str) -> tf.Tensor | None:
        if named.get(name) is None:
            return None
        scores = _read_scores(named[name], name)
        # A teacher's attention also covers any source prefix, which stays in front.
        prefix = sizes(scores)[-1] - sizes(source)[1]
        in_front = tf.tile(tf.range(prefix)[None], [sizes(source)[0], 1])
        columns = tf.concat([in_front, source + prefix], axis=1)
        by_target = tf.gather(scores, target, axis=2, batch_dims=1)
        by_both = tf.gather(by_target, columns, axis=3, batch_dims=1)
        is_padding = tf.pad(tf.equal(source_ids, PAD_ID), [[0, 0], [prefix, 0]])[:, None, None]
        return tf.ensure_shape(tf.where(is_padding, MASKED_SCORE, by_both), scores.shape)

    return Batch(
        source_ids,
        target_ids,
        reference=moved("reference"),
        links=moved("links"),
        sample_weight=_read_weights(named.get("sample_weight")),
    )


def split_batch(batch: Batch, count: int) -> Callable[[tf.Tensor | int], Batch]:
    """Gives each of `count` equal parts by its number, with a seed of its own."""
    rows = {name: each for name in _KEYS if (each := getattr(batch, name)) is not None}
    parts = {name: split_rows(each, count) for name, each in rows.items()}

    def part(number: tf.Tensor | int) -> Batch:
        own = {name: stacked[number] for name, stacked in parts.items()}
        return batch._replace(**own, seed=fold(batch.seed, number))

    return part


def split_rows(tensor: tf.Tensor, count: int) -> tf.Tensor:
    """Splits `[batch, ...]` into `[count, batch / count, ...]`. Zeros fill up the last part."""
    missing = -sizes(tensor)[0] % count
    filled = tf.pad(tensor, [[0, missing], *[[0, 0]] * (tensor.shape.rank - 1)])
    return tf.stack(tf.split(filled, count))


def by_name(data: Any) -> dict[str, Any]:
    """Returns the tensors of a batch by their documented keys, as they were given."""
    named = _named(data)
    if unknown := sorted(map(str, named.keys() - set(_KEYS))):
        raise ValueError(f"the batch has the unknown keys {', '.join(unknown)}; {_FORMS}")
    if missing := [name for name in _KEYS[:2] if named.get(name) is None]:
        raise ValueError(f"the batch lacks {' and '.join(missing)}; {_FORMS}")
    return named


def read_ids(given: Any, name: str) -> tf.Tensor:
    """Returns int32 ids `[batch, length]`. A ragged tensor is padded."""
    ids = given.to_tensor() if isinstance(given, tf.RaggedTensor) else tf.convert_to_tensor(given)
    if not ids.dtype.is_integer:
        raise ValueError(f"{name} must be integers, not {ids.dtype.name}; pass token ids as int32")
    if ids.shape.rank not in (2, None):
        raise ValueError(f"{name} must be [batch, length], not {ids.shape}; batch the sentences")
    return tf.cast(ids if ids.shape.rank else tf.ensure_shape(ids, [None, None]), tf.int32)


def tokens_first(ids: tf.Tensor) -> tf.Tensor:
    """Returns each row's positions, `[batch, length]`: its tokens' in order, then its padding's."""
    length = sizes(ids)[1]
    ranks = tf.range(length) + length * tf.cast(tf.equal(ids, PAD_ID), tf.int32)
    return tf.math.top_k(-ranks, length).indices


def reordered(ids: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
    """Returns the ids at each row's `positions`, with the static shape that the ids had."""
    return tf.ensure_shape(tf.gather(ids, positions, batch_dims=1), ids.shape)


def _named(data: Any) -> dict[str, Any]:
    if isinstance(data, Mapping):
        return dict(data)
    if not isinstance(data, tuple | list) or not 1 <= len(data) <= 3:
        raise ValueError(_FORMS)
    if hasattr(data, "_asdict"):
        return dict(data._asdict())
    # Keras packs `fit(x, y, sample_weight=w)` as (x, y, w), where x may hold both sides.
    first, target, weight = [*data, None, None][:3]
    holds_both = target is None and isinstance(first, Mapping | tuple | list)
    if isinstance(first, Mapping | tuple) and not holds_both:
        raise ValueError(_FORMS)
    named = _named(first) if holds_both else {"source_ids": first, "target_ids": target}
    return named if weight is None else {**named, "sample_weight": weight}


def _read_scores(given: Any, name: str) -> tf.Tensor:
    scores = tf.cast(given, tf.float32)
    if scores.shape.rank not in (3, 4):
        raise ValueError(
            f"{name} must be [batch, target, source] or [batch, heads, target, source], "
            f"not {scores.shape}"
        )
    return scores[:, None] if scores.shape.rank == 3 else scores  # One row serves every head.


def _read_weights(given: Any) -> tf.Tensor | None:
    if given is None:
        return None
    weights = tf.cast(given, tf.float32)
    if weights.shape.rank != 1:
        raise ValueError(
            f"sample_weight must have one number for each pair, not the shape {weights.shape}; "
            "attention to force goes into a dictionary, as reference or links"
        )
    return weights
