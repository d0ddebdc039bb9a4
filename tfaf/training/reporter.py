"""What a phase tells while it trains: the log, TensorBoard and the progress bar."""

import logging
import math
import time
from typing import NamedTuple

from tqdm import tqdm

from tfaf.config import flatten
from tfaf.storage.checkpoints import Progress
from tfaf.storage.metrics_log import MetricsLog, Row
from tfaf.storage.run import RunDirectory
from tfaf.training.log_interval import LogInterval
from tfaf.training.summaries import SummaryWriter
from tfaf.training.trainer import Trainer
from tfaf.training.validation import DevScores, Example

logger = logging.getLogger(__name__)

MAX_SILENT_SECONDS = 30
_STEPS_BEFORE_A_GUESS = 20


class Length(NamedTuple):
    steps: int  # At the end of the phase.
    is_guess: bool = False  # The dev scores decide when it ends.


class Reporter:
    def __init__(
        self, run: RunDirectory, trainer: Trainer, progress: Progress, length: Length
    ) -> None:
        phase = trainer.phase.name
        self._phase, self._trainer, self._progress = phase, trainer, progress
        self._title = trainer.phase.title
        self.log = MetricsLog(run.metrics_path)
        self.log.rewind(progress.log_bytes)
        before = run.checkpoints("pretrain").progress().step if phase == "main" else 0
        self._summaries = SummaryWriter(run.tensorboard / phase, first_step=before)
        method = trainer.phase.method.name
        settings = flatten(trainer.phase.config.model_dump(exclude={"experiment"}))
        self._summaries.settings({"phase": phase, **settings, "train.method": method})
        self._length = length
        self._bar = tqdm(
            desc=f"{self._title} ({method})",
            total=None if length.is_guess else length.steps,
            initial=progress.step,
            unit="step",
            smoothing=0.02,
            dynamic_ncols=True,
            disable=None,
        )
        self._first_step: tuple[int, float] | None = None  # The first timed one, and its end.
        self._shown_at = -math.inf
        self._owes_a_guess = length.is_guess

    def stepped(self, compiled: bool) -> None:
        """Counts a step. The pace is timed anew after one that had to be compiled first."""
        step = self._progress.step
        if compiled or not self._first_step:
            self._first_step = step, time.monotonic()
            self._bar.unpause()
        self._bar.update()
        if self._owes_a_guess and step == self._first_step[0] + _STEPS_BEFORE_A_GUESS:
            self._owes_a_guess = False
            logger.info(
                "%s goes on until the dev scores stop improving, which may take roughly %s.",
                self._title,
                _in_round_numbers(self._seconds_left(*self._first_step)),
            )
        if time.monotonic() - self._shown_at > MAX_SILENT_SECONDS:
            self._show()

    def log_training(self, interval: LogInterval) -> None:
        model, step = self._trainer.model, self._progress.step
        means = interval.close(model.logged_metrics)
        if means is None:
            return
        controls = model.objective.controls(model.steps_taken())
        row = {**means.row, "learning_rate": self._trainer.learning_rate}
        row |= {control.column: control.value for control in controls}
        tags = {metric.column: metric.tag or f"method/{metric.column}" for metric in means.metrics}
        tags |= {control.column: control.tag for control in controls}
        self._record(row, tags)
        for histogram in model.objective.histograms:
            if histogram.name in means.vectors:
                self._summaries.histogram(step, histogram, means.vectors[histogram.name])
        shown = [each.status.format(row[each.column]) for each in means.metrics if each.status]
        shown.append(f"{row['target_tokens_per_second']:,.0f} tokens/s")
        self._bar.set_postfix_str(", ".join(shown), refresh=False)
        self._show(*shown)

    def log_examples(self, step: int, examples: list[Example]) -> None:
        for number, example in enumerate(examples, 1):
            self._summaries.example(step, number, example.lines, example.alignment)

    def log_validation(self, scores: DevScores) -> None:
        progress = self._progress
        self._record(scores.row, {e: e.replace("_", "/", 1) for e in scores.row if "/" in e})
        place = f"{self._title} epoch {progress.epoch + 1}, step {progress.step}"
        logger.info("%s: %s", place, scores)

    def close(self) -> None:
        self._bar.close()
        self._summaries.close()

    def _show(self, *metrics: str) -> None:
        """Logs a line of progress when there is no terminal for the progress bar."""
        if not (self._bar.disable and self._first_step):
            return
        step, length = self._progress.step, self._length
        self._shown_at = time.monotonic()
        # Pairs are joined anew in each epoch, so a phase may take a few more steps than planned.
        total = "" if length.is_guess else f"/{max(length.steps, step)}"
        parts = [f"{self._title} step {step}{total}", *metrics]
        if step > self._first_step[0] and not length.is_guess:
            parts.append(f"{tqdm.format_interval(self._seconds_left(*self._first_step))} left")
        logger.info("%s", ", ".join(parts))

    def _seconds_left(self, first: int, began: float) -> float:
        step = self._progress.step
        return (time.monotonic() - began) / (step - first) * max(0, self._length.steps - step)

    def _record(self, row: Row, tags: dict[str, str]) -> None:
        progress = self._progress
        place = {"phase": self._phase, "step": progress.step, "epoch": progress.epoch + 1}
        self.log.append(place | row)
        self._summaries.scalars(progress.step, row, tags)


def _in_round_numbers(seconds: float) -> str:
    minutes = seconds / 60
    if minutes >= 100:
        return f"{minutes / 60:.0f} hours"
    return f"{5 * (minutes // 5 + 1):.0f} minutes"
