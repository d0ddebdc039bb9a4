"""Finds a run's data again after the run has moved, with the data or without it."""

import filecmp
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from tfaf.config import Config
from tfaf.text.readers.archives import file_on_disk

logger = logging.getLogger(__name__)

T = TypeVar("T")


def paths_in(config: Config) -> dict[str, Path]:
    """Returns every file that the settings name, by its dotted key."""
    found: dict[str, Path] = {}
    _with_paths(config, found.setdefault)
    return found


def relocate(config: Config, folder: Path, first_folder: Path) -> Config:
    """Mends the paths of a `config` read in `folder` but written relative to `first_folder`."""

    def find(key: str, moved: Path) -> Path:
        left = Path(os.path.normpath(first_folder / os.path.relpath(moved, folder)))
        if left == moved or not file_on_disk(left).is_file():
            return moved
        if not file_on_disk(moved).exists():
            return left
        if not filecmp.cmp(file_on_disk(moved), file_on_disk(left)):
            logger.warning(
                "%s has moved, so %s is now %s, which differs from %s.", folder, key, moved, left
            )
        return moved

    return _with_paths(config, find)


def _with_paths(value: T, replace: Callable[[str, Path], Path], key: str = "") -> T:
    def inner(name: object, part: Any) -> Any:
        return _with_paths(part, replace, f"{key}.{name}".lstrip("."))

    result: Any = value
    if isinstance(value, Path):
        result = replace(key, value)
    elif isinstance(value, BaseModel):
        result = value.model_copy(update={name: inner(name, part) for name, part in value})
    elif isinstance(value, dict):
        result = {name: inner(name, part) for name, part in value.items()}
    elif isinstance(value, list | tuple):
        result = type(value)(inner(index, part) for index, part in enumerate(value))
    return result  # type: ignore[no-any-return]
