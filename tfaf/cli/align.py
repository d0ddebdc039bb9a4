"""Show attention as heat maps, word alignments and a page."""

from pathlib import Path

from absl import flags

from tfaf.cli import common
from tfaf.storage.names import find_model
from tfaf.text.reading import read_parallel


def define_flags(values: flags.FlagValues) -> None:
    common.define_model_flags(values)
    common.define_text(values, "source", "Give the file of source sentences.")
    common.define_text(values, "target", "Their translations. By default the model's own.")
    common.define_text(values, "output_dir", "Give the folder to write to.")


def run(values: flags.FlagValues) -> None:
    folder = Path(common.required(values, "output_dir"))
    paths = [Path(name) for name in (common.required(values, "source"), values.target) if name]
    rows = list(read_parallel(paths, common.chosen_encoding(values)))
    translator = common.load_translator(values)
    from tfaf.evaluation.align import Target, write_alignments

    sources = [row[0] for row in rows]
    targets: list[Target]
    if values.target:
        targets = [row[1] for row in rows]
    else:
        targets = [found[0] for found in translator.search(sources, values.batch_size)]
    write_alignments(find_model(values.model), translator, sources, targets, folder)
    print(folder / "index.html")
