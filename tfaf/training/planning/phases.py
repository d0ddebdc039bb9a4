"""What each phase of a run does: its method, first weights, teacher and references."""

import dataclasses
import enum
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tfaf.config import Config
from tfaf.config.keys import is_among
from tfaf.config.methods import LOSS_TERMS, Method, find_method, method_sections
from tfaf.config.student import StudentConfig
from tfaf.config.training import Epochs
from tfaf.data.joining import MOST_PAIRS
from tfaf.errors import UserError
from tfaf.storage.checkpoints import Architecture, Progress
from tfaf.storage.run import Role
from tfaf.training.planning.references import CachedAttention, Reference
from tfaf.training.planning.schedule import EPOCHS_WITHOUT_DEV, PLATEAUS, updates_per_epoch

_MAIN_PHASE_KEYS = (
    "train.method",
    "train.main_learning_rate",
    "train.main_warmup_steps",
    "train.teacher_checkpoint",
    "train.guided_methods",
)
_TEACHER_KEYS = ("forcing.teacher", "forcing.cache_attention")
# For `subword_sampling: auto`. Muon's shared n-grams do a part of its work.
_SAMPLING_RATES, _SMALL_CORPUS = {"adam": 0.2, "muon": 0.1}, 10_000


class Origin(enum.Enum):
    """Says where a network's weights come from."""

    RANDOM = enum.auto()
    GIVEN = enum.auto()  # The model of --teacher or --init_from
    CUT = enum.auto()  # The teacher, without some of its decoder's layers
    PRETRAINING = enum.auto()
    STUDENT = enum.auto()  # A tied teacher is the student itself.


@dataclass(frozen=True)
class Phase:
    name: str
    config: Config
    method: Method
    epochs: Epochs
    first_weights: Origin
    teacher: Origin | None = None  # None if the method needs no teacher.
    is_alone: bool = False  # No other phase follows it.

    @property
    def title(self) -> str:
        """Returns the phase's name for the log."""
        return "training" if self.is_alone else self.name

    @property
    def loss_terms(self) -> dict[str, float]:
        """Returns the weight that each term has in this phase, by its key in `train`."""
        names = {key: key.removeprefix("train.") for key in LOSS_TERMS}
        train = self.config.train
        return {name: getattr(train, name) * self.reads(key) for key, name in names.items()}

    @property
    def reference(self) -> type[Reference] | None:
        """Returns what loads the attention to force, unless word links or the step give it."""
        is_cached = self.teacher and self.config.forcing.cache_attention is True
        return (
            CachedAttention if is_cached and self.method.needs_reference else self.method.reference
        )

    @property
    def forces_links(self) -> bool:
        return self.method.needs_reference and not (self.teacher or self.method.reference)

    @property
    def reads_links(self) -> bool:
        return self.forces_links or bool(self.loss_terms["guided_alignment"])

    def sampling_rate(self, pairs: int) -> float:
        """Returns the chance that a subword is split, given the pairs of the smallest direction."""
        if (rate := self.config.train.subword_sampling) != "auto":
            return rate
        is_cached = self.reference is CachedAttention  # For whole subwords.
        usual = _SAMPLING_RATES[self.config.train.optimizer]
        return usual if pairs < _SMALL_CORPUS and not is_cached else 0.0

    def joins(self, pairs: int) -> bool:
        """Tells whether short pairs are joined. A loaded reference is for each pair by itself."""
        return self.config.train.join_pairs and pairs <= MOST_PAIRS and not self.reference

    def gains_from_cache(self, pairs: int, tokens: int, fewest_pairs: int | None = None) -> bool:
        """Tells whether its teacher would attend more than once to a corpus of this size.

        `fewest_pairs` are those of the smallest of several directions.
        """
        train, forcing = self.config.train, self.config.forcing
        updates = updates_per_epoch(train, pairs, tokens)
        varies = self.sampling_rate(fewest_pairs or pairs) or self.joins(pairs)
        is_fixed = forcing.teacher == "frozen" and not varies
        repeats = self.epochs != 1 and (train.max_steps or math.inf) > updates
        return self.method.forces_teacher(forcing) and is_fixed and repeats

    def reads(self, key: str) -> bool:
        """Tells whether a setting can affect this phase's weights."""
        method = self.method
        if is_among(key, method.ignores) or (key in _TEACHER_KEYS and not self.teacher):
            return False
        if key == "train.guided_alignment":
            return method.name == "tf" or self.config.train.guided_methods == "all"
        if key.endswith(".alignments"):
            return self.reads_links
        if is_among(key, ["student"]) or key in (*_MAIN_PHASE_KEYS, "forcing.student_init"):
            return self.name == "main"
        if method.reads is not None and is_among(key, method_sections()):
            return is_among(key, (method.name, *method.reads))
        return True

    def declares(self, key: str) -> bool:
        """Tells whether the phase's method is known to read a setting, and not only presumed to."""
        return self.method.reads is not None and self.reads(key)

    @property
    def starts_untrained(self) -> bool:
        return self.first_weights in (Origin.RANDOM, Origin.CUT)

    def last_epoch(self, has_dev: bool) -> int | None:
        """Returns how many epochs the phase has at most, if that is known beforehand."""
        if self.epochs != "auto":
            return self.epochs
        return None if has_dev or self.config.train.max_steps else EPOCHS_WITHOUT_DEV[self.name]

    def is_finished(self, progress: Progress) -> bool:
        train = self.config.train
        last_epoch = self.last_epoch(has_dev=bool(progress.ranked()) or not progress.milestones)
        return (
            (last_epoch is not None and progress.epoch >= last_epoch)
            or (self.epochs == "auto" and progress.stalls >= PLATEAUS)
            or (train.max_steps is not None and progress.step >= train.max_steps)
            or (train.patience is not None and progress.validations_since_best() >= train.patience)
        )

    def learning_rate(self, epoch: int, step: int, plateaus: int = 0) -> float:
        """Returns the rate of the update that follows `step` others, in an epoch counted from 0."""
        train = self.config.train
        rate, warmup = train.learning_rate, train.warmup_steps
        if self.name == "main":
            rate = train.main_learning_rate or (rate if self.starts_untrained else rate / 2)
            warmup = warmup if train.main_warmup_steps is None else train.main_warmup_steps
        rate *= train.decay ** max(0, epoch + 1 - train.decay_after) * 0.5**plateaus
        if train.after_warmup == "linear" and train.max_steps:
            rate *= min(1.0, (train.max_steps - step) / max(train.max_steps - warmup, 1))
        if not warmup:
            return rate
        age = (step + 1) / warmup
        return rate * min(age, 1 / math.sqrt(age) if train.after_warmup == "inverse_sqrt" else 1.0)


