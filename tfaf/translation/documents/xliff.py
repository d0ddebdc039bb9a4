"""Fills the missing targets of XLIFF 1.2 and 2, and marks them for review."""

import html
import logging
import re
from collections.abc import Iterator, Sequence
from typing import Any

from lxml import etree

from tfaf.text.readers.archives import open_bytes
from tfaf.translation.documents.parts import Part, merged
from tfaf.translation.documents.request import Request, Segment
from tfaf.translation.documents.segments import LOST_TAGS, Outcome
from tfaf.translation.documents.strings import String, translate_strings

logger = logging.getLogger(__name__)

_OPENERS, _CLOSERS = {"bpt", "bx", "sc", "sm"}, {"ept", "ex", "ec", "em"}
_UNTRANSLATED = {"new", "needs-translation", "initial"}
_FINISHED = {"final", "signed-off", "reviewed"}
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_NAMESPACE = re.compile(r' xmlns(:\w+)?="[^"]*"')  # lxml repeats it in each inline element.
_MARKUP = "markup"  # The key of a part that is XML already, unless it has a key as one of a pair.


def translate_file(request: Request) -> str:
    root = _parse(request)
    is_first_version = not root.get("version", "1").startswith("2")
    strings: dict[Any, String] = {}  # By the element that holds each, in a new target.
    holders: dict[Any, list[Any]] = {}  # By their segment, or their unit in the first version.
    kept: set[str] = set()
    for segment in list(root.iter("{*}trans-unit" if is_first_version else "{*}segment")):
        unit = segment if is_first_version else segment.getparent()
        names = unit.get("id"), unit.get("resname"), unit.get("name")
        if _needs_target(segment) and not request.skips(*names):
            holders[segment] = _holders(_new_target(segment))
            for holder in holders[segment]:
                strings[holder] = String(f"unit {unit.get('id')}", _parts(holder, set(kept)))
        for marker in segment.iterfind("{*}source//*"):
            _follow_marker(marker, kept)
    tidy = request.rewording(lambda text: _NAMESPACE.sub("", text))
    outcomes = dict(zip(strings, translate_strings(list(strings.values()), tidy), strict=True))
    for holder, outcome in outcomes.items():
        if outcome.parts != strings[holder].parts:
            try:
                _set_content(holder, _markup(outcome.parts))
            except etree.XMLSyntaxError:  # Codes that overlap an element have changed their order.
                outcomes[holder] = Outcome(list(strings[holder].parts), [LOST_TAGS])
                tidy.report(Segment(strings[holder].where, strings[holder].parts), outcomes[holder])
    for segment, own in holders.items():
        _mark_for_review(segment, [outcomes[holder] for holder in own], is_first_version)
    for element in root.iter("{*}file") if is_first_version else [root]:
        name = "target-language" if is_first_version else "trgLang"
        if request.target_language and not element.get(name):
            element.set(name, request.target_language.replace("_", "-"))
    if holders and not (is_first_version or root.get("trgLang")):
        logger.warning("XLIFF 2 needs trgLang, which the file lacks; give --target_language")
    content = etree.tostring(root.getroottree(), encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{content}\n'


def _parse(request: Request) -> Any:
    """Parses the file in the encoding that it states, and fetches nothing outside it."""
    with open_bytes(request.path) as file:
        content = file.read()
    try:
        parser = etree.XMLParser(resolve_entities="internal", strip_cdata=False)
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        raise request.error("XML", " ".join(error.msg.split())) from None
    if _name(root) != "xliff":
        raise request.error("XLIFF", f"its root is <{_name(root)}>, and not <xliff>")
    return root


def _needs_target(segment: Any) -> bool:
    """Says whether a target is missing, empty, or a copy of the source that a tool made."""
    source, target = segment.find("{*}source"), segment.find("{*}target")
    if source is None or not _holders(source):
        return False
    state = segment.get("state") if target is None else target.get("state", segment.get("state"))
    if state in _FINISHED or segment.get("approved") == "yes":
        return False
    original = "".join(source.itertext()).split()
    if target is None or not (present := "".join(target.itertext()).split()):
        return bool(original)
    return present == original and state in _UNTRANSLATED


def _holders(content: Any) -> list[Any]:
    """Returns the elements of a source or a target whose content is translated."""
    if _inherited(content, "translate") == "no":
        allowed = content.findall(".//{*}mrk[@translate='yes']")
        return [own for own in allowed if _inherited(own.getparent(), "translate") == "no"]
    # A tool that has split a unit into sentences marks each of them.
    return content.findall(".//{*}mrk[@mtype='seg']") or [content]


def _inherited(element: Any, name: str) -> str | None:
    values = (own.get(name) for own in (element, *element.iterancestors()))
    return next(filter(None, values), None)


def _new_target(segment: Any) -> Any:
    """Returns the segment's target, with a copy of the source's content."""
    source = [*segment.findall("{*}source"), *segment.findall("{*}seg-source")][-1]
    if (target := segment.find("{*}target")) is None:
        target = _new_element(source, "target")
        _add_after(source, target)
    if source.get(_SPACE):
        target.set(_SPACE, source.get(_SPACE))
    inner = "".join(etree.tostring(child, encoding="unicode") for child in source)
    _set_content(target, _escaped(source.text or "") + inner)
    return target


def _mark_for_review(segment: Any, outcomes: Sequence[Outcome], is_first_version: bool) -> None:
    """Sets the state, and adds a note for each warning."""
    target, unit = segment.find("{*}target"), segment.getparent()
    is_complete = all(outcome.is_complete for outcome in outcomes)
    if is_first_version:
        target.set("state", "needs-review-translation" if is_complete else "needs-translation")
    elif is_complete:
        segment.attrib.update({"state": "translated", "subState": "tfaf:review"})
    else:
        segment.set("state", "initial")
    for kind, message in dict.fromkeys(warning for own in outcomes for warning in own.warnings):
        note = _new_element(segment, "note")
        note.text = f"{kind}: {' '.join(message.split())}"
        note.set("from" if is_first_version else "category", "tfaf")
        if is_first_version:
            _add_after(segment[-1], note)
            continue
        # The schema has a unit's notes before all its other elements, except those of modules.
        namespace = unit.tag.removesuffix("unit")
        notes = next(unit.iterchildren(f"{namespace or '{}'}*"))
        if _name(notes) != "notes":
            notes.addprevious(notes := _new_element(unit, "notes"))
        notes.append(note)


def _parts(holder: Any, kept: set[str]) -> list[Part]:
    """Reads an element's content. `kept` has the open markers that forbid translation."""
    parts: list[Part] = []
    hidden: list[Part] = []
    was_kept = bool(kept)
    for part, marker in _pieces(holder):
        is_kept = bool(kept)
        if marker is not None:
            _follow_marker(marker, kept)
        (hidden if is_kept or kept else parts).append(part)
        if hidden and not kept:
            parts.append(Part("fixed" if was_kept else "word", _markup(hidden), _MARKUP))
            hidden, was_kept = [], False
    return merged([*parts, *([Part("fixed", _markup(hidden), _MARKUP)] if hidden else [])])


def _follow_marker(element: Any, kept: set[str]) -> None:
    if _name(element) == "sm" and element.get("translate") == "no":
        kept.add(element.get("id"))
    elif _name(element) == "em":
        kept.discard(element.get("startRef"))


def _pieces(element: Any) -> Iterator[tuple[Part, Any]]:
    """Yields each part, with its element if that may be a marker."""
    # A line break is only layout, unless the file says that spaces count.
    is_preserved = _inherited(element, _SPACE) == "preserve"

    def text(content: str | None) -> tuple[Part, None]:
        spaced = content or ""
        return Part("text", spaced if is_preserved else re.sub(r"[ \t\r\n]+", " ", spaced)), None

    yield text(element.text)
    for child in element:
        name, whole = _name(child), etree.tostring(child, encoding="unicode", with_tail=False)
        key = child.get("startRef") or child.get("rid") or child.get("id") or _MARKUP
        is_kept = child.get("translate") == "no" or child.get("mtype") == "protected"
        if name in ("g", "pc", "mrk") and not is_kept and (child.text or len(child)):
            yield Part("open", whole[: whole.index(">") + 1], child), None
            yield from _pieces(child)
            yield Part("close", whole[whole.rindex("<") :], child), None
        elif name in _OPENERS | _CLOSERS:
            yield Part("open" if name in _OPENERS else "close", whole, key), child
        elif child.get("ctype") == "lb" or child.get("subType") == "xlf:lb":
            yield Part("break", whole, _MARKUP), None
        else:
            is_word = name in ("x", "ph", "mrk", "cp")
            yield Part("word" if is_word else "point", whole, _MARKUP), None
        yield text(child.tail)


def _markup(parts: Sequence[Part]) -> str:
    return "".join(_escaped(part.content) if part.key is None else part.content for part in parts)


def _escaped(text: str) -> str:
    return html.escape(text, quote=False).replace("\r", "&#13;")


def _set_content(element: Any, markup: str) -> None:
    parsed = etree.fromstring(f"<content>{markup}</content>")
    element.text, element[:] = parsed.text, list(parsed)


def _new_element(relative: Any, name: str) -> Any:
    return relative.makeelement(relative.tag.removesuffix(_name(relative)) + name)


def _add_after(sibling: Any, element: Any) -> None:
    """Gives the new element its sibling's indentation."""
    previous, tail = sibling.getprevious(), sibling.tail
    sibling.addnext(element)
    sibling.tail = sibling.getparent().text if previous is None else previous.tail
    element.tail = tail


def _name(element: Any) -> str:
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""
