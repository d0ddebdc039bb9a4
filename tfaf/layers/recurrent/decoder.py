"""The attentional decoder on its fused path, which takes what it can out of the loop over time."""

from typing import Any

import keras
import tensorflow as tf

from tfaf.layers.base import (
    multiply,
    sizes,
    swap_batch_and_time,
)
from tfaf.layers.network import ChooseToken, Decoding, Encoding, ForcedAttention
from tfaf.layers.recurrent.attention import AttentionKeys
from tfaf.layers.recurrent.base import (
    DecoderState,
    RecurrentDecoder,
    RecurrentDecoding,
    StepInputs,
    masked,
    shaped_like,
)
from tfaf.layers.recurrent.cells import CellState, GRUCell
from tfaf.layers.recurrent.scan import Product, loop, map_present, product_with, scan


@keras.saving.register_keras_serializable("tfaf")
class Decoder(RecurrentDecoder):
    """Decodes with a recurrent stack, attention, inner residuals and an output layer.

    In Luong's order the new state attends. In Bahdanau's the previous state attends, and the
    context is an input of the recurrent step.

    Args:
        vocab_size: Rows of the embedding and columns of the logits.
        embedding_size: Width of the embedding.
        size: Width of each layer and of the attentional state.
        memory_size: Width of the encoder's states.
        layers: Depth.
        shared_embedding: The encoder's table, to use in place of one of its own.

    The other arguments are the `model.*` settings of the same names. Example:

        decoder = Decoder(100, 16, 32, memory_size=encoder.width)
        decoding = decoder(tf.constant([[2, 8, 5]]), encoder(source_ids))
        decoder.logits(decoding.states)  # [batch, target, 100]
        decoding.attention  # Scores, [batch, 1, target, source]
    """

    def start(self, encoding: Any, copies: int = 1) -> tuple[AttentionKeys, DecoderState]:
        """Returns `encoding`'s memory, and a first state with `batch * copies` rows."""
        rows = sizes(encoding.mask)[0] * copies
        cells = tuple(cell.zero_state(rows) for cell in self.cells)
        zeros = cells[0][0]
        if self.bridged:
            cells = self._bridge(encoding, cells, copies)
        memory = self.attention.make_memory(encoding.states, encoding.mask)
        return memory, DecoderState(cells, cells[-1][0], zeros)

    def step(
        self,
        ids: tf.Tensor,
        state: DecoderState,
        memory: AttentionKeys,
        position: tf.Tensor,
        heads: tuple[int, ...],
    ) -> tuple[DecoderState, tf.Tensor]:
        given = self._with_tokens(StepInputs(biases=self._biases(rows=1)), ids)
        product = product_with(self._kernels(memory))
        state, query = self._advance(product, position, state, given, memory)
        queries = tf.reshape(query, [sizes(memory.mask)[0], -1, self.size])
        scores = self.attention.scores(queries, memory)
        return state, self.attention.weigh(scores, queries, position, memory.mask)

    def unroll(
        self,
        history: tf.Tensor,
        encoding: Encoding,
        seed: tf.Tensor | None = None,
        forced: ForcedAttention | None = None,
    ) -> RecurrentDecoding:
        memory, state = self.start(encoding)
        inputs = self._known_inputs(history, memory, seed, forced)
        inputs = self._with_tokens(inputs, tf.transpose(history))

        weights = self._weights_in_a_step()

        def step(product: Product, position: tf.Tensor, state: Any, given: Any, shared: Any) -> Any:
            values, keys, biases = shared
            given = given._replace(biases=biases)
            own_memory = memory if keys is None else memory._replace(keys=keys)
            with keras.StatelessScope(list(zip(weights, values, strict=True)), False, False):
                state, query = self._advance(product, position, state, given, own_memory)
            return state, (state.attentional, query)

        # The other scores read the keys through `product`.
        keys = memory.keys if self.attention.score == "concat" else None
        values = [tf.convert_to_tensor(weight.value) for weight in weights]
        shared = values, keys, self._biases(sizes(history)[0])
        outputs = scan(step, state, inputs, self._kernels(memory), shared)
        attentional, queries = map(swap_batch_and_time, outputs)
        scores = self.attention.scores(queries, memory)
        return RecurrentDecoding(attentional, scores, queries, history)

    def generate(
        self,
        given: tf.Tensor,
        encoding: Encoding,
        choose: ChooseToken,
        seed: tf.Tensor | None = None,
        forced: ForcedAttention | None = None,
    ) -> tf.Tensor:
        return self._probe(given, encoding, choose, 1, seed, forced)[0].history

    def generate_beside(
        self,
        given: tf.Tensor,
        encoding: Encoding,
        choose: ChooseToken,
        seed: tf.Tensor | None = None,
        forced: ForcedAttention | None = None,
    ) -> tuple[Decoding, Decoding]:
        """Decodes both histories in one loop, as twice the rows hardly slow a small product."""
        own, other = self._probe(given, encoding, choose, 2, seed, forced)
        return own, other

    def _probe(
        self,
        history: tf.Tensor,
        encoding: Encoding,
        choose: ChooseToken,
        copies: int,
        seed: tf.Tensor | None,
        forced: ForcedAttention | None,
    ) -> list[RecurrentDecoding]:
        """Unrolls `copies` of each sentence, not for gradients, under `unroll`'s dropout masks.

        The first copy reads the ids that `choose` gives, and any other reads `history`.
        """
        memory, state = self.start(encoding, copies)
        inputs = self._known_inputs(history, memory, seed, forced)
        next_ids = tf.transpose(tf.roll(history, -1, axis=1))
        product = product_with(self._kernels(memory))
        sentences = tf.range(sizes(history)[0] * copies) // copies
        biases = self._biases(sizes(history)[0] * copies)

        def by_copy(rows: tf.Tensor) -> tf.Tensor:
            return tf.reshape(rows, [-1, copies, *rows.shape[1:]])

        def step(position: tf.Tensor, carried: Any, current: Any) -> Any:
            ids, state = carried
            given_ids, given = map_present(lambda each: tf.gather(each, sentences), current)
            given = self._with_tokens(given, ids)._replace(biases=biases)
            state, query = self._advance(product, position, state, given, memory)
            offered = by_copy(given_ids)
            own = choose(position, self.logits(by_copy(state.attentional)[:, 0]), offered[:, 0])
            chosen = tf.concat([own[:, None], offered[:, 1:]], axis=1)
            outputs = by_copy(state.attentional), by_copy(query), by_copy(ids)
            carried_on = tf.reshape(chosen, [-1]), state
            return tf.nest.map_structure(shaped_like, carried_on, carried), outputs

        outputs = loop(step, (tf.gather(history[:, 0], sentences), state), (next_ids, inputs))
        decodings = []
        for copy in range(copies):
            attentional, queries, ids = (swap_batch_and_time(part[:, :, copy]) for part in outputs)
            scores = self.attention.scores(queries, memory)
            decodings.append(RecurrentDecoding(attentional, scores, queries, ids))
        return decodings

    def alignment(
        self, history: tf.Tensor, encoding: Encoding, heads: tuple[int, ...]
    ) -> tf.Tensor:
        """Returns the weights of each context, after any window: `[batch, target, source]`."""
        queries, layer = self.unroll(history, encoding).queries, self.attention
        memory = layer.make_memory(encoding.states, encoding.mask)

        def at(position: tf.Tensor) -> tf.Tensor:
            query = queries[:, position, None]
            return layer.weigh(layer.scores(query, memory), query, position, encoding.mask)[:, 0]

        # One position at a time: all at once, a long line's concat scores would take gigabytes.
        positions = tf.range(tf.shape(history)[1])
        return swap_batch_and_time(tf.map_fn(at, positions, fn_output_signature=tf.float32))

    def _advance(
        self,
        product: Product,
        position: tf.Tensor,
        state: DecoderState,
        given: StepInputs,
        memory: AttentionKeys,
    ) -> tuple[DecoderState, tf.Tensor]:
        """Takes one step. Returns the new state, and the state that attended."""
        fed = [state.attentional] if self.input_feeding else []
        if self.attends_first:
            query = state.output
            context = self._context(product, position, query, given, memory)
            cells, output = self._recur(product, state.cells, [*fed, context], given)
            from_context = product("combine_context", context)
        else:
            cells, output = self._recur(product, state.cells, fed, given)
            query = output
            from_context = given.forced_combined
            if from_context is None:
                context = self._context(product, position, query, given, memory)
                from_context = product("combine_context", context)
        attentional = self.activation(from_context + product("combine_output", output))
        new_state = DecoderState(cells, output, masked(attentional, given.attentional_mask))
        return tf.nest.map_structure(shaped_like, new_state, state), query

    def _recur(
        self,
        product: Product,
        states: tuple[CellState, ...],
        fed: list[tf.Tensor],
        given: StepInputs,
    ) -> tuple[tuple[CellState, ...], tf.Tensor]:
        from_input = given.token + product("input_0", tf.concat(fed, -1)) if fed else given.token
        new_states, output = [], None
        for depth, (cell, state) in enumerate(zip(self.cells, states, strict=True)):
            if depth:
                from_input = product(f"input_{depth}", output) + given.biases[depth - 1]
            from_state = product(f"recurrent_{depth}", state[0])
            state = cell.advance(from_input, from_state, state, cell.state_bias())
            output = state[0] + output if 0 < depth < len(self.cells) - 1 else state[0]
            if given.layer_masks:
                output *= given.layer_masks[depth]
            new_states.append(state)
        return tuple(new_states), output

    def _context(
        self,
        product: Product,
        position: tf.Tensor,
        query: tf.Tensor,
        given: StepInputs,
        memory: AttentionKeys,
    ) -> tf.Tensor:
        if given.forced_context is not None:
            return given.forced_context
        batch, source = sizes(memory.mask)
        rows = sizes(query)[0]
        copies = rows // batch
        queries = tf.reshape(query, [batch, copies, self.size])
        if given.forced_scores is not None:
            scores = tf.reshape(given.forced_scores, [batch, copies, source])
        elif self.attention.score == "concat":
            scores = self.attention.scores(queries, memory)
        else:
            scores = tf.reshape(product("keys", query), [batch, copies, source])
            scores = self.attention.mask_scores(scores, memory.mask)
        weights = self.attention.weigh(scores, queries, position, memory.mask)
        context = product("states", tf.cast(tf.reshape(weights, [rows, source]), query.dtype))
        return masked(context, given.context_mask)

    def _force(self, inputs: StepInputs, scores: tf.Tensor, memory: AttentionKeys) -> StepInputs:
        """Computes the forced contexts before the loop, unless a window must shape them."""
        if self.attention.window != "global":
            return super()._force(inputs, scores, memory)
        weights = tf.cast(tf.nn.softmax(scores), self.compute_dtype)
        context = swap_batch_and_time(tf.matmul(weights, memory.states))
        context = masked(context, inputs.context_mask)
        if self.attends_first:
            return inputs._replace(context_mask=None, forced_context=context)
        combined = multiply(context, self._halves(self.combine_kernel, self.memory_size)[0])
        return inputs._replace(context_mask=None, forced_combined=combined)

    def _with_tokens(self, given: StepInputs, ids: tf.Tensor) -> StepInputs:
        """Gives the inputs the embeddings' share of the first cell's input product."""
        given, first = super()._with_tokens(given, ids), self.cells[0]
        kernel = self._halves(first.kernel, self.embedding_size)[0]
        return given._replace(token=multiply(given.token, kernel) + self.read(first.bias))

    def _weights_in_a_step(self) -> list[keras.Variable]:
        """Returns the weights that a step reads by itself, and not through `product`."""
        biases = [cell.recurrent_bias for cell in self.cells if isinstance(cell, GRUCell)]
        before_the_loop = getattr(self.attention, "key_kernel", None)
        return [*biases, *(each for each in self.attention.weights if each is not before_the_loop)]

    def _biases(self, rows: tf.Tensor | int) -> tuple[tf.Tensor, ...]:
        """Repeats the upper layers' biases for each row, since a CPU is slow to broadcast them."""
        return tuple(tf.tile(self.read(cell.bias)[None], [rows, 1]) for cell in self.cells[1:])

    def _kernels(self, memory: AttentionKeys) -> dict[str, tf.Tensor]:
        of_context, of_output = self._halves(self.combine_kernel, self.memory_size)
        kernels = {
            "keys": memory.keys,
            "states": memory.states,
            "combine_context": of_context,
            "combine_output": of_output,
            "input_0": self._halves(self.cells[0].kernel, self.embedding_size)[1],
        }
        for depth, cell in enumerate(self.cells):
            kernels[f"recurrent_{depth}"] = self.read(cell.recurrent_kernel)
            if depth:
                kernels[f"input_{depth}"] = self.read(cell.kernel)
        return kernels

    def _halves(self, kernel: keras.Variable, rows: int) -> list[tf.Tensor]:
        """Returns a kernel's first `rows`, and the rest. A slice would have a slow gradient."""
        return list(tf.split(self.read(kernel), [rows, kernel.shape[0] - rows]))
