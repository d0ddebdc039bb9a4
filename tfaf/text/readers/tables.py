"""Reads pairs from one file that holds both sides, and guesses a delimited table's layout.

The first 50 lines are split by each delimiter in turn, and the first to reveal a header wins.
docs/data.md has the rules for a table without one. Quotes follow CSV with commas and semicolons,
never with `|||`, and with tabs only if the whole file then parses without joining rows or cells.
"""

import csv
import itertools
import logging
import re
import statistics
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tfaf.errors import UserError
from tfaf.text.readers.archives import file_on_disk, moses_members, unpacked_name
from tfaf.text.readers.columns import (
    ANY_LANGUAGES,
    Columns,
    Pairs,
    Table,
    Wanted,
    choose_columns,
    choose_unnamed_columns,
    columns_error,
    is_header,
    matches,
    names_languages,
)
from tfaf.text.readers.json_records import open_json
from tfaf.text.readers.lines import (
    HEAD,
    MAX_ROW_CHARACTERS,
    RECORD_ENDINGS,
    clean,
    read_lines,
    read_parallel,
    within_limit,
)
from tfaf.text.readers.tmx import open_tmx

logger = logging.getLogger(__name__)

_PIPES = "|||"  # As fast_align and Moses write pairs. It is never quoted.
_Lines = list[tuple[int, str]]  # Each with its number.
_SENTENCE_END = re.compile(r"[.!?…。？！]$")

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))


class _Row(NamedTuple):
    line: int
    cells: list[str]


def is_table(path: Path, encoding: str) -> bool:
    """Tells whether a file holds both sides, and not one sentence a line."""
    if moses_members(path) or unpacked_name(path).suffix in (".csv", ".tmx", *RECORD_ENDINGS):
        return True
    if not file_on_disk(path).is_file():  # A pipe can be read only once.
        return False
    head = list(itertools.islice(_lines(path, encoding), HEAD))
    if (ending := unpacked_name(path).suffix) in (".tsv", ".tab") and _find_layout(
        head, ending, None
    )[1]:
        return True
    counts = (sum(each in line.strip() for _, line in head) for each in ("\t", _PIPES))
    return 2 * max(counts) > len(head)


def open_table(path: Path, columns: Columns | None, encoding: str) -> Table:
    """Opens a table by its ending. Only its start is read until the pairs are asked for."""
    if members := moses_members(path):
        names = [member.suffix[1:] for member in members]
        places = choose_columns(names, columns, path)
        return Table(
            [names[p] for p in places], read_parallel([members[p] for p in places], encoding)
        )
    ending = unpacked_name(path).suffix
    if ending == ".tmx":
        return open_tmx(path, columns)
    if ending in RECORD_ENDINGS:
        return open_json(path, columns, encoding)
    return _open_delimited(path, ending, columns, encoding)


def read_tsv(path: Path, columns: Columns | None, encoding: str) -> Pairs:
    """Reads pairs from a tab-separated file that has no header, and whose quotes are text."""
    head = list(itertools.islice(_lines(path, encoding), HEAD))
    places = _unnamed_places(list(_plain_rows(head, "\t")), columns, path)
    return _unnamed_pairs(_plain_rows(_lines(path, encoding), "\t"), places, "\t", path)


def read_rows(
    path: Path, encoding: str, tidy: Callable[[str], str], wanted: Wanted
) -> list[list[str]]:
    """Reads a whole table: its header, which may be empty, and then the rows of several cells."""
    head = list(itertools.islice(_lines(path, encoding), HEAD))
    delimiter, header = _find_layout(head, unpacked_name(path).suffix, None, wanted)
    lines = itertools.islice(_lines(path, encoding), header.line if header else 0, None)
    if delimiter == _PIPES or (delimiter == "\t" and not _is_quoted(path, encoding, 2)):
        found = _plain_rows(lines, delimiter, tidy)
    else:
        found = _csv_rows(lines, delimiter, path, tidy)
    names, rows = header.cells if header else [], [r for r in found if sum(map(bool, r.cells)) > 1]
    for line, cells in rows:
        if any(cells[(width := len(names or rows[0].cells)) :]):
            raise _too_wide(path, line, width, delimiter)
    return [names, *(row.cells for row in rows if row.cells != names)]


