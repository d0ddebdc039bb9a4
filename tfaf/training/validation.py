"""Dev scores and the examples for TensorBoard, from float32 copies on one device."""

import functools
from typing import NamedTuple

from tfaf.config import Config
from tfaf.evaluation.bleu import Scorer
from tfaf.inference.translator import Translator
from tfaf.models import AttentionForcingModel, Seq2Seq
from tfaf.models.for_text import architecture_for
from tfaf.models.weights import assign_variables, copy_weights, named_variables
from tfaf.pictures.alignment import Alignment, OwnAttention
from tfaf.pictures.passes import PassComparison
from tfaf.runs.inputs import TrainingData
from tfaf.storage.checkpoints import Weights
from tfaf.storage.loading import build_network


class DevScores(NamedTuple):
    bleu: float
    loss: float  # The references' NLL per token.


class Example(NamedTuple):
    lines: dict[str, str]  # By their labels.
    alignment: Alignment


class Validator:
    """Serves all phases of a run, so that its graphs are traced once."""

    def __init__(self, data: TrainingData, config: Config) -> None:
        self._data, self._config = data, config
        self._student = Seq2Seq(**architecture_for(config, data.tokenizers), dtype="float32")
        # A resume may change the search settings, but not how the best checkpoint is chosen.
        self._greedy = {
            "beam_size": 1,
            "replace_unknown": False,
            "protect": config.data.protect,
            "split_sentences": False,
            "repair": False,
        }
        self._teacher: Seq2Seq | None = None
        self._translator = Translator(self._student, data.tokenizers, config)
        self._own_attention = OwnAttention(self._translator.graph)

    def validate(self, model: AttentionForcingModel) -> tuple[DevScores | None, list[Example]]:
        copy_weights(model.student, self._student)
        return self._score(self._translator), self._examples(model)

    def score_teacher(self, teacher: Weights) -> DevScores | None:
        prefix = self._student.architecture["source_prefix_ids"]
        has_other_prefix = teacher.architecture.get("source_prefix_ids", []) != prefix
        if has_other_prefix or self._config.differences_from(teacher.architecture):
            network = build_network(teacher)
            return self._score(Translator(network, self._data.tokenizers, self._config))
        assign_variables(named_variables(self._student), teacher.arrays)
        return self._score(self._translator)

    def _score(self, translator: Translator) -> DevScores | None:
        if (dev := self._data.dev) is None:
            return None
        bleu = Scorer(self._config, dev).bleu(translator.translate(dev.sources, **self._greedy))
        pairs = zip(dev.sources, dev.targets, strict=True)
        rows = list(translator.likelihoods(pairs, protect=self._config.data.protect))
        tokens = max(sum(row.tokens for row in rows), 1)
        return DevScores(bleu, -sum(row.log_probability for row in rows) / tokens)

    def _examples(self, model: AttentionForcingModel) -> list[Example]:
        pairs, k, examples = self._data.examples, model.pass_threshold(), []
        if k is not None and model.teacher:
            self._teacher = self._teacher or Seq2Seq(**model.teacher.architecture, dtype="float32")
            copy_weights(model.teacher, self._teacher)
        translations = self._translator.translate([source for source, _ in pairs], **self._greedy)
        for (source, target), translation in zip(pairs, translations, strict=True):
            if k is None:
                alignment = self._own_attention(source, target)
            else:
                alignment = self._compare_passes(source, target, k)
            lines = {"source": source, "reference": target, "translation": translation}
            examples.append(Example(lines, alignment))
        return examples

    @functools.cached_property
    def _compare_passes(self) -> PassComparison:
        teacher = self._teacher or self._student
        return PassComparison(self._student, teacher, self._data.tokenizers, self._config.forcing)
