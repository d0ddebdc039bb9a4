"""Trains the public tasks with little data, and sets their scores beside the published ones.

python -m benchmarks.little_data DATA WORK_DIR [--everything] [--split=test] [--seeds=1,2]

By default each task has a model of its own for each seed, from its parallel text alone, and the
figures are means. With `--everything`, tasks share a model in both directions, monolingual text is
translated back, and the seeds form an ensemble. The same command resumes.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tfaf
from benchmarks.tables import header, row
from benchmarks.tasks import LITTLE_DATA, Task
from tfaf.cli.runtime import set_runtime_defaults
from tfaf.evaluation.bleu import Scorer

CHEROKEE, BRIBRI, WIXARIKA, SHIPIBO, YORUBA = LITTLE_DATA
TASKS = (CHEROKEE, CHEROKEE.reversed(), BRIBRI, WIXARIKA, SHIPIBO, YORUBA)
# The best test scores of Zhang et al. (2020), and of the winner of AmericasNLP 2021.
PUBLISHED = {
    "chr-en": "15.8 BLEU",
    "en-chr": "12.7 BLEU",
    "es-bzd": "16.5 chrF",
    "es-hch": "30.4 chrF",
    "es-shp": "32.9 chrF",
}
# The tasks that share a model under `--everything`, and their monolingual text.
GROUPS = {
    (CHEROKEE,): ["low-resource/chren/mono.chr.gz", "low-resource/chren/mono.en.gz"],
    (BRIBRI, WIXARIKA, SHIPIBO): ["low-resource/americasnlp/shp/mono.shp.gz"],
    (YORUBA,): [],
}
_REQUEST_LINES = 250


class Result(NamedTuple):
    bleu: float
    chrf: float
    seconds: float


class Measured(NamedTuple):
    default: Result
    without_rewards: Result
    saved_model: Result


def measure(runs: Sequence[Path], task: Task, data: Path, split: str) -> Measured:
    """Scores a run, or an ensemble, through the search of the command and through its export."""
    import tensorflow as tf

    translator = tfaf.Translator.load(runs).in_direction(task.source, task.target)
    held_out = task.read(data, split)
    scorer = Scorer(translator.config, held_out)

    def result(translate: Callable[[list[str]], list[str]]) -> Result:
        translate(held_out.sources[:2])  # The first search also traces.
        start = time.perf_counter()
        found = translate(held_out.sources)
        seconds = time.perf_counter() - start
        return Result(scorer.bleu(found), scorer.chrf(found), seconds)

    with tempfile.TemporaryDirectory() as folder:
        model = tf.saved_model.load(str(translator.export(folder, card=False)))

        def served(lines: list[str]) -> list[str]:
            requests = (lines[n : n + _REQUEST_LINES] for n in range(0, len(lines), _REQUEST_LINES))
            answers = (model.translate(tf.constant(each))["translation"] for each in requests)
            return [line.decode() for answer in answers for line in answer.numpy()]

        return Measured(
            result(translator.translate),
            result(lambda lines: translator.translate(lines, rewards=None)),
            result(served),
        )


def trained(tasks: Sequence[Task], data: Path, run: Path, settings: dict[str, Any]) -> Path:
    splits = {
        f"data.{name}": [task.split(data, name) for task in tasks]
        for name in ("train", "dev", "test")
    }
    return tfaf.train(tfaf.load_config("small", splits | settings), run).run_dir


def models_of(task: Task, given: argparse.Namespace) -> list[list[Path]]:
    """Trains what a task needs. Returns one model for each seed, or else one ensemble."""
    if not given.everything:
        folder = given.work_dir / str(task)
        return [
            [trained([task], given.data, folder / f"seed-{n}", {"seed": n})] for n in given.seeds
        ]
    group = next(each for each in GROUPS if task in each or task.reversed() in each)
    settings = {
        "data.both_directions": True,
        "data.target_monolingual": [given.data / name for name in GROUPS[group]] or None,
    }
    folder = given.work_dir / "+".join(map(str, group)) / "everything"
    return [
        [
            trained(group, given.data, folder / f"seed-{n}", settings | {"seed": n})
            for n in given.seeds
        ]
    ]


def _row(task: Task, results: Sequence[Measured]) -> str:
    default, without, served = (
        Result(*map(statistics.fmean, zip(*column, strict=True)))
        for column in zip(*results, strict=True)
    )
    scores = (f"{each.bleu:.1f}, {each.chrf:.1f}" for each in (default, without, served))
    time_ratio = f"{default.seconds / without.seconds:.2f}"
    return row(str(task), *scores, time_ratio, PUBLISHED.get(str(task), ""))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("--everything", action="store_true")
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    parser.add_argument(
        "--seeds", type=lambda text: list(map(int, text.split(","))), default=[1, 2]
    )
    parser.add_argument("--tasks", nargs="+", choices=list(map(str, TASKS)))
    given = parser.parse_args()
    set_runtime_defaults()
    print(
        header("Task", "BLEU, chrF", "Without rewards", "SavedModel", "Time", "Published, on test")
    )
    for task in (each for each in TASKS if not given.tasks or str(each) in given.tasks):
        results = [measure(runs, task, given.data, given.split) for runs in models_of(task, given)]
        print(_row(task, results), flush=True)


if __name__ == "__main__":
    main()
