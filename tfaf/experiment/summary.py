"""A study as the content of `report.json`."""

import math
from typing import Any

from tfaf.evaluation.scores import MEASURES
from tfaf.experiment.arms import TEACHER
from tfaf.experiment.description import VERSION, changed_settings
from tfaf.experiment.results import DEV, TEST, ArmResult, Study
from tfaf.experiment.verdicts import verdict

Json = dict[str, Any]


def summarise(study: Study) -> Json:
    scores = study.control.runs[0].evaluations[study.final_split].scores
    return {
        "version": VERSION,
        "command": study.command,
        "synthetic": study.is_synthetic,
        "final_split": study.final_split,
        "signature": scores.signature,
        "tokenised": scores.tokenised,
        "chosen": study.chosen_k and study.chosen_k.arm.name,
        "best_on_dev": study.best_on_dev and study.best_on_dev.arm.name,
        "given_teacher": study.given_teacher,
        "arms": {result.arm.name: _arm(study, result) for result in study.results},
    }


def _arm(study: Study, result: ArmResult) -> Json:
    arm = result.arm
    return {
        "method": TEACHER if arm.name == TEACHER else arm.config.train.method,
        "k": None if arm.k is None else f"{arm.k:g}",  # JSON has no infinity.
        "settings": {key: _spell_infinity(value) for key, value in changed_settings(arm).items()},
        "loss_terms": arm.phase.loss_terms,
        **_by_set({each.name: _over_seeds(study, result, each.name) for each in study.sets}),
        "runs": [_run(study, result, index) for index in range(len(result.runs))],
    }


def _over_seeds(study: Study, result: ArmResult, set_name: str) -> Json:
    present = result.runs[0].evaluations[set_name].metrics
    entry: Json = {
        m.key: result.spread(set_name, m)._asdict() for m in MEASURES if m.key in present
    }
    if _is_rival(study, result):
        entry["difference"] = study.comparison(result, set_name).difference._asdict()
        entry["verdict"] = verdict(study, result, set_name)
    return entry


def _run(study: Study, result: ArmResult, index: int) -> Json:
    run = result.runs[index]
    entry: Json = {
        "seed": run.seed,
        **_by_set({name: evaluation.metrics for name, evaluation in run.evaluations.items()}),
        "training_seconds": run.training.seconds,
        "pretraining_seconds": run.training.pretraining_seconds,
        "validations": [validation._asdict() for validation in run.training.validations],
        "pass_a_share": run.training.pass_a_share,
        "own_history_share": run.training.own_history_share,
    }
    if _is_rival(study, result):
        entry["p_value"] = study.comparison(result, study.final_split).p_values[index]
    return entry


def _by_set(entries: Json) -> Json:
    """Nests the extra tests under one key, so that users' names cannot clash with ours."""
    own = {name: entries[name] for name in (DEV, TEST) if name in entries}
    return {**own, "extra_tests": {name: entries[name] for name in entries if name not in own}}


def _is_rival(study: Study, result: ArmResult) -> bool:
    return any(result is rival for rival in study.rivals)


def _spell_infinity(value: Any) -> Any:
    return "inf" if value == math.inf else value
