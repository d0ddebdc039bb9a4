"""Scores a study's models, each on each set only once."""

import contextlib
import hashlib
import json
import logging
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from tfaf.config import Config
from tfaf.config.search_options import PLAIN
from tfaf.errors import UserError
from tfaf.evaluation.bleu import Scorer
from tfaf.evaluation.metrics import Evaluator
from tfaf.evaluation.scores import Evaluation
from tfaf.experiment.folder import ScoredSet
from tfaf.experiment.results import RunResult, Training, final_split
from tfaf.files import write_text
from tfaf.models.weights import assign_variables, named_variables
from tfaf.storage.checkpoints import Weights
from tfaf.storage.loading import read_weights
from tfaf.storage.names import StoredModel, find_model
from tfaf.translation.translator import Translator

logger = logging.getLogger(__name__)


class StudyScorer:
    """Keeps each result in `folder`, under a hash of everything that it depends on."""

    def __init__(self, config: Config, sets: Sequence[ScoredSet], folder: Path) -> None:
        self._config, self._sets, self._folder = config, sets, folder
        self._scorers = {each.name: Scorer(config, each.text) for each in sets}
        self._evaluator: Evaluator | None = None
        self._graph_key = ""

    def score(self, name: str, config: Config, seed: int | None, training: Training) -> RunResult:
        """Scores the model `name`, with the search of `config`."""
        model, search = find_model(name), config.search.model_dump() | PLAIN
        weights = read_weights(model)
        graph_key = _graph_key(model, weights, config)
        model_key = _hash(graph_key, search, weights.fingerprint())
        evaluations, counts = {}, {}
        for each in self._sets:
            scorer, is_final = self._scorers[each.name], each.name == final_split(self._sets)
            samples = self._config.experiment.samples if is_final else 0
            scoring = [self._config.evaluation.model_dump(), scorer.tokenised, scorer.signature]
            scoring += [self._config.text.target_language] * bool(
                self._config.evaluation.detokenize
            )
            path = self._folder / f"{_hash(model_key, samples, scoring, each.text)}.json"
            if not (evaluation := _read(path)):
                logger.info("Scoring on the set %s.", each.name)
                evaluator = self._evaluator_of(name, graph_key, weights)
                try:
                    evaluation = evaluator.evaluate(each.text, scorer, samples, **search)
                except UserError as error:
                    raise UserError(f"{each.origin}: {error}") from None
                write_text(path, evaluation.model_dump_json())
            evaluations[each.name] = evaluation
            counts[each.name] = scorer.counts(evaluation.translations, self._config.metric)
        parameters = sum(array.size for array in weights.arrays.values())
        return RunResult(seed, model.config, parameters, training, evaluations, counts)

    def _evaluator_of(self, name: str, graph_key: str, weights: Weights) -> Evaluator:
        """Returns an evaluator, reusing the traced graphs for runs that differ only in weights."""
        if self._evaluator and graph_key == self._graph_key:
            network = self._evaluator.translator.graph.network
            assign_variables(named_variables(network), weights.arrays)
        else:
            self._evaluator, self._graph_key = Evaluator(Translator.load(name)), graph_key
        return self._evaluator


def _graph_key(model: StoredModel, weights: Weights, config: Config) -> str:
    vocabulary = [path.read_bytes().hex() for path in sorted(model.vocabulary.iterdir())]
    # `forcing` names the heads whose attention points at an unknown word's replacement.
    heads = config.forcing.model_dump(include={"layers", "heads"})
    replacing = heads if config.search.replace_unknown else None
    return _hash(weights.architecture, vocabulary, model.config.text.lowercase, replacing)


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def _read(path: Path) -> Evaluation | None:
    """Reads a stored evaluation, or None if it is missing, damaged or lacks a newer metric."""
    with contextlib.suppress(FileNotFoundError, ValidationError):
        return Evaluation.model_validate_json(path.read_bytes())
    return None
