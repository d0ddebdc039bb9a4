"""Turn a published model into a run."""

import shlex

from absl import flags

from tfaf.cli import common
from tfaf.cli.runtime import import_tensorflow_quietly
from tfaf.config import load_config
from tfaf.storage.run import RunDirectory

_OPTIONS = {
    "source_language": "The language to read, in a multilingual model's own code.",
    "target_language": "The language to write.",
    "revision": "A branch, tag or commit on Hugging Face. By default the newest.",
}


def define_flags(values: flags.FlagValues) -> None:
    common.define_text(values, "from", "Give the model's name on Hugging Face, or its folder.")
    common.define_text(values, "run_dir", "Give a new folder for it.")
    for name, text in _OPTIONS.items():
        common.define_text(values, name, text)
    flags.DEFINE_multi_string("set", [], "KEY=VALUE, such as text.source_prefix=TEXT.", values)


def run(values: flags.FlagValues) -> None:
    name, run_dir = common.required(values, "from"), common.required(values, "run_dir")
    load_config("finetune", values.set)  # Refuses a bad setting before the download.
    import_tensorflow_quietly()
    from tfaf.conversion.importing.run import import_model

    options = {option: values[option].value for option in _OPTIONS}
    stored = RunDirectory(import_model(name, run_dir, values.set, **options))
    folder = shlex.quote(str(stored.path))
    is_t5 = stored.config().model.positions == "relative"
    preset = "t5_finetune" if is_t5 else "finetune"
    print(
        f"{folder} was {stored.manifest().origin}.\n\nNext:\n"
        f"  tfaf translate --model={folder} --beam_size=5\n"
        f"  tfaf train --config={preset} --init_from={folder} --run_dir=NEW --set=…"
    )
