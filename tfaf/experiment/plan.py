"""Which runs an experiment consists of."""

from typing import NamedTuple

from tfaf.config import Config, override
from tfaf.errors import UserError

CONTROL = "tf"
TEACHER = "teacher"


class Arm(NamedTuple):
    """One way to train, which is run once for each seed."""

    name: str
    config: Config

    @property
    def k(self) -> float | None:
        searched = self.name != TEACHER and self.config.train.method == "aaf"
        return self.config.forcing.k if searched else None


def plan_arms(config: Config) -> list[Arm]:
    """The teacher if there is one, the control, then the rest."""
    if config.data.corpus is None and config.data.dev is None:
        raise UserError("an experiment chooses k on dev data; set data.dev")
    if not config.train.epochs:
        raise UserError("an experiment compares main phases; raise train.epochs")
    arms = {}
    if config.train.pretrain_epochs:
        arms[TEACHER] = override(config, {"train.epochs": 0})
    for method in (CONTROL, *config.experiment.methods):
        if method != "aaf":
            arms[method] = override(config, {"train.method": method})
            continue
        for k in sorted(config.experiment.k_values):
            arms[f"aaf-k{k:g}"] = override(config, {"train.method": method, "forcing.k": k})
    for arm_config in arms.values():
        arm_config.require_teacher(given=False)
    return [Arm(*arm) for arm in arms.items()]
