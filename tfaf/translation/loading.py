"""Opens stored models as an engine, which may be an ensemble of them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tfaf.errors import UserError
from tfaf.storage.exports import check_device, is_ctranslate2
from tfaf.storage.names import StoredModel
from tfaf.text.vocabulary.stored import load_vocabularies
from tfaf.text.vocabulary.vocabularies import Vocabularies
from tfaf.translation.engines.ctranslate2_engine import CTranslate2Engine

# Whatever needs TensorFlow is imported where it is used, so a CTranslate2 export runs without it.
if TYPE_CHECKING:
    from tfaf.translation.engines.graph_engine import GraphEngine


def open_engine(
    models: Sequence[StoredModel], device: str
) -> tuple["GraphEngine | CTranslate2Engine", Vocabularies]:
    """Returns the engine of one model or of several, and the vocabularies that they share."""
    first = models[0]
    check_ensemble(models)
    check_device(first, device)
    vocabularies = load_vocabularies(first.vocabulary, first.config.text)
    if is_ctranslate2(first):
        return CTranslate2Engine(first.path, vocabularies, device), vocabularies
    from tfaf.storage.loading import build_network, read_members
    from tfaf.text.vocabulary.pair import Tokenizers
    from tfaf.translation.engines.graph import TextGraph
    from tfaf.translation.engines.graph_engine import GraphEngine

    members = []
    for model in models:
        for weights, forcing in read_members(model):
            if not vocabularies.fit(weights.architecture):
                raise UserError(
                    f"{model.vocabulary} does not fit the weights; restore it from a copy"
                )
            if not all(np.isfinite(array).all() for array in weights.arrays.values()):
                raise UserError(
                    f"{model} has weights that are not numbers, so its training diverged; "
                    "train again with a lower train.learning_rate"
                )
            members.append((build_network(weights), forcing))
    (network, forcing), *others = members
    graph = TextGraph(network, Tokenizers.of(vocabularies), forcing, tuple(others))
    return GraphEngine(graph), vocabularies


def check_ensemble(models: Sequence[StoredModel]) -> None:
    """Refuses models that cannot search together."""
    if len(models) == 1:
        return
    for model in models:
        if is_ctranslate2(model):
            raise UserError(
                f"{model} is a CTranslate2 export, which joins no ensemble; name its run"
            )
        if _reading(model) != _reading(models[0]):
            raise UserError(
                f"{model} and {models[0]} differ in their vocabularies, prefixes or directions; "
                "train an ensemble's models on one text, with one data.dev or data.holdout_seed"
            )


def _reading(model: StoredModel) -> list[object]:
    """Returns all that decides a model's ids."""
    text = model.config.text
    vocabularies = load_vocabularies(model.vocabulary, text).general()
    own = model.directions.pairs if model.directions else model.architecture()["source_prefix_ids"]
    return [text.lowercase, own, *(each.serialize() for each in vocabularies)]
