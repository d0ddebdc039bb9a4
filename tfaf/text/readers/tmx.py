"""Reads pairs from a translation memory in TMX."""

import collections
import functools
import html
import io
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from tfaf.errors import UserError
from tfaf.text.readers.archives import open_bytes
from tfaf.text.readers.columns import (
    Columns,
    Pairs,
    Table,
    choose_columns,
    columns_error,
    matches,
)
from tfaf.text.readers.languages import language_of
from tfaf.text.readers.lines import MAX_ROW_CHARACTERS, clean, too_long, within_limit

HEAD_UNITS = 1000  # The languages and their direction are found from this many units.

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)""")
# XML forbids these characters, but the tools that write TMX leave them in.
_CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#(x0*1?[\da-fA-F]|0*([12]?\d|3[01]));"
)
_CODES = {"bpt", "ept", "it", "ph", "ut"}  # These hold the original document's markup.
_BREAK_TYPE = re.compile(r"(x-)?(lb|pb|cb|br|tab|line-?break)", re.IGNORECASE)
_BREAK = re.compile(
    r"</?(\w+:)?(br|hr|p|li|td|div|tab)\b|\\(tab|line|par)\b|^(\s|\\[nrt])+$", re.IGNORECASE
)
_PLAIN_PLACEHOLDER = re.compile(r"[^<>\\]{1,40}")


class _Unit(NamedTuple):
    source_language: str  # Its own srclang, or else the header's.
    texts: dict[str, str]  # By language.


def open_tmx(path: Path, columns: Columns | None) -> Table:
    """Opens a memory with one pair for each unit. A language that a unit lacks is left empty."""
    if columns is None or not all(isinstance(column, str) for column in columns):
        languages = _languages(itertools.islice(_units(path), HEAD_UNITS), path)
        wanted = [languages[place] for place in choose_columns(languages, columns, path)]
    else:
        wanted = [str(column) for column in columns]
    return Table(wanted, _pairs(path, wanted))


def read_tmx_rows(path: Path, tidy: Callable[[str], str]) -> list[list[str]]:
    """Reads a whole memory as a table: its languages, the source's first, and then each unit."""
    units = list(_units(path, tidy))
    languages = _languages(units, path)
    return [languages, *([texts.get(each, "") for each in languages] for _, texts in units)]


def _pairs(path: Path, wanted: list[str]) -> Pairs:
    @functools.cache
    def choose(languages: tuple[str, ...]) -> list[str]:
        found = [[languages[place] for place in matches(name, languages)] for name in wanted]
        # With en and en-GB asked for, the second has its own variant and the first takes the rest.
        found = [
            [each for each in own if each not in other] if len(own) > 1 else own
            for own, other in (found, found[::-1])
        ]
        if any(len(own) > 1 for own in found):
            raise columns_error(f"{path} has several variants of a language in one unit", languages)
        source, target = (own[0] if own else "" for own in found)
        return [source, target] if source != target else ["", ""]

    has_pair = False
    for number, (_, texts) in enumerate(_units(path), 1):
        pair = tuple(texts.get(language, "") for language in choose(tuple(texts)))
        has_pair = has_pair or all(pair)
        yield within_limit(pair, path, number, "unit")
    if not has_pair:
        languages = _languages(_units(path), path)
        raise columns_error(f"{path} has no unit with {' and '.join(wanted)}", languages)


def _languages(units: Iterable[_Unit], path: Path) -> list[str]:
    """Lists the units' languages, starting with the one that most name as their source."""
    votes: collections.Counter[str] = collections.Counter()
    for source, texts in units:
        votes.update(dict.fromkeys(texts, 0))
        languages = list(texts)
        named = [languages[place] for place in matches(source, languages)]
        if not named:
            named = [each for each in languages if language_of(each) == language_of(source)]
        votes.update(named)
    if not votes:
        raise UserError(
            f"{path} has no text in a <seg> of a <tuv> that names its language; export it again"
        )
    return [language for language, _ in votes.most_common()]


