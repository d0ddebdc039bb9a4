"""Check the data as training would read it, and print its statistics."""

import csv
import logging
import textwrap

from absl import flags

from tfaf.cli import common
from tfaf.config import Config
from tfaf.config.data import DataConfig
from tfaf.data.encoded import directed_texts
from tfaf.data.extending import extend_vocabularies
from tfaf.data.parallel import ParallelText
from tfaf.data.selection import Rejected, SetAside, TrainingText
from tfaf.data.statistics import SplitStatistics, measure, overlap
from tfaf.data.vocabularies import make_vocabularies
from tfaf.files import spreadsheet_cell
from tfaf.storage.names import find_model
from tfaf.storage.run import Role
from tfaf.text.preparation import Preparation
from tfaf.text.spelling import Spelling
from tfaf.text.vocabulary.directed import for_text
from tfaf.text.vocabulary.stored import load_vocabularies
from tfaf.text.vocabulary.vocabularies import SIDES
from tfaf.training.planning.languages import each_direction, with_languages
from tfaf.training.planning.settings import new_config
from tfaf.training.planning.splits import (
    find_extra_tests,
    find_held_out,
    find_training_text,
)

logger = logging.getLogger(__name__)

_KINDS = {
    "number": "numbers",
    "capitalised": "words with a capital",
    "first": "first words of sentences",
    "lower_case": "words in small letters",
}


def define_flags(values: flags.FlagValues) -> None:
    common.define_config_flags(values, "small")
    common.define_text(values, "init_from", "The model to fine-tune, whose vocabularies are used.")
    common.define_text(values, "rejected", "Write the dropped pairs to this TSV file, with why.")


def run(values: flags.FlagValues) -> None:
    model = find_model(values.init_from) if values.init_from else None
    config = new_config(values.config, values.set, Role.INIT_FROM, model)
    config = with_languages(config, model)
    train = find_training_text(config)
    if values.rejected:
        _write_rejected(train, values.rejected)
    train.fingerprint()
    train.links_fingerprint()
    held_out, settings = dict[str, ParallelText](), dict[str, Config]()
    for direction, own in each_direction(config).items():
        for name, text in (find_held_out(own) | find_extra_tests(own)).items():
            label = f"{name} {direction}" if all(direction) else name
            held_out[label], settings[label] = text, own
    for text in held_out.values():
        text.fingerprint()
        text.held_out()
    shared = dict(zip(held_out, overlap(train, held_out.values()), strict=True))
    if model:
        first = load_vocabularies(model.vocabulary, model.config.text)
        vocabularies = extend_vocabularies(first, config, train)
    else:
        first = vocabularies = make_vocabularies(config, train)
    source, target = (len(vocabulary.tokens) for vocabulary in vocabularies)
    if config.text.shared_vocab:
        print(f"vocabulary: {source:,}, shared by both sides")
    else:
        print(f"vocabulary: {source:,} source and {target:,} target")
    if model:
        added = source - len(first.source.tokens), target - len(first.target.tokens)
        print(f"  from {model}, with {added[0]:,} source and {added[1]:,} target tokens added")
    preparation = Preparation.for_training(vocabularies, config.data.protect)
    for text, directed, opening in directed_texts(train, preparation):
        if opening:
            print(f"\n== {text.direction} ==")
        _print_training(text, directed, config.data)
    for name, text in held_out.items():
        own_vocabularies = for_text(vocabularies, settings[name].text)
        preparation = Preparation.for_training(own_vocabularies, config.data.protect)
        statistics = measure(text, preparation, config.data.max_length)
        counts, (sources, pairs) = statistics.counts, shared[name]
        incomplete = f", and {counts.empty:,} with an empty side" if counts.empty else ""
        print(f"\n{name}: {text}\n  {counts.kept + counts.too_long:,} pairs{incomplete}")
        print(f"  also in the training text: {sources:,} sources, {pairs:,} with the same target")
        _print_text(text, statistics)


def _print_training(text: ParallelText, preparation: Preparation, data: DataConfig) -> None:
    for side, vocabulary in zip(SIDES, preparation.vocabularies, strict=True):
        _print_spelling(side, vocabulary.spelling)
    if names := preparation.vocabularies.source.names:
        kinds = ", ".join(_KINDS[kind] for kind in names.kinds)
        print(f"\ncopied where they are rare: {kinds or 'nothing'}")
    for corpus in text.corpora():
        statistics = measure(corpus, preparation, data.max_length, data.split_long)
        print(f"\ntrain: {corpus}\n  {statistics.counts}")
        statistics.counts.warn_of_long_pairs()
        _print_selection(corpus)
        _print_text(corpus, statistics)


def _write_rejected(text: TrainingText, name: str) -> None:
    with common.output_file(name) as file:
        writer = csv.writer(file, "excel-tab", lineterminator="\n")
        writer.writerow(Rejected._fields)
        writer.writerows(map(spreadsheet_cell, pair) for pair in text.rejected())


def _print_spelling(side: str, spelling: Spelling) -> None:
    abbreviations = [f"{word}." for word in spelling.abbreviations]
    learnt = {
        "signs that are letters": " ".join(spelling.letters),
        "further signs that end a sentence": " ".join(spelling.sentence_ends),
        "abbreviations": textwrap.shorten(" ".join(abbreviations), 200, placeholder=" …"),
        "capitals": "yes" if spelling.capitals else "no",
        "the capital of i": "İ" if spelling.has_dotless_i else "",
        "digits": spelling.digits,
        "numbers in square brackets": "text, and no footnotes"
        if spelling.bracketed_numbers
        else "",
        "apostrophe": spelling.apostrophe,
        "quotation marks": "…".join(spelling.quotes or ()),
    }
    print(f"\n{side} spelling: {spelling.language or 'an unnamed language'}")
    print(*(f"  {name}: {value}" for name, value in learnt.items() if value), sep="\n")


def _print_selection(corpus: ParallelText) -> None:
    removed = corpus.removed()
    if removed.repeated or removed.in_dev_or_test:
        print(
            f"  removed {removed.repeated:,} repeated pairs "
            f"and {removed.in_dev_or_test:,} that are in the dev or test set"
        )
    if removed.copies or removed.absurd_lengths or removed.unlikely:
        print(
            f"  filtered out {removed.copies:,} copies, {removed.absurd_lengths:,} pairs for "
            f"their length ratio and {removed.unlikely:,} unlikely pairs"
        )
    if removed.held_out:
        print(f"  set aside {removed.held_out:,} for the dev set")
    if corpus.weight != 1:
        print(f"  weight {corpus.weight:g}")
    if corpus.files.alignments:
        print(f"  word links: {corpus.files.alignments}")


def _print_text(text: ParallelText, statistics: SplitStatistics) -> None:
    print('  first pair: "{}" → "{}"'.format(*text.first_pair()))
    for side, lengths in zip(SIDES, statistics.sides, strict=False):
        print(
            f"  {side} tokens: mean {lengths.mean_length:.1f}, 95% within {lengths.length_95}, "
            f"longest {lengths.max_length}; {lengths.unknown_rate:.2%} unknown"
        )
    # Only two separate files can slip against each other.
    if statistics.slips_near and text.files.source and not isinstance(text, SetAside):
        logger.warning(
            f"In {text}, lengths stop matching near line {text.line_of(statistics.slips_near):,}. "
            "The files may have slipped out of line there."
        )
