"""The report's pictures. An arm has the same look in all of them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tfaf.evaluation.scores import BLEU, LENGTH_RATIO, Measure
from tfaf.evaluation.significance import CONFIDENCE
from tfaf.experiment.arms import TEACHER
from tfaf.experiment.results import DEV, ArmResult, Curve, Spread, Study, Training

_COLOURS = ("C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9")  # Grey is the teacher's.
_MARKERS = "os^Dv"
_LEGEND_INCHES = 2.6
MIN_GROUP = 20  # A smaller group of sentences is too noisy to draw as part of a trend.


def differences(study: Study) -> Figure:
    covered = "sentences and seeds" if len(study.seeds) > 1 else "sentences only"
    metric = study.metric.label
    title = f"{metric} minus the control's\n"
    title += f"Dots: seeds. Bars: {CONFIDENCE:.0%} intervals over {covered}."
    size = (max(6.5, 2.4 + 2.8 * len(study.sets)), 1.9 + 0.36 * len(study.rivals))
    figure, (panels,) = _panels(title, size, columns=len(study.sets), sharey=True)
    for axes, each in zip(panels, study.sets, strict=True):
        for row, rival in enumerate(study.rivals):
            difference, gains, _ = study.comparison(rival, each.name)
            colour, margin = _look(study, rival)["color"], difference.high - difference.mean
            axes.errorbar(difference.mean, row, xerr=margin, fmt="|", ms=14, capsize=3, c=colour)
            axes.plot(gains, [row] * len(gains), "o", ms=4, alpha=0.6, color=colour)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.set(title=each.name, xlabel=metric)
    _name_rows(panels[0], study.rivals)
    return figure


def dev_curves(study: Study) -> Figure:
    size = (7.5 + _LEGEND_INCHES, _height(study.students))
    title = f"Dev {study.metric.label} during the main phase (greedy search, mean over seeds)"
    figure, ((by_step, by_time),) = _panels(title, size, columns=2, sharey=True)
    for result in study.students:
        # Seeds may stop early at different epochs. The curve ends with the first.
        if rounds := list(zip(*(run.training.validations for run in result.runs), strict=False)):
            steps, seconds, scores = np.mean(rounds, axis=1).T
            by_step.plot(steps, scores, **_look(study, result))
            by_time.plot(seconds / 60, scores, **_look(study, result))
    shown = study.students
    search = study.config.search  # The teacher's score belongs here only under the same search.
    is_greedy = search.beam_size == 1 and not search.replace_unknown
    if study.results[0].arm.name == TEACHER and is_greedy:
        shown = study.results
        for axes in (by_step, by_time):
            axes.axhline(study.score(shown[0], DEV), **_look(study, shown[0]))
    by_step.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    by_step.set(xlabel="step", ylabel=f"dev {study.metric.label}", xlim=(0, None))
    by_time.set(xlabel="minutes of training", xlim=(0, None))
    _legend(figure, study, shown)
    return figure


def by_length(study: Study) -> Figure:
    names = study.test_names
    size = (0.8 + 3.8 * len(names) + _LEGEND_INCHES, 7.5)
    title = (
        "BLEU and length ratio by source length (mean over seeds)\n"
        f"Groups of fewer than {MIN_GROUP} sentences are not drawn."
    )
    figure, grid = _panels(title, size, rows=3, columns=len(names), sharex="col")
    for name, (bleu, gain, ratio) in zip(names, grid.T, strict=True):
        groups = study.control.runs[0].evaluations[name].scores.by_length
        labels = [f"{group.source_length}\nn={group.sentences:,}" for group in groups]
        shown = np.array([1.0 if group.sentences >= MIN_GROUP else np.nan for group in groups])
        for result in study.students:
            look, own = _look(study, result), shown * mean_by_length(result, name, BLEU)
            bleu.plot(labels, own, **look)
            gain.plot(labels, own - mean_by_length(study.control, name, BLEU), **look)
            ratio.plot(labels, shown * mean_by_length(result, name, LENGTH_RATIO), **look)
        ratio.axhline(1, color="grey", linewidth=0.8, zorder=0)
        bleu.set_title(name)
        ratio.set(xlabel="source length", xlim=(-0.5, len(groups) - 0.5))
    labels = ["BLEU", "BLEU minus the control's", "length ratio"]
    for axes, label in zip(grid[:, 0], labels, strict=True):
        axes.set_ylabel(label)
    _legend(figure, study, study.students)
    return figure


def mean_by_length(result: ArmResult, set_name: str, measure: Measure) -> np.ndarray:
    groups = zip(*(run.evaluations[set_name].scores.by_length for run in result.runs), strict=True)
    return np.array([Spread.of(map(measure.of, seeds)).mean for seeds in groups], float)


def shares(
    study: Study, results: Sequence[ArmResult], curve: Callable[[Training], Curve], title: str
) -> Figure:
    size = (5.5 + _LEGEND_INCHES, _height(results))
    figure, ((axes,),) = _panels(f"{title} (one line a seed)", size)
    for result in results:
        for run in result.runs:
            steps, values = zip(*curve(run.training), strict=True)
            marks = max(1, len(steps) // 12)
            axes.plot(steps, values, alpha=0.8, markevery=marks, **_look(study, result))
    axes.set(xlabel="step of the main phase", ylabel="share of sentences", ylim=(-0.03, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _legend(figure, study, results)
    return figure


def bars(study: Study, results: Sequence[ArmResult], measure: Measure, title: str) -> Figure:
    """Draws means, with a standard deviation on each side where there are several seeds."""
    figure, ((axes,),) = _panels(title, (7, 1.3 + 0.36 * len(results)))
    for row, result in enumerate(results):
        mean, deviation = result.spread(study.final_split, measure)
        colour = _look(study, result)["color"]
        drawn = axes.barh(row, mean or 0, 0.6, xerr=deviation, capsize=3, color=colour, alpha=0.6)
        axes.bar_label(drawn, [measure.show(mean)], padding=4)
    axes.set_xlabel(measure.label)
    axes.margins(x=0.15)
    _name_rows(axes, results)
    return figure


def _panels(
    title: str, inches: tuple[float, float], rows: int = 1, columns: int = 1, **shared: Any
) -> tuple[Figure, np.ndarray]:
    figure = Figure(inches, dpi=110, layout="constrained")
    figure.suptitle(title, fontsize=11)
    grid = figure.subplots(rows, columns, squeeze=False, **shared)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def _look(study: Study, result: ArmResult) -> dict[str, Any]:
    if result.arm.name == TEACHER:
        return {"color": "grey", "linestyle": "--"}
    if result is study.control:
        return {"color": "black", "marker": "o", "markersize": 4, "zorder": 3}
    number = [rival.arm.name for rival in study.rivals].index(result.arm.name)
    marker = _MARKERS[number // len(_COLOURS) % len(_MARKERS)]
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": marker, "markersize": 4}


def _height(results: Sequence[ArmResult]) -> float:
    """Returns a figure's height in inches, with room for the legend."""
    return max(3.6, 1.2 + 0.24 * len(results))


def _legend(figure: Figure, study: Study, results: Sequence[ArmResult]) -> None:
    lines = [Line2D([], [], label=result.arm.title, **_look(study, result)) for result in results]
    figure.legend(handles=lines, loc="outside right center", frameon=False)


def _name_rows(axes: Axes, results: Sequence[ArmResult]) -> None:
    axes.set_yticks(range(len(results)), [result.arm.title for result in results])
    axes.set_ylim(len(results) - 0.4, -0.6)
