"""Opens files that may be compressed, or be members of a zip archive."""

import bz2
import contextlib
import gzip
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

from tfaf.errors import UserError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STANDARD_INPUT = Path("-")

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": zstd.open}
# How each kind of archive starts. Zstandard may open with a frame that is to be skipped.
_STARTS = {
    ".gz": rb"\x1f\x8b",
    ".bz2": b"BZh",
    ".xz": rb"\xfd7z",
    ".zst": rb"\(\xb5|.\*M",
    ".zip": b"PK",
}
_NOT_READ = {
    **dict.fromkeys((".tar", ".tgz", ".7z", ".rar"), "unpack it first"),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "save it as CSV in UTF-8"),
}
_MOSES_MEMBER = re.compile(
    r"(.*\.(\w+)-(\w+))\.\2"
)  # OPUS's Books.en-fr.en, beside Books.en-fr.fr.
# What archivers and publishers put beside the data. A table is data, whatever its name starts with.
_NOT_DATA = re.compile(
    r"(^|/)(__MACOSX/|\.[^/]*$|(?![^/]*\.(tmx|csv|tsv|jsonl?)\b)(_|(readme|licen[cs]e)(?![a-z]))[^/]*$)",
    re.IGNORECASE,
)


def display_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def file_on_disk(path: Path) -> Path:
    """Returns the archive of a path such as `corpus.zip/train.en`, or else the path itself."""
    archives = (p for p in (path, *path.parents) if p.suffix.lower() == ".zip" and p.is_file())
    return next(archives, path)


def unpacked_name(path: Path) -> PurePosixPath:
    """Returns the name that tells the content's form, in lower case: `a.csv` for `A.CSV.gz`."""
    name = PurePosixPath(path.name.lower())
    if _is_zipped(path):
        with _explained(path), zipfile.ZipFile(file_on_disk(path)) as archive:
            name = PurePosixPath(PurePosixPath(_member(archive, path).filename.lower()).name)
    return name.with_suffix("") if name.suffix in _OPENERS else name


def moses_members(path: Path) -> list[Path]:
    """Returns the two sides in a zip archive of OPUS's Moses format, or else nothing."""
    if path != file_on_disk(path) or not _is_zipped(path):
        return []
    with _explained(path), zipfile.ZipFile(path) as archive:
        found = list(filter(None, map(_MOSES_MEMBER.fullmatch, archive.namelist())))
    return [path / f"{found[0][1]}.{found[0][side]}" for side in (2, 3)] if len(found) == 1 else []


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Opens and unpacks a file. A failure to read, also in the block, becomes a `UserError`."""
    if (ending := unpacked_name(path).suffix) in _NOT_READ:
        raise UserError(f"{path} is a {ending} file, which is not read; {_NOT_READ[ending]}")
    with _explained(path), contextlib.ExitStack() as stack:
        file: IO[bytes]
        name = path.name
        if path == STANDARD_INPUT:
            file = sys.stdin.buffer
        elif _is_zipped(path):
            archive = stack.enter_context(zipfile.ZipFile(file_on_disk(path)))
            member = _member(archive, path)
            try:
                file, name = stack.enter_context(archive.open(member)), member.filename
            except RuntimeError:
                raise UserError(
                    f"{path} is encrypted, or packed by a rare method; unpack it first"
                ) from None
        else:
            file = stack.enter_context(path.open("rb"))
        if opener := _OPENERS.get(PurePosixPath(name.lower()).suffix):
            file = stack.enter_context(opener(file))
        yield file


def _is_zipped(path: Path) -> bool:
    return (file := file_on_disk(path)).suffix.lower() == ".zip" and not file.is_dir()


def _member(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    """Finds the member that the path names, in full or by its ending, or the only data file."""
    file = file_on_disk(path)
    members = [member for member in archive.infolist() if not member.is_dir()]
    with_data = [member for member in members if not _NOT_DATA.search(member.filename)]
    chosen, problem = with_data, "needs the name of a member"
    if path != file:
        name = path.relative_to(file).as_posix()
        problem = f"has no single member {name}"
        chosen = [member for member in members if member.filename == name] or [
            member for member in with_data if member.filename.endswith(f"/{name}")
        ]
    if len(chosen) == 1:
        return chosen[0]
    if not members:
        raise UserError(f"{file} holds no files; check the archive")
    names = [member.filename for member in with_data or members]
    listed = ", ".join(names[:20]) + (" and more" if names[20:] else "")
    raise UserError(f"{file} {problem}; it holds {listed}. Write the path as {file}/{names[0]}")


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        zstd.ZstdError,
        zipfile.BadZipFile,
    ) as error:
        name = display_name(path)
        if isinstance(error, OSError) and error.strerror:  # gzip and bz2 raise it without one.
            raise UserError(f"cannot read {name}: {error.strerror}; check the path") from None
        file = file_on_disk(path)
        if (start := _STARTS.get(file.suffix.lower())) and file.is_file():
            with file.open("rb") as raw:
                if not re.match(start, raw.read(4)):
                    raise UserError(
                        f"{file} is not packed as its name says; take {file.suffix} off the name"
                    ) from None
        raise UserError(f"{name} is a cut or damaged archive ({error}); get it again") from None
