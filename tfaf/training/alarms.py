"""Says so when training goes wrong, and stops a run that cannot recover."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tfaf.errors import UserError
from tfaf.models.objectives.base import MEMORY
from tfaf.models.objectives.records import Alarm
from tfaf.storage.checkpoints import Progress

logger = logging.getLogger(__name__)

MAX_FAILURES_IN_A_ROW = 10


@dataclass
class Alarms:
    progress: Progress
    vocab_size: int
    of_objective: Alarm | None = None
    precision: str = "float32"

    def watch_step(self, step: int, totals: Mapping[str, np.ndarray]) -> None:
        if not totals["applied"]:
            self._count_failure(step)
            return
        self.progress.failures_in_a_row = 0
        self.watch_loss(step, "NLL", float(totals["nll"] / totals["tokens"]))
        if (alarm := self.of_objective) and alarm.metric in totals:
            self._watch_share(step, alarm, float(totals[alarm.metric] / totals["sentences"]))

    def watch_loss(self, step: int, name: str, per_token: float) -> None:
        """Stops training at a loss far above what an untrained model or a batch of noise gives."""
        guessing = math.log(self.vocab_size)
        if not per_token < 5 * guessing + 10:
            raise UserError(
                f"training diverged at step {step}: the {name} is {per_token:,.0f} a "
                f"token, where guessing gives {guessing:.1f}; {self._remedy()}"
            )

    def watch_score(self, name: str, score: float) -> None:
        step, teachers = self.progress.step, self.progress.teacher_bleu
        if teachers is not None and round(score, 2) < round(teachers, 2):
            scores = f"dev {name} {score:.2f} against {teachers:.2f}"
            logger.warning(f"At step {step} the student is below its teacher: {scores}.")

    def _remedy(self) -> str:
        if self.precision == "mixed_float16":
            return (
                "float16 overflows in some models, such as flan-t5, so train a new run with "
                "train.precision=mixed_bfloat16 or float32, and only then try a lower rate"
            )
        return "train with a lower train.learning_rate or train.main_learning_rate"

    def _watch_share(self, step: int, alarm: Alarm, share: float) -> None:
        progress = self.progress
        progress.recent_share = MEMORY * progress.recent_share + (1 - MEMORY) * share
        if progress.recent_share > alarm.limit and "share" not in progress.warned:
            progress.warned.append("share")
            logger.warning("At step %d %s", step, alarm.message)

    def _count_failure(self, step: int) -> None:
        progress = self.progress
        progress.failures_in_a_row += 1
        logger.warning("Step %d had a non-finite loss or gradient, and was not applied.", step)
        if progress.failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            raise UserError(
                f"the loss or gradient was not finite {MAX_FAILURES_IN_A_ROW} times in a row, "
                f"up to step {step}; {self._remedy()}"
            )
