"""Writing files so that a failure leaves nothing half-written and destroys nothing."""

import bz2
import contextlib
import gzip
import io
import lzma
import os
import re
import shutil
import socket
import stat
import time
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from tfaf.errors import UserError

_SUFFIX = ".partial"
_HOST = f"{zlib.crc32(socket.gethostname().encode()):08x}"
_ABANDONED_SECONDS = 24 * 3600
_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d+)")
_MAX_LINKS = 40  # As many as Linux follows.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")  # Or one that looks escaped already.
REVIEW_COLUMNS = ("where", "source", "translation", "warnings")


@contextlib.contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """Yields a place for a file or folder, which becomes `path` if the block succeeds.

    It keeps the mode of what it replaces, and the owner and group where that is allowed. If the
    block fails, the folders that were made for `path` are removed too. What a killed process left
    behind is removed by the next write of the same path.
    """
    path = path.resolve()
    new_folders = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(path)
    aside = path.with_name(f".{path.name}.{_HOST}-{os.getpid()}-{uuid.uuid4().hex[:8]}{_SUFFIX}")
    replaced = path.stat() if path.exists() else None
    try:
        if path.is_file():
            aside.touch(0o600)  # A private file's new text is private while it is written too.
        yield aside
        for file in [aside, *aside.rglob("*")]:
            if file.is_file():
                with file.open("rb+") as handle:
                    os.fsync(handle.fileno())
        if replaced:
            _copy_permissions(replaced, aside)
        aside.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(aside)):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        _remove(aside)
        for folder in new_folders:
            with contextlib.suppress(OSError):  # It holds something.
                folder.rmdir()


def write_text(path: Path, text: str) -> None:
    with written_aside(path) as aside:
        aside.write_text(text, encoding="utf-8", errors="surrogateescape", newline="\n")


@contextlib.contextmanager
def text_output(path: Path) -> Iterator[IO[str]]:
    """Opens a place that the user named for UTF-8 text, compressed as its ending says.

    An ordinary file is replaced only once the text is complete. A pipe, a device, or a name for an
    open file such as `/dev/stdout`, is written to as it is.
    """
    with contextlib.ExitStack() as stack:
        place: Path | int = path
        if descriptor := _open_descriptor(path):
            if int(descriptor["process"] or os.getpid()) == os.getpid() and path.exists():
                place = os.dup(int(descriptor["number"]))  # The copy shares the file's position.
        elif path.is_file() or not path.exists():
            place = stack.enter_context(written_aside(path))
        file: Any = stack.enter_context(open(place, "ab"))
        match path.suffix.lower():
            case ".gz":
                file = stack.enter_context(gzip.GzipFile(path.name, "wb", fileobj=file, mtime=0))
            case ".bz2":
                file = stack.enter_context(bz2.BZ2File(file, "wb"))
            case ".xz":
                file = stack.enter_context(lzma.LZMAFile(file, "wb"))
            case ".zip" | ".zst":
                kind = path.suffix[1:]
                raise UserError(
                    f"cannot write {path} as a {kind} archive; end it in .gz, .bz2 or .xz"
                )
        yield stack.enter_context(io.TextIOWrapper(file, "utf-8", newline="\n"))


def spreadsheet_cell(value: object) -> str:
    """Returns a CSV or TSV cell's text, with an apostrophe before what would be a formula.

    Numbers are left alone, so that a negative one stays a number.
    """
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else str(value)


def from_spreadsheet_cell(cell: str) -> str:
    """Takes away the apostrophe that `spreadsheet_cell` has added."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def name_for_tensorflow(path: Path) -> str:
    try:
        return os.fsencode(path).decode()
    except UnicodeError:
        raise UserError(f"TensorFlow needs a path in UTF-8, and {path} is not; rename it") from None


def name_for_saved_model(path: Path) -> str:
    """Returns the path as text, refusing `[`, which TensorFlow would take for a pattern."""
    if "[" in str(path):
        raise UserError(f"TensorFlow cannot load a model from {path}; use a path without [")
    return name_for_tensorflow(path)


def is_leftover(path: Path) -> bool:
    return path.name.startswith(".") and path.name.endswith(_SUFFIX)


def remove_leftovers(folder: Path) -> None:
    """Removes what a killed process was writing. The caller holds the folder's lock."""
    for path in list(folder.rglob(f".*{_SUFFIX}")):
        _remove(path)


def _copy_permissions(old: os.stat_result, new: Path) -> None:
    """Copies owner and mode where allowed: chown needs root, and some disks have no modes."""
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with contextlib.suppress(OSError):
            os.chown(new, owner, group)
    with contextlib.suppress(OSError):
        new.chmod(stat.S_IMODE(old.st_mode))


def _remove_abandoned(path: Path) -> None:
    """Removes dead writers' leftovers. Another host's cannot be checked, and are kept a day."""
    writer = r"(?:(?P<host>\w{8})-(?P<process>\d{1,9})-)?[0-9a-f]{8}"
    name = re.compile(re.escape(f".{path.name}.") + writer + re.escape(_SUFFIX))
    with contextlib.suppress(OSError):  # Tidying up must never stop the write.
        for match in filter(None, map(name.fullmatch, os.listdir(path.parent))):
            aside = path.with_name(match[0])
            killed = match["host"] == _HOST and not _is_running(int(match["process"]))
            if killed or time.time() - aside.stat().st_mtime > _ABANDONED_SECONDS:
                _remove(aside)


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)  # Signal 0 only asks.
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


def _open_descriptor(path: Path) -> re.Match[str] | None:
    """Matches a path to an open descriptor, link by link, since the last link would hide it."""
    for _ in range(_MAX_LINKS):
        path = path.parent.resolve() / path.name
        if (match := _DESCRIPTOR.fullmatch(str(path))) or not path.is_symlink():
            return match
        path = path.parent / path.readlink()
    raise UserError(f"{path} is a link that leads back to itself; name another place")


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
