"""Measure BLEU, chrF and perplexity, and diagnose the translations."""

import functools
import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from tfaf.cli import common
from tfaf.config import Config, override
from tfaf.config.data import Split
from tfaf.config.search import MAX_HYPOTHESES
from tfaf.data.directions import turned_to
from tfaf.data.parallel import HeldOut, ParallelText
from tfaf.errors import UserError
from tfaf.storage.names import StoredModel
from tfaf.text.readers.languages import Languages, languages_of
from tfaf.text.readers.lines import read_sentences
from tfaf.text.readers.tables import is_table
from tfaf.training.planning.splits import find_split

if TYPE_CHECKING:
    from tfaf.evaluation.scores import Scores

logger = logging.getLogger(__name__)


def define_flags(values: flags.FlagValues) -> None:
    common.define_model_flags(values)
    text = "Give the source file. By default the run's test set, or else its dev set."
    common.define_text(values, "source", text)
    text = "Give its translations, or a table that has both sides, as `train` takes one."
    common.define_text(values, "reference", text)
    text = "Score this file of translations, without a model. Repeat it to test others against it."
    flags.DEFINE_multi_string("hypothesis", [], text, values)
    common.define_text(values, "raw_reference", "Untokenised references, for BLEU and chrF.")
    text = "Samples for pairwise BLEU; the paper has 5."
    flags.DEFINE_integer("samples", 0, text, 0, MAX_HYPOTHESES, flag_values=values)
    text = "evaluation.KEY=VALUE changes the scoring. May be repeated."
    flags.DEFINE_multi_string("set", [], text, values)
    flags.DEFINE_boolean("json", False, "Print the figures as JSON.", values)
    common.define_search_flags(values)


def run(values: flags.FlagValues) -> None:
    systems = _scores_of_files(values) if values.hypothesis else [(_scores_of_model(values), {})]
    if len(systems) > 1:
        rows = [
            {"hypothesis": name, **scores.as_json(), "p_values": p_values}
            for name, (scores, p_values) in zip(values.hypothesis, systems, strict=True)
        ]
        print(json.dumps(rows, allow_nan=False) if values.json else _comparison(rows))
    elif values.json:
        print(json.dumps(systems[0][0].as_json(), allow_nan=False))
    else:
        _print(systems[0][0])


def _scores_of_files(values: flags.FlagValues) -> list[tuple["Scores", dict[str, float]]]:
    """Scores each `--hypothesis`, with its p-values against the first, by metric.

    A model, never loaded, may supply references and scoring rules.
    """
    from tfaf.evaluation.bleu import Scorer
    from tfaf.evaluation.metrics import text_scores
    from tfaf.evaluation.scores import DECIDING

    search_flags = (*common.search_options(values), "samples")
    if searching := [name for name in search_flags if values[name].present]:
        raise UserError(f"--hypothesis is already translated; drop --{searching[0]}")
    model = common.chosen_model(values) if values.model else None
    config = _scoring_config(model.config if model else Config(), values.set)
    encoding = common.chosen_encoding(values)
    read = functools.partial(_sentences, encoding=encoding)
    if values.source or not values.reference or is_table(Path(values.reference), encoding):
        held_out = _text_to_score(values, config, model).held_out()
    else:
        raw = read(values.raw_reference) if values.raw_reference else None
        held_out = HeldOut([], read(values.reference), raw)
    counts = [len(each) for each in (held_out.targets, held_out.raw_references) if each is not None]
    systems = list(map(read, values.hypothesis))
    for name, translations in zip(values.hypothesis, systems, strict=True):
        if set(counts) != {len(translations)} or not translations:
            raise UserError(
                f"{name} has {len(translations):,} lines and the references have "
                f"{counts[-1]:,}; give one translation for each"
            )
    scorer = Scorer(config, held_out)
    p_values = [{m: scorer.p_value(systems[0], own, m) for m in DECIDING} for own in systems[1:]]
    scores = [text_scores(scorer, held_out, own) for own in systems]
    return list(zip(scores, [{}, *p_values], strict=True))


def _comparison(rows: list[dict[str, Any]]) -> str:
    """Returns a table of the systems' scores, each with its p-value against the first."""
    lines = [f"{'BLEU':>7}{'':11}{'chrF':>7}{'':11}{'chrF++':>7}"]
    for row in rows:
        tests = {metric: f" (p={p:.3f})" for metric, p in row["p_values"].items()}
        cells = (f"{row[m]:7.2f}{tests.get(m, ''):11}" for m in ("bleu", "chrf"))
        lines.append(f"{''.join(cells)}{row['chrf++']:7.2f}  {row['hypothesis']}")
    return "\n".join([*lines, f"signature: {rows[0]['signature']}"])


def _sentences(name: str, encoding: str) -> list[str]:
    return list(read_sentences(Path(name), encoding))


def _scores_of_model(values: flags.FlagValues) -> "Scores":
    if values.samples == 1:
        raise UserError("pairwise BLEU compares samples with each other; give --samples=2 or more")
    model = common.chosen_model(values)
    config = _scoring_config(model.config, values.set)
    held_out = _text_to_score(values, config, model).held_out()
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
    from tfaf.evaluation.scores import BLEU, CHRF, CHRF_PLUS_PLUS, LENGTH_RATIO, MEASURES

    of_text = (BLEU, CHRF, CHRF_PLUS_PLUS)
    for measure in dict.fromkeys([*of_text, *MEASURES]):
        if measure in of_text or measure.key in scores.as_json():
            note = " (on tokenised text)" if scores.tokenised and measure in of_text else ""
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


def _text_to_score(
    values: flags.FlagValues, config: Config, model: StoredModel | None
) -> ParallelText:
    is_given = values.source or values.reference or values.raw_reference
    if model and model.has_trained(config.text) and not is_given:
        text = find_split(config, "test") or find_split(config, "dev", model.path)
        if text:
            return text
    encoding, raw = common.chosen_encoding(values), values.raw_reference
    given = {name for name in (values.source, values.reference) if name}
    tables = [name for name in given if is_table(Path(name), encoding)]
    if len(tables) == 1:  # Two files that both seem to be tables have one column each.
        if len(given) > 1:
            raise UserError(f"{tables[0]} holds both sides; give it alone, as --reference")
        table = Split.model_validate({"file": tables[0], "raw_reference": raw})
        direction = Languages(*languages_of(config.text).codes())
        text = turned_to(direction, ParallelText(table, encoding))
        logger.info('The first source and reference are "%s" → "%s".', *text.first_pair())
        return text
    if values.hypothesis:  # It needs no source.
        common.required(values, "reference")
    files = {
        "source": common.required(values, "source"),
        "target": common.required(values, "reference"),
        "raw_reference": raw,
    }
    return ParallelText(Split.model_validate(files), encoding)
