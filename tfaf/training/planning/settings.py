"""The settings of a run: those it inherits, those it goes on under, and those that may change."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from tfaf.config import Config, flatten, load_config, override
from tfaf.config.keys import is_among
from tfaf.config.loading import Overrides, load_config_over, presets, settings_files
from tfaf.config.model import DROPOUT_KEYS, ModelConfig
from tfaf.errors import UserError
from tfaf.storage.checkpoints import Architecture
from tfaf.storage.migrations import (
    is_of_another_preset,
    load_stored_config,
    with_first_preset_values,
)
from tfaf.storage.moving import paths_in
from tfaf.storage.names import StoredModel
from tfaf.storage.run import Role, RunDirectory
from tfaf.text.readers.archives import file_on_disk
from tfaf.training.planning.phases import Phase

logger = logging.getLogger(__name__)

DEFAULT_PRESET, CUT_STUDENT, NEW_STUDENT = "small", "student", "student_new"
# A preset's main phase is a short one at a low rate, but a new student has no other phase.
_ONE_PHASE = {"train.main_learning_rate": None, "train.main_warmup_steps": None}
_LANGUAGES = ("source_language", "target_language")
CHANGE_IT_BACK = "change it back, or choose a new --run_dir"

# These do not shape the weights, or only say when to stop. Files are compared by their content.
_FREE_TO_CHANGE = (
    "data.corpus",
    "data.train",
    "data.monolingual",
    "data.target_monolingual",
    "data.dev",
    "data.test",
    "data.extra_tests",
    "data.encoding",
    "text.source_vocab",
    "text.target_vocab",
    "train.epochs",
    "train.max_steps",
    "train.patience",
    "train.keep",
    "train.checkpoint_steps",
    "train.validate_steps",
    "train.log_steps",
    "train.xla",
    "train.lanes",
    "train.accumulation_steps",
    "forcing.cache_attention",
    "search",
    "experiment",
)


class Parent(NamedTuple):
    """Describes a model whose tokenizers, and maybe whose network, a run must have."""

    name: str
    config: Config
    architecture: Architecture  # Overrules `config`, since a teacher may be built otherwise.
    role: Role

    @classmethod
    def of(cls, model: StoredModel, role: Role) -> Self:
        return cls(str(model), model.config, model.architecture(), role)


def has_begun(run: RunDirectory, model: StoredModel | None = None) -> bool:
    """Tells whether a run has taken a step, or holds a given model not replaced by `model`."""
    has_copy = run.given_role() and (run.phases() or run.initial.exist())
    return bool(run.trained_phases() or (has_copy and not model))


def config_for(
    folder: str | os.PathLike[str],
    name: str | os.PathLike[str] | None,
    overrides: Overrides = (),
    role: Role | None = None,
    model: StoredModel | None = None,
    distills: bool = False,
) -> Config:
    """Returns the settings for a run's or a study's folder, given `--config` and `--set`.

    A folder that has begun goes on under its stored settings, whatever has become of its preset.
    Only the user's own file and overrides are laid over them.
    """
    run = RunDirectory(folder)
    run.require_trainable()
    overrides = overrides if isinstance(overrides, str | Mapping) else list(overrides)
    stored = _stored_config(run)
    if stored and name is not None and Path(name).resolve() == run.config_path.resolve():
        name = None  # Read as a file of the user's, its paths would break in a run that has moved.
    is_study = (run.path / "experiment.json").is_file()
    if stored and (is_study or has_begun(run, model)):
        config = load_config_over(stored, name, overrides)
        if name is not None:
            _require_same_preset(run, stored, name, overrides)
        _require_stored_files(run, stored, config)
        return config
    return new_config(name, overrides, role, model, None if name else stored, distills)


def new_config(
    name: str | os.PathLike[str] | None,
    overrides: Overrides,
    role: Role | None = None,
    model: StoredModel | None = None,
    base: Config | None = None,
    distills: bool = False,
) -> Config:
    """Lays the user's file and overrides over a preset, or `base`, and what `model` hands down."""
    base = base or load_config(preset_for(name, model if distills else None))
    if distills and not base.student.kind:  # Such as transformer_tiny.
        phases = base.train.pretrain_epochs, base.train.epochs
        epochs = "auto" if "auto" in phases else sum(map(int, phases))
        changes = {"student": load_config(NEW_STUDENT).student.model_dump(), "train.epochs": epochs}
        base = override(base, changes | _ONE_PHASE)
    if not (model and role):
        return load_config_over(base, name, overrides)
    if role is Role.TEACHER:  # The kind of student decides what it inherits.
        kind = load_config_over(base, name, overrides).student.kind
        base = override(base, {"student.kind": kind})
    parent = Parent.of(model, role)
    inherited = _inheritance(base, parent)
    if role is Role.INIT_FROM:  # Stated, so that `data.both_directions` does not change it.
        inherited["text.shared_vocab"] = parent.architecture["shared_embedding"]
    config = load_config_over(override(base, inherited), name, overrides)
    if against := _inheritance(config, parent):
        raise _cannot_differ(against, parent, config.student.kind)
    return config


def completed(
    config: Config, run: RunDirectory, role: Role | None, model: StoredModel | None
) -> Config:
    """Completes a `Config`, in which a user's values cannot be told from a preset's."""
    if not has_begun(run, model):
        return inherit(config, Parent.of(model, role)) if model and role else config
    stored = run.config()
    config = with_first_preset_values(config, stored)
    # The run may have taken its languages from its corpus.
    unstated = {key for key in _LANGUAGES if not getattr(config.text, key)}
    config = override(config, {f"text.{key}": getattr(stored.text, key) for key in unstated})
    if not (role := run.given_role()):
        return config
    # The run has inherited once, so it can stand in for a model that may be gone.
    architecture = {**stored.model.model_dump(), "shared_embedding": stored.text.shared_vocab}
    return inherit(config, Parent(str(run.path), stored, architecture, role))


