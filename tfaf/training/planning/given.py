"""Reads the model of `--teacher` or `--init_from`, and fits it to the new run."""

import json
import logging
import shlex
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from tfaf.config import Config
from tfaf.config.model import ModelConfig
from tfaf.data.bare_text import BareText
from tfaf.data.directions import directions_of
from tfaf.data.extending import extend_vocabularies
from tfaf.data.parallel import ParallelText
from tfaf.data.vocabularies import given_vocabulary
from tfaf.errors import UserError
from tfaf.models.for_text import architecture_for
from tfaf.storage.checkpoints import Architecture, Weights
from tfaf.storage.loading import read_weights
from tfaf.storage.names import StoredModel
from tfaf.storage.run import Role
from tfaf.text.readers.languages import languages_of
from tfaf.text.vocabulary.directed import LeadingIds, for_text, pinned
from tfaf.text.vocabulary.pair import Tokenizers, load_tokenizers
from tfaf.text.vocabulary.trimming import count_ids, ids_to_keep, spelling_ids, trimmed
from tfaf.text.vocabulary.vocabularies import SIDES, SubwordVocabulary, Vocabularies
from tfaf.training.planning.growing import VOCABULARY_AXES, grown
from tfaf.training.planning.phases import Origin
from tfaf.training.planning.plan import RunPlan

logger = logging.getLogger(__name__)


class GivenModel(NamedTuple):
    model: StoredModel
    weights: Weights
    tokenizers: Tokenizers

    @classmethod
    def read(cls, model: StoredModel) -> Self:
        weights = read_weights(model)
        tokenizers = load_tokenizers(model.vocabulary, model.config.text)
        if not tokenizers.vocabularies.fit(weights.architecture):
            raise UserError(f"{model.vocabulary} does not fit the weights; restore it from a copy")
        return cls(model, weights, tokenizers)

    def fitted_to(self, plan: RunPlan, text: ParallelText) -> Self:
        """Trims a teacher's vocabulary to the text, or extends a fine-tune's to cover it."""
        config = plan.config
        if plan.role is Role.TEACHER:
            self._require_same_tokens(config)
            teacher = self._in_directions_of(config)
            check_teachers_prefix(plan, teacher.weights.architecture, teacher.tokenizers)
            return teacher._trimmed(config, text) if config.student.vocab_size else teacher
        extended = extend_vocabularies(self.tokenizers.vocabularies, config, text)
        tokenizers = Tokenizers.of(extended)
        added = [new.size - old.size for new, old in zip(tokenizers, self.tokenizers, strict=True)]
        if any(added):
            logger.info("The vocabularies grow by %s and %s.", *(f"{n:,}" for n in added))
        related = languages_of(self.model.config.text)
        arrays = grown(
            self.weights.arrays, self.tokenizers.vocabularies, extended, related, config.seed
        )
        weights = Weights(architecture_for(config, tokenizers), arrays)
        return self._replace(weights=weights, tokenizers=tokenizers)

    def _in_directions_of(self, config: Config) -> Self:
        """Makes a teacher of several directions read its sources as its student will."""
        vocabularies, wanted = self.tokenizers.vocabularies, directions_of(config)
        directions = vocabularies.source.directions
        if lacking := [each for each in wanted if not directions or each not in directions.pairs]:
            raise UserError(f"the teacher does not translate {lacking[0]}; give one that does")
        if not directions:
            return self
        names_in_decoder = any(directions.of(each.target).decoder_start for each in wanted)
        if names_in_decoder and config.model.type != "transformer":
            raise UserError(
                "this teacher's decoder reads the target language, so its student of several "
                "directions must be a Transformer too"
            )
        is_open = not (wanted or vocabularies.source.whole)  # As T5 without a prefix.
        trained = tuple(wanted or [languages_of(self.model.config.text)])
        source, target = vocabularies.general()
        source = source.knowing(source.spelling, source.names)
        source.directions = directions.model_copy(update={"trained": trained, "groups": ()})
        text = config.text if wanted else self.model.config.text
        vocabularies = for_text(Vocabularies(source, target), text)
        tokenizers = Tokenizers.of(pinned(vocabularies) if is_open else vocabularies)
        model = ModelConfig.of_architecture(self.weights.architecture)
        own = architecture_for(config.model_copy(update={"text": text, "model": model}), tokenizers)
        architecture = self.weights.architecture | {key: own[key] for key in LeadingIds._fields}
        return self._replace(
            weights=Weights(architecture, self.weights.arrays), tokenizers=tokenizers
        )

    def _trimmed(self, config: Config, text: ParallelText) -> Self:
        old, size = self.tokenizers.vocabularies, config.student.vocab_size or 0
        old = pinned(old) if isinstance(old.source, SubwordVocabulary) else old
        bare = BareText(text, config.data.protect, [each.spelling for each in old])
        counts = [count_ids(each, bare.side(side)) for side, each in enumerate(old)]
        architecture = dict(self.weights.architecture)
        prefix = architecture["source_prefix_ids"]
        if architecture["shared_embedding"]:
            openings = [*prefix, *old.target.opening, *spelling_ids(old.target)]
            kept = [ids_to_keep(old.source, counts[0] + counts[1], size, openings)] * 2
        else:
            kept = list(map(ids_to_keep, old, counts, [size] * 2, [prefix, ()]))
        for side, ids, key in zip(SIDES, kept, LeadingIds._fields, strict=True):
            architecture[f"{side}_vocab_size"] = len(ids)
            architecture[key] = np.searchsorted(ids, architecture[key]).tolist()
        arrays = dict(self.weights.arrays)
        for name in arrays.keys() & VOCABULARY_AXES.keys():
            place, axis = VOCABULARY_AXES[name]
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


def check_teachers_prefix(plan: RunPlan, teacher: Architecture, tokenizers: Tokenizers) -> None:
    """Checks the teacher's source prefix, which its attention covers, so forcing needs the same."""
    ids = list(teacher.get("source_prefix_ids", ()))
    if ids == architecture_for(plan.config, tokenizers)["source_prefix_ids"]:
        return
    prefix = tokenizers.source.decode(tf.ragged.constant([ids], tf.int32)).numpy()[0].decode()
    setting = f"text.source_prefix={json.dumps(prefix, ensure_ascii=False)}"
    remedy = f"pass --set={shlex.quote(setting)}"
    if plan.phases.main.teacher is Origin.GIVEN:
        raise UserError(f"the teacher reads another prefix before each source; {remedy}")
    logger.warning("The teacher reads another prefix before each source. To match it, %s.", remedy)
