"""Finds the ends of sentences, by rewriting rules that Python and a SavedModel both apply."""

import functools
import itertools
import logging

import regex

from tfaf.text.readers.languages import language_by_code
from tfaf.text.readers.lines import clean
from tfaf.text.scripts import UNSPACED_SENTENCES

logger = logging.getLogger(__name__)

DEFAULT_LANGUAGE = "en"
# Clean text has no control characters, so these can stand for a cut, a placeholder and a tag.
CUT, WORD_SIGN, TAG_SIGN = "\x01", "\x02", "\x03"
GAP = "[ \t\u00a0\u2000-\u200a\u202f\u3000]"  # What may be put back between two sentences.
QUOTES = '"“”„«»「」『』()'
# Text whose last letter or sign is Chinese or Japanese has no space after it.
UNSPACED_END = rf"{UNSPACED_SENTENCES.pattern}[^\p{{L}}\p{{N}}]*$"

_CLOSER = rf"""["'”’“«»)\]{TAG_SIGN}]"""
_SPACED_CLOSER = f'(?:{GAP}»| "| &quot;)'  # In French, and in tokenised text.
_OPENER = rf"""["'“‘„«»(\[¿¡「『{TAG_SIGN}]"""
_UNSPACED_CLOSERS = f'”’"」』）{TAG_SIGN}'
_MORE_ABBREVIATIONS = {"en": ["Jr", "Mt", "Ft", "Sept", "approx", "cf"]}
_ENGLISH_OPENINGS = "A|And|But|He|I|It|She|So|That|The|Then|There|They|This|We|You"


def language_code(given: str | None) -> str:
    """Returns `de` for `de`, `DE`, `de-AT` or `deu_Latn`, and English if no code is given."""
    if language := language_by_code(given or DEFAULT_LANGUAGE):
        return language.code
    logger.warning(f"{given} is not a code such as de, so English rules split the sentences")
    return DEFAULT_LANGUAGE


def sentence_rules(language: str) -> list[tuple[str, str]]:
    """Returns patterns and replacements that, applied in order, put `CUT` after each sentence.

    They use only what the `regex` package and RE2 read alike.
    """
    start = rf"(?:{_OPENER}|[«–—-]{GAP})*[\p{{Lu}}\p{{Lt}}\p{{Lo}}\p{{N}}{WORD_SIGN}]"
    new_word = rf"(?:^|{GAP}|{_OPENER}|[{CUT}/-])"
    abbreviation = "|".join([*_abbreviations(language), r"\p{Lu}", r"\p{L}(?:\.\p{L})+"])
    cut = rf"\1{CUT}\2"
    return [
        (rf"([.!?…؟۔।॥։።]{_CLOSER}*{_SPACED_CLOSER}?)({GAP}+{start})", cut),
        (rf"([。！？][{_UNSPACED_CLOSERS}]*)([^。！？{_UNSPACED_CLOSERS}])", cut),
        (r"([^ .] \.)( \p{Ll})", cut),  # Tokenised text may have no capitals.
        (rf"({new_word}(?:{abbreviation})\.){CUT}", r"\1"),
        (rf"({new_word}\p{{L}}{{1,4}}\.){CUT}({GAP}+\p{{N}})", r"\1\2"),  # Fig. 3, No. 5
        (rf"(\p{{L}}\.\p{{L}}\.)({GAP}+(?:{_ENGLISH_OPENINGS}) )", cut),  # …the U.S. We…
    ]


def sentences_of(line: str, language: str = DEFAULT_LANGUAGE) -> list[str]:
    """Splits a line. Each sentence keeps the space that follows it, and a blank is one sentence."""
    line = marked = clean(line)
    if regex.search(r"[.!?…؟۔।॥։።。！？].", line):  # Most lines are spared the rules.
        for pattern, replacement in _compiled_rules(language):
            marked = pattern.sub(replacement, marked)
    return marked.replace(f"{CUT} ", f" {CUT}").split(CUT)


def inside_lone_quote(sentence: str) -> tuple[int, int]:
    """Returns the sentence's start and end, less a lone quotation mark at its edge."""
    edge = f"{QUOTES} "
    if sum(map(sentence.count, QUOTES)) == 1 and sentence.strip(edge):
        return len(sentence) - len(sentence.lstrip(edge)), len(sentence.rstrip(edge))
    return 0, len(sentence)


def space_after(sentence: str, tokenised: bool, typed: str = "") -> str:
    """Returns the space to put after a translated sentence, where the source had `typed`."""
    return "" if regex.search(UNSPACED_END, sentence) and not tokenised else typed or " "


@functools.cache
def _compiled_rules(language: str) -> list[tuple["regex.Pattern[str]", str]]:
    return [(regex.compile(pattern), new) for pattern, new in sentence_rules(language)]


def _abbreviations(language: str) -> list[str]:
    """Returns the Moses toolkit's list as patterns. A language without one gets English's."""
    from sacremoses.corpus import NonbreakingPrefixes  # Slow to import.

    listed = itertools.chain(
        NonbreakingPrefixes().words(language), _MORE_ABBREVIATIONS.get(language, ())
    )
    return [regex.escape(word) for word in listed if "#" not in word]
