"""Every variable under a stable name.

`tf.train.Checkpoint` skips layers that are held in lists without saying so, and Keras's own paths
depend on what a model was built inside.
"""

from collections.abc import Mapping

import keras
import numpy as np


def named_variables(layer: keras.layers.Layer) -> dict[str, keras.Variable]:
    """Names such as `encoder/forward_0/kernel`, relative to `layer`."""
    named = {}
    for attribute, value in vars(layer).items():
        if attribute.startswith("_"):
            continue
        if isinstance(value, keras.Variable):
            named[attribute] = value
        elif isinstance(value, keras.layers.Layer):
            named.update(_under(attribute, value))
        elif attribute == "cells":
            for cell in value:
                named.update(_under(cell.name, cell))
    return named


def read_variables(variables: Mapping[str, keras.Variable]) -> dict[str, np.ndarray]:
    return {name: variable.numpy() for name, variable in variables.items()}


def assign_variables(
    variables: Mapping[str, keras.Variable], values: Mapping[str, np.ndarray]
) -> None:
    if odd := sorted(set(variables) ^ set(values)):
        raise ValueError(f"the stored weights and the model differ in {', '.join(odd)}")
    for name, variable in variables.items():
        variable.assign(values[name])


def copy_weights(source: keras.layers.Layer, destination: keras.layers.Layer) -> None:
    assign_variables(named_variables(destination), read_variables(named_variables(source)))


def _under(prefix: str, layer: keras.layers.Layer) -> dict[str, keras.Variable]:
    return {f"{prefix}/{name}": variable for name, variable in named_variables(layer).items()}
