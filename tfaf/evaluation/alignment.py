"""What each target word attended to, as plain data for pictures, pages and word alignments."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfaf.inference.graph import TextGraph
from tfaf.inference.translator import Hypothesis, encode_lines, pad_ids
from tfaf.models.seq2seq import PAIR_SPECS
from tfaf.text.reading import clean
from tfaf.text.tokenizers import Tokenizer
from tfaf.tokens import CONTROL_NAMES


class Panel(NamedTuple):
    title: str
    target: list[str]
    weights: np.ndarray  # [target words, source words]
    selected: bool = False
    kl: float | None = None  # From the reference attention, in nats; the page can sort by it.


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
        self._weights = tf.function(graph.attention, PAIR_SPECS, autograph=False)

    def __call__(self, source: str, target: str | Hypothesis) -> Alignment:
        read, written = map(Words.of_text, self._tokenizers, (source, target))
        weights = run_on_pair(self._weights, read, written)[0].numpy()
        panel = Panel("Attention", written.labels, merge_subwords(weights, read, written))
        return Alignment(read.labels, [panel])


def run_on_pair(function: Any, source: Words, target: Words, *more: tf.Tensor) -> Any:
    # Called directly, it warns of retracing in a process that trains one model after another.
    return function.get_concrete_function()(pad_ids([source.ids]), pad_ids([target.ids]), *more)
