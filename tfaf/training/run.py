"""A run from start to end: pretraining, then the main phase."""

import contextlib
import dataclasses
import logging
import os
from pathlib import Path
from typing import NamedTuple

from tfaf.config import Config, override
from tfaf.errors import UserError
from tfaf.models import AttentionForcingModel
from tfaf.storage.checkpoints import Progress
from tfaf.training.cluster import Cluster
from tfaf.training.fitting import fit_search
from tfaf.training.loop import Loop
from tfaf.training.planning.back_translation import BackTranslation
from tfaf.training.planning.inputs import Inputs, TrainingData
from tfaf.training.planning.phases import Phase
from tfaf.training.planning.plan import RunPlan, plan_run
from tfaf.training.planning.preparing import prepare_run
from tfaf.training.planning.references import CachedAttention
from tfaf.training.planning.schedule import planned_updates
from tfaf.training.planning.translations import translate_sources
from tfaf.training.trainer import Trainer
from tfaf.training.validation import Validator

logger = logging.getLogger(__name__)


class Outcome(NamedTuple):
    run_dir: Path
    trained: bool  # False if the run was already finished.
    is_chief: bool


def train(
    config: Config | str | os.PathLike[str],
    run_dir: str | os.PathLike[str],
    teacher: str | os.PathLike[str] | None = None,
    *,
    init_from: str | os.PathLike[str] | None = None,
    model_class: type[AttentionForcingModel] = AttentionForcingModel,
) -> Outcome:
    """Trains a run, or resumes it.

    Args:
        config: A preset, a settings file, or the result of `load_config`.
        run_dir: The run's folder.
        teacher: A model that stands in for pretraining.
        init_from: A model to fine-tune. Its architecture and tokenizers replace those of `config`.
        model_class: A subclass whose `train_step` is to take every step of both phases.
    """
    if not (isinstance(model_class, type) and issubclass(model_class, AttentionForcingModel)):
        raise UserError("model_class must be a subclass of tfaf.AttentionForcingModel")
    return carry_out(plan_run(run_dir, config, (), teacher, init_from), model_class)


def carry_out(
    plan: RunPlan,
    model_class: type[AttentionForcingModel] = AttentionForcingModel,
    fits_search: bool = True,
    cluster: Cluster | None = None,
) -> Outcome:
    """Trains what is left of a plan. Without `fits_search`, its search gets no rewards."""
    cluster = cluster or Cluster()
    plan = plan.on_device(cluster.has_bfloat16(), cluster.on_gpu)
    if plan.config.data.target_monolingual and not plan.resumes:
        _back_translate(plan, cluster, model_class)
    if plan.config.needs_translations and not plan.resumes:
        if cluster.is_chief:
            with plan.run.writing():
                translate_sources(plan)
        cluster.wait_for_chief()
    inputs = Inputs.check(plan)
    writing = plan.run.writing() if cluster.is_chief else contextlib.nullcontext()
    with writing, cluster.reporting_lost_workers():
        if cluster.is_chief:
            prepare_run(inputs)
        cluster.wait_for_chief()
        for warning in plan.warnings():
            logger.warning("%s", warning)
        if phases := plan.remaining():
            data = inputs.load()
            updates = planned_updates(plan.config, data.corpus.lengths, not phases[0].is_alone)
            _announce(plan, cluster, updates)
            validator = Validator.for_run(data, plan.config) if cluster.is_chief else None
            for phase in phases:
                _train_phase(plan, phase, data, cluster, validator, model_class)
        if fits_search and cluster.is_chief:
            fit_search(plan, inputs.dev)
    return Outcome(plan.run.path, bool(phases), cluster.is_chief)


def _back_translate(
    plan: RunPlan, cluster: Cluster, model_class: type[AttentionForcingModel]
) -> None:
    work = BackTranslation(plan)
    with plan.run.writing() if cluster.is_chief else contextlib.nullcontext():
        if cluster.largest(cluster.is_chief and work.prepare()):
            carry_out(work.reverse_plan(), model_class, fits_search=False, cluster=cluster)
            if cluster.is_chief:
                work.translate()
    cluster.wait_for_chief()


def _announce(plan: RunPlan, cluster: Cluster, updates: int) -> None:
    train, manifest = plan.config.train, plan.run.manifest()
    xla = "with" if cluster.uses_xla(train.xla, updates) else "without"
    logger.info("Training on %s, %s XLA, in %s.", cluster, xla, train.precision)
    if manifest.teacher:
        logger.info("The teacher is a copy of %s.", manifest.teacher)
    if manifest.init_from:
        logger.info("The first weights and the tokenizers are those of %s.", manifest.init_from)


def _train_phase(
    plan: RunPlan,
    phase: Phase,
    data: TrainingData,
    cluster: Cluster,
    validator: Validator | None,
    model_class: type[AttentionForcingModel],
) -> None:
    """Trains or resumes one phase. Only the chief has a validator."""
    checkpoints = plan.run.checkpoints(phase.name)
    checkpoint = checkpoints.latest() if checkpoints.can_resume() else None
    progress = checkpoint.progress if checkpoint else Progress()
    trained = plan.weights_before(phase)
    decided = _with_cache_decided(phase, data, cluster)
    trainer = Trainer(decided, data, cluster, trained, model_class)
    if checkpoint:
        logger.info("Resuming %s at step %d.", phase.title, progress.step)
        trainer.restore(checkpoint)
    elif trained and phase.name == "main" and validator:
        progress.log_bytes = plan.run.checkpoints("pretrain").progress().log_bytes
        # A small student is expected to stay below its teacher, so it is not measured against it.
        if data.dev and not plan.config.student.kind:
            logger.info("Scoring the teacher on dev.")
            scores = validator.score_teacher(trained)
            assert scores
            progress.teacher_bleu, progress.teacher_loss = scores.score, scores.loss
            logger.info("The teacher has %s.", scores)
    if cluster.is_chief:
        trainer.prepare(trained if phase.teacher else None)
    del checkpoint, trained  # Each is as large as the model, or larger.
    cluster.wait_for_chief()
    Loop(plan.run, data, cluster, trainer, progress, validator).train()
    cluster.wait_for_chief()


def _with_cache_decided(phase: Phase, data: TrainingData, cluster: Cluster) -> Phase:
    """Settles `forcing.cache_attention=auto`. The chief decides for all hosts."""
    config, lengths = phase.config, data.corpus.lengths
    if config.forcing.cache_attention != "auto":
        return phase
    cache = CachedAttention(config, data.corpus, data.tokenizers, data.cache)
    gains = phase.gains_from_cache(len(lengths), int(lengths[:, 1].sum()), data.corpus.fewest_pairs)
    is_wanted = cluster.is_chief and gains and cache.has_room()
    decided = {"forcing.cache_attention": bool(cluster.largest(is_wanted))}
    return dataclasses.replace(phase, config=override(config, decided))
