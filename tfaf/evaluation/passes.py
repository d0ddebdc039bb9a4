"""The reference attention beside the student's in passes A and B."""

import functools
from collections.abc import Callable

import tensorflow as tf

from tfaf.evaluation.alignment import Alignment, Panel, Words, merge_subwords, run_on_pair
from tfaf.inference.translator import Hypothesis, Translator
from tfaf.models.governor import Governor
from tfaf.models.methods import Batch, probe_passes, reference_scores, selects_pass_a
from tfaf.models.seq2seq import PAIR_SPECS, Seq2Seq
from tfaf.models.weights import assign_variables, named_variables
from tfaf.storage.checkpoints import under
from tfaf.storage.loading import build_network
from tfaf.storage.names import StoredModel
from tfaf.storage.run import RunDirectory
from tfaf.text.vocabulary import Tokenizers


class PassComparison:
    """The reference attention, and the student's under both histories, without dropout."""

    def __init__(
        self, student: Seq2Seq, teacher: Seq2Seq, tokenizers: Tokenizers, epsilon: float
    ) -> None:
        def compare(source_ids: tf.Tensor, target_ids: tf.Tensor, k: tf.Tensor) -> list[tf.Tensor]:
            batch = Batch(source_ids, target_ids, tf.constant([0, 0]), training=False)
            reference = reference_scores(teacher, source_ids, target_ids)
            passes = probe_passes(
                student.decoder, batch.encode(student), batch, reference, epsilon, sample=False
            )
            return [
                *map(tf.nn.softmax, (reference, passes.a.scores, passes.b.scores)),
                tf.argmax(student.decoder.logits(passes.a.attentional), axis=-1),
                passes.kl_a,
                passes.kl_b,
                selects_pass_a(passes, k),
            ]

        self._compare = tf.function(compare, [*PAIR_SPECS, tf.TensorSpec([])], autograph=False)
        self._tokenizers = tokenizers

    def __call__(self, source: str, target: str | Hypothesis, k: float) -> Alignment:
        read, written = map(Words.of_text, self._tokenizers, (source, target))
        outputs = run_on_pair(self._compare, read, written, tf.constant(k, tf.float32))
        reference, a, b, generated, kl_a, kl_b, uses_a = (part[0].numpy() for part in outputs)
        own = Words.of_ids(self._tokenizers.target, generated.tolist())
        panels = [
            ("Reference attention (teacher)", written, reference, False),
            (f"Pass A, generated history: KL {kl_a:.2f}", own, a, bool(uses_a)),
            (f"Pass B, reference history: KL {kl_b:.2f}", written, b, not uses_a),
        ]
        return Alignment(
            read.labels,
            [
                Panel(title, words.labels, merge_subwords(weights, read, words), selected)
                for title, words, weights, selected in panels
            ],
        )


def stored_pass_comparison(
    model: StoredModel, translator: Translator
) -> Callable[[str, str | Hypothesis], Alignment] | None:
    config, graph = model.config, translator.graph
    if model.phase != "main" or not config.forces_attention:
        return None
    checkpoint = RunDirectory(model.path).checkpoints("main").latest()
    tied = "teacher" not in checkpoint.architectures
    teacher = graph.network if tied else build_network(checkpoint.weights("teacher"))
    governor = Governor(config.train.method, config.forcing)
    assign_variables(named_variables(governor), under("governor", checkpoint.arrays))
    compare = PassComparison(graph.network, teacher, graph.tokenizers, config.forcing.epsilon)
    return functools.partial(compare, k=float(governor.k()))
