"""Every variable under a stable name.

`tf.train.Checkpoint` skips layers that are held in lists without saying so, and Keras's own paths
depend on what a model was built inside.
"""

import itertools
from collections.abc import Iterator, Mapping

import keras
import numpy as np

from tfaf.layers.recurrent.cells import Cell


def named_variables(layer: keras.layers.Layer) -> dict[str, keras.Variable]:
    """Returns the variables by names such as `encoder/forward_0/kernel`, relative to `layer`.

    They follow the public attributes. A shared variable takes its first name, and one that only a
    private attribute holds is named by its place among the layer's variables.
    """
    public = (
        found
        for name, value in vars(layer).items()
        if not name.startswith("_")
        for found in _within(name, value)
    )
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


def _within(name: str, value: object) -> Iterator[tuple[str, keras.Variable]]:
    if isinstance(value, keras.Variable):
        yield name, value
    elif isinstance(value, keras.layers.Layer):
        yield from ((f"{name}/{inner}", each) for inner, each in named_variables(value).items())
    elif isinstance(value, Mapping):
        for key, member in value.items():
            yield from _within(f"{name}/{key}", member)
    elif isinstance(value, list | tuple):
        for place, member in enumerate(value):
            # Recurrent cells have been stored under their own names since format 1.
            yield from _within(
                member.name if isinstance(member, Cell) else f"{name}/{place}", member
            )
