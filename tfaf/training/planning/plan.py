"""Resolves settings, a run's stored state and a given model into what the run will do."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from tfaf.config import Config, flatten, load_config, override
from tfaf.config.loading import Overrides
from tfaf.data.directions import directions_of
from tfaf.data.parallel import stated_languages
from tfaf.errors import UserError
from tfaf.machine import usual_lanes
from tfaf.storage.checkpoints import Architecture, Weights
from tfaf.storage.names import StoredModel, find_model
from tfaf.storage.run import Role, RunDirectory
from tfaf.training.planning.languages import with_languages
from tfaf.training.planning.phases import Origin, Phase, Phases, plan_phases
from tfaf.training.planning.settings import completed, config_for, has_begun, preset_for

Name = str | os.PathLike[str]
# On a CPU, narrower models gain little from bfloat16: see docs/performance.md.
_BFLOAT16_WIDTH = 256


@dataclass(frozen=True)
class RunPlan:
    run: RunDirectory
    config: Config  # With all that the run inherits.
    preset: str | None  # As in the run's manifest.
    role: Role | None  # What a given model is to the run.
    model: StoredModel | None  # That model, unless the run goes on from its own copy.
    given: Architecture | None  # That model's architecture.
    phases: Phases
    siblings: tuple[Path, ...] = ()  # Other runs, which may hold the translations that it needs.

    @property
    def resumes(self) -> bool:
        return has_begun(self.run, self.model)

    def on_device(self, has_bfloat16: bool, on_gpu: bool = False) -> "RunPlan":
        """Settles what is `auto` for this machine. A run that has begun keeps its first choice."""
        gains = on_gpu or self.config.model.embedding_size >= _BFLOAT16_WIDTH
        chosen = {
            "lanes": usual_lanes(),
            "precision": "mixed_bfloat16" if has_bfloat16 and gains else "float32",
        }
        if self.resumes:
            chosen = self.run.config().train.model_dump(include=set(chosen))
        own = self.config.train.model_dump()
        settled = {f"train.{key}": value for key, value in chosen.items() if own[key] == "auto"}
        config = override(self.config, settled)
        phases = Phases(*(replace(phase, config=config) for phase in self.phases))
        return replace(self, config=config, phases=phases)

    def remaining(self) -> list[Phase]:
        """Returns the unfinished phases. Pretraining ends for good once the main phase starts."""
        phases = [self.phases.main] if "main" in self.run.phases() else self.phases
        return [p for p in phases if not p.is_finished(self.run.checkpoints(p.name).progress())]

    def weights_before(self, phase: Phase) -> Weights | None:
        """Returns the trained weights that this phase may start from or be taught by."""
        earlier = self.run.initial if phase.name == "pretrain" else self.run.checkpoints("pretrain")
        return earlier.weights(self.config.train.teacher_checkpoint) if earlier.exist() else None

    def warnings(self) -> Iterator[str]:
        """Yields warnings of what the user may not expect of this plan."""
        (pretrain, main), run = self.phases, self.run
        progress = run.checkpoints("pretrain").progress()
        if progress.step and "main" in run.phases() and not pretrain.is_finished(progress):
            yield (
                f"Pretraining stays at step {progress.step}, since the main phase has started "
                "from it. For a longer one, choose a new --run_dir."
            )
        if run.trained_phases():
            return
        if self.config.student.kind:  # Such a student is meant to differ from its teacher.
            yield from self._unread_settings()
            return
        if self.given and (differences := ", ".join(self.config.differences_from(self.given))):
            yield f"The student starts from random weights, since it differs in {differences}."
        is_taught = main.teacher or self.config.needs_translations
        if self.role is Role.TEACHER and main.first_weights is Origin.RANDOM and not is_taught:
            yield (
                f"The teacher teaches nothing: under train.method={main.method.name} the student "
                "takes only its vocabularies. Set train.method=aaf to force its attention, or use "
                "--init_from to fine-tune it."
            )
        yield from self._unread_settings()

    def _unread_settings(self) -> Iterator[str]:
        """Warns of settings that differ from the preset but are not used."""
        if not self.preset:
            return
        usual = flatten(load_config(self.preset).model_dump())
        own = [k for k, v in flatten(self.config.model_dump()).items() if v != usual.get(k)]
        main, epochs = self.phases.main, self.config.train.epochs
        if not epochs and (keys := self.phases.unread(own)):
            yield f"With train.epochs=0 there is no main phase, so nothing reads {', '.join(keys)}."
        if epochs and (keys := [key for key in own if not main.reads(key)]):
            yield (
                f"train.method={main.method.name} does not read {', '.join(keys)}. "
                "Check that it is the method that you mean."
            )


def plan_run(
    run_dir: Name,
    settings: Config | Name | None,
    overrides: Overrides = (),
    teacher: Name | None = None,
    init_from: Name | None = None,
    distills: bool = False,
) -> RunPlan:
    """Plans a run, and writes nothing. `settings` is a finished `Config`, a preset or a file.

    With `distills`, settings that describe no student are laid over those of one.
    """
    run = RunDirectory(run_dir)
    run.require_trainable()
    role, model = _find_given(run, teacher, init_from, distills)
    if distills and role is not Role.TEACHER:
        raise UserError("--teacher is missing. Give the model that is to teach.")
    if isinstance(settings, Config):
        config, preset = completed(settings, run, role, model), None
    else:
        config = config_for(run_dir, settings, overrides, role, model, distills)
        is_stored = settings is None and run.exists()
        teaches = model if distills else None
        preset = run.manifest().preset if is_stored else preset_for(settings, teaches)
    if not has_begun(run, model):
        config = with_languages(config, model)
        if model and role is Role.TEACHER and not directions_of(config):
            model = model.in_direction(config.text.source_language, config.text.target_language)
    elif any(map(any, map(stated_languages, run.config().data.training_splits))):
        config = with_languages(
            config, StoredModel(run.path, run.config(), run.vocabulary)
        )  # A user's list of corpora lacks them.
    given = None
    if model and not has_begun(run, model):
        given = model.architecture()
    elif role:  # The run's copy has the run's token ids, which trimming may have changed.
        copy = run.initial if run.initial.exist() else run.checkpoints("pretrain")
        given = copy.header().architectures["student"] if copy.exist() else None
    phases = plan_phases(config, role, given, "pretrain" in run.trained_phases())
    return RunPlan(run, config, preset, role, model, given, phases)


def _find_given(
    run: RunDirectory, teacher: Name | None, init_from: Name | None, distills: bool
) -> tuple[Role | None, StoredModel | None]:
    """Finds the given model and role. A run's own copy keeps the role without flag or model."""
    if teacher and init_from:
        raise UserError(
            "give --teacher or --init_from, not both; with train.pretrain_epochs=0, the model of "
            "--init_from is the teacher too"
        )
    stored = run.given_role()
    if not (name := teacher or init_from):
        if stored and not has_begun(run):
            raise UserError(f"{run.path} has no copy of its first model; give {stored} again")
        return stored, None
    role = Role.TEACHER if teacher else Role.INIT_FROM
    try:
        return role, find_model(name, prefer="pretrain" if teacher and not distills else "main")
    except UserError:
        if stored is role and has_begun(run):
            return role, None
        raise
