"""Attention as pictures with the words on their axes."""

import contextlib
import io
import logging
import math
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.image import AxesImage

from tfaf.evaluation.pictures.alignment import Alignment, Panel

logger = logging.getLogger(__name__)

CELL_INCHES, TITLE_INCHES, POINTS = 0.24, 3.2, 10
MAX_LABELS = 80  # A longer sentence has only every n-th word named, to bound the picture.
MAX_LABEL_LENGTH = 24
# The room in TensorBoard's usual card. It scales a larger picture without smoothing its letters.
CARD_PIXELS = 320, 213
CARD_LETTER_PIXELS = 11, 8  # The usual size of its words, and the smallest.
CARD_WORDS = 22, 14  # The words of the usual size that fit across it and down it.
CARD_LABEL_LENGTH = 12
SELECTED_COLOUR = "#c2410c"
DEFAULT_FAMILY = "DejaVu Sans"

_chosen: dict[str, FT2Font] = {}  # By family, in the order in which they are tried.
_in_no_font: set[str] = set()


def heatmap_figure(alignment: Alignment) -> Figure:
    """Draws the panels side by side: target words down, source words across."""
    source, panels = alignment
    # The margins are measured here, since Matplotlib's layout takes longer than the drawing.
    lefts = [_room_for(panel.target) for panel in panels]
    bottom, width = _room_for(source), max(min(len(source), MAX_LABELS) * CELL_INCHES, TITLE_INCHES)
    height = max(min(max(len(panel.target) for panel in panels), MAX_LABELS) * CELL_INCHES, 1.2)
    edges = np.cumsum([left + width for left in lefts])  # The right one of each panel.
    size = edges[-1] + 1.0, bottom + height + 0.5
    figure = Figure(size, dpi=100)

    def add_axes(left: float, inches: float) -> Axes:
        return figure.add_axes(tuple(np.divide([left, bottom, inches, height], size * 2)))

    for edge, panel in zip(edges, panels, strict=True):
        image = _draw(add_axes(edge - width, width), source, panel, POINTS, MAX_LABEL_LENGTH)
    figure.colorbar(image, add_axes(edges[-1] + 0.15, 0.15), label="attention weight")
    return figure


def _room_for(words: Sequence[str]) -> float:
    """Returns the inches that the longest label takes, with its tick and a margin."""
    labels = _labels(words, MAX_LABEL_LENGTH)[1]
    font = font_manager.FontProperties(family=families_for("".join(labels)), size=POINTS)
    measure = RendererAgg(1, 1, dpi=72).get_text_width_height_descent
    with _without_glyph_warnings():
        return float(max(measure(label, font, False)[0] for label in labels)) / 72 + 0.3


def card_figure(source: Sequence[str], panel: Panel) -> Figure:
    """Draws one panel in the size of TensorBoard's card, or larger if its words need more room."""
    counts = (min(len(words), MAX_LABELS) for words in (source, panel.target))
    crowding = max(1.0, *(count / room for count, room in zip(counts, CARD_WORDS, strict=True)))
    largest, smallest = CARD_LETTER_PIXELS
    letters, scale = max(largest / crowding, smallest), max(1.0, crowding * smallest / largest)
    width, height = (scale * pixels / 72 for pixels in CARD_PIXELS)
    figure = Figure((width, height), dpi=72, layout="constrained")  # A point is then a pixel.
    axes = figure.subplots()
    _draw(axes, source, panel, letters, CARD_LABEL_LENGTH)
    axes.title.set_text(axes.get_title().replace("\n", ", "))
    axes.tick_params(length=0, pad=2)
    for label in axes.get_xticklabels():
        label.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")
    return figure


def to_png(figure: Figure, title: str | None = None) -> bytes:
    """Renders a figure as PNG, with `title` in the file's metadata."""
    buffer = io.BytesIO()
    with _without_glyph_warnings():
        figure.savefig(buffer, format="png", metadata={"Title": title})
    return buffer.getvalue()


@contextlib.contextmanager
def _without_glyph_warnings() -> Iterator[None]:
    """Hides what Matplotlib would say for each letter, since `families_for` says it once."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def _draw(
    axes: Axes, source: Sequence[str], panel: Panel, points: float, label_length: int
) -> AxesImage:
    image = axes.imshow(panel.weights, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    fonts = families_for("".join([*source, *panel.target]))
    # Without `parse_math=False`, text between two dollar signs would be set as a formula.
    style: dict[str, Any] = {"fontfamily": fonts, "fontsize": points, "parse_math": False}
    axes.set_xticks(*_labels(source, label_length), rotation=90, **style)
    axes.set_yticks(*_labels(panel.target, label_length), **style)
    axes.set_title(
        f"{panel.title}\n{'selected' if panel.selected else ''}".rstrip(),
        fontsize=POINTS,
        y=1,  # Without it, Matplotlib measures all labels to place the title.
        color=SELECTED_COLOUR if panel.selected else "black",
        weight="bold" if panel.selected else "normal",
    )
    for axis in (axes.xaxis, axes.yaxis):  # And again to place the axes' own, empty labels.
        axis.set_label_coords(0, 0)
    if panel.selected:
        axes.spines[:].set(color=SELECTED_COLOUR, linewidth=2.5)
    return image


def _labels(words: Sequence[str], length: int) -> tuple[range, list[str]]:
    """Returns the places that are named, and their words cut to `length`."""
    places = range(0, len(words), math.ceil(len(words) / MAX_LABELS))
    shown = (words[place] for place in places)
    return places, [word if len(word) <= length else f"{word[: length - 1]}…" for word in shown]


def families_for(text: str) -> list[str]:
    """Returns font families that cover the letters of `text`. Warns once of letters in no font."""
    if not _chosen:
        _chosen[DEFAULT_FAMILY] = FT2Font(font_manager.findfont(DEFAULT_FAMILY))
    missing = {letter for letter in text if letter.isprintable()} - _in_no_font
    for font in _chosen.values():
        missing -= _letters_in(font, missing)
    while missing and (best := _best_font(missing)):
        font_manager.fontManager.addfont(os.fsdecode(best.fname))
        _chosen[best.family_name] = best
        missing -= _letters_in(best, missing)
    if missing and not _in_no_font:
        logger.warning(
            f"no installed font has {min(missing)} (U+{ord(min(missing)):04X}), so heat maps show "
            "boxes; install the Noto fonts, on Debian as fonts-noto-core and fonts-noto-cjk"
        )
    _in_no_font.update(missing)
    return list(_chosen)


def _best_font(letters: set[str]) -> FT2Font | None:
    """Finds the font file with most of `letters`. Matplotlib's cached list lacks newer fonts."""
    best, best_merit = None, (0, True)
    for path in sorted(font_manager.findSystemFonts()):
        with contextlib.suppress(OSError, RuntimeError):  # FreeType cannot read it.
            font = FT2Font(path)
            # The "last resort" font has a box for every letter.
            usable = font.scalable and "lastresort" not in Path(path).name.lower()
            regular = font.style_name in ("Regular", "Book")
            merit = (len(_letters_in(font, letters)), regular)
            if usable and merit > best_merit:
                best, best_merit = font, merit
    return best


def _letters_in(font: FT2Font, letters: set[str]) -> set[str]:
    return {letter for letter in letters if font.get_char_index(ord(letter))}
