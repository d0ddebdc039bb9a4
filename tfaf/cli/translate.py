"""Translate lines of text, or a document."""

import contextlib
import functools
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from absl import flags
from tqdm import tqdm

from tfaf.cli import common
from tfaf.cli.report import report_file
from tfaf.cli.resuming import Journal, journal_for
from tfaf.errors import UserError
from tfaf.text.readers.languages import languages_of
from tfaf.text.readers.lines import STANDARD_INPUT, clean, read_typed_lines
from tfaf.translation.documents.formats import FORMATS, check_is_text, format_of, translate_document
from tfaf.translation.documents.request import Request, Review
from tfaf.translation.documents.segments import NOT_TRANSLATED, Translation
from tfaf.translation.engines.lines import WINDOW_BATCHES
from tfaf.translation.engines.results import LineResult, LineWarning, json_row
from tfaf.translation.line_warnings import WarningLog
from tfaf.translation.resources import kept_patterns
from tfaf.translation.translator import Translator

_OPTIONS = {
    "skip_keys": "A regular expression for keys whose text stays.",
    "report": "Where to list what needs review: .tsv, .csv or .jsonl.",
}
_DETAILS = {
    "token_scores": "With jsonl, give the tokens and their log-probabilities.",
    "alignments": "With jsonl, give word alignments in Pharaoh's format.",
}
_KEYED_FORMATS = ("json", "po", "xliff")


def define_flags(values: flags.FlagValues) -> None:
    common.define_model_flags(values)
    common.define_text(values, "input", "The text to translate; - is standard input.", "-")
    common.define_text(values, "output", "Where to write; - is standard output.", "-")
    text = "By default the input's ending decides."
    flags.DEFINE_enum("input_format", None, ["text", *FORMATS], text, values)
    for name, text in _OPTIONS.items():
        common.define_text(values, name, text)
    text = "jsonl adds source, scores and warnings."
    flags.DEFINE_enum("format", "text", ["text", "jsonl"], text, values)
    for name, text in _DETAILS.items():
        flags.DEFINE_boolean(name, False, text, values)
    common.define_translation_flags(values)


def run(values: flags.FlagValues) -> None:
    kind = values.input_format or format_of(Path(values.input)) or "text"
    _check_flags(values, kind)
    arguments = common.translation_arguments(values, common.chosen_model(values))
    with contextlib.ExitStack() as outer, contextlib.ExitStack() as inner:
        output = inner.enter_context(common.output_file(values.output))
        report = inner.enter_context(report_file(values.report))
        # The journal lies in the output's folder, and goes only after the output is in place.
        job = _Job(values, arguments, outer.enter_context(journal_for(values)), report)
        if kind == "text":
            job.translate_lines(output)
        else:
            output.write(job.translated_document(kind))


def _check_flags(values: flags.FlagValues, kind: str) -> None:
    details = [name for name in _DETAILS if values[name].value]
    if details and values.format != "jsonl":
        raise UserError(f"plain text has no place for --{min(details)}; add --format=jsonl")
    if values.report == values.output == "-":
        raise UserError("--report and --output are both standard output; name a file for one")
    if values.skip_keys and kind not in _KEYED_FORMATS:
        raise UserError(f"{kind} files have no keys; drop --skip_keys")
    for flag, given in {
        "--format=jsonl": values.format == "jsonl",
        "--n_best": (values.n_best or 1) > 1,
        "--noprotect": values.protect is False,
    }.items():
        if given and kind != "text":
            raise UserError(f"{flag} is not for {kind} files; drop it, or add --input_format=text")


