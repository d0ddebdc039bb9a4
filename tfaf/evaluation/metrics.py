"""All the figures of `tfaf evaluate` for one model on one held-out set."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from tqdm import tqdm

from tfaf.evaluation.bleu import Scorer
from tfaf.inference.options import DEFAULT_BATCH_SIZE
from tfaf.inference.translator import Hypothesis, Translator
from tfaf.text.corpus import HeldOut

_SAMPLING_KEYS = ("temperature", "top_k", "top_p")


class Evaluation(NamedTuple):
    figures: dict[str, Any]
    translations: list[str]


def evaluate(
    translator: Translator,
    held_out: HeldOut,
    samples: int = 0,
    batch_size: int = DEFAULT_BATCH_SIZE,
    **options: Any,
) -> Evaluation:
    """Entropy is the mean, in nats, over every step of the translations that were scored."""
    sources, scorer = held_out.sources, Scorer(translator.config, held_out)

    def search(**options: Any) -> list[list[Hypothesis]]:
        found = translator.search(sources, batch_size, **options)
        return list(tqdm(found, "translating", len(sources), False, unit="line", disable=None))

    def per_token(figure: str, pairs: Iterable[tuple[str, str | Hypothesis]]) -> float:
        rows = list(translator.likelihoods(pairs, batch_size))
        return float(
            sum(getattr(row, figure) for row in rows) / max(sum(r.tokens for r in rows), 1)
        )

    best = [hypotheses[0] for hypotheses in search(**main_search(options, samples))]
    translations = [hypothesis.text for hypothesis in best]
    references = zip(sources, held_out.targets, strict=True)
    figures = {
        "bleu": scorer.bleu(translations),
        "chrf": scorer.chrf(translations),
        "signature": scorer.signature,
        "tokenised": scorer.tokenised,
        "perplexity": math.exp(-per_token("log_probability", references)),
        "entropy": per_token("entropy", zip(sources, best, strict=True)),
    }
    if samples:
        drawn = search(**{**options, "sample": True, "beam_size": None, "n_best": samples})
        texts = [[hypotheses[draw].text for hypotheses in drawn] for draw in range(samples)]
        figures["pairwise_bleu"] = scorer.pairwise_bleu(texts)
    return Evaluation(figures, translations)


def main_search(options: dict[str, Any], samples: int) -> dict[str, Any]:
    """Beside `samples`, the sampling options shape those samples, and need no `sample`."""
    if samples and not options.get("sample"):
        return {key: value for key, value in options.items() if key not in _SAMPLING_KEYS}
    return options
