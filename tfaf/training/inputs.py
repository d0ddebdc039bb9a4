"""Checks what a run is to train on, and puts it into the run directory."""

import hashlib
import logging
import shutil
from dataclasses import dataclass
from typing import NamedTuple

from tfaf.config import Config
from tfaf.errors import UserError
from tfaf.files import written_aside
from tfaf.inference.translator import encode_lines
from tfaf.storage.checkpoints import Checkpoint, Weights
from tfaf.storage.loading import read_weights
from tfaf.storage.names import find_model
from tfaf.storage.progress import Progress
from tfaf.storage.resuming import check_resume
from tfaf.storage.run import RunDirectory, RunManifest
from tfaf.text.corpus import HeldOut, ParallelText, find_split, find_training_text
from tfaf.text.encoded import EncodedCorpus, encode_corpus
from tfaf.text.vocabulary import (
    SIDES,
    Tokenizers,
    given_tokenizer,
    load_tokenizers,
    make_tokenizers,
)

logger = logging.getLogger(__name__)

TEACHER = "--teacher"


class TrainingData(NamedTuple):
    tokenizers: Tokenizers
    corpus: EncodedCorpus
    dev: HeldOut | None
    examples: list[tuple[str, ...]]  # A few pairs to show.


class ImportedTeacher(NamedTuple):
    weights: Weights
    tokenizers: Tokenizers


@dataclass(frozen=True)
class Inputs:
    """Making one reads every file, so bad input stops a run before anything is written."""

    config: Config
    text: ParallelText
    held_out: dict[ParallelText, HeldOut]
    dev: HeldOut | None
    teacher: ImportedTeacher | None
    fingerprints: dict[str, str]

    @classmethod
    def check(cls, config: Config, run: RunDirectory, teacher_name: str | None) -> "Inputs":
        if origin := run.manifest().origin:
            raise UserError(
                f"{run.path} holds a model from {origin}, with no training to resume; to train it "
                f"further, pass --init_from={run.path} with a new --run_dir"
            )
        text = find_training_text(config)
        fingerprints = {"data.train": text.fingerprint()}
        dev, test = find_split(config, "dev"), find_split(config, "test")
        held_out = {split: split.held_out() for split in (dev, test) if split}
        if dev:
            fingerprints["data.dev"] = dev.fingerprint()
        elif config.train.patience:
            raise UserError("train.patience watches dev BLEU; set data.dev, or train.patience=null")
        for side in SIDES:
            if tokenizer := given_tokenizer(config, side):
                fingerprints[f"text.{side}_vocab"] = hashlib.sha256(
                    tokenizer.serialize()
                ).hexdigest()
        teacher = None
        copied = run.fingerprints().get(TEACHER) if run.exists() and run.phases() else None
        if teacher_name and (not copied or _still_exists(teacher_name)):
            teacher = _import_teacher(teacher_name, config)
            fingerprints[TEACHER] = _hash_weights(teacher.weights)
        elif copied:  # The run has its own copy, so the original may be gone.
            fingerprints[TEACHER] = copied
        return cls(config, text, held_out, held_out[dev] if dev else None, teacher, fingerprints)

    def store(self, run: RunDirectory) -> None:
        """Each part appears whole or not at all, so this can be cut off and repeated."""
        if run.phases():
            check_resume(run, self.config, run.fingerprints(), self.fingerprints)
        else:
            for folder in (run.vocabulary, run.cache, run.tensorboard):
                shutil.rmtree(folder, ignore_errors=True)
        run.describe(self.config, RunManifest(self.fingerprints))
        if not run.phases():
            made = (
                self.teacher.tokenizers if self.teacher else make_tokenizers(self.config, self.text)
            )
            with written_aside(run.vocabulary) as aside:
                made.save(aside)
        tokenizers = load_tokenizers(run.vocabulary, self.config.text)
        self._check_lengths(tokenizers)
        if not (run.cache / "pairs").exists():
            encode_corpus(self.text, tokenizers, self.config.data.max_length, run.cache / "pairs")
        if self.teacher and not run.phases():
            architecture, arrays = self.teacher.weights
            arrays = {f"student/{name}": array for name, array in arrays.items()}
            run.checkpoints("pretrain").save(
                Checkpoint(Progress(), {"student": architecture}, arrays)
            )

    def load(self, run: RunDirectory) -> TrainingData:
        corpus = EncodedCorpus(run.cache / "pairs")
        tokenizers = load_tokenizers(run.vocabulary, self.config.text)
        logger.info("%s.", corpus.counts)
        logger.info("Vocabularies of %s and %s.", *(f"{side.size:,}" for side in tokenizers))
        pairs = (
            zip(self.dev.sources, self.dev.targets, strict=True) if self.dev else self.text.pairs()
        )
        examples = []
        for pair in pairs:
            if all(pair) and max(map(len, pair)) <= 120:
                examples.append(tuple(pair))
            if len(examples) == 3:
                break
        return TrainingData(tokenizers, corpus, self.dev, examples)

    def _check_lengths(self, tokenizers: Tokenizers) -> None:
        for split, held_out in self.held_out.items():
            try:
                encode_lines(tokenizers.source, held_out.sources)
                encode_lines(tokenizers.target, held_out.targets)
            except UserError as error:
                raise UserError(f"{split}: {error}") from None


def _still_exists(name: str) -> bool:
    try:
        find_model(name)
    except UserError:
        return False
    return True


def _import_teacher(name: str, config: Config) -> ImportedTeacher:
    model = find_model(name, prefer="pretrain")
    for key in ("tokenizer", "lowercase"):
        if (theirs := getattr(model.config.text, key)) != getattr(config.text, key):
            raise UserError(
                f"the teacher splits text differently; set text.{key}={str(theirs).lower()}"
            )
    tokenizers = load_tokenizers(model.vocabulary, model.config.text)
    for side, theirs in zip(SIDES, tokenizers, strict=True):
        own = getattr(config.text, f"{side}_vocab") and given_tokenizer(config, side)
        if own and own.serialize() != theirs.serialize():
            raise UserError(f"text.{side}_vocab is not the teacher's vocabulary; set it to null")
    return ImportedTeacher(read_weights(model), tokenizers)


def _hash_weights(weights: Weights) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights.arrays):
        digest.update(weights.arrays[name].tobytes())
    return digest.hexdigest()