def _units(path: Path, tidy: Callable[[str], str] = clean) -> Iterator[_Unit]:
    """Yields the file's translation units, without fetching its DTD."""
    builder = _UnitBuilder(path, tidy)
    parser = ElementTree.XMLParser(target=builder)
    try:
        for block in _blocks(path):
            builder.count(parsed=len(block))
            parser.feed(_CONTROL.sub(" ", block))
            yield from builder.units
            builder.units.clear()
        parser.close()
    except (ElementTree.ParseError, LookupError, UnicodeError) as error:
        raise UserError(f"{path} is not valid XML ({error}); export it again") from None
    yield from builder.units


def _blocks(path: Path) -> Iterator[str]:
    """Yields the file's text in its stated encoding. No block ends inside a reference."""
    with open_bytes(path) as file:
        start = file.read(256)
    declared = _DECLARED_ENCODING.match(start)
    encoding = declared[1].decode() if declared else json.detect_encoding(start)  # By its BOM.
    with open_bytes(path) as file, io.TextIOWrapper(file, encoding) as text:
        rest = ""
        while block := text.read(2**16):
            block = rest + block
            cut = block.rfind("&", -12)
            block, rest = (block, "") if cut < 0 else (block[:cut], block[cut:])
            yield block
        yield rest


class _UnitBuilder:
    """Takes the parser's events. It builds no tree, so depth and length cost little memory."""

    def __init__(self, path: Path, tidy: Callable[[str], str]) -> None:
        self.units: list[_Unit] = []
        self._path, self._tidy = path, tidy
        self._number, self._parsed, self._kept = 1, 0, 0
        self._header_language = self._language = ""
        self._unit = _Unit("", {})
        self._segment: list[str] | None = None
        self._code: list[str] = []
        self._code_attributes: dict[str, str] = {}
        self._code_depth = self._placeholders = 0

    def count(self, parsed: int = 0, kept: int = 0) -> None:
        """Refuses too long a unit. Kept text counts too, since entities can expand it greatly."""
        self._parsed, self._kept = self._parsed + parsed, self._kept + kept
        if max(self._parsed, self._kept) > MAX_ROW_CHARACTERS:
            raise too_long(f"{self._path}, unit {self._number}", MAX_ROW_CHARACTERS)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition("}")[2]
        if self._segment is not None:
            if name in _CODES and not self._code_depth:
                self._code, self._code_attributes = [], attributes
            self._code_depth += name in _CODES
        elif name == "header":
            self._header_language = attributes.get("srclang", "")
        elif name == "tu":
            self._unit = _Unit(attributes.get("srclang") or self._header_language, {})
        elif name == "tuv":
            language = attributes.get(_XML_LANG) or attributes.get("lang") or ""
            self._language = language.strip().lower()
        elif name == "seg":
            self._segment, self._placeholders = [], 0

    def data(self, text: str) -> None:
        if self._segment is not None:
            self.count(kept=len(text))
            (self._code if self._code_depth else self._segment).append(text)

    def end(self, tag: str) -> None:
        name = tag.rpartition("}")[2]
        if self._segment is None:
            if name == "tu":
                self.units.append(self._unit)
                self._number, self._parsed, self._kept = self._number + 1, 0, 0
        elif name in _CODES:
            self._code_depth -= 1
            if not self._code_depth:
                self._segment.append(self._code_as_text(name))
        elif name == "seg" and not self._code_depth:
            if self._language:
                self._unit.texts.setdefault(self._language, self._tidy("".join(self._segment)))
            self._segment = None

    def _code_as_text(self, name: str) -> str:
        """Returns a space for a break, a placeholder for a placeholder, and "" for formatting."""
        code, attributes = html.unescape("".join(self._code)), self._code_attributes
        if _BREAK.search(code) or _BREAK_TYPE.fullmatch(attributes.get("type", "")):
            return " "
        if name != "ph":
            return ""
        self._placeholders += 1
        if _PLAIN_PLACEHOLDER.fullmatch(code):
            return code
        number = attributes.get("x", "")
        return f"{{{number if number.isdecimal() else self._placeholders}}}"
