"""The attentional decoder: one step, and that step unrolled over a history."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfaf.layers.attention import Attention, Memory
from tfaf.layers.base import Layer, dropout_mask, dropout_seed, fold, sizes
from tfaf.layers.cells import CELLS, CellState
from tfaf.layers.encoder import Encoding
from tfaf.layers.scan import Product, multiply, product_with, scan, swap_batch_and_time

# (position, attentional states, the given next history) -> the next history, each `[batch, copies]`
Feedback = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]


class DecoderState(NamedTuple):
    """Each tensor is `[batch * copies, size]`, with a sentence's copies adjacent."""

    cells: tuple[CellState, ...]
    output: tf.Tensor
    attentional: tf.Tensor


class Decoding(NamedTuple):
    attentional: tf.Tensor  # [batch, target, size]
    scores: tf.Tensor  # [batch, target, source]: the decoder's own, also under forced attention
    queries: tf.Tensor  # [batch, target, size]
    history: tf.Tensor  # [batch, target]: the ids that it read


@keras.saving.register_keras_serializable("tfaf")
class Decoder(Layer):
    """A recurrent stack with attention, residuals around its inner layers, and an output layer.

    In Luong's order the new state attends. In Bahdanau's the previous state attends, and the
    context is an input of the recurrent step.
    """

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        size: int,
        memory_size: int,
        layers: int = 1,
        cell: str = "lstm",
        attention: str = "general",
        attention_order: str = "luong",
        window: str = "global",
        window_radius: int = 10,
        attentional_activation: str = "tanh",
        input_feeding: bool = True,
        bridge: str = "zeros",
        tie_embeddings: bool = False,
        dropout: float = 0.0,
        context_dropout: float = 0.0,
        embedding_init: str = "unit_normal",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.size, self.memory_size, self.embedding_size = size, memory_size, embedding_size
        self.attends_first = {"luong": False, "bahdanau": True}[attention_order]
        self.bridged = {"zeros": False, "encoder": True}[bridge]
        self.input_feeding, self.tie_embeddings = input_feeding, tie_embeddings
        self.dropout, self.context_dropout = dropout, context_dropout
        self.embedding_init = embedding_init
        self.activation = keras.activations.get(attentional_activation)
        policy = self.dtype_policy
        self.embedding = self.add_embedding(vocab_size, embedding_size, embedding_init)
        first_input = embedding_size + input_feeding * size + self.attends_first * memory_size
        self.cells = [
            CELLS[cell](size if depth else first_input, size, name=f"cell_{depth}", dtype=policy)
            for depth in range(layers)
        ]
        self.attention = Attention(
            size, memory_size, attention, window, window_radius, name="attention", dtype=policy
        )
        self.combine_kernel = self.add_weight((memory_size + size, size), name="combine_kernel")
        if self.bridged:
            width = layers * self.cells[0].state_parts * size
            self.bridge_kernel = self.add_weight((memory_size, width), name="bridge_kernel")
            self.bridge_bias = self.add_weight((width,), "zeros", name="bridge_bias")
        if not tie_embeddings:
            self.output_kernel = self.add_weight((size, vocab_size), name="output_kernel")
        self.output_bias = self.add_weight(
            (vocab_size,), "zeros", name="output_bias", autocast=False
        )
        self.built = True

    def call(
        self,
        history: tf.Tensor,
        encoding: Encoding,
        training: bool | None = False,
        seed: tf.Tensor | None = None,
    ) -> Decoding:
        """Reads `history`, `[batch, target]` ids that begin with the start token."""
        return self.unroll(history, encoding, dropout_seed(training, seed))

    def logits(self, attentional: tf.Tensor) -> tf.Tensor:
        """Float32 logits `[..., vocabulary]`."""
        if self.tie_embeddings:
            kernel = tf.transpose(self.read(self.embedding))
            if self.embedding_init == "unit_normal":  # Too large for a kernel.
                attentional *= self.size**-0.5
        else:
            kernel = self.read(self.output_kernel)
        return tf.cast(multiply(attentional, kernel), tf.float32) + self.output_bias.value

    def start(self, encoding: Encoding, copies: int = 1) -> tuple[Memory, DecoderState]:
        rows = sizes(encoding.mask)[0] * copies
        cells = tuple(cell.zero_state(rows) for cell in self.cells)
        zeros = cells[0][0]
        if self.bridged:
            summary = tf.repeat(encoding.summary, copies, axis=0)
            first = tf.tanh(summary @ self.read(self.bridge_kernel) + self.read(self.bridge_bias))
            parts = tf.split(first, len(tf.nest.flatten(cells)), axis=-1)
            cells = tf.nest.pack_sequence_as(cells, parts)
        memory = self.attention.remember(encoding.states, encoding.mask)
        return memory, DecoderState(cells, cells[-1][0], zeros)

    def step(
        self, ids: tf.Tensor, state: DecoderState, memory: Memory, position: tf.Tensor
    ) -> DecoderState:
        """Reads one token for each row, without dropout. This is the step of a search."""
        product = product_with(self._kernels(memory))
        return self._advance(product, position, state, {"input": self._project(ids)}, memory)[0]

    def unroll(
        self,
        history: tf.Tensor,
        encoding: Encoding,
        seed: tf.Tensor | None = None,
        forced_scores: tf.Tensor | None = None,
    ) -> Decoding:
        """Runs over `history`. `forced_scores` take the place of its own in every context."""
        memory, state = self.start(encoding)
        inputs = self._known_inputs(history, memory, seed, forced_scores)
        inputs["input"] = self._project(tf.transpose(history))

        def step(product: Product, position: tf.Tensor, state: DecoderState, now: Any) -> Any:
            state, query = self._advance(product, position, state, now, memory)
            return state, (state.attentional, query)

        outputs = scan(step, state, inputs, self._kernels(memory))
        attentional, queries = map(swap_batch_and_time, outputs)
        return Decoding(attentional, self.attention.scores(queries, memory), queries, history)

    def probe(
        self,
        history: tf.Tensor,
        encoding: Encoding,
        feedback: Feedback,
        copies: int = 1,
        seed: tf.Tensor | None = None,
        forced_scores: tf.Tensor | None = None,
    ) -> list[Decoding]:
        """Like `unroll`, for several copies of each sentence whose history `feedback` chooses.

        The copies share the dropout masks that `unroll` draws from the same seed. It is not
        meant to be differentiated.
        """
        memory, state = self.start(encoding, copies)
        inputs = self._known_inputs(history, memory, seed, forced_scores)
        inputs["next"] = tf.transpose(tf.roll(history, -1, axis=1))
        kernels = self._kernels(memory)
        sentences = tf.range(sizes(history)[0] * copies) // copies

        def by_copy(rows: tf.Tensor) -> tf.Tensor:
            return tf.reshape(rows, [-1, copies, *rows.shape[1:]])

        def step(_: Product, position: tf.Tensor, carried: Any, now: Any) -> Any:
            ids, state = carried
            now = {name: tf.gather(value, sentences) for name, value in now.items()}
            now["input"] = self._project(ids)
            state, query = self._advance(product_with(kernels), position, state, now, memory)
            chosen = feedback(position, by_copy(state.attentional), by_copy(now["next"]))
            outputs = by_copy(state.attentional), by_copy(query), by_copy(ids)
            carried_on = tf.reshape(chosen, [-1]), state
            return tf.nest.map_structure(_shaped_like, carried_on, carried), outputs

        outputs = scan(step, (tf.gather(history[:, 0], sentences), state), inputs, {})
        decodings = []
        for copy in range(copies):
            attentional, queries, ids = (swap_batch_and_time(part[:, :, copy]) for part in outputs)
            scores = self.attention.scores(queries, memory)
            decodings.append(Decoding(attentional, scores, queries, ids))
        return decodings

    def _project(self, ids: tf.Tensor) -> tf.Tensor:
        """The embedding's share of the first cell's input product."""
        first = self.cells[0]
        kernel = self.read(first.kernel)[: self.embedding_size]
        return multiply(self.embed(self.embedding, ids), kernel) + self.read(first.bias)

    def _kernels(self, memory: Memory) -> dict[str, tf.Tensor]:
        combine = self.read(self.combine_kernel)
        kernels = {
            "keys": memory.keys,
            "states": memory.states,
            "combine_context": combine[: self.memory_size],
            "combine_output": combine[self.memory_size :],
        }
        for depth, cell in enumerate(self.cells):
            kernel = self.read(cell.kernel)
            kernels[f"input_{depth}"] = kernel if depth else kernel[self.embedding_size :]
            kernels[f"recurrent_{depth}"] = self.read(cell.recurrent_kernel)
        return kernels

    def _known_inputs(
        self,
        history: tf.Tensor,
        memory: Memory,
        seed: tf.Tensor | None,
        forced_scores: tf.Tensor | None,
    ) -> dict[str, tf.Tensor]:
        """What the steps need that does not depend on the history, as `[target, batch, ...]`."""
        inputs = {}
        batch, length = sizes(history)
        masks = [(f"mask_{depth}", self.size, self.dropout) for depth in range(len(self.cells))]
        masks.append(("context_mask", self.memory_size, self.context_dropout))
        for number, (name, width, rate) in enumerate(masks):
            if seed is not None and rate > 0:
                shape = [length, batch, width]
                inputs[name] = dropout_mask(shape, rate, fold(seed, number), self.compute_dtype)
        if forced_scores is None:
            return inputs
        if self.attention.window != "global":  # The window is the decoder's own, so it can learn.
            inputs["forced_scores"] = swap_batch_and_time(forced_scores)
            return inputs
        weights = tf.cast(tf.nn.softmax(forced_scores), self.compute_dtype)
        context = swap_batch_and_time(tf.matmul(weights, memory.states))
        if "context_mask" in inputs:
            context *= inputs.pop("context_mask")
        if self.attends_first:
            inputs["context"] = context
        else:
            kernel = self.read(self.combine_kernel)[: self.memory_size]
            inputs["combined_context"] = multiply(context, kernel)
        return inputs

    def _advance(
        self,
        product: Product,
        position: tf.Tensor,
        state: DecoderState,
        now: dict[str, tf.Tensor],
        memory: Memory,
    ) -> tuple[DecoderState, tf.Tensor]:
        """One step. Returns the new state, and the state that attended."""
        fed = [state.attentional] if self.input_feeding else []
        if self.attends_first:
            query = state.output
            context = self._context(product, position, query, now, memory)
            cells, output = self._recur(product, state.cells, [*fed, context], now)
            from_context = product("combine_context", context)
        else:
            cells, output = self._recur(product, state.cells, fed, now)
            query = output
            from_context = now.get("combined_context")
            if from_context is None:
                context = self._context(product, position, query, now, memory)
                from_context = product("combine_context", context)
        attentional = self.activation(from_context + product("combine_output", output))
        new_state = DecoderState(cells, output, attentional)
        return tf.nest.map_structure(_shaped_like, new_state, state), query

    def _recur(
        self,
        product: Product,
        states: tuple[CellState, ...],
        fed: list[tf.Tensor],
        now: dict[str, tf.Tensor],
    ) -> tuple[tuple[CellState, ...], tf.Tensor]:
        from_input = now["input"] + product("input_0", tf.concat(fed, -1)) if fed else now["input"]
        new_states, output = [], None
        for depth, (cell, state) in enumerate(zip(self.cells, states, strict=True)):
            if depth:
                from_input = product(f"input_{depth}", output) + self.read(cell.bias)
            state = cell.advance(from_input, product(f"recurrent_{depth}", state[0]), state)
            output = state[0] + output if 0 < depth < len(self.cells) - 1 else state[0]
            if f"mask_{depth}" in now:
                output *= now[f"mask_{depth}"]
            new_states.append(state)
        return tuple(new_states), output

    def _context(
        self,
        product: Product,
        position: tf.Tensor,
        query: tf.Tensor,
        now: dict[str, tf.Tensor],
        memory: Memory,
    ) -> tf.Tensor:
        if "context" in now:
            return now["context"]
        batch, source = sizes(memory.mask)
        rows = sizes(query)[0]
        copies = rows // batch
        queries = tf.reshape(query, [batch, copies, self.size])
        if "forced_scores" in now:
            scores = tf.reshape(now["forced_scores"], [batch, copies, source])
        elif self.attention.score == "concat":
            scores = self.attention.scores(queries, memory)
        else:
            scores = tf.reshape(product("keys", query), [batch, copies, source])
            scores = self.attention.mask_scores(scores, memory.mask)
        weights = self.attention.weigh(scores, queries, position, memory.mask)
        context = product("states", tf.cast(tf.reshape(weights, [rows, source]), query.dtype))
        return context * now["context_mask"] if "context_mask" in now else context


def _shaped_like(value: tf.Tensor, model: tf.Tensor) -> tf.Tensor:
    """Restores the static shape, which a loop variable must keep and reshaping loses."""
    value.set_shape(model.shape)
    return value
