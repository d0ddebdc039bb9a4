"""Chooses the module that translates a file. Each imports its own library when it is used."""

import importlib
import re
from pathlib import Path

from tfaf.errors import UserError, needing_extra
from tfaf.text.readers.archives import display_name, unpacked_name
from tfaf.text.readers.lines import TEST_SET_ENDINGS, is_test_set, read_text
from tfaf.translation.documents.request import Request

_ENDINGS = {
    "html": (".html", ".htm", ".xhtml"),
    "markdown": (".md", ".markdown"),
    "xliff": (".xlf", ".xliff"),
    "po": (".po", ".pot"),
    "srt": (".srt",),
    "vtt": (".vtt",),
    "json": (".json", ".arb"),
}
FORMATS = tuple(_ENDINGS)

_TO_PO = "convert it to PO with {} of the Translate Toolkit, and back afterwards".format
_TO_XLIFF = "export it as XLIFF from the tool that made it, and import that afterwards"
_AS_TEXT = "add --input_format=text to translate each of its lines whole"
# The endings, what such a file is, and the way round.
_REFUSED = (
    (
        ".csv .tsv .tab .xls .xlsx .ods .parquet",
        "a table",
        "save the column to translate as a text file",
    ),
    (".jsonl .ndjson", "JSON Lines", "make it one JSON array, as with jq -s"),
    (".json5 .jsonc", "JSON with comments", "save it as plain JSON"),
    (".yaml .yml", "YAML", _TO_PO("yaml2po")),
    (".toml", "TOML", _TO_PO("toml2po")),
    (".ini", "an INI file", _TO_PO("ini2po")),
    (".properties .strings", "a file of keys and strings", _TO_PO("prop2po")),
    (".resx .resw", "a .NET resource file", _TO_PO("resx2po")),
    (".rc", "a Windows resource script", _TO_PO("rc2po")),
    (".ts", "a Qt catalogue or a program", "convert a catalogue to PO with Qt's lconvert"),
    (".mo", "a compiled catalogue", "translate the PO file that it was made from"),
    (".xcstrings .stringsdict .plist .ftl", "a file of an app's strings", _TO_XLIFF),
    (".sdlxliff .mqxliff .mxliff", "a tool's own XLIFF", "add --input_format=xliff"),
    (".tmx .tbx", "a translation memory or a term base", "save its source texts as a text file"),
    (".ass .ssa .sub .sbv .ttml .dfxp", "a file of subtitles", "convert it to SRT or WebVTT"),
    (".docx .odt .rtf .epub .pptx .ipynb", "a document", "convert it to Markdown with pandoc"),
    (".rst .tex .org", "a marked-up document", "convert it to Markdown with pandoc"),
    (".doc .ppt .odp .pdf .adoc .mdx", "a document", "save it as HTML or Markdown"),
    (".php .erb .vue .jinja .j2 .twig .hbs", "a template", "add --input_format=html if it is HTML"),
    (".js .jsx .tsx .py .css", "a program's code", "extract its strings to PO or JSON"),
    (".svg .dita .xaml", "XML", "convert it to PO with itstool, and back afterwards"),
)
_REFUSALS = {ending: rest for endings, *rest in _REFUSED for ending in endings.split()}
_XML = "XML", f"for Android's strings, {_TO_PO('android2po')}; for other XML, use itstool"
# The first lines that give a file away, whatever its name is.
_SIGNATURES = (
    (r"WEBVTT\b", "WebVTT", "add --input_format=vtt"),
    (r"(?i)<!doctype html|<html\b", "HTML", "add --input_format=html"),
    (r"<xliff\b", "XLIFF", "add --input_format=xliff"),
    (r"<\?xml\b", "XML", "add --input_format=xliff or html if it is one of those"),
    (r'msgid "', "a PO catalogue", "add --input_format=po"),
    (r'[{\[]$|\[?\{\s*"[^"]*"\s*:', "JSON", "add --input_format=json"),
    (r"%PDF-|\{\\rtf", "a document", "save it as HTML or Markdown"),
)


def format_of(path: Path) -> str | None:
    """Returns the format that a file's ending names, or None for lines of text.

    Raises:
        UserError: The ending is that of a structured file which cannot be translated.
    """
    ending = unpacked_name(path).suffix
    if ending in _REFUSALS:
        raise _refusal(path, *_REFUSALS[ending])
    if ending in TEST_SET_ENDINGS and not is_test_set(path):
        raise _refusal(path, *_XML)
    return next((name for name, endings in _ENDINGS.items() if ending in endings), None)


def check_is_text(path: Path, first_line: str) -> None:
    """Refuses to take a file for lines of text if it starts as a structured file does."""
    for signature, kind, remedy in _SIGNATURES:
        if re.match(signature, first_line.strip()):
            raise _refusal(path, kind, remedy)


def translate_document(request: Request, format: str) -> str:
    """Returns the translated file, to be written as UTF-8. It is parsed whole first."""
    with needing_extra("documents", f"{format} files need"):
        module = importlib.import_module(f"tfaf.translation.documents.{format}")
    if format == "xliff":  # Its parser reads bytes.
        return str(module.translate_file(request))
    # A BOM and CRLF are hidden from the module, and then put back.
    saved = read_text(request.path, request.encoding, getattr(module, "DECLARED_ENCODING", None))
    return saved.saved_alike(module.translate_text(saved.text, request))


def _refusal(path: Path, kind: str, remedy: str) -> UserError:
    return UserError(
        f"{display_name(path)} is {kind}, which would be ruined as plain text; {remedy}. "
        f"Or {_AS_TEXT}"
    )
