"""Masks lines and cuts them into sentences, inside a graph."""

import itertools
import unicodedata
from typing import NamedTuple

import tensorflow as tf

from tfaf.conversion.exporting.names import GraphNames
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
from tfaf.text.markup.masking import Protection
from tfaf.text.markup.names import FOR_A_NUMBER
from tfaf.text.markup.sentences import CUT, GAP, QUOTES, TAG_SIGN, WORD_SIGN, sentence_rules
from tfaf.text.markup.spelling import Spelling
from tfaf.text.vocabulary.tokenizers import Tokenizer, lower, squeeze_spaces

BREAK_SIGN, _OTHER_EDGE = "\x04", "\x06"
SIGN = f"[{WORD_SIGN}{TAG_SIGN}{BREAK_SIGN}]"
LONGEST_SENTENCE_WORDS = 100  # A longer sentence is cut at a space.

_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f]"
_EMOJI = r"[☀-➿\x{1f000}-\x{1faff}][☀-➿\x{1f000}-\x{1faff}\x{200d}\x{fe0f}]*|\d\x{fe0f}?\x{20e3}"
_LAST_SPELLABLE = 0x1FFFF


def _elements(names: tuple[str, ...]) -> str:
    return "|".join(rf"(?is:<{name}(?:\s[^<>]*[^<>/])?>.*?</{name}>)" for name in names)


_COMMENT = f"(?s:{patterns.for_re2(patterns.COMMENT)})"
_HIDDEN = f"{_COMMENT}|{_elements(patterns.HIDDEN_ELEMENTS)}"
_ONLY_TAGS = f"(?:{_HIDDEN}|<[^<>]*[^<>/]>)+"
_BLOCK_TAG = rf"(?i:</?(?:{patterns.BLOCK_NAME}|br){patterns.for_re2(patterns.ATTRIBUTES)}>)"
_MARKUP = "|".join(
    [
        _HIDDEN,
        _elements(patterns.CODE_ELEMENTS),
        rf"<\w[^<>]*(?:{patterns.UNTRANSLATED})[^<>]*>[^<]*</[^<>]*>",
        patterns.for_re2(f"{patterns.TAG}|{patterns.PLACEHOLDER}"),
        rf"{_EMOJI}|\[ ?\d+ ?\]",  # A line's own "[1]" must not be taken for a mark.
    ]
)


class Sentences(NamedTuple):
    """Holds all lines' pieces in order, in tensors `[pieces]`. A break is a piece by itself.

    `head` and `tail` are copied, and have a sign in place of each item. `read` has a mark.
    """

    lines: tf.Tensor  # The row of each piece's line.
    head: tf.Tensor
    read: tf.Tensor
    tail: tf.Tensor
    in_capitals: tf.Tensor  # It is typed in capitals and read in small letters.
    marks: tf.Tensor  # How many items `read` has.
    first_item: tf.Tensor  # The place among all items of the first one in `head`.


class Read(NamedTuple):
    sentences: Sentences
    items: tf.Tensor  # The text of every tag, placeholder and break.
    masked: tf.Tensor  # [lines], with signs


