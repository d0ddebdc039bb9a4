"""Translates the string values of a JSON file. Keys, numbers and layout stay byte for byte."""

import json
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass

from tfaf.text.readers.lines import SURROGATE
from tfaf.translation.documents.machine_values import is_machine_value
from tfaf.translation.documents.parts import spelled
from tfaf.translation.documents.request import Request
from tfaf.translation.documents.strings import String, translate_strings

logger = logging.getLogger(__name__)

_STRING = re.compile(r'("(?:[^"\\]++|\\.)*+")')


@dataclass
class _Container:
    """Tracks an object or an array, and the member of it that is being read."""

    path: str  # Its own dotted key, with a last dot.
    name: str  # The member's key. An array's members take the array's.
    index: int | None
    is_skipped: bool

    @property
    def key(self) -> str:
        return self.path + (self.name if self.index is None else str(self.index))


def translate_text(text: str, request: Request) -> str:
    try:
        content = json.loads(text, parse_int=str)
    except (ValueError, RecursionError) as error:
        raise request.error("JSON", error) from None
    pieces = _STRING.split(text)  # In valid JSON, every second piece is a string.
    strings = dict(_strings(pieces, request))
    outcomes = translate_strings(list(strings.values()), request)
    for (place, string), outcome in zip(strings.items(), outcomes, strict=True):
        if outcome.parts != string.parts:
            translation = spelled(outcome.parts)
            needs_escapes = bool(SURROGATE.search(translation))
            pieces[place] = json.dumps(translation, ensure_ascii=needs_escapes)
    if isinstance(content, dict) and (locale := content.get("@@locale")):
        if request.target_language and isinstance(locale, str):
            place = next(n for n, e in enumerate(pieces) if n % 2 and json.loads(e) == "@@locale")
            pieces[place + 2] = json.dumps(request.target_language.replace("-", "_"))
        else:
            logger.warning(f"@@locale is still {locale}; give --target_language")
    return "".join(pieces)


def _strings(pieces: list[str], request: Request) -> Iterator[tuple[int, String]]:
    """Yields each value that people read, with its place among the pieces."""

    def is_skipped(holder: _Container) -> bool:
        """Says whether a member stays. A key that starts with `@` holds metadata, as in ARB."""
        is_metadata = holder.name.startswith("@")
        return holder.is_skipped or is_metadata or request.skips(holder.name, holder.key)

    opened = [_Container("", "", None, False)]
    for place, piece in enumerate(pieces):
        if place % 2 == 0:
            for sign in re.findall(r"[][{},]", piece):
                holder = opened[-1]
                if sign in "[{":
                    path = f"{holder.key}." if opened[1:] else ""
                    index = 0 if sign == "[" else None
                    opened.append(_Container(path, holder.name, index, is_skipped(holder)))
                elif sign in "]}":
                    opened.pop()
                elif holder.index is not None:
                    holder.index += 1
            continue
        holder, value = opened[-1], json.loads(piece)
        if pieces[place + 1].lstrip().startswith(":"):
            holder.name = value
        elif not is_skipped(holder) and not is_machine_value(holder.name, value):
            yield place, String.plain(f"key {holder.key}", value)
