"""The one training loop."""

import contextlib
import copy
import logging
from dataclasses import dataclass

from tfaf.errors import Interrupted, StopRequest, deferred_signals
from tfaf.evaluation.scores import DECIDING
from tfaf.storage.checkpoints import Progress
from tfaf.storage.run import RunDirectory
from tfaf.training.alarms import Alarms
from tfaf.training.background import Background
from tfaf.training.cluster import Cluster
from tfaf.training.log_interval import LogInterval
from tfaf.training.planning.inputs import TrainingData
from tfaf.training.planning.phases import Origin
from tfaf.training.planning.schedule import count_plateaus, usual_updates
from tfaf.training.reporter import Length, Reporter
from tfaf.training.step import ReadTotals
from tfaf.training.trainer import Trainer
from tfaf.training.validation import Validator

logger = logging.getLogger(__name__)


# Reading a step's totals waits for all the work of a GPU, so several steps are read at once.
_MOST_UNREAD = 16


class Chief:
    """Reports, validates and saves between steps, which only one host does."""

    def __init__(self, loop: "Loop", validator: Validator, length: Length) -> None:
        self._trainer, self._progress, phase = loop.trainer, loop.progress, loop.trainer.phase
        self._checkpoints, self._initial = loop.run.checkpoints(phase.name), loop.run.initial
        self._validator, self._saved = validator, copy.deepcopy(loop.progress)
        self.reporter = Reporter(loop.run, loop.trainer, loop.progress, length)
        # On a CPU, writing would only take a core and memory from training.
        self._background = Background(overlaps=loop.cluster.on_gpu)

    def validate(self, alarms: Alarms) -> None:
        """Scores the student on the dev set, and stores its weights."""
        progress, weights = self._progress, self._trainer.weights_to_keep()
        scores, examples = self._validator.validate(self._trainer.model, weights)
        if scores:
            alarms.watch_loss(progress.step, "dev loss", scores.loss)
            progress.dev_losses.append((progress.step, scores.loss))
        self._background.wait()  # So at most one earlier checkpoint is held in memory.
        self._background.run(self._checkpoints.save_weights, progress.step, weights)
        self._background.run(self.reporter.log_examples, progress.step, examples)
        progress.milestones.append((progress.step, scores.score if scores else None))
        recent = [*progress.averaged_steps, progress.step]
        progress.averaged_steps = recent[-self._trainer.phase.config.train.average_epochs :]
        if scores:
            self.reporter.log_validation(scores)
            alarms.watch_score(DECIDING[scores.metric].label, scores.score)

    def save(self, has_waited: bool) -> None:
        """Stores a checkpoint. `has_waited` says that `validate` has just waited for the last."""
        self._progress.log_bytes = self.reporter.log.size()
        if not has_waited:
            self._background.wait()
        previous, self._saved = self._saved, copy.deepcopy(self._progress)
        checkpoint = self._trainer.checkpoint(self._saved)
        if self._trainer.phase.is_finished(self._progress):
            # A finished phase needs neither a spare state nor the weights of `--init_from`.
            self._background.run(self._checkpoints.save, checkpoint)
            self._background.run(self._initial.delete)
        else:
            self._background.run(self._checkpoints.save, checkpoint, previous)
        if not previous.step:  # A log that goes on without any checkpoint looks like a lost one.
            self._background.wait()

    def close(self) -> None:
        with contextlib.closing(self.reporter):
            self._background.wait()


