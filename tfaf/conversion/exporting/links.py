"""From attention between tokens to links between space-separated words, inside a SavedModel.

A word number says which word a token is part of. The end token and padding have `NO_WORD`.
"""

import re

import tensorflow as tf

from tfaf.text.readers.lines import clean
from tfaf.text.tokens import is_text
from tfaf.text.vocabulary.tokenizers import WORD_START, Tokenizer, WhitespaceTokenizer, split_words

NO_WORD = -1
_ASCII_BYTE = re.compile("<0x([0-7][0-9A-F])>")


def word_numbers_of_text(tokenizer: Tokenizer, text: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
    """Returns the word number of each of `ids`, `[batch, length]`, which encode `text`.

    Each word is encoded by itself, since a tokenizer's own marks for spaces may also stand in the
    middle of a typed word.
    """
    words = split_words(text, lowercase=False)
    sizes = tokenizer.encode(words.flat_values).row_lengths()
    ends = tf.cumsum(words.with_flat_values(tf.cast(sizes, tf.int32)).to_tensor(), axis=1)
    positions = tf.broadcast_to(tf.range(tf.shape(ids)[1]), tf.shape(ids))
    numbers = tf.searchsorted(tf.pad(ends, [[0, 0], [1, 0]]), positions, side="right") - 1
    last = tf.cast(words.row_lengths(), tf.int32)[:, None] - 1
    return tf.where(is_text(ids), tf.minimum(numbers, last), NO_WORD)


def word_numbers_of_ids(tokenizer: Tokenizer, ids: tf.Tensor) -> tf.Tensor:
    """Returns the word number of each of a search's `ids`, in the text that they decode to."""
    if isinstance(tokenizer, WhitespaceTokenizer):
        return tf.where(is_text(ids), tf.range(tf.shape(ids)[1]), NO_WORD)
    pieces = [_piece_text(tokenizer.token(index)) for index in range(tokenizer.size)]
    has_space = tf.gather([not clean(piece[:1]) for piece in pieces], ids)
    has_letters = tf.gather([bool(clean(piece)) for piece in pieces], ids) & is_text(ids)
    after_letters = tf.pad(has_letters, [[0, 0], [1, 0]])[:, :-1]
    starts = tf.cast(has_letters & (has_space | ~after_letters), tf.int32)
    # A space by itself is part of the next word, if there is one.
    numbers = tf.cumsum(starts, axis=1) - tf.cast(has_letters, tf.int32)
    in_a_word = is_text(ids) & (numbers < tf.reduce_sum(starts, axis=1, keepdims=True))
    return tf.where(in_a_word, numbers, NO_WORD)


def most_attended_words(
    weights: tf.Tensor, source_words: tf.Tensor, target_words: tf.Tensor
) -> tf.Tensor:
    """Finds for each target word the source word whose tokens got most weight from its tokens.

    Takes `weights` `[batch, target, source]` and both sides' word numbers. Returns
    `[batch, words]`, with `NO_WORD` after the last word and where the source is blank.
    """
    by_target = tf.transpose(_sum_by_word(weights, target_words), [0, 2, 1])
    best = tf.argmax(_sum_by_word(by_target, source_words), axis=1, output_type=tf.int32)
    last_source, last_target = (
        tf.reduce_max(words, axis=1, keepdims=True) for words in (source_words, target_words)
    )
    linked = (tf.range(tf.shape(best)[1]) <= last_target) & (last_source != NO_WORD)
    return tf.where(linked, best, NO_WORD)


def _sum_by_word(values: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
    """Sums `[batch, tokens, n]` into `[batch, words, n]`."""
    batch, count = tf.shape(words)[0], tf.maximum(tf.reduce_max(words) + 1, 1)
    segments = tf.where(words == NO_WORD, -1, words + count * tf.range(batch)[:, None])
    sums = tf.math.unsorted_segment_sum(values, segments, batch * count)
    return tf.reshape(sums, [batch, count, tf.shape(values)[2]])


def _piece_text(piece: str) -> str:
    byte = _ASCII_BYTE.fullmatch(piece)
    return chr(int(byte[1], 16)) if byte else piece.replace(WORD_START, " ")
