"""Reads a glossary as people save it: with or without a header, with notes, in either order."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tfaf.errors import UserError
from tfaf.text.readers.archives import unpacked_name
from tfaf.text.readers.json_records import read_json_rows
from tfaf.text.readers.languages import Language, language_by_code, language_by_name
from tfaf.text.readers.lines import HEAD, clean_but_for_no_break_spaces
from tfaf.text.readers.tables import read_rows
from tfaf.text.readers.tmx import read_tmx_rows

# The words of a column's name, from the most telling to the least.
_ROLES = {
    "other": "notes?|comments?|remarks?|definitions?|descriptions?|context|examples?|status|id|key"
    "|pos|part of speech|domain|category|language|lang",
    "target": "target|tgt|trg|translations?|translated|msgstr",
    "source": "source|src|original|msgid",
    "term": "terms?|words?|text|phrase|sentence",
}
_ROLE_WORD = re.compile(rf"\b({'|'.join(_ROLES.values())})\b")
_NUMBER = re.compile(r"[\d.,]*")


class _Column(NamedTuple):
    role: str | None
    language: Language | None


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
    elif ending in (".json", ".jsonl", ".ndjson"):
        header, *rows = read_json_rows(path, encoding, tidy)
    else:
        header, rows = _delimited(path, encoding, wanted)
    return choose_pairs(path, header, rows, source_language, target_language)


def choose_pairs(
    path: Path,
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    source_language: str | None,
    target_language: str | None,
) -> list[tuple[str, str]]:
    """Takes the source and the target from each row that has both. `header` may be empty."""
    wanted = language_by_code(source_language), language_by_code(target_language)
    sides = _named_places(path, header, wanted) if header else _unnamed_places(rows)
    pairs = []
    for row in rows:
        cells = ((row[place] for place in places if place < len(row)) for places in sides)
        source, target = (next(filter(None, own), "") for own in cells)
        if source and target:
            pairs.append((source, target))
    if not pairs:
        raise UserError(f"{path} has no terms; give each term and its translation in a row")
    return pairs


def _delimited(
    path: Path, encoding: str, wanted: Sequence[Language | None]
) -> tuple[list[str], list[list[str]]]:
    """Returns the header, which is empty if there is none, and the rows below it."""
    found = read_rows(path, encoding, clean_but_for_no_break_spaces)
    rows = [row for row in found if sum(map(bool, row.cells)) > 1]  # A title fills one cell.
    if not rows:
        return [], []
    # Lines such as "Exported,2024" may stand above a header that leaves no warning.
    headers = (n for n, row in enumerate(rows[:HEAD]) if _names_both_sides(row.cells, wanted))
    rows = rows[next(headers, 0) :]
    first = rows[0].cells
    for line, cells in rows:
        if any(cells[len(first) :]):  # It may be a note, or half of a term with a comma.
            raise UserError(
                f"{path}, line {line}: more than the first row's {len(first)} columns; put quotes "
                "around a cell that holds the separator, or name every column in a header"
            )
    known = {_column(name, wanted) for name in first} - {_Column(None, None)}
    if len(known) < 2:
        return [], [row.cells for row in rows]
    return first, [row.cells for row in rows if row.cells != first]


def _names_both_sides(cells: Sequence[str], wanted: Sequence[Language | None]) -> bool:
    columns = [_column(name, wanted) for name in cells]
    roles, codes = {own.role for own in columns}, {c.language.code for c in columns if c.language}
    has_languages = len(codes) > 1 and all(own and own.code in codes for own in wanted)
    return has_languages or ("target" in roles and bool(roles & {"source", "term"}))


def _column(name: str, wanted: Sequence[Language | None]) -> _Column:
    """Reads a name such as `Term`, `French (Canada)`, `source_en` or `Notes`."""
    words = re.sub(r"[_.:\[\]]", " ", unicodedata.normalize("NFKC", name).casefold())
    roles = (role for role, names in _ROLES.items() if re.search(rf"\b({names})\b", words))
    role = next(roles, None)
    rest = _ROLE_WORD.sub("", words).strip(" -")
    rest = rest[1:-1] if rest.startswith("(") else rest
    language = language_by_name(rest, filter(None, wanted)) if role != "other" else None
    if rest and not language and role != "other":
        return _Column(None, None)  # Such as "source code", which is a term.
    return _Column(role, language)


def _named_places(
    path: Path, header: Sequence[str], wanted: Sequence[Language | None]
) -> list[list[int]]:
    """Returns the source's columns and the target's. TMX may spread each over regions' columns."""
    columns = {place: _column(name, wanted) for place, name in enumerate(header) if name}
    columns = {place: column for place, column in columns.items() if column.role != "other"}
    languages = {place: column.language for place, column in columns.items() if column.language}
    listed = ", ".join(name[:40] for name in header[:20] if name)
    sides = [_places_of(own, other, languages) for own, other in (wanted, wanted[::-1])]
    for language, places in zip(wanted, sides, strict=True):
        if language and not places and len(languages) > 1:
            raise UserError(
                f"{path} has no column for {language.code}; it has {listed}. "
                "Correct its header, or --source_language and --target_language"
            )
    for side, role in ((0, "source"), (1, "target"), (0, "term")):
        named = [p for p, column in columns.items() if column.role == role]
        named = [place for place in named if place not in sides[1 - side]]
        sides[side] = sides[side] or (named if len(named) == 1 else [])
    left = [place for place in columns if place not in sides[0] + sides[1]]
    groups: dict[object, list[int]] = {}
    for place in [place for place in left if place in languages] or left:
        groups.setdefault(languages[place].code if place in languages else place, []).append(place)
    missing = sides.count([])
    choices = [[place] for place in left] if len(left) == missing else list(groups.values())
    if missing and len(choices) != missing:
        raise UserError(
            f"{path} does not say which columns to read; it has {listed}. Head two of them "
            "source and target, or by their languages with --source_language and --target_language"
        )
    return [places or choices.pop(0) for places in sides]


def _places_of(
    wanted: Language | None, other: Language | None, languages: dict[int, Language]
) -> list[int]:
    """Returns the columns of the very variant, or else those of the language's other variants."""
    if wanted is None:
        return []
    if wanted.variant and (exact := [p for p, own in languages.items() if own == wanted]):
        return exact
    related = [p for p, own in languages.items() if own.code == wanted.code and own != other]
    return sorted(related, key=lambda place: languages[place] != wanted)


def _unnamed_places(rows: Sequence[Sequence[str]]) -> list[list[int]]:
    """Returns the first two columns that are neither empty nor numbers."""
    cells = (enumerate(row) for row in rows[:HEAD])
    places = sorted({p for own in cells for p, cell in own if not _NUMBER.fullmatch(cell)})
    return [[place] for place in places[:2]] if len(places) > 1 else [[0], [1]]
