"""Reads files as lines, and lines as clean sentences."""

import html
import io
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

from tfaf.errors import UserError
from tfaf.text.readers.archives import STANDARD_INPUT as STANDARD_INPUT
from tfaf.text.readers.archives import display_name as display_name
from tfaf.text.readers.archives import open_bytes, unpacked_name

T = TypeVar("T")

MAX_LINE_CHARACTERS = 50_000
MAX_ROW_CHARACTERS = 2_000_000  # For a table's row or a TMX unit, with the fields that are unused.
HEAD = 50  # A table's header and columns are found from this many lines.

# The graph's normaliser treats the same characters as spaces: Unicode's separators and controls.
SPACES = "\x00-\x20\x7f-\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
SURROGATE = re.compile("[\ud800-\udfff]")
# A noncharacter that stands for the backslash of a PO file's rare escape, which polib would double.
HIDDEN_BACKSLASH = "\ufdd0"
_SPACE_RUN = re.compile(f"[{SPACES}]+")
_NO_BREAK_RUN = re.compile("([\xa0\u2007\u202f]+)")
# Controls other than the tab. Another program could take one in the output for a line's end.
_NOT_TYPED = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ufeff]")
_CONTROL_RUN = re.compile("[\x00-\x1f]+")
_SEGMENT = re.compile(r"<seg\b[^>]*>(.*?)(?:</seg>|$)", re.DOTALL | re.IGNORECASE)
RECORD_ENDINGS = (".json", ".jsonl", ".ndjson", ".parquet")
TEST_SET_ENDINGS = (".xml", ".sgm", ".sgml")
_METADATA = re.compile(
    r"\s*</?(url|keywords|speaker|talkid|title|description|reviewer|translator|doc|transcript)\b"
)
_NAME_ENCODING = "name its encoding, such as cp1252 or utf-16, in data.encoding or --encoding"
_XML_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|#\d{1,7}|#x[\da-fA-F]{1,6});")


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(itertools.islice(iterator, size)):
        yield chunk


def squeeze_spaces(text: str) -> str:
    return _SPACE_RUN.sub(" ", text).strip(" ")


def clean(text: str) -> str:
    """Returns the text in NFC, with single plain spaces between words."""
    if "  " in text or not text.isprintable():  # Most text is spared the slow pattern.
        text = squeeze_spaces(text)
    return unicodedata.normalize("NFC", text.strip(" "))


def clean_but_for_no_break_spaces(text: str) -> str:
    """Cleans text that is written out as it was typed, such as a translation that a person made."""
    return "".join(
        piece if place % 2 else clean(piece)
        for place, piece in enumerate(_NO_BREAK_RUN.split(text.strip()))
    )


