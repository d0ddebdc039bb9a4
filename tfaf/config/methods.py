"""What each training method reads and needs. Plans are made from this, without TensorFlow."""

from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, ValidationInfo
from pydantic_core import PydanticCustomError

from tfaf.config import method_settings
from tfaf.config.section import Section

# The weights of the terms that join any method's likelihood.
LOSS_TERMS = ("train.label_smoothing", "train.consistency", "train.guided_alignment")


class Method(NamedTuple):
    name: str
    settings: type[Section] | None = None  # Its own section, which has the method's name.
    reads: tuple[str, ...] | None = ()  # Keys or sections of other methods. None is all of them.
    ignores: tuple[str, ...] = ()  # Keys that the method ignores, even among `reads`.
    needs_reference: bool = False
    reference: type[Any] | None = None  # A `Reference` in place of `forcing.reference`.
    reads_teacher: bool = False  # Whether it calls `batch.teacher` for the teacher's logits.

    def forces_teacher(self, forcing: method_settings.ForcingConfig) -> bool:
        return self.needs_reference and not self.reference and forcing.reference == "teacher"

    def needs_teacher(self, forcing: method_settings.ForcingConfig) -> bool:
        return self.reads_teacher or self.forces_teacher(forcing)


_HISTORY = ("forcing.history",)
BUILT_IN = (
    Method("tf"),
    Method(
        "vaf",
        None,
        ("forcing",),
        ("forcing.k", "forcing.max_share", "forcing.guard"),
        needs_reference=True,
    ),
    Method("aaf", None, ("forcing",), needs_reference=True),
    Method("free_running", None, _HISTORY),
    Method("scheduled_sampling", method_settings.ScheduledSamplingConfig, _HISTORY),
    Method("minimum_risk", method_settings.MinimumRiskConfig, ignores=LOSS_TERMS),
    Method("professor_forcing", method_settings.ProfessorForcingConfig, _HISTORY),
    Method("distillation", method_settings.DistillationConfig, reads_teacher=True),
)
METHODS = {method.name: method for method in BUILT_IN}  # Defining an `Objective` adds its own.


def find_method(name: str) -> Method:
    """Returns the named method, or a stand-in for one that only another program defines."""
    return METHODS.get(name, Method(name, reads=None))


def method_sections() -> dict[str, type[Section]]:
    own = {method.name: method.settings for method in METHODS.values() if method.settings}
    return {"forcing": method_settings.ForcingConfig, **own}


def _is_method(name: str, info: ValidationInfo) -> str:
    """Refuses a method that is neither defined nor among a stored run's, in `info.context`."""
    if name not in (*METHODS, *(info.context or ())):
        raise PydanticCustomError("method", "one of {names}", {"names": ", ".join(METHODS)})
    return name


MethodName = Annotated[str, AfterValidator(_is_method)]
