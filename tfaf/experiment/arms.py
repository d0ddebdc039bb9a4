"""Which runs an experiment consists of."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tfaf.config import Config, flatten, override
from tfaf.config.keys import is_among
from tfaf.errors import UserError
from tfaf.storage.run import Role
from tfaf.training.planning.phases import Origin, Phase, Phases, plan_phases

CONTROL = "tf"
TEACHER = "teacher"
K, GAMMA, METHOD = "forcing.k", "forcing.gamma", "train.method"

# Arms are compared with the same seeds, on the same sentences, by the same measure.
_SAME_FOR_ALL = (
    "seed",
    "data.dev",
    "data.test",
    "data.extra_tests",
    "data.holdout",
    "data.holdout_seed",
    "evaluation",
    "experiment",
)
_PAPER_TITLES = {TEACHER: "Teacher", CONTROL: "TF (control)", "vaf": "VAF", "aaf": "AAF"}


@dataclass(frozen=True)
class Arm:
    """Describes one way to train, which is run once for each seed."""

    name: str
    title: str
    phases: Phases
    changes: Mapping[str, Any] = field(default_factory=dict)  # To the study's settings.
    has_teacher: bool = False  # Whether the study's teacher stands in for its pretraining.
    k: float | None = None  # Its place in the sweep over k, if it has one.

    @property
    def phase(self) -> Phase:
        """Returns the phase that is scored."""
        is_alone = self.name == TEACHER or not self.phases.main.epochs
        return self.phases.pretrain if is_alone else self.phases.main

    @property
    def config(self) -> Config:
        return self.phase.config

    @property
    def starts_from_teacher(self) -> bool:
        return self.phase.first_weights is Origin.GIVEN


def plan_arms(config: Config, teacher_is_given: bool = False) -> list[Arm]:
    """Plans the teacher if there is one, the control, the sweep, then the named arms."""
    data = config.data
    if not (data.corpus or data.dev or data.holdout):
        raise UserError("an experiment chooses on dev data; set data.dev, or data.holdout=auto")
    if data.monolingual and not (data.train or data.corpus):
        raise UserError("an experiment needs parallel text beside data.monolingual; set data.train")
    if not config.train.epochs:
        raise UserError("an experiment compares main phases; raise train.epochs")
    has_teacher = teacher_is_given or bool(config.train.pretrain_epochs)
    arms = list(_sweep(config, has_teacher))
    if has_teacher:
        teaching = config if teacher_is_given else override(config, {"train.epochs": 0})
        arms.insert(0, Arm(TEACHER, _PAPER_TITLES[TEACHER], _phases(teaching, teacher_is_given)))
    for name, changes in config.experiment.arms.items():
        try:
            # Some file systems take `TF` and `tf` for one folder.
            if name.casefold() in (TEACHER, *(arm.name.casefold() for arm in arms)):
                raise UserError("another run has this name; choose a new one")
            arms.append(_named_arm(config, name, flatten(changes), has_teacher))
        except UserError as error:
            raise UserError(f"experiment.arms.{name}: {error}") from None
    return arms


def with_one_dev_set(config: Config) -> Config:
    """Fixes `data.holdout_seed`, so that every seed sets the same training pairs aside."""
    data = config.data
    if data.holdout and data.holdout_seed is None and not (data.dev or data.corpus):
        return override(config, {"data.holdout_seed": config.seed})
    return config


def _sweep(config: Config, has_teacher: bool) -> Iterator[Arm]:
    """Yields an arm for each method, with each value of k and of γ that the method reads."""
    plan, usual_gamma = config.experiment, config.forcing.gamma
    for method in dict.fromkeys((CONTROL, *plan.methods)):
        main = _phases(override(config, {METHOD: method}), has_teacher).main
        has_k, has_gamma = (main.declares(key) for key in (K, GAMMA))
        for k, gamma in itertools.product(
            sorted(set(plan.k_values)) if has_k else [None],
            dict.fromkeys(plan.gamma_values or [usual_gamma]) if has_gamma else [None],
        ):
            name, title = method, _PAPER_TITLES.get(method, method.replace("_", " ").capitalize())
            changes: dict[str, Any] = {METHOD: method}
            if k is not None:
                changes[K] = k
                name, title = f"{name}-k{k:g}", f"{title if k else 'Pass B alone'}, k={k:g}"
            if gamma is not None:
                changes[GAMMA] = gamma
                spelled = gamma if isinstance(gamma, str) else f"{gamma:g}"
                title += f", γ={spelled}"
                if gamma != usual_gamma:  # So a sweep that is added later reuses the run.
                    name += f"-gamma{spelled}"
            phases = _phases(override(config, changes), has_teacher)
            yield Arm(name, title, phases, changes, has_teacher, k)


def _named_arm(config: Config, name: str, changes: dict[str, Any], has_teacher: bool) -> Arm:
    if shared := [key for key in changes if is_among(key, _SAME_FOR_ALL)]:
        raise UserError(f"{shared[0]} must be the same for all arms; set it for the whole study")
    own = override(config, changes)
    if not own.train.epochs:
        raise UserError("an experiment compares main phases; raise train.epochs")
    has_teacher = has_teacher and not any(_needs_own_pretraining(own, key) for key in changes)
    phases = _phases(own, has_teacher)
    if unread := phases.unread(changes):
        raise UserError(
            f"train.method={own.train.method} does not read {', '.join(unread)}; "
            "give the arm the train.method that you mean"
        )
    return Arm(name, name, phases, {METHOD: own.train.method, **changes}, has_teacher)


def _phases(config: Config, has_teacher: bool) -> Phases:
    return plan_phases(config, Role.TEACHER if has_teacher else None)


def _needs_own_pretraining(config: Config, changed_key: str) -> bool:
    """Tells whether a change of network, tokens or pretraining makes the teacher unfit."""
    if is_among(changed_key, ("model",)):
        return config.student_is_copy and "dropout" not in changed_key
    return is_among(changed_key, ("text", "train.pretrain_epochs"))
