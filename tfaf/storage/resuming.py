"""Which settings a folder goes on under, and which changes a resume accepts."""

import json
import logging
import os
from collections.abc import Mapping
from pathlib import Path

from tfaf.config import Config, flatten, load_config, load_stored_config, override
from tfaf.config.keys import is_among
from tfaf.config.loading import Overrides, load_config_over, presets
from tfaf.config.syntax import parse_file
from tfaf.errors import UserError
from tfaf.storage.moving import paths_in
from tfaf.storage.names import StoredModel
from tfaf.storage.run import RunDirectory
from tfaf.storage.starting import INIT_FROM, TEACHER, Start, inherited_settings, started_by

logger = logging.getLogger(__name__)

DEFAULT_PRESET = "small"
_SOURCE_PREFIX = "text.source_prefix"
_REMEDY = "change it back, or choose a new --run_dir"

# These do not shape the weights, or only say when to stop. Files are compared by their content.
_FREE_TO_CHANGE = (
    "data.corpus",
    "data.train",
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
    "train.accumulation_steps",
    "forcing.cache_attention",
    "search",
    "experiment",
)


def config_for(
    folder: str | os.PathLike[str],
    name: str | os.PathLike[str] | None,
    overrides: Overrides = (),
    start: Start | None = None,
) -> Config:
    """The settings for a run's or a study's folder, given `--config` and `--set`.

    A folder that has begun goes on under its stored settings, whatever has become of its preset.
    Only the user's own file and overrides are laid over them.
    """
    run = RunDirectory(folder)
    run.require_trainable()
    overrides = overrides if isinstance(overrides, str | Mapping) else list(overrides)
    stored = _stored_config(run)
    if stored and name is not None and Path(name).resolve() == run.config_path.resolve():
        name = None  # Read as a file of the user's, its paths would break in a run that has moved.
    if stored and _has_begun(run, start):
        config = load_config_over(stored, name, overrides)
        if name is not None:
            _require_same_preset(run, stored, name, overrides)
        _require_stored_files(run, stored, config)
        return config
    if name is None:
        base = stored or load_config(DEFAULT_PRESET)
    else:
        base = load_config(preset) if (preset := preset_behind(name)) else Config()
    if start and start.flag == INIT_FROM:
        return _inheriting(start.model, base, name, overrides)
    return load_config_over(base, name, overrides)


def preset_behind(name: str | os.PathLike[str]) -> str:
    """The preset that `name` is or extends. Empty if there is none, or if a file is amiss."""
    link, folder, seen = os.fspath(name), Path(), set()
    while link not in presets():
        path = (folder / Path(link).expanduser()).resolve()
        if path in seen or not path.is_file():
            return ""
        if (parent := parse_file(path).get("extends")) is None:
            return ""
        seen.add(path)
        link, folder = str(parent), path.parent
    return link


def with_inherited_settings(config: Config, run: RunDirectory, start: Start | None) -> Config:
    """For a finished `Config`, which does not tell what its maker set from what a preset did."""
    if started_by(run) == INIT_FROM and _has_begun(run, start):
        stored = run.config()
        architecture = {**stored.model.model_dump(), "shared_embedding": stored.text.shared_vocab}
        inherited = inherited_settings(stored, architecture)
    elif start and start.flag == INIT_FROM and not _has_begun(run, start):
        inherited = inherited_settings(start.model.config, start.model.architecture())
    else:
        return config
    if config.text.source_prefix:
        del inherited[_SOURCE_PREFIX]
    settings = flatten(config.model_dump())
    if replaced := [key for key in inherited if settings[key] != inherited[key]]:
        logger.warning("The model that the run starts from decides %s.", ", ".join(replaced))
    return override(config, inherited)


def check_resume(
    run: RunDirectory, config: Config, first: Mapping[str, str], now: Mapping[str, str]
) -> None:
    """`first` are the fingerprints that the run started with, and `now` those of its inputs."""
    before, after = flatten(run.config().model_dump()), flatten(config.model_dump())
    changed = [key for key in after if before.get(key) != after[key]]
    if fixed := _fixed(changed, config, run.trained_phases()):
        changes = ", ".join(f"{key} was {before.get(key)} and is now {after[key]}" for key in fixed)
        raise UserError(f"cannot resume {run.path}: {changes}; {_REMEDY}")
    for name in sorted({*first, *now}):
        if first.get(name) != now.get(name):
            remedy = _REMEDY
            if name in (TEACHER, INIT_FROM):
                remedy = "leave the flag out, or choose a new --run_dir"
            raise UserError(
                f"cannot resume {run.path}: {name} is not what it started with; {remedy}"
            )


def _inheriting(
    model: StoredModel, base: Config, name: str | os.PathLike[str] | None, overrides: Overrides
) -> Config:
    """The model's settings replace those of `base`, and the user's own may not differ from them."""
    inherited = inherited_settings(model.config, model.architecture())
    config = load_config_over(override(base, inherited), name, overrides)
    settings = flatten(config.model_dump())
    if against := [k for k in inherited if settings[k] != inherited[k] and k != _SOURCE_PREFIX]:
        values = ", ".join(f"{key}={json.dumps(inherited[key])}" for key in against)
        raise UserError(
            f"{INIT_FROM} keeps the architecture and tokenizers of {model}, which has {values}; "
            f"leave out your own {', '.join(against)}"
        )
    return config


def _fixed(keys: list[str], config: Config, trained_phases: list[str]) -> list[str]:
    """Those that have shaped what the run holds."""
    keys = [key for key in keys if not is_among(key, _FREE_TO_CHANGE)]
    if not trained_phases:  # It holds only a given model and its vocabularies.
        return [key for key in keys if is_among(key, ["text"])]
    unread = [config.unread_settings(phase) for phase in trained_phases]
    if "main" not in trained_phases:
        keys = [key for key in keys if key != "train.pretrain_epochs"]
    return [key for key in keys if not all(is_among(key, names) for names in unread)]


def _stored_config(run: RunDirectory) -> Config | None:
    if not run.config_path.is_file():
        return None
    return run.config() if run.exists() else load_stored_config(run.config_path)


def _has_begun(run: RunDirectory, start: Start | None) -> bool:
    is_study = (run.path / "experiment.json").is_file()
    return is_study or bool(run.trained_phases() or (started_by(run) and not start))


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
    # With no record of the first preset, only another corpus gives a different one away.
    if corpus := load_config(preset).data.corpus:
        named = load_config_over(override(stored, {"data.corpus": corpus}), name, overrides)
        if named.data.corpus == corpus != stored.data.corpus:
            raise UserError(f"{run.path} did not begin with the corpus of {preset}; {remedy}")
    logger.info("%s goes on under its stored settings, whatever %s now holds.", run.path, preset)


def _require_stored_files(run: RunDirectory, stored: Config, config: Config) -> None:
    remembered = set(paths_in(stored).values())
    for key, path in paths_in(config).items():
        if path in remembered and not path.exists():
            raise UserError(
                f"{run.path} has {key}={path}, which is not there; if the data has moved, "
                f"give its place with --set={key}=FILE or in your settings file"
            )
