"""Which attention can be forced on a student, and in what form."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfaf.config import Config
from tfaf.config.model import ModelConfig
from tfaf.errors import UserError
from tfaf.layers.base import MASKED_SCORE, sizes
from tfaf.layers.network import Encoding, ForcedAttention


def fit_reference(scores: tf.Tensor, encoding: Encoding, heads: tuple[int, ...]) -> ForcedAttention:
    """Word links have one row for all heads, and give a source prefix no weight."""
    prefix = sizes(encoding.mask)[1] - sizes(scores)[-1]
    scores = tf.pad(scores, [[0, 0], [0, 0], [0, 0], [prefix, 0]], constant_values=MASKED_SCORE)
    if scores.shape[1] != len(heads):
        scores = tf.repeat(scores, len(heads), axis=1)
    return ForcedAttention(scores, heads)


def attention_mismatch(teacher: ModelConfig, student: ModelConfig) -> str | None:
    """A teacher fits if each of the student's heads has its counterpart."""
    if teacher.attention_layout == student.attention_layout:
        return None
    keys = ["type"] if teacher.type != student.type else ["decoder_layers", "heads"]
    differences = " and ".join(
        f"model.{key}={getattr(teacher, key)} against {getattr(student, key)}"
        for key in keys
        if getattr(teacher, key) != getattr(student, key)
    )
    return f"the teacher's attention does not fit the student's: it has {differences}"


def require_fitting_teacher(teacher_architecture: Mapping[str, Any], config: Config) -> None:
    if not config.forces_teacher or config.forcing.teacher == "tied":
        return
    if mismatch := attention_mismatch(
        ModelConfig.of_architecture(teacher_architecture), config.model
    ):
        raise UserError(f"{mismatch}; give the student the teacher's values, or use --init_from")