def _open_delimited(path: Path, ending: str, columns: Columns | None, encoding: str) -> Table:
    head = list(itertools.islice(_lines(path, encoding), HEAD))
    delimiter, header = _find_layout(head, ending, columns)
    above = header.line if header else 0
    sample = _loose_rows(head[above:], delimiter)

    def rows() -> Iterator[_Row]:
        # Spreadsheets quote what they save. Corpora that programs write with tabs mostly do not.
        is_quoted = delimiter != _PIPES
        if delimiter == "\t":
            tabs = [line.count("\t") for _, line in head if "\t" in line] or [0]
            width = len(header.cells) if header else statistics.mode(tabs) + 1
            is_table = header is not None or ending in (".csv", ".tsv", ".tab")
            is_quoted = is_table and _is_quoted(path, encoding, width)
        lines = itertools.islice(_lines(path, encoding), above, None)
        found = _csv_rows(lines, delimiter, path) if is_quoted else _plain_rows(lines, delimiter)
        yield from (row for row in found if any(row.cells))

    if header:
        places = choose_columns(header.cells, columns, path, [row.cells for row in sample])
        names = [header.cells[place] for place in places]
        return Table(names, _named_pairs(rows(), header.cells, places, delimiter, path))
    first = _first_filled(sample)
    # A first row of sentences is no header. Outside CSV, commas are more likely to be text.
    has_sentence = ending == ".csv" and len(first) == 2 and any(map(_SENTENCE_END.search, first))
    if columns is None and delimiter in ",;" and not has_sentence:
        problem = "has no header that is known" if ending == ".csv" else "has no tabs"
        raise columns_error(f"{path} {problem} (with no header, `columns` are numbers)", first)
    places = _unnamed_places(sample, columns, path)
    return Table((), _unnamed_pairs(rows(), places, delimiter, path))


def _lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(read_lines(path, encoding, limit=MAX_ROW_CHARACTERS), 1):
        yield number, line.replace("\r", " ").rstrip(" ")


def _find_layout(
    head: _Lines, ending: str, columns: Columns | None, wanted: Wanted = ANY_LANGUAGES
) -> tuple[str, _Row | None]:
    """Returns the delimiter, and the header if there is one."""
    delimiters = [",", ";", "\t", _PIPES] if ending == ".csv" else ["\t", ",", ";", _PIPES]
    tables = {delimiter: _loose_rows(head, delimiter) for delimiter in delimiters}
    for delimiter, rows in tables.items():
        if header := _find_header(rows, columns, wanted):
            return delimiter, header
    even_rows = {delimiter: _count_even_rows(rows) for delimiter, rows in tables.items()}
    if ending != ".csv" and even_rows["\t"]:
        return "\t", None
    if even_rows[_PIPES] > len(head) / 2:
        return _PIPES, None
    return max(delimiters, key=lambda each: (even_rows[each], -_share_in_prose(each, head))), None


def _find_header(rows: list[_Row], columns: Columns | None, wanted: Wanted) -> _Row | None:
    if names := [column for column in columns or () if isinstance(column, str)]:
        return next((row for row in rows if all(matches(name, row.cells) for name in names)), None)
    if all(wanted) and (named := [row for row in rows if names_languages(row.cells, wanted)]):
        return named[0]
    # Only a title, which fills one cell, may stand above a header that nobody named.
    filled = [row for row in rows if sum(map(bool, row.cells)) > 1]
    below = filled[1].cells if len(filled) > 1 else []
    return filled[0] if filled and is_header(filled[0].cells, below, wanted) else None


def _count_even_rows(rows: list[_Row]) -> int:
    """Counts the rows of the commonest width, among those with several cells."""
    widths = [len(row.cells) for row in rows if len(row.cells) > 1]
    return max(map(widths.count, widths), default=0)


def _share_in_prose(delimiter: str, head: _Lines) -> float:
    """Returns the share of commas or semicolons that a space follows, as in a sentence."""
    text = "\n".join(line for _, line in head)
    return text.count(f"{delimiter} ") / max(text.count(delimiter), 1) if delimiter in ",;" else 0


def _first_filled(rows: list[_Row]) -> list[str]:
    cells = [row.cells for row in rows]
    return next((row for row in cells if sum(map(bool, row)) > 1), cells[0] if cells else [])


def _unnamed_places(sample: list[_Row], columns: Columns | None, path: Path) -> list[int]:
    if columns is None:
        return choose_unnamed_columns([row.cells for row in sample], path)
    source, target = columns
    if isinstance(source, str) or isinstance(target, str):
        problem = f"{path} has no header with {source} and {target}"
        raise columns_error(problem, _first_filled(sample))
    return [source - 1, target - 1]


