"""Every variable under a stable name.

`tf.train.Checkpoint` skips layers that are held in lists without saying so, and Keras's own paths
depend on what a model was built inside.
"""

import itertools
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import keras
import numpy as np

from tfaf.layers.recurrent.cells import Cell


def named_variables(layer: keras.layers.Layer) -> dict[str, keras.Variable]:
    """Returns the variables by names such as `encoder/forward_0/kernel`, relative to `layer`.

    They follow the public attributes. A shared variable takes its first name, and one that only a
    private attribute holds is named by its place among the layer's variables.
    """
    public = []
    for name, member in _members(layer):
        if isinstance(member, keras.Variable):
            public.append((name, member))
        elif isinstance(member, keras.layers.Layer):
            public += [(f"{name}/{own}", each) for own, each in named_variables(member).items()]
    by_place = ((f"variables/{place}", each) for place, each in enumerate(layer.variables))
    first_names: dict[int, tuple[str, keras.Variable]] = {}
    for name, variable in itertools.chain(public, by_place):
        first_names.setdefault(id(variable), (name, variable))
    return dict(first_names.values())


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


def frozen_names(model: keras.layers.Layer) -> list[str]:
    """Returns the names of the layers and the variables that are not trainable."""
    return [name for name, part in _layers_then_variables(model) if not part.trainable]


def freeze(model: keras.layers.Layer, names: Collection[str]) -> None:
    """Makes the parts that `frozen_names` gave untrainable, and all others trainable."""
    for name, part in _layers_then_variables(model):
        if part.trainable == (name in names):
            part.trainable = name not in names


def _layers_then_variables(model: keras.layers.Layer) -> Iterator[tuple[str, Any]]:
    """Yields each layer before what it holds, since its `trainable` also sets theirs."""

    def layers(path: str, layer: keras.layers.Layer) -> Iterator[tuple[str, Any]]:
        yield path, layer
        for name, member in _members(layer):
            if isinstance(member, keras.layers.Layer):
                yield from layers(f"{path}{name}/", member)

    return itertools.chain(layers("", model), named_variables(model).items())


def _members(layer: keras.layers.Layer) -> Iterator[tuple[str, Any]]:
    """Yields a layer's public attributes, and the members of those that are lists or mappings."""

    def within(name: str, value: object) -> Iterator[tuple[str, Any]]:
        yield name, value
        if isinstance(value, Mapping):
            for key, member in value.items():
                yield from within(f"{name}/{key}", member)
        elif isinstance(value, list | tuple):
            for place, member in enumerate(value):
                # Recurrent cells have been stored under their own names since format 1.
                own = member.name if isinstance(member, Cell) else f"{name}/{place}"
                yield from within(own, member)

    for name, value in vars(layer).items():
        if not name.startswith("_"):
            yield from within(name, value)
