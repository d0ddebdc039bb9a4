"""All the metrics of `tfaf evaluate` for one model on one held-out set."""

import math
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from tfaf.config.search_options import PLAIN, SearchOptions
from tfaf.data.parallel import HeldOut
from tfaf.evaluation import diagnostics
from tfaf.evaluation.bleu import Scorer
from tfaf.evaluation.scores import Evaluation, Scores
from tfaf.translation.engines.lines import encode_lines
from tfaf.translation.engines.results import Hypothesis
from tfaf.translation.translator import Translator

_SAMPLING_KEYS = ("temperature", "top_k", "top_p")


class Evaluator:
    """Scores a translator, and traces its graphs once for all sets and all changes of weights."""

    def __init__(self, translator: Translator, batch_size: int | None = None) -> None:
        self.translator, self._batch_size = translator, batch_size
        self._exposure_bias = None
        if translator.has_network:
            from tfaf.evaluation.exposure import ExposureBias  # It imports TensorFlow.

            self._exposure_bias = ExposureBias(translator.graph.log_probs, translator.engine.lanes)

    def evaluate(
        self, held_out: HeldOut, scorer: Scorer, samples: int = 0, **options: Any
    ) -> Evaluation:
        """Scores one set's translations. The search is plain unless `options` say otherwise."""
        options = PLAIN | options
        main = _main_search(options, samples)
        search = SearchOptions.resolve(self.translator.config.search, **main)
        sources, protect = held_out.sources, search.protect
        best = [found[0] for found in self._search(sources, **main)]
        translations = [hypothesis.text for hypothesis in best]
        loss = -self._per_token("log_probability", sources, held_out.targets, protect)
        entropy = exposure_bias = None
        if self._exposure_bias:  # A CTranslate2 export gives no distribution over the tokens.
            # Only the plain search's ids answer the source as it is scored.
            own = best if search.plain else translations
            entropy = self._per_token("entropy", sources, own, protect)
            ids = map(encode_lines, self.translator.vocabularies, (sources, held_out.targets))
            exposure_bias = self._exposure_bias(*ids)
        of_model = {
            "signature": f"{scorer.signature}|search:{search.kind}",
            "perplexity": math.exp(loss) if loss < math.log(sys.float_info.max) else None,
            "entropy": entropy,
            "exposure_bias": exposure_bias,
        }
        scores = Scores.model_validate(dict(text_scores(scorer, held_out, translations)) | of_model)
        if samples:
            sampling = {**options, "sample": True, "beam_size": None, "n_best": samples}
            drawn = self._search(sources, **sampling)
            texts = [[hypotheses[draw].text for hypotheses in drawn] for draw in range(samples)]
            scores.pairwise_bleu = scorer.pairwise_bleu(texts)
        return Evaluation(scores=scores, translations=translations)

    def _search(self, sources: list[str], **options: Any) -> list[list[Hypothesis]]:
        found = self.translator.search(sources, self._batch_size, **options)
        return list(tqdm(found, "translating", len(sources), False, unit="line", disable=None))

    def _per_token(
        self, metric: str, sources: list[str], targets: Iterable[str | Hypothesis], protect: bool
    ) -> float:
        pairs = zip(sources, targets, strict=True)
        rows = list(self.translator.likelihoods(pairs, self._batch_size, protect))
        tokens = sum(row.tokens for row in rows)
        return float(sum(getattr(row, metric) for row in rows) / max(tokens, 1))


def text_scores(scorer: Scorer, held_out: HeldOut, translations: list[str]) -> Scores:
    """Returns the metrics that need no model. The others are `None`."""
    counts, tokens = scorer.counts(translations), scorer.tokens(translations)
    return Scores(
        bleu=scorer.bleu(translations),
        chrf=scorer.chrf(translations),
        chrf_plus_plus=scorer.chrf(translations, word_order=2),
        signature=scorer.signature,
        tokenised=scorer.tokenised,
        perplexity=None,
        entropy=None,
        length_ratio=diagnostics.length_ratio(counts),
        repetition=diagnostics.repetition(tokens, scorer.reference_tokens),
        lost_source=diagnostics.lost_source(tokens, scorer.reference_tokens),
        exposure_bias=None,
        by_length=diagnostics.by_length(held_out.sources, counts) if held_out.sources else [],
    )


def _main_search(options: dict[str, Any], samples: int) -> dict[str, Any]:
    """Drops the sampling options if they apply only to the samples for pairwise BLEU."""
    if samples and not options.get("sample"):
        return {key: value for key, value in options.items() if key not in _SAMPLING_KEYS}
    return options
