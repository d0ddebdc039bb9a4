"""What TensorBoard shows of one phase."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorboard.plugins.histogram import metadata as histogram_metadata

from tfaf.evaluation.alignment import Alignment
from tfaf.evaluation.heatmaps import heatmap_figure, to_png
from tfaf.files import name_for_tensorflow
from tfaf.models.governor import RATIO_EDGES

_TAGS = {
    "nll": "loss/nll",
    "attention_kl": "loss/attention_kl",
    "teacher_nll": "loss/teacher_nll",
    "pass_a_kl": "passes/kl_a",
    "pass_b_kl": "passes/kl_b",
    "pass_a_share": "passes/share_of_a",
    "pass_a_differs_share": "passes/share_of_a_with_own_history",
    "k": "passes/k",
    "gamma": "passes/gamma",
    "reference_probability": "passes/reference_probability",
    "gradient_norm": "optimizer/gradient_norm",
    "learning_rate": "optimizer/learning_rate",
    "target_tokens_per_second": "speed/target_tokens_per_second",
    "dev_bleu": "dev/bleu",
}


class Board:
    def __init__(self, folder: Path) -> None:
        self._writer = tf.summary.create_file_writer(name_for_tensorflow(folder))

    def scalars(self, step: int, row: Mapping[str, float]) -> None:
        with self._writer.as_default(step):
            for name in _TAGS.keys() & row.keys():
                tf.summary.scalar(_TAGS[name], row[name])
        self._writer.flush()

    def ratios(self, step: int, counts: Sequence[float]) -> None:
        """On a log scale, since the ratio spans several powers of two."""
        edges = np.log2(RATIO_EDGES)
        width = edges[1] - edges[0]
        lower = np.concatenate([[edges[0] - width], edges])
        description = "Sentences by log2(KL_A / KL_B). Those below log2(k) take pass A."
        with self._writer.as_default(step):
            tf.summary.write(
                "passes/log2_kl_ratio",
                np.stack([lower, lower + width, counts], axis=1),
                metadata=histogram_metadata.create_summary_metadata("", description),
            )

    def example(
        self, step: int, number: int, lines: Mapping[str, str], alignment: Alignment
    ) -> None:
        # TensorBoard reads text as Markdown, and shows only a code block as it is.
        text = "\n".join(f"    {label + ':':<13}{line}" for label, line in lines.items())
        picture = tf.io.decode_png(to_png(heatmap_figure(alignment)), channels=3)
        with self._writer.as_default(step):
            tf.summary.text(f"translations/{number}", text)
            tf.summary.image(f"attention/{number}", picture[None])

    def close(self) -> None:
        self._writer.close()
