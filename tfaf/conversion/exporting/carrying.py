"""Finds the words, numbers and signs that marks carry past a model, inside a graph."""

import itertools
import re
import unicodedata
from typing import NamedTuple

import tensorflow as tf

from tfaf.conversion.exporting.spelling import lower
from tfaf.conversion.exporting.strings import Matches, cut_off_end, of_previous
from tfaf.text.markup import patterns
from tfaf.text.markup.alphabet import NUMBER_SIGN, Alphabet
from tfaf.text.markup.names import (
    ONE_CAPITAL,
    SEPARATOR,
    WHOLE_NUMBER,
    Names,
    opener_pattern,
    unit_pattern,
)
from tfaf.text.markup.sentences import CUT, TAG_SIGN, WORD_SIGN, abbreviation
from tfaf.text.scripts import UNSPACED
from tfaf.text.spelling import Spelling, characters_of

BREAK_SIGN = "\x04"
SIGN = f"[{WORD_SIGN}{TAG_SIGN}{BREAK_SIGN}]"


class Masked(NamedTuple):
    """Holds lines that have a sign in place of each tag, placeholder and break."""

    text: tf.Tensor  # [lines]
    placeholders: tf.Tensor  # [signs]: the text that each stands for, which may be a tag or a break
    is_carried: tf.Tensor  # [signs]: it is no markup, but a word, a number or a sign

    def carrying(self, found: Matches, is_carried: tf.Tensor) -> "Masked":
        """Puts a sign in place of each carried match. `found` must match every old sign too."""
        is_sign = tf.strings.regex_full_match(found.texts, SIGN)
        signs, is_carried = tf.where(is_sign), is_carried & ~is_sign
        placeholders = tf.tensor_scatter_nd_update(found.texts, signs, self.placeholders)
        kinds = tf.tensor_scatter_nd_update(is_carried, signs, self.is_carried)
        places = tf.where(is_sign | is_carried)
        text = found.replaced(tf.where(is_carried, WORD_SIGN, found.texts))
        return Masked(text, tf.gather_nd(placeholders, places), tf.gather_nd(kinds, places))


def without_unspellable(masked: Masked, alphabet: Alphabet, spelling: Spelling) -> Masked:
    """Applies the alphabet's rewrites, and carries what `Alphabet.find` does."""
    text = masked.text
    for pattern, replacement in alphabet.rewrites:
        text = tf.strings.regex_replace(text, pattern, replacement)
    found = Matches.of(text, f"{SIGN}|(?:{_unspellable(alphabet, spelling)})+")
    return masked.carrying(found, tf.ones_like(found.rows, tf.bool))


class GraphNames(tf.Module):
    """Finds names as `Names.find` does. A SavedModel must hold this module for its table."""

    _UNSEEN, _KNOWN, _COPIED = range(3)

    def __init__(self, names: Names, spelling: Spelling) -> None:
        super().__init__()
        self._kinds, self._joiners, self._spelling = names.kinds, names.joiners, spelling
        words = dict.fromkeys(sorted(names.copied), self._COPIED)
        words |= dict.fromkeys(["", *sorted(names.known)], self._KNOWN)  # No table can be empty.
        rows = tf.lookup.KeyValueTensorInitializer(list(words), list(words.values()))
        self._words = tf.lookup.StaticHashTable(rows, self._UNSEEN)

    def carried(self, masked: Masked) -> Masked:
        """Puts a sign in place of each carried name and number."""
        spelling, matches = self._spelling, tf.strings.regex_full_match
        found = Matches.of(masked.text, f"{SIGN}|{unit_pattern(spelling, self._joiners).pattern}")
        words, stops = cut_off_end(found.texts, r"\.")
        is_abbreviated = (stops != "") & matches(words, abbreviation(spelling))
        opens = matches(found.texts, f"{opener_pattern(spelling)}|{BREAK_SIGN}")
        opens |= (stops != "") & ~is_abbreviated
        units = tf.where(~matches(found.texts, f"[{WORD_SIGN}{TAG_SIGN}]"))
        own_rows, own_opens = tf.gather_nd(found.rows, units), tf.gather_nd(opens, units)
        is_first = of_previous(own_opens, True) | (of_previous(own_rows, -1) != own_rows)
        is_first = tf.tensor_scatter_nd_update(opens, units, is_first)
        is_first &= matches(words, ONE_CAPITAL)

        small = lower(words, spelling)
        status = self._words.lookup(small)
        is_word = matches(words, f"{spelling.letter}{{2,}}") & ~is_abbreviated
        was_copied = status == self._COPIED
        kinds = {
            "number": matches(words, r"\p{Nd}.*"),
            "capitalised": is_word & (small != words) & (~is_first | was_copied),
            "first": is_word & is_first,
            "lower_case": is_word & ((small == words) | (is_first & ~was_copied)),
        }
        is_carried = tf.zeros_like(is_word)
        for kind in self._kinds:
            is_carried |= kinds[kind] & (status != self._KNOWN)
        return masked.carrying(found.shortened(words, stops), is_carried)


def _unspellable(alphabet: Alphabet, spelling: Spelling) -> str:
    """Returns the pattern of a word, a number or a sign that cannot be spelt."""
    every = {c for c in characters_of("(?s).") if unicodedata.category(c)[0] != "C"}
    known = sorted(map(ord, every - alphabet.unspellable(every)))
    runs = (list(run) for _, run in itertools.groupby(enumerate(known), lambda e: e[1] - e[0]))
    spellable = r"\pZ\p{Cc}\p{Cf}" + "".join(rf"\x{{{r[0][1]:x}}}-\x{{{r[-1][1]:x}}}" for r in runs)
    word = rf"{spelling.letter}*[^\PL{UNSPACED}{spellable}]{spelling.letter}*"
    signs = re.escape("".join(sorted(alphabet.unspellable(characters_of(NUMBER_SIGN)))))
    # No text has a cut yet. It stands here because a class cannot be empty.
    formula = rf"(?:{patterns.NUMBER})?[{CUT}{signs}](?:{patterns.NUMBER})?"
    before, after = rf"(?:{WHOLE_NUMBER}{SEPARATOR}?)?", rf"(?:{SEPARATOR}?{WHOLE_NUMBER})?"
    number = rf"{before}[^\P{{Nd}}{spellable}]{after}"
    return rf"{word}|{formula}|{number}|[^\pM{spellable}][\pM\x{{200d}}]*"