def _plain_rows(
    lines: Iterable[tuple[int, str]], delimiter: str, tidy: Callable[[str], str] = clean
) -> Iterator[_Row]:
    return (_Row(number, [*map(tidy, line.split(delimiter))]) for number, line in lines)


def _loose_rows(head: _Lines, delimiter: str) -> list[_Row]:
    """Parses each line alone, so that a stray quote in a title does not hide the header."""
    if delimiter == _PIPES:
        return list(_plain_rows(head, delimiter))
    rows = ((number, next(csv.reader([line], delimiter=delimiter), [])) for number, line in head)
    return [_Row(number, [*map(clean, row)]) for number, row in rows if any(row)]


def _parse_csv(
    lines: Iterable[tuple[int, str]], delimiter: str, taken: _Lines
) -> Iterator[list[str]]:
    """Yields the cells of each CSV row, and keeps the current row's lines in `taken`."""

    def feed() -> Iterator[str]:
        for number, line in lines:
            taken.append((number, line))
            yield line + "\n"

    for cells in csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=True):
        yield cells
        taken.clear()


def _csv_rows(
    lines: Iterable[tuple[int, str]], delimiter: str, path: Path, tidy: Callable[[str], str] = clean
) -> Iterator[_Row]:
    taken: _Lines = []
    bare_delimiter, has_warned = re.compile(f"{delimiter}(?! )"), False
    try:
        for cells in _parse_csv(lines, delimiter, taken):
            if len(taken) > 1 and not has_warned:
                widths = {len(bare_delimiter.split(line)) for _, line in taken}
                if has_warned := widths == {len(cells)}:
                    logger.warning(
                        f"{path}: quotes join lines {taken[0][0]} to {taken[-1][0]} into one row; "
                        "if each is a row, double those quotes and put quotes around their cells"
                    )
            yield _Row(taken[0][0], [*map(tidy, cells)])
    except csv.Error as error:
        raise UserError(
            f"{path}, line {taken[0][0]}: a quoted cell does not end properly ({error}); "
            "close its quote, and double each quote inside it"
        ) from None


def _is_quoted(path: Path, encoding: str, width: int) -> bool:
    """Tells whether a tab-separated file's quotes follow CSV, and join no rows or cells."""
    taken: _Lines = []
    try:
        for cells in _parse_csv(_lines(path, encoding), "\t", taken):
            if any("\t" in cell and ("\n" in cell or len(cells) == 1) for cell in cells):
                break
            are_whole_rows = all(line.count("\t") + 1 == width for _, line in taken if line)
            if cells and are_whole_rows and len(cells) != width:
                break
        else:
            return True
    except csv.Error:
        pass
    logger.info("%s: quotes are read as text, as line %s suggests.", path, taken[0][0])
    return False


def _named_pairs(
    rows: Iterable[_Row], header: list[str], places: list[int], delimiter: str, path: Path
) -> Pairs:
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise _too_wide(path, line, len(header), delimiter)
        if cells != header:  # Files that were joined repeat the header.
            pair = tuple(cells[place] if place < len(cells) else "" for place in places)
            yield within_limit(pair, path, line)


def _unnamed_pairs(rows: Iterable[_Row], places: list[int], delimiter: str, path: Path) -> Pairs:
    width = 0
    for line, cells in rows:
        if not any(cells):
            yield "", ""
            continue
        width = width or len(cells)
        if len(cells) <= max(places):
            separator = "tabs" if delimiter == "\t" else f"`{delimiter}`"
            raise UserError(
                f"{path}, line {line}: no column {max(places) + 1}; "
                f"separate the columns with {separator}, or correct the `columns` setting"
            )
        if any(cells[width:]):
            raise _too_wide(path, line, width, delimiter)
        yield within_limit((cells[places[0]], cells[places[1]]), path, line)


def _too_wide(path: Path, line: int, width: int, delimiter: str) -> UserError:
    """Returns the error for extra cells, since a stray delimiter would pair a sentence's halves."""
    remedy = {"\t": "remove any tab inside a", _PIPES: f"remove any {_PIPES} inside a"}
    return UserError(
        f"{path}, line {line}: more than the first row's {width} columns; "
        f"{remedy.get(delimiter, 'put quotes around each')} sentence, "
        "and give all rows the same columns"
    )
