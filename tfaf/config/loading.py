"""Reads settings from presets, YAML files and `KEY=VALUE` overrides."""

import difflib
import os
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import pydantic
import yaml

from tfaf.config.data import Split
from tfaf.config.schema import Config
from tfaf.errors import UserError
from tfaf.text.reading import read_lines

Overrides = Iterable[str] | Mapping[str, Any]

_SPLIT_KEYS = [
    f"data.{split}.{key}" for split in ("train", "dev", "test") for key in Split.model_fields
]
PATH_KEYS = frozenset(
    {"text.source_vocab", "text.target_vocab"}
    | {key for key in _SPLIT_KEYS if not key.endswith(".columns")}
)


def presets() -> dict[str, Path]:
    folder = Path(str(resources.files("tfaf.configs")))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load_config(config: str | os.PathLike[str] = "small", overrides: Overrides = ()) -> Config:
    """Reads a preset or a YAML file. Overrides are `KEY=VALUE` strings, or a mapping."""
    return parse_config(_merge(_read(os.fspath(config), Path(), ()), _parse_overrides(overrides)))


def load_stored_config(path: Path) -> Config:
    """Reads a run's or an export's settings, whose method this program need not define."""
    settings = _read(str(path.absolute()), Path(), ())
    methods = [settings.get("train", {}).get("method")]
    return parse_config(settings, methods + list(settings.get("experiment", {}).get("methods", ())))


def override(config: Config, overrides: Overrides) -> Config:
    settings = _merge(config.model_dump(), _parse_overrides(overrides))
    return parse_config(settings, [config.train.method, *config.experiment.methods])


def parse_config(settings: Mapping[str, Any], other_methods: Iterable[str] = ()) -> Config:
    try:
        return Config.model_validate(settings, context=list(other_methods))
    except pydantic.ValidationError as error:
        raise UserError(_describe(error)) from None


def dump_config(config: Config) -> str:
    dumper = type("Dumper", (yaml.SafeDumper,), {})
    yaml.add_multi_representer(Path, lambda out, path: out.represent_str(str(path)), dumper)
    return str(yaml.dump(config.model_dump(), Dumper=dumper, sort_keys=False, allow_unicode=True))


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by their dotted names."""
    flat = {}
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, which YAML readers otherwise let replace the first in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value} is set twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _read(name: str, folder: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    path = (presets().get(name) or folder / Path(name).expanduser()).resolve()
    if not path.is_file():
        raise UserError(
            f"{name} is neither a settings file nor a preset; presets are {', '.join(presets())}"
        )
    if path in children:
        raise UserError(f"{path} extends itself; remove one `extends:`")
    settings = _parse_file(path)
    parent = settings.pop("extends", None)
    inherited = {} if parent is None else _read(str(parent), path.parent, (*children, path))
    return _merge(inherited, _resolve_paths(flatten(settings), path.parent))


def _parse_file(path: Path) -> dict[str, Any]:
    text = "\n".join(read_lines(path, remedy="save settings files as UTF-8"))
    try:
        # Text pasted from a web page has no-break spaces, which YAML does not take for spaces.
        settings = yaml.load(text.replace("\u00a0", " "), _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{path}, line {line}: {error.problem}; correct the YAML") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not YAML: {str(error).splitlines()[0]}") from None
    if not isinstance(settings, dict | None):
        raise UserError(f"{path} must hold settings as `key: value` lines")
    return settings or {}


def _parse_overrides(overrides: Overrides) -> dict[str, Any]:
    if isinstance(overrides, Mapping):
        return _resolve_paths(flatten(overrides), Path())
    settings = {}
    for assignment in [overrides] if isinstance(overrides, str) else overrides:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise UserError(f"--set={assignment} has no value; write --set=KEY=VALUE")
        try:  # A path is taken as typed, though it may hold `#` or `: `.
            settings[key] = text if key in PATH_KEYS and text != "null" else yaml.safe_load(text)
        except yaml.YAMLError:
            raise UserError(f"the value in --set={assignment} is not YAML; quote it") from None
    return _resolve_paths(flatten(settings), Path())


def _resolve_paths(flat: dict[str, Any], folder: Path) -> dict[str, Any]:
    return {
        key: (folder / Path(value).expanduser()).absolute()
        if key in PATH_KEYS and isinstance(value, str | os.PathLike)
        else value
        for key, value in flat.items()
    }


def _merge(settings: dict[str, Any], flat: Mapping[str, Any]) -> dict[str, Any]:
    for dotted, value in flat.items():
        *sections, key = dotted.split(".")
        place = settings
        for section in sections:
            if not isinstance(place.get(section), dict):
                place[section] = {}
            place = place[section]
        empty_section = value == {} or (value is None and not sections and key in _sections())
        if not empty_section:
            place[key] = value
    return settings


def _sections() -> set[str]:
    return set(Config.model_fields) - {"seed"}


def _describe(error: pydantic.ValidationError) -> str:
    known = [*flatten(Config().model_dump()), *_SPLIT_KEYS, *_sections()]
    problems = error.errors()
    first = problems[0]
    key = ".".join(map(str, first["loc"]))
    if first["type"] == "extra_forbidden":
        key = next(iter(flatten({key: first["input"]})))
        close = difflib.get_close_matches(key, known, n=1, cutoff=0.5)
        remedy = f"did you mean {close[0]}?" if close else "see docs/settings.md"
        return f"unknown setting {key}; {remedy}"
    if first["type"] == "value_error":
        return f"{key}: {first['ctx']['error']}".removeprefix(": ")
    while key and key not in known:  # Each member of a union adds its own name, and an error.
        key = key.rpartition(".")[0]
    wanted = [
        problem["msg"].removeprefix("Input should be ").split(", unable")[0]
        for problem in problems
        if f"{'.'.join(map(str, problem['loc']))}.".startswith(f"{key}.")
    ]
    return f"{key or 'settings'} cannot be {first['input']!r}; it should be {' or '.join(wanted)}"
