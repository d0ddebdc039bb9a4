"""Says so when training goes wrong."""

import logging
import math
from collections.abc import Mapping

import numpy as np

from tfaf.config import Config
from tfaf.errors import UserError
from tfaf.models.governor import MEMORY
from tfaf.storage.progress import Progress

logger = logging.getLogger(__name__)

MAX_FAILURES_IN_A_ROW = 10
RUNAWAY_SHARE = 0.5


def watch_step(progress: Progress, totals: Mapping[str, np.ndarray], config: Config) -> None:
    if not totals["applied"]:
        _skip(progress)
        return
    progress.failures_in_a_row = 0
    if (
        "pass_a_differs" in totals
        and config.train.method == "aaf"
        and math.isfinite(config.forcing.k)
    ):
        # A history that equals the reference counts as pass A, and does no harm.
        share = float(totals["pass_a_differs"] / totals["sentences"])
        progress.recent_share = MEMORY * progress.recent_share + (1 - MEMORY) * share
        if progress.recent_share > RUNAWAY_SHARE and "share" not in progress.warned:
            progress.warned.append("share")
            logger.warning(
                "At step %d the share of pass A is running away: over half of the sentences train "
                "on a history that differs from their reference, which usually costs BLEU. "
                "Lower forcing.k or forcing.gamma, or set forcing.max_share=0.25.",
                progress.step,
            )


def watch_bleu(progress: Progress, bleu: float) -> None:
    if progress.teacher_bleu is not None and round(bleu, 2) < round(progress.teacher_bleu, 2):
        logger.warning(
            "At step %d the student is below its teacher: dev BLEU %.2f against %.2f.",
            progress.step,
            bleu,
            progress.teacher_bleu,
        )


def _skip(progress: Progress) -> None:
    progress.failures_in_a_row += 1
    logger.warning("Step %d had a non-finite loss or gradient, and was not applied.", progress.step)
    if progress.failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
        raise UserError(
            f"the loss or gradient was not finite {MAX_FAILURES_IN_A_ROW} times in a row, up to "
            f"step {progress.step}; train a new run with a lower train.learning_rate"
        )
