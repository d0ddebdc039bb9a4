"""Reads the model of `--teacher` or `--init_from`, and fits it to the new run."""

import json
import logging
import shlex
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from tfaf.config import Config
from tfaf.data.parallel import ParallelText
from tfaf.data.vocabularies import BareText, extend_vocabularies, given_vocabulary
from tfaf.errors import UserError
from tfaf.models import Seq2Seq
from tfaf.models.for_text import architecture_for
from tfaf.models.weights import named_variables
from tfaf.storage.checkpoints import Weights
from tfaf.storage.loading import read_weights
from tfaf.storage.names import StoredModel
from tfaf.storage.run import Role
from tfaf.text.tokens import UNKNOWN_ID
from tfaf.text.vocabulary.pair import Tokenizers, load_tokenizers
from tfaf.text.vocabulary.trimming import count_ids, ids_to_keep, spelling_ids, trimmed
from tfaf.text.vocabulary.vocabularies import SIDES, Vocabularies
from tfaf.training.planning.phases import Origin
from tfaf.training.planning.plan import RunPlan

logger = logging.getLogger(__name__)

# In standard deviations of the old rows. Training hardly moves a published model's rows, so new
# ones that start close together are never told apart.
NEW_ROW_SPREAD = 0.5
_LEADING_IDS = ("source_prefix_ids", "target_start_ids")
# Each array that has an entry for every token: its side, and that axis.
_VOCABULARY_AXES = {
    "encoder/embedding": (0, 0),
    "decoder/embedding": (1, 0),
    "decoder/output_kernel": (1, 1),
    "decoder/output_bias": (1, 0),
}


class GivenModel(NamedTuple):
    model: StoredModel
    weights: Weights
    tokenizers: Tokenizers

    @classmethod
    def read(cls, model: StoredModel) -> Self:
        weights = read_weights(model)
        tokenizers = load_tokenizers(model.vocabulary, model.config.text)
        sizes = [weights.architecture[f"{side}_vocab_size"] for side in SIDES]
        if sizes != [tokenizer.size for tokenizer in tokenizers]:
            raise UserError(f"{model.vocabulary} does not fit the weights; restore it from a copy")
        return cls(model, weights, tokenizers)

    def fitted_to(self, plan: RunPlan, text: ParallelText) -> Self:
        """Trims a teacher's vocabulary to the text, or extends a fine-tune's to cover it."""
        config = plan.config
        if plan.role is Role.TEACHER:
            self._require_same_tokens(config)
            check_teachers_prefix(plan, self.tokenizers)
            return self._trimmed(config, text) if config.student.vocab_size else self
        extended = extend_vocabularies(self.tokenizers.vocabularies, config, text)
        tokenizers = Tokenizers.of(extended)
        added = [new.size - old.size for new, old in zip(tokenizers, self.tokenizers, strict=True)]
        if any(added):
            logger.info("The vocabularies grow by %s and %s.", *(f"{n:,}" for n in added))
        architecture = architecture_for(config, tokenizers)
        weights = Weights(architecture, self.weights.arrays)
        if any(added):
            weights = _grown(weights, np.random.default_rng(config.seed))
        return self._replace(weights=weights, tokenizers=tokenizers)

    def _trimmed(self, config: Config, text: ParallelText) -> Self:
        old, size = self.tokenizers.vocabularies, config.student.vocab_size or 0
        bare = BareText(text, config.data.protect, [each.spelling for each in old])
        counts = [count_ids(each, bare.side(side)) for side, each in enumerate(old)]
        architecture = dict(self.weights.architecture)
        prefix = architecture["source_prefix_ids"]
        if architecture["shared_embedding"]:
            openings = [*prefix, *old.target.opening, *spelling_ids(old.target)]
            kept = [ids_to_keep(old.source, counts[0] + counts[1], size, openings)] * 2
        else:
            kept = list(map(ids_to_keep, old, counts, [size] * 2, [prefix, ()]))
        for side, ids, key in zip(SIDES, kept, _LEADING_IDS, strict=True):
            architecture[f"{side}_vocab_size"] = len(ids)
            architecture[key] = np.searchsorted(ids, architecture[key]).tolist()
        arrays = dict(self.weights.arrays)
        for name in arrays.keys() & _VOCABULARY_AXES.keys():
            place, axis = _VOCABULARY_AXES[name]
            arrays[name] = arrays[name].take(kept[place], axis)
        tokenizers = Tokenizers.of(Vocabularies(*map(trimmed, old, kept)))
        return self._replace(weights=Weights(architecture, arrays), tokenizers=tokenizers)

    def _require_same_tokens(self, config: Config) -> None:
        theirs, ours = self.model.config.text, config.text
        for key in ("tokenizer", "lowercase"):
            if (value := getattr(theirs, key)) != getattr(ours, key):
                raise UserError(
                    f"the teacher splits text differently; set text.{key}={str(value).lower()}"
                )
        for side, tokenizer in zip(SIDES, self.tokenizers, strict=True):
            own = getattr(ours, f"{side}_vocab") and given_vocabulary(config, side)
            if own and own.serialize() != tokenizer.serialize():
                raise UserError(
                    f"text.{side}_vocab is not the teacher's vocabulary; set it to null"
                )
        source, target = self.tokenizers
        if ours.shared_vocab and source.vocabulary.tokens != target.vocabulary.tokens:
            raise UserError(
                "the student takes the teacher's two vocabularies; set text.shared_vocab=false"
            )


def check_teachers_prefix(plan: RunPlan, tokenizers: Tokenizers) -> None:
    """Checks the teacher's source prefix, which its attention covers, so forcing needs the same."""
    ids = list((plan.given or {}).get("source_prefix_ids", ()))
    if ids == architecture_for(plan.config, tokenizers)["source_prefix_ids"]:
        return
    prefix = tokenizers.source.decode(tf.ragged.constant([ids], tf.int32)).numpy()[0].decode()
    setting = f"text.source_prefix={json.dumps(prefix, ensure_ascii=False)}"
    remedy = f"pass --set={shlex.quote(setting)}"
    if plan.phases.main.teacher is Origin.GIVEN:
        raise UserError(f"the teacher reads another prefix before each source; {remedy}")
    logger.warning("The teacher reads another prefix before each source. To match it, %s.", remedy)


def _grown(weights: Weights, generator: np.random.Generator) -> Weights:
    """Pads each array to the shape that the architecture gives it."""
    variables = named_variables(Seq2Seq(**weights.architecture))
    arrays = {}
    for name, array in weights.arrays.items():
        for axis, size in enumerate(variables[name].shape):
            if added := size - array.shape[axis]:
                array = np.concatenate([array, _new_entries(array, axis, added, generator)], axis)
        arrays[name] = array
    return Weights(weights.architecture, arrays)


def _new_entries(
    old: np.ndarray, axis: int, count: int, generator: np.random.Generator
) -> np.ndarray:
    """Draws new tokens' entries near the unknown token's, which has stood in for them so far."""
    if old.ndim == 1:  # An output bias
        return np.full(count, np.median(old), old.dtype)
    shape = (*old.shape[:axis], count, *old.shape[axis + 1 :])
    spread = NEW_ROW_SPREAD * old.std(axis, keepdims=True)
    return generator.normal(old.take([UNKNOWN_ID], axis), spread, shape).astype(old.dtype)
