"""Checks translations in a graph, as `translation.check` and `engines.coverage` do outside one."""

import re

import tensorflow as tf

from tfaf.conversion.exporting.spelling import in_digits
from tfaf.conversion.exporting.strings import Matches, contains, cut_off_start, is_among
from tfaf.models.search import Found
from tfaf.text.spelling import Spelling
from tfaf.text.tokens import is_text
from tfaf.text.vocabulary.characters import token_kinds
from tfaf.text.vocabulary.tokenizers import lower
from tfaf.text.vocabulary.vocabularies import Vocabularies, Vocabulary
from tfaf.translation import numbers
from tfaf.translation.engines import coverage


def has_gaps(vocabularies: Vocabularies, source_ids: tf.Tensor, found: Found) -> tf.Tensor:
    """Tells for each hypothesis, `[batch, count]`, whether it left words out or made some up."""
    read, _ = _words(vocabularies.source, source_ids[:, None])
    written, has_letters = _words(vocabularies.target, found.ids)
    to_words = tf.matmul(found.attention, read, transpose_b=True)  # [..., target, source words]
    covered = tf.reduce_sum(to_words * has_letters[..., None], axis=-2)
    sizes = tf.reduce_sum(written, axis=-1, keepdims=True)
    squares = tf.square(tf.math.divide_no_nan(written @ to_words, sizes))
    norms = tf.sqrt(tf.reduce_sum(squares, axis=-2, keepdims=True) + 1e-18)
    support = tf.reduce_sum(squares / norms, axis=-1)
    left_out = _has_gap(covered, read, coverage.COVERAGE)
    return left_out | _has_gap(support, written, coverage.SUPPORT)


def has_bad_text(read: tf.Tensor, translations: tf.Tensor, vocabularies: Vocabularies) -> tf.Tensor:
    """Tells for each pair of strings whether the translation loops, or lacks words or a number."""
    size, (source, target) = coverage.PHRASE_WORDS, (each.spelling for each in vocabularies)
    read, translations = (
        tf.strings.regex_replace(e, r"\[\d+\]", " ") for e in (read, translations)
    )
    repeats = _repeats(translations, size, target) - _repeats(read, size - 1, source)
    has_no_word = contains(read, r"\pL") & ~contains(translations, r"\pL")
    return (repeats > coverage.TOLERATED_REPEATS) | has_no_word | _lacks_number(read, translations)


def _lacks_number(read: tf.Tensor, translations: tf.Tensor) -> tf.Tensor:
    """Tells where `translation.numbers.lost_numbers` finds any."""
    read, translations = in_digits(read), in_digits(translations)
    has_time = contains(read + "\n" + translations, numbers.HALF_DAY_TIME)

    def values(found: Matches) -> tf.Tensor:
        digits = tf.strings.regex_replace(found.texts, "[^0-9]", "")
        is_hour = tf.strings.regex_full_match(digits, f"0*(?:{numbers.HOUR})")
        is_hour &= tf.gather(has_time, found.rows)
        hours = tf.strings.to_number(tf.where(is_hour, digits, "0"), tf.int32) % 12
        return cut_off_start(tf.where(is_hour, tf.strings.as_string(hours), digits), "0+")[1]

    due = Matches.of(read, numbers.NUMBER)
    due_values = values(due)
    is_kept = tf.gather(has_time, due.rows) & (due_values == "")
    for pattern in (numbers.NUMBER, "[0-9]+"):
        written = Matches.of(translations, pattern)
        is_kept |= is_among(due_values, due.rows, values(written), written.rows)
    return due.counts_of(~is_kept) > 0


def _words(vocabulary: Vocabulary, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the words with letters as `[..., words, tokens]`, and which tokens have letters."""
    kinds = token_kinds(vocabulary)
    starts_word, has_letters = (tf.gather(flags, ids) for flags in kinds)
    numbers = tf.cumsum(tf.cast(starts_word & is_text(ids), tf.int32), axis=-1)
    every_number = tf.range(tf.reduce_max(numbers) + 1)[:, None]
    words = (numbers[..., None, :] == every_number) & is_text(ids)[..., None, :]
    words &= tf.reduce_any(words & has_letters[..., None, :], axis=-1, keepdims=True)
    return tf.cast(words, tf.float32), tf.cast(has_letters, tf.float32)


def _has_gap(attention: tf.Tensor, words: tf.Tensor, threshold: coverage.Threshold) -> tf.Tensor:
    lacks = tf.maximum(1 - attention / threshold.enough, -1.0) * tf.reduce_max(words, axis=-1)
    ends, starts = (tf.cumsum(lacks, axis=-1, exclusive=each) for each in (False, True))
    runs = tf.linalg.band_part(ends[..., :, None] - starts[..., None, :], -1, 0)
    return tf.reduce_max(runs, axis=[-2, -1]) > threshold.tolerated


def _repeats(text: tf.Tensor, phrase_words: int, spelling: Spelling) -> tf.Tensor:
    """Returns how many of each string's phrases repeat an earlier one."""
    no_letter = rf"[^\pL\pM\pN{re.escape(spelling.letters)}]"
    words = tf.strings.split(tf.strings.regex_replace(lower(text), no_letter, " "))
    phrases = tf.strings.ngrams(words, phrase_words)
    rows = tf.cast(phrases.value_rowids(), tf.int32)
    _, kinds, counts = tf.unique_with_counts(tf.strings.as_string(rows) + " " + phrases.flat_values)
    owners = tf.math.unsorted_segment_min(rows, kinds, tf.size(counts))
    return tf.math.unsorted_segment_sum(counts - 1, owners, tf.size(text))
