"""Builds a network around stored weights, without first drawing random ones.

Drawing and then replacing the weights of a large model would hold them in memory three times.
"""

import random
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfaf.models.seq2seq import Seq2Seq
from tfaf.models.weights import assign_variables, named_variables


def restore_network(
    architecture: Mapping[str, Any], arrays: Mapping[str, np.ndarray], dtype: Any = "float32"
) -> Seq2Seq:
    """Builds a network around `arrays`. Raises a ValueError if they do not fit the architecture."""
    if "custom_layers" in architecture:  # A user's layers are built by running them.
        network = Seq2Seq(**architecture, dtype=dtype)
        assign_variables(named_variables(network), arrays)
        return network
    names = iter(_names_in_order(architecture, arrays))

    def stored(create: Callable[..., tf.Variable], **options: Any) -> tf.Variable:
        if name := next(names):
            options["initial_value"] = arrays[name]
        return create(**options)

    with tf.variable_creator_scope(stored):
        return Seq2Seq(**architecture, dtype=dtype)


def check_shapes(architecture: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """Raises the ValueError of `restore_network`, and needs no memory for weights."""
    _names_in_order(architecture, arrays)


def _names_in_order(
    architecture: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> list[str | None]:
    """Names each variable that the network creates, with None for one that is not stored."""
    created = []

    def placeholder(create: Callable[..., tf.Variable], **options: Any) -> tf.Variable:
        created.append(create(**options | {"initial_value": 0, "shape": None}))
        return created[-1]

    state = random.getstate()  # Keras seeds its initializers from it, and later ones must not move.
    with tf.variable_creator_scope(placeholder):
        variables = named_variables(Seq2Seq(**architecture))
    random.setstate(state)
    wanted = {(name, tuple(variable.shape)) for name, variable in variables.items()}
    if odd := wanted ^ {(name, array.shape) for name, array in arrays.items()}:
        raise ValueError(f"the stored weights and the model differ in {min(odd)[0]}")
    names = {id(variable.value): name for name, variable in variables.items()}
    return [names.get(id(variable)) for variable in created]
