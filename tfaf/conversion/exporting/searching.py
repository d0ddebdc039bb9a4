"""Translates and checks any number of sentences inside a graph, in batches of like length."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfaf.config.search_options import SearchOptions
from tfaf.conversion.exporting.check import has_gaps
from tfaf.conversion.exporting.lanes import in_two_lanes
from tfaf.conversion.exporting.links import (
    most_attended_words,
    word_numbers_of_ids,
    word_numbers_of_text,
)
from tfaf.conversion.exporting.reading import Sentences
from tfaf.layers.base import has_gpu
from tfaf.models.search import Found
from tfaf.models.searching import max_output_lengths
from tfaf.text.tokens import is_text
from tfaf.text.vocabulary.tokenizers import WhitespaceTokenizer, close_and_pad, split_words
from tfaf.translation.engines.graph import TextGraph
from tfaf.translation.engines.limits import BatchLimit, usual_batch_size


class Searched(NamedTuple):
    """Holds results `[sentences, count]`. The last three have a further axis, padded with zeros."""

    text: tf.Tensor
    scores: tf.Tensor
    fails: tf.Tensor  # It has a gap, or was ended at the limit.
    ids: tf.Tensor
    token_scores: tf.Tensor
    links: tf.Tensor  # For each target word, its source word, counted from 1.


def search_readings(
    graph: TextGraph,
    options: SearchOptions,
    sentences: Sentences,
    tokens: tf.RaggedTensor,
    limits: tf.Tensor,
) -> Searched:
    """Searches each sentence, and any second reading of it, and keeps the more likely of the two.

    `tokens` are those of the first readings. A sentence without any is not searched.
    """
    differs = (sentences.with_acronyms != sentences.read) & (tokens.row_lengths() > 0)
    rows, size = tf.where(differs & options.repair)[:, 0], tf.size(sentences.read)
    seconds = tf.gather(sentences.with_acronyms, rows)
    found = _search_sentences(
        graph,
        options,
        tf.concat([sentences.read, seconds], 0),
        tf.concat([tokens, graph.tokenizers.source.encode(seconds)], 0),
        tf.concat([limits, tf.gather(limits, rows)], 0),
    )
    means = found.scores[:, 0] / tf.math.count_nonzero(found.ids[:, 0], -1, dtype=tf.float32)
    is_better = means[size:] > tf.gather(means, rows)
    better = tf.where(is_better, size + tf.range(tf.size(rows)), tf.cast(rows, tf.int32))
    chosen = tf.tensor_scatter_nd_update(tf.range(size), rows[:, None], better)
    return Searched(*(tf.gather(part, chosen) for part in found))


def _search_sentences(
    graph: TextGraph,
    options: SearchOptions,
    text: tf.Tensor,
    tokens: tf.RaggedTensor,
    limits: tf.Tensor,
) -> Searched:
    """Searches strings `[sentences]`, given their ids and the limit of each translation."""
    lengths = tf.cast(tokens.row_lengths(), tf.int32)
    search_ids = in_two_lanes(lambda ids, most: graph.search(ids, options, most), options.beam_size)

    def search(rows: tf.Tensor) -> Searched:
        source_ids, own_text = close_and_pad(tf.gather(tokens, rows)), tf.gather(text, rows)
        own_lengths, own_limits = tf.gather(lengths, rows), tf.gather(limits, rows)
        found = search_ids(source_ids, own_limits)
        found = Found(*(part[:, : options.n_best] for part in found))
        is_blank = (own_lengths == 0)[:, None]  # A blank source gives a blank, with score 0.
        written = tf.math.count_nonzero(found.ids, axis=-1, dtype=tf.int32)
        is_cut_off = (written >= max_output_lengths(own_lengths, own_limits)[:, None]) & ~is_blank
        return Searched(
            _text(graph, found, own_text, options.replace_unknown),
            tf.where(is_blank & tf.math.is_finite(found.scores), 0.0, found.scores),
            is_cut_off | has_gaps(graph.tokenizers.vocabularies, source_ids, found),
            found.ids,
            tf.where(is_blank[..., None], 0.0, found.token_scores),
            _links(graph, found, own_text, source_ids) + 1,
        )

    shape = [tf.size(text), options.n_best]
    blank = [tf.fill(shape, ""), tf.zeros(shape), tf.zeros(shape, tf.bool)]
    blank += [tf.zeros([*shape, 1], kind) for kind in (tf.int32, tf.float32, tf.int32)]
    limit = BatchLimit.for_search(usual_batch_size(has_gpu()), options.beam_size)
    return Searched(*_in_batches(search, lengths + 1, limit, blank))


def widened(values: tf.Tensor, width: tf.Tensor | int) -> tf.Tensor:
    """Pads the last axis with zeros, to at least `width`."""
    missing = tf.maximum(width - tf.shape(values)[-1], 0)
    return tf.pad(values, [*[[0, 0]] * (values.shape.rank - 1), [0, missing]])


def _text(graph: TextGraph, found: Found, source: tf.Tensor, replace_unknown: bool) -> tf.Tensor:
    target = graph.tokenizers.target
    ids = _by_hypothesis(found.ids)
    tokens = tf.ragged.boolean_mask(ids, is_text(ids))
    if not (replace_unknown and isinstance(target, WhitespaceTokenizer)):
        return tf.reshape(target.decode(tokens), tf.shape(found.scores))
    words = split_words(source, graph.tokenizers.source.lowercase).to_tensor("")
    words = tf.pad(words, [[0, 0], [0, 1]], constant_values="")  # For the end token.
    places = tf.argmax(tf.where((words != "")[:, None, None], found.attention, -1.0), axis=-1)
    attended = tf.boolean_mask(_by_hypothesis(tf.gather(words, places, batch_dims=1)), is_text(ids))
    return tf.reshape(target.decode(tokens, attended), tf.shape(found.scores))


def _links(graph: TextGraph, found: Found, source: tf.Tensor, source_ids: tf.Tensor) -> tf.Tensor:
    batch, count = tf.unstack(tf.shape(found.scores))
    source_words = word_numbers_of_text(graph.tokenizers.source, source, source_ids)
    links = most_attended_words(
        _by_hypothesis(found.attention),
        tf.repeat(source_words, count, axis=0),
        word_numbers_of_ids(graph.tokenizers.target, _by_hypothesis(found.ids)),
    )
    return tf.reshape(links, [batch, count, -1])


def _by_hypothesis(values: tf.Tensor) -> tf.Tensor:
    """Turns `[batch, count, ...]` into `[batch * count, ...]`."""
    return tf.reshape(values, [-1, *tf.unstack(tf.shape(values))[2:]])


def _in_batches(
    work: Callable[[tf.Tensor], Sequence[tf.Tensor]],
    lengths: tf.Tensor,
    limit: BatchLimit,
    blank: list[tf.Tensor],
) -> list[tf.Tensor]:
    """Gives `work` rows of like length, and writes its results into those rows of `blank`."""
    order = tf.argsort(lengths, direction="DESCENDING", stable=True)

    def next_batch(done: tf.Tensor, outputs: list[tf.Tensor]) -> Any:
        size = tf.clip_by_value(limit.tokens // lengths[order[done]], 1, limit.rows)
        rows = order[done : done + size]
        written = []
        for output, result in zip(outputs, work(rows), strict=True):
            if output.shape.rank == 3:
                output = widened(output, tf.shape(result)[-1])
                result = widened(result, tf.shape(output)[-1])
            written.append(tf.tensor_scatter_nd_update(output, rows[:, None], result))
        return done + size, written

    outputs: list[tf.Tensor] = tf.while_loop(
        lambda done, _: done < tf.size(lengths),
        next_batch,
        (0, blank),
        (tf.TensorShape([]), [tf.TensorShape([None] * each.shape.rank) for each in blank]),
        parallel_iterations=1,
    )[1]
    return outputs
