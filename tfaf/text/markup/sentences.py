"""Finds the ends of sentences, by rewriting rules that Python and a SavedModel both apply."""

import functools
import re

import regex

from tfaf.text.scripts import UNSPACED_SENTENCES
from tfaf.text.spelling import Spelling, characters_of

# Clean text has no control characters, so these can stand for a cut, a placeholder and a tag.
CUT, WORD_SIGN, TAG_SIGN = "\x01", "\x02", "\x03"
GAP = "[ \t\u00a0\u2000-\u200a\u202f\u3000]"  # What may be put back between two sentences.
# Text whose last letter or sign is Chinese or Japanese has no space after it.
UNSPACED_END = rf"{UNSPACED_SENTENCES.pattern}[^\p{{L}}\p{{N}}]*$"

_CLOSER = rf"""["'”’“«»)\]{TAG_SIGN}]"""
_SPACED_CLOSER = f'(?:{GAP}»| "| &quot;)'  # In French, and in tokenised text.
_OPENER = rf"""["'“‘„«»(\[¿¡「『{TAG_SIGN}]"""
_UNSPACED_CLOSERS = f'”’"»」』）){TAG_SIGN}'
_LANGUAGE_ENDS = {"el": [";"]}  # The CLDR's one addition to Unicode's sentence terminals.
_MORE_ABBREVIATIONS = {"en": "al approx cf Co Ft Inc Jr Ltd Mt Sept"}
_ENGLISH_OPENINGS = "A|And|But|He|I|It|She|So|That|The|Then|There|They|This|We|You"


@functools.cache
def sentence_end(spelling: Spelling) -> str:
    """Returns the pattern of a sign that ends a sentence."""
    own = [*spelling.sentence_ends, *_LANGUAGE_ENDS.get(spelling.language or "", ())]
    terminals = characters_of(r"\p{Sentence_Terminal}")
    return f"(?:{'|'.join([*map(re.escape, own), f'[…{terminals}]'])})"


@functools.cache
def abbreviation(spelling: Spelling) -> str:
    """Returns the pattern of a word whose full stop ends no sentence.

    The learned ones join the Moses toolkit's list for the language, or else its English list.
    """
    from sacremoses.corpus import NonbreakingPrefixes  # Slow to import.

    language = spelling.language or "en"
    listed = [word for word in NonbreakingPrefixes().words(language) if "#" not in word]
    listed += [*_MORE_ABBREVIATIONS.get(language, "").split(), *spelling.abbreviations]
    return "|".join([*map(re.escape, listed), r"\p{Lu}", r"\p{L}(?:\.\p{L})+"])


def sentence_rules(spelling: Spelling) -> list[tuple[str, str]]:
    """Returns patterns and replacements that, applied in order, put `CUT` after each sentence.

    They use only what the `regex` package and RE2 read alike.
    """
    # Georgian has small letters, but starts its sentences with them.
    caseless = r"\p{Lo}" + characters_of(r"(?=\p{Ll})\p{Sentence_Break=OLetter}")
    caseless += "" if spelling.capitals else r"\p{Ll}"
    openers = rf"(?:{_OPENER}|[«–—\p{{Lm}}{re.escape(spelling.letters)}-]{GAP}?)*"
    start = rf"{openers}[\p{{Lu}}\p{{Lt}}\p{{N}}{caseless}{WORD_SIGN}]"
    # Unlike a full stop, these signs have no other use, so they need no space after them.
    sure = characters_of(r"(?![!?])\p{Sentence_Break=STerm}")
    new_word = rf"(?:^|{GAP}|{_OPENER}|[{CUT}/-])"
    cut = rf"\1{CUT}\2"
    return [
        (rf"({sentence_end(spelling)}{_CLOSER}*{_SPACED_CLOSER}?)({GAP}+{start})", cut),
        (rf"([{sure}][{_UNSPACED_CLOSERS}]*)([\p{{L}}\p{{N}}\p{{Ps}}“‘{WORD_SIGN}])", cut),
        (r"([^ .] \.)( \p{Ll})", cut),  # Tokenised text may have no capitals.
        (rf"({new_word}(?:{abbreviation(spelling)})\.){CUT}", r"\1"),
        (rf"({new_word}\p{{L}}{{1,4}}\.){CUT}({GAP}+\p{{N}})", r"\1\2"),  # Fig. 3, No. 5
        (rf"({new_word}\p{{Ll}}{{1,4}}\.){CUT}({GAP}+\(\p{{N}})", r"\1\2"),  # 5 ft. (1.5 m)
        (rf"([!?؟]{_CLOSER}+){CUT}({GAP}+[{caseless}])", r"\1\2"),  # “Why?” he asked.
        (rf"(\p{{L}}\.\p{{L}}\.)({GAP}+(?:{_ENGLISH_OPENINGS}) )", cut),  # …the U.S. We…
    ]


def sentences_of(line: str, spelling: Spelling) -> list[str]:
    """Splits a clean line. A sentence keeps the space after it, and a blank is one sentence."""
    may_have_several, rules = _compiled_rules(spelling)
    if may_have_several.search(line):  # Most lines are spared the rules.
        for pattern, replacement in rules:
            line = pattern.sub(replacement, line)
    return line.replace(f"{CUT} ", f" {CUT}").split(CUT)


def space_after(sentence: str, tokenised: bool, typed: str = "") -> str:
    """Returns the space to put after a translated sentence, where the source had `typed`."""
    return "" if regex.search(UNSPACED_END, sentence) and not tokenised else typed or " "


@functools.cache
def _compiled_rules(
    spelling: Spelling,
) -> tuple["regex.Pattern[str]", list[tuple["regex.Pattern[str]", str]]]:
    rules = [(regex.compile(pattern), new) for pattern, new in sentence_rules(spelling)]
    return regex.compile(f"{sentence_end(spelling)}."), rules
