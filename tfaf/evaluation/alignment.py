"""What each target word attended to, as plain data for pictures, pages and word alignments."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfaf.inference.graph import TextGraph
from tfaf.models.methods import Batch, probe_passes, reference_scores, selects_pass_a
from tfaf.models.seq2seq import PAIR_SPECS, Seq2Seq
from tfaf.text.reading import clean
from tfaf.text.tokenizers import Tokenizer
from tfaf.text.vocabulary import Tokenizers
from tfaf.tokens import CONTROL_NAMES
from tfaf.translator import Hypothesis, encode_lines, pad_ids


class Panel(NamedTuple):
    title: str
    target: list[str]
    weights: np.ndarray  # [target words, source words]
    selected: bool = False


class Alignment(NamedTuple):
    """The source, and a given target, close with the end token as a word of its own."""

    source: list[str]
    panels: list[Panel]


class Words(NamedTuple):
    ids: Sequence[int]
    labels: list[str]
    membership: np.ndarray  # [words, tokens]: 1 where the token is part of the word

    @classmethod
    def of_ids(cls, tokenizer: Tokenizer, ids: Sequence[int]) -> "Words":
        groups = tokenizer.group_words(ids)
        decoded = tokenizer.decode(tf.ragged.constant(groups, tf.int32)).numpy()
        labels = [
            CONTROL_NAMES[group[-1]] if group[-1] < len(CONTROL_NAMES) else text.decode()
            for group, text in zip(groups, decoded, strict=True)
        ]
        return cls(ids, labels, np.repeat(np.eye(len(groups)), list(map(len, groups)), axis=1))

    @classmethod
    def of_text(cls, tokenizer: Tokenizer, line: str | Hypothesis) -> "Words":
        """Labels are as typed, also where the model sees lower case or the unknown token."""
        text = line if isinstance(line, str) else line.text
        ids = encode_lines(tokenizer, [text])[0] if isinstance(line, str) else line.ids
        words, typed = cls.of_ids(tokenizer, ids), clean(text).split()
        if len(typed) + 1 != len(words.labels):  # The text holds SentencePiece's own space mark.
            return words
        return words._replace(labels=[*typed, words.labels[-1]])


def merge_subwords(weights: np.ndarray, source: Words, target: Words) -> np.ndarray:
    """A source word gets the sum of its tokens' weights, a target word the mean of its tokens'."""
    mean = target.membership / target.membership.sum(axis=1, keepdims=True)
    return np.asarray(mean @ weights @ source.membership.T)


def pharaoh(weights: np.ndarray) -> str:
    """`source-target` links from 0: each target word with the source word that got most weight."""
    real = weights[:-1, :-1]  # Without the end tokens.
    best = real.argmax(axis=1) if real.size else []
    return " ".join(f"{source}-{target}" for target, source in enumerate(best))


class OwnAttention:
    """The weights that a model puts into its contexts while it writes a given target."""

    def __init__(self, graph: TextGraph) -> None:
        self._tokenizers = graph.tokenizers
        self._weights = tf.function(
            lambda source, target: graph.attention(graph.network.encoder(source), target),
            PAIR_SPECS,
            autograph=False,
        )

    def __call__(self, source: str, target: str | Hypothesis) -> Alignment:
        read, written = map(Words.of_text, self._tokenizers, (source, target))
        weights = _run_on_pair(self._weights, read, written)[0].numpy()
        panel = Panel("Attention", written.labels, merge_subwords(weights, read, written))
        return Alignment(read.labels, [panel])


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
                *map(tf.nn.softmax, (reference, passes.a.scores, passes.b.scores)),
                tf.argmax(student.decoder.logits(passes.a.attentional), axis=-1),
                passes.kl_a,
                passes.kl_b,
                selects_pass_a(passes, k),
            ]

        self._compare = tf.function(compare, [*PAIR_SPECS, tf.TensorSpec([])], autograph=False)
        self._tokenizers = tokenizers

    def __call__(self, source: str, target: str | Hypothesis, k: float) -> Alignment:
        read, written = map(Words.of_text, self._tokenizers, (source, target))
        outputs = _run_on_pair(self._compare, read, written, tf.constant(k, tf.float32))
        reference, a, b, generated, kl_a, kl_b, uses_a = (part[0].numpy() for part in outputs)
        own = Words.of_ids(self._tokenizers.target, generated.tolist())
        panels = [
            ("Reference attention (teacher)", written, reference, False),
            (f"Pass A, generated history: KL {kl_a:.2f}", own, a, bool(uses_a)),
            (f"Pass B, reference history: KL {kl_b:.2f}", written, b, not uses_a),
        ]
        return Alignment(
            read.labels,
            [
                Panel(title, words.labels, merge_subwords(weights, read, words), selected)
                for title, words, weights, selected in panels
            ],
        )


def _run_on_pair(function: Any, source: Words, target: Words, *more: tf.Tensor) -> Any:
    # Called directly, it warns of retracing in a process that trains one model after another.
    return function.get_concrete_function()(pad_ids([source.ids]), pad_ids([target.ids]), *more)
