"""Fills the empty entries of a gettext catalogue. Every other line stays byte for byte."""

import logging
import re
from collections.abc import Iterator, Sequence
from typing import Any

import polib

from tfaf.text.readers.catalogues import PluralRule, parse_catalogue, plural_rule
from tfaf.text.readers.languages import language_by_code
from tfaf.text.readers.lines import HIDDEN_BACKSLASH
from tfaf.translation.documents.directives import Syntax, syntax_of
from tfaf.translation.documents.parts import spelled
from tfaf.translation.documents.plurals import plural_forms_of
from tfaf.translation.documents.request import Request
from tfaf.translation.documents.segments import Outcome
from tfaf.translation.documents.strings import String, translate_strings

logger = logging.getLogger(__name__)

DECLARED_ENCODING = re.compile(rb'(?m)^"Content-Type:[^"\n]*charset=(?!CHARSET|ASCII)([\w-]+)')
_STRINGS = r'[ \t]*".*(?:\s*\n[ \t]*".*)*'
_HEADER = re.compile(
    rf'^(?P<context>msgctxt{_STRINGS}\s*)?msgid\s*""\s*(?P<text>msgstr{_STRINGS})', re.M
)
_FORM = rf"msgstr(?:\[\d\])?{_STRINGS}"
_TRANSLATIONS = re.compile(rf"^[ \t]*{_FORM}(?:\s*{_FORM})*", re.M)
_NOTE = "# tfaf: "
_CREDITS = ("translator-credits", "translator_credits")  # The translators write their names there.
_ENGLISH_FORMS = "nplurals=2; plural=(n != 1);"
_FEW_NUMBERS = 5  # As for msgfmt, a form for fewer numbers than this need not show the number.


def translate_text(text: str, request: Request) -> str:
    catalogue = parse_catalogue(text, request.path)
    fields = _new_fields(catalogue, request)
    rule = plural_rule((catalogue.metadata | fields).get("Plural-Forms", ""))
    lines = text.split("\n")
    starts = [max(entry.linenum - 1, 0) for entry in catalogue]
    ends = [*starts[1:], len(lines)][: len(starts)]
    blocks = ["\n".join(lines[start:end]) for start, end in zip(starts, ends, strict=True)]
    gaps = [
        dict(_gaps(entry, start + _msgid_line(block), rule, request))
        for entry, start, block in zip(catalogue, starts, blocks, strict=True)
    ]
    strings = list(dict.fromkeys(gap for own in gaps for gap in own.values()))
    shown = request.rewording(lambda own: own.replace(HIDDEN_BACKSLASH, "\\"))
    outcomes = translate_strings([String.plain(*gap) for gap in strings], shown)
    translated = dict(zip(strings, outcomes, strict=True))
    for place, (entry, own) in enumerate(zip(catalogue, gaps, strict=True)):
        if own:
            forms = {form: translated[gap] for form, gap in own.items()}
            blocks[place] = _filled(blocks[place], entry, forms)
    above = lines[: starts[0]] if starts else lines
    return _with_header("\n".join([*above, *blocks]), catalogue.metadata, fields)


def _new_fields(catalogue: Any, request: Request) -> dict[str, str]:
    """Returns what the header must say. A catalogue with no translation yet is a template."""
    fields = {"Content-Type": "text/plain; charset=UTF-8"}
    entries = [entry for entry in catalogue if not entry.obsolete]
    is_template = not any(entry.msgstr or any(entry.msgstr_plural.values()) for entry in entries)
    stated, wanted = catalogue.metadata.get("Language", ""), request.target_language
    own, asked = language_by_code(stated), language_by_code(wanted)
    is_other = bool(own and asked and own.code != asked.code)
    if wanted and (not stated or (is_other and is_template)):
        fields["Language"] = wanted.replace("-", "_")
    elif is_other:
        logger.warning(f"the catalogue's language is {stated}, but its new entries are in {wanted}")
    stated_forms = catalogue.metadata.get("Plural-Forms", "")
    is_valid = plural_rule(stated_forms) is not None
    if not is_valid or (is_template and "Language" in fields):
        has_plurals = any(entry.msgid_plural for entry in entries)
        if forms := plural_forms_of(fields.get("Language", stated)):
            fields |= {"Plural-Forms": forms} if has_plurals or stated_forms else {}
        elif has_plurals and not is_valid:
            logger.warning("the plural forms are English ones; give a known --target_language")
            fields["Plural-Forms"] = _ENGLISH_FORMS
    return fields


