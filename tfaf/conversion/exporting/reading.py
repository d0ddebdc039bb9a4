"""Masks lines and cuts them into sentences, inside a graph."""

from typing import NamedTuple

import tensorflow as tf
import tensorflow_text as tf_text

from tfaf.config.search_options import SearchOptions
from tfaf.conversion.exporting.carrying import (
    BREAK_SIGN,
    SIGN,
    GraphNames,
    Masked,
    without_unspellable,
)
from tfaf.conversion.exporting.spelling import Cased, in_capitals, in_learnt_case
from tfaf.conversion.exporting.strings import (
    EDGE,
    Matches,
    contains,
    count,
    cut_off_end,
    cut_off_start,
    split,
)
from tfaf.text.markup import patterns
from tfaf.text.markup.names import FOR_A_NUMBER, WHOLE_NUMBER
from tfaf.text.markup.sentences import CUT, GAP, TAG_SIGN, WORD_SIGN, sentence_rules
from tfaf.text.markup.spans import prose_pattern
from tfaf.text.spelling import QUOTATION_MARKS
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.text.vocabulary.tokenizers import squeeze_spaces
from tfaf.translation.reading import preparation_for
from tfaf.translation.repairs import EDGE_QUOTE, QUOTE

_OTHER_EDGE = "\x06"
LONGEST_SENTENCE_WORDS = 100  # A longer sentence is cut at a space.

_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f]"
_EMOJI = r"[☀-➿\x{1f000}-\x{1faff}][☀-➿\x{1f000}-\x{1faff}\x{200d}\x{fe0f}]*|\d\x{fe0f}?\x{20e3}"


def _elements(names: tuple[str, ...]) -> str:
    return "|".join(rf"(?is:<{name}(?:\s[^<>]*[^<>/])?>.*?</{name}>)" for name in names)


_COMMENT = f"(?s:{patterns.for_re2(patterns.COMMENT)})"
_HIDDEN = f"{_COMMENT}|{_elements(patterns.HIDDEN_ELEMENTS)}"
_ONLY_TAGS = f"(?:{_HIDDEN}|<[^<>]*[^<>/]>)+"
_BLOCK_TAG = rf"(?i:</?(?:{patterns.BLOCK_NAME}|br){patterns.for_re2(patterns.ATTRIBUTES)}>)"
_MARKUP = "|".join(
    [
        patterns.for_re2(patterns.TOKEN),
        _HIDDEN,
        _elements(patterns.CODE_ELEMENTS),
        rf"<\w[^<>]*(?:{patterns.UNTRANSLATED})[^<>]*>[^<]*</[^<>]*>",
        patterns.for_re2(f"{patterns.TAG}|{patterns.PLACEHOLDER}"),
        _EMOJI,
        patterns.OWN_MARK,
    ]
)


class Sentences(NamedTuple):
    """Holds all lines' pieces in order, in tensors `[pieces]`. A break is a piece by itself.

    `head` and `tail` are copied, and have a sign in place of each placeholder. `read` has a mark.
    """

    lines: tf.Tensor  # The row of each piece's line.
    head: tf.Tensor
    read: tf.Tensor
    with_acronyms: tf.Tensor  # A second reading, as in `Cased`.
    tail: tf.Tensor
    in_capitals: tf.Tensor  # It is typed in capitals and read in small letters.
    marks: tf.Tensor  # How many placeholders `read` has.
    first_placeholder: tf.Tensor  # Index of the piece's first tag or placeholder.
    quote: tf.Tensor  # The mark to write, if it has one end of a quotation, or else a blank.
    opens_quote: tf.Tensor


class Read(NamedTuple):
    sentences: Sentences
    masked: Masked


