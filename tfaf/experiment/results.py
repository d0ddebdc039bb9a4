"""What a study has measured: each run's scores and training, and each arm against the control."""

import functools
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from tfaf.config import Config
from tfaf.evaluation import significance
from tfaf.evaluation.scores import BLEU, DECIDING, Evaluation, Measure
from tfaf.evaluation.significance import Counts, Difference
from tfaf.experiment.arms import CONTROL, TEACHER, Arm
from tfaf.experiment.folder import ScoredSet

DEV, TEST = "dev", "test"

Curve = list[tuple[int, float]]  # By step.


class Validation(NamedTuple):
    step: int
    seconds: float
    score: float  # By the deciding metric.


class Training(NamedTuple):
    """Holds a run's logged times and curves. Times leave out compiling, validating and saving."""

    seconds: float
    pretraining_seconds: float  # Of an arm's own pretraining.
    validations: list[Validation]
    pass_a_share: Curve
    own_history_share: Curve  # Pass A, and with a history other than the reference.

    @classmethod
    def from_log(cls, rows: Sequence[Mapping[str, Any]], phase: str, metric: str = "bleu") -> Self:
        seconds, validations = {"pretrain": 0.0, "main": 0.0}, []
        for row in rows:
            if "target_tokens" in row:
                seconds[row["phase"]] += row["target_tokens"] / row["target_tokens_per_second"]
            if f"dev_{metric}" in row and row["phase"] == phase:
                validations.append(Validation(row["step"], seconds[phase], row[f"dev_{metric}"]))
        pass_a, own_history = (
            [(row["step"], row[key]) for row in rows if key in row]
            for key in ("pass_a_share", "pass_a_differs_share")
        )
        pretraining = seconds["pretrain"] if phase == "main" else 0.0
        return cls(seconds[phase], pretraining, validations, pass_a, own_history)


class Spread(NamedTuple):
    """Summarises seeds. There is no mean if a run has no value, and no deviation for one seed."""

    mean: float | None
    std: float | None

    @classmethod
    def of(cls, values: Iterable[float | None]) -> Self:
        values = list(values)
        known = [value for value in values if value is not None]
        if len(known) < len(values):
            return cls(None, None)
        return cls(statistics.mean(known), statistics.stdev(known) if len(known) > 1 else None)


class RunResult(NamedTuple):
    seed: int | None  # A given teacher has none.
    config: Config  # As the run stored it.
    parameters: int
    training: Training
    evaluations: dict[str, Evaluation]  # By the set's name, as are the counts.
    counts: dict[str, Counts]


class Comparison(NamedTuple):
    """Compares an arm with the control, on one set."""

    difference: Difference
    gains: list[float]  # For each seed, as are the p-values.
    p_values: list[float]


@dataclass(frozen=True)
class ArmResult:
    arm: Arm
    runs: list[RunResult]

    def spread(self, set_name: str, measure: Measure) -> Spread:
        return Spread.of(measure.of(run.evaluations[set_name].scores) for run in self.runs)

    def bleu(self, set_name: str) -> float:
        return self.spread(set_name, BLEU).mean or 0.0

    def against(self, control: Self, set_name: str) -> Comparison:
        theirs, own = (np.stack([r.counts[set_name] for r in arm.runs]) for arm in (control, self))
        gains = significance.score_of(own.sum(axis=1)) - significance.score_of(theirs.sum(axis=1))
        p_values = [significance.p_value(*pair) for pair in zip(theirs, own, strict=True)]
        return Comparison(significance.difference(theirs, own), gains.tolist(), p_values)


@dataclass(frozen=True)
class Study:
    config: Config
    training_text: str  # Its files and size, in words.
    sets: list[ScoredSet]  # Dev comes first.
    results: list[ArmResult]
    given_teacher: str | None = None
    left_out: Sequence[str] = ()  # Arms in the folder that the settings no longer name.
    command: str = ""

    @property
    def metric(self) -> Measure:
        """Returns the metric that the verdicts rest on."""
        return DECIDING[self.config.metric]

    def score(self, result: ArmResult, set_name: str) -> float:
        return result.spread(set_name, self.metric).mean or 0.0

    @property
    def final_split(self) -> str:
        return final_split(self.sets)

    @property
    def test_names(self) -> list[str]:
        """Names the sets that verdicts rest on: the test sets, or dev if there is none."""
        return [each.name for each in self.sets[1:]] or [DEV]

    @property
    def is_synthetic(self) -> bool:
        return self.config.data.corpus == "demo" and not self.config.data.train

    @property
    def seeds(self) -> list[int | None]:
        return [run.seed for run in self.control.runs]

    @property
    def control(self) -> ArmResult:
        return next(result for result in self.results if result.arm.name == CONTROL)

    @property
    def students(self) -> list[ArmResult]:
        """Returns the control, then its rivals."""
        return [result for result in self.results if result.arm.name != TEACHER]

    @property
    def rivals(self) -> list[ArmResult]:
        return [result for result in self.students if result is not self.control]

    @property
    def best_on_dev(self) -> ArmResult | None:
        return self._best_on_dev(self.rivals)

    @property
    def chosen_k(self) -> ArmResult | None:
        """Returns the arm whose k is best on dev, except k=0, which generates no history."""
        return self._best_on_dev([result for result in self.rivals if result.arm.k])

    def comparison(self, rival: ArmResult, set_name: str) -> Comparison:
        return self._comparisons[rival.arm.name, set_name]

    def _best_on_dev(self, results: Sequence[ArmResult]) -> ArmResult | None:
        return max(results, key=lambda result: self.score(result, DEV), default=None)

    @functools.cached_property
    def _comparisons(self) -> dict[tuple[str, str], Comparison]:
        return {
            (rival.arm.name, each.name): rival.against(self.control, each.name)
            for rival in self.rivals
            for each in self.sets
        }


def final_split(sets: Sequence[ScoredSet]) -> str:
    """Names the set of the paper's tables and figures."""
    return TEST if any(each.name == TEST for each in sets) else DEV
