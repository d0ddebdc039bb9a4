"""From each run's scores to the experiment's figures: the content of `report.json`."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from tfaf.experiment.plan import Arm

_FIGURES = ("bleu", "chrf", "perplexity", "entropy", "pairwise_bleu")


def summarise(
    arms: Sequence[Arm], results: Mapping[str, list[dict[str, Any]]], final_split: str
) -> dict[str, Any]:
    """k is chosen by mean dev BLEU. k=0 never uses a generated history, so it is no candidate."""
    entries: dict[str, Any] = {}
    for arm in arms:
        runs = results[arm.name]
        entries[arm.name] = {
            "method": arm.name if arm.k is None else "aaf",
            "k": None if arm.k is None else f"{arm.k:g}",  # JSON has no infinity.
            **{
                split: {
                    figure: _spread([run[split][figure] for run in runs])
                    for figure in _FIGURES
                    if figure in runs[0][split]
                }
                for split in dict.fromkeys(["dev", final_split])
            },
            "runs": runs,
        }
    candidates = [arm.name for arm in arms if arm.k]
    scored = results[arms[0].name][0][final_split]
    return {
        "final_split": final_split,
        "signature": scored["signature"],
        "tokenised": scored["tokenised"],
        "chosen": max(candidates, key=lambda n: entries[n]["dev"]["bleu"]["mean"], default=None),
        "arms": entries,
    }


def _spread(values: list[float]) -> dict[str, float | None]:
    deviation = statistics.stdev(values) if len(values) > 1 else None
    return {"mean": statistics.fmean(values), "std": deviation}
