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
DecoderStep = Callable[[tf.Tensor, Any, Any, tf.Tensor, tuple[int, ...]], tuple[Any, tf.Tensor]]


class Encoding(Protocol):
    """Holds an encoded source as a nest of `[batch, ...]` tensors."""

    @property
    def states(self) -> tf.Tensor:
        """Returns the encoder's states, `[batch, source, width]`."""

    @property
    def mask(self) -> tf.Tensor:
        """Returns the mask `[batch, source]`, which is true at real tokens."""


class Decoding(Protocol):
    @property
    def states(self) -> tf.Tensor:
        """Returns the states that the output layer reads, `[batch, target, size]`."""

    @property
    def attention(self) -> tf.Tensor:
        """Returns the decoder's own scores `[batch, heads, target, source]`, even when forced."""

    @property
    def history(self) -> tf.Tensor:
        """Returns the ids that the decoder read, `[batch, target]`."""


class ForcedAttention(NamedTuple):
    """Holds scores that take the place of some heads' own in making their contexts."""

    scores: tf.Tensor  # [batch, len(heads), target, source]
    heads: tuple[int, ...]


class BaseDecoder(Layer):
    """Decodes histories that begin with the start token. A seed fixes the dropout masks."""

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
        """Reads a whole history, and returns the decoder's states and attention scores.

        Args:
            history: Ids `[batch, target]`, which begin with the start token.
            encoding: The encoder's output, with states `[batch, source, width]`.
            seed: `[2]`, for the dropout masks. Without a seed there is no dropout.
            forced: Scores `[batch, heads, target, source]` that make the contexts.
        """
        raise NotImplementedError

    def logits(self, states: tf.Tensor, /) -> tf.Tensor:
        """Returns float32 logits `[..., vocabulary]` for `states` `[..., size]`."""
        raise NotImplementedError

    def generate(
        self,
        given: tf.Tensor,
        encoding: Encoding,
        choose: ChooseToken,
        seed: tf.Tensor | None = None,
        forced: ForcedAttention | None = None,
    ) -> tf.Tensor:
        """Returns a history `[batch, target]` that `choose` writes, without a gradient.

        `choose` is offered each next id of `given`, `[batch, target]`. `unroll` with the same
        `encoding`, `seed` and `forced` replays the history exactly.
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
        """Takes `generate`'s arguments, and decodes its history and `given`, not for gradients."""
        generated = self.generate(given, encoding, choose, seed, forced)
        own, other = (self.unroll(each, encoding, seed, forced) for each in (generated, given))
        return own, other

    def start(self, encoding: Encoding) -> tuple[Any, Any]:
        """Returns the constant memory and the first state of `encoding`: nests `[batch, ...]`."""
        raise NotImplementedError

    def step(
        self, ids: tf.Tensor, state: Any, memory: Any, position: tf.Tensor, heads: tuple[int, ...]
    ) -> tuple[Any, tf.Tensor]:
        """Reads `ids` `[rows]` at `position`, after `state` and with `memory`, without dropout.

        Ids and state have `batch * copies` rows, with a sentence's copies adjacent. Returns the
        next state, and the mean attention weights of `heads`, `[batch, copies, source]`.
        """
        raise NotImplementedError

    def prepare_step(self, sentences: tf.Tensor) -> DecoderStep:
        """Returns `step`, after any work that a search of so many `sentences` can do once."""
        return self.step

    def next_logits(self, state: Any) -> tf.Tensor:
        """Returns logits `[rows, vocabulary]` for a `state` that `step` returned."""
        raise NotImplementedError

    def alignment(
        self, history: tf.Tensor, encoding: Encoding, heads: tuple[int, ...]
    ) -> tf.Tensor:
        """Returns `heads`' mean weights on `encoding` for `history`: `[batch, target, source]`."""
        scores = tf.gather(self.unroll(history, encoding).attention, heads, axis=1)
        return tf.reduce_mean(tf.nn.softmax(scores), axis=1)


class Network(Protocol):
    """Pairs an encoder with its decoder."""

    @property
    def settings(self) -> ModelConfig: ...

    @property
    def decoder(self) -> BaseDecoder: ...

    def encode(self, source_ids: tf.Tensor, seed: tf.Tensor | None = None) -> Encoding:
        """Encodes ids `[batch, source]` after any source prefix, with dropout only if seeded."""
