"""Writing files so that a failure leaves nothing half-written and destroys nothing."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from tfaf.errors import UserError

_SUFFIX = ".partial"


@contextlib.contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """Yields a place for a file or folder, which becomes `path` if the block succeeds."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{_SUFFIX}")
    try:
        yield aside
        for file in [aside, *aside.rglob("*")]:
            if file.is_file():
                with file.open("rb+") as handle:
                    os.fsync(handle.fileno())
        aside.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(aside)):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        _remove(aside)


def write_text(path: Path, text: str) -> None:
    with written_aside(path) as aside:
        aside.write_text(text, encoding="utf-8", errors="surrogateescape", newline="\n")


def name_for_tensorflow(path: Path) -> str:
    try:
        return os.fsencode(path).decode()
    except UnicodeError:
        raise UserError(f"TensorFlow needs a path in UTF-8, and {path} is not; rename it") from None


def name_for_saved_model(path: Path) -> str:
    """TensorFlow takes the path of a model's weights for a pattern, and then finds nothing."""
    if "[" in str(path):
        raise UserError(f"TensorFlow cannot load a model from {path}; use a path without [")
    return name_for_tensorflow(path)


def is_leftover(path: Path) -> bool:
    return path.name.startswith(".") and path.name.endswith(_SUFFIX)


def remove_leftovers(folder: Path) -> None:
    """Removes what a killed process was writing. The caller holds the folder's lock."""
    for path in list(folder.rglob(f".*{_SUFFIX}")):
        _remove(path)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
