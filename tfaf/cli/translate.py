"""Translate lines of text, or a document."""

import itertools
import sys
from pathlib import Path
from typing import IO, Any

from absl import flags
from tqdm import tqdm

from tfaf.cli import common
from tfaf.documents.formats import FORMATS, format_of, translate_document
from tfaf.engines.results import json_row
from tfaf.errors import UserError
from tfaf.inference.doubts import WarningLog
from tfaf.inference.translator import Translator
from tfaf.readers.lines import STANDARD_INPUT, read_sentences

_DETAILS = {
    "token_scores": "With jsonl, give the tokens and their log-probabilities.",
    "alignments": "With jsonl, give word alignments in Pharaoh's format.",
}


def define_flags(values: flags.FlagValues) -> None:
    common.define_model_flags(values)
    common.define_text(values, "input", "The text to translate; - is standard input.", "-")
    common.define_text(values, "output", "Where to write; - is standard output.", "-")
    flags.DEFINE_enum(
        "input_format", None, ["text", *FORMATS], "By default the input's ending decides.", values
    )
    common.define_text(
        values, "source_language", "Whose rules find the sentences. Default: the model's, or en."
    )
    common.define_text(values, "target_language", "The code that a translated document declares.")
    flags.DEFINE_enum(
        "format", "text", ["text", "jsonl"], "jsonl adds source, scores and warnings.", values
    )
    for name, text in _DETAILS.items():
        flags.DEFINE_boolean(name, False, text, values)
    common.define_translation_flags(values)


def run(values: flags.FlagValues) -> None:
    details = {name: True for name in _DETAILS if values[name].value}
    if details and values.format != "jsonl":
        raise UserError(f"plain text has no place for --{min(details)}; add --format=jsonl")
    arguments = common.translation_arguments(values)
    kind = values.input_format or format_of(Path(values.input)) or "text"
    with common.output_file(values.output) as output:
        if kind == "text":
            _translate_lines(values, arguments, details, output)
        else:
            output.write(_translated_document(values, arguments, kind))


def _translated_document(values: flags.FlagValues, arguments: dict[str, Any], kind: str) -> str:
    for flag, given in {
        "--format=jsonl": values.format == "jsonl",
        "--n_best": (values.n_best or 1) > 1,
        "--noprotect": values.protect is False,
    }.items():
        if given:
            raise UserError(f"{flag} is not for {kind} files; drop it, or add --input_format=text")

    def translate(segments: list[str], escaped: bool) -> list[str]:
        translator = _translator(values)
        results = translator.search_in_detail(segments, escaped=escaped, **arguments)
        log = WarningLog(translator.vocabularies.source, "segment")
        progress = tqdm(log.passing(results), total=len(segments), unit=" segments", disable=None)
        texts = [each.hypotheses[0].text for each in progress]
        log.log_counts()
        return texts

    encoding = common.chosen_encoding(values)
    return translate_document(Path(values.input), kind, translate, encoding, values.target_language)


def _translate_lines(
    values: flags.FlagValues, arguments: dict[str, Any], details: dict[str, Any], output: IO[str]
) -> None:
    path, as_json = Path(values.input), values.format == "jsonl"
    lines, sources = itertools.tee(read_sentences(path, common.chosen_encoding(values)))
    translator = _translator(values)
    typed = path == STANDARD_INPUT and sys.stdin.isatty()
    if typed:
        print("Type a sentence and press Enter. Ctrl-D ends.", file=sys.stderr)
    results = translator.search_in_detail(
        lines,
        window=1 if typed or values.batch_size == 1 else None,
        flag_long_lines=as_json,
        **details,
        **arguments,
    )
    log = WarningLog(translator.vocabularies.source)
    progress = tqdm(
        log.passing(results), unit=" lines", disable=True if typed or output.isatty() else None
    )
    token_name = translator.vocabularies.target.tokens.__getitem__
    for result, source in zip(progress, sources, strict=True):
        if as_json:
            rows = [json_row(source, result, token_name, **details)]
        else:  # The same number of lines for each input, so that they can be paired.
            rows = [each.text for each in result.hypotheses]
            rows += [""] * ((values.n_best or 1) - len(rows))
        print(*rows, sep="\n", file=output, flush=True)
    if not as_json:
        log.log_counts()


def _translator(values: flags.FlagValues) -> Translator:
    return common.load_translator(values, common.search_options(values), needs_network=False)
