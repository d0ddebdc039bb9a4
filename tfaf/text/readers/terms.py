"""Reads a glossary as people save it: with or without a header, with notes, in either order."""

from collections.abc import Sequence
from pathlib import Path

from tfaf.errors import UserError
from tfaf.files import REVIEW_COLUMNS, from_spreadsheet_cell
from tfaf.text.readers.archives import unpacked_name
from tfaf.text.readers.columns import Sample, Wanted, choose_named_columns, choose_unnamed_columns
from tfaf.text.readers.json_records import read_json_rows
from tfaf.text.readers.languages import language_by_code
from tfaf.text.readers.lines import HEAD, RECORD_ENDINGS, clean_but_for_no_break_spaces
from tfaf.text.readers.tables import read_rows
from tfaf.text.readers.tmx import read_tmx_rows


def read_terms(
    path: Path, encoding: str, source_language: str | None, target_language: str | None
) -> list[tuple[str, str]]:
    """Reads each term with its translation from a table, JSON records or TMX, in the file's order.

    The languages choose among columns that are headed by languages. Either may be None.
    """
    ending, tidy = unpacked_name(path).suffix, clean_but_for_no_break_spaces
    wanted = language_by_code(source_language), language_by_code(target_language)
    if ending == ".tmx":
        header, *rows = read_tmx_rows(path, tidy)
    elif ending in RECORD_ENDINGS:
        header, *rows = read_json_rows(path, encoding, tidy)
    else:
        header, *rows = read_rows(path, encoding, tidy, wanted)
        if tuple(header) == REVIEW_COLUMNS:
            rows = [list(map(from_spreadsheet_cell, row)) for row in rows]
    return choose_pairs(path, header, rows, wanted)


def choose_pairs(
    path: Path, header: Sequence[str], rows: Sample, wanted: Wanted
) -> list[tuple[str, str]]:
    """Takes the source and the target from each row that has both. `header` may be empty."""
    if header:
        sides = choose_named_columns(header, path, rows[:HEAD], wanted)
    else:
        sides = [[place] for place in choose_unnamed_columns(rows[:HEAD], path)]
    pairs = []
    for row in rows:
        cells = ((row[place] for place in places if place < len(row)) for places in sides)
        source, target = (next(filter(None, own), "") for own in cells)
        if source and target:
            pairs.append((source, target))
    if not pairs:
        raise UserError(f"{path} has no terms; give each term and its translation in a row")
    return pairs