def read_sentences(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Reads clean sentences from plain text, an IWSLT `.xml` or WMT `.sgm`, or `train.tags`."""
    lines: Iterable[str] = read_lines(path, encoding)
    name = unpacked_name(path)
    if name.suffix in (".tmx", *RECORD_ENDINGS):
        raise UserError(
            f"{path} is a {name.suffix} file, and not one sentence a line; give it as a split's "
            "`file`, or save the sentences as text"
        )
    if name.suffix in TEST_SET_ENDINGS:
        lines = _segments(lines, path)
    elif name.name.startswith("train.tags"):
        lines = (line for line in lines if not _METADATA.match(line))
    return map(clean, lines)


def read_typed_lines(path: Path, encoding: str) -> Iterator[str]:
    """Reads lines with their own spacing, or the sentences of a test set or of `train.tags`."""
    if is_test_set(path) or unpacked_name(path).name.startswith("train.tags"):
        return read_sentences(path, encoding)
    return (_NOT_TYPED.sub(" ", line) for line in read_lines(path, encoding))


def is_test_set(path: Path) -> bool:
    """Says whether a file is an IWSLT `.xml` or WMT `.sgm` set, and not some other XML."""
    if unpacked_name(path).suffix not in TEST_SET_ENDINGS:
        return False
    with open_bytes(path) as file:
        start = file.read(MAX_ROW_CHARACTERS).replace(b"\0", b"")  # It may be in UTF-16.
    return bool(re.search(rb"(?i)<seg[\s>]", start))


def read_lines(
    path: Path, encoding: str = "utf-8", limit: int = MAX_LINE_CHARACTERS
) -> Iterator[str]:
    """Yields the lines of a file, which may be packed, or of standard input."""
    name, number, misread = display_name(path), 0, f"not {encoding} text; {_NAME_ENCODING}"
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    with open_bytes(path) as raw:
        # Escaping keeps a bad byte in its line, so that the message can give the line's number.
        file = io.TextIOWrapper(raw, codec, "surrogateescape", newline="\n")
        try:
            for number, line in enumerate(_split_lines(file, limit), 1):
                line = line.removesuffix("\n").removesuffix("\r")
                if not line.isprintable() and _is_misread(line):
                    raise UserError(f"{name}, line {number}: {misread}")
                if len(line) > limit:
                    raise too_long(f"{name}, line {number}", limit)
                yield line
        except UnicodeError:
            raise UserError(f"{name}, line {number + 1}: {misread}") from None
        finally:
            if not file.closed:
                file.detach()


class Text(NamedTuple):
    """Holds a file's text, apart from the byte order mark and line ends it was saved with."""

    text: str
    byte_order_mark: str
    line_end: str

    def saved_alike(self, text: str) -> str:
        return self.byte_order_mark + text.replace("\n", self.line_end)


def read_text(
    path: Path, encoding: str | None, declaration: re.Pattern[bytes] | None = None
) -> Text:
    """Reads a file in `encoding`, or else in the one that `declaration` finds, or else in UTF-8."""
    with open_bytes(path) as file:
        content = file.read()
    declared = declaration.search(content) if declaration else None
    encoding = encoding or (declared[1].decode() if declared else "utf-8")
    try:
        text = content.decode(encoding)
    except (UnicodeError, LookupError):
        text = "\0"
    if "\0" in text:
        raise UserError(
            f"{display_name(path)} is not valid {encoding} text: name its encoding in --encoding"
        )
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    line_end = "\r\n" if "\r\n" in text else "\n"
    return Text(re.sub(r"\r+\n?", "\n", text.removeprefix(mark)), mark, line_end)


def within_limit(
    pair: tuple[str, ...], path: Path, number: int, unit: str = "line"
) -> tuple[str, ...]:
    if max(map(len, pair)) > MAX_LINE_CHARACTERS:
        raise too_long(f"{path}, {unit} {number}", MAX_LINE_CHARACTERS)
    return pair


def too_long(where: str, limit: int) -> UserError:
    return UserError(f"{where}: longer than {limit:,} characters; split it into sentences")


def read_parallel(paths: Iterable[Path], encoding: str = "utf-8") -> Iterator[tuple[str, ...]]:
    """Yields the sentences of different files side by side."""
    paths = list(paths)
    for first, second in itertools.combinations(paths, 2):
        if first == second or (first.is_file() and second.is_file() and first.samefile(second)):
            raise UserError(
                f"{display_name(first)} is given for both sides; name a different file for each"
            )
    yield from side_by_side([(display_name(p), read_sentences(p, encoding)) for p in paths])


def side_by_side(named_lines: list[tuple[str, Iterable[str]]]) -> Iterator[tuple[str, ...]]:
    """Zips files' lines, and refuses unequal counts. Extra blank lines at the end are ignored."""
    names, columns = zip(*named_lines, strict=True)
    rows = itertools.zip_longest(*columns)
    complete = 0
    for row in rows:
        if None not in row:
            complete += 1
            yield row
            continue
        counts, has_text = [complete] * len(names), False
        for extra in itertools.chain([row], rows):
            has_text = has_text or any(extra)
            counts = [count + (line is not None) for count, line in zip(counts, extra, strict=True)]
        if has_text:
            sizes = (f"{name} has {count:,}" for name, count in zip(names, counts, strict=True))
            raise UserError(
                f"unequal line counts: {' and '.join(sizes)}; line N of each must be one pair"
            )


def _split_lines(file: IO[str], limit: int) -> Iterator[str]:
    """Splits at LF, or at CR in a file that has no LF. No line is read much past the limit."""
    blocks = iter(lambda: file.readline(limit + 2), "")
    first = next(blocks, "")
    if "\n" in first or "\r" not in first.rstrip("\r"):
        yield from itertools.chain([first] if first else [], blocks)
        return
    rest = ""
    for block in itertools.chain([first], blocks):
        *lines, rest = (rest + block).split("\r")
        yield from lines
        if "\n" in rest or len(rest) > limit:
            yield rest
            rest = ""
    if rest:
        yield rest


def _is_misread(line: str) -> bool:
    """Detects bad bytes, or UTF-16 read as bytes: about every other one is a NUL or a control."""
    if SURROGATE.search(line):
        return True
    return "\0" in line and len(_CONTROL_RUN.findall(line)) >= max(3, len(line) / 4)


def _segments(lines: Iterable[str], path: Path) -> Iterator[str]:
    """Yields each `<seg>`'s text. An XML parser would refuse the official sets' bare `&`."""
    found = False
    for line in lines:
        for segment in _SEGMENT.findall(line):
            found = True
            yield _XML_ENTITY.sub(lambda entity: html.unescape(entity[0]), segment)
    if not found:
        raise UserError(f"{path} has no <seg> lines; it is not an IWSLT or WMT set")
