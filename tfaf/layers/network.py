"""What objectives, searches and exports may assume of an encoder and a decoder.

An encoder is a layer from `(source_ids, training, seed)` to an `Encoding`. Attention is always
given as float32 scores before the softmax, with layers folded into heads: head `h` of layer `l` is
number `l * heads_per_layer + h`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import keras
import tensorflow as tf

from tfaf.config.model import ModelConfig
from tfaf.layers.base import Layer, dropout_seed

# (position, logits `[batch, vocabulary]`, the given next ids `[batch]`) -> the next ids `[batch]`
ChooseToken = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]


class Encoding(Protocol):
    """A nest of `[batch, ...]` tensors."""

    @property
    def states(self) -> tf.Tensor:
        """`[batch, source, width]`"""

    @property
    def mask(self) -> tf.Tensor:
        """`[batch, source]`, true at real tokens."""


class Decoding(Protocol):
    @property
    def states(self) -> tf.Tensor:
        """`[batch, target, size]`: what the output layer reads."""

    @property
    def attention(self) -> tf.Tensor:
        """`[batch, heads, target, source]`: the decoder's own, also under forced attention."""

    @property
    def history(self) -> tf.Tensor:
        """`[batch, target]`: the ids that it read."""


class ForcedAttention(NamedTuple):
    """Scores that take the place of some heads' own in making their contexts."""

    scores: tf.Tensor  # [batch, len(heads), target, source]
    heads: tuple[int, ...]


class BaseDecoder(Layer):
    """A history begins with the start token. The same seed always gives the same dropout masks."""

    size: int  # Of its states.
    output_bias: keras.Variable | None

    def call(
        self,
        history: tf.Tensor,
        encoding: Encoding,
        training: bool | None = False,
        seed: tf.Tensor | None = None,
    ) -> Decoding:
        return self.unroll(history, encoding, dropout_seed(training, seed))

    def unroll(
        self,
        history: tf.Tensor,
        encoding: Encoding,
        seed: tf.Tensor | None = None,
        forced: ForcedAttention | None = None,
        /,
    ) -> Decoding:
        """Reads all of `history`. Without a seed there is no dropout."""
        raise NotImplementedError

    def logits(self, states: tf.Tensor, /) -> tf.Tensor:
        """Float32 logits `[..., vocabulary]`."""
        raise NotImplementedError

    def generate(
        self,
        given: tf.Tensor,
        encoding: Encoding,
        choose: ChooseToken,
        seed: tf.Tensor | None = None,
        forced: ForcedAttention | None = None,
    ) -> tf.Tensor:
        """A history of the shape of `given`, which `choose` writes token by token.

        It has no gradient. `unroll` with the same seed replays it exactly.
        """
        raise NotImplementedError

    def generate_beside(
        self,
        given: tf.Tensor,
        encoding: Encoding,
        choose: ChooseToken,
        seed: tf.Tensor | None = None,
        forced: ForcedAttention | None = None,
    ) -> tuple[Decoding, Decoding]:
        """The decodings of a generated history and of the given one, not to be differentiated."""
        generated = self.generate(given, encoding, choose, seed, forced)
        own, other = (self.unroll(each, encoding, seed, forced) for each in (generated, given))
        return own, other

    def start(self, encoding: Encoding) -> tuple[Any, Any]:
        """The memory, which no step changes, and the first state: nests of `[batch, ...]`."""
        raise NotImplementedError

    def step(
        self, ids: tf.Tensor, state: Any, memory: Any, position: tf.Tensor, heads: tuple[int, ...]
    ) -> tuple[Any, tf.Tensor]:
        """Reads one token for each row, without dropout.

        Ids and state have `batch * copies` rows, with a sentence's copies adjacent. Returns the
        next state, and the mean attention weights of `heads`, `[batch, copies, source]`.
        """
        raise NotImplementedError

    def next_logits(self, state: Any) -> tf.Tensor:
        """`[rows, vocabulary]` for the state that `step` returned."""
        raise NotImplementedError

    def alignment(
        self, history: tf.Tensor, encoding: Encoding, heads: tuple[int, ...]
    ) -> tf.Tensor:
        """The mean weights of these heads, `[batch, target, source]`."""
        scores = tf.gather(self.unroll(history, encoding).attention, heads, axis=1)
        return tf.reduce_mean(tf.nn.softmax(scores), axis=1)


class Network(Protocol):
    """An encoder with its decoder."""

    @property
    def settings(self) -> ModelConfig: ...

    @property
    def decoder(self) -> BaseDecoder: ...

    def encode(self, source_ids: tf.Tensor, seed: tf.Tensor | None = None) -> Encoding:
        """Without a seed there is no dropout. Any source prefix takes the first positions."""
