"""Writes the next version of an export, and keeps it only if it translates as the model does."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from tfaf.config import dump_config
from tfaf.config.search_options import PLAIN, Rewards, SearchOptions
from tfaf.conversion.exporting.ctranslate2_export import ctranslate2_agrees, write_ctranslate2
from tfaf.conversion.exporting.saved_model import saved_model_agrees, write_saved_model
from tfaf.errors import UserError
from tfaf.files import name_for_saved_model, written_aside
from tfaf.storage.exports import CTRANSLATE2, SAVED_MODEL, check_export
from tfaf.storage.formats import manifest_text
from tfaf.storage.names import EXPORT_EXTRAS, EXPORT_MANIFEST, export_versions
from tfaf.storage.portable import describing, portable
from tfaf.storage.run import REWARDS, Provenance
from tfaf.storage.storing import write_rewards
from tfaf.text.tokens import CONTROL_NAMES
from tfaf.text.vocabulary.vocabularies import Vocabularies
from tfaf.translation.engines.ctranslate2_engine import CTranslate2Engine
from tfaf.translation.reading import preparation_for

if TYPE_CHECKING:
    from tfaf.translation.translator import Translator

_TRIAL_TOKENS = 1000


def export(
    translator: "Translator",
    output_dir: Path,
    write_card: Callable[[Path, "Translator", Provenance, str, dict[str, Any]], None] | None,
    format: str = SAVED_MODEL,
    quantization: str | None = None,
    **search: Any,
) -> Path:
    """Returns the new version's folder. Without `n_best`, a SavedModel gives all its beams.

    `write_card` gets the folder, a translator like the export, its provenance, format and search.
    """
    graph, search_in_detail = translator.graph, translator.search_in_detail
    config = describing(graph.network, graph.tokenizers, translator.config)
    provenance = translator.stored.provenance() if translator.stored else Provenance()
    if format == SAVED_MODEL:
        search = translator.with_rewards(search)
    check_export(config, format, quantization, search)
    if format == CTRANSLATE2 and graph.network.custom_roles:
        raise UserError("CTranslate2 cannot run your own layers; export with --format=savedmodel")
    if format == CTRANSLATE2 and graph.others:
        raise UserError("CTranslate2 runs no ensemble; export with --format=savedmodel")
    options = SearchOptions.resolve(config.search, **search)
    name_for_saved_model(output_dir.resolve())  # Refuses a path before anything is written.
    lines = _trial_lines(graph.tokenizers.vocabularies, options.rewards)
    destination = output_dir / str(max(export_versions(output_dir), default=0) + 1)
    with written_aside(destination) as folder, _without_tf32():

        def write_extras(**fields: Any) -> None:
            extras = folder / EXPORT_EXTRAS
            extras.mkdir(exist_ok=True)
            graph.tokenizers.save(extras / "vocabulary")
            (extras / "config.yaml").write_text(dump_config(portable(config, options)), "utf-8")
            if "rewards" in search and translator.fitted:
                write_rewards(extras / REWARDS, translator.fitted)
            fields |= {
                "architecture": graph.network.architecture,
                "provenance": provenance.model_dump(),
            }
            (folder / EXPORT_MANIFEST).write_text(manifest_text(kind=format, **fields), "utf-8")

        if format == CTRANSLATE2:
            write_ctranslate2(graph, folder, quantization)
            write_extras(quantization=quantization)
            greedy = search_in_detail(
                lines, beam_size=1, replace_unknown=False, token_scores=True, protect=False, **PLAIN
            )
            agrees = ctranslate2_agrees(folder, graph, lines, list(greedy), bool(quantization))
        else:
            n_best = search.get("n_best") or options.beam_size
            served = options.model_copy(update={"n_best": n_best})
            warmup_line = max(lines, key=len)
            write_extras(**write_saved_model(graph, served, folder, warmup_line))
            unprotected: dict[str, Any] = search | PLAIN | {"protect": False}
            expected = list(search_in_detail(lines, **unprotected))
            agrees = saved_model_agrees(folder, lines, expected)
        if not agrees:
            raise UserError(
                "the export did not reproduce the model's translations, so it was not kept"
                + ("; try it without --quantization" if quantization else "")
            )
        if write_card:
            if format == CTRANSLATE2:
                translator = translator.with_engine(
                    CTranslate2Engine(folder, translator.vocabularies)
                )
                translator.fitted = {}  # As when the export is loaded.
            write_card(folder, translator, provenance, format, search)
    return destination


@contextlib.contextmanager
def _without_tf32() -> Iterator[None]:
    """Turns off TF32, whose 10-bit products on recent GPUs would fail a correct export's check."""
    before = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(before)


def _trial_lines(vocabularies: Vocabularies, rewards: Rewards | None) -> list[str]:
    """Returns a blank, and lines of the model's own tokens that it reads as they are typed."""
    generator, source = np.random.default_rng(0), vocabularies.source
    ids = generator.permutation(np.arange(len(CONTROL_NAMES), len(source.tokens)))[:_TRIAL_TOKENS]
    known = (source.decode([index]) for index in ids)
    words = [word for word in known if word.isalpha() and not word.isupper() and len(word) > 1]
    prepared = preparation_for(vocabularies, SearchOptions(rewards=rewards)).source
    words = [word for word in words if prepared(f"{word} {word}") == f"{word} {word}"]
    return ["", *(" ".join(generator.choice(words or ["a"], size)) for size in range(1, 9))]