class GraphReader:
    """Reads lines as `translation.reading.Reader` does, as far as RE2 and string operations can."""

    def __init__(self, tokenizers: Tokenizers, options: SearchOptions) -> None:
        self._source, self._options = tokenizers.source, options
        source, target = tokenizers.vocabularies
        self._spelling, self._quotes = source.spelling, target.spelling.quotes
        preparation = preparation_for(tokenizers.vocabularies, options)
        self._alphabet = preparation.alphabet
        self.names = preparation.names and GraphNames(preparation.names, self._spelling)
        breaks = [patterns.LINE_BREAK, *([_BLOCK_TAG] if options.protect else [])]
        if options.protect and "|" not in "".join(self._spelling.own_signs):
            breaks.append(patterns.ALTERNATIVES)
        self._break = rf"[\s\pZ]*(?:{'|'.join(breaks)})[\s\pZ]*"

    def read(self, text: tf.Tensor) -> Read:
        """Cuts strings `[lines]` into the sentences that the model reads, and what is copied."""
        masked = self._masked(text)
        pieces, lines = self._pieces(masked.text)
        head, body, tail = self._without_edges(pieces)
        marks = Matches.of(body, SIGN)
        firsts = tf.cumsum(count(pieces, SIGN), exclusive=True)
        in_body = tf.gather(firsts + count(head, SIGN), marks.rows)
        typed = self._as_read(marks, in_body, masked.placeholders)
        quotes = self._lone_quotes(pieces, lines)
        unquoted = squeeze_spaces(tf.strings.regex_replace(typed, EDGE_QUOTE, ""))
        typed = tf.where(quotes[0] == "", typed, unquoted)
        read = in_learnt_case(typed, self._source) if self._options.protect else Cased(typed, typed)
        was_lowered = (read.text != typed) & in_capitals(typed) & self._spelling.capitals
        return Read(
            Sentences(lines, head, *read, tail, was_lowered, marks.counts, firsts, *quotes),
            masked,
        )

    def _masked(self, text: tf.Tensor) -> Masked:
        text = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8")
        text = tf.strings.regex_replace(text, _CONTROL, " ")
        text = tf.strings.regex_replace(text, r"^[\s\pZ\x{feff}]+|[\s\pZ]+$", "")
        placeholders = Matches.between_edges(self._with_edges(text))
        is_break = tf.strings.regex_full_match(placeholders.texts, f"(?:{self._break})+")
        is_tag = tf.strings.regex_full_match(placeholders.texts, _ONLY_TAGS)
        signs = tf.where(is_break, BREAK_SIGN, tf.where(is_tag, TAG_SIGN, WORD_SIGN))
        masked = Masked(placeholders.replaced(signs), placeholders.texts, tf.zeros_like(is_tag))
        masked = masked._replace(text=tf_text.normalize_utf8(masked.text, "NFC"))
        if self._alphabet:
            masked = without_unspellable(masked, self._alphabet, self._spelling)
        return self.names.carried(masked) if self.names else masked

    def _with_edges(self, text: tf.Tensor) -> tf.Tensor:
        """Puts `EDGE` around each placeholder. Neighbours become one, unless one is a break."""
        if not self._options.protect:
            return tf.strings.regex_replace(text, f"(?:{self._break})+", rf"{EDGE}\0{EDGE}")
        prose = patterns.for_re2(f"{prose_pattern(self._spelling)}|{patterns.TOKENISED_ENTITY}")
        kept = f"{_MARKUP}|{patterns.ENTITY}" if self._options.steps_in else _MARKUP
        pattern = f"({prose})|({self._break})|({kept})|({patterns.for_re2(patterns.PLAIN_WORD)})"
        with_edges = rf"\1{_OTHER_EDGE}\2{_OTHER_EDGE}{EDGE}\3{EDGE}\4"
        text = tf.strings.regex_replace(text, pattern, with_edges)
        for edge in (_OTHER_EDGE, EDGE, _OTHER_EDGE):  # These stand around the empty groups.
            text = tf.strings.regex_replace(text, 2 * edge, "")
        return tf.strings.regex_replace(text, _OTHER_EDGE, EDGE)

    def _pieces(self, masked: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the sentences and breaks, each with the space before it, and their lines."""
        cut = tf.strings.regex_replace(masked, BREAK_SIGN, CUT + BREAK_SIGN + CUT)
        if self._options.split_sentences:
            long = (f"((?:[^ {CUT}]+ +){{{LONGEST_SENTENCE_WORDS}}}[^ {CUT}]+)( )", rf"\1{CUT}\2")
            for pattern, replacement in [*sentence_rules(self._spelling), long]:
                cut = tf.strings.regex_replace(cut, pattern, replacement)
        pieces, lines, _ = split(cut, CUT)
        kept = tf.where((pieces != "") | (tf.gather(masked, lines) == ""))[:, 0]
        return tf.gather(pieces, kept), tf.gather(lines, kept)

    def _without_edges(self, pieces: tf.Tensor) -> list[tf.Tensor]:
        """Returns the head, the body and the tail. A piece without letters is all head."""
        edges = f"(?:{GAP}|[{TAG_SIGN}{BREAK_SIGN}])+"
        head, rest = cut_off_start(pieces, edges)
        parts = tf.stack([head, *cut_off_end(rest, edges)])
        is_read = contains(pieces, r"\pL")
        if not self._options.steps_in:
            is_read |= ~contains(pieces, WORD_SIGN)
        blank = tf.fill(tf.shape(pieces), "")
        return list(tf.unstack(tf.where(is_read, parts, tf.stack([pieces, blank, blank])), 3))

    def _as_read(self, marks: Matches, firsts: tf.Tensor, placeholders: tf.Tensor) -> tf.Tensor:
        """Writes numbered marks. An opening tag's gets a space, or the next word may be copied."""
        texts, numbers = tf.gather(placeholders, firsts + marks.numbers), marks.numbers + 1
        if self.names:
            numbers += tf.where(tf.strings.regex_full_match(texts, WHOLE_NUMBER), FOR_A_NUMBER, 0)
        space = tf.where(is_opening_tag(texts), " ", "")
        return squeeze_spaces(marks.replaced("[" + tf.strings.as_string(numbers) + "]" + space))

    def _lone_quotes(self, pieces: tf.Tensor, lines: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the mark of each piece that has one end of a quotation, and whether it opens."""
        counts = count(pieces, QUOTE)
        before = tf.cumsum(counts, exclusive=True)
        opens = (before - tf.gather(before, tf.searchsorted(lines, lines))) % 2 == 0
        in_line = tf.gather(tf.math.segment_sum(counts, lines), lines)
        marks = tf.strings.regex_replace(pieces, f"[^{QUOTATION_MARKS}]+", "")
        marks = tf.where(opens, *self._quotes) if self._quotes else marks
        is_lone = (counts == 1) & (in_line % 2 == 0) & (not self._options.plain)
        return tf.where(is_lone, marks, ""), opens


def is_opening_tag(placeholders: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_full_match(placeholders, r"(?:<\w(?:[^<>]*[^<>/])?>)+")
