"""The student and the teacher that a phase starts with."""

import logging
from typing import NamedTuple

from tfaf.config import Config
from tfaf.config.model import ModelConfig
from tfaf.models import Seq2Seq
from tfaf.models.for_text import architecture_for
from tfaf.models.weights import assign_variables, copy_weights, named_variables
from tfaf.storage.checkpoints import Weights
from tfaf.storage.loading import build_network
from tfaf.training.inputs import TrainingData

logger = logging.getLogger(__name__)


class Student(NamedTuple):
    network: Seq2Seq
    inherited: bool  # Whether it starts from trained weights.


def make_student(config: Config, data: TrainingData, trained: Weights | None) -> Student:
    network = Seq2Seq(**architecture_for(config, data.tokenizers), dtype=config.train.precision)
    if trained:
        differences = _differences(trained, network)
        if not differences:
            assign_variables(named_variables(network), trained.arrays)
            return Student(network, True)
        logger.info(
            "The teacher differs in %s: the student starts from random weights.", differences
        )
    network.set_unigram_bias(data.corpus.id_counts(1, data.tokenizers.target.size))
    return Student(network, False)


def make_teacher(config: Config, student: Seq2Seq, trained: Weights | None) -> Seq2Seq:
    if config.forcing.teacher == "tied":
        return student
    if trained:
        return build_network(trained, config.train.precision)
    teacher = Seq2Seq(**student.architecture, dtype=config.train.precision)
    if config.forcing.student_init == "teacher":
        copy_weights(student, teacher)
    elif student.decoder.output_bias is not None and teacher.decoder.output_bias is not None:
        teacher.decoder.output_bias.assign(student.decoder.output_bias.numpy())
    return teacher


def _differences(trained: Weights, student: Seq2Seq) -> str:
    theirs = ModelConfig.of_architecture(trained.architecture).weight_settings()
    own = student.settings.weight_settings()
    keys = ["type"] if theirs["type"] != own["type"] else [k for k in own if theirs[k] != own[k]]
    names = [f"model.{key}" for key in keys]
    if trained.architecture.get("shared_embedding", False) != student.shared_embedding:
        names.append("text.shared_vocab")
    return ", ".join(names)
