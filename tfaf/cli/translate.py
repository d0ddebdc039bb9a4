"""Translate text, line by line."""

import itertools
import json
import sys
from pathlib import Path

from absl import flags
from tqdm import tqdm

from tfaf.cli import common
from tfaf.text.reading import STANDARD_INPUT, read_sentences


def define_flags(values: flags.FlagValues) -> None:
    common.define_model_flags(values)
    common.define_text(values, "input", "The text to translate; - is standard input.", "-")
    common.define_text(values, "output", "Where to write; - is standard output.", "-")
    flags.DEFINE_enum("format", "text", ["text", "jsonl"], "jsonl adds source and scores.", values)
    common.define_search_flags(values)


def run(values: flags.FlagValues) -> None:
    options, path = common.search_options(values), Path(values.input)
    lines, sources = itertools.tee(read_sentences(path, common.chosen_encoding(values)))
    translator = common.load_translator(values, options)
    typed = path == STANDARD_INPUT and sys.stdin.isatty()
    if typed:
        print("Type a sentence and press Enter. Ctrl-D ends.", file=sys.stderr)
    window = 1 if typed or values.batch_size == 1 else None
    found = translator.search(lines, values.batch_size, window, **options)
    with common.output_file(values.output) as output:
        no_bar = True if typed or output.isatty() else None
        for hypotheses, source in zip(
            tqdm(found, unit=" lines", disable=no_bar), sources, strict=True
        ):
            if values.format == "jsonl":
                scored = [{"text": each.text, "score": round(each.score, 6)} for each in hypotheses]
                rows = [json.dumps({"source": source, "hypotheses": scored}, ensure_ascii=False)]
            else:  # The same number of lines for each input, so that they can be paired.
                rows = [each.text for each in hypotheses]
                rows += [""] * ((values.n_best or 1) - len(rows))
            print(*rows, sep="\n", file=output, flush=True)
