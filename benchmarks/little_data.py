"""Trains the public tasks with little data, and sets their scores beside the published ones.

python -m benchmarks.little_data DATA WORK_DIR [--split=test] [--seeds=1,2] [--tasks chr-en ...]

Each task has a model of its own for each seed, from its parallel text alone. Its first row has
their means, and the next their ensemble. A task with monolingual text has one more row, for the
first seed with back-translation. The same command resumes.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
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
MONOLINGUAL = {SHIPIBO: "low-resource/americasnlp/shp/mono.shp.gz"}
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


def trained(task: Task, data: Path, run: Path, settings: dict[str, Any]) -> Path:
    splits = {f"data.{name}": task.split(data, name) for name in ("train", "dev", "test")}
    return tfaf.train(tfaf.load_config("small", splits | settings), run).run_dir


def rows_of(task: Task, data: Path, folder: Path, split: str, seeds: list[int]) -> Iterator[str]:
    """Trains the models of a task in `folder`, and yields its rows of the table."""
    runs = [trained(task, data, folder / f"seed-{seed}", {"seed": seed}) for seed in seeds]
    yield _row(task, "Default", [measure([run], task, data, split) for run in runs])
    if len(runs) > 1:
        yield _row(task, f"Ensemble of {len(runs)}", [measure(runs, task, data, split)])
    if task in MONOLINGUAL:
        settings = {"seed": seeds[0], "data.target_monolingual": data / MONOLINGUAL[task]}
        run = trained(task, data, folder / f"back-translation-{seeds[0]}", settings)
        yield _row(task, "Back-translation", [measure([run], task, data, split)])


def _row(task: Task, model: str, results: Sequence[Measured]) -> str:
    default, without, served = (
        Result(*map(statistics.fmean, zip(*column, strict=True)))
        for column in zip(*results, strict=True)
    )
    scores = (f"{each.bleu:.1f}, {each.chrf:.1f}" for each in (default, without, served))
    time_ratio = f"{default.seconds / without.seconds:.2f}"
    return row(str(task), model, *scores, time_ratio, PUBLISHED.get(str(task), ""))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    parser.add_argument(
        "--seeds", type=lambda text: list(map(int, text.split(","))), default=[1, 2]
    )
    parser.add_argument("--tasks", nargs="+", choices=list(map(str, TASKS)))
    given = parser.parse_args()
    set_runtime_defaults()
    scores = ("BLEU, chrF", "Without rewards", "SavedModel")
    print(header("Task", "Model", *scores, "Time", "Published, on test"))
    for task in (each for each in TASKS if not given.tasks or str(each) in given.tasks):
        folder = given.work_dir / str(task)
        for line in rows_of(task, given.data, folder, given.split, given.seeds):
            print(line, flush=True)


if __name__ == "__main__":
    main()
