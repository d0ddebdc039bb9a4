"""The Transformer's decoder: all positions at once, or one at a time with a cache."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfaf.config.model import ModelConfig
from tfaf.layers.base import has_gpu, multiply, multiply_by_table, sizes
from tfaf.layers.network import BaseDecoder, ChooseToken, DecoderStep, Encoding, ForcedAttention
from tfaf.layers.transformer.block import Dropout, Source
from tfaf.layers.transformer.padded_kernels import PaddedKernels
from tfaf.layers.transformer.stack import Stack
from tfaf.layers.transformer.sublayers import KeysAndValues, padding_bias
from tfaf.text.tokens import FROM_SOURCE

Cache = tuple[KeysAndValues, ...]  # One for each layer.
# (layer, the keys and values of the positions being read) -> those of all positions
ExtendCache = Callable[[int, KeysAndValues], KeysAndValues]


class SourceCache(NamedTuple):
    source: Cache
    bias: tf.Tensor  # [batch, 1, 1, source], which hides padding
    start_ids: tf.Tensor | tuple[()] = ()  # [batch], if each sentence has its own


class SearchState(NamedTuple):
    cache: Cache
    output: tf.Tensor  # [rows, size]


class TransformerDecoding(NamedTuple):
    states: tf.Tensor  # [rows, positions, size]
    attention: tf.Tensor  # [batch, layers * heads, positions, source]
    history: tf.Tensor
    cache: Cache


class TransformerDecoder(Stack, BaseDecoder):
    """Decodes from `start_ids`, such as `</s>` and a language, in place of the start token.

    Only the last of them has a place in a history. The others are already in the cache when a
    history begins, so they are never scored, forced or shown.
    """

    def __init__(
        self,
        vocab_size: int,
        settings: ModelConfig,
        shared_embedding: keras.Variable | None = None,
        start_ids: Sequence[int] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(vocab_size, settings, True, shared_embedding, **kwargs)
        self.heads, self.head_size = settings.heads, settings.size_of_head
        self.start_ids = np.array(start_ids, np.int32)
        self._lead = len(self.start_ids[:-1])  # The positions before a history's first.
        self.tie_embeddings, self.output_bias = settings.tie_embeddings, None
        # As the output kernel, a table of variance 1 would give logits that are too large.
        self.tied_scale = self.size**-0.5 if settings.embedding_init == "unit_normal" else 1.0
        if not self.tie_embeddings:
            self.output_kernel = self.add_weight((self.size, vocab_size), name="output_kernel")
        if settings.output_bias:
            self.output_bias = self.add_weight(
                (vocab_size,), "zeros", name="output_bias", autocast=False
            )

    def unroll(
        self,
        history: tf.Tensor,
        encoding: Encoding,
        seed: tf.Tensor | None = None,
        forced: ForcedAttention | None = None,
    ) -> TransformerDecoding:
        end, drop = self._lead + sizes(history)[1], Dropout(self.dropout_masks(history, seed))
        memory = self._memory(encoding)
        extend = partial(_append, self._first_cache(memory)) if self._lead else _only_new
        return self._read(history, tf.range(self._lead, end), end, memory, extend, drop, forced)

    def logits(self, states: tf.Tensor) -> tf.Tensor:
        if self.tie_embeddings:
            logits = multiply_by_table(states * self.tied_scale, self.read(self.embedding))
        else:
            logits = multiply(states, self.read(self.output_kernel))
        logits = tf.cast(logits, tf.float32)
        return logits if self.output_bias is None else logits + self.output_bias.value

    def start(self, encoding: Encoding) -> tuple[SourceCache, SearchState]:
        memory = self._memory(encoding)
        output = tf.zeros([sizes(encoding.mask)[0], self.size], self.compute_dtype)
        return memory, SearchState(self._first_cache(memory), output)

    def step(
        self,
        ids: tf.Tensor,
        state: SearchState,
        memory: SourceCache,
        position: tf.Tensor,
        heads: tuple[int, ...],
        padded: PaddedKernels | None = None,
    ) -> tuple[SearchState, tf.Tensor]:
        place, extend = self._lead + position, partial(_append, state.cache)
        decoding = self._read(
            ids[:, None], tf.reshape(place, [1]), place + 1, memory, extend, Dropout(), None, padded
        )
        weights = tf.nn.softmax(tf.gather(decoding.attention, heads, axis=1))
        return SearchState(decoding.cache, decoding.states[:, 0]), tf.reduce_mean(weights, axis=1)

    def prepare_step(self, sentences: tf.Tensor) -> DecoderStep:
        if has_gpu():
            return self.step
        kernels = [each for block in self.blocks for each in block.weights if each.ndim == 2]
        return partial(self.step, padded=PaddedKernels(self, kernels, sentences))

    def next_logits(self, state: SearchState) -> tf.Tensor:
        return self.logits(state.output)

    def generate(
        self,
        given: tf.Tensor,
        encoding: Encoding,
        choose: ChooseToken,
        seed: tf.Tensor | None = None,
        forced: ForcedAttention | None = None,
    ) -> tf.Tensor:
        """Generates with a cache of full length from the start, since XLA needs fixed shapes."""
        length = sizes(given)[1]
        memory, masks = self._memory(encoding), self.dropout_masks(given, seed)
        slots, room = self._lead + length, [[0, 0], [0, 0], [0, length], [0, 0]]
        first_cache = tf.nest.map_structure(
            lambda part: tf.pad(part, room), self._first_cache(memory)
        )

        def advance(position: tf.Tensor, history: tf.Tensor, cache: Cache) -> Any:
            def here(tensor: tf.Tensor, axis: int) -> tf.Tensor:
                return tf.gather(tensor, position[None], axis=axis)

            def insert(layer: int, new: KeysAndValues) -> KeysAndValues:
                slot = (tf.range(slots) == self._lead + position)[:, None]
                pairs = zip(new, cache[layer], strict=True)
                return KeysAndValues(*(tf.where(slot, *pair) for pair in pairs))

            decoding = self._read(
                here(history, 1),
                self._lead + position[None],
                slots,
                memory,
                insert,
                Dropout([here(mask, 1) for mask in masks]),
                forced and forced._replace(scores=here(forced.scores, 2)),
            )
            logits = self.logits(decoding.states[:, 0])
            ids = choose(position, logits, tf.gather(given, position + 1, axis=1))
            longer = tf.where(tf.range(length) == position + 1, ids[:, None], history)
            return position + 1, *tf.nest.map_structure(
                lambda new, old: tf.ensure_shape(new, old.shape),
                (longer, decoding.cache),
                (history, cache),
            )

        return tf.while_loop(
            lambda position, *_: position < length - 1,
            advance,
            (tf.constant(0), given, first_cache),
            maximum_iterations=length,
        )[1]

    def _read(
        self,
        ids: tf.Tensor,
        positions: tf.Tensor,
        key_count: tf.Tensor,
        memory: SourceCache,
        extend_cache: ExtendCache,
        drop: Dropout,
        forced: ForcedAttention | None = None,
        padded: PaddedKernels | None = None,
    ) -> TransformerDecoding:
        """Reads ids `[rows, positions]`, in which a sentence may have several adjacent rows."""
        read = ids
        if self.start_ids.size:
            start = self.start_ids[-1]
            if start == FROM_SOURCE:
                start = tf.repeat(memory.start_ids, sizes(ids)[0] // sizes(memory.bias)[0])[:, None]
            read = tf.where(positions == self._lead, tf.cast(start, ids.dtype), ids)
        bias = self.self_attention_bias(positions, key_count)
        states, cache, source_scores = drop(self.embedded(read, positions)), [], []
        for layer, block in enumerate(self.blocks):
            source = Source(memory.source[layer], memory.bias, partial(self._force, layer, forced))
            output = block.apply(states, bias, drop, partial(extend_cache, layer), source, padded)
            states = output.states
            cache.append(output.cache)
            source_scores.append(output.source_scores)
        states = self.finished(states)
        return TransformerDecoding(states, tf.concat(source_scores, axis=1), ids, tuple(cache))

    def _force(self, layer: int, forced: ForcedAttention | None, own: tf.Tensor) -> tf.Tensor:
        """Lets the reference's scores make the context in each forced head (equation 20)."""
        heads = range(layer * self.heads, (layer + 1) * self.heads)
        if forced is None or not set(heads) & set(forced.heads):
            return own
        places = [forced.heads.index(head) if head in forced.heads else 0 for head in heads]
        is_forced = tf.constant([head in forced.heads for head in heads])[:, None, None]
        return tf.where(is_forced, tf.gather(forced.scores, places, axis=1), own)

    def _memory(self, encoding: Encoding) -> SourceCache:
        source = (block.cross_attention.keys_and_values(encoding.states) for block in self.blocks)
        return SourceCache(
            tuple(source), padding_bias(encoding.mask), getattr(encoding, "start_ids", ())
        )

    def _first_cache(self, memory: SourceCache) -> Cache:
        batch, lead = sizes(memory.bias)[0], self._lead
        if lead:
            ids = tf.tile(self.start_ids[None, :-1], [batch, 1])
            return self._read(ids, tf.range(lead), lead, memory, _only_new, Dropout()).cache
        empty = tf.zeros([batch, self.heads, 0, self.head_size], self.compute_dtype)
        return (KeysAndValues(empty, empty),) * len(self.blocks)


def _append(cache: Cache, layer: int, new: KeysAndValues) -> KeysAndValues:
    return KeysAndValues(*(tf.concat(pair, axis=2) for pair in zip(cache[layer], new, strict=True)))


def _only_new(_: int, new: KeysAndValues) -> KeysAndValues:
    return new
