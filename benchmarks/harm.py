"""Turns each rule about text off in turn, and counts the dev lines that it makes better and worse.

python -m benchmarks.harm DATA RUNS [--t5=MODEL] [--only=SET ...] [--worse=FILE]

A default model is trained into RUNS for each direction that has none there yet.
"""

import argparse
import collections
import contextlib
import csv
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import sacrebleu

import tfaf
from benchmarks.tasks import ENGLISH_FRENCH, LITTLE_DATA
from tfaf.cli.runtime import set_runtime_defaults
from tfaf.config.search_options import PLAIN, SearchOptions
from tfaf.data.parallel import HeldOut
from tfaf.files import spreadsheet_cell
from tfaf.text.capitals import Cased
from tfaf.text.markup.names import Names
from tfaf.text.markup.restoring import StrayMarks
from tfaf.text.markup.spans import LINE_BREAKS
from tfaf.translation.engines.engine import Candidate, Search, Sentence

_SHORT = {"train.pretrain_epochs": 10, "train.epochs": 0}  # For the reverse directions.
_CARRIES = Names._carries
# Each rule's function, and what stands in for it while the rule is off.
_RULES: dict[str, tuple[str, Any]] = {
    "tags and placeholders": ("text.preparation.markup_pattern", lambda _: LINE_BREAKS),
    "unspellable text": ("text.preparation._alphabet", lambda _: None),
    "names": (
        "text.markup.names.Names._carries",
        lambda n, u, s: u.kind == "number" and _CARRIES(n, u, s),
    ),
    "numbers": (
        "text.markup.names.Names._carries",
        lambda n, u, s: u.kind != "number" and _CARRIES(n, u, s),
    ),
    "lost numbers": ("translation.pipeline.Pipeline._carry_lost_numbers", lambda *_: None),
    "capitals": ("text.preparation.in_learnt_case", lambda text, _: Cased(text, text, [])),
    "acronyms": ("translation.pipeline.Pipeline._search_with_acronyms", lambda *_: None),
    "sentences": ("translation.reading.sentences_of", lambda line, _: [line]),
    "a beam after greedy search": ("translation.pipeline.Pipeline._search_again", lambda *_: None),
    "clauses": ("translation.pipeline._HALVINGS", 0),
    "made-up marks": ("translation.writing.correct_marks", lambda *_: StrayMarks([], [])),
    "currencies": ("translation.repairs.with_own_currencies", lambda _, text, *__: text),
    "list marks": ("translation.repairs.with_own_list_mark", lambda _, text: text),
    "split quotations": ("translation.repairs.with_lone_quote", lambda text, *_, **__: text),
}
_ALL = "all, against the plain search"


class Effect(NamedTuple):
    """Holds what a rule does to one dev set. A line is judged by its chrF."""

    better: int
    worse: list[
        tuple[str, str, str, str]
    ]  # The source, the reference, and the text without and with it.
    bleu: float
    chrf: float


def measure(translator: tfaf.Translator, dev: HeldOut) -> dict[str, Effect]:
    """Returns the effect of each rule, and of all together."""
    with _remembering_searches(translator):
        usual = translator.translate(dev.sources)
        plain = translator.translate(dev.sources, protect=False, **PLAIN)
        print(f"  plain {_scores(plain, dev)}, default {_scores(usual, dev)}", flush=True)
        effects = {_ALL: _effect(dev, plain, usual)}
        for rule, (name, stand_in) in _RULES.items():
            with mock.patch(f"tfaf.{name}", stand_in):
                effects[rule] = _effect(dev, translator.translate(dev.sources), usual)
    return effects


class _Scores(NamedTuple):
    bleu: float
    chrf: float

    def __str__(self) -> str:
        return f"{self.bleu:.2f} BLEU and {self.chrf:.2f} chrF"


def _scores(lines: list[str], dev: HeldOut) -> _Scores:
    bleu = sacrebleu.corpus_bleu(lines, [dev.targets], force=True)
    return _Scores(bleu.score, sacrebleu.corpus_chrf(lines, [dev.targets]).score)


