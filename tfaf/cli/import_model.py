"""Turn a published T5 model into a run."""

import shlex

from absl import flags

from tfaf.cli import common
from tfaf.cli.runtime import import_tensorflow_quietly
from tfaf.config import load_config


def define_flags(values: flags.FlagValues) -> None:
    common.define_text(values, "from", "Give the model's name on Hugging Face, or its folder.")
    common.define_text(values, "run_dir", "Give a new folder for it.")
    flags.DEFINE_multi_string("set", [], "KEY=VALUE, such as text.source_prefix=TEXT.", values)


def run(values: flags.FlagValues) -> None:
    name, run_dir = common.required(values, "from"), common.required(values, "run_dir")
    load_config("t5_finetune", values.set)  # Refuses a bad setting before the download.
    import_tensorflow_quietly()
    from tfaf.importing.run import import_model

    folder = shlex.quote(str(import_model(name, run_dir, values.set)))
    print(
        f"Imported {name}.\n\nNext:\n"
        f"  tfaf translate --model={folder} --beam_size=5\n"
        f"  tfaf train --config=t5_finetune --init_from={folder} --run_dir=NEW --set=…"
    )
