"""Print the natural log-probability of each given translation."""

from pathlib import Path

from absl import flags

from tfaf.cli import common
from tfaf.text.readers.lines import read_parallel


def define_flags(values: flags.FlagValues) -> None:
    common.define_model_flags(values)
    common.define_text(values, "source", "Give the file of source sentences.")
    common.define_text(values, "target", "Give the file of their translations.")
    common.define_search_flags(values, ["protect"])


def run(values: flags.FlagValues) -> None:
    paths = [Path(common.required(values, side)) for side in ("source", "target")]
    pairs = [(row[0], row[1]) for row in read_parallel(paths, common.chosen_encoding(values))]
    translator = common.load_translator(values, needs_network=False)
    for likelihood in translator.likelihoods(pairs, values.batch_size, values.protect is not False):
        print(f"{likelihood.log_probability:.6f}")
