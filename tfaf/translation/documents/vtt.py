"""Finds the cues of WebVTT. Notes, styles, identifiers and settings stay as they are."""

import html
import re

from tfaf.translation.documents.edits import Edit, edited
from tfaf.translation.documents.request import Request
from tfaf.translation.documents.subtitles import Cue, Escaping, cue_edits

# The standard allows an arrow only in a line of times, and a cue's text ends at an empty line.
_CUE = re.compile(r"^(?P<times>(?=.*-->).*)(?P<text>(?:\n(?!.*-->).+)*+)", re.MULTILINE)
_LANGUAGE = re.compile(r"WEBVTT.*\n(?:(?!.*-->).+\n)*?Language: *(\S+)")
_ESCAPING = Escaping(html.unescape, lambda text: html.escape(text, quote=False))


def translate_text(text: str, request: Request) -> str:
    if not text.lstrip().startswith("WEBVTT"):
        raise request.error("WebVTT", "its first line is not WEBVTT")
    cues = [
        Cue(str(number), found["times"], found.start("text") + 1, found["text"][1:])
        for number, found in enumerate(_CUE.finditer(text), 1)
    ]
    edits = list(cue_edits(cues, _ESCAPING, request))
    if request.target_language and (language := _LANGUAGE.match(text)):
        edits.append(Edit(*language.span(1), request.target_language))
    return edited(text, edits)
