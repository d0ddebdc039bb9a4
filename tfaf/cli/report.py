"""Writes the table of the segments that need review."""

import contextlib
import csv
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from tfaf.cli import common
from tfaf.files import REVIEW_COLUMNS, spreadsheet_cell
from tfaf.text.readers.lines import SURROGATE
from tfaf.translation.documents.request import Review


@contextlib.contextmanager
def report_file(name: str | None) -> Iterator[Callable[[Review], None]]:
    """Yields a function that adds a row. The name's ending chooses CSV, JSON Lines or else tabs."""
    if not name:
        yield lambda review: None
        return
    endings = [ending.lower() for ending in Path(name).suffixes]
    with common.output_file(name) as file:
        if ".jsonl" in endings:
            yield lambda review: print(_json_row(review), file=file)
            return
        if ".csv" in endings:
            file.write("\ufeff")  # Without it, Excel does not take the file for UTF-8.
        table = csv.writer(file, delimiter="," if ".csv" in endings else "\t", lineterminator="\n")
        table.writerow(REVIEW_COLUMNS)

        def add(review: Review) -> None:
            warnings = "; ".join(f"{kind}: {message}" for kind, message in review.warnings)
            cells = review.where, review.source, review.translation, warnings
            table.writerow(spreadsheet_cell(_readable(cell)) for cell in cells)

        yield add


def _json_row(review: Review) -> str:
    fields = review._asdict() | {"warnings": [warning._asdict() for warning in review.warnings]}
    return _readable(json.dumps(fields, ensure_ascii=False))


def _readable(text: str) -> str:
    """Replaces half of a character, which a JSON file can hold and UTF-8 cannot."""
    return SURROGATE.sub("\ufffd", text)
