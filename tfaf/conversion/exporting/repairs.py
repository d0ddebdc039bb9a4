"""Makes the repairs of `translation.repairs`, and corrects made-up marks, inside a graph."""

import tensorflow as tf

from tfaf.config.search_options import SearchOptions
from tfaf.conversion.exporting.reading import Sentences
from tfaf.conversion.exporting.strings import Matches, contains, cut_off_start, is_among
from tfaf.text.spelling import BRACKETED_NUMBER, Spelling
from tfaf.text.vocabulary.tokenizers import lower
from tfaf.text.vocabulary.vocabularies import Vocabularies
from tfaf.translation import repairs

MARK = r" ?\[ ?[0-9]{1,6} ?\]"


def repaired(
    sentences: Sentences,
    typed: tf.Tensor,
    text: tf.Tensor,
    vocabularies: Vocabularies,
    options: SearchOptions,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Repairs the translations `text` of `sentences`, which are `typed` with their placeholders.

    The second result tells which of them had a made-up mark.
    """
    had_stray_marks = tf.zeros_like(sentences.in_capitals)
    text = tf.strings.regex_replace(text, r"\p{Cc}", " ")
    if options.protect:
        text, had_stray_marks = _with_marks_corrected(
            sentences.read, text, vocabularies.target.spelling
        )
    if options.repair:
        text = _without_inventions(sentences.read, text)
    for shown in (sentences.read, typed) if options.steps_in else ():
        text = _with_own_currencies(shown, text, *(e.spelling.language for e in vocabularies))
    return _with_lone_quotes(text, sentences.quote, sentences.opens_quote), had_stray_marks


def _without_inventions(read: tf.Tensor, translations: tf.Tensor) -> tf.Tensor:
    """Puts a list mark right, and keeps the source where no word was written."""
    own = cut_off_start(read, repairs.OWN_LIST_MARK)[0]
    is_label = tf.strings.regex_full_match(read, repairs.LABEL)
    unlisted = cut_off_start(translations, repairs.LIST_MARK)[1]
    unnumbered = cut_off_start(translations, f"{repairs.LIST_MARK}|[0-9]+ ")[1]
    rest = tf.where(contains(read, " "), unlisted, unnumbered)
    rest = tf.where(((own != "") | is_label) & contains(rest, r"\pL"), rest, translations)
    has_words = contains(translations, r"\pL")
    return tf.where(has_words, own + rest, tf.where(contains(read, r"\pL"), read, translations))


def _with_own_currencies(
    source: tf.Tensor,
    translations: tf.Tensor,
    source_language: str | None,
    target_language: str | None,
) -> tf.Tensor:
    """Writes the source's sign over each currency that stands in the place of a missing one."""
    has_sign = contains(source, repairs.CURRENCY_SIGN)
    due, due_signs = _currencies(tf.where(has_sign, source, ""), source_language or "en")
    written, signs = _currencies(tf.where(has_sign, translations, ""), target_language)
    is_due, is_written = due_signs != "", signs != ""
    is_missing = is_due & ~is_among(due_signs, due.rows, signs, written.rows)
    is_wrong = due.counts_of(is_due) == written.counts_of(is_written)
    is_wrong &= due.counts_of(is_missing) > 0
    own = tf.boolean_mask(due_signs, is_due & tf.gather(is_wrong, due.rows))
    places = tf.where(is_written & tf.gather(is_wrong, written.rows))
    right = tf.tensor_scatter_nd_update(signs, places, own)
    repaired = written.replaced(tf.where(right == signs, written.texts, right))
    return tf.where(has_sign, repaired, translations)


def _with_lone_quotes(translations: tf.Tensor, marks: tf.Tensor, opens: tf.Tensor) -> tf.Tensor:
    """Leaves each of `marks` that is not blank as its translation's only quotation mark."""
    is_repaired = (marks != "") & contains(translations, r"\pL")
    opening = closing = tf.where(is_repaired, translations, "")
    for first, second in zip(repairs.OPENING_REWRITES, repairs.CLOSING_REWRITES, strict=True):
        opening = tf.strings.regex_replace(opening, *first)
        closing = tf.strings.regex_replace(closing, *second)
    places = Matches.of(tf.where(opens, opening, closing), repairs.OWN_QUOTE)
    return tf.where(is_repaired, places.replaced(tf.gather(marks, places.rows)), translations)


def _with_marks_corrected(
    read: tf.Tensor, translations: tf.Tensor, spelling: Spelling
) -> tuple[tf.Tensor, tf.Tensor]:
    """Gives each mark that its source lacks the number of a dropped one, or else takes it out.

    The second result tells which sentences had such a stray mark.
    """
    due, written = Matches.of(read, MARK), Matches.of(translations, MARK)
    ours, theirs = (
        (tf.strings.regex_replace(e.texts, "[^0-9]", ""), e.rows) for e in (due, written)
    )
    is_stray, is_dropped = ~is_among(*theirs, *ours), ~is_among(*ours, *theirs)
    if spelling.bracketed_numbers:
        is_stray &= ~contains(written.texts, BRACKETED_NUMBER)
    strays, dropped = written.counts_of(is_stray), due.counts_of(is_dropped)
    rank = tf.cumsum(tf.cast(is_stray, tf.int32), exclusive=True)
    rank -= tf.gather(tf.cumsum(strays, exclusive=True), written.rows)
    has_partner = is_stray & (rank < tf.gather(dropped, written.rows))
    place = tf.gather(tf.cumsum(dropped, exclusive=True), written.rows) + rank
    partners = tf.concat([[""], tf.strings.strip(tf.boolean_mask(due.texts, is_dropped))], 0)
    partners = tf.gather(partners, tf.where(has_partner, place + 1, 0))
    stand_ins = tf.where(has_partner, cut_off_start(written.texts, " ")[0] + partners, "")
    return written.replaced(tf.where(is_stray, stand_ins, written.texts)), strays > 0


def _currencies(text: tf.Tensor, language: str | None) -> tuple[Matches, tf.Tensor]:
    """Returns a text's signs and words, and for each the sign of its currency or a blank."""
    found = Matches.of(text, repairs.SIGN_OR_WORD)
    is_sign = tf.strings.regex_full_match(found.texts, repairs.CURRENCY_SIGN)
    signs, words = tf.where(is_sign, found.texts, ""), lower(found.texts)
    for word, sign in repairs.currency_words(language).items():
        signs = tf.where(words == word, sign, signs)
    return found, signs
