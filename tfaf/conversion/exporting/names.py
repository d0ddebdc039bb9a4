"""Finds the names and numbers that marks carry, inside a graph."""

import tensorflow as tf

from tfaf.conversion.exporting.strings import EDGE, Matches
from tfaf.text.markup.names import WORD_OR_NUMBER, Names
from tfaf.text.vocabulary.tokenizers import lower

_APART = "\x07"  # Stands in for `EDGE` while `Matches` needs that.


class GraphNames(tf.Module):
    """Finds names as `Names.pieces` does. A SavedModel must hold this module for its table."""

    def __init__(self, names: Names) -> None:
        super().__init__()
        self._kinds = names.kinds
        known = ["", *sorted(names.known)]  # A table cannot be empty.
        rows = tf.lookup.KeyValueTensorInitializer(known, tf.ones([len(known)], tf.int32))
        self._known = tf.lookup.StaticHashTable(rows, 0)

    def with_edges(self, text: tf.Tensor) -> tf.Tensor:
        """Puts `EDGE` around each carried word of strings `[lines]` that is not in an item yet."""
        text = tf.strings.regex_replace(text, EDGE, _APART)
        found = Matches.of(text, f"{_APART}[^{_APART}]*{_APART}|{WORD_OR_NUMBER}")
        words = lower(found.texts)
        is_number = tf.strings.regex_full_match(words, "[0-9]+")
        is_word = ~is_number & (tf.strings.substr(words, 0, 1) != _APART)
        kinds = {
            "number": is_number,
            "capitalised": is_word & (words != found.texts),
            "lower_case": is_word & (words == found.texts),
        }
        is_carried = tf.zeros_like(is_number)
        for kind in self._kinds:
            is_carried |= kinds[kind] & (self._known.lookup(words) == 0)
        text = found.replaced(tf.where(is_carried, _APART + found.texts + _APART, found.texts))
        return tf.strings.regex_replace(text, _APART, EDGE)
