"""Reads settings from presets, YAML files and `KEY=VALUE` overrides."""

import difflib
import os
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import pydantic
import yaml

from tfaf.config.data import Split
from tfaf.config.keys import SECTIONS, accepted_types, flatten, map_values, merge
from tfaf.config.schema import Config
from tfaf.config.syntax import parse_assignment, parse_file
from tfaf.errors import UserError

Overrides = Iterable[str] | Mapping[str, Any]


def presets() -> dict[str, Path]:
    folder = Path(str(resources.files("tfaf.configs")))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load_config(config: str | os.PathLike[str] = "small", overrides: Overrides = ()) -> Config:
    """Reads and checks settings, and raises `UserError` for a bad one.

    Args:
        config: A preset's name, or the path of a YAML file.
        overrides: `KEY=VALUE` strings, or a mapping with dotted or nested keys.
    """
    return parse_config(merge(_read(os.fspath(config), Path()), _parse_overrides(overrides)))


def load_config_over(
    stored: Config, name: str | os.PathLike[str] | None, overrides: Overrides = ()
) -> Config:
    """Reads the user's own files and overrides, with a stored run's settings for any preset.

    So the result differs from `stored` only where the user has set something.
    """
    settings = stored.model_dump(exclude_unset=True)
    if name is not None:
        settings = _read(os.fspath(name), Path(), base=settings)
    methods = [stored.train.method, *stored.experiment.methods, *(stored.model_extra or ())]
    return parse_config(merge(settings, _parse_overrides(overrides)), methods)


def settings_files(name: str | None) -> Iterator[tuple[str, Path, dict[str, Any]]]:
    """Yields the name, path and content of a settings file or preset, then of each that it extends.

    It stops at a missing file or a loop, which `load_config` reports.
    """
    folder, seen = Path(), set()
    while name is not None:
        path = presets().get(str(name)) or folder / os.path.expanduser(str(name))
        if not os.path.isfile(path) or (path := path.resolve()) in seen:
            return
        seen.add(path)
        settings = parse_file(path)
        yield str(name), path, settings
        name, folder = settings.get("extends"), path.parent


def read_settings(path: Path) -> dict[str, Any]:
    """Reads a settings file without checking it."""
    return _read(str(path.absolute()), Path())


def parse_stored(settings: Mapping[str, Any]) -> Config:
    """Checks a run's or an export's settings, whose method this program need not define."""
    train, experiment = settings.get("train", {}), settings.get("experiment", {})
    sections = settings.keys() - Config.model_fields.keys()
    return parse_config(settings, [train.get("method"), *experiment.get("methods", ()), *sections])


def override(config: Config, overrides: Overrides) -> Config:
    return load_config_over(config, None, overrides)


def parse_config(settings: Mapping[str, Any], other_methods: Iterable[str] = ()) -> Config:
    try:
        return Config.model_validate(settings, context=list(other_methods))
    except pydantic.ValidationError as error:
        raise UserError(_describe(error)) from None


def dump_config(config: Config, relative_to: str | os.PathLike[str] | None = None) -> str:
    """Returns the settings as YAML, with paths relative to the folder `relative_to` if given."""

    def spell(key: str, value: Any) -> Any:
        if not _is_path(key, value):
            return value
        path = Path(value)
        if relative_to is None:
            return str(path)
        if ".." in path.parts:  # After a link, `..` is not the folder that the spelling suggests.
            path = path.parent.resolve() / path.name
        relative = os.path.relpath(path, Path(relative_to).resolve())
        return f"./{relative}" if relative.startswith("~") else relative

    settings = map_values(spell, config.model_dump())
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)


def _read(
    name: str, folder: Path, children: tuple[Path, ...] = (), base: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Reads a file over those it extends. `base` lies under them all, in place of a preset."""
    if base is not None and name in presets():
        return base
    path = (presets().get(name) or folder / Path(name).expanduser()).resolve()
    if not path.is_file():
        raise UserError(
            f"{name} is neither a settings file nor a preset; presets are {', '.join(presets())}"
        )
    if path in children:
        raise UserError(f"{path} extends itself; remove one `extends:`")
    settings = parse_file(path)
    language = settings.pop("evaluation.language", None)  # Files of formats 1 to 4 have this key.
    if language and settings.get("evaluation.detokenize"):
        settings["text.target_language"] = settings.get("text.target_language") or language
    if (parent := settings.pop("extends", None)) is not None:
        base = _read(str(parent), path.parent, (*children, path), base)
    return merge(base or {}, _resolve_paths(settings, path.parent))


def _parse_overrides(overrides: Overrides) -> dict[str, Any]:
    if isinstance(overrides, Mapping):
        return _resolve_paths(flatten(overrides), Path.cwd())
    settings: dict[str, Any] = {}
    for assignment in [overrides] if isinstance(overrides, str) else overrides:
        settings |= parse_assignment(assignment)
    return _resolve_paths(settings, Path.cwd())


def _is_path(key: str, value: Any) -> bool:
    return isinstance(value, os.PathLike) or (
        isinstance(value, str) and Path in accepted_types(key)
    )


def _resolve_paths(flat: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Makes paths absolute. `folder` holds no links, so a leading `..` can be folded away."""

    def resolve(key: str, value: Any) -> Any:
        if not _is_path(key, value):
            return value
        start, parts = folder, Path(os.path.expanduser(value)).parts
        while parts[:1] == ("..",):
            start, parts = start.parent, parts[1:]
        return str(start.joinpath(*parts))

    return dict(map_values(resolve, flat))


def _describe(error: pydantic.ValidationError) -> str:
    problems = error.errors()
    first = problems[0]
    keys = [
        ".".join(str(part) for part in problem["loc"] if not str(part).startswith("["))
        for problem in problems
    ]
    key = keys[0]
    if first["type"] == "extra_forbidden":
        known = [*flatten(Config().model_dump()), *SECTIONS]
        if Split in accepted_types(group := key.rpartition(".")[0]):
            known += [f"{group}.{name}" for name in Split.model_fields]
        key = next(iter(flatten({key: first["input"]})))
        close = difflib.get_close_matches(key, known, n=1, cutoff=0.5)
        remedy = f"did you mean {close[0]}?" if close else "see docs/settings.md"
        return f"unknown setting {key}; {remedy}"
    if first["type"] == "value_error":
        return f"{key}: {first['ctx']['error']}".removeprefix(": ")
    # Each member of a union adds its own name, and an error. An item of a list adds its number.
    while key and (not accepted_types(key) or key.rpartition(".")[2].isdecimal()):
        key = key.rpartition(".")[0]
    if first["type"] == "model_type" and Split in accepted_types(key):
        return f"{key} cannot be {first['input']!r}; name its file, or its source and target"
    if key.endswith(".columns"):
        return f"{key} should be two names, or two numbers from 1, such as [en, fr]"
    wanted = [
        problem["msg"].removeprefix("Input should be ").split(", unable")[0]
        for problem, own in zip(problems, keys, strict=True)
        if f"{own}.".startswith(f"{key}.")
    ]
    return f"{key or 'settings'} cannot be {first['input']!r}; it should be {' or '.join(wanted)}"
