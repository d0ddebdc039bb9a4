"""Measure BLEU, chrF, perplexity, entropy and diversity."""

import json

from absl import flags

from tfaf.cli import common
from tfaf.config.data import Split
from tfaf.errors import UserError
from tfaf.storage.names import find_model
from tfaf.text.corpus import ParallelText, find_split

_LABELS = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "perplexity": "perplexity",
    "entropy": "entropy (nats)",
    "pairwise_bleu": "pairwise BLEU",
}


def define_flags(values: flags.FlagValues) -> None:
    common.define_model_flags(values)
    common.define_text(
        values,
        "source",
        "Give the source file. By default the run's test set, or else its dev set.",
    )
    common.define_text(
        values, "reference", "Give its translations, in the form of the training text."
    )
    common.define_text(values, "raw_reference", "Untokenised references, for BLEU and chrF.")
    flags.DEFINE_integer(
        "samples", 0, "Samples for pairwise BLEU; the paper has 5.", 0, flag_values=values
    )
    flags.DEFINE_boolean("json", False, "Print the figures as JSON.", values)
    common.define_search_flags(values)


def run(values: flags.FlagValues) -> None:
    if values.samples == 1:
        raise UserError("pairwise BLEU compares samples with each other; give --samples=2 or more")
    held_out = _text_to_score(values).held_out()
    translator = common.load_translator(values)
    from tfaf.evaluation.metrics import evaluate

    options = common.search_options(values)
    figures = evaluate(translator, held_out, values.samples, values.batch_size, **options).figures
    if values.json:
        print(json.dumps(figures))
        return
    for name, label in _LABELS.items():
        if name in figures:
            note = (
                " (on tokenised text)" if figures["tokenised"] and name in ("bleu", "chrf") else ""
            )
            print(f"{label:<16}{figures[name]:.{3 if name == 'entropy' else 2}f}{note}")
    print(f"{'signature':<16}{figures['signature']}")


def _text_to_score(values: flags.FlagValues) -> ParallelText:
    if not (values.source or values.reference or values.raw_reference):
        config = find_model(common.required(values, "model")).config
        if text := find_split(config, "test") or find_split(config, "dev"):
            return text
    files = {
        "source": common.required(values, "source"),
        "target": common.required(values, "reference"),
        "raw_reference": values.raw_reference,
    }
    return ParallelText(Split.model_validate(files), common.chosen_encoding(values))
