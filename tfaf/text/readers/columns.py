"""Finds the source and the target among a table's columns, by the rule told in `tables.py`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tfaf.errors import UserError

Columns = tuple[int | str, int | str]
Pairs = Iterator[tuple[str, ...]]

_LANGUAGES = (
    "en eng english, fr fra french français, de deu german deutsch, es spa spanish español, "
    "it italian, pt portuguese, nl dutch, ru russian, zh chinese, ja japanese, ko korean, "
    "ar arabic, hi hindi, vi vietnamese, tr turkish, pl polish, cs, ro, sv, da, fi, el, uk, th"
)
_CODES = {name: names.split()[0] for names in _LANGUAGES.split(",") for name in names.split()}
_ROLES = ("source|src", "target|tgt|trg")
# The names of the source's and the target's column, from the most telling to the least.
_ROLE_NAMES = (
    [f"({role})-?(text|sentence)" for role in _ROLES],
    _ROLES,
    ("original", "translation"),
)
_HEADER_NAME = re.compile(
    "|".join([*(name for names in _ROLE_NAMES for name in names), "text", "sentence"])
    + "".join(f"|{name}" + (r"(-\w{2,4})?" if len(name) <= 3 else "") for name in _CODES)
)
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_ID_OR_ADDRESS = re.compile(rf"(?=.*(\d|://|^www\.))[!-~]+|{_NUMBER.pattern}")
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}([-_][A-Za-z]{2,4})?")


class Table(NamedTuple):
    """Holds a table's pairs, and the names of their two columns if it has a header."""

    names: Sequence[str]
    pairs: Pairs


def matches(name: str, names: Sequence[str]) -> list[int]:
    """Finds `name` in any letter case. Failing that, `en` finds `en-US` or `translation.en`."""
    name, folded = _fold(name), [_fold(each) for each in names]
    if exact := [place for place, each in enumerate(folded) if each == name]:
        return exact
    pattern = re.compile(rf"(.*\.)?{re.escape(name)}(-[a-z]{{4}})?(-[a-z]{{2}}|-\d{{3}})?")
    return [place for place, each in enumerate(folded) if pattern.fullmatch(each)]


def language_of(name: str) -> str:
    """Returns a column's language code: `en` for `English`, `en-US` or `translation.en`."""
    name = _fold(name).rpartition(".")[2]
    if _LANGUAGE_CODE.fullmatch(name):
        name = name.partition("-")[0]
    return _CODES.get(name, name)


def looks_like_header(row: Sequence[str], below: Sequence[str]) -> bool:
    """Tells whether two cells are usual column names. Codes that recur below are data."""
    usual = {_fold(cell) for cell in row if _HEADER_NAME.fullmatch(_fold(cell))}
    return len(usual) >= 2 and (row == below or not usual <= set(map(_fold, below)))


def choose_columns(
    names: Sequence[str], columns: Columns | None, path: Path, sample: Sequence[Sequence[str]] = ()
) -> list[int]:
    """Finds the source's and the target's place among `names`. `sample` holds the first rows."""
    if columns is None:
        return _guess_named_columns(names, sample, path)
    places = []
    for column in columns:
        found = matches(column, names) if isinstance(column, str) else [column - 1]
        if len(found) != 1 or found[0] >= len(names):
            problem = "more than one" if len(found) > 1 else "no"
            raise columns_error(f"{path} has {problem} column {column}", names)
        places += found
    if places[0] == places[1]:
        raise columns_error(f"{path}: both `columns` are {names[places[0]]}", names)
    return places


def choose_unnamed_columns(sample: Sequence[Sequence[str]], path: Path) -> list[int]:
    """Chooses the first two columns if both hold text, or else the only two that do."""
    widest = max(sample, key=lambda row: sum(map(bool, row)), default=())
    places = [place for place, cell in enumerate(widest) if cell]
    if len(places) < 2:
        return [0, 1]
    # The first row may be a header that is not known.
    text = _text_columns(places, sample[1:] if len(sample) > 2 else sample)
    if text[:2] != [0, 1] and len(text) != 2:
        raise columns_error(f"{path} does not start with two columns of sentences", widest)
    return text[:2]


def columns_error(problem: str, names: Sequence[str]) -> UserError:
    listed = ", ".join(repr(name[:40]) for name in names[:20] if name) or "none"
    return UserError(f"{problem}; set `columns` to the source's and the target's. Found: {listed}")


def _guess_named_columns(
    names: Sequence[str], sample: Sequence[Sequence[str]], path: Path
) -> list[int]:
    """Chooses the columns headed as source and target, or else the only two that hold text."""
    named = [place for place, name in enumerate(names) if name]
    text = _text_columns(named, sample)
    places = [place for place in named if place in text or language_of(names[place]) in _CODES]
    for patterns in _ROLE_NAMES:
        sources, targets = (
            [place for place in places if re.fullmatch(pattern, _fold(names[place]))]
            for pattern in patterns
        )
        if len(sources) == len(targets) == 1:
            return sources + targets
        if len(places) == 2 and places[0] in targets:  # The target stands first.
            return places[::-1]
    if len(places) != 2:
        raise columns_error(f"{path} does not say which columns to read", names)
    return places


def _text_columns(places: list[int], sample: Sequence[Sequence[str]]) -> list[int]:
    """Returns the places that hold text, and not ids, scores, addresses, codes or labels."""
    cells = {p: [row[p] for row in sample if p < len(row) and row[p]] for p in places}
    if len(places) > 2:
        return [place for place in places if not _are_labels(cells[place])]
    # Two columns may well be a list of terms or codes, but not numbers beside sentences.
    text = [place for place in places if not _nearly_all(_NUMBER, cells[place])]
    return text or places


def _are_labels(cells: list[str]) -> bool:
    distinct = set(cells)
    if _nearly_all(_LANGUAGE_CODE, cells):
        return len(distinct) < len(cells) or all(language_of(cell) in _CODES for cell in distinct)
    are_categories = 0 < len(distinct) <= len(cells) / 10 and " " not in "".join(distinct)
    return are_categories or _nearly_all(_ID_OR_ADDRESS, cells)


def _nearly_all(pattern: re.Pattern[str], cells: list[str]) -> bool:
    return sum(bool(pattern.fullmatch(cell)) for cell in cells) > 0.9 * len(cells)


def _fold(name: str) -> str:
    return re.sub("[_ ]", "-", name.strip().casefold())
