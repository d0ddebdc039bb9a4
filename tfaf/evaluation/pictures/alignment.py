"""What each target word attended to, as plain data for pictures and pages."""

import itertools
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfaf.models.seq2seq import PAIR_SPECS
from tfaf.text.readers.lines import clean
from tfaf.text.scripts import UNSPACED_WORDS
from tfaf.text.tokens import CONTROL_NAMES, END_ID
from tfaf.text.vocabulary.spans import Spans, spans_of_ids, spans_of_text, spans_of_words
from tfaf.text.vocabulary.tokenizers import Tokenizer
from tfaf.translation.engines.graph import TextGraph
from tfaf.translation.engines.lines import encode_lines, pad_ids
from tfaf.translation.engines.results import Hypothesis


class Panel(NamedTuple):
    title: str
    target: list[str]
    weights: np.ndarray  # [target words, source words]
    selected: bool = False
    kl: float | None = None  # From the reference attention, in nats; the page can sort by it.
    name: str = "own"  # In TensorBoard's tags.


class Alignment(NamedTuple):
    """Holds a source and its panels. The source and a given target close with an end-token word."""

    source: list[str]
    panels: list[Panel]


class Words(NamedTuple):
    """Groups a text's tokens at its spaces. In a script without spaces the pieces stay apart."""

    ids: Sequence[int]
    labels: list[str]
    membership: np.ndarray  # [words, tokens]: 1 where the token is part of the word

    @classmethod
    def of_ids(cls, tokenizer: Tokenizer, ids: Sequence[int]) -> "Words":
        """Groups ids into words. A control token is a word by itself, wherever it stands."""
        pieces = []
        for is_control, group in itertools.groupby(ids, lambda index: index < len(CONTROL_NAMES)):
            if is_control:
                pieces += [_control(index) for index in group]
            else:
                own = list(group)
                text = tokenizer.decode(tf.ragged.constant([own], tf.int32))[0].numpy().decode()
                pieces.append((text, spans_of_ids(tokenizer.vocabulary, own, text)))
        return cls._of_pieces(ids, pieces)

    @classmethod
    def of_text(cls, tokenizer: Tokenizer, line: str | Hypothesis) -> "Words":
        """Labels words as typed, also where the model sees lower case or the unknown token."""
        if isinstance(line, str):
            text, ids = clean(line), encode_lines(tokenizer, [line])[0]
            spans = spans_of_text(tokenizer.vocabulary, text)
        else:
            text, ids = line.text, line.ids
            spans = spans_of_ids(tokenizer.vocabulary, ids[:-1], text)
        if len(spans) != len(ids) - 1 or ids[-1] != END_ID:
            return cls.of_ids(tokenizer, ids)
        return cls._of_pieces(ids, [(text, spans), _control(END_ID)])

    @classmethod
    def _of_pieces(cls, ids: Sequence[int], pieces: list[tuple[str, Spans]]) -> "Words":
        """Groups ids into words, given pieces that are each a text and the spans of its tokens."""
        labels, sizes = [], []
        for text, spans in pieces:
            words = _split_unspaced(text, spans) or [(0, 0)]
            numbers = np.searchsorted([end for _, end in words[:-1]], spans[:, 0], "right")
            for number, size in zip(*np.unique(numbers, return_counts=True), strict=True):
                labels.append(text[slice(*words[number])])
                sizes.append(size)
        return cls(ids, labels, np.repeat(np.eye(len(labels)), sizes, axis=1))


def _control(index: int) -> tuple[str, Spans]:
    return CONTROL_NAMES[index], spans_of_words(CONTROL_NAMES[index])


def _split_unspaced(text: str, tokens: Spans) -> list[tuple[int, int]]:
    """Returns the words' spans. In an unspaced script each token, with its accents, is a word."""
    cuts = {
        start
        for start in tokens[:, 0].tolist()
        if 0 < start < len(text)
        and UNSPACED_WORDS.search(text, start - 1, start + 1)
        and not unicodedata.category(text[start]).startswith("M")
    }
    return [
        span
        for start, end in spans_of_words(text).tolist()
        for span in itertools.pairwise([start, *sorted(c for c in cuts if start < c < end), end])
    ]


def merge_subwords(weights: np.ndarray, source: Words, target: Words) -> np.ndarray:
    """Sums weights over each source word's tokens, and averages them over each target word's."""
    mean = target.membership / target.membership.sum(axis=1, keepdims=True)
    return np.asarray(mean @ weights @ source.membership.T)


class OwnAttention:
    """Computes the weights that a model puts into its contexts while it writes a given target."""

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
