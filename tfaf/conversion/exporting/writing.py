"""Puts tags and placeholders back into translated sentences and joins them, inside a graph."""

from typing import NamedTuple

import tensorflow as tf

from tfaf.conversion.exporting.carrying import BREAK_SIGN, SIGN
from tfaf.conversion.exporting.reading import Read, Sentences, is_opening_tag
from tfaf.conversion.exporting.repairs import MARK
from tfaf.conversion.exporting.spelling import adapted, upper
from tfaf.conversion.exporting.strings import (
    Matches,
    contains,
    count,
    cut_off_end,
    cut_off_start,
    of_previous,
)
from tfaf.text.markup import patterns
from tfaf.text.markup.names import FOR_A_NUMBER
from tfaf.text.markup.sentences import GAP, UNSPACED_END
from tfaf.text.vocabulary.vocabularies import Vocabulary, WordVocabulary

_GLUE, _APPENDIX = "\x06", "\x07"
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


class Written(NamedTuple):
    """Holds the head, the body and the tail of each piece of text, in tensors `[pieces]`."""

    head: tf.Tensor
    body: tf.Tensor
    tail: tf.Tensor
    lost_a_mark: tf.Tensor

    @property
    def text(self) -> tf.Tensor:
        return self.head + self.body + self.tail


def write(read: Read, sentences: Sentences, translations: tf.Tensor, target: Vocabulary) -> Written:
    """Gives each of `sentences` its placeholders again, once each, whatever its translation holds.

    `sentences` may hold those of `read` several times, once for each hypothesis.
    """
    if target.spelling.capitals:
        capitals = upper(translations, target.spelling)
        translations = tf.where(sentences.in_capitals, capitals, translations)
    translations = _escaped(read, sentences, translations)
    _, placeholders, is_carried = read.masked
    placeholders = tf.where(is_carried, adapted(placeholders, target.spelling), placeholders)
    in_body = sentences.first_placeholder + count(sentences.head, SIGN)
    body, lost_a_mark = _with_placeholders(translations, sentences.marks, in_body, placeholders)
    head = _spaced(sentences, translations, isinstance(target, WordVocabulary))
    head = _with_signs_filled(head, sentences.first_placeholder, read.masked.placeholders)
    tail = _with_signs_filled(sentences.tail, in_body + sentences.marks, read.masked.placeholders)
    return Written(head, body, tail, lost_a_mark)


def as_typed(read: Read) -> Written:
    """Returns the source's sentences with their placeholders, for counting their words."""
    sentences = read.sentences
    in_body = sentences.first_placeholder + count(sentences.head, SIGN)
    marks = Matches.of(sentences.read, r"\[[0-9]+\]")
    is_mark = marks.numbers < tf.gather(sentences.marks, marks.rows)  # Unless nothing is protected.
    places = tf.where(
        is_mark, tf.gather(in_body, marks.rows) + marks.numbers, tf.size(read.masked.placeholders)
    )
    body = marks.replaced(tf.gather(tf.concat([read.masked.placeholders, ["_"]], 0), places))
    head = _with_signs_filled(sentences.head, sentences.first_placeholder, read.masked.placeholders)
    tail = _with_signs_filled(sentences.tail, in_body + sentences.marks, read.masked.placeholders)
    return Written(head, body, tail, tf.zeros_like(sentences.in_capitals))


def _with_signs_filled(text: tf.Tensor, firsts: tf.Tensor, placeholders: tf.Tensor) -> tf.Tensor:
    signs = Matches.of(text, SIGN)
    return signs.replaced(tf.gather(placeholders, tf.gather(firsts, signs.rows) + signs.numbers))


def _with_placeholders(
    translations: tf.Tensor, counts: tf.Tensor, firsts: tf.Tensor, placeholders: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Replaces marks by their placeholders, and tells which translations lacked a mark.

    All of a sentence's marks are added at its end, and then only the first copy of each is kept.
    """
    starts, total = tf.cumsum(counts, exclusive=True), tf.reduce_sum(counts)
    owners = tf.repeat(tf.range(tf.size(counts)), counts)  # The sentence of each expected mark.
    numbers = tf.range(total) - tf.gather(starts, owners)
    due = tf.gather(placeholders, tf.gather(firsts, owners) + numbers)
    spare = f"{_APPENDIX} [" + tf.strings.as_string(numbers + 1) + "]"
    appendix = tf.strings.unsorted_segment_join(spare, owners, tf.size(counts))
    words, full_stop = cut_off_end(translations, "[.!?…。！？ ]+")
    found = Matches.of(words + appendix + full_stop, f"{_APPENDIX}?{MARK}")

    number = tf.strings.to_number(tf.strings.regex_replace(found.texts, "[^0-9]", ""), tf.int32) - 1
    number -= tf.where(number >= tf.gather(counts, found.rows), FOR_A_NUMBER, 0)
    is_due = (number >= 0) & (number < tf.gather(counts, found.rows))
    marks = tf.where(is_due, tf.gather(starts, found.rows) + number, -1)
    slots = tf.math.unsorted_segment_min(tf.range(tf.size(marks)), marks, total)
    is_lost = tf.cast(contains(tf.gather(found.texts, slots), _APPENDIX), tf.int32)
    # Tags stay well nested, and "%s" gets its own argument, if their slots are filled in order.
    ordered = tf.where(contains(due, f"<|{patterns.UNNUMBERED}"))
    slots = tf.tensor_scatter_nd_update(slots, ordered, tf.sort(tf.gather_nd(slots, ordered)))

    has_space = contains(tf.gather(found.texts, slots), r" \[") & ~contains(due, "^</")
    filled = tf.where(has_space, " ", "") + due + tf.where(is_opening_tag(due), _GLUE, "")
    others = tf.where(is_due, "", found.texts)
    text = found.replaced(tf.tensor_scatter_nd_update(others, slots[:, None], filled))
    text = tf.strings.regex_replace(text, f"^ +|{_GLUE} *", "")
    lost_a_mark = tf.math.unsorted_segment_sum(is_lost, owners, tf.size(counts)) > 0
    return text, lost_a_mark


def _escaped(read: Read, sentences: Sentences, translations: tf.Tensor) -> tf.Tensor:
    """Escapes XML characters in lines with tags, except any that the source line writes bare."""
    lines = tf.size(read.masked.text)
    owners = tf.repeat(tf.range(lines), count(read.masked.text, SIGN))
    is_tag = tf.cast(contains(read.masked.placeholders, r"<[\w/!][^<]*>"), tf.int32)
    has_tags = tf.math.unsorted_segment_sum(is_tag, owners, lines) > 0
    for character, entity in _ENTITIES.items():
        is_escaped = tf.gather(
            has_tags & ~contains(read.masked.text, character),
            sentences.lines % tf.maximum(lines, 1),
        )
        translations = tf.where(
            is_escaped, tf.strings.regex_replace(translations, character, entity), translations
        )
    return translations


def _spaced(sentences: Sentences, translations: tf.Tensor, tokenised: bool) -> tf.Tensor:
    """Returns the heads, with a space between two sentences unless the first is unspaced text."""
    is_text = sentences.head != BREAK_SIGN
    is_later = of_previous(sentences.lines, -1) == sentences.lines
    typed, rest = cut_off_start(sentences.head, f"{GAP}+")
    gap = tf.where(typed == "", " ", typed)
    if not tokenised:
        gap = tf.where(
            contains(of_previous(sentences.head + translations, ""), UNSPACED_END), "", gap
        )
    return tf.where(is_later & is_text & of_previous(is_text, False), gap + rest, sentences.head)
