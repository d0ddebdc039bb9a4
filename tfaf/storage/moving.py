"""Finds a run's data again after the run has moved, with the data or without it."""

import filecmp
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel

from tfaf.config import Config
from tfaf.text.readers.archives import file_on_disk

logger = logging.getLogger(__name__)


def paths_in(config: Config) -> dict[str, Path]:
    """Returns every file that the settings name, by its dotted key."""
    found: dict[str, Path] = {}
    _with_paths(config, found.setdefault)
    return found


def relocate(config: Config, folder: Path, first_folder: Path) -> Config:
    """Repairs the paths of a `config` read in `folder` but written relative to `first_folder`."""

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

    return cast(Config, _with_paths(config, find))


def _with_paths(value: Any, replace: Callable[[str, Path], Path], key: str = "") -> Any:
    def inner(name: object, part: Any) -> Any:
        return _with_paths(part, replace, f"{key}.{name}".lstrip("."))

    if isinstance(value, BaseModel):
        return value.model_copy(update={name: inner(name, part) for name, part in value})
    if isinstance(value, dict):
        return {name: inner(name, part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(inner(index, part) for index, part in enumerate(value))
    return replace(key, value) if isinstance(value, Path) else value
