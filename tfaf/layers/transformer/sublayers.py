"""The parts of a Transformer's layer."""

import functools
from typing import Any, NamedTuple

import tensorflow as tf

from tfaf.config.model import ModelConfig
from tfaf.layers.base import Layer, multiply, sizes
from tfaf.layers.transformer.padded_kernels import PaddedKernels
from tfaf.text.tokens import MASKED_SCORE

NORM_EPSILONS = {"rms": 1e-6, "layer": 1e-5}
_ACTIVATIONS = {
    "relu": tf.nn.relu,
    "gelu": tf.nn.gelu,
    "swish": lambda inputs: inputs * tf.sigmoid(inputs),
    "gated_gelu": functools.partial(tf.nn.gelu, approximate=True),
}


class KeysAndValues(NamedTuple):
    keys: tf.Tensor  # [rows, heads, positions, head size]
    values: tf.Tensor


def padding_bias(mask: tf.Tensor) -> tf.Tensor:
    """Turns `[batch, source]` into a bias against padding in `[batch, heads, queries, source]`."""
    return tf.where(mask, 0.0, MASKED_SCORE)[:, None, None]


class Norm(Layer):
    """Applies layer normalisation, or RMS normalisation, which neither centres nor has a bias."""

    def __init__(self, settings: ModelConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        shape, self.epsilon = (settings.embedding_size,), NORM_EPSILONS[settings.norm]
        self.centres = settings.norm == "layer"
        self.scale = self.add_weight(shape, "ones", name="scale", autocast=False)
        if self.centres:
            self.bias = self.add_weight(shape, "zeros", name="bias", autocast=False)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        """Normalises the last axis of `inputs`."""
        wide = tf.cast(inputs, tf.float32)
        if self.centres:
            wide -= tf.reduce_mean(wide, axis=-1, keepdims=True)
        mean_square = tf.reduce_mean(tf.square(wide), axis=-1, keepdims=True)
        scaled = wide * tf.math.rsqrt(mean_square + self.epsilon) * self.scale.value
        return tf.cast(scaled + self.bias.value if self.centres else scaled, self.compute_dtype)


class Sublayer(Layer):
    """Holds a norm and projections. The projection `x` is stored as `x_kernel` and `x_bias`."""

    def __init__(
        self, settings: ModelConfig, shapes: dict[str, tuple[int, int]], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.norm_first, self.biased = settings.norm_place == "before", settings.biases
        self.norm = Norm(settings, name="norm", dtype=self.dtype_policy)
        for name, shape in shapes.items():
            kernel, bias = f"{name}_kernel", f"{name}_bias"
            setattr(self, kernel, self.add_weight(shape, name=kernel))
            if self.biased:
                setattr(self, bias, self.add_weight(shape[1:], "zeros", name=bias))

    def inputs_from(self, states: tf.Tensor) -> tf.Tensor:
        return self.norm(states) if self.norm_first else states

    def add(self, states: tf.Tensor, residual: tf.Tensor) -> tf.Tensor:
        return states + residual if self.norm_first else self.norm(states + residual)

    def project(self, name: str, inputs: tf.Tensor, padded: PaddedKernels | None) -> tf.Tensor:
        kernel = getattr(self, f"{name}_kernel")
        if padded and kernel in padded:
            product = padded.multiply(inputs, kernel)
        else:
            product = multiply(inputs, self.read(kernel))
        return product + self.read(getattr(self, f"{name}_bias")) if self.biased else product


class FeedForward(Sublayer):
    """Computes `f(x·input)·output`, or gated as in T5 1.1: `(f(x·gate) * x·input)·output`."""

    def __init__(self, settings: ModelConfig, **kwargs: Any) -> None:
        size, inner = settings.embedding_size, settings.feed_forward_size
        gated = settings.feed_forward == "gated_gelu"
        shapes = dict.fromkeys(["input", "gate"] if gated else ["input"], (size, inner))
        super().__init__(settings, shapes | {"output": (inner, size)}, **kwargs)
        self.gated, self.activation = gated, _ACTIVATIONS[settings.feed_forward]

    def call(self, states: tf.Tensor) -> tf.Tensor:
        """Applies the sublayer with its norm and residual to states `[rows, positions, size]`."""
        return self.add(states, self.residual(self.inputs_from(states)))

    def residual(self, inputs: tf.Tensor, padded: PaddedKernels | None = None) -> tf.Tensor:
        hidden = self.project("input", inputs, padded)
        if self.gated:
            hidden *= self.activation(self.project("gate", inputs, padded))
        else:
            hidden = self.activation(hidden)
        return self.project("output", hidden, padded)


class MultiHeadAttention(Sublayer):
    """Attends in separate steps, so that a decoder can cache keys and values, and force scores."""

    def __init__(self, settings: ModelConfig, **kwargs: Any) -> None:
        size, inner = settings.embedding_size, settings.heads * settings.size_of_head
        shapes = dict.fromkeys(["query", "key", "value"], (size, inner))
        super().__init__(settings, shapes | {"output": (inner, size)}, **kwargs)
        self.heads, self.head_size = settings.heads, settings.size_of_head

    def call(
        self, states: tf.Tensor, source: tf.Tensor | None = None, bias: tf.Tensor | None = None
    ) -> tf.Tensor:
        """Applies the sublayer with its norm and residual.

        Args:
            states: `[rows, positions, size]`.
            source: The states to attend to, `[rows, keys, size]`. By default `states` themselves.
            bias: Added to the scores `[rows, heads, positions, keys]`, as to hide padding.
        """
        inputs = self.inputs_from(states)
        keys, values = self.keys_and_values(inputs if source is None else source)
        scores = self.scores(inputs, keys, 0.0 if bias is None else tf.cast(bias, tf.float32))
        return self.add(states, self.residual(scores, values))

    def keys_and_values(
        self, inputs: tf.Tensor, padded: PaddedKernels | None = None
    ) -> KeysAndValues:
        """Projects inputs `[rows, positions, size]` to each head's keys and values."""
        keys, values = (self.project(name, inputs, padded) for name in ("key", "value"))
        return KeysAndValues(self._by_head(keys), self._by_head(values))

    def scores(
        self,
        inputs: tf.Tensor,
        keys: tf.Tensor,
        bias: tf.Tensor,
        padded: PaddedKernels | None = None,
    ) -> tf.Tensor:
        """Returns float32 `[rows, heads, queries, keys]` for inputs `[rows, queries, size]`."""
        queries = self._by_head(self.project("query", inputs, padded)) * self.head_size**-0.5
        return tf.cast(tf.matmul(queries, keys, transpose_b=True), tf.float32) + bias

    def residual(
        self, scores: tf.Tensor, values: tf.Tensor, padded: PaddedKernels | None = None
    ) -> tf.Tensor:
        """Returns the heads' contexts, mixed into `[rows, queries, size]`."""
        contexts = tf.matmul(tf.cast(tf.nn.softmax(scores), values.dtype), values)
        rows, _, queries, _ = sizes(contexts)
        contexts = tf.transpose(contexts, [0, 2, 1, 3])  # [rows, queries, heads, head size]
        joined = tf.reshape(contexts, [rows, queries, self.heads * self.head_size])
        return self.project("output", joined, padded)

    def _by_head(self, projected: tf.Tensor) -> tf.Tensor:
        rows, positions, _ = sizes(projected)
        shape = [rows, positions, self.heads, self.head_size]
        return tf.transpose(tf.reshape(projected, shape), [0, 2, 1, 3])
