"""Attention as pictures with the words on their axes."""

import io
import math
import warnings
from collections.abc import Callable, Sequence

from matplotlib.figure import Figure

from tfaf.evaluation.alignment import Alignment

CELL_INCHES = 0.24
MAX_LABELS = 80  # A longer sentence has only every n-th word named, to bound the picture.
MAX_LABEL_LENGTH = 24
SELECTED_COLOUR = "#c2410c"


def heatmap_figure(alignment: Alignment) -> Figure:
    """The panels side by side: target words down, source words across."""
    panels = alignment.panels
    columns = min(len(alignment.source), MAX_LABELS)
    rows = min(max(len(panel.target) for panel in panels), MAX_LABELS)
    width = max(columns * CELL_INCHES, 2.8) + 1.3
    figure = Figure((len(panels) * width, rows * CELL_INCHES + 1.7), dpi=100, layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        axes.imshow(panel.weights, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        _label(axes.set_xticks, alignment.source, rotation=90)
        _label(axes.set_yticks, panel.target)
        axes.set_title(
            f"{panel.title}\n{'selected' if panel.selected else ''}".rstrip(),
            fontsize=10,
            color=SELECTED_COLOUR if panel.selected else "black",
            weight="bold" if panel.selected else "normal",
        )
        if panel.selected:
            axes.spines[:].set(color=SELECTED_COLOUR, linewidth=2.5)
    return figure


def to_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # A script that the font lacks shows as boxes; a warning for each letter helps nobody.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure.savefig(buffer, format="png")
    return buffer.getvalue()


def _label(set_ticks: Callable[..., object], words: Sequence[str], rotation: int = 0) -> None:
    stride = math.ceil(len(words) / MAX_LABELS)
    shown = [
        word if len(word) <= MAX_LABEL_LENGTH else f"{word[: MAX_LABEL_LENGTH - 1]}…"
        for word in words[::stride]
    ]
    # Without `parse_math=False`, text between two dollar signs would be set as a formula.
    set_ticks(range(0, len(words), stride), shown, rotation=rotation, parse_math=False)
