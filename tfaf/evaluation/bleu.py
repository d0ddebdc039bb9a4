"""BLEU and chrF from sacrebleu, under a run's `evaluation` settings."""

import itertools
import statistics
from collections.abc import Sequence

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.significance import PairedTest

from tfaf.config import Config
from tfaf.text.corpus import HeldOut


class Scorer:
    """Scores translations of one held-out set. They are passed as the model writes them."""

    def __init__(self, config: Config, held_out: HeldOut) -> None:
        self._settings = config.evaluation
        self._lowercase = config.evaluation.lowercase or config.text.lowercase
        self._tokenised = config.text.tokenizer == "whitespace" and not self._settings.detokenize
        self._references = held_out.raw_references or self._finish(held_out.targets)
        self._bleu = self._metric(self._references)

    def bleu(self, translations: Sequence[str]) -> float:
        return float(self._bleu.corpus_score(self._finish(translations), None).score)

    def chrf(self, translations: Sequence[str]) -> float:
        chrf = CHRF(lowercase=self._lowercase)
        return float(chrf.corpus_score(self._finish(translations), [self._references]).score)

    @property
    def signature(self) -> str:
        return str(self._bleu.get_signature())

    @property
    def tokenised(self) -> bool:
        """Such scores depend on the corpus's tokenisation, and are higher than on plain text."""
        return self._tokenised or self._settings.tokenize == "none"

    def pairwise_bleu(self, samples: Sequence[Sequence[str]]) -> float:
        """The mean BLEU over all ordered pairs of sampled translations of the whole set."""
        finished = [self._finish(sample) for sample in samples]
        return statistics.fmean(
            self._metric(reference).corpus_score(hypothesis, None).score
            for hypothesis, reference in itertools.permutations(finished, 2)
        )

    def p_value(self, control: Sequence[str], system: Sequence[str]) -> float:
        """Paired bootstrap resampling of the difference in BLEU, 1,000 times."""
        systems = [("control", self._finish(control)), ("system", self._finish(system))]
        if systems[0][1] == systems[1][1]:
            return 1.0  # sacrebleu gives its smallest value where there is no difference at all.
        test = PairedTest(systems, {"BLEU": self._bleu}, None, test_type="bs", n_samples=1000)
        return float(test()[1]["BLEU"][1].p_value)  # type: ignore[union-attr,arg-type]

    def _metric(self, references: Sequence[str]) -> BLEU:
        # `force` silences the advice about tokenised text, which `tokenised` reports instead.
        return BLEU(self._lowercase, True, self._settings.tokenize, references=[references])

    def _finish(self, lines: Sequence[str]) -> Sequence[str]:
        if self._settings.detokenize is None:
            return list(lines)
        from sacremoses import MosesDetokenizer  # Slow to import, and seldom needed.

        moses = MosesDetokenizer(self._settings.language)
        return [moses.detokenize(line.split()) for line in lines]
