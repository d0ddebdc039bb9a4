"""Write a SavedModel that translates raw text."""

from pathlib import Path

from absl import flags

from tfaf.cli import common


def define_flags(values: flags.FlagValues) -> None:
    common.define_model_flags(values, reads_text=False)
    common.define_text(values, "output_dir", "Give the folder that gets the next numbered version.")
    common.define_search_flags(values)


def run(values: flags.FlagValues) -> None:
    folder, options = Path(common.required(values, "output_dir")), common.search_options(values)
    translator = common.load_translator(values, options)
    from tfaf.inference.export import export

    print(export(translator, folder, **options))
