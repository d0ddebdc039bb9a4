"""The part of a report that says what was run."""

import importlib.metadata
import json
import statistics
from collections.abc import Iterator, Mapping
from typing import Any

from tfaf.config import Config, flatten
from tfaf.config.keys import is_among
from tfaf.config.methods import LOSS_TERMS
from tfaf.config.student import StudentConfig
from tfaf.experiment.arms import GAMMA, TEACHER, Arm, K
from tfaf.experiment.markdown import bullets, table, text
from tfaf.experiment.results import ArmResult, Study
from tfaf.training.planning.phases import Origin, Phase

VERSION = importlib.metadata.version("tfaf")
_DESCRIBED_APART = ("seed", "data", "text", "model", "search", "evaluation", "experiment")
_NO_EFFECT_ON_SCORES = (
    "train.method",
    "train.guided_methods",
    "train.keep",
    "train.checkpoint_steps",
    "train.log_steps",
    "train.xla",
    "train.accumulation_steps",
    "forcing.cache_attention",
)
_STARTS = {
    Origin.GIVEN: "the teacher",
    Origin.CUT: "a cut of the teacher",
    Origin.PRETRAINING: "its own pretraining",
    Origin.RANDOM: "random weights",
}
_PRETRAINING = ("train.pretrain_epochs", "train.teacher_checkpoint")


def describe(study: Study) -> Iterator[str]:
    yield "## What was run"
    yield _arms(study)
    yield (
        "Training time is the mean over seeds, without compiling, validating and saving. It "
        "depends on what else the machine was doing."
    )
    yield bullets(_common_ground(study))


def changed_settings(arm: Arm) -> dict[str, Any]:
    """Returns an arm's own settings, with k, γ and any section of a user's method."""
    phase, settings = arm.phase, flatten(arm.config.model_dump())
    section = set(arm.config.model_extra or ()) & {phase.method.name}
    keys = [key for key in settings if key in (K, GAMMA) or is_among(key, section)]
    return {**arm.changes, **{key: settings[key] for key in keys if phase.declares(key)}}


def _arms(study: Study) -> str:
    rows = []
    for result in study.results:
        arm = result.arm
        terms = _settings({name: weight for name, weight in arm.phase.loss_terms.items() if weight})
        is_given = arm.name == TEACHER and study.given_teacher
        training = ["", ""] if is_given else [terms, _STARTS[arm.phase.first_weights]]
        own = [_settings(changed_settings(arm)), _forced(arm.phase)]
        rows.append([text(arm.title), text(arm.name), *own, *training, _time(result)])
    header = ["Training", "Folder", "Own settings", "Forced attention", "Further loss terms"]
    return table([*header, "Starts from", "Training time"], rows, 6)


def _forced(phase: Phase) -> str:
    if phase.teacher and phase.method.needs_reference:
        return "the teacher's"
    if phase.forces_links:
        return "word links"
    reference = phase.reference
    return text(reference.description or reference.__name__) if reference else ""


def _time(result: ArmResult) -> str:
    if result.runs[0].seed is None:
        return "given"
    main = statistics.fmean(run.training.seconds for run in result.runs)
    before = statistics.fmean(run.training.pretraining_seconds for run in result.runs)
    return " + ".join(_duration(seconds) for seconds in (before, main) if seconds)


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _common_ground(study: Study) -> Iterator[str]:
    control = study.control.runs[0]
    config, data = control.config, study.config.data
    command = f", by the command {text(study.command)}" if study.command else ""
    yield f"**Made with** tfaf {VERSION}{command}."
    yield f"**Seeds:** {', '.join(map(str, study.seeds))}. {_teachers(study)}"
    yield (
        "**Control:** teacher forcing, from the same weights and on the same schedule as every "
        "arm that does not say otherwise above. Each run is scored at the checkpoint of its main "
        "phase that is best on dev."
    )
    yield (
        f"**Training text:** {text(study.training_text)}. Pairs with more than {data.max_length} "
        "tokens on a side are then dropped."
    )
    yield f"**Tokens:** {_in_use(config.text.model_dump())}."
    model = config.model.weight_settings() | {"dropout": config.model.dropout}
    if config.model.type == "recurrent":
        model["outer_dropout"] = config.model.outer_dropout or None
        model["context_dropout"] = config.model.context_dropout or None
    yield f"**Model:** {control.parameters:,} parameters; {_in_use(model)}."
    yield f"**Training:** {_in_use(_training_settings(study))}."
    yield f"**Search:** {_search(study.config)}."
    for each in study.sets:
        scores = control.evaluations[each.name].scores
        kept = ", kept from an earlier command" if each.is_earlier else ""
        yield (
            f"**{text(each.name)}:** {len(each.text.sources):,} pairs ({text(each.origin)}{kept}). "
            f"BLEU is on {'tokenised' if scores.tokenised else 'plain'} text: `{scores.signature}`."
        )


def _teachers(study: Study) -> str:
    if study.given_teacher:
        return f"They all share one teacher, which was given: {text(study.given_teacher)}."
    if study.control.arm.has_teacher:
        return "Each has its own teacher, trained with teacher forcing."
    return "There is no teacher."


def _training_settings(study: Study) -> dict[str, Any]:
    """Returns the study's training settings that some arm reads and does not replace."""
    skipped: tuple[str, ...] = _DESCRIBED_APART + _NO_EFFECT_ON_SCORES + (K, GAMMA)
    skipped += (*LOSS_TERMS, *(study.config.model_extra or ()))  # The table of arms has these.
    skipped += _PRETRAINING if study.given_teacher else ()
    skipped += ("student",) if study.config.student == StudentConfig() else ()
    return {
        key.removeprefix("train."): value
        for key, value in flatten(study.config.model_dump()).items()
        if not is_among(key, skipped) and any(each.arm.phase.reads(key) for each in study.students)
    }


def _search(config: Config) -> str:
    search = config.search
    beam = f"beam {search.beam_size}, with length penalty {search.length_penalty:g}"
    replacing = ", replacing unknown words" if search.replace_unknown else ""
    return f"{beam if search.beam_size > 1 else 'greedy'}{replacing}"


def _settings(settings: Mapping[str, Any]) -> str:
    return text(", ".join(f"{key}={_as_typed(value)}" for key, value in settings.items()))


def _in_use(settings: Mapping[str, Any]) -> str:
    return _settings({key: value for key, value in settings.items() if value not in (None, "")})


def _as_typed(value: Any) -> str:
    if isinstance(value, bool | None):
        return json.dumps(value)
    return f"{value:g}" if isinstance(value, float) else str(value)
