"""Compares trained runs by loss curve, BLEU and the sharpness of their attention.

Usage: python -m benchmarks.compare_attention RUN... PICTURE.png
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from tfaf.cli.runtime import set_runtime_defaults
from tfaf.config.search_options import PLAIN
from tfaf.storage.metrics_log import MetricsLog
from tfaf.storage.run import RunDirectory
from tfaf.training.planning.splits import find_held_out


def main(runs: list[Path], picture: Path) -> None:
    from tfaf.evaluation.bleu import Scorer
    from tfaf.translation.engines.lines import encode_lines, pad_ids
    from tfaf.translation.translator import Translator

    figure = Figure((6, 3.2), dpi=110, layout="constrained")
    axes = figure.subplots()
    print("| Model | Weights | Last NLL | Dev BLEU | Test BLEU | Attention entropy |")
    print("|---|---:|---:|---:|---:|---:|")
    for run in runs:
        rows = [row for row in MetricsLog(RunDirectory(run).metrics_path).rows() if "nll" in row]
        axes.plot([row["step"] for row in rows], [row["nll"] for row in rows], label=run.name)
        translator = Translator.load(run)
        config, graph = translator.config, translator.graph
        dev, test = (text.held_out() for text in find_held_out(config).values())
        bleus = [
            Scorer(config, s).bleu(translator.translate(s.sources, **PLAIN)) for s in (dev, test)
        ]
        source, target = map(pad_ids, map(encode_lines, graph.tokenizers, dev[:2]))
        weights = graph.attention(source, target).numpy()[target.numpy() > 0]
        entropy = -(weights * np.log(np.maximum(weights, 1e-30))).sum(axis=1).mean()
        print(
            f"| `{run.name}` | {graph.network.count_params():,} | {rows[-1]['nll']:.2f} "
            f"| {bleus[0]:.1f} | {bleus[1]:.1f} | {entropy:.2f} |"
        )
    axes.set(xlabel="step", ylabel="training NLL per token")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(picture)


if __name__ == "__main__":
    set_runtime_defaults()
    *run_dirs, output = map(Path, sys.argv[1:])
    main(run_dirs, output)
