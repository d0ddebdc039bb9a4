"""Reads pairs from records: JSON Lines, one JSON array of objects, or Parquet."""

import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tfaf.errors import UserError, needing_extra
from tfaf.text.readers import lines
from tfaf.text.readers.archives import open_bytes, unpacked_name
from tfaf.text.readers.columns import Columns, Pairs, Table, choose_columns

MAX_ARRAY_BYTES = 50_000_000  # An array is parsed whole.

# Numbers stay as they are written. NaN is what pandas writes for a missing value.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)


def open_json(path: Path, columns: Columns | None, encoding: str) -> Table:
    unit, records = _records(path, encoding)
    head = list(itertools.islice(records, lines.HEAD))
    names = list(dict.fromkeys(name for _, record in head for name in record))
    sample = [[str(record.get(name) or "") for name in names] for _, record in head]
    chosen = [names[place] for place in choose_columns(names, columns, path, sample)]

    def pairs() -> Pairs:
        for number, record in itertools.chain(head, records):
            for name in chosen:
                value = record.get(name)
                if not isinstance(value, str | None) or lines.SURROGATE.search(value or ""):
                    raise UserError(
                        f"{path}, {unit} {number}: {name} is not valid text; correct it"
                    )
            pair = tuple(lines.clean(record.get(name) or "") for name in chosen)
            yield lines.within_limit(pair, path, number, unit)

    return Table(chosen, pairs())


def read_json_rows(path: Path, encoding: str, tidy: Callable[[str], str]) -> list[list[str]]:
    """Reads a whole file as a table: the names of its fields, and then each record's text."""
    records = [record for _, record in _records(path, encoding)[1]]
    names = list(dict.fromkeys(name for record in records for name in record))

    def text(value: Any) -> str:
        return tidy(value) if isinstance(value, str) and not lines.SURROGATE.search(value) else ""

    return [names, *([text(record.get(name)) for name in names] for record in records)]


def _records(path: Path, encoding: str) -> tuple[str, Iterator[tuple[int, dict[str, Any]]]]:
    """Returns what a message calls a record, and the records with their numbers."""
    with open_bytes(path) as file:
        is_array = file.read(256).decode(encoding, "ignore").lstrip("\ufeff \t\r\n")[:1] == "["
    unit, read = ("item", _items) if is_array else ("line", _lines)
    if unpacked_name(path).suffix == ".parquet":
        unit, read = "row", _parquet_rows
    return unit, ((n, _record(value, f"{path}, {unit} {n}")) for n, value in read(path, encoding))


def _lines(path: Path, encoding: str) -> Iterator[tuple[int, Any]]:
    rows = lines.read_lines(path, encoding, limit=lines.MAX_ROW_CHARACTERS)
    for number, line in enumerate(rows, 1):
        if lines.clean(line):
            try:
                yield number, _DECODER.decode(line.strip("\ufeff"))
            except (ValueError, RecursionError):
                yield number, None


def _items(path: Path, encoding: str) -> Iterator[tuple[int, Any]]:
    with open_bytes(path) as file:
        content = file.read(MAX_ARRAY_BYTES + 1)
    if len(content) > MAX_ARRAY_BYTES:
        raise UserError(
            f"{path} is one JSON array of over {MAX_ARRAY_BYTES // 10**6} MB; "
            "make it JSON Lines, as with jq -c '.[]'"
        )
    try:
        return enumerate(_DECODER.decode(content.decode(encoding).lstrip("\ufeff")), 1)
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"{path} is neither one JSON array of objects nor one object a line ({error})"
        ) from None


def _parquet_rows(path: Path, encoding: str) -> Iterator[tuple[int, Any]]:
    with needing_extra("parquet", "Parquet files need"):
        from pyarrow import ArrowException, parquet
    with open_bytes(path) as file:
        try:
            batches = parquet.ParquetFile(file).iter_batches(4096)
            yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)
        except ArrowException as error:
            raise UserError(f"{path} is cut, or is not Parquet ({error}); get it again") from None


def _record(value: Any, where: str) -> dict[str, Any]:
    """Returns an object's values by their dotted names, in lower case."""
    if not isinstance(value, dict):
        raise UserError(
            f'{where}: not a JSON object; write each pair whole, as {{"en": "…", "fr": "…"}}'
        )
    record, pending = {}, list(reversed(value.items()))
    while pending:
        name, field = pending.pop()
        if isinstance(field, dict):
            pending += [(f"{name}.{key}", inner) for key, inner in reversed(field.items())]
        else:
            record[name.lower()] = field
    return record
