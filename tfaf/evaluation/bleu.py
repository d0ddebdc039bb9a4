"""BLEU and chrF from sacrebleu, under a run's `evaluation` settings."""

import collections
import functools
import logging
import statistics
from collections.abc import Iterable, Sequence

import langcodes
import numpy as np
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.metrics.helpers import extract_all_char_ngrams

from tfaf.config import Config
from tfaf.data.parallel import HeldOut
from tfaf.evaluation import significance
from tfaf.text.scripts import HAN, UNSPACED_WORDS

logger = logging.getLogger(__name__)

# Chinese or Japanese needs a third of the letters that English does, so the Latin names in a
# technical text can outnumber them.
_UNSPACED_SHARE = 0.2
_HAN_SHARE = 0.9  # Chinese may quote some kana, but no Japanese text has so few.


class Scorer:
    """Scores translations of one held-out set, and detokenises them first if need be."""

    def __init__(self, config: Config, held_out: HeldOut) -> None:
        self._settings, self._language = config.evaluation, config.text.target_language or "en"
        self._lowercase = config.evaluation.lowercase or config.text.lowercase
        self._tokenised = config.text.tokenizer == "whitespace" and not self._settings.detokenize
        self._references = held_out.raw_references or self._finish(held_out.targets)
        fitting, named = tokenizer_for(self._references), self._settings.tokenize
        self._tokenize = fitting if named == "auto" else named
        if named == "13a" and fitting != "13a" and not self._tokenised:
            _warn_of_unspaced_text()
        self._bleu = self._metric(self._references)

    def bleu(self, translations: Sequence[str]) -> float:
        return float(self._bleu.corpus_score(self._finish(translations), None).score)

    def chrf(self, translations: Sequence[str], word_order: int = 0) -> float:
        """Returns chrF, or with a `word_order` of 2 chrF++."""
        chrf = CHRF(word_order=word_order, lowercase=self._lowercase)
        return float(chrf.corpus_score(self._finish(translations), [self._references]).score)

    @property
    def signature(self) -> str:
        """Returns sacrebleu's signature of BLEU, with what tfaf normalises as it reads text."""
        return f"{self._bleu.get_signature()}|normalised:nfc+spaces"

    @property
    def chrf_signature(self) -> str:
        return str(CHRF(lowercase=self._lowercase, references=[self._references]).get_signature())

    @property
    def tokenised(self) -> bool:
        """Tells whether text is scored in the corpus's own tokenisation, which raises scores."""
        return self._tokenised or self._settings.tokenize == "none"

    def counts(self, translations: Sequence[str], metric: str = "bleu") -> significance.Counts:
        """Returns what each sentence adds to `bleu` or to `chrf`, `[sentences, counts]`."""
        pairs = zip(self._finish(translations), self._references, strict=True)
        if metric == "chrf":
            return np.array([self._chrf_counts(*pair) for pair in pairs], np.float64)
        scores = (self._bleu.corpus_score([own], [[reference]]) for own, reference in pairs)
        return np.array([[s.sys_len, s.ref_len, *s.counts, *s.totals] for s in scores], np.float64)

    def tokens(self, translations: Sequence[str]) -> list[list[str]]:
        """Splits each line into tokens as BLEU does."""
        return self._split(self._finish(translations))

    @functools.cached_property
    def reference_tokens(self) -> list[list[str]]:
        return self._split(self._references)

    def pairwise_bleu(self, samples: Sequence[Sequence[str]]) -> float:
        """Returns the mean BLEU over all ordered pairs of sampled translations of the whole set."""
        finished = [self._finish(sample) for sample in samples]
        return statistics.fmean(
            metric.corpus_score(hypothesis, None).score
            for index, metric in enumerate(map(self._metric, finished))
            for hypothesis in finished[:index] + finished[index + 1 :]
        )

    def p_value(self, control: Sequence[str], system: Sequence[str], metric: str = "bleu") -> float:
        """Returns how often equally good systems would differ by as much, either way."""
        return significance.p_value(self.counts(control, metric), self.counts(system, metric))

    def _chrf_counts(self, translation: str, reference: str) -> list[int]:
        texts = (each.lower() if self._lowercase else each for each in (translation, reference))
        counts = []
        for own, due in zip(
            *(extract_all_char_ngrams(e, CHRF.CHAR_ORDER) for e in texts), strict=True
        ):
            counts += [own.total() if due else 0, due.total(), (own & due).total()]
        return counts

    def _metric(self, references: Sequence[str]) -> BLEU:
        # `force` silences the advice about tokenised text, which `tokenised` reports instead.
        return BLEU(self._lowercase, True, self._tokenize, references=[references])

    def _split(self, lines: Sequence[str]) -> list[list[str]]:
        cased = (line.lower() if self._lowercase else line for line in lines)
        return [self._bleu.tokenizer(line.rstrip()).split() for line in cased]

    def _finish(self, lines: Sequence[str]) -> Sequence[str]:
        if self._settings.detokenize is None:
            return list(lines)
        from sacremoses import MosesDetokenizer  # Slow to import, and seldom needed.

        moses = MosesDetokenizer(langcodes.get(self._language).language)
        return [moses.detokenize(line.split()) for line in lines]


def tokenizer_for(lines: Iterable[str]) -> str:
    """Returns `zh` for Chinese, `char` for other scripts without spaces, and `13a` for the rest."""
    letters = collections.Counter(filter(str.isalpha, "".join(lines)))
    han, unspaced = (
        sum(count for letter, count in letters.items() if script.match(letter))
        for script in (HAN, UNSPACED_WORDS)
    )
    if unspaced <= _UNSPACED_SHARE * letters.total():
        return "13a"
    return "zh" if han > _HAN_SHARE * unspaced else "char"


@functools.cache  # Training scores after every epoch, and once is enough.
def _warn_of_unspaced_text() -> None:
    logger.warning(
        "The references are in a script without spaces, which 13a cannot split into words, so "
        "BLEU will stay near 0. Add --set=evaluation.tokenize=auto."
    )
