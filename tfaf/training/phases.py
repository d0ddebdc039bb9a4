"""A run from start to end: pretraining, then the main phase."""

import contextlib
import logging
import os
from pathlib import Path
from typing import NamedTuple

from tfaf.config import Config, load_config
from tfaf.inference.translator import Translator
from tfaf.storage.checkpoints import Weights
from tfaf.storage.loading import build_network
from tfaf.storage.progress import Progress
from tfaf.storage.run import RunDirectory
from tfaf.training.attention_cache import AttentionCache, write_attention_cache
from tfaf.training.cluster import Cluster
from tfaf.training.inputs import TEACHER, Inputs, TrainingData
from tfaf.training.learner import Learner
from tfaf.training.loop import Loop, is_finished
from tfaf.training.validation import dev_bleu

logger = logging.getLogger(__name__)


class Outcome(NamedTuple):
    run_dir: Path
    trained: bool  # False if the run was already finished.
    is_chief: bool


def train(
    config: Config | str | os.PathLike[str],
    run_dir: str | os.PathLike[str],
    teacher: str | os.PathLike[str] | None = None,
) -> Outcome:
    """Trains a run, or resumes it. `teacher` names a model that stands in for pretraining."""
    config = config if isinstance(config, Config) else load_config(config)
    run, cluster = RunDirectory(run_dir), Cluster()
    inputs = Inputs.check(config, run, os.fspath(teacher) if teacher else None)
    imported = TEACHER in inputs.fingerprints
    config.require_teacher(given=imported)
    writing = run.writing() if cluster.is_chief else contextlib.nullcontext()
    with writing, cluster.reporting_lost_workers():
        if cluster.is_chief:
            inputs.store(run)
        cluster.wait_for_chief()
        data = inputs.load(run)
        phases = ["main"] if imported else ["pretrain", "main"]
        trained = [_train_phase(run, phase, config, data, cluster) for phase in phases]
    return Outcome(run.path, any(trained), cluster.is_chief)


def _train_phase(
    run: RunDirectory, phase: str, config: Config, data: TrainingData, cluster: Cluster
) -> bool:
    """Returns whether there was anything left to train."""
    checkpoints, pretraining = run.checkpoints(phase), run.checkpoints("pretrain")
    checkpoint = checkpoints.latest() if checkpoints.exist() else None
    progress = checkpoint.progress if checkpoint else Progress()
    if is_finished(config, phase, progress):
        return False
    if phase == "pretrain" and "main" in run.phases():
        logger.warning(
            "Pretraining stays at step %d, since the main phase has started from it. "
            "For a longer one, choose a new --run_dir.",
            progress.step,
        )
        return False

    trained = None
    if phase == "main" and pretraining.exist():
        trained = pretraining.weights(config.train.teacher_checkpoint)
    learner = Learner(config, phase, data, cluster, trained)
    if checkpoint:
        logger.info("Resuming %s at step %d.", phase, progress.step)
        learner.restore(checkpoint)
        del checkpoint
    elif trained and cluster.is_chief:
        progress.log_bytes = pretraining.latest().progress.log_bytes
        translator = Translator(build_network(trained), data.tokenizers, config)
        progress.teacher_bleu = dev_bleu(translator, data)
    cache = _attention_cache(run, data, cluster, trained, progress) if learner.uses_cache else None
    Loop(run, phase, config, data, cluster, learner, progress, cache).train()
    cluster.wait_for_chief()
    return True


def _attention_cache(
    run: RunDirectory,
    data: TrainingData,
    cluster: Cluster,
    teacher: Weights | None,
    progress: Progress,
) -> AttentionCache:
    assert teacher
    path = run.cache / "attention"
    # Until the phase has a checkpoint, its teacher may still change.
    if cluster.is_chief and not (progress.step and path.exists()):
        write_attention_cache(build_network(teacher), data.corpus, path)
    cluster.wait_for_chief()
    return AttentionCache(data.corpus, path)
