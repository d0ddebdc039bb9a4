"""Translation from ids to ids, as a traced function and as a SavedModel."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfaf.config.search_options import Rewards
from tfaf.files import name_for_saved_model
from tfaf.layers.network import Network
from tfaf.models.batches import read_ids, reordered, tokens_first
from tfaf.models.search import beam_search, greedy_search
from tfaf.models.searching import search_problem

_SOURCE_SPEC = tf.TensorSpec([None, None], tf.int32, "source_ids")


class Generator:
    """Traces a network's search once for each beam size and length penalty."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._traced = tf.function(self._search, autograph=False)

    def generate(
        self,
        source_ids: Any,
        beam_size: int = 1,
        length_penalty: float = 1.0,
        max_length: int | None = None,
        rewards: Rewards | None = None,
    ) -> tf.Tensor:
        """Returns the best translations' ids. `Seq2Seq.generate` describes the arguments."""
        if beam_size < 1 or (max_length is not None and max_length < 1):
            raise ValueError("beam_size and max_length must be 1 or more")
        traced = self._traced.get_concrete_function(
            _SOURCE_SPEC,
            tf.TensorSpec([], tf.int32),
            int(beam_size),
            float(length_penalty),
            rewards,
        )
        return traced(read_ids(source_ids, "source_ids"), tf.constant(max_length or 0, tf.int32))

    def export(self, folder: Path, variables: Sequence[keras.Variable], **search: Any) -> None:
        """Writes a SavedModel with the method `serve`, and a signature that gives `target_ids`."""
        # A module that holds the Keras model would save its `call` and any optimizer as well.
        module = tf.Module()
        module.weights = [variable.value for variable in variables]
        module.serve = tf.function(
            lambda source_ids: self.generate(source_ids, **search), [_SOURCE_SPEC], autograph=False
        )
        signature = tf.function(
            lambda source_ids: {"target_ids": module.serve(source_ids)},
            [_SOURCE_SPEC],
            autograph=False,
        )
        tf.saved_model.save(module, name_for_saved_model(folder.resolve()), signature)

    def _search(
        self,
        source_ids: tf.Tensor,
        limit: tf.Tensor,
        beam_size: int,
        length_penalty: float,
        rewards: Rewards | None,
    ) -> tf.Tensor:
        right_padded = reordered(source_ids, tokens_first(source_ids))
        problem = search_problem(self._network, right_padded, limit)
        if beam_size == 1:
            ids = greedy_search(problem).ids[:, 0]
        else:
            ids = beam_search(problem, beam_size, length_penalty, rewards).ids[:, 0]
        return ids[:, : tf.reduce_max(tf.math.count_nonzero(ids, axis=1, dtype=tf.int32))]
