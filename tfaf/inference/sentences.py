"""Splits a line into sentences, and says how their translations are joined again."""

import itertools
import logging
import re
from collections.abc import Iterator, Sequence

import sentencex

from tfaf.engines.options import SearchOptions
from tfaf.engines.results import Hypothesis
from tfaf.readers.lines import clean
from tfaf.scripts import UNSPACED_SENTENCES

logger = logging.getLogger(__name__)

DEFAULT_LANGUAGE = "en"
# The languages for which sentencex has rules, which it finds only by their two-letter codes.
_SHORT_CODES = {
    "amh": "am", "ara": "ar", "arb": "ar", "ben": "bn", "bul": "bg", "cat": "ca", "dan": "da",
    "deu": "de", "dut": "nl", "ell": "el", "eng": "en", "fin": "fi", "fra": "fr", "fre": "fr",
    "ger": "de", "guj": "gu", "hin": "hi", "hye": "hy", "ita": "it", "jpn": "ja", "kan": "kn",
    "kaz": "kk", "mal": "ml", "mar": "mr", "mya": "my", "nld": "nl", "pan": "pa", "pol": "pl",
    "por": "pt", "rus": "ru", "slk": "sk", "spa": "es", "tam": "ta", "tel": "te", "ukr": "uk",
}  # fmt: skip
_QUOTES = '"“”„«»「」『』()'
_WITHOUT_QUOTES = str.maketrans(dict.fromkeys(_QUOTES, " "))
_OPENING_QUOTE = re.compile(r'(?:(?<=\s)["«»]|[“„(「『]|« )+$')
_MARK = re.compile(r"\[(\d+)\]")


def language_code(given: str | None) -> str:
    """`de` for `de`, `DE`, `de-AT` or `deu_Latn`. English if none is given."""
    code = re.split("[-_]", (given or DEFAULT_LANGUAGE).strip().lower())[0]
    if not re.fullmatch("[a-z]{2,3}", code):
        logger.warning(f"{given} is not a code such as de, so English rules split the sentences")
        return DEFAULT_LANGUAGE
    return _SHORT_CODES.get(code, code)


def sentences_of(line: str, language: str = DEFAULT_LANGUAGE) -> list[str]:
    """Each keeps the space that follows it. A blank line is one blank sentence."""
    line = clean(line)
    # sentencex takes [1] for a footnote to the sentence before, where we have a placeholder.
    plain = _MARK.sub(lambda mark: f"X{mark[1]}x", line)
    cuts = _sentence_starts(plain, language)
    sentences: list[str] = []
    for start, end in itertools.pairwise(sorted({0, *cuts, len(line)})):
        # Punctuation by itself is no sentence: a model would make one up for it.
        if sentences and not (_has_words(line[start:end]) and _has_words(sentences[-1])):
            sentences[-1] += line[start:end]
        else:
            sentences.append(line[start:end])
    return sentences or [""]


def inside_lone_quote(sentence: str) -> tuple[int, int]:
    """Its start and end, less a quotation mark at its edge whose partner is in another sentence."""
    if sum(map(sentence.count, _QUOTES)) == 1 and _has_words(sentence):
        edges = f"{_QUOTES} "
        return len(sentence) - len(sentence.lstrip(edges)), len(sentence.rstrip(edges))
    return 0, len(sentence)


def best_choices(
    found: Sequence[Sequence[Hypothesis]], options: SearchOptions
) -> list[tuple[int, ...]]:
    """The line's hypotheses, each as the number of one hypothesis for each of its sentences."""
    if options.sample or len(found) == 1:
        return [(number,) * len(found) for number in range(min(map(len, found)))]
    best: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    for hypotheses in found:
        longer = [
            (rank + options.rank(each.score, len(each.ids)), (*numbers, number))
            for (rank, numbers), (number, each) in itertools.product(best, enumerate(hypotheses))
        ]
        best = sorted(longer, key=lambda choice: -choice[0])[: options.n_best]
    return [numbers for _, numbers in best]


def space_after(sentence: str, tokenised: bool) -> str:
    """Chinese and Japanese have none, unless they are tokenised."""
    # Quotes and ASCII punctuation belong to no script, so the last other character decides.
    telling = (c for c in reversed(sentence) if c.isalnum() or UNSPACED_SENTENCES.match(c))
    return "" if UNSPACED_SENTENCES.match(next(telling, "")) and not tokenised else " "


def _sentence_starts(text: str, language: str) -> Iterator[int]:
    """sentencex never splits inside quotation marks or brackets, so it also sees them blanked."""
    blanked = text.translate(_WITHOUT_QUOTES)
    for shown in {text, blanked}:
        for cut in itertools.accumulate(map(len, sentencex.segment(language, shown))):
            gap, start = len(blanked[:cut].rstrip()), len(text) - len(blanked[cut:].lstrip())
            continues = shown != text and text[start : start + 1].islower()  # "Why?" he asked.
            if start < len(text) and not continues:
                opening = _OPENING_QUOTE.search(text, gap, start)
                yield opening.start() if opening else start


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))
