"""Writes a SavedModel that serves raw text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfaf.config import Config, dump_config
from tfaf.config.search import SearchConfig
from tfaf.errors import UserError
from tfaf.files import name_for_saved_model, written_aside
from tfaf.inference.graph import BATCH_TOKENS, MAX_TOKENS, TextGraph
from tfaf.inference.options import DEFAULT_BATCH_SIZE, SearchOptions
from tfaf.inference.translator import Translator
from tfaf.models.weights import named_variables
from tfaf.storage.formats import manifest_text
from tfaf.storage.names import EXPORT_EXTRAS, EXPORT_MANIFEST, export_versions
from tfaf.text.reading import MAX_LINE_CHARACTERS
from tfaf.tokens import CONTROL_NAMES


def export(translator: Translator, output_dir: Path, **search: Any) -> Path:
    """Writes the next version under `output_dir`, once it has given the translator's output."""
    options = SearchOptions.resolve(translator.config.search, **search)
    if options.sample or options.n_best > 1:
        raise UserError("an export gives one translation by greedy or beam search; drop the rest")
    name_for_saved_model(output_dir.resolve())  # Refuses a path before anything is written.
    graph = translator.graph
    variables = named_variables(graph.network)
    # A module that holds the Keras model would save its `call` and any optimizer as well.
    module = tf.Module()
    module.weights = [variable.value for variable in variables.values()]
    module.tokenizers = list(graph.tokenizers)
    module.translate = tf.function(
        lambda text: _serve(graph, text, options),
        [tf.TensorSpec([None], tf.string, name="text")],
        autograph=False,
    )
    keys = {name: f"weights/{i}/.ATTRIBUTES/VARIABLE_VALUE" for i, name in enumerate(variables)}
    destination = output_dir / str(max(export_versions(output_dir), default=0) + 1)
    with written_aside(destination) as aside:
        tf.saved_model.save(module, str(aside), {"serving_default": module.translate})
        extras = aside / EXPORT_EXTRAS
        extras.mkdir()
        graph.tokenizers.save(extras / "vocabulary")
        (extras / "config.yaml").write_text(_portable(translator.config, options), "utf-8")
        manifest = manifest_text(architecture=graph.network.architecture, variables=keys)
        (aside / EXPORT_MANIFEST).write_text(manifest, "utf-8")
        _verify(aside, translator, search)
    return destination


def _serve(graph: TextGraph, text: tf.Tensor, options: SearchOptions) -> dict[str, tf.Tensor]:
    """Refuses over-long strings, and works through the rest in batches of bounded size."""
    text = _at_most(tf.strings.length(text, "UTF8_CHAR"), MAX_LINE_CHARACTERS, "characters", text)
    lengths = tf.cast(graph.tokenizers.source.encode(text).row_lengths(), tf.int32)
    text = _at_most(lengths, MAX_TOKENS, "tokens", text)
    order = tf.argsort(lengths, direction="DESCENDING", stable=True)

    def next_batch(done: tf.Tensor, outputs: dict[str, tf.Tensor]) -> Any:
        size = tf.clip_by_value(BATCH_TOKENS // (lengths[order[done]] + 1), 1, DEFAULT_BATCH_SIZE)
        rows = order[done : done + size]
        found = graph.translate(tf.gather(text, rows), None, options)
        best = {"translation": found.text[:, 0], "score": found.scores[:, 0]}
        return done + size, {
            name: tf.tensor_scatter_nd_update(outputs[name], rows[:, None], best[name])
            for name in outputs
        }

    blank = {"translation": tf.fill(tf.shape(text), ""), "score": tf.zeros(tf.shape(text))}
    outputs: dict[str, tf.Tensor] = tf.while_loop(
        lambda done, _: done < tf.size(text), next_batch, (0, blank), parallel_iterations=1
    )[1]
    return outputs


def _at_most(lengths: tf.Tensor, limit: int, unit: str, text: tf.Tensor) -> tf.Tensor:
    first = tf.where(lengths > limit)[:1, 0]
    message = f"longer than {limit} {unit}, so split it into sentences: text at index"
    with tf.control_dependencies([tf.debugging.Assert(tf.size(first) == 0, [message, first])]):
        return tf.identity(text)


def _portable(config: Config, options: SearchOptions) -> str:
    """The settings with the export's own search, and without the paths of this machine."""
    return dump_config(
        config.model_copy(
            update={
                "data": config.data.model_copy(update=dict.fromkeys(["train", "dev", "test"])),
                "text": config.text.model_copy(
                    update=dict.fromkeys(["source_vocab", "target_vocab"])
                ),
                "search": SearchConfig(
                    **options.model_dump(include=set(SearchConfig.model_fields))
                ),
            }
        )
    )


def _verify(folder: Path, translator: Translator, search: dict[str, Any]) -> None:
    lines = _trial_lines(translator)
    expected = [hypotheses[0] for hypotheses in translator.search(lines, **search)]
    served = tf.saved_model.load(str(folder)).signatures["serving_default"](text=tf.constant(lines))
    same_text = [text.decode() for text in served["translation"].numpy()] == [
        e.text for e in expected
    ]
    if not same_text or not np.allclose(served["score"], [e.score for e in expected], 1e-3, 1e-3):
        raise UserError("the export did not reproduce the model's translations, so it was not kept")


def _trial_lines(translator: Translator) -> Sequence[str]:
    """Lines made of the model's own source tokens, a blank, and text that it has not seen."""
    source = translator.graph.tokenizers.source
    generator = np.random.default_rng(0)
    rows = [generator.integers(len(CONTROL_NAMES), source.size, n).tolist() for n in range(1, 9)]
    known = source.decode(tf.ragged.constant(rows, tf.int32)).numpy()
    return [*(line.decode() for line in known), "", "Tiếng Việt, déjà <s> 😀"]
