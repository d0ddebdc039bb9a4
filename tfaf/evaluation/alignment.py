"""What each target token attended to, as plain data for pictures, pages and word alignments."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfaf.inference.graph import TextGraph
from tfaf.models import Seq2Seq
from tfaf.models.methods import Batch, probe_passes, reference_scores, selects_pass_a
from tfaf.text.tokenizers import WORD_START, SubwordTokenizer, Tokenizer
from tfaf.text.vocabulary import Tokenizers
from tfaf.tokens import CONTROL_NAMES, END_ID
from tfaf.translator import Hypothesis, encode_lines, pad_ids

END = CONTROL_NAMES[END_ID]
_IDS = tf.TensorSpec([None, None], tf.int32)


class Panel(NamedTuple):
    title: str
    target: list[str]
    weights: np.ndarray  # [target, source]
    selected: bool = False


class Alignment(NamedTuple):
    source: list[str]
    panels: list[Panel]


def labels(tokenizer: Tokenizer, pieces: Sequence[str]) -> list[str]:
    """Tokens as people read them: a subword that continues a word starts with a dot."""
    if not isinstance(tokenizer, SubwordTokenizer):
        return list(pieces)
    return [_subword_label(piece) for piece in pieces]


def _subword_label(piece: str) -> str:
    if piece in CONTROL_NAMES:
        return piece
    return (piece[1:] or "␣") if piece.startswith(WORD_START) else f"·{piece}"


def word_numbers(tokenizer: Tokenizer, pieces: Sequence[str]) -> np.ndarray:
    """For each token, the number of the space-separated word that it belongs to."""
    if not isinstance(tokenizer, SubwordTokenizer):
        return np.arange(len(pieces))
    # A model may write a mark with nothing after it, which is a doubled space and no word.
    numbers, words, starts_word = [], 0, True
    for piece in pieces:
        starts_word = starts_word or piece.startswith(WORD_START)
        numbers.append(words if starts_word else words - 1)
        if starts_word and piece != WORD_START:
            words, starts_word = words + 1, False
    return np.minimum(np.array(numbers, int), words - 1)


def pharaoh(weights: np.ndarray, source_words: np.ndarray, target_words: np.ndarray) -> str:
    """`source-target` links from 0: each target word with the source word that got most weight."""
    if not len(source_words) or not len(target_words) or target_words.max() < 0:
        return ""
    merged = np.zeros((target_words.max() + 1, source_words.max() + 1))
    real = weights[: len(target_words), : len(source_words)]  # Without the end tokens.
    np.add.at(merged, (target_words[:, None], source_words), real)
    return " ".join(f"{source}-{target}" for target, source in enumerate(merged.argmax(axis=1)))


class OwnAttention:
    """The weights that a model puts into its contexts while it writes given ids."""

    def __init__(self, graph: TextGraph) -> None:
        self._tokenizers = graph.tokenizers
        self._weights = tf.function(
            lambda source, target: graph.attention(graph.network.encoder(source), target),
            [_IDS, _IDS],
            autograph=False,
        )

    def __call__(self, source: str, target: str | Hypothesis) -> tuple[Alignment, str]:
        """The attention, and the word alignment that it gives."""
        source_side, target_side = self._tokenizers
        source_pieces = source_side.spell(source)
        if isinstance(target, str):
            target_pieces, (target_ids,) = (
                target_side.spell(target),
                encode_lines(target_side, [target]),
            )
        elif isinstance(target_side, SubwordTokenizer):
            target_pieces, target_ids = [target_side.token(i) for i in target.ids[:-1]], target.ids
        else:  # Its text has any words that replaced the unknown token.
            target_pieces, target_ids = target_side.spell(target.text), target.ids
        source_ids = pad_ids(encode_lines(source_side, [source]))
        weights = self._weights(source_ids, pad_ids([target_ids]))[0].numpy()
        panel = Panel("Attention", labels(target_side, [*target_pieces, END]), weights)
        words = word_numbers(source_side, source_pieces), word_numbers(target_side, target_pieces)
        alignment = Alignment(labels(source_side, [*source_pieces, END]), [panel])
        return alignment, pharaoh(weights, *words)


class PassComparison:
    """The reference attention, and the student's under both histories, without dropout."""

    def __init__(
        self, student: Seq2Seq, teacher: Seq2Seq, tokenizers: Tokenizers, epsilon: float
    ) -> None:
        def compare(source_ids: tf.Tensor, target_ids: tf.Tensor, k: tf.Tensor) -> list[tf.Tensor]:
            batch = Batch(source_ids, target_ids, tf.constant([0, 0]), training=False)
            reference = reference_scores(teacher, source_ids, target_ids)
            passes = probe_passes(
                student.decoder, batch.encode(student), batch, reference, epsilon, sample=False
            )
            return [
                *(
                    tf.nn.softmax(scores)
                    for scores in (reference, passes.a.scores, passes.b.scores)
                ),
                tf.argmax(student.decoder.logits(passes.a.attentional), axis=-1),
                passes.kl_a,
                passes.kl_b,
                selects_pass_a(passes, k),
            ]

        self._compare = tf.function(compare, [_IDS, _IDS, tf.TensorSpec([])], autograph=False)
        self._tokenizers = tokenizers

    def __call__(self, source: str, target: str, k: float) -> Alignment:
        source_side, target_side = self._tokenizers
        ids = (
            pad_ids(encode_lines(source_side, [source])),
            pad_ids(encode_lines(target_side, [target])),
        )
        reference, a, b, generated, kl_a, kl_b, uses_a = (
            tensor[0].numpy() for tensor in self._compare(*ids, k)
        )
        written = labels(target_side, [*target_side.spell(target), END])
        own = labels(target_side, [target_side.token(index) for index in generated])
        return Alignment(
            labels(source_side, [*source_side.spell(source), END]),
            [
                Panel("Reference attention (teacher)", written, reference),
                Panel(f"Pass A, generated history: KL {kl_a:.2f}", own, a, bool(uses_a)),
                Panel(f"Pass B, reference history: KL {kl_b:.2f}", written, b, not uses_a),
            ],
        )
