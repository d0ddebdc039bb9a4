"""A study's results as a table in TensorBoard's HParams dashboard."""

import contextlib
import shutil
from pathlib import Path

from tfaf.config import flatten
from tfaf.experiment.results import Study
from tfaf.training.summaries import SummaryWriter


def write_hparams(study: Study, folder: Path) -> None:
    """Replaces `folder` with one row for each run: its arm, its settings and its scores."""
    shutil.rmtree(folder, ignore_errors=True)
    for result in study.results:
        for run in result.runs:
            seed = "given" if run.seed is None else f"seed-{run.seed}"
            settings = flatten(run.config.model_dump(exclude={"experiment"}))
            scores = {
                f"{name}/{measure}": getattr(evaluation.scores, measure)
                for name, evaluation in run.evaluations.items()
                for measure in ("bleu", "chrf")
            }
            with contextlib.closing(SummaryWriter(folder / seed / result.arm.name)) as summaries:
                summaries.settings({"arm": result.arm.name, **settings})
                summaries.scalars(0, scores, {tag: tag for tag in scores})
