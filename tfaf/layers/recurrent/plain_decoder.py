"""The attentional decoder on its plain path, which calls its cell and its attention as layers."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfaf.layers.base import clear_losses, fold, multiply, sizes, swap_batch_and_time
from tfaf.layers.custom import call_seeded
from tfaf.layers.network import ChooseToken, Encoding, ForcedAttention
from tfaf.layers.recurrent.attention import Attention
from tfaf.layers.recurrent.base import (
    DecoderState,
    RecurrentDecoder,
    RecurrentDecoding,
    StepInputs,
    masked,
    shaped_like,
)
from tfaf.layers.recurrent.scan import loop


class Source(NamedTuple):
    states: tf.Tensor  # [batch, source, width]
    mask: tf.Tensor  # [batch, source]


class Attended(NamedTuple):
    """Holds what one step's attention did, for `batch * copies` rows."""

    query: tf.Tensor  # [rows, size]
    scores: tf.Tensor  # [rows, source]: the decoder's own, also under forced attention
    weights: tf.Tensor  # [rows, source]: those that made the context
    losses: list[tf.Tensor]  # The scalars that the step's layers added to the loss.


class PlainDecoder(RecurrentDecoder):
    """Computes what `Decoder` does, with any Keras layer as its `cell` or its `attention`.

    A cell maps inputs `[rows, width]` and its states to an output `[rows, size]` and new states, as
    in `keras.layers.RNN`. An attention layer maps queries `[batch, n, size]` and encoder states
    `[batch, source, width]` to scores `[batch, n, source]`.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._build_and_check()

    def start(self, encoding: Any, copies: int = 1) -> tuple[Any, DecoderState]:
        rows = sizes(encoding.mask)[0] * copies
        cells = tuple(self._flat(_initial_states(cell, rows)) for cell in self.cells)
        output = zeros = tf.zeros([rows, self.size], self.compute_dtype)
        if self.bridged:
            cells = self._bridge(encoding, cells, copies)
            output = cells[-1][0] if cells[-1][0].shape[-1] == self.size else zeros
        return Source(encoding.states, encoding.mask), DecoderState(cells, output, zeros)

    def step(
        self,
        ids: tf.Tensor,
        state: DecoderState,
        memory: Any,
        position: tf.Tensor,
        heads: tuple[int, ...],
    ) -> tuple[DecoderState, tf.Tensor]:
        given = self._with_tokens(StepInputs(), ids)
        state, attended = self._read_token(position, state, given, memory, None)
        batch, source = sizes(memory.mask)
        return state, tf.reshape(attended.weights, [batch, -1, source])

    def unroll(
        self,
        history: tf.Tensor,
        encoding: Encoding,
        seed: tf.Tensor | None = None,
        forced: ForcedAttention | None = None,
    ) -> RecurrentDecoding:
        source, state = self.start(encoding)
        inputs = self._known_inputs(history, source, seed, forced)
        inputs = self._with_tokens(inputs, tf.transpose(history))

        def step(position: tf.Tensor, state: DecoderState, given: StepInputs) -> Any:
            state, attended = self._read_token(position, state, given, source, seed)
            return state, ((state.attentional, attended.scores, attended.query), attended.losses)

        outputs, losses = loop(step, state, inputs, for_gradients=True)
        clear_losses(self)  # As after a call, only the latest pass counts.
        self.add_loss([tf.reduce_mean(by_step) for by_step in losses])
        attentional, scores, queries = map(swap_batch_and_time, outputs)
        return RecurrentDecoding(attentional, scores, queries, history)

    def generate(
        self,
        given: tf.Tensor,
        encoding: Encoding,
        choose: ChooseToken,
        seed: tf.Tensor | None = None,
        forced: ForcedAttention | None = None,
    ) -> tf.Tensor:
        source, state = self.start(encoding)

        def step(position: tf.Tensor, carried: Any, current: Any) -> Any:
            (ids, state), (given_ids, inputs) = carried, current
            inputs = self._with_tokens(inputs, ids)
            state = self._read_token(position, state, inputs, source, seed)[0]
            chosen = choose(position, self.next_logits(state), given_ids)
            return (shaped_like(chosen, ids), state), ids

        next_ids = tf.transpose(tf.roll(given, -1, axis=1))
        inputs = self._known_inputs(given, source, seed, forced)
        return tf.transpose(loop(step, (given[:, 0], state), (next_ids, inputs)))

    def alignment(
        self, history: tf.Tensor, encoding: Encoding, heads: tuple[int, ...]
    ) -> tf.Tensor:
        decoding, positions = self.unroll(history, encoding), tf.range(tf.shape(history)[1])
        return self.window.weigh(decoding.scores, decoding.queries, positions[None], encoding.mask)

    def _make_cells(self, cell: Any, layers: int) -> list[Any]:
        if isinstance(cell, str):
            return super()._make_cells(cell, layers)
        if layers != 1:
            raise ValueError(
                "a cell of your own is the decoder's whole stack; leave out decoder_layers, and "
                "use keras.layers.StackedRNNCells for depth"
            )
        return [cell]

    def _make_attention(self, score: Any, window: str, radius: int) -> Any:
        size, policy = self.size, self.dtype_policy
        # The dot score has no weights, so this layer holds only those of the window.
        self.window = Attention(size, size, "dot", window, radius, name="window", dtype=policy)
        if isinstance(score, Attention) and score.window != "global":
            raise ValueError("give the window to Seq2Seq, and not to its attention layer")
        return super()._make_attention(score, "global", radius) if isinstance(score, str) else score

    def _read_token(
        self,
        position: tf.Tensor,
        state: DecoderState,
        given: StepInputs,
        source: Source,
        seed: tf.Tensor | None,
    ) -> tuple[DecoderState, Attended]:
        """Takes one step, in which `given.token` is the token's embedding."""
        depth = len(self.cells)
        # The numbers up to `depth` have seeded the decoder's own dropout masks.
        seeds = [
            None if seed is None else fold(fold(seed, depth + 1 + layer), position)
            for layer in range(depth + 1)
        ]
        inputs = [given.token, state.attentional] if self.input_feeding else [given.token]
        if self.attends_first:
            context, attended = self._attend(position, state.output, given, source, seeds[-1])
            cells, output, losses = self._call_cells([*inputs, context], state, given, seeds)
        else:
            cells, output, losses = self._call_cells(inputs, state, given, seeds)
            context, attended = self._attend(position, output, given, source, seeds[-1])
        combined = multiply(tf.concat([context, output], -1), self.read(self.combine_kernel))
        attentional = masked(self.activation(combined), given.attentional_mask)
        new_state = DecoderState(cells, output, attentional)
        attended = attended._replace(losses=attended.losses + losses)
        return tf.nest.map_structure(shaped_like, new_state, state), attended

    def _call_cells(
        self, inputs: list[tf.Tensor], state: DecoderState, given: StepInputs, seeds: list[Any]
    ) -> tuple[Any, tf.Tensor, list[tf.Tensor]]:
        """Returns the cells' new states, the stack's output, and the losses that they added."""
        below = tf.ensure_shape(tf.concat(inputs, -1), [None, self.input_size])
        new_states, losses = [], []
        for depth, (cell, parts) in enumerate(zip(self.cells, state.cells, strict=True)):
            nested = tf.nest.pack_sequence_as(_initial_states(cell, 1), parts)
            (output, nested), added = call_seeded(cell, seeds[depth], below, nested)
            output = tf.cast(output, self.compute_dtype)
            below = output + below if 0 < depth < len(self.cells) - 1 else output
            if given.layer_masks:
                below *= given.layer_masks[depth]
            new_states.append(self._flat(nested))
            losses += added
        return tuple(new_states), below, losses

    def _attend(
        self,
        position: tf.Tensor,
        query: tf.Tensor,
        given: StepInputs,
        source: Source,
        seed: tf.Tensor | None,
    ) -> tuple[tf.Tensor, Attended]:
        """Returns the context `[rows, width]` for a query `[rows, size]`, and how it was made."""
        (batch, length), rows = sizes(source.mask), sizes(query)[0]
        states = tf.ensure_shape(source.states, [None, None, self.memory_size])
        queries = tf.reshape(query, [batch, -1, self.size])  # [batch, copies, size]
        scores, losses = call_seeded(self.attention, seed, queries, states)
        scores = self.window.mask_scores(scores, source.mask)
        used = scores if given.forced_scores is None else given.forced_scores[:, None]
        weights = self.window.weigh(used, queries, position, source.mask)
        context = tf.matmul(tf.cast(weights, states.dtype), states)
        context = masked(tf.reshape(context, [rows, self.memory_size]), given.context_mask)
        scores, weights = (tf.reshape(each, [rows, length]) for each in (scores, weights))
        return context, Attended(query, scores, weights, losses)

    def _flat(self, states: Any) -> tuple[tf.Tensor, ...]:
        return tuple(tf.cast(part, self.compute_dtype) for part in tf.nest.flatten(states))

    def _build_and_check(self) -> None:
        """Builds the first cell and the attention on trial inputs, and checks their shapes."""
        cell = self.cells[0]
        output, _ = cell(tf.ones([2, self.input_size]), _initial_states(cell, 2))
        if tuple(output.shape) != (2, self.size):
            raise ValueError(
                f"the cell's output has a width of {output.shape[-1]}, and decoder_size is "
                f"{self.size}; make them equal"
            )
        scores = self.attention(tf.ones([2, 3, self.size]), tf.ones([2, 5, self.memory_size]))
        shape = tuple(scores.shape) if tf.is_tensor(scores) else type(scores).__name__
        if shape != (2, 3, 5):
            raise ValueError(
                "an attention layer must return scores [batch, target, source], but where those "
                f"sizes are (2, 3, 5) this one gave {shape}"
            )


def _initial_states(cell: keras.layers.Layer, rows: tf.Tensor | int) -> Any:
    """Returns a cell's first states, nested as its `call` takes them."""
    if hasattr(cell, "get_initial_state"):
        states = cell.get_initial_state(batch_size=rows)
        return states if tf.nest.is_nested(states) else [states]
    widths = tf.nest.flatten(cell.state_size)
    return [tf.zeros([rows, width], cell.compute_dtype) for width in widths]
