"""A loop over time that takes its kernels' gradients once, after the loop.

Plain differentiation adds a thin product to every kernel's gradient at every step, which is bound
by memory traffic. Here the loop sees constant kernels, and each product `x @ kernel` also hands its
gradient to a sequence of zeros. The kernel's gradient is that one times the recorded `x`.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from tfaf.layers.base import multiply, sizes

Kernels = Mapping[str, tf.Tensor]
Product = Callable[[str, tf.Tensor], tf.Tensor]
Step = Callable[[Product, tf.Tensor, Any, Any], tuple[Any, Any]]


def product_with(kernels: Kernels) -> Product:
    return lambda name, inputs: multiply(inputs, kernels[name])


def scan(step: Step, state: Any, inputs: Any, kernels: Kernels, reverse: bool = False) -> Any:
    """Runs `step(product, position, state, inputs[position]) -> (state, outputs)` over time.

    Inputs and the stacked outputs are nests of `[time, rows, ...]`, and an input may be None. A
    step may call `product(name, x)` once for each kernel.
    """
    steps, rows = sizes(next(each for each in tf.nest.flatten(inputs) if each is not None))[:2]
    factors: dict[str, tf.Tensor] = {}
    constants = {name: tf.stop_gradient(kernel) for name, kernel in kernels.items()}
    # Transposed once here: on a CPU, a product that transposes as it goes takes 2.5 times as long.
    transposed = {name: tf.linalg.matrix_transpose(kernel) for name, kernel in constants.items()}
    zeros = {
        name: _gradient_tap(kernel, steps, rows, functools.partial(factors.get, name))
        for name, kernel in kernels.items()
    }
    sequences = map_present(_unstack, (inputs, zeros))

    def advance(position: tf.Tensor, state: Any) -> tuple[Any, Any]:
        seen: dict[str, tf.Tensor] = {}

        def product(name: str, factor: tf.Tensor) -> tf.Tensor:
            @tf.custom_gradient
            def tapped(factor: tf.Tensor, _: tf.Tensor) -> Any:
                result = multiply(factor, constants[name])
                return result, lambda upstream: (multiply(upstream, transposed[name]), upstream)

            if name in seen:  # A step records one factor, so the gradient would be wrong.
                raise ValueError(f"a step may use the kernel {name} only once")
            seen[name] = tf.stop_gradient(factor)
            return tapped(factor, sequences[1][name].read(position))

        current = map_present(lambda array: array.read(position), sequences[0])
        state, outputs = step(product, position, state, current)
        return state, (outputs, seen)

    def body(count: tf.Tensor, state: Any, arrays: Any) -> tuple[tf.Tensor, Any, Any]:
        position = steps - 1 - count if reverse else count
        state, outputs = advance(position, state)
        arrays = tf.nest.map_structure(lambda a, value: a.write(position, value), arrays, outputs)
        return count + 1, state, arrays

    traced = tf.function(lambda: advance(0, state)[1], autograph=False).get_concrete_function()
    arrays = tf.nest.map_structure(
        lambda output: tf.TensorArray(output.dtype, steps, element_shape=output.shape),
        traced.structured_outputs,
    )
    _, _, arrays = tf.while_loop(
        lambda count, *_: count < steps, body, (0, state, arrays), maximum_iterations=steps
    )
    outputs, seen = tf.nest.map_structure(lambda array: array.stack(), arrays)
    factors.update(seen)
    return outputs


def map_present(function: Callable[[Any], Any], nest: Any) -> Any:
    return tf.nest.map_structure(lambda leaf: None if leaf is None else function(leaf), nest)


def _unstack(sequence: tf.Tensor) -> tf.TensorArray:
    array = tf.TensorArray(sequence.dtype, sizes(sequence)[0], clear_after_read=False)
    return array.unstack(sequence)


def _gradient_tap(
    kernel: tf.Tensor, steps: tf.Tensor, rows: tf.Tensor, factors: Callable[[], tf.Tensor | None]
) -> tf.Tensor:
    """Returns zeros `[time, rows, out]` that pass their gradient on to `kernel`."""

    @tf.custom_gradient
    def tap(kernel: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor | None]]:
        def gradient(upstream: tf.Tensor) -> tf.Tensor | None:
            if (recorded := factors()) is None:
                return None
            equation = "tbi,tbo->bio" if kernel.shape.rank == 3 else "tbi,tbo->io"
            return tf.einsum(equation, recorded, upstream)

        return tf.zeros([steps, rows, sizes(kernel)[-1]], kernel.dtype), gradient

    return tap(kernel)
