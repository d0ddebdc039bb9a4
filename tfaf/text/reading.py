"""The one place where text files are read."""

import contextlib
import gzip
import io
import itertools
import re
import sys
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from tfaf.errors import UserError

MAX_LINE_CHARACTERS = 50_000
STANDARD_INPUT = Path("-")

# The graph's normaliser treats the same characters as spaces: Unicode's separators and controls.
SPACES = "\x00-\x20\x7f-\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_SPACE_RUN = re.compile(f"[{SPACES}]+")
_UNDECODED = re.compile("[\x00\ud800-\udfff]")
_SEGMENT = re.compile(r"\s*<seg\b[^>]*>(.*?)(?:</seg>\s*)?$", re.DOTALL)
_METADATA = re.compile(
    r"\s*</?(url|keywords|speaker|talkid|title|description|reviewer|translator|doc|transcript)\b"
)
_NAME_ENCODING = "name its encoding, such as cp1252 or utf-16, in data.encoding or --encoding"
_XML_ENTITY = re.compile("&(amp|lt|gt|quot|apos);")
_XML_CHARACTERS = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}


def clean(text: str) -> str:
    """NFC, with single plain spaces between words."""
    return unicodedata.normalize("NFC", _SPACE_RUN.sub(" ", text).strip(" "))


def display_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def read_sentences(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Clean sentences from plain text, an IWSLT `.xml` set or a `train.tags` file."""
    lines: Iterable[str] = read_lines(path, encoding)
    name = path.name.lower().removesuffix(".gz")
    if name.endswith(".xml"):
        lines = _segments(lines, path)
    elif name.startswith("train.tags"):
        lines = (line for line in lines if not _METADATA.match(line))
    return map(clean, lines)


def read_lines(path: Path, encoding: str = "utf-8", remedy: str = _NAME_ENCODING) -> Iterator[str]:
    """The lines of a file, which may be gzipped, or of standard input. Only LF ends a line."""
    name, number = display_name(path), 0
    try:
        with _open(path, encoding) as file:
            while line := file.readline(MAX_LINE_CHARACTERS + 2):
                number += 1
                if number == 1 and "\n" not in line and "\r" in line.rstrip("\r"):
                    raise UserError(f"{name} ends its lines with CR alone; save it with LF or CRLF")
                if _UNDECODED.search(line):
                    raise UserError(f"{name}, line {number}: not {encoding} text; {remedy}")
                line = line.removesuffix("\n").removesuffix("\r")
                if len(line) > MAX_LINE_CHARACTERS:
                    raise UserError(
                        f"{name}, line {number}: longer than {MAX_LINE_CHARACTERS:,} characters; "
                        "split it into sentences"
                    )
                yield line
    except UnicodeEncodeError:  # The file's name, and not its text.
        raise
    except UnicodeError:
        raise UserError(f"{name}, line {number + 1}: not {encoding} text; {remedy}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{name} is a cut or damaged gzip file ({error}); get it again") from None
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror}; check the path") from None


def read_parallel(paths: Iterable[Path], encoding: str = "utf-8") -> Iterator[tuple[str, ...]]:
    """The files' sentences side by side. Blank lines at the end of only some files are ignored."""
    paths = list(paths)
    rows = itertools.zip_longest(*(read_sentences(path, encoding) for path in paths))
    complete = 0
    for row in rows:
        if None not in row:
            complete += 1
            yield row
            continue
        counts, has_text = [complete] * len(paths), False
        for extra in itertools.chain([row], rows):
            has_text = has_text or any(extra)
            counts = [count + (line is not None) for count, line in zip(counts, extra, strict=True)]
        if has_text:
            sizes = (f"{display_name(p)} has {n:,}" for p, n in zip(paths, counts, strict=True))
            raise UserError(
                f"unequal line counts: {' and '.join(sizes)}; line N of each must be one pair"
            )


def read_columns(
    path: Path, columns: tuple[int, int], encoding: str = "utf-8"
) -> Iterator[tuple[str, ...]]:
    """Pairs from a tab-separated file. Quotes are text; `columns` count from 1."""
    width = 0
    for number, line in enumerate(read_lines(path, encoding), 1):
        fields = [clean(field) for field in line.split("\t")]
        if not any(fields):
            yield "", ""
            continue
        width = width or len(fields)
        if len(fields) < max(columns):
            raise UserError(
                f"{path}, line {number}: no column {max(columns)}; "
                "separate the columns with tabs, or correct the `columns` setting"
            )
        if any(fields[width:]):  # A tab inside a sentence would pair its two halves.
            raise UserError(
                f"{path}, line {number}: more than the first row's {width} columns; "
                "remove any tab inside a sentence, and give all rows the same columns"
            )
        yield tuple(fields[column - 1] for column in columns)


@contextlib.contextmanager
def _open(path: Path, encoding: str) -> Iterator[IO[str]]:
    with contextlib.ExitStack() as stack:
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        raw = (
            sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(opener(path, "rb"))
        )
        # Escaping keeps a bad byte in its line, so that the message can give the line's number.
        codec = "utf-8-sig" if encoding == "utf-8" else encoding
        text = io.TextIOWrapper(raw, codec, "surrogateescape", newline="\n")  # type: ignore[type-var]
        stack.callback(text.detach)
        yield text


def _segments(lines: Iterable[str], path: Path) -> Iterator[str]:
    """The official sets hold bare `&`, so an XML parser would refuse them."""
    found = False
    for line in lines:
        if match := _SEGMENT.match(line):
            found = True
            yield _XML_ENTITY.sub(lambda entity: _XML_CHARACTERS[entity[1]], match[1])
    if not found:
        raise UserError(f"{path} has no <seg> lines; the only XML that is read is IWSLT's")
