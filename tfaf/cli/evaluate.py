"""Measure BLEU, chrF and perplexity, and diagnose the translations."""

import functools
import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags

from tfaf.cli import common
from tfaf.config import Config, override
from tfaf.config.data import Split
from tfaf.config.search import MAX_HYPOTHESES
from tfaf.data.parallel import HeldOut, ParallelText
from tfaf.errors import UserError
from tfaf.text.readers.lines import read_sentences
from tfaf.training.planning.splits import find_split

if TYPE_CHECKING:
    from tfaf.evaluation.scores import Scores

logger = logging.getLogger(__name__)


def define_flags(values: flags.FlagValues) -> None:
    common.define_model_flags(values)
    text = "Give the source file. By default the run's test set, or else its dev set."
    common.define_text(values, "source", text)
    text = "Give its translations, in the form of the training text."
    common.define_text(values, "reference", text)
    common.define_text(values, "hypothesis", "Score this file of translations, without a model.")
    common.define_text(values, "raw_reference", "Untokenised references, for BLEU and chrF.")
    text = "Samples for pairwise BLEU; the paper has 5."
    flags.DEFINE_integer("samples", 0, text, 0, MAX_HYPOTHESES, flag_values=values)
    text = "evaluation.KEY=VALUE changes the scoring. May be repeated."
    flags.DEFINE_multi_string("set", [], text, values)
    flags.DEFINE_boolean("json", False, "Print the figures as JSON.", values)
    common.define_search_flags(values)


def run(values: flags.FlagValues) -> None:
    scores = _scores_of_file(values) if values.hypothesis else _scores_of_model(values)
    if values.json:
        print(json.dumps(scores.as_json(), allow_nan=False))
    else:
        _print(scores)


def _scores_of_file(values: flags.FlagValues) -> "Scores":
    """Scores `--hypothesis`. A model, never loaded, may supply references and scoring rules."""
    from tfaf.evaluation.bleu import Scorer
    from tfaf.evaluation.metrics import text_scores

    search_flags = (*common.search_options(values), "samples")
    if searching := [name for name in search_flags if values[name].present]:
        raise UserError(f"--hypothesis is already translated; drop --{searching[0]}")
    model = common.chosen_model(values) if values.model else None
    config = _scoring_config(model.config if model else Config(), values.set)
    read = functools.partial(_sentences, encoding=common.chosen_encoding(values))
    if values.source or (model and not values.reference):
        held_out = _text_to_score(values, config, model.path if model else None).held_out()
    else:
        references = read(common.required(values, "reference"))
        raw = read(values.raw_reference) if values.raw_reference else None
        held_out = HeldOut([], references, raw)
    translations = read(values.hypothesis)
    counts = [len(each) for each in (held_out.targets, held_out.raw_references) if each is not None]
    if set(counts) != {len(translations)} or not translations:
        raise UserError(
            f"{values.hypothesis} has {len(translations):,} lines and the references have "
            f"{counts[-1]:,}; give one translation for each"
        )
    return text_scores(Scorer(config, held_out), held_out, translations)


def _sentences(name: str, encoding: str) -> list[str]:
    return list(read_sentences(Path(name), encoding))


def _scores_of_model(values: flags.FlagValues) -> "Scores":
    if values.samples == 1:
        raise UserError("pairwise BLEU compares samples with each other; give --samples=2 or more")
    model = common.chosen_model(values)
    config = _scoring_config(model.config, values.set)
    held_out = _text_to_score(values, config, model.path).held_out()
    translator = common.load_translator(values, needs_network=values.samples > 0)
    from tfaf.evaluation.bleu import Scorer
    from tfaf.evaluation.metrics import Evaluator

    evaluation = Evaluator(translator, values.batch_size).evaluate(
        held_out, Scorer(config, held_out), values.samples, **common.search_options(values)
    )
    if evaluation.scores.perplexity is None:
        logger.warning(
            "The perplexity is not finite, so this model has diverged. "
            "Train it again with a lower train.learning_rate."
        )
    return evaluation.scores


def _print(scores: "Scores") -> None:
    from tfaf.evaluation.scores import BLEU, CHRF, LENGTH_RATIO, MEASURES

    for measure in MEASURES:
        if measure.key in scores.as_json():
            note = " (on tokenised text)" if scores.tokenised and measure in (BLEU, CHRF) else ""
            print(f"{measure.label:<16}{measure.show(measure.of(scores))}{note}")
    print(f"{'signature':<16}{scores.signature}")
    if scores.by_length:
        print(f"\n{'source length':<16}{'sentences':>9}{BLEU.label:>8}{LENGTH_RATIO.label:>14}")
    for group in scores.by_length:
        print(
            f"{group.source_length:<16}{group.sentences:>9}{BLEU.show(group.bleu):>8}"
            f"{LENGTH_RATIO.show(group.length_ratio):>14}"
        )


def _scoring_config(config: Config, assignments: list[str]) -> Config:
    for assignment in assignments:
        if not assignment.startswith("evaluation."):
            raise UserError(
                f"--set={assignment} is not about scoring; evaluate takes only evaluation.* "
                "settings, and flags for the files and the search"
            )
    return override(config, assignments)


def _text_to_score(values: flags.FlagValues, config: Config, run: Path | None) -> ParallelText:
    if run and not (values.source or values.reference or values.raw_reference):
        text = find_split(config, "test") or find_split(config, "dev", run)
        if text:
            return text
    files = {
        "source": common.required(values, "source"),
        "target": common.required(values, "reference"),
        "raw_reference": values.raw_reference,
    }
    return ParallelText(Split.model_validate(files), common.chosen_encoding(values))
