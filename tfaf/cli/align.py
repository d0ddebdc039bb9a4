"""Align words statistically or by a model's attention, score the links, and draw attention."""

import logging
from collections.abc import Sequence
from pathlib import Path

from absl import flags
from tqdm import tqdm

from tfaf.cli import common
from tfaf.config.search_options import PLAIN
from tfaf.data.aligner import align_words
from tfaf.errors import UserError
from tfaf.evaluation.error_rate import read_gold, score_links
from tfaf.files import write_text
from tfaf.text.readers.lines import read_parallel
from tfaf.text.readers.links import LINKS_FILE, Link, pharaoh_lines, read_links

logger = logging.getLogger(__name__)

FEW_PAIRS = 1000


def define_flags(values: flags.FlagValues) -> None:
    common.define_model_flags(values, takes_ensemble=False)
    values["model"].help += " Without one, tfaf's statistical aligner learns from the two files."
    common.define_text(values, "source", "Give the file of source sentences.")
    common.define_text(values, "target", "Their translations. By default those of --model.")
    common.define_text(values, "output_dir", "Give the folder for the links and the pictures.")
    common.define_text(values, "gold", "Links to score against, from 0: 3-4 sure, 3p4 possible.")
    text = "Pairs to draw and to put on the page."
    flags.DEFINE_integer("pictures", 100, text, 0, flag_values=values)
    text = "Let the target word correct its link: slower, and better."
    flags.DEFINE_boolean("posterior", False, text, values)


def run(values: flags.FlagValues) -> None:
    if values.model and not values.gold:
        common.required(values, "output_dir")
    if values.gold and not values.target:
        raise UserError("--target is missing; give the translations that --gold has links for")
    if not (values.model or values.target):
        raise UserError("--target is missing; give the translations, or a --model to write them")
    if not values.model and (values.posterior or values["pictures"].present):
        raise UserError("--posterior and --pictures are about a model's attention; add --model")
    paths = [Path(name) for name in (common.required(values, "source"), values.target) if name]
    encoding = common.chosen_encoding(values)
    rows, gold = list(read_parallel(paths, encoding)), None
    if values.gold:
        # The statistical aligner needs more text to learn from than anybody has gold links for.
        count = len(rows) if values.model else len(list(read_links(Path(values.gold), encoding)))
        gold = read_gold(Path(values.gold), rows[:count], encoding)
    links = _by_attention(values, rows) if values.model else _by_statistics(values, rows)
    if gold is not None:
        scores = score_links(links[: len(gold)], gold)
        print(f"{'precision':<22}{scores.precision:6.2f}\n{'recall':<22}{scores.recall:6.2f}")
        print(f"{'alignment error rate':<22}{scores.error_rate:6.2f}")


def _by_statistics(
    values: flags.FlagValues, rows: list[tuple[str, ...]]
) -> Sequence[Sequence[Link]]:
    if len(rows) < FEW_PAIRS:
        logger.warning(
            f"the aligner learns from these {len(rows):,} pairs alone, so its links will be poor; "
            "add more pairs to the files, or give a --model"
        )
    links = list(align_words(rows))
    if values.output_dir:
        write_text(path := Path(values.output_dir, LINKS_FILE), pharaoh_lines(links))
        print(path)
    elif not values.gold:
        print(pharaoh_lines(links), end="")
    return links


def _by_attention(
    values: flags.FlagValues, rows: list[tuple[str, ...]]
) -> Sequence[Sequence[Link]]:
    translator = common.load_translator(values)
    from tfaf.evaluation.pictures.gallery import PAGE, draw_pairs, write_gallery

    sources, given = [row[0] for row in rows], [row[-1] for row in rows]
    # The pictures show the model's own tokens, so nothing is masked, split or repaired.
    plain = {**PLAIN, "protect": False}
    found = () if values.target else translator.search(sources, values.batch_size, **plain)
    own = [hypotheses[0] for hypotheses in found]
    targets = own or given
    aligning = translator.align(sources, targets, values.batch_size, values.posterior)
    links = list(tqdm(aligning, "aligning", len(rows), unit="line", disable=None))
    if values.output_dir:
        folder, model = Path(values.output_dir), common.chosen_model(values)
        entries = draw_pairs(model, translator, sources, targets, values.pictures)
        write_gallery(folder, links, [each.text for each in own] or given, entries)
        print(folder / PAGE)
    return links