def _effect(dev: HeldOut, without: list[str], with_it: list[str]) -> Effect:
    if without == with_it:
        return Effect(0, [], 0, 0)
    better, worse = 0, []
    for row in zip(dev.sources, dev.targets, without, with_it, strict=True):
        if row[2] != row[3]:
            before, after = (sacrebleu.sentence_chrf(text, [row[1]]).score for text in row[2:])
            better += after > before
            worse += [row] * (after < before)
    first, second = _scores(without, dev), _scores(with_it, dev)
    return Effect(better, worse, second.bleu - first.bleu, second.chrf - first.chrf)


@contextlib.contextmanager
def _remembering_searches(translator: tfaf.Translator) -> Iterator[None]:
    """Searches each sentence once, so that a line changes only where a rule changes it."""
    known: dict[object, list[Candidate]] = {}
    searcher = translator.engine.searcher

    def remembering(options: SearchOptions) -> Search:
        search = searcher(options)

        def remembered(batch: list[Sentence]) -> list[list[Candidate]]:
            keys = [(options.beam_size, *each.ids) for each in batch]
            if new := {k: each for k, each in zip(keys, batch, strict=True) if k not in known}:
                known.update(zip(new, search(list(new.values())), strict=True))
            return [known[key] for key in keys]

        return remembered

    with mock.patch.object(translator.engine, "searcher", remembering):
        yield


def _dev_sets(given: argparse.Namespace) -> Iterator[tuple[str, Path, HeldOut]]:
    """Yields each set's name, its model and its text."""
    for name, task in ENGLISH_FRENCH.items():
        if given.t5 and name in (given.only or [name]):
            yield name, given.t5, task.read(given.data, "dev")
    for task in [*LITTLE_DATA, *(each.reversed() for each in LITTLE_DATA)]:
        if str(task) in (given.only or [str(task)]):
            if not (run := given.runs / str(task)).exists():
                changes = {
                    f"data.{name}": task.split(given.data, name) for name in ("train", "dev")
                }
                tfaf.train(
                    tfaf.load_config("small", changes | ({} if task in LITTLE_DATA else _SHORT)),
                    run,
                )
            yield str(task), run, task.read(given.data, "dev")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--t5", type=Path, help="an import of t5-small into French, or its export")
    parser.add_argument("--only", nargs="+", help="the sets to measure, such as es-bzd or TED")
    parser.add_argument(
        "--worse", type=Path, help="write the lines that became worse to this table"
    )
    given = parser.parse_args()
    set_runtime_defaults()
    logging.getLogger("tfaf.translation").setLevel(logging.ERROR)
    effects: dict[str, dict[str, Effect]] = collections.defaultdict(dict)
    for name, model, dev in _dev_sets(given):
        print(name)
        for rule, effect in measure(tfaf.Translator.load(model), dev).items():
            effects[rule][name] = effect
            if effect.better or effect.worse:
                print(f"  {_row(rule, [effect])}")
    print("\nAll sets: the sums of the lines, and the means of the scores")
    print(*(f"  {_row(rule, list(own.values()))}" for rule, own in effects.items()), sep="\n")
    if given.worse:
        with given.worse.open("w", encoding="utf-8", newline="") as file:
            rows = (
                (r, n, *row)
                for r, own in effects.items()
                for n, e in own.items()
                for row in e.worse
            )
            csv.writer(file, "excel-tab").writerows(map(spreadsheet_cell, row) for row in rows)


def _row(rule: str, effects: list[Effect]) -> str:
    better, worse = sum(e.better for e in effects), sum(len(e.worse) for e in effects)
    bleu, chrf = (sum(getattr(e, name) for e in effects) / len(effects) for name in _Scores._fields)
    return f"{rule:<30}{better:>6} better{worse:>6} worse  BLEU {bleu:+.2f}  chrF {chrf:+.2f}"


if __name__ == "__main__":
    main()