class Phases(NamedTuple):
    pretrain: Phase
    main: Phase

    def unread(self, keys: Iterable[str]) -> list[str]:
        """Returns the `keys` that affect no phase that trains."""
        return [key for key in keys if not any(each.reads(key) for each in self if each.epochs)]


def plan_phases(
    config: Config,
    role: Role | None = None,
    given: Architecture | None = None,
    has_pretrained: bool = False,
) -> Phases:
    """Plans pretraining and the main phase, and refuses phases that cannot work.

    Args:
        config: The run's settings.
        role: What a given model is to the run, if there is one.
        given: That model's architecture. Without it, the model is taken to fit the settings.
        has_pretrained: Whether the run already holds pretraining of its own.
    """
    train, forcing, method = config.train, config.forcing, find_method(config.train.method)
    if given and "custom_layers" in given:
        raise UserError(
            f"the model of {role} has layers of your own, which settings cannot describe; "
            "train with it in Python, through AttentionForcingModel and fit"
        )
    from_given = Origin.RANDOM if given and config.differences_from(given) else Origin.GIVEN
    epochs = 0 if role is Role.TEACHER else train.pretrain_epochs
    start = from_given if role is Role.INIT_FROM else Origin.RANDOM
    pretrain = Phase("pretrain", config, find_method("tf"), epochs, start)
    if pretrain.epochs or has_pretrained:
        trained = first_weights = Origin.PRETRAINING
    elif role:
        trained, first_weights = Origin.GIVEN, from_given
    else:
        trained = first_weights = Origin.RANDOM
    if not config.student_is_copy:
        first_weights = Origin.CUT if config.student.kind == "cut" else Origin.RANDOM
    teacher = None
    if method.needs_teacher(forcing):
        is_tied = forcing.teacher == "tied" and method.forces_teacher(forcing)
        teacher = Origin.STUDENT if is_tied else trained

    forcing.forced_heads(config.model.attention_layout)  # Refuses heads that are not there.
    if role is not Role.TEACHER and (config.student != StudentConfig() or config.data.monolingual):
        raise UserError(
            "data.monolingual and the student settings need a teacher; pass --teacher=MODEL"
        )
    if teacher is Origin.RANDOM and (forcing.teacher == "frozen" or method.reads_teacher):
        raise UserError(
            f"train.method={method.name} needs a trained teacher; raise train.pretrain_epochs, "
            "pass --teacher=RUN, or set forcing.teacher to joint or tied"
        )
    if role is Role.TEACHER and not train.epochs:
        raise UserError("--teacher stands in for pretraining, so raise train.epochs above 0")
    # After a moving average, a second phase of teacher forcing has nothing to add.
    repeats = train.moving_average and method.name == "tf" and pretrain.epochs
    epochs = 0 if repeats and train.epochs == "auto" else train.epochs
    main = Phase("main", config, method, epochs, first_weights, teacher)
    return Phases(dataclasses.replace(pretrain, is_alone=not epochs), main)
