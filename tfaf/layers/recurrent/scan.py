"""Loops over time, and a backward loop of our own for the recurrent layers.

TensorFlow's gradient of a loop keeps every intermediate value, and adds a thin product to every
kernel's gradient at every step. XLA also cannot tell its length, so a GPU waits for the host at
each step. Here the forward loop keeps only its states and its products. The backward loop redoes
the cheap rest of each step, and a kernel's gradient is one product after it.
"""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.record import could_possibly_record

from tfaf.layers.base import multiply, sizes

Kernels = Mapping[str, tf.Tensor]
Product = Callable[[str, tf.Tensor], tf.Tensor]  # (a kernel's name, x) -> x @ that kernel
# (position, state, the inputs at that position) -> (the next state, outputs)
Body = Callable[[tf.Tensor, Any, Any], tuple[Any, Any]]
# The same, with a `Product` before its arguments and the shared tensors after them.
Step = Callable[[Product, tf.Tensor, Any, Any, Any], tuple[Any, Any]]


def product_with(kernels: Kernels) -> Product:
    return lambda name, inputs: multiply(inputs, kernels[name])


def loop(body: Body, state: Any, inputs: Any, for_gradients: bool = False) -> Any:
    """Runs `body` over time, and returns its stacked outputs.

    Inputs and outputs are nests of `[time, ...]`, and an input may be None. With `for_gradients`,
    TensorFlow can differentiate the loop under XLA too, which then cannot tell its length.
    """
    arrays = map_present(_unstack, inputs)
    return _stacked(_run(body, state, arrays, _length(inputs), bounded=for_gradients)[1])


def scan(step: Step, state: Any, inputs: Any, kernels: Kernels, shared: Any = ()) -> Any:
    """Does what `loop` does, with a faster gradient.

    A step may call `product(name, x)` once for each kernel. Any other tensor or weight that needs
    a gradient must be in the nest `shared`, and be read from the step's last argument.
    """
    if not could_possibly_record():  # No tape is watching, so nothing needs to be kept.
        product = product_with(kernels)
        return loop(lambda at, state, given: step(product, at, state, given, shared), state, inputs)
    arguments = state, inputs, dict(kernels), shared

    @tf.custom_gradient
    def differentiated(*tensors: tf.Tensor) -> Any:
        recurrence = _Recurrence(step, *_refilled(arguments, tensors))
        return recurrence.forward(), recurrence.backward

    return differentiated(*_present(arguments))


def map_present(function: Callable[[Any], Any], nest: Any) -> Any:
    return tf.nest.map_structure(lambda leaf: None if leaf is None else function(leaf), nest)


class _Recurrence:
    """Holds what the forward loop keeps for the backward loop."""

    def __init__(self, step: Step, state: Any, inputs: Any, kernels: Kernels, shared: Any) -> None:
        self._step, self._first_state, self._kernels, self._shared = step, state, kernels, shared
        self._inputs, self._steps = map_present(_unstack, inputs), _length(inputs)

    def forward(self) -> Any:
        def body(position: tf.Tensor, state: Any, current: Any) -> Any:
            products: dict[str, tf.Tensor] = {}

            def product(name: str, factor: tf.Tensor) -> tf.Tensor:
                if name in products:  # A step keeps one product, so the gradient would be wrong.
                    raise ValueError(f"a step may use the kernel {name} only once")
                products[name] = multiply(factor, self._kernels[name])
                return products[name]

            new_state, outputs = self._step(product, position, state, current, self._shared)
            return new_state, (outputs, (state, products))

        _, (outputs, self._kept) = _run(body, self._first_state, self._inputs, self._steps)
        return _stacked(outputs)

    def backward(self, *upstream: tf.Tensor) -> list[tf.Tensor | None]:
        """Returns the gradients of the first state, the inputs, the kernels and what is shared."""
        # Transposed once: on a CPU, a product that transposes as it goes takes 2.5 times as long.
        self._transposed = tf.nest.map_structure(tf.linalg.matrix_transpose, self._kernels)
        zeros = map_present(tf.zeros_like, (self._first_state, _present(self._shared)))
        self._upstream = [tf.convert_to_tensor(each) for each in upstream]
        (of_state, of_shared), arrays = _run(
            self._step_back, zeros, (self._kept, self._inputs), self._steps, reverse=True
        )
        of_inputs, factors = _stacked(arrays)
        of_kernels = [
            _kernel_gradient(kernel, *factors[name]) if name in factors else None
            for name, kernel in sorted(self._kernels.items())
        ]
        return [*_present(of_state), *of_inputs, *of_kernels, *of_shared]

    def _step_back(self, position: tf.Tensor, carried: Any, current: Any) -> Any:
        (of_state, of_shared), ((state, products), inputs) = carried, current
        of_outputs = [tf.gather(each, position) for each in self._upstream]
        factors: dict[str, tuple[tf.Tensor, tf.Tensor]] = {}  # Each x, and its product's gradient.

        def product(name: str, factor: tf.Tensor) -> tf.Tensor:
            def gradient(upstream: tf.Tensor) -> tf.Tensor:
                factors[name] = factor, tf.convert_to_tensor(upstream)
                return multiply(upstream, self._transposed[name])

            return tf.custom_gradient(lambda _: (products[name], gradient))(factor)

        # Copies, since a tensor that stands in two places would get both its gradients in each.
        state, inputs, shared = map_present(tf.identity, (state, inputs, self._shared))
        sources = [_present(each) for each in (state, inputs, shared)]
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(sources)
            results = map_present(tf.identity, self._step(product, position, state, inputs, shared))
        upstream = [*_present(of_state), *of_outputs]
        found = tape.gradient(_present(results), sources, upstream, unconnected_gradients="zero")
        found = tf.nest.map_structure(_dense_like, found, sources)
        sums = list(map(tf.add, of_shared, found[2]))
        earlier = tf.nest.map_structure(_dense_like, _refilled(state, found[0]), of_state)
        return (earlier, sums), (found[1], factors)


