"""Flags that several commands share."""

import contextlib
import functools
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from absl import flags

from tfaf.cli.runtime import import_tensorflow_quietly
from tfaf.config.data import text_encoding
from tfaf.config.loading import presets
from tfaf.config.search import SearchConfig
from tfaf.config.search_options import SearchOptions
from tfaf.errors import UserError
from tfaf.files import text_output
from tfaf.storage import exports
from tfaf.storage.names import StoredModel, find_model
from tfaf.text.directions import choose_direction
from tfaf.text.readers.languages import Languages, languages_of
from tfaf.text.vocabulary.vocabularies import SIDES
from tfaf.translation.engines.limits import MAX_BATCH_SIZE
from tfaf.translation.loading import check_ensemble
from tfaf.translation.resources import glossary_of, kept_patterns, memory_of
from tfaf.translation.translator import Translator

_SEARCH_FLAGS = {
    "beam_size": flags.DEFINE_integer,
    "length_penalty": flags.DEFINE_float,
    "replace_unknown": flags.DEFINE_boolean,
    "split_sentences": flags.DEFINE_boolean,
    "repair": flags.DEFINE_boolean,
    "n_best": flags.DEFINE_integer,
    "max_output_length": flags.DEFINE_integer,
    "sample": flags.DEFINE_boolean,
    "temperature": flags.DEFINE_float,
    "top_k": flags.DEFINE_integer,
    "top_p": flags.DEFINE_float,
    "seed": flags.DEFINE_integer,
    "protect": flags.DEFINE_boolean,
}


def define_text(values: flags.FlagValues, name: str, text: str, default: str | None = None) -> None:
    flags.DEFINE_string(name, default, text, values)


def required(values: flags.FlagValues, name: str) -> str:
    if not values[name].value:
        raise UserError(f"--{name} is missing. {values[name].help}")
    return str(values[name].value)


def define_config_flags(
    values: flags.FlagValues, default: str = "the settings stored in --run_dir, or else small"
) -> None:
    text = f"A YAML file or a preset: {', '.join(presets())}. By default {default}."
    define_text(values, "config", text)
    flags.DEFINE_multi_string("set", [], "KEY=VALUE overrides a setting. May be repeated.", values)


def define_model_flags(
    values: flags.FlagValues, reads_text: bool = True, takes_ensemble: bool = True
) -> None:
    text = "Give RUN[:pretrain|main][:best|latest|average], or an export."
    if takes_ensemble:
        flags.DEFINE_multi_string("model", [], f"{text} Repeat it for an ensemble.", values)
    else:
        define_text(values, "model", text)
    for side in SIDES:
        text = f"The {side} language's code, which chooses among a model's directions."
        define_text(values, f"{side}_language", text)
    if reads_text:
        define_text(values, "encoding", "The encoding of the input. Output is UTF-8.", "utf-8")
        text = "Lines at a time. By default 64, or 512 on a GPU."
        flags.DEFINE_integer("batch_size", None, text, 1, MAX_BATCH_SIZE, values)


def model_names(values: flags.FlagValues) -> list[str]:
    required(values, "model")
    return values.model if isinstance(values.model, list) else [values.model]


@functools.lru_cache(maxsize=1)
def named_models(values: flags.FlagValues) -> list[StoredModel]:
    """Finds the models of `--model`, once for each command."""
    return list(map(find_model, model_names(values)))


@functools.lru_cache(maxsize=1)
def chosen_model(values: flags.FlagValues) -> StoredModel:
    """Returns the first model in the direction that the flags choose."""
    model, asked = (
        named_models(values)[0],
        Languages(values.source_language, values.target_language),
    )
    # Where text is translated, the flags may also name the rules for a model of one direction.
    if not (model.directions or "glossary" in values):
        choose_direction([languages_of(model.config.text)], asked, asked)
    return model.in_direction(*asked)


def chosen_encoding(values: flags.FlagValues) -> str:
    try:
        return text_encoding(values.encoding)
    except ValueError as error:
        raise UserError(str(error)) from None


def define_translation_flags(values: flags.FlagValues) -> None:
    """Defines the further flags that `translation_arguments` reads."""
    define_text(values, "glossary", "A table of terms and the translations that they must get.")
    define_text(values, "memory", "A translation memory, whose exact matches are used as they are.")
    text = "A regular expression for further placeholders. May be repeated."
    flags.DEFINE_multi_string("keep", [], text, values)
    text = "Where a CTranslate2 export runs. `auto` takes a GPU if there is one."
    flags.DEFINE_enum("device", "auto", exports.DEVICES, text, values)
    define_search_flags(values)


def translation_arguments(values: flags.FlagValues, model: StoredModel) -> dict[str, Any]:
    """Returns the keywords of `Translator.search_in_detail` that the flags stand for."""
    text = model.config.text
    languages = languages_of(text, values.source_language, values.target_language)
    encoding = chosen_encoding(values) if "encoding" in values else "utf-8"
    kept_patterns(values.keep)  # Refuses a mistake before the wait for the model.
    return {
        "batch_size": values.batch_size,
        "source_language": languages.source,
        "target_language": languages.target,
        "glossary": glossary_of(values.glossary or None, languages, encoding),
        "memory": memory_of(values.memory or None, languages, encoding),
        "keep": values.keep,
        **search_options(values),
    }


def define_search_flags(values: flags.FlagValues, names: Iterable[str] = _SEARCH_FLAGS) -> None:
    for name in names:
        field = SearchOptions.model_fields[name]
        default = (
            f"the model's search.{name}" if name in SearchConfig.model_fields else field.default
        )
        text = f"{field.description} Default: {default}." if default else field.description
        define_search_flag(values, name, text)


def define_search_flag(values: flags.FlagValues, name: str, text: str | None) -> None:
    _SEARCH_FLAGS[name](name, None, text, flag_values=values)  # type: ignore[operator]


def search_options(values: flags.FlagValues) -> dict[str, Any]:
    return {name: values[name].value for name in _SEARCH_FLAGS if name in values}


def load_translator(
    values: flags.FlagValues,
    options: dict[str, Any] | None = None,
    needs_network: bool = True,
    model: StoredModel | None = None,
) -> Translator:
    """Loads the translator, but refuses a bad name or search before the wait for TensorFlow.

    A command that does not need the network takes a CTranslate2 export too. `model` stands in for
    `chosen_model`.
    """
    model, device = model or chosen_model(values), values.device if "device" in values else "auto"
    models = [model, *named_models(values)[1:]]
    check_ensemble(models)
    exports.check_device(model, device)
    search = SearchOptions.resolve(model.config.search, **(options or {}))
    if exports.is_ctranslate2(model):
        if needs_network:
            raise exports.has_no_network(model.path)
        exports.check_ctranslate2_search(search, model.config.text.tokenizer == "whitespace")
    else:
        import_tensorflow_quietly()
    return Translator.load(models, device)


def output_file(name: str) -> contextlib.AbstractContextManager[IO[str]]:
    """Opens the named file for writing text, or standard output for `-`."""
    return contextlib.nullcontext(sys.stdout) if name == "-" else text_output(Path(name))