class _Job:
    """Runs the command once, and parses a document before the wait for the model."""

    def __init__(
        self,
        values: flags.FlagValues,
        arguments: dict[str, Any],
        journal: Journal,
        report: Callable[[Review], None],
    ) -> None:
        self._values, self._arguments = values, arguments
        self._journal, self._report = journal, report
        self._path = Path(values.input)

    def translate_lines(self, output: IO[str]) -> None:
        values, as_json = self._values, self._values.format == "jsonl"
        details: dict[str, Any] = {name: values[name].value for name in _DETAILS}
        lines, sources = itertools.tee(self._lines())
        log = WarningLog(self._translator.vocabularies.source)
        typed = self._path == STANDARD_INPUT and sys.stdin.isatty()
        if typed:
            print("Type a sentence and press Enter. Ctrl-D ends.", file=sys.stderr)
        results = self._results(lines, typed, flag_long_lines=as_json, **details)
        progress = tqdm(
            log.passing(results), unit=" lines", disable=True if typed or output.isatty() else None
        )
        token_name = self._translator.vocabularies.target.tokens.__getitem__
        for number, (result, source) in enumerate(zip(progress, sources, strict=True), 1):
            if as_json:
                rows = [json_row(clean(source), result, token_name, **details)]
            else:  # The same number of lines for each input, so that they can be paired.
                rows = [each.text for each in result.hypotheses]
                rows += [""] * ((values.n_best or 1) - len(rows))
            print(*rows, sep="\n", file=output, flush=True)
            if (best := _best(result, source)).warnings:
                self._report(Review(f"line {number}", source, *best))
        if not as_json:
            log.log_counts()

    def translated_document(self, kind: str) -> str:
        values, reviews = self._values, list[Review]()
        settings = common.chosen_model(values).config.text
        languages = languages_of(settings, values.source_language, values.target_language)
        memory = self._arguments["memory"]
        request = Request(
            self._path,
            self._translate_segments,
            encoding=common.chosen_encoding(values) if values["encoding"].present else None,
            source_language=languages.source,
            target_language=languages.standard().target,
            spelling=self._translator.vocabularies.in_languages(languages).source.spelling,
            skip_keys=_pattern(values.skip_keys) if values.skip_keys else None,
            keep=kept_patterns(values.keep),
            remembered=memory.find if memory else lambda source: None,
            on_review=reviews.append,
        )
        document = translate_document(request, kind)
        if reviews:
            log = WarningLog(self._translator.vocabularies.source, "segment")
            for review in reviews:
                log.add(review.where, review.warnings)
                self._report(review)
            log.log_counts()
        return document

    @functools.cached_property
    def _translator(self) -> Translator:
        options = common.search_options(self._values)
        return common.load_translator(self._values, options, needs_network=False)

    def _lines(self) -> Iterator[str]:
        lines = read_typed_lines(self._path, common.chosen_encoding(self._values))
        for number, line in enumerate(lines):
            if number == 0 and not self._values.input_format:
                check_is_text(self._path, line)
            yield line

    def _translate_segments(self, lines: list[str], escaped: bool) -> list[Translation]:
        results = self._results(lines, escaped=escaped, flag_long_lines=True)
        progress = tqdm(results, total=len(lines), unit=" segments", disable=None)
        return list(map(_best, progress, lines))

    def _results(
        self, lines: Iterable[str], typed: bool = False, **options: Any
    ) -> Iterator[LineResult]:
        batch_size = self._values.batch_size or self._translator.engine.batch_size
        window = 1 if typed or batch_size == 1 else WINDOW_BATCHES * batch_size

        def search(rest: Iterable[str], first_line: int) -> Iterator[LineResult]:
            return self._translator.search_in_detail(
                rest, window=window, first_line=first_line, **options, **self._arguments
            )

        return self._journal.results(search, lines, window)


def _best(result: LineResult, source: str) -> Translation:
    if result.error:
        return Translation(source, [LineWarning(NOT_TRANSLATED, f"it is {result.error}")])
    return Translation(result.hypotheses[0].text, result.hypotheses[0].warnings)


def _pattern(skip_keys: str) -> re.Pattern[str]:
    try:
        return re.compile(skip_keys)
    except re.error as error:
        raise UserError(f"--skip_keys={skip_keys} is no regular expression: {error}") from None