def _run(
    body: Body, state: Any, inputs: Any, steps: Any, reverse: bool = False, bounded: bool = False
) -> tuple[Any, Any]:
    """Returns the last state and the outputs. Inputs and outputs are nests of `TensorArray`."""

    def advance(position: tf.Tensor, state: Any) -> tuple[Any, Any]:
        return body(position, state, map_present(lambda array: array.read(position), inputs))

    def written(count: tf.Tensor, state: Any, arrays: Any) -> tuple[tf.Tensor, Any, Any]:
        position = steps - 1 - count if reverse else count
        state, outputs = advance(position, state)
        arrays = tf.nest.map_structure(lambda a, value: a.write(position, value), arrays, outputs)
        return count + 1, state, arrays

    trial = tf.function(lambda: advance(0, state)[1], autograph=False).get_concrete_function()
    arrays = tf.nest.map_structure(
        lambda each: tf.TensorArray(
            each.dtype, steps, clear_after_read=False, element_shape=each.shape
        ),
        trial.structured_outputs,
    )
    _, state, arrays = tf.while_loop(
        lambda count, *_: count < steps,
        written,
        (0, state, arrays),
        maximum_iterations=steps if bounded else None,
        # A CPU's sum starts with an input that nothing else holds. If steps overlapped, that would
        # depend on timing, and so would the rounding of a gradient.
        parallel_iterations=1,
    )
    return state, arrays


def _kernel_gradient(kernel: tf.Tensor, factors: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor:
    """Sums x·gradient over time and rows. A kernel `[groups, in, out]` has rows of its own."""
    *groups, width_in, width_out = sizes(kernel)
    leading = [sizes(factors)[0], *groups, -1] if groups else [-1]
    rows = tf.reshape(factors, [*leading, width_in]), tf.reshape(upstream, [*leading, width_out])
    return tf.einsum("tgri,tgro->gio", *rows) if groups else tf.matmul(*rows, transpose_a=True)


def _dense_like(gradient: Any, value: tf.Tensor) -> tf.Tensor:
    dense = tf.convert_to_tensor(gradient)
    dense.set_shape(value.shape)
    return dense


def _present(nest: Any) -> list[Any]:
    return [leaf for leaf in tf.nest.flatten(nest) if leaf is not None]


def _refilled(nest: Any, leaves: Any) -> Any:
    """Returns `nest` with `leaves`, in the order of `_present`, in place of its own."""
    remaining = iter(leaves)
    return map_present(lambda _: next(remaining), nest)


def _length(inputs: Any) -> Any:
    return sizes(_present(inputs)[0])[0]


def _unstack(sequence: tf.Tensor) -> tf.TensorArray:
    array = tf.TensorArray(sequence.dtype, sizes(sequence)[0], clear_after_read=False)
    return array.unstack(sequence)


def _stacked(arrays: Any) -> Any:
    return tf.nest.map_structure(lambda array: array.stack(), arrays)
