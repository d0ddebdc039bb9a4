"""Write a model for serving: a SavedModel, or one for CTranslate2."""

from pathlib import Path

from absl import flags

from tfaf.cli import common
from tfaf.storage.exports import FORMATS, QUANTIZATIONS, SAVED_MODEL, check_export

# No export samples. These have no help, so they are not listed, and are known only to be refused.
_SAMPLING_FLAGS = ("sample", "temperature", "top_k", "top_p", "seed")


def define_flags(values: flags.FlagValues) -> None:
    common.define_model_flags(values, reads_text=False)
    common.define_text(values, "output_dir", "Give the folder that gets the next numbered version.")
    flags.DEFINE_enum("format", SAVED_MODEL, FORMATS, "ctranslate2 is for Transformers.", values)
    flags.DEFINE_enum("quantization", None, QUANTIZATIONS, "For CTranslate2's weights.", values)
    names = "beam_size", "length_penalty", "replace_unknown", "split_sentences", "repair", "protect"
    common.define_search_flags(values, names)
    text = "Hypotheses in a SavedModel's detailed signature. Default: every beam."
    common.define_search_flag(values, "n_best", text)
    common.define_search_flag(
        values,
        "max_output_length",
        "Ends a SavedModel's translations after this many tokens, and so gives its outputs the "
        "fixed shapes that TensorFlow Serving needs to split batches.",
    )
    for name in _SAMPLING_FLAGS:
        common.define_search_flag(values, name, None)


def run(values: flags.FlagValues) -> None:
    folder, options = Path(common.required(values, "output_dir")), common.search_options(values)
    config = common.chosen_model(values).config
    check_export(config, values.format, values.quantization, options)
    translator = common.load_translator(values, options)
    kind = {"format": values.format, "quantization": values.quantization}
    print(translator.export(folder, **kind, **options))
