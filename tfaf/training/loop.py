"""The one training loop."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass

from tfaf.config import Config
from tfaf.errors import Interrupted
from tfaf.storage.progress import Progress
from tfaf.storage.run import RunDirectory
from tfaf.training.alarms import Alarms
from tfaf.training.batches import Batches, StoredReference
from tfaf.training.chief import Chief
from tfaf.training.cluster import Cluster
from tfaf.training.inputs import TrainingData
from tfaf.training.interrupts import StopRequest, deferred_signals
from tfaf.training.reporter import Reporter
from tfaf.training.trainer import Trainer
from tfaf.training.window import Window

logger = logging.getLogger(__name__)


def epochs_of(config: Config, phase: str) -> int:
    return config.train.pretrain_epochs if phase == "pretrain" else config.train.epochs


def is_finished(config: Config, phase: str, progress: Progress) -> bool:
    train = config.train
    return (
        progress.epoch >= epochs_of(config, phase)
        or (train.max_steps is not None and progress.step >= train.max_steps)
        or (train.patience is not None and progress.validations_since_best() >= train.patience)
    )


@dataclass
class Loop:
    run: RunDirectory
    phase: str
    config: Config
    data: TrainingData
    cluster: Cluster
    trainer: Trainer
    progress: Progress
    reference: StoredReference | None = None

    def train(self) -> None:
        train, progress = self.config.train, self.progress
        batches = Batches(self.data.corpus, train, self.trainer, self.reference)
        steps_left = (epochs_of(self.config, self.phase) - progress.epoch) * len(batches.plan(0))
        total_steps = progress.step + steps_left - progress.batch
        with deferred_signals() as stop, self._chief(total_steps) as chief:
            window = Window(progress.unlogged)
            while not self._is_finished():
                self._epoch(batches, window, chief, stop)
        if train.patience and progress.validations_since_best() >= train.patience:
            logger.info(
                "%s ended early: no better dev score in %d validations.", self.phase, train.patience
            )

    def _epoch(
        self, batches: Batches, window: Window, chief: Chief | None, stop: StopRequest
    ) -> None:
        """Runs to the end of the epoch, or of the phase."""
        train, progress, trainer = self.config.train, self.progress, self.trainer
        alarms = Alarms(progress, self.data.tokenizers.target.size, trainer.model.objective.alarm())
        plan = batches.plan(progress.epoch)
        # The plan is a few batches shorter if the run was resumed without XLA.
        progress.batch = min(progress.batch, len(plan) - 1)
        for batch in batches.dataset(plan[progress.batch :]):
            with window.timed_apart("compile"):
                trainer.compile_for(batch)
            trainer.schedule(progress)
            totals = trainer.step(batch)
            progress.step += 1
            progress.batch += 1
            window.add_step(totals)
            alarms.watch_step(totals)

            ends_epoch = progress.batch == len(plan)
            milestone = (
                ends_epoch or progress.step == train.max_steps or self._every(train.validate_steps)
            )
            if chief:
                chief.reporter.stepped()
                if milestone or self._every(train.log_steps):
                    chief.reporter.log_training(window)
                if milestone:
                    with window.timed_apart("validation"):
                        chief.milestone(alarms)
            if ends_epoch:
                progress.epoch, progress.batch = progress.epoch + 1, 0
            signal_number = self.cluster.largest(stop.signal_number)
            if chief and (milestone or signal_number or self._every(train.checkpoint_steps)):
                with window.timed_apart("save"):
                    chief.save()
            if signal_number:
                message = f"saved at {self.phase} step {progress.step}; the same command resumes"
                raise Interrupted(signal_number, message)
            if milestone and self._is_finished():
                return

    def _every(self, steps: int | None) -> bool:
        return steps is not None and self.progress.step % steps == 0

    def _is_finished(self) -> bool:
        """Only the chief validates, so only it knows when patience has run out."""
        return bool(self.cluster.largest(is_finished(self.config, self.phase, self.progress)))

    @contextlib.contextmanager
    def _chief(self, total_steps: int) -> Iterator[Chief | None]:
        if not self.cluster.is_chief:
            yield None
            return
        trainer, progress, checkpoints = (
            self.trainer,
            self.progress,
            self.run.checkpoints(self.phase),
        )
        total_steps = min(total_steps, self.config.train.max_steps or total_steps)
        reporter = Reporter(self.run, self.phase, trainer, progress, total_steps)
        with contextlib.closing(reporter):
            yield Chief(self.config, self.data, trainer, progress, checkpoints, reporter)
