"""String operations that a graph lacks, made of a split, a gather and a join."""

from typing import NamedTuple

import tensorflow as tf

EDGE = "\x05"  # It stands on both sides of a match. Control characters are taken out of all input.


class Matches(NamedTuple):
    """Holds strings `[rows]`, cut at the matches of a pattern."""

    texts: tf.Tensor  # [matches], in the order of the rows and of their text
    rows: tf.Tensor  # [matches]
    numbers: tf.Tensor  # [matches]: counted from 0 in each row
    counts: tf.Tensor  # [rows]
    pieces: tf.Tensor  # The matches and all that lies between them.
    piece_rows: tf.Tensor
    places: tf.Tensor  # [matches, 1]: where the matches are among the pieces

    @classmethod
    def of(cls, text: tf.Tensor, pattern: str) -> "Matches":
        return cls.between_edges(tf.strings.regex_replace(text, pattern, rf"{EDGE}\0{EDGE}"))

    @classmethod
    def between_edges(cls, text: tf.Tensor) -> "Matches":
        pieces, piece_rows, columns = split(text, EDGE)
        places = tf.where(columns % 2 == 1)
        texts, rows, columns = (
            tf.gather_nd(each, places) for each in (pieces, piece_rows, columns)
        )
        counts = tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, tf.size(text))
        return cls(texts, rows, columns // 2, counts, pieces, piece_rows, places)

    def counts_of(self, chosen: tf.Tensor) -> tf.Tensor:
        """Returns how many of the chosen matches each row has."""
        ones = tf.cast(chosen, tf.int32)
        return tf.math.unsorted_segment_sum(ones, self.rows, tf.size(self.counts))

    def shortened(self, texts: tf.Tensor, rests: tf.Tensor) -> "Matches":
        """Returns matches of only these `texts`. Their `rests` join the pieces after them."""
        after = rests + tf.gather_nd(self.pieces, self.places + 1)
        pieces = tf.tensor_scatter_nd_update(self.pieces, self.places + 1, after)
        return self._replace(texts=texts, pieces=pieces)

    def replaced(self, texts: tf.Tensor) -> tf.Tensor:
        """Returns the strings `[rows]` with one of `texts` in place of each match."""
        pieces = tf.tensor_scatter_nd_update(self.pieces, self.places, texts)
        return tf.strings.unsorted_segment_join(pieces, self.piece_rows, tf.size(self.counts))


def split(text: tf.Tensor, separator: str) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the pieces of strings `[rows]`, with each one's row and its place in that row."""
    indices, pieces, _ = tf.raw_ops.StringSplitV2(input=text, sep=separator)
    return pieces, tf.cast(indices[:, 0], tf.int32), tf.cast(indices[:, 1], tf.int32)


def contains(text: tf.Tensor, pattern: str) -> tf.Tensor:
    return tf.strings.regex_full_match(text, f"(?s).*(?:{pattern}).*")


def count(text: tf.Tensor, pattern: str) -> tf.Tensor:
    """Returns how many matches each string has."""
    longer = tf.strings.regex_replace(text, pattern, r"\0.")
    return tf.strings.length(longer) - tf.strings.length(text)


def cut_off_start(text: tf.Tensor, pattern: str) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns what `pattern` matches at the start of each string, and the rest."""
    rest = tf.strings.regex_replace(text, f"^(?:{pattern})", "", replace_global=False)
    size = tf.strings.length(text) - tf.strings.length(rest)
    return tf.strings.substr(text, tf.zeros_like(size), size), rest


def cut_off_end(text: tf.Tensor, pattern: str) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the rest of each string, and what `pattern` matches at its end."""
    rest = tf.strings.regex_replace(text, f"(?:{pattern})$", "", replace_global=False)
    return rest, tf.strings.substr(text, tf.strings.length(rest), tf.strings.length(text))


def is_among(
    texts: tf.Tensor, rows: tf.Tensor, others: tf.Tensor, other_rows: tf.Tensor
) -> tf.Tensor:
    """Tells for each of `texts` whether one of `others` is equal to it and in the same row."""
    keys = tf.strings.as_string(tf.concat([other_rows, rows], 0)) + " "
    _, kinds = tf.unique(keys + tf.concat([others, texts], 0))  # Numbered as they first appear.
    return kinds[tf.size(others) :] <= tf.reduce_max(kinds[: tf.size(others)])


def of_previous(values: tf.Tensor, first: object) -> tf.Tensor:
    """Returns the value before each of `values`, and `first` for the first."""
    return tf.concat([[first], values], 0)[:-1]
