"""Everything that a phase writes: rows, TensorBoard, progress and checkpoints."""

import copy
import logging
import math

from tqdm import tqdm

from tfaf.config import Config
from tfaf.models.weights import named_variables, read_variables
from tfaf.storage.progress import Progress
from tfaf.storage.run import RunDirectory
from tfaf.training.alarms import watch_bleu
from tfaf.training.board import Board
from tfaf.training.inputs import TrainingData
from tfaf.training.learner import Learner
from tfaf.training.logbook import Logbook, Row
from tfaf.training.validation import Validator

logger = logging.getLogger(__name__)


class Reporter:
    """Only the chief has one."""

    def __init__(
        self,
        run: RunDirectory,
        phase: str,
        config: Config,
        data: TrainingData,
        learner: Learner,
        progress: Progress,
        total_steps: int,
    ) -> None:
        self._phase, self._config, self._learner, self._progress = phase, config, learner, progress
        self._checkpoints = run.checkpoints(phase)
        self._saved = copy.deepcopy(progress)
        self._logbook = Logbook(run.metrics_path)
        self._logbook.rewind(progress.log_bytes)
        self._board = Board(run.tensorboard / phase)
        self._validator = Validator(learner.model, data, config, learner.forces_attention)
        self._total_steps = total_steps
        self._bar = tqdm(
            desc=f"{phase} ({learner.method})",
            total=total_steps,
            initial=progress.step,
            unit="step",
            smoothing=0.02,
            dynamic_ncols=True,
            disable=None,
        )
        self._logged_step = progress.step

    def stepped(self) -> None:
        self._bar.update()

    def log(self, row: Row, ratio_counts: list[float] | None) -> None:
        row = {**row, **self._controls()}
        self._record(row)
        if ratio_counts:
            self._board.ratios(self._progress.step, ratio_counts)
        status = f"NLL {row['nll']:.3f}"
        if "pass_a_share" in row:
            status += f", KL {row['attention_kl']:.3f}, pass A {row['pass_a_share']:.0%}"
        status += f", {row['target_tokens_per_second']:,.0f} tokens/s"
        self._bar.set_postfix_str(status, refresh=False)
        step = self._progress.step
        if self._bar.disable:  # Not a terminal, so lines take the bar's place.
            pace = (
                row["target_tokens"] / row["target_tokens_per_second"] / (step - self._logged_step)
            )
            left = tqdm.format_interval(pace * max(0, self._total_steps - step))
            logger.info(
                "%s step %d/%d: %s, %s left", self._phase, step, self._total_steps, status, left
            )
        self._logged_step = step

    def milestone(self) -> None:
        """Validates, and keeps the student's weights."""
        progress = self._progress
        weights = read_variables(named_variables(self._learner.model.student))
        self._checkpoints.save_weights(progress.step, weights)
        bleu = self._validator.validate(self._board, progress.step)
        progress.milestones.append((progress.step, bleu))
        recent = [*progress.averaged_steps, progress.step]
        progress.averaged_steps = recent[-self._config.train.average_epochs :]
        if bleu is not None:
            self._record({"dev_bleu": bleu})
            logger.info("%s epoch %d: dev BLEU %.2f", self._phase, progress.epoch + 1, bleu)
            watch_bleu(progress, bleu)

    def save(self) -> None:
        self._progress.log_bytes = self._logbook.size()
        self._checkpoints.save(self._learner.checkpoint(self._progress), self._saved)
        self._saved = copy.deepcopy(self._progress)

    def close(self) -> None:
        self._bar.close()
        self._board.close()

    def _controls(self) -> Row:
        model = self._learner.model
        if model.method == "scheduled_sampling":
            return {"reference_probability": float(model.reference_probability())}
        if not self._learner.forces_attention:
            return {}
        controls = {"gamma": float(model.governor.gamma()), "k": float(model.governor.k())}
        return {name: value for name, value in controls.items() if math.isfinite(value)}

    def _record(self, row: Row) -> None:
        progress = self._progress
        self._logbook.append(
            {"phase": self._phase, "step": progress.step, "epoch": progress.epoch + 1, **row}
        )
        self._board.scalars(progress.step, row)
