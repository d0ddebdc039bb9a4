"""Dev BLEU and the examples for TensorBoard, from float32 copies on one device."""

from tfaf.config import Config
from tfaf.evaluation.alignment import OwnAttention
from tfaf.evaluation.bleu import Scorer
from tfaf.evaluation.passes import PassComparison
from tfaf.inference.translator import Translator
from tfaf.models import AttentionForcingModel, Seq2Seq
from tfaf.models.weights import copy_weights
from tfaf.training.board import Board
from tfaf.training.inputs import TrainingData

# The stored search settings may change between resumes; the choice of the best checkpoint may not.
_GREEDY = {"beam_size": 1, "replace_unknown": False}


def dev_bleu(translator: Translator, data: TrainingData) -> float | None:
    if data.dev is None:
        return None
    translations = translator.translate(data.dev.sources, **_GREEDY)
    return Scorer(translator.config, data.dev).bleu(translations)


class Validator:
    def __init__(
        self, model: AttentionForcingModel, data: TrainingData, config: Config, forcing: bool
    ) -> None:
        self._model, self._data = model, data
        self._student = Seq2Seq(**model.student.architecture, dtype="float32")
        self._teacher = model.teacher and Seq2Seq(**model.teacher.architecture, dtype="float32")
        self._translator = Translator(self._student, data.tokenizers, config)
        self._own_attention = OwnAttention(self._translator.graph)
        self._compare = None
        if forcing:
            teacher = self._teacher or self._student
            self._compare = PassComparison(
                self._student, teacher, data.tokenizers, config.forcing.epsilon
            )

    def validate(self, board: Board, step: int) -> float | None:
        copy_weights(self._model.student, self._student)
        if self._model.teacher and self._teacher:
            copy_weights(self._model.teacher, self._teacher)
        examples = self._data.examples
        translations = self._translator.translate([source for source, _ in examples], **_GREEDY)
        for number, (source, target) in enumerate(examples):
            if self._compare:
                alignment = self._compare(source, target, float(self._model.governor.k()))
            else:
                alignment = self._own_attention(source, target)
            lines = {"source": source, "reference": target, "translation": translations[number]}
            board.example(step, number + 1, lines, alignment)
        return dev_bleu(self._translator, self._data)
