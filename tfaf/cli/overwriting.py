"""The one check that a command will not write over what it reads.

A flag's name has the same meaning in every command, so these tables serve them all. Files are
compared by device and inode, which no spelling of a path and no link can hide.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from absl import flags

from tfaf.config.keys import accepted_types, map_values
from tfaf.config.loading import settings_files
from tfaf.config.syntax import parse_assignment
from tfaf.data.published import files_on_disk
from tfaf.errors import UserError
from tfaf.storage.names import model_parts
from tfaf.storage.run import RUN_PARTS
from tfaf.text.readers.archives import file_on_disk
from tfaf.text.readers.links import LINKS_FILE

READ_FILES = (
    "input",
    "source",
    "target",
    "reference",
    "raw_reference",
    "hypothesis",
    "gold",
    "glossary",
    "memory",
)
READ_MODELS = ("model", "teacher", "init_from", "from")
WRITTEN_FILES = ("output", "report", "rejected")
WRITTEN_FOLDERS = ("output_dir", "run_dir")

_STUDY_PARTS = (
    *("experiment.json", "config.yaml", "report.*", "examples.md", "*.png"),
    *("teacher", "seed-*", "scores", "test-sets", "translations"),
)
# What each command may replace in its folder. `export` only adds, and `import` needs an empty one.
_REPLACED_PARTS = {
    "align": (LINKS_FILE, "targets.txt", "index.html", "[0-9][0-9][0-9][0-9]*.png"),
    "train": RUN_PARTS,
    "distill": RUN_PARTS,
    "experiment": _STUDY_PARTS,
}
_STANDARD_INPUT, _STANDARD_OUTPUT = Path("/dev/stdin"), Path("/dev/stdout")


class _Use(NamedTuple):
    path: Path
    by: str  # The flag or the setting that names it.


def refuse_overwriting(command: str, values: flags.FlagValues) -> None:
    """Refuses an output that is also an input, or that two flags name."""
    given = {name: value for name, value in values.flag_values_dict().items() if value}
    written = {key: use for use in _outputs(command, given) if (key := _identity(use.path))}
    for read in _inputs(given) if written else ():
        if (key := _identity(read.path)) and key in written:
            raise UserError(
                f"{written[key].by} would write over {read.path}, which is read as {read.by}; "
                "choose another place for the output"
            )
    first_flags: dict[str, str] = {}
    for name in filter(given.__contains__, WRITTEN_FILES):
        is_replaced = os.path.isfile(given[name]) or not os.path.exists(given[name])
        first = first_flags.setdefault(os.path.realpath(given[name]), name)
        if first != name and is_replaced and given[name] != "-":
            raise UserError(f"--{first} and --{name} are the same file; give each its own")


def _identity(path: Path) -> tuple[int, int] | None:
    """Returns a path's device and inode, or None for a new path, a pipe or a terminal."""
    place = os.path.realpath(path)  # As for a write, `new/..` need not exist.
    if not (os.path.isfile(place) or os.path.isdir(place)):
        return None
    status = os.stat(place)
    return status.st_dev, status.st_ino


def _outputs(command: str, given: Mapping[str, Any]) -> Iterator[_Use]:
    yield _Use(_STANDARD_OUTPUT, "standard output")  # The shell may have aimed it at a file.
    for name in (*WRITTEN_FILES, *WRITTEN_FOLDERS):
        if given.get(name, "-") != "-":
            yield _Use(Path(given[name]), f"--{name}")
    for name in filter(given.__contains__, WRITTEN_FOLDERS):
        folder = Path(os.path.realpath(given[name]))
        for pattern in _REPLACED_PARTS.get(command, ()):
            yield from _whole(folder.glob(pattern), f"--{name}")


def _inputs(given: Mapping[str, Any]) -> Iterator[_Use]:
    for name in filter(given.__contains__, READ_FILES):
        for each in _listed(given[name]):
            yield _Use(_STANDARD_INPUT if each == "-" else file_on_disk(Path(each)), f"--{name}")
    for name in filter(given.__contains__, READ_MODELS):
        for each in _listed(given[name]):
            yield from _model(each, f"--{name}")
    for assignment in given.get("set", ()):
        yield from _named_in(parse_assignment(assignment), Path())
    # A run that is given its own stored settings resumes under them, and updates them.
    own = Path(os.path.realpath(given["run_dir"]), "config.yaml") if "run_dir" in given else None
    for _, path, settings in settings_files(given.get("config")):
        if path != own:
            yield _Use(path, "--config")
            yield from _named_in(settings, path.parent)


def _listed(value: str | list[str]) -> list[str]:
    return value if isinstance(value, list) else [value]


def _named_in(settings: Mapping[str, Any], folder: Path) -> Iterator[_Use]:
    """Yields the paths in one layer of settings, unvalidated since it may not stand alone."""
    named: list[tuple[str, Any]] = []
    map_values(lambda key, value: named.append((key, value)), settings)
    for key, value in named:
        if key == "data.corpus":
            yield from _whole(files_on_disk(str(value)), key)
        elif isinstance(value, str) and Path in accepted_types(key):
            path = file_on_disk(folder / os.path.expanduser(value))
            yield from _model(str(path), key) if key == "data.filter_model" else [_Use(path, key)]


def _model(name: str, by: str) -> Iterator[_Use]:
    folder, parts = model_parts(name)
    yield _Use(folder, by)
    yield from _whole(parts, by)


def _whole(paths: Iterable[Path], by: str) -> Iterator[_Use]:
    """Yields each path, and all that is inside it."""
    for path in paths:
        for inner in (path, *path.rglob("*")):
            yield _Use(inner, by)
