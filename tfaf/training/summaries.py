"""What TensorBoard shows of one phase."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorboard.plugins.histogram import metadata as histogram_metadata
from tensorboard.plugins.hparams import api as hparams

from tfaf.evaluation.pictures.alignment import Alignment
from tfaf.evaluation.pictures.heatmaps import card_figure, to_png
from tfaf.files import name_for_tensorflow
from tfaf.models.objectives.records import Histogram

_TAGS = {
    "nll": "loss/nll",
    "gradient_norm": "optimizer/gradient_norm",
    "learning_rate": "optimizer/learning_rate",
    "target_tokens_per_second": "speed/target_tokens_per_second",
    "dev_bleu": "dev/bleu",
    "dev_chrf": "dev/chrf",
    "dev_loss": "dev/loss",
}


class SummaryWriter:
    """Writes one folder of events. `first_step` is added to every step, to follow a phase."""

    def __init__(self, folder: Path, first_step: int = 0) -> None:
        self._writer = tf.summary.create_file_writer(name_for_tensorflow(folder))
        self._first_step = first_step
        self._name = "/".join([p for p in folder.resolve().parts if p != "tensorboard"][-3:])

    def settings(self, settings: Mapping[str, Any]) -> None:
        """Gives the folder a row of its own in the HParams dashboard."""
        with self._writer.as_default():
            hparams.hparams({k: _as_hparam(v) for k, v in settings.items()}, _valid(self._name))
        self._writer.flush()

    def scalars(self, step: int, row: Mapping[str, float], tags: Mapping[str, str] = {}) -> None:
        """Writes the columns that every method has, and those that `tags` name."""
        tags = {**_TAGS, **tags}
        with self._writer.as_default(self._first_step + step):
            for column in tags.keys() & row.keys():
                tf.summary.scalar(tags[column], row[column])
        self._writer.flush()

    def histogram(self, step: int, histogram: Histogram, counts: Sequence[float]) -> None:
        with self._writer.as_default(self._first_step + step):
            tf.summary.write(
                histogram.tag,
                np.stack([histogram.edges[:-1], histogram.edges[1:], counts], axis=1),
                metadata=histogram_metadata.create_summary_metadata("", histogram.description),
            )

    def example(
        self, step: int, number: int, lines: Mapping[str, str], alignment: Alignment
    ) -> None:
        # TensorBoard reads text as Markdown, and shows only a code block as it is.
        text = "\n".join(f"    {label + ':':<13}{line}" for label, line in lines.items())
        with self._writer.as_default(self._first_step + step):
            tf.summary.text(f"translations/{number}", text)
            # TensorBoard shrinks a picture to its card, so each panel gets a card of its own.
            for panel in alignment.panels:
                png = to_png(card_figure(alignment.source, panel))
                picture = tf.io.decode_png(png, channels=3)
                tf.summary.image(f"attention/{number}/{panel.name}", picture[None])

    def close(self) -> None:
        self._writer.close()


def _as_hparam(value: Any) -> bool | float | str:
    """Converts a value for the dashboard, which takes only text, booleans and finite numbers."""
    is_number = isinstance(value, int | float) and math.isfinite(value)
    return value if is_number else _valid(str(value))


def _valid(text: str) -> str:
    """Replaces the bytes of a path that are not UTF-8, which an event cannot hold."""
    return text.encode(errors="replace").decode()
