"""Trains and scores an experiment's runs, skipping what is done."""

import gc
import itertools
import logging
import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import keras

from tfaf.config import Config, override
from tfaf.config.keys import is_among
from tfaf.data.directions import directions_of
from tfaf.errors import UserError
from tfaf.experiment.arms import TEACHER, Arm
from tfaf.experiment.folder import ScoredSet, StudyFolder
from tfaf.experiment.hparams import write_hparams
from tfaf.experiment.report import write_report
from tfaf.experiment.results import DEV, TEST, ArmResult, RunResult, Study, Training
from tfaf.experiment.scoring import StudyScorer
from tfaf.storage.loading import read_weights
from tfaf.storage.metrics_log import MetricsLog
from tfaf.storage.names import StoredModel
from tfaf.storage.storing import store_model
from tfaf.text.readers.languages import languages_of
from tfaf.text.vocabulary.pair import load_tokenizers
from tfaf.training.planning.languages import with_languages
from tfaf.training.planning.plan import plan_run
from tfaf.training.planning.splits import find_extra_tests, find_held_out, find_training_text
from tfaf.training.run import carry_out

logger = logging.getLogger(__name__)


def run_experiment(
    config: Config, arms: Sequence[Arm], path: Path, teacher: StoredModel | None, command: str
) -> Path:
    """Runs the study, and returns the report's path. `teacher` is shared by all seeds."""
    if os.environ.get("TF_CONFIG"):
        raise UserError("an experiment runs on one host; unset TF_CONFIG")
    folder, directed = StudyFolder(path), with_languages(config, teacher)
    if directions := directions_of(directed):
        if languages_of(directed.text) not in directions:
            raise UserError(
                "an experiment scores one direction; choose it with text.source_language and "
                f"text.target_language: {', '.join(map(str, directions))}"
            )
        config = directed
    begun = next((run.path for run in folder.begun_runs()), None)
    training_text = _describe_training_text(config, begun)
    dev, *tests = _find_sets(config, arms, begun)
    with folder.writing():
        _keep_teacher(folder, teacher)
        sets = [dev, *folder.with_earlier_tests(tests)]
        scorer = StudyScorer(config, sets, folder.scores)
        results = [ArmResult(arm, []) for arm in arms]
        to_train = results
        if folder.given_teacher.exists():
            given, *to_train = results
            logger.info("\n== the given teacher ==")
            name, no_training = str(folder.given_teacher.path), Training.from_log([], "pretrain")
            given.runs.append(scorer.score(name, given.arm.config, None, no_training))
        runs = list(itertools.product(dict.fromkeys(config.experiment.seeds), to_train))
        for number, (seed, result) in enumerate(runs, 1):
            logger.info(f"\n== run {number} of {len(runs)}: seed {seed}, {result.arm.name} ==")
            _train(folder, result.arm, seed)
            if not folder.config_path.exists():  # A run has accepted these settings.
                folder.store_config(config)
            result.runs.append(_score(folder, result.arm, seed, scorer))
        folder.store_config(config)
        folder.keep_tests(sets[1:])
        tried = {run.path.name for run in folder.begun_runs()}
        left_out = sorted(tried - {TEACHER, *(arm.name for arm in arms)})
        given_teacher = folder.given_teacher.manifest().origin
        study = Study(config, training_text, sets, results, given_teacher, left_out, command)
        write_hparams(study, folder.tensorboard)
        return write_report(study, folder)


def _describe_training_text(config: Config, begun: Path | None) -> str:
    text = find_training_text(config, begun)
    origin = str(text) if config.data.train else f"the corpus {config.data.corpus}"
    return f"{sum(map(all, text.pairs())):,} pairs ({origin})"


def _find_sets(config: Config, arms: Sequence[Arm], begun: Path | None) -> list[ScoredSet]:
    """Returns the dev set, then the test sets."""
    sets = []
    for name, text in (find_held_out(config, begun) | find_extra_tests(config)).items():
        is_published = config.data.corpus and name in (DEV, TEST) and not getattr(config.data, name)
        origin = f"the corpus {config.data.corpus}" if is_published else str(text)
        sets.append(ScoredSet(name=name, origin=origin, text=text.held_out()))
    for arm in arms:
        changes_data = any(is_among(key, ("data",)) for key in arm.changes)
        own = with_languages(arm.config) if changes_data else None
        if own and (
            DEV not in (found := find_held_out(own, begun)) or found[DEV].held_out() != sets[0].text
        ):
            raise UserError(
                f"experiment.arms.{arm.name} would have a dev set of its own; "
                "set data.dev for the whole study"
            )
    return sets


def _keep_teacher(folder: StudyFolder, teacher: StoredModel | None) -> None:
    """Copies the teacher into the study, since the original may train on, move or be deleted."""
    copy = folder.given_teacher
    if folder.begun_runs():
        kept = copy.exists() and copy.checkpoints("pretrain").weights("best").fingerprint()
        if teacher and read_weights(teacher).fingerprint() != kept:
            raise UserError(
                f"{folder.path} did not start with the weights of {teacher}; drop --teacher to go "
                "on as it began, or choose a new --run_dir"
            )
        return
    if teacher and teacher.path.resolve() == copy.path.resolve():
        return
    shutil.rmtree(copy.path, ignore_errors=True)
    if teacher:
        tokenizers = load_tokenizers(teacher.vocabulary, teacher.config.text)
        store_model(
            copy.path,
            read_weights(teacher),
            tokenizers,
            teacher.config,
            str(teacher),
            teacher.provenance(),
        )


def _train(folder: StudyFolder, arm: Arm, seed: int) -> None:
    config, teacher, init_from = override(arm.config, {"seed": seed}), None, None
    if arm.has_teacher and folder.given_teacher.exists():
        teacher = str(folder.given_teacher.path)
        if arm.starts_from_teacher:  # As in fine-tuning, the vocabulary gains what the text needs.
            config = override(config, {"train.pretrain_epochs": 0})
            teacher, init_from = None, teacher
    elif arm.has_teacher:
        teacher = f"{folder.run(seed, TEACHER).path}:pretrain:{config.train.teacher_checkpoint}"
    plan = plan_run(folder.run(seed, arm.name).path, config, (), teacher, init_from)
    plan = replace(plan, siblings=tuple(run.path for run in folder.begun_runs()))
    if carry_out(plan, fits_search=False).trained:  # A study compares plain searches.
        keras.backend.clear_session()
        gc.collect()


def _score(folder: StudyFolder, arm: Arm, seed: int, scorer: StudyScorer) -> RunResult:
    run = folder.run(seed, arm.name)
    checkpoint = arm.config.train.teacher_checkpoint if arm.name == TEACHER else "best"
    training = Training.from_log(
        MetricsLog(run.metrics_path).rows(), arm.phase.name, arm.phase.config.metric
    )
    return scorer.score(f"{run.path}:{arm.phase.name}:{checkpoint}", arm.config, seed, training)