def inherit(config: Config, parent: Parent) -> Config:
    """Takes over what `parent` hands down, whatever `config` says."""
    replaced = _inheritance(config, parent)
    if replaced and parent.role is Role.INIT_FROM:
        logger.warning("The model that training starts from decides %s.", ", ".join(replaced))
    return override(config, replaced)


def _inheritance(config: Config, parent: Parent) -> dict[str, Any]:
    """Returns the parent's values that a run must have, where `config` has others.

    A fine-tune has its parent's network and tokenizers. So has a cut student, but for its
    decoder's depth. A new student has only the tokenizers, and other taught runs have neither.
    """
    kind = config.student.kind if parent.role is Role.TEACHER else "fine-tune"
    if not kind:
        return {}
    text = parent.config.text.model_dump(exclude=set(_LANGUAGES)) | {
        "source_vocab": None,  # The vocabularies are the stored ones, wherever they came from.
        "target_vocab": None,
        "shared_vocab": parent.architecture["shared_embedding"],
    }
    if kind == "fine-tune" and config.text.source_prefix:
        del text["source_prefix"]
    settings = ModelConfig.of_architecture(parent.architecture)
    model = settings.model_dump(exclude=DROPOUT_KEYS)
    if kind == "cut" and settings.type != "transformer":
        raise UserError(f"only a Transformer can be cut; start from --config={NEW_STUDENT}")
    if kind == "cut" and config.model.decoder_layers < settings.decoder_layers:
        del model["decoder_layers"]
    own = flatten(config.model_dump())
    wanted = flatten({"text": text} if kind == "new" else {"model": model, "text": text})
    return {key: value for key, value in wanted.items() if own[key] != value}


def _cannot_differ(against: Mapping[str, Any], parent: Parent, kind: str | None) -> UserError:
    values = ", ".join(f"{key}={json.dumps(value)}" for key, value in against.items())
    remedy = f"leave out your own {', '.join(against)}"
    if parent.role is Role.INIT_FROM:
        return UserError(
            f"--init_from keeps the architecture and tokenizers of {parent.name}, which has "
            f"{values}; {remedy}"
        )
    other = f", or start from --config={NEW_STUDENT}" if kind == "cut" else ""
    return UserError(f"a {kind} student of {parent.name} needs {values}; {remedy}{other}")


def preset_for(name: str | os.PathLike[str] | None, teacher: StoredModel | None = None) -> str:
    """Returns the preset under a new run's settings. Under `distill`, pass its teacher."""
    default = DEFAULT_PRESET
    if teacher:
        can_be_cut = ModelConfig.of_architecture(teacher.architecture()).type == "transformer"
        default = CUT_STUDENT if can_be_cut else NEW_STUDENT
    return preset_behind(name or "") or default


def preset_behind(name: str | os.PathLike[str]) -> str:
    """Returns the preset that `name` is or extends, or "" if there is none or a file is amiss."""
    names = (each for each, _, _ in settings_files(os.fspath(name)))
    return next((each for each in names if each in presets()), "")


def require_same_settings(run: RunDirectory, config: Config, trained: Sequence[Phase]) -> None:
    """Refuses a change to any setting that has shaped what the run holds."""

    def is_fixed(key: str) -> bool:
        if is_among(key, _FREE_TO_CHANGE):
            return False
        if not trained:  # It holds only a given model and its vocabularies.
            return is_among(key, ["text"])
        if key == "train.pretrain_epochs":
            return trained[-1].name == "main"
        return any(phase.reads(key) for phase in trained)

    before, after = flatten(run.config().model_dump()), flatten(config.model_dump())
    if fixed := [key for key in after if before.get(key) != after[key] and is_fixed(key)]:
        changes = ", ".join(f"{key} was {before.get(key)} and is now {after[key]}" for key in fixed)
        raise UserError(f"cannot resume {run.path}: {changes}; {CHANGE_IT_BACK}")


def _stored_config(run: RunDirectory) -> Config | None:
    if not run.config_path.is_file():
        return None
    return run.config() if run.exists() else load_stored_config(run.config_path)


def _require_same_preset(
    run: RunDirectory, stored: Config, name: str | os.PathLike[str], overrides: Overrides
) -> None:
    first, preset = run.manifest().preset, preset_behind(name)
    if not preset or preset == first:
        return
    remedy = "leave out --config to resume it, or choose a new --run_dir"
    if first is not None:
        began = f"the preset {first}" if first else "no preset"
        raise UserError(f"{run.path} began with {began}, not with {preset}; {remedy}")
    if is_of_another_preset(stored, preset, lambda base: load_config_over(base, name, overrides)):
        raise UserError(f"{run.path} did not begin with the corpus of {preset}; {remedy}")
    logger.info("%s goes on under its stored settings, whatever %s now holds.", run.path, preset)


def _require_stored_files(run: RunDirectory, stored: Config, config: Config) -> None:
    remembered = set(paths_in(stored).values())
    for key, path in paths_in(config).items():
        is_needed = key != "data.filter_model"  # A run records what that model dropped.
        if is_needed and path in remembered and not file_on_disk(path).exists():
            raise UserError(
                f"{run.path} has {key}={path}, which is not there; if the data has moved, "
                f"give its place with --set={key}=FILE or in your settings file"
            )