@dataclass
class Loop:
    run: RunDirectory
    data: TrainingData
    cluster: Cluster
    trainer: Trainer
    progress: Progress
    validator: Validator | None  # Only the chief has one.

    def train(self) -> None:
        phase, progress = self.trainer.phase, self.progress
        train = phase.config.train
        chief = Chief(self, self.validator, self._length()) if self.validator else None
        reporting = contextlib.closing(chief) if chief else contextlib.nullcontext()
        with deferred_signals() as stop, reporting:
            interval = LogInterval(progress.unlogged)
            while not self._is_finished():
                self._epoch(interval, chief, stop)
        if train.patience and progress.validations_since_best() >= train.patience:
            logger.info(
                "%s ended early: no better dev score in %d validations.",
                phase.title,
                train.patience,
            )

    def _epoch(self, interval: LogInterval, chief: Chief | None, stop: StopRequest) -> None:
        """Runs to the end of the epoch, or of the phase."""
        progress, trainer, phase = self.progress, self.trainer, self.trainer.phase
        train = phase.config.train
        vocab_size, alarm = self.data.tokenizers.target.size, trainer.model.objective.alarm()
        alarms = Alarms(progress, vocab_size, alarm, train.precision)
        plan = trainer.batcher.epoch(progress.epoch)
        # The plan is a few batches shorter if the run was resumed without XLA.
        progress.batch = min(progress.batch, len(plan) - 1)
        unread: dict[int, ReadTotals] = {}

        def read_totals() -> None:
            for step, read in unread.items():
                interval.add_step(totals := read())
                alarms.watch_step(step, totals)
            unread.clear()

        for batch in trainer.batches(plan[progress.batch :]):
            with interval.timed_apart("compile"):
                compiled = trainer.compile_for(batch)
            trainer.schedule(progress)
            progress.step += 1
            progress.batch += 1
            unread[progress.step] = trainer.step(batch, progress.step)
            ends_epoch = progress.batch == len(plan)
            validates = (
                ends_epoch or progress.step == train.max_steps or self._every(train.validate_steps)
            )
            logs = validates or self._every(train.log_steps)
            if logs or len(unread) == _MOST_UNREAD:
                read_totals()
            if chief:
                chief.reporter.stepped(compiled)
                if logs:
                    chief.reporter.log_training(interval)
                if validates:
                    with interval.timed_apart("validation"):
                        chief.validate(alarms)
            if validates and phase.epochs == "auto":
                self._follow_dev_scores()
            if ends_epoch:
                progress.epoch, progress.batch = progress.epoch + 1, 0
            signal_number = self.cluster.largest(stop.signal_number)
            if validates or signal_number or self._every(train.checkpoint_steps):
                read_totals()  # On every host, so that all stop together if training has diverged.
                if chief:
                    with interval.timed_apart("save"):
                        chief.save(has_waited=validates)
            if signal_number:
                message = f"saved at {phase.title} step {progress.step}; the same command resumes"
                raise Interrupted(signal_number, message)
            if validates and self._is_finished():
                return

    def _length(self) -> Length:
        phase, progress = self.trainer.phase, self.progress
        per_epoch, most = len(self.trainer.batcher.epoch(0)), phase.config.train.max_steps
        last_epoch = phase.last_epoch(has_dev=bool(self.data.dev))
        is_guess = last_epoch is None and bool(self.data.dev)
        if last_epoch is not None:
            steps = progress.step + (last_epoch - progress.epoch) * per_epoch - progress.batch
        elif most and not is_guess:  # Without a dev set, only max_steps ends it.
            steps = most
        else:
            steps = usual_updates(per_epoch, is_new=phase.first_weights is Origin.RANDOM)
        return Length(min(steps, most or steps), is_guess)

    def _follow_dev_scores(self) -> None:
        """Tells every host of a plateau, since only the chief has the scores."""
        progress, phase = self.progress, self.trainer.phase
        plateaus = self.cluster.largest(count_plateaus(progress))
        if plateaus > progress.stalls:
            progress.stalls = plateaus
            outcome = f"{phase.title} ends" if phase.is_finished(progress) else "the rate is halved"
            logger.info("The dev scores have stopped improving, so %s.", outcome)

    def _every(self, steps: int | None) -> bool:
        return steps is not None and self.progress.step % steps == 0

    def _is_finished(self) -> bool:
        """Tells all hosts whether the phase is over. Only the chief knows if patience ran out."""
        return bool(self.cluster.largest(self.trainer.phase.is_finished(self.progress)))
