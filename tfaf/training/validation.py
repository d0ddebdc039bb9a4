"""Dev scores and the examples for TensorBoard, under the commands and under `fit`."""

import functools
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

from tfaf.config import Config
from tfaf.config.search_options import PLAIN
from tfaf.data.directions import UNNAMED
from tfaf.data.parallel import HeldOut
from tfaf.evaluation.bleu import Scorer
from tfaf.evaluation.pictures.alignment import Alignment, OwnAttention
from tfaf.evaluation.pictures.passes import PassComparison
from tfaf.models import AttentionForcingModel, Seq2Seq
from tfaf.models.for_text import architecture_for
from tfaf.models.weights import assign_variables, copy_weights, named_variables
from tfaf.storage.checkpoints import Arrays, Weights
from tfaf.storage.loading import build_network
from tfaf.text.readers.languages import Languages
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.training.planning.inputs import TrainingData
from tfaf.translation.translator import Translator


class DevScores(NamedTuple):
    bleu: float
    chrf: float
    loss: float  # The references' NLL per token.
    metric: str  # The one that decides.
    directions: tuple[tuple[str, "DevScores"], ...] = ()  # Each of several, whose means these are.

    @classmethod
    def mean_of(cls, scores: Mapping[Languages, "DevScores"]) -> "DevScores":
        if UNNAMED in scores:
            return scores[UNNAMED]
        *columns, metrics, _ = zip(*scores.values(), strict=True)
        bleu, chrf, loss = map(statistics.fmean, columns)
        return cls(bleu, chrf, loss, metrics[0], tuple((str(k), own) for k, own in scores.items()))

    @property
    def score(self) -> float:
        return self.bleu if self.metric == "bleu" else self.chrf

    @property
    def row(self) -> dict[str, float]:
        row = {"dev_bleu": self.bleu, "dev_chrf": self.chrf, "dev_loss": self.loss}
        for direction, own in self.directions:
            row |= {f"{column}/{direction}": value for column, value in own.row.items()}
        return row

    def __str__(self) -> str:
        means = f"dev BLEU {self.bleu:.2f}, dev chrF {self.chrf:.2f}, dev loss {self.loss:.3f}"
        return "\n  ".join([means, *(f"{direction}: {own}" for direction, own in self.directions)])


class Example(NamedTuple):
    lines: dict[str, str]  # By their labels.
    alignment: Alignment


class Validator:
    """Translates with one network, so that its graphs are traced once.

    Args:
        student: The network that trains, or another that takes its weights at each validation.
        tokenizers: The student's tokenizers.
        config: The settings of scoring, of placeholders and of the forced heads.
        dev: The sets to score, by direction.
        shown: The pairs to draw, under their one direction.
    """

    def __init__(
        self,
        student: Seq2Seq,
        tokenizers: Tokenizers,
        config: Config,
        dev: Mapping[Languages, HeldOut],
        shown: Mapping[Languages, Sequence[tuple[str, ...]]],
    ) -> None:
        self._student, self._tokenizers, self._config = student, tokenizers, config
        self._dev, ((direction, self._shown),) = dev, shown.items()
        # A resume may change the search settings, but not how the best checkpoint is chosen.
        protect = config.data.protect
        self._greedy = {"beam_size": 1, "replace_unknown": False, "protect": protect, **PLAIN}
        self._teacher: Seq2Seq | None = None
        self._passes: PassComparison | None = None
        self._translator = Translator(student, tokenizers, config)
        self._showing = self._translator.in_direction(*direction)
        self._own_attention = OwnAttention(self._showing.graph)

    @classmethod
    def for_run(cls, data: TrainingData, config: Config) -> Self:
        """Makes a validator for all phases of a run, with a float32 copy on one device."""
        student = Seq2Seq(**architecture_for(config, data.tokenizers), dtype="float32")
        return cls(student, data.tokenizers, config, data.dev, data.examples)

    def validate(
        self, model: AttentionForcingModel | Seq2Seq, weights: Arrays | None = None
    ) -> tuple[DevScores | None, list[Example]]:
        """Scores and draws the validator's network, after giving it any `weights`."""
        if weights:
            assign_variables(named_variables(self._student), weights)
        return self._score(self._translator), self._examples(model)

    def score_teacher(self, teacher: Weights) -> DevScores | None:
        prefix = self._student.architecture["source_prefix_ids"]
        has_other_prefix = teacher.architecture["source_prefix_ids"] != prefix
        if has_other_prefix or self._config.differences_from(teacher.architecture):
            network = build_network(teacher)
            return self._score(Translator(network, self._tokenizers, self._config))
        assign_variables(named_variables(self._student), teacher.arrays)
        return self._score(self._translator)

    def _score(self, translator: Translator) -> DevScores | None:
        scores = {
            key: self._score_one(translator.in_direction(*key), dev)
            for key, dev in self._dev.items()
        }
        return DevScores.mean_of(scores) if scores else None

    def _score_one(self, translator: Translator, dev: HeldOut) -> DevScores:
        scorer, found = (
            Scorer(translator.config, dev),
            translator.translate(dev.sources, **self._greedy),
        )
        pairs = zip(dev.sources, dev.targets, strict=True)
        rows = list(translator.likelihoods(pairs, protect=self._config.data.protect))
        tokens = max(sum(row.tokens for row in rows), 1)
        loss = -sum(row.log_probability for row in rows) / tokens
        return DevScores(scorer.bleu(found), scorer.chrf(found), loss, self._config.metric)

    def _examples(self, model: AttentionForcingModel | Seq2Seq) -> list[Example]:
        if not self._shown:
            return []
        attend: Callable[[str, str], Alignment] = self._own_attention
        if isinstance(model, AttentionForcingModel) and (k := model.pass_threshold()) is not None:
            attend = functools.partial(self._pass_comparison(model), k=k)
        sources = [source for source, _ in self._shown]
        translations = self._showing.translate(sources, **self._greedy)
        examples = []
        for (source, target), translation in zip(self._shown, translations, strict=True):
            lines = {"source": source, "reference": target, "translation": translation}
            examples.append(Example(lines, attend(source, target)))
        return examples

    def _pass_comparison(self, model: AttentionForcingModel) -> PassComparison:
        """Takes the teacher as it is now, and copies it wherever the student is a copy."""
        teacher = model.teacher or self._student
        if model.teacher and model.student is not self._student:
            self._teacher = self._teacher or Seq2Seq(**teacher.architecture, dtype="float32")
            copy_weights(teacher, self._teacher)
            teacher = self._teacher
        if not self._passes:
            graph = self._showing.graph
            self._passes = PassComparison(graph.network, teacher, graph.tokenizers, graph.forcing)
        return self._passes
