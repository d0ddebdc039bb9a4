"""The report's pictures."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure


def bars(spreads: Mapping[str, Mapping[str, Any]], label: str) -> Figure:
    """Means, with a standard deviation on each side where there are several seeds."""
    figure = Figure((max(4.5, 1.4 * len(spreads)), 3.4), dpi=110, layout="constrained")
    axes = figure.subplots()
    means = [spread["mean"] for spread in spreads.values()]
    deviations = [spread["std"] for spread in spreads.values()]
    errors = None if None in deviations else deviations
    names = [name.replace(", ", "\n").replace(" (", "\n(") for name in spreads]
    drawn = axes.bar(names, means, 0.6, yerr=errors, capsize=5, color="#60a5fa")
    axes.bar_label(drawn, fmt="%.3g", padding=3)
    axes.set_ylabel(label)
    axes.margins(y=0.15)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def shares(curves: Mapping[str, list[list[tuple[int, float]]]]) -> Figure:
    """One line for each seed, coloured by the arm."""
    figure = Figure((7, 3.4), dpi=110, layout="constrained")
    axes = figure.subplots()
    for number, (name, seeds) in enumerate(curves.items()):
        for index, points in enumerate(seeds):
            label = None if index else name
            axes.plot(*zip(*points, strict=True), ".-", color=f"C{number}", alpha=0.8, label=label)
    axes.set(xlabel="step of the main phase", ylabel="share of pass A", ylim=(-0.03, 1.03))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    return figure
