"""Compares BLEU and chrF as the metric that chooses among a run's kept checkpoints.

python -m benchmarks.choosing RUN...

Each metric chooses on a random half of the dev set, and both then score its choice on the other
half. The figures are means over many such halves.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tfaf
from tfaf.cli.runtime import set_runtime_defaults
from tfaf.config.search_options import PLAIN
from tfaf.evaluation.bleu import Scorer
from tfaf.evaluation.scores import DECIDING
from tfaf.evaluation.significance import score_of
from tfaf.models.weights import assign_variables, named_variables
from tfaf.training.planning.splits import find_held_out

_HALVINGS = 1000


def _translations(translator: tfaf.Translator, run: Path, lines: list[str]) -> Iterator[list[str]]:
    variables = named_variables(translator.network)
    for path in sorted(run.glob("checkpoints/*/weights-*.npz")):
        with np.load(path) as arrays:
            assign_variables(variables, {name: arrays[name] for name in variables})
        yield translator.translate(lines, beam_size=1, **PLAIN)


def gains_of_chrf(run: Path) -> list[float]:
    """Returns how much more BLEU and chrF the choice of chrF has than that of BLEU."""
    translator = tfaf.Translator.load(run)
    dev = find_held_out(translator.config, run)["dev"].held_out()
    scorer, found = (
        Scorer(translator.config, dev),
        list(_translations(translator, run, dev.sources)),
    )
    halves = np.random.default_rng(0).integers(0, 2, (_HALVINGS, len(dev.sources)))
    # Both are [checkpoints, sentences, counts].
    counts = [np.stack([scorer.counts(each, metric) for each in found]) for metric in DECIDING]
    by_bleu, by_chrf = (score_of(halves @ each).argmax(axis=0) for each in counts)
    unseen, draws = [score_of((1 - halves) @ each) for each in counts], np.arange(_HALVINGS)
    return [float(np.mean(each[by_chrf, draws] - each[by_bleu, draws])) for each in unseen]


if __name__ == "__main__":
    set_runtime_defaults()
    for name in sys.argv[1:]:
        print("{}: {:+.2f} BLEU, {:+.2f} chrF".format(name, *gains_of_chrf(Path(name))), flush=True)
