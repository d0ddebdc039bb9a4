"""Reads a translation memory: a table, JSON records, TMX, a PO catalogue or an XLIFF file."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from tfaf.errors import UserError, needing_extra
from tfaf.text.readers.archives import open_bytes, unpacked_name
from tfaf.text.readers.languages import language_by_code
from tfaf.text.readers.lines import clean_but_for_no_break_spaces, read_text
from tfaf.text.readers.terms import choose_pairs, read_terms

logger = logging.getLogger(__name__)

_LAYOUT = re.compile(r"[\t\n\r\f\v]")
_UNREVIEWED = re.compile("new|initial|needs-.*|tfaf:review")

_Entry = tuple[str, str, bool]  # A source, its translation, and whether that awaits review.


def read_memory(
    path: Path, encoding: str, source_language: str | None, target_language: str | None
) -> list[tuple[str, str]]:
    """Reads each source with its translation, in the file's order. Either language may be None.

    Entries of PO and XLIFF that await review are left out, since a model may have written them.
    """
    ending = unpacked_name(path).suffix
    if ending in (".po", ".pot"):
        languages, entries = _catalogue(path, encoding)
    elif ending in (".xlf", ".xliff"):
        languages, entries = _xliff(path)
    else:
        return read_terms(path, encoding, source_language, target_language)
    translated = [entry for entry in entries if entry[0].strip() and entry[1].strip()]
    rows = [row for *pair, awaits in translated if not awaits for row in _by_line(*pair)]
    if not rows:
        raise UserError(f"{path} has no reviewed translation; clear the marks of those that are")
    if waiting := sum(awaits for *_, awaits in translated):
        logger.warning(f"{path}: {waiting:,} translations await review, and are not used")
    header = languages if all(map(language_by_code, languages)) else ["source", "target"]
    if header != languages and (own := language_by_code(languages[1])):
        asked = language_by_code(target_language) or own
        if asked.code != own.code:
            raise UserError(f"{path} translates into {own.code}; name a memory for {asked.code}")
    wanted = language_by_code(source_language), language_by_code(target_language)
    return choose_pairs(path, header, rows, wanted)


def _by_line(source: str, target: str) -> list[list[str]]:
    """Pairs the lines of a string too, since a document's string is translated line by line."""
    sides = [[line for line in _LAYOUT.split(side) if line.strip()] for side in (source, target)]
    lines = zip(*sides, strict=True) if len(sides[0]) == len(sides[1]) > 1 else ()
    return [[*map(clean_but_for_no_break_spaces, pair)] for pair in [(source, target), *lines]]


def _catalogue(path: Path, encoding: str) -> tuple[list[str], list[_Entry]]:
    with needing_extra("documents", f"{path} needs"):
        from tfaf.text.readers.catalogues import parse_catalogue, plural_rule
    catalogue = parse_catalogue(read_text(path, encoding).text, path)
    rule = plural_rule(catalogue.metadata.get("Plural-Forms", ""))
    one, several = (rule.form_for(1), rule.form_for(2)) if rule else (0, 1)
    entries = []
    for entry in (entry for entry in catalogue if not entry.obsolete):
        entries.append((entry.msgid, entry.msgstr_plural.get(one, entry.msgstr), entry.fuzzy))
        entries.append((entry.msgid_plural, entry.msgstr_plural.get(several, ""), entry.fuzzy))
    return ["", catalogue.metadata.get("Language", "")], entries


def _xliff(path: Path) -> tuple[list[str], list[_Entry]]:
    try:
        with open_bytes(path) as file:
            root = ElementTree.parse(file).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise UserError(f"{path} is not valid XML ({error}); export it again") from None
    stated = root.attrib | next((file.attrib for file in root.iterfind("{*}file")), {})
    names = ("srcLang", "source-language"), ("trgLang", "target-language")
    entries = []
    for unit in [*root.iterfind(".//{*}trans-unit"), *root.iterfind(".//{*}segment")]:
        source, target = unit.find("{*}source"), unit.find("{*}target")
        if source is not None and target is not None:
            states = target.get("state", ""), unit.get("state", ""), unit.get("subState", "")
            awaits = any(map(_UNREVIEWED.fullmatch, states)) and unit.get("approved") != "yes"
            entries.append(("".join(_text(source)), "".join(_text(target)), awaits))
    return [stated.get(new) or stated.get(old, "") for new, old in names], entries


def _text(element: ElementTree.Element) -> Iterator[str]:
    """Drops formatting and writes a placeholder as `{id}`, as the reader of TMX does."""
    yield element.text or ""
    for child in element:
        name = child.tag.rpartition("}")[2]
        if name in ("g", "pc", "mrk"):
            yield from _text(child)
        elif name in ("x", "ph"):
            yield f"{{{child.get('id', '')}}}"
        yield child.tail or ""
