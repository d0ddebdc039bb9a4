"""Validation by translating, as a callback for Keras's `fit`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

from tfaf.config import Config
from tfaf.data.directions import UNNAMED
from tfaf.data.parallel import HeldOut
from tfaf.errors import UserError
from tfaf.models import AttentionForcingModel, Seq2Seq
from tfaf.storage.portable import describing
from tfaf.text.readers.lines import clean
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.training.planning.inputs import pairs_to_show
from tfaf.training.summaries import SummaryWriter
from tfaf.training.validation import Validator
from tfaf.translation.engines.lines import encode_lines


class TranslationMonitor(keras.callbacks.Callback):
    """Translates a dev set greedily after each epoch, and logs `val_bleu` and `val_chrf`.

    List it before any callback that reads them.

    Args:
        tokenizers: The two tokenizers that the model trains with.
        sources: The dev set's sentences.
        references: One translation for each source.
        log_dir: A folder for TensorBoard, which gets the scores, the model's settings, and three
            sample translations with pictures of their attention.

    Example:

        monitor = TranslationMonitor(tokenizers, sources, references, log_dir="logs")
        stop = keras.callbacks.EarlyStopping("val_bleu", mode="max")
        model.fit(dataset, epochs=20, callbacks=[monitor, stop])
    """

    def __init__(
        self,
        tokenizers: Tokenizers,
        sources: Sequence[str],
        references: Sequence[str],
        log_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__()
        sides = sources, references
        if any(isinstance(side, str) for side in sides) or not 0 < len(sources) == len(references):
            raise UserError("pass two lists of sentences, with one reference for each source")
        for tokenizer, side in zip(tokenizers, sides, strict=True):
            encode_lines(tokenizer, list(side))  # Refuses bad lines now, and not after an epoch.
        self._tokenizers = tokenizers
        self._dev = HeldOut(list(map(clean, sources)), list(map(clean, references)))
        self._log_dir = None if log_dir is None else Path(log_dir)
        self._summaries: SummaryWriter | None = None

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        model = self.model
        student = model.student if isinstance(model, AttentionForcingModel) else model
        if not isinstance(student, Seq2Seq):
            raise UserError("TranslationMonitor watches a Seq2Seq or an AttentionForcingModel")
        config = describing(student, self._tokenizers, Config())
        if student is not model:
            config = config.model_copy(update={"forcing": model.forcing})
        pairs = zip(self._dev.sources, self._dev.targets, strict=True)
        shown = pairs_to_show(pairs) if self._log_dir else []
        self._validator = Validator(
            student, self._tokenizers, config, {UNNAMED: self._dev}, {UNNAMED: shown}
        )
        if self._log_dir:
            settings = student.architecture | model.get_config()
            custom = student.architecture.get("custom_layers", {})
            settings |= {role: layer["class_name"] for role, layer in custom.items()}
            settings["learning_rate"] = float(model.optimizer.learning_rate)
            plain = {k: v for k, v in settings.items() if not isinstance(v, dict)}
            self._summaries = SummaryWriter(self._log_dir)
            self._summaries.settings(plain)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        scores, examples = self._validator.validate(self.model)
        assert scores
        if logs is not None:
            logs["val_bleu"], logs["val_chrf"] = scores.bleu, scores.chrf
        if self._summaries:
            step = int(self.model.steps_taken())
            for number, example in enumerate(examples, 1):
                self._summaries.example(step, number, example.lines, example.alignment)
            self._summaries.scalars(step, scores.row)

    def on_train_end(self, logs: dict[str, Any] | None = None) -> None:
        if self._summaries:
            self._summaries.close()
