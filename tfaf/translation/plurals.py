"""Translates the messages inside ICU plurals and selects, each as a line of its own."""

import re
from collections.abc import Callable, Sequence

from tfaf.text.markup.spans import icu_branches
from tfaf.translation.parts import Part

_COUNT = re.compile(r"""(?<![\w/"'&=])#""")  # In a plural, it stands for the number.
_SINGULAR = re.compile(r"(?:\bone|=1)\s*\{\s*$")
_MANY, _PLACEHOLDER = "23", "{#}"


def translate_plurals(parts: Sequence[Part], translate: Callable[[list[str]], list[str]]) -> None:
    """Replaces each such placeholder of `parts` by its translation.

    A model reads `#` as a number, so that the words around it agree. If the number is not written
    back as it was, the next stand-in is tried. The last is a placeholder, which cannot be lost.
    """
    branches = [
        (part.placeholders, index, start, end)
        for part in parts
        for index, placeholder in enumerate(part.placeholders)
        for start, end in reversed(icu_branches(placeholder.text))
    ]
    messages = [owner[index].text[start:end] for owner, index, start, end in branches]
    waiting = {
        row: _stand_ins(messages[row], owner[index].text[:start])
        for row, (owner, index, start, _) in enumerate(branches)
    }
    while waiting:
        tried = {row: stand_ins.pop(0) for row, stand_ins in waiting.items()}
        texts = translate([_COUNT.sub(own, messages[row]) for row, own in tried.items()])
        for (row, own), text in zip(tried.items(), texts, strict=True):
            stand_in = rf"(?<!\w){re.escape(own)}(?!\w)" if own.isdigit() else r"\{#\}"
            text = re.sub(stand_in, "#", text)
            if text and all(text.count(sign) == messages[row].count(sign) for sign in "{}#"):
                messages[row], waiting[row] = text, []
        waiting = {row: stand_ins for row, stand_ins in waiting.items() if stand_ins}
    for (owner, index, start, end), text in zip(branches, messages, strict=True):
        old = owner[index].text
        owner[index] = owner[index]._replace(text=old[:start] + text + old[end:])


def _stand_ins(message: str, before: str) -> list[str]:
    numbers = ["1", _MANY] if _SINGULAR.search(before) else [_MANY]
    if not _COUNT.search(message) or "{" in message.replace("{", "", 1):  # It may nest a plural.
        numbers = []
    return [*(number for number in numbers if number not in message), _PLACEHOLDER]
