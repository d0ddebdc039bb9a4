"""Settings for training, and for each method."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationInfo
from pydantic_core import PydanticCustomError

from tfaf.config.section import Ratio, Section, setting

# Named here so that a command can check them before TensorFlow loads. Objectives add their own.
METHOD_NAMES = ["tf", "vaf", "aaf", "free_running", "scheduled_sampling"]
FORCING_METHODS = ("vaf", "aaf")


def _is_method(name: str, info: ValidationInfo) -> str:
    """The context holds the methods of a stored run, which another program may have defined."""
    if name not in (*METHOD_NAMES, *(info.context or ())):
        raise PydanticCustomError("method", "one of {names}", {"names": ", ".join(METHOD_NAMES)})
    return name


Method = Annotated[str, AfterValidator(_is_method)]


class TrainConfig(Section):
    method: Method = setting("aaf", "How the main phase trains.")
    pretrain_epochs: int = setting(10, "Epochs of teacher forcing, which give the teacher.", ge=0)
    epochs: int = setting(5, "Epochs of the main phase.", ge=0)
    max_steps: int | None = setting(None, "End each phase after this many updates.", ge=1)
    patience: int | None = setting(
        None, "End a phase after this many epochs without a better dev BLEU.", ge=1
    )
    batch_size: int = setting(50, "Sentences in an update, over all devices.", ge=1)
    batch_tokens: int | None = setting(
        None, "Fill batches up to this many padded target tokens instead.", ge=1
    )
    accumulation_steps: int = setting(
        1, "Work through each batch in this many pieces, to save memory.", ge=1
    )
    learning_rate: float = setting(0.002, "Adam's learning rate.", gt=0)
    main_learning_rate: float | None = setting(
        None, "For the main phase. By default half, if it starts from trained weights.", gt=0
    )
    decay: float = setting(1.0, "Multiplies the learning rate after each epoch.", gt=0, le=1)
    decay_after: int = setting(1, "Epochs of each phase that run before the first decay.", ge=1)
    clip_norm: float | None = setting(1.0, "The largest global gradient norm.", gt=0)
    label_smoothing: float = setting(0.0, "Probability spread over all tokens.", ge=0, lt=1)
    average_epochs: int = setting(3, "`RUN:average` is the mean of this many last epochs.", ge=1)
    teacher_checkpoint: Literal["best", "latest", "average"] = setting(
        "best", "The pretraining checkpoint that becomes the teacher."
    )
    keep: Literal["last", "best"] = setting(
        "last",
        "A run stands for its last phase, or for the one that is best on dev.",
    )
    checkpoint_steps: int = setting(500, "Save after this many updates, and every epoch.", ge=1)
    log_steps: int = setting(50, "Log after this many updates, and every epoch.", ge=1)
    xla: bool | Literal["auto"] = setting(
        "auto", "Compile the step with XLA. `auto` does so on a GPU."
    )
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16"] = setting(
        "float32", "Weights, softmaxes and losses stay in float32 under mixed precision."
    )


class ForcingConfig(Section):
    reference: Literal["teacher", "alignments"] = setting(
        "teacher", "The attention to force: a teacher's, or the links in `data.train.alignments`."
    )
    k: Ratio = setting(1.5, "`aaf` takes pass A where KL_A < k·KL_B. May be `inf`.")
    gamma: Annotated[float, Field(ge=0)] | Literal["auto"] = setting(
        1.0, "Weight of the attention loss. `auto` keeps it comparable to the NLL."
    )
    max_gamma: float = setting(2.0, "The upper bound of `gamma: auto`.", ge=0.1)
    max_share: float | None = setting(
        None, "`aaf` lowers k so that about this share at most takes pass A.", gt=0, le=1
    )
    epsilon: float = setting(4.54e-5, "Uniform smoothing on both sides of the KL.", gt=0, lt=1)
    history: Literal["greedy", "sample"] = setting("greedy", "How a generated history is chosen.")
    teacher: Literal["frozen", "joint", "tied"] = setting(
        "frozen", "The teacher is fixed, trains alongside, or is the student itself."
    )
    student_init: Literal["teacher", "random"] = setting(
        "teacher", "The weights that the main phase starts from."
    )
    cache_attention: bool = setting(False, "Compute a frozen teacher's attention once, to disk.")


class ScheduledSamplingConfig(Section):
    schedule: Literal["linear", "exponential", "inverse_sigmoid"] = setting(
        "linear", "How the probability of reading the reference token falls from 1."
    )
    half_life: int = setting(5000, "The update at which it has fallen to one half.", ge=1)
    floor: float = setting(0.0, "It never falls below this.", ge=0, le=1)
