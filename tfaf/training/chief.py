"""What only the chief does between steps: it reports, validates and saves."""

import copy

from tfaf.config import Config
from tfaf.models.weights import named_variables, read_variables
from tfaf.storage.checkpoints import Checkpoints
from tfaf.storage.progress import Progress
from tfaf.training.alarms import Alarms
from tfaf.training.inputs import TrainingData
from tfaf.training.reporter import Reporter
from tfaf.training.trainer import Trainer
from tfaf.training.validation import Validator


class Chief:
    def __init__(
        self,
        config: Config,
        data: TrainingData,
        trainer: Trainer,
        progress: Progress,
        checkpoints: Checkpoints,
        reporter: Reporter,
    ) -> None:
        self.reporter = reporter
        self._config, self._trainer, self._progress = config, trainer, progress
        self._checkpoints, self._saved = checkpoints, copy.deepcopy(progress)
        self._validator = Validator(trainer.model, data, config)

    def milestone(self, alarms: Alarms) -> None:
        """Validates, and keeps the student's weights."""
        progress, student = self._progress, self._trainer.model.student
        scores, examples = self._validator.validate()
        if scores:
            alarms.watch_loss("dev loss", scores.loss)
            progress.dev_losses.append((progress.step, scores.loss))
        self._checkpoints.save_weights(progress.step, read_variables(named_variables(student)))
        progress.milestones.append((progress.step, scores.bleu if scores else None))
        recent = [*progress.averaged_steps, progress.step]
        progress.averaged_steps = recent[-self._config.train.average_epochs :]
        self.reporter.log_validation(scores, examples)
        if scores:
            alarms.watch_bleu(scores.bleu)

    def save(self) -> None:
        self._progress.log_bytes = self.reporter.log_size()
        self._checkpoints.save(self._trainer.checkpoint(self._progress), self._saved)
        self._saved = copy.deepcopy(self._progress)
