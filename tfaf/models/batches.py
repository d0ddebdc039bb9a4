"""Reads the batch that a model is given, by name and in the one layout that the layers take."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from tfaf.layers.base import sizes
from tfaf.text.tokens import PAD_ID

_FORMS = (
    "a batch is (source_ids, target_ids), (source_ids, target_ids, sample_weight), or a dictionary "
    "with source_ids and target_ids and optionally reference, links and sample_weight"
)


class Rows(NamedTuple):
    """Holds the tensors of a `Batch` that have a row for each sentence."""

    source_ids: tf.Tensor  # [batch, source]
    target_ids: tf.Tensor  # [batch, target]
    reference: tf.Tensor | None = None  # [batch, heads or 1, target, source]
    links: tf.Tensor | None = None  # [batch, 1, target, source]
    sample_weight: tf.Tensor | None = None  # [batch]

    def given(self) -> dict[str, tf.Tensor]:
        """Returns the batch as the dictionary that `train_step` takes."""
        return {name: each for name, each in self._asdict().items() if each is not None}

    def token_weights(self) -> tf.Tensor:
        """Returns how much each target token counts, `[batch, target]`. Padding counts 0."""
        real = tf.cast(tf.not_equal(self.target_ids, PAD_ID), tf.float32)
        return real if self.sample_weight is None else real * self.sample_weight[:, None]

    def split(self, count: int) -> Callable[[tf.Tensor | int], "Rows"]:
        """Gives each of `count` equal parts by its number. Rows of padding fill up the last."""
        missing = -sizes(self.source_ids)[0] % count

        def stacked(tensor: tf.Tensor) -> tf.Tensor:
            filled = tf.pad(tensor, [[0, missing], *[[0, 0]] * (tensor.shape.rank - 1)])
            return tf.stack(tf.split(filled, count))

        parts = {name: stacked(each) for name, each in self.given().items()}
        return lambda number: Rows(**{name: part[number] for name, part in parts.items()})

    def right_padded(self) -> "Rows":
        """Moves all padding to the ends of the sentences, in the ids and in the scores."""
        source, target = tokens_first(self.source_ids), tokens_first(self.target_ids)

        def moved(scores: tf.Tensor | None) -> tf.Tensor | None:
            if scores is None:
                return None
            # A teacher's attention also covers any source prefix, which stays in front.
            prefix = sizes(scores)[-1] - sizes(source)[1]
            in_front = tf.tile(tf.range(prefix)[None], [sizes(source)[0], 1])
            columns = tf.concat([in_front, source + prefix], axis=1)
            by_target = tf.gather(scores, target, axis=2, batch_dims=1)
            by_both = tf.gather(by_target, columns, axis=3, batch_dims=1)
            return tf.ensure_shape(by_both, scores.shape)

        return self._replace(
            source_ids=reordered(self.source_ids, source),
            target_ids=reordered(self.target_ids, target),
            reference=moved(self.reference),
            links=moved(self.links),
        )


def read_batch(data: Any) -> Rows:
    """Reads a batch in any of its documented forms, and refuses all others with a ValueError."""
    named = _by_name(data)
    if unknown := sorted(map(str, named.keys() - set(Rows._fields))):
        raise ValueError(f"the batch has the unknown keys {', '.join(unknown)}; {_FORMS}")
    if missing := [name for name in Rows._fields[:2] if named.get(name) is None]:
        raise ValueError(f"the batch lacks {' and '.join(missing)}; {_FORMS}")
    return Rows(
        read_ids(named["source_ids"], "source_ids"),
        read_ids(named["target_ids"], "target_ids"),
        _read_scores(named.get("reference"), "reference"),
        _read_scores(named.get("links"), "links"),
        _read_weights(named.get("sample_weight")),
    )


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


def _by_name(data: Any) -> dict[str, Any]:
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
    named = _by_name(first) if holds_both else {"source_ids": first, "target_ids": target}
    return named if weight is None else {**named, "sample_weight": weight}


def _read_scores(given: Any, name: str) -> tf.Tensor | None:
    if given is None:
        return None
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
