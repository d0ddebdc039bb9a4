"""Letter case and digits inside a graph, as `Spelling` and `text.capitals` have them outside."""

import re
from typing import NamedTuple

import tensorflow as tf

from tfaf.conversion.exporting.strings import EDGE, Matches, contains, cut_off_start
from tfaf.text.capitals import CAPITAL_WORD, LONG_WORD, RUN_OF_CAPITALS, UNKNOWN_COST
from tfaf.text.spelling import ASCII_DIGITS, Spelling, characters_of
from tfaf.text.tokens import UNKNOWN_ID
from tfaf.text.vocabulary import tokenizers
from tfaf.text.vocabulary.characters import commonest_words


class Cased(NamedTuple):
    """Holds sentences `[sentences]` in the letter case in which a model reads them."""

    text: tf.Tensor
    with_acronyms: tf.Tensor


def lower(text: tf.Tensor, spelling: Spelling) -> tf.Tensor:
    if spelling.has_dotless_i:
        text = tf.strings.regex_replace(text, "I", "ı")
    return tokenizers.lower(tf.strings.regex_replace(text, "İ", "i"))


def upper(text: tf.Tensor, spelling: Spelling) -> tf.Tensor:
    if spelling.has_dotless_i:
        text = tf.strings.regex_replace(text, "i", "İ")
    # ASCII goes first, since the Unicode operation follows the locale.
    return tf.strings.upper(tf.strings.upper(text), encoding="utf-8")


def in_digits(text: tf.Tensor, digits: str = ASCII_DIGITS) -> tf.Tensor:
    """Writes the digits of every script as these ten."""
    for value, digit in enumerate(digits):
        others = [
            each for each in characters_of(r"\p{Nd}") if each.isdecimal() and int(each) == value
        ]
        text = tf.strings.regex_replace(text, f"[{''.join(others)}]", digit)
    return text


def adapted(copied: tf.Tensor, spelling: Spelling) -> tf.Tensor:
    """Writes names and numbers of the other side in this side's digits and letter case."""
    copied = in_digits(copied, spelling.digits)
    return copied if spelling.capitals else lower(copied, spelling)


def in_learnt_case(text: tf.Tensor, tokenizer: tokenizers.Tokenizer) -> Cased:
    """Lowers each stretch in capitals, except for words that have fewer tokens as they are."""
    spelling = tokenizer.vocabulary.spelling
    if not spelling.capitals:
        return Cased(*[lower(text, spelling)] * 2)
    if tokenizer.lowercase:
        return Cased(text, text)
    run = rf"(^|[^\pL\pM])({RUN_OF_CAPITALS})($|[^\pL\pM])"
    with_edges = tf.strings.regex_replace(text, run, rf"\1{EDGE}\2{EDGE}\3")
    runs = Matches.between_edges(tf.where(in_capitals(text), EDGE + text + EDGE, with_edges))
    words = Matches.of(runs.texts, CAPITAL_WORD)
    small, capital = lower(words.texts, spelling), cut_off_start(words.texts, ".")[0]
    forms = [small, capital + cut_off_start(small, ".")[1], words.texts]
    costs = tf.stack([_cost(tokenizer.encode(form)) for form in forms], axis=1)
    # The first form with the least cost.
    choice = tf.argmin(len(forms) * costs + tf.range(len(forms)), axis=1)
    best = tf.gather(tf.stack(forms, axis=1), choice, batch_dims=1)
    common = "|".join(map(re.escape, commonest_words(tokenizer.vocabulary)))
    may_be_acronym = costs[:, -1] == tf.reduce_min(costs, axis=1)
    may_be_acronym &= ~tf.strings.regex_full_match(small, common)
    is_ordinary = contains(words.texts, LONG_WORD) & (2 * tf.reduce_min(costs, 1) <= costs[:, -1])
    has_ordinary_word = contains(words.replaced(tf.where(is_ordinary, "a", "")), "a")

    def with_words(own: tf.Tensor) -> tf.Tensor:
        changed, first_letter = words.replaced(own), r"\PL*\pL"
        in_a_line = runs.replaced(tf.where(has_ordinary_word, changed, runs.texts))
        lowered = tf.where(in_capitals(text), runs.replaced(changed), in_a_line)
        return cut_off_start(text, first_letter)[0] + cut_off_start(lowered, first_letter)[1]

    return Cased(with_words(best), with_words(tf.where(may_be_acronym, words.texts, best)))


def in_capitals(text: tf.Tensor) -> tf.Tensor:
    return contains(text, LONG_WORD) & ~contains(text, r"[\p{Ll}\p{Lo}]")


def _cost(ids: tf.RaggedTensor) -> tf.Tensor:
    return tf.reduce_sum(tf.ragged.map_flat_values(_token_cost, ids), axis=1)


def _token_cost(ids: tf.Tensor) -> tf.Tensor:
    return tf.where(ids == UNKNOWN_ID, UNKNOWN_COST, 1)
