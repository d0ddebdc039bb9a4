"""Measures tfaf on tokenised Multi30k English-French, taking turns with OpenNMT-py."""

import os
import sys
from pathlib import Path

from absl import app, flags

from benchmarks.decoding import measure_decoding
from benchmarks.opennmt import OpenNMT
from benchmarks.training import measure_training
from tfaf.cli.runtime import set_runtime_defaults
from tfaf.config import load_config
from tfaf.errors import UserError
from tfaf.text.corpus import find_split, find_training_text

FLAGS = flags.FLAGS
flags.DEFINE_string("work_dir", "runs/benchmark", "Keeps the peer and the models between runs.")
flags.DEFINE_list("parts", "training,decoding", "What to measure.")
flags.DEFINE_integer("rounds", 3, "Turns for each program.", 1)
flags.DEFINE_integer("steps", 40, "Updates in a turn of training.", 10)
flags.DEFINE_boolean("peer", True, "Also measure OpenNMT-py.")
flags.DEFINE_multi_string("set", [], "KEY=VALUE for our training, such as train.xla=true.")
flags.DEFINE_string("model", None, "A multi30k_enfr run to decode with. By default one is trained.")
flags.DEFINE_string("stablehlo", None, "Only write the compiled step to this folder.")


def main(_: list[str]) -> None:
    set_runtime_defaults()
    config, folder = load_config("multi30k_enfr"), Path(FLAGS.work_dir).absolute()
    train, test = find_training_text(config), find_split(config, "test")
    if FLAGS.stablehlo:
        from benchmarks.stablehlo import write_step

        write_step(train, Path(FLAGS.stablehlo))
        return
    peer = OpenNMT(folder / "opennmt", folder / "peer-venv", train.files) if FLAGS.peer else None
    print(f"{os.cpu_count()} cores; the median of {FLAGS.rounds} rounds, then their range\n")
    if "training" in FLAGS.parts:
        sizes = FLAGS.rounds, FLAGS.steps
        print(measure_training(folder / "training", train.files, peer, *sizes, FLAGS.set), "\n")
    if "decoding" in FLAGS.parts and test:
        print(measure_decoding(folder / "decoding", test, peer, FLAGS.rounds, FLAGS.model))


try:
    app.run(main)
except UserError as error:
    sys.exit(str(error))
