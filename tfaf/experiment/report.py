"""Writes an experiment's summary as Markdown with pictures, and as JSON."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from tfaf.evaluation.heatmaps import to_png
from tfaf.experiment import figures
from tfaf.experiment.plan import CONTROL, TEACHER
from tfaf.files import write_text, written_aside

Summary = Mapping[str, Any]

SIGNIFICANT = 0.05
_TITLES = {
    TEACHER: "Teacher",
    CONTROL: "TF (control)",
    "vaf": "VAF",
    "free_running": "Free running",
    "scheduled_sampling": "Scheduled sampling",
}


def write_report(summary: Summary, folder: Path) -> Path:
    def picture(name: str, caption: str, figure: Figure) -> str:
        with written_aside(folder / f"{name}.png") as aside:
            aside.write_bytes(to_png(figure))
        return f"![{caption}]({name}.png)"

    arms, final = summary["arms"], summary["final_split"]
    main = {
        name: arm
        for name, arm in arms.items()
        if arm["k"] in (None, "0") or name == summary["chosen"]
    }
    seeds = ", ".join(str(run["seed"]) for run in arms[CONTROL]["runs"])
    text = "tokenised text" if summary["tokenised"] else "plain text"
    parts = [
        "# Attention forcing against teacher forcing",
        verdict(summary),
        f"Seeds: {seeds}. Each run is scored at its best dev checkpoint. The control trains on "
        "with teacher forcing, from the same weights and on the same schedule as the others. "
        f"BLEU is on {text}: `{summary['signature']}`.",
        "## Table 1: BLEU by k",
        "Means over the seeds. k is chosen on dev. With k=0 every sentence takes pass B.",
        _bleu_by_k(summary),
        "## Table 2: mean ± standard deviation",
        _spreads(main.values(), final),
    ]
    for number, name, label, reading in (
        (6, "entropy", "entropy (nats)", "Higher"),
        (7, "pairwise_bleu", "pairwise BLEU", "Lower"),
    ):
        spreads = {_title(arm): arm[final][name] for arm in main.values()}
        parts += [
            f"## Figure {number}: {label}",
            f"On {final}. {reading} means more diverse translations.",
            picture(name, label, figures.bars(spreads, label)),
        ]
    curves = {
        _title(arm): [run["pass_a_share"] for run in arm["runs"]]
        for arm in arms.values()
        if arm["k"] is not None
    }
    if curves:
        share = picture("pass_a_share", "share of pass A", figures.shares(curves))
        parts += ["## Share of pass A", "One line for each seed.", share]
    parts += [
        "## Paired bootstrap against the control",
        f"The difference in {final} BLEU, with sacrebleu's p-value from 1,000 resamplings. It "
        "covers the choice of sentences, not the choice of seed.",
        _bootstrap(arms, final),
    ]
    write_text(folder / "report.json", json.dumps(summary, indent=1) + "\n")
    write_text(folder / "report.md", "\n\n".join(parts) + "\n")
    return folder / "report.md"


def verdict(summary: Summary) -> str:
    if summary["chosen"] is None:
        return "Automatic attention forcing was not run with a k above 0."
    final, arms = summary["final_split"], summary["arms"]
    chosen = arms[summary["chosen"]]
    gains = _gains(chosen, arms[CONTROL], final)
    mean = round(sum(gains) / len(gains), 2)
    clear = [
        g for g, run in zip(gains, chosen["runs"], strict=True) if run["p_value"] < SIGNIFICANT
    ]
    outcome = f"{abs(mean):.2f} BLEU {'above' if mean > 0 else 'below'}" if mean else "level with"
    bias = " There is no test set, so choosing k on dev favours it." if final == "dev" else ""
    return (
        f"**On {final}, automatic attention forcing (k={chosen['k']}) is {outcome} the control.** "
        f"It is ahead with {sum(gain > 0 for gain in gains)} of {len(gains)} seeds. At "
        f"p < {SIGNIFICANT} it is better with {sum(gain > 0 for gain in clear)} and worse with "
        f"{sum(gain < 0 for gain in clear)}.{bias}"
    )


def _title(arm: Summary) -> str:
    if arm["k"] is None:
        return _TITLES[arm["method"]]
    return "Pass B alone, k=0" if arm["k"] == "0" else f"AAF, k={arm['k']}"


def _gains(arm: Summary, control: Summary, split: str) -> list[float]:
    pairs = zip(arm["runs"], control["runs"], strict=True)
    return [own[split]["bleu"] - other[split]["bleu"] for own, other in pairs]


def _bleu_by_k(summary: Summary) -> str:
    splits = list(dict.fromkeys(["dev", summary["final_split"]]))
    rows = [
        [
            _title(arm) + (" (chosen)" if name == summary["chosen"] else ""),
            *(f"{arm[split]['bleu']['mean']:.2f}" for split in splits),
        ]
        for name, arm in summary["arms"].items()
    ]
    return _table(["Training", *(f"{split} BLEU" for split in splits)], rows)


def _spreads(arms: Iterable[Summary], final: str) -> str:
    def cell(spread: Summary, digits: int) -> str:
        deviation = "" if spread["std"] is None else f" ± {spread['std']:.{digits}f}"
        return f"{spread['mean']:.{digits}f}{deviation}"

    columns = {
        "dev BLEU": ("dev", "bleu", 2),
        f"{final} BLEU": (final, "bleu", 2),
        f"{final} chrF": (final, "chrf", 2),
        "entropy": (final, "entropy", 3),
        "pairwise BLEU": (final, "pairwise_bleu", 2),
    }
    rows = [
        [_title(arm), *(cell(arm[split][name], digits) for split, name, digits in columns.values())]
        for arm in arms
    ]
    return _table(["Training", *columns], rows)


def _bootstrap(arms: Summary, final: str) -> str:
    control = arms[CONTROL]
    rows = [
        [
            _title(arm),
            *(
                f"{gain:+.2f} (p={run['p_value']:.3f})"
                for gain, run in zip(_gains(arm, control, final), arm["runs"], strict=True)
            ),
        ]
        for name, arm in arms.items()
        if name not in (TEACHER, CONTROL)
    ]
    return _table(["Training", *(f"seed {run['seed']}" for run in control["runs"])], rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