class GraphReader:
    """Reads lines as `translation.reading.Reader` does, as far as RE2 and string operations can."""

    def __init__(
        self, source: Tokenizer, protection: Protection | None, language: str | None
    ) -> None:
        self._source, self._protection, self._language = source, protection, language
        self._spares_the_model = bool(protection and not protection.plain)
        breaks = [patterns.LINE_BREAK, *([_BLOCK_TAG] if protection else [])]
        breaks += [patterns.ALTERNATIVES] if self._spares_the_model else []
        names = protection.names if protection else None
        self.names = names and GraphNames(names)
        self._break = rf"[\s\pZ]*(?:{'|'.join(breaks)})[\s\pZ]*"

    def read(self, text: tf.Tensor) -> Read:
        """Cuts strings `[lines]` into the sentences that the model reads, and what is copied."""
        text = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8")
        text = tf.strings.regex_replace(text, _CONTROL, " ")
        text = tf.strings.regex_replace(text, r"^[\s\pZ\x{feff}]+|[\s\pZ]+$", "")
        items = Matches.between_edges(self._with_edges(text))
        is_break = tf.strings.regex_full_match(items.texts, f"(?:{self._break})+")
        is_tag = tf.strings.regex_full_match(items.texts, _ONLY_TAGS)
        masked = items.replaced(
            tf.where(is_break, BREAK_SIGN, tf.where(is_tag, TAG_SIGN, WORD_SIGN))
        )
        pieces, lines = self._pieces(masked)
        head, body, tail = self._without_edges(pieces)
        marks = Matches.of(body, SIGN)
        first_item = tf.cumsum(count(pieces, SIGN), exclusive=True)
        in_body = tf.gather(first_item + count(head, SIGN), marks.rows)
        read = self._as_read(marks, in_body, items.texts)
        small = self._in_small_letters(read) if self._spares_the_model else read
        in_capitals = (small != read) & ~contains(read, r"\p{Ll}")
        sentences = Sentences(lines, head, small, tail, in_capitals, marks.counts, first_item)
        return Read(sentences, items.texts, masked)

    def _with_edges(self, text: tf.Tensor) -> tf.Tensor:
        """Puts `EDGE` around each item. Neighbours become one item, unless one is a break."""
        if not self._protection:
            return tf.strings.regex_replace(text, f"(?:{self._break})+", rf"{EDGE}\0{EDGE}")
        prose, kept = r"[^\s\S]", _MARKUP
        if self._spares_the_model:
            prose = patterns.for_re2(f"{patterns.PROSE}|{patterns.TOKENISED_ENTITY}")
            kept = f"{patterns.for_re2(patterns.TOKEN)}|{kept}|{patterns.ENTITY}"
        pattern = f"({prose})|({self._break})|({kept})|({patterns.for_re2(patterns.PLAIN_WORD)})"
        with_edges = rf"\1{_OTHER_EDGE}\2{_OTHER_EDGE}{EDGE}\3{EDGE}\4"
        text = _marked(text, pattern, with_edges, [_OTHER_EDGE, EDGE, _OTHER_EDGE])
        if spelling := self._protection.spelling:
            pattern = f"({EDGE}[^{EDGE}]*{EDGE})|((?:{_carried(spelling)})+)"
            text = _marked(text, pattern, rf"\1{_OTHER_EDGE}\2{_OTHER_EDGE}", [_OTHER_EDGE])
        return self.names.with_edges(text) if self.names else text

    def _pieces(self, masked: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the sentences and breaks, each with the space before it, and their lines."""
        cut = tf.strings.regex_replace(masked, BREAK_SIGN, CUT + BREAK_SIGN + CUT)
        if self._language:
            long = (f"((?:[^ {CUT}]+ +){{{LONGEST_SENTENCE_WORDS}}}[^ {CUT}]+)( )", rf"\1{CUT}\2")
            for pattern, replacement in [*sentence_rules(self._language), long]:
                cut = tf.strings.regex_replace(cut, pattern, replacement)
        pieces, lines, _ = split(cut, CUT)
        kept = tf.where((pieces != "") | (tf.gather(masked, lines) == ""))[:, 0]
        return tf.gather(pieces, kept), tf.gather(lines, kept)

    def _without_edges(self, pieces: tf.Tensor) -> list[tf.Tensor]:
        """Returns the head, the body and the tail. A piece without letters is all head."""

        def cut(edge: str) -> list[tf.Tensor]:
            head, rest = cut_off_start(pieces, f"(?:{edge})+")
            return [head, *cut_off_end(rest, f"(?:{edge})+")]

        edge = f"{GAP}|[{TAG_SIGN}{BREAK_SIGN}]"
        parts = tf.stack(cut(edge))
        if self._language:
            has_lone_quote = count(pieces, f"[{QUOTES}]") == 1
            parts = tf.where(has_lone_quote, tf.stack(cut(f"{edge}|[{QUOTES}]")), parts)
        is_read = contains(pieces, r"\pL")
        if not self._spares_the_model:
            is_read |= ~contains(pieces, WORD_SIGN)
        blank = tf.fill(tf.shape(pieces), "")
        return list(tf.unstack(tf.where(is_read, parts, tf.stack([pieces, blank, blank])), 3))

    def _as_read(self, marks: Matches, first_items: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """Writes numbered marks. An opening tag's gets a space, or the next word may be copied."""
        items, numbers = tf.gather(items, first_items + marks.numbers), marks.numbers + 1
        if self.names:
            numbers += tf.where(tf.strings.regex_full_match(items, "[0-9]+"), FOR_A_NUMBER, 0)
        space = tf.where(is_opening_tag(items), " ", "")
        read = marks.replaced("[" + tf.strings.as_string(numbers) + "]" + space)
        if self._protection and self._protection.spelling:
            for own, plain in self._protection.spelling.replacements.items():
                read = tf.strings.regex_replace(read, own, plain)
        return squeeze_spaces(read)

    def _in_small_letters(self, read: tf.Tensor) -> tf.Tensor:
        """Lowers each run of words in capitals that has fewer tokens in small letters."""
        run = rf"(^|[^\pL\pN])({patterns.RUN_OF_CAPITALS}|^\p{{Lu}}+$)($|[^\pL\pN])"
        runs = Matches.between_edges(tf.strings.regex_replace(read, run, rf"\1{EDGE}\2{EDGE}\3"))
        small = tf.strings.regex_replace(lower(runs.texts), r"(^| )i( |'|$)", r"\1I\2")
        typed_size, small_size = (self._source.encode(e).row_lengths() for e in (runs.texts, small))
        is_lowered = contains(runs.texts, r"\pL{4}") & (small_size < typed_size)
        lowered = runs.replaced(tf.where(is_lowered, small, runs.texts))
        first_letter = r"\PL*\pL"
        return cut_off_start(read, first_letter)[0] + cut_off_start(lowered, first_letter)[1]


def is_opening_tag(items: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_full_match(items, r"(?:<\w(?:[^<>]*[^<>/])?>)+")


def _marked(text: tf.Tensor, pattern: str, replacement: str, edges: list[str]) -> tf.Tensor:
    """Puts edges around a pattern's groups, and takes away those around an empty group."""
    text = tf.strings.regex_replace(text, pattern, replacement)
    for edge in edges:
        text = tf.strings.regex_replace(text, 2 * edge, "")
    return tf.strings.regex_replace(text, _OTHER_EDGE, EDGE)


def _carried(spelling: Spelling) -> str:
    """Returns the pattern of a currency sign, and of a word or sign that cannot be spelt."""
    every = {c for c in map(chr, range(_LAST_SPELLABLE + 1)) if unicodedata.category(c)[0] != "C"}
    known = sorted(map(ord, every - spelling.unspellable(every) | set(spelling.replacements)))
    runs = (list(run) for _, run in itertools.groupby(enumerate(known), lambda e: e[1] - e[0]))
    spellable = r"\pZ\p{Cc}\p{Cf}" + "".join(rf"\x{{{r[0][1]:x}}}-\x{{{r[-1][1]:x}}}" for r in runs)
    word = rf"{patterns.LETTER}*[^\PL{patterns.UNSPACED}{spellable}]{patterns.LETTER}*"
    formula = rf"(?:{patterns.NUMBER})?[^\P{{Sm}}{spellable}](?:{patterns.NUMBER})?"
    number = rf"[0-9]*[^\D{spellable}][0-9]*"
    return rf"{patterns.CURRENCY_SIGN}|{word}|{formula}|{number}|[^\pM{spellable}][\pM\x{{200d}}]*"
