"""Measures tfaf on English-French text, taking turns with other toolkits."""

import sys
from collections.abc import Iterable
from pathlib import Path

from absl import app, flags

from benchmarks.corpus import corpus_config
from benchmarks.decoding import measure_decoding
from benchmarks.devices import describe_device
from benchmarks.peers import install_peers
from benchmarks.training import SIZES, TrainingBenchmark
from benchmarks.whole_run import measure_whole_run
from tfaf.cli.runtime import set_runtime_defaults
from tfaf.config import load_config
from tfaf.errors import UserError
from tfaf.training.planning.splits import find_training_text

PARTS = ["training", "methods", "decoding", "run", "gpu"]
FLAGS = flags.FLAGS
flags.DEFINE_string("corpus", None, "A folder with {train,dev}.{en,fr}. By default raw Multi30k.")
flags.DEFINE_string("work_dir", "runs/benchmark", "Keeps the peers and the models between runs.")
flags.DEFINE_list("parts", PARTS[:3], "What to time. `gpu` is a short choice for a GPU.")
flags.DEFINE_list("sizes", list(SIZES), "The rows of the part `training`.")
flags.DEFINE_string("run_config", "small", "The settings of the part `run`, which name its text.")
flags.DEFINE_integer("rounds", 3, "Turns for each program.", 1)
flags.DEFINE_integer("steps", 20, "Updates in a turn of training; slow rows take a part.", 1)
flags.DEFINE_boolean("peer", True, "Also measure OpenNMT-py, transformers and CTranslate2.")
flags.DEFINE_string("peer_python", None, "A Python that has them. By default they are installed.")
flags.DEFINE_multi_string("set", [], "KEY=VALUE for our training, such as train.xla=true.")
flags.DEFINE_string("model", None, "A model of your own to decode with, in place of t5-small.")
flags.register_validator("parts", lambda parts: set(parts) <= set(PARTS), f"choose from {PARTS}")
flags.register_validator("sizes", lambda sizes: set(sizes) <= set(SIZES), f"choose from {[*SIZES]}")


def main(_: list[str]) -> None:
    set_runtime_defaults()
    if "gpu" in FLAGS.parts:
        FLAGS["parts"].parse("training,decoding,run")
        FLAGS["sizes"].parse("paper,transformer_base")
    corpus, folder = corpus_config(FLAGS.corpus), Path(FLAGS.work_dir).absolute()
    peers = None
    if "run" in FLAGS.parts:
        find_training_text(load_config(FLAGS.run_config, FLAGS.set))  # Refuses it before the rest.
    if FLAGS.peer and {"training", "decoding"} & set(FLAGS.parts):
        peers = Path(FLAGS.peer_python or install_peers(folder / "peer-venv"))
    print(f"{describe_device()}; the median of {FLAGS.rounds} rounds, then their range\n")
    training = TrainingBenchmark(
        corpus, folder / "training", peers, FLAGS.rounds, FLAGS.steps, FLAGS.set
    )
    if "training" in FLAGS.parts:
        _show(training.against_the_peer(FLAGS.sizes))
    if "methods" in FLAGS.parts:
        _show(training.cost_of_methods())
    if "decoding" in FLAGS.parts:
        _show(measure_decoding(corpus, folder / "decoding", peers, FLAGS.rounds, FLAGS.model))
    if "run" in FLAGS.parts:
        _show(measure_whole_run(FLAGS.run_config, folder / "run", FLAGS.set))


def _show(table: Iterable[str]) -> None:
    print(*table, "", sep="\n", flush=True)


try:
    app.run(main)
except UserError as error:
    sys.exit(str(error))
