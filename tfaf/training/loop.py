"""The one training loop."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from tfaf.config import Config
from tfaf.errors import Interrupted
from tfaf.storage.progress import Progress
from tfaf.storage.run import RunDirectory
from tfaf.text.batching import Batcher, PlannedBatch, batch_dataset
from tfaf.training.alarms import watch_step
from tfaf.training.attention_cache import AttentionCache
from tfaf.training.cluster import Cluster
from tfaf.training.inputs import TrainingData
from tfaf.training.interrupts import StopRequest, deferred_signals
from tfaf.training.learner import Learner
from tfaf.training.logbook import Window
from tfaf.training.reporter import Reporter

logger = logging.getLogger(__name__)

XLA_SHAPES = 8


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
    learner: Learner
    progress: Progress
    cache: AttentionCache | None = None

    def train(self) -> None:
        train, progress = self.config.train, self.progress
        batcher = Batcher(
            self.data.corpus.lengths,
            self.learner.seed,
            train.batch_size,
            train.batch_tokens,
            XLA_SHAPES if self.learner.xla else None,
        )
        steps_left = (epochs_of(self.config, self.phase) - progress.epoch) * len(batcher.epoch(0))
        total_steps = progress.step + steps_left - progress.batch
        with deferred_signals() as stop, self._reporter(total_steps) as reporter:
            window = Window(progress.unlogged)
            # Only the chief validates, so only it knows when patience has run out.
            while not self.cluster.largest(is_finished(self.config, self.phase, progress)):
                self._epoch(batcher.epoch(progress.epoch), window, reporter, stop)
        if train.patience and progress.validations_since_best() >= train.patience:
            logger.info(
                "%s ended early: no better dev BLEU in %d epochs.", self.phase, train.patience
            )

    def _epoch(
        self, plan: list[PlannedBatch], window: Window, reporter: Reporter | None, stop: StopRequest
    ) -> None:
        train, progress = self.config.train, self.progress
        learning_rate = self.learner.start_epoch(progress.epoch)
        # The plan is a few batches shorter if the run was resumed without XLA.
        progress.batch = min(progress.batch, len(plan) - 1)
        for batch in self._batches(plan[progress.batch :]):
            with window.timed_apart("compile"):
                self.learner.compile_for(batch)
            totals = self.learner.step(batch)
            progress.step += 1
            progress.batch += 1
            window.add_step(totals)
            watch_step(progress, totals, self.config)

            ends_epoch, ends_phase = progress.batch == len(plan), progress.step == train.max_steps
            milestone = ends_epoch or ends_phase
            if reporter:
                reporter.stepped()
                if milestone or progress.step % train.log_steps == 0:
                    row, ratio_counts = window.close()
                    if row:
                        reporter.log({**row, "learning_rate": learning_rate}, ratio_counts)
                if milestone:
                    with window.timed_apart("validation"):
                        reporter.milestone()
            if ends_epoch:
                progress.epoch, progress.batch = progress.epoch + 1, 0
            signal_number = self.cluster.largest(stop.signal_number)
            if reporter and (
                milestone or signal_number or progress.step % train.checkpoint_steps == 0
            ):
                with window.timed_apart("save"):
                    reporter.save()
            if signal_number:
                message = f"saved at {self.phase} step {progress.step}; the same command resumes"
                raise Interrupted(signal_number, message)
            if ends_phase:
                return

    def _batches(self, plan: list[PlannedBatch]) -> tf.data.Dataset:
        def load(batch: PlannedBatch) -> list[np.ndarray]:
            ids = self.data.corpus.padded(*batch)
            return [*ids, self.cache.padded(batch)] if self.cache else ids

        return batch_dataset(plan, load, self.learner.batch_specs)

    @contextlib.contextmanager
    def _reporter(self, total_steps: int) -> Iterator[Reporter | None]:
        if not self.cluster.is_chief:
            yield None
            return
        total_steps = min(total_steps, self.config.train.max_steps or total_steps)
        with contextlib.closing(
            Reporter(
                self.run,
                self.phase,
                self.config,
                self.data,
                self.learner,
                self.progress,
                total_steps,
            )
        ) as reporter:
            yield reporter