def _msgid_line(block: str) -> int:
    found = re.search(r"^[ \t]*msgid\b", block, re.M)
    return block.count("\n", 0, found.start() if found else 0) + 1


def _gaps(
    entry: Any, line: int, rule: PluralRule | None, request: Request
) -> Iterator[tuple[int | None, tuple[str, str, Syntax | None]]]:
    """Yields each missing translation's plural form, if it has one, and its source."""
    if entry.obsolete or entry.msgid in ("", *_CREDITS) or request.skips(entry.msgctxt):
        return
    where, syntax = f"line {line}", syntax_of(entry.flags)
    if not (entry.msgid_plural and rule):
        if not entry.msgstr:
            yield None, (where, entry.msgid, syntax)
        return
    singular = rule.form_for(1) if rule.forms > 1 and _singular_fits(entry, rule, syntax) else None
    for form in range(rule.forms):
        if not entry.msgstr_plural.get(form):
            yield form, (where, entry.msgid if form == singular else entry.msgid_plural, syntax)


def _singular_fits(entry: Any, rule: PluralRule, syntax: Syntax | None) -> bool:
    """Says whether the singular can be the form for 1. In Russian, 21 takes that form too."""
    if syntax is None:
        return True
    one, several = (sorted(syntax.directives(own)) for own in (entry.msgid, entry.msgid_plural))
    numbers = sum(rule.form_for(number) == rule.form_for(1) for number in range(200))
    return one == several or (numbers < _FEW_NUMBERS and set(one) <= set(several))


def _filled(block: str, entry: Any, forms: dict[int | None, Outcome]) -> str:
    """Writes an entry's translations, its notes and its flag. A failed entry gets only notes."""
    found = _TRANSLATIONS.search(block)
    assert found
    head, translations = block[: found.start()], found[0]
    if all(outcome.is_complete for outcome in forms.values()):
        texts = {form: text for form, text in entry.msgstr_plural.items() if text}
        texts |= {form: spelled(outcome.parts) for form, outcome in forms.items()}
        names = {form: "msgstr" if form is None else f"msgstr[{form}]" for form in texts}
        translations = "\n".join(_field(names[form], texts[form]) for form in sorted(texts))
        if not entry.fuzzy:
            head, count = re.subn(r"^#,", "#, fuzzy,", head, count=1, flags=re.M)
            head = head if count else _inserted(head, r"#\||msg", ["#, fuzzy"])
    head = re.sub(rf"^{_NOTE}.*\n", "", head, flags=re.M)
    warnings = dict.fromkeys(warning for outcome in forms.values() for warning in outcome.warnings)
    notes = [f"{_NOTE}{kind}: {' '.join(message.split())}" for kind, message in warnings]
    return _inserted(head, r"#[.:,|]|msg", notes) + translations + block[found.end() :]


def _inserted(head: str, before: str, lines: Sequence[str]) -> str:
    added = "".join(f"{line}\n" for line in lines)
    return re.sub(rf"^(?=[ \t]*(?:{before}))", lambda _: added, head, count=1, flags=re.M)


def _field(name: str, text: str) -> str:
    lines = re.findall(r".*\n|.+", text)
    lines = lines if len(lines) == 1 else ["", *lines]
    quoted = (f'"{polib.escape(line)}"'.replace(HIDDEN_BACKSLASH, "\\") for line in lines)
    return f"{name} " + "\n".join(quoted)


def _with_header(text: str, stated: dict[str, str], fields: dict[str, str]) -> str:
    if all(stated.get(name, "").lower() == value.lower() for name, value in fields.items()):
        return text
    header = _field("msgstr", "".join(f"{n}: {value}\n" for n, value in (stated | fields).items()))
    if found := next((own for own in _HEADER.finditer(text) if not own["context"]), None):
        return text[: found.start("text")] + header + text[found.end("text") :]
    return f'msgid ""\n{header}\n\n{text}'
