"""Finds a table's header, and the source and the target among its columns.

Corpora, references, glossaries and memories all go by these rules, which docs/data.md describes.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tfaf.errors import UserError
from tfaf.text.readers.languages import Language, any_language, language_by_name

Columns = tuple[int | str, int | str]
Pairs = Iterator[tuple[str, ...]]
Sample = Sequence[Sequence[str]]  # The first rows.
Wanted = tuple[Language | None, Language | None]  # The source's and the target's, where known.
ANY_LANGUAGES: Wanted = (None, None)

# The words of a column's name, from the most telling to the least.
_ROLES = {
    "other": "notes?|comments?|remarks?|definitions?|descriptions?|context|examples?|status|id|key"
    "|pos|part of speech|domain|category|language|lang",
    "target": "target|tgt|trg|translations?|translated|msgstr",
    "source": "source|src|original|msgid",
    "term": "terms?|words?|text|phrase|sentence",
}
_ANY_ROLE = "|".join(f"(?P<{role}>{words})" for role, words in _ROLES.items())
_ROLE_WORD = re.compile(rf"(?i)(?<![^\W_])(?:{_ANY_ROLE})(?:text|sentence)?(?![^\W_])")
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_ID_OR_ADDRESS = re.compile(rf"(?=.*(\d|://|^www\.))[!-~]+|{_NUMBER.pattern}")
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}([-_][A-Za-z]{2,4})?")


class _Column(NamedTuple):
    role: str | None = None
    language: Language | None = None
    is_sure: bool = True  # False if the language's name or code may be an ordinary word.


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


def is_header(row: Sequence[str], below: Sequence[str], wanted: Wanted = ANY_LANGUAGES) -> bool:
    """Tells whether two cells are roles or languages. Codes that recur below are data."""
    known = {_column(name, wanted): name for name in row}
    known.pop(_Column(), None)
    if len(known) < 2 or (row != below and set(known.values()) <= set(below)):
        return False
    sure = [column for column in known if column.is_sure]
    if all(wanted):  # `no,non` is no header of English and French terms.
        codes = {each.code for each in wanted if each}
        return len(sure) > 1 or any(each.language and each.language.code in codes for each in sure)
    return bool(sure) or any(" " in cell for cell in below)


def names_languages(row: Sequence[str], wanted: Wanted) -> bool:
    """Tells whether a row names both of the `wanted` languages."""
    codes = {own.code for name in row if (own := language_by_name(name, filter(None, wanted)))}
    return len(codes) > 1 and all(each and each.code in codes for each in wanted)


def choose_columns(
    names: Sequence[str], columns: Columns | None, path: Path, sample: Sample = ()
) -> list[int]:
    """Finds a corpus's source and target among `names`, as the setting `columns` says if given."""
    if columns is None:
        sides = choose_named_columns(names, path, sample)
        if any(len(places) > 1 for places in sides):
            raise columns_error(f"{path} does not say which columns to read", names)
        return [places[0] for places in sides]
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


def choose_unnamed_columns(sample: Sample, path: Path) -> list[int]:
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
    return UserError(
        f"{problem}; head two as source and target, or name them by a corpus's `columns`, or by "
        f"--source_language and --target_language. Found: {listed}"
    )


def choose_named_columns(
    names: Sequence[str], path: Path, sample: Sample, wanted: Wanted = ANY_LANGUAGES
) -> list[list[int]]:
    """Returns the source's columns and the target's. TMX may spread each over regions' columns."""
    columns = {place: _column(name, wanted) for place, name in enumerate(names) if name}
    text = _text_columns(list(columns), sample)
    for place, (role, language, is_sure) in list(columns.items()):
        is_language = language and (role != "other" or len(columns) == 2 or language in wanted)
        if not (is_language and is_sure) and (role == "other" or place not in text):
            del columns[place]
    languages = {place: column.language for place, column in columns.items() if column.language}
    sides = [_places_of(own, other, languages) for own, other in (wanted, wanted[::-1])]
    for own, places in zip(wanted, sides, strict=True):
        if own and not places and len(languages) > 1:
            listed = ", ".join(name[:40] for name in names[:20] if name)
            raise UserError(
                f"{path} has no column for {own.code}; it has {listed}. "
                "Correct its header, or --source_language and --target_language"
            )
    for side, role in ((0, "source"), (1, "target"), (0, "term")):
        named = [p for p in columns if columns[p].role == role and p not in sides[1 - side]]
        # Beside `original`, a bare `source` tells where a pair comes from.
        named = [place for place in named if _fold(names[place]) != "source"] or named
        sides[side] = sides[side] or (named if len(named) == 1 else [])
    left = [place for place in columns if place not in sides[0] + sides[1]]
    groups: dict[object, list[int]] = {}
    for place in [place for place in left if place in languages] or left:
        groups.setdefault(languages[place].code if place in languages else place, []).append(place)
    missing = sides.count([])
    choices = [[place] for place in left] if len(left) == missing else list(groups.values())
    if missing and len(choices) != missing:
        raise columns_error(f"{path} does not say which columns to read", names)
    return [places or choices.pop(0) for places in sides]


def _column(name: str, wanted: Wanted) -> _Column:
    """Reads a name such as `Term`, `French (Canada)`, `source_en`, `translation.bzd` or `Notes`."""
    words = re.sub(r"[\[\]]|[.:](?=\s*\w)", " ", unicodedata.normalize("NFKC", name))
    found = {each.lastgroup for each in _ROLE_WORD.finditer(words)}
    role = next((role for role in _ROLES if role in found), None)
    if role == "other":  # `id` is Indonesian too.
        return _Column(role, language_by_name(name))
    rest = _ROLE_WORD.sub("", words).strip(" -_")
    rest = rest[1:-1] if rest.startswith("(") else rest
    if (language := language_by_name(rest, filter(None, wanted))) or not rest:
        return _Column(role, language)
    language = any_language(rest)
    return _Column(role, language, bool(role)) if language else _Column()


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


def _text_columns(places: list[int], sample: Sample) -> list[int]:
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
        return len(distinct) < len(cells) or all(map(language_by_name, distinct))
    are_categories = 0 < len(distinct) <= len(cells) / 10 and " " not in "".join(distinct)
    return are_categories or _nearly_all(_ID_OR_ADDRESS, cells)


def _nearly_all(pattern: re.Pattern[str], cells: list[str]) -> bool:
    return sum(bool(pattern.fullmatch(cell)) for cell in cells) > 0.9 * len(cells)


def _fold(name: str) -> str:
    return re.sub("[_ ]", "-", name.strip().casefold())
