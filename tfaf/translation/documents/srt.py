"""Finds the cues of SubRip subtitles. Numbers, times and blank lines stay as they are written."""

import re

from tfaf.translation.documents.edits import edited
from tfaf.translation.documents.request import Request
from tfaf.translation.documents.subtitles import Cue, Escaping, cue_edits

# Only the arrow tells a line of times from speech. Players differ on how the times are spelled.
_HEAD = re.compile(
    r"^(?:[^\S\n]*+(?P<number>\d++)[^\S\n]*+\n\s*+)?"
    r"(?P<times>[^\S\n]*+-?\d++ ?:[\d:.,\- ]*?-[- ]*+>.*)",
    re.MULTILINE,
)


def translate_text(text: str, request: Request) -> str:
    heads = list(_HEAD.finditer(text))
    if text.strip() and not heads:
        raise request.error("SRT", "it has no times such as 00:00:01,000 --> 00:00:02,000")
    cues = []
    for count, head in enumerate(heads, 1):
        speech = text[head.end() : heads[count].start() if count < len(heads) else None]
        start = head.end() + len(speech) - len(speech.lstrip())
        cues.append(Cue(head["number"] or str(count), head["times"], start, speech.strip()))
    return edited(text, cue_edits(cues, Escaping(str, str), request))
