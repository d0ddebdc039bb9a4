"""The reference attention beside the student's in passes A and B."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfaf.config.method_settings import ForcingConfig
from tfaf.config.methods import BUILT_IN, find_method
from tfaf.evaluation.pictures.alignment import Alignment, Panel, Words, merge_subwords, run_on_pair
from tfaf.models.objectives import Batch
from tfaf.models.objectives.attention_forcing import ForcedStudent, reference_scores
from tfaf.models.objectives.forcing_controller import ForcingController
from tfaf.models.seq2seq import PAIR_SPECS, Seq2Seq
from tfaf.models.weights import assign_variables, named_variables
from tfaf.storage.checkpoints import under
from tfaf.storage.loading import build_network
from tfaf.storage.names import StoredModel
from tfaf.storage.run import RunDirectory
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.translation.engines.results import Hypothesis
from tfaf.translation.translator import Translator


class PassComparison:
    """Runs both passes without dropout. A Transformer's panels are means over the forced heads."""

    def __init__(
        self, student: Seq2Seq, teacher: Seq2Seq, tokenizers: Tokenizers, forcing: ForcingConfig
    ) -> None:
        greedy = forcing.model_copy(update={"history": "greedy"})
        if (
            tokenizers.source.vocabulary.directions
        ):  # The teacher must have the student's direction.
            has_start = teacher.settings.type == "transformer"
            start = tokenizers.target.vocabulary.opening if has_start else ()
            teacher = teacher.with_leading_ids(student.source_prefix_ids.tolist(), start)

        def compare(source_ids: tf.Tensor, target_ids: tf.Tensor, k: tf.Tensor) -> list[tf.Tensor]:
            layout = student.settings.attention_layout
            reference = reference_scores(teacher, source_ids, target_ids, forcing, layout)
            batch = Batch(source_ids, target_ids, tf.constant([0, 0]), False, reference)
            forced = ForcedStudent(student, batch, greedy)
            passes, heads = forced.both_passes(), forced.reference.heads
            own = [tf.gather(each.attention, heads, axis=1) for each in (passes.a, passes.b)]
            means = [tf.reduce_mean(tf.nn.softmax(scores), axis=1) for scores in (reference, *own)]
            return [
                *map(student.without_prefix, means),
                tf.argmax(student.decoder.logits(passes.a.states), axis=-1),
                passes.kl_a,
                passes.kl_b,
                passes.selects_a(k),
            ]

        self._compare = tf.function(compare, [*PAIR_SPECS, tf.TensorSpec([])], autograph=False)
        self._tokenizers = tokenizers

    def __call__(self, source: str, target: str | Hypothesis, k: float) -> Alignment:
        read, written = map(Words.of_text, self._tokenizers, (source, target))
        outputs = run_on_pair(self._compare, read, written, tf.constant(k, tf.float32))
        reference, a, b, generated, kl_a, kl_b, uses_a = (part[0].numpy() for part in outputs)
        own = Words.of_ids(self._tokenizers.target, generated.tolist())

        def panel(title: str, words: Words, weights: np.ndarray, **more: Any) -> Panel:
            return Panel(title, words.labels, merge_subwords(weights, read, words), **more)

        history = "own translation as" if isinstance(target, Hypothesis) else "reference"
        title_a = f"Pass A, generated history: KL {kl_a:.2f}"
        title_b = f"Pass B, {history} history: KL {kl_b:.2f}"
        panels = [
            panel("Reference attention (teacher)", written, reference, name="reference"),
            panel(title_a, own, a, selected=bool(uses_a), kl=float(kl_a), name="pass_a"),
            panel(title_b, written, b, selected=not uses_a, kl=float(kl_b), name="pass_b"),
        ]
        return Alignment(read.labels, panels)


def stored_pass_comparison(
    model: StoredModel, translator: Translator
) -> Callable[[str, str | Hypothesis], Alignment] | None:
    """Returns a comparison with the teacher that forced a model, if its state files hold one."""
    config, graph = model.config, translator.graph
    checkpoints = RunDirectory(model.path).checkpoints("main")
    if model.phase != "main" or not checkpoints.can_resume():
        return None
    method = find_method(config.train.method)
    if not (method in BUILT_IN and method.needs_teacher(config.forcing)):
        return None
    checkpoint = checkpoints.latest()
    tied = "teacher" not in checkpoint.architectures
    teacher = graph.network if tied else build_network(checkpoint.weights("teacher"))
    controller = ForcingController(config.forcing, selects=config.train.method == "aaf")
    assign_variables(named_variables(controller), under("governor", checkpoint.arrays))
    compare = PassComparison(graph.network, teacher, graph.tokenizers, config.forcing)
    return functools.partial(compare, k=float(controller.k()))
