"""Settings for training, whatever the method."""

from typing import Annotated, Literal

from pydantic import Field

from tfaf.config.methods import MethodName
from tfaf.config.section import Section, setting

Epochs = Annotated[int, Field(ge=0)] | Literal["auto"]
Beta = Annotated[float, Field(ge=0, lt=1)]


class TrainConfig(Section):
    method: MethodName = setting("tf", "How the main phase trains.")
    pretrain_epochs: Epochs = setting(
        "auto", "Epochs of teacher forcing, which give the teacher. `auto` follows the dev scores."
    )
    epochs: Epochs = setting(
        "auto",
        "Epochs of the main phase. `auto` follows the dev scores, but is none if both phases "
        "would be teacher forcing with a moving average.",
    )
    max_steps: int | None = setting(None, "End each phase after this many updates.", ge=1)
    patience: int | None = setting(
        None, "End a phase after this many validations without a better dev score.", ge=1
    )
    batch_size: int = setting(50, "Sentences in an update, over all devices.", ge=1)
    batch_tokens: int | None = setting(
        None, "Fill batches up to this many padded target tokens instead.", ge=1
    )
    accumulation_steps: int = setting(
        1, "Work through each batch in this many micro-batches, to save memory.", ge=1
    )
    optimizer: Literal["muon", "adam"] = setting(
        "muon",
        "`muon` takes orthogonal steps for the inner matrices, and lets tokens that are spelled "
        "alike learn from each other.",
    )
    learning_rate: float = setting(0.002, "The learning rate, at its highest.", gt=0)
    main_learning_rate: float | None = setting(
        None, "For the main phase. By default half, if it starts from trained weights.", gt=0
    )
    adam_betas: tuple[Beta, Beta] = setting((0.9, 0.999), "Decay rates of Adam's two moments.")
    warmup_steps: int = setting(0, "Each phase's rate rises from 0 over this many updates.", ge=0)
    main_warmup_steps: int | None = setting(None, "For the main phase. By default the same.", ge=0)
    after_warmup: Literal["inverse_sqrt", "constant", "linear"] = setting(
        "inverse_sqrt",
        "After a warm-up, the rate falls with the root of the step, stays, or falls evenly to 0 "
        "at `max_steps`.",
    )
    relative_rate: bool = setting(
        False, "Multiply each array's rate by the size of its weights as the phase begins."
    )
    decay: float = setting(1.0, "Multiplies the learning rate after each epoch.", gt=0, le=1)
    decay_after: int = setting(1, "Epochs of each phase that run before the first decay.", ge=1)
    weight_decay: Annotated[float, Field(ge=0)] | Literal["auto"] = setting(
        "auto",
        "An update shrinks each matrix by this times the rate. `auto` is 0 under `adam`, and else "
        "16 over the updates of an epoch, up to 0.2.",
    )
    clip_norm: float | None = setting(1.0, "The largest global gradient norm.", gt=0)
    label_smoothing: float = setting(0.1, "Probability spread over all tokens.", ge=0, lt=1)
    subword_sampling: Annotated[float, Field(ge=0, lt=1)] | Literal["auto"] = setting(
        "auto",
        "The chance that training splits a subword in two. If a direction has under 10,000 "
        "pairs, `auto` is 0.1, or 0.2 under `adam`.",
    )
    join_pairs: bool = setting(
        True,
        "In a corpus of up to 100,000 pairs, an epoch reads up to half of the short ones joined.",
    )
    guided_alignment: float = setting(
        0.3, "Weight of the KL from word links to the attention.", ge=0
    )
    guided_methods: Literal["all", "tf"] = setting(
        "all", "The methods that it applies to. Runs of formats 1 and 2 go on with `tf`."
    )
    consistency: float = setting(
        0.0, "Weight of the symmetric KL between the outputs under two dropout draws.", ge=0
    )
    validate_steps: int | None = setting(
        None, "Also validate after this many updates, and not only every epoch.", ge=1
    )
    moving_average: bool = setting(
        True, "Validate and keep a moving average of the weights, over the last fifth of training."
    )
    average_epochs: int = setting(
        3, "`RUN:average` is the mean of this many last epochs, or validations.", ge=1
    )
    teacher_checkpoint: Literal["best", "latest", "average"] = setting(
        "average", "The pretraining checkpoint that becomes the teacher."
    )
    keep: Literal["last", "best"] = setting(
        "best", "A run stands for its last phase, or for the one that is best on dev."
    )
    checkpoint_steps: int = setting(500, "Save after this many updates, and every epoch.", ge=1)
    log_steps: int = setting(50, "Log after this many updates, and every epoch.", ge=1)
    xla: bool | Literal["auto"] = setting(
        "auto", "Compile the step with XLA. `auto` does so on a GPU, for over 1,000 updates."
    )
    lanes: Annotated[int, Field(ge=1)] | Literal["auto"] = setting(
        "auto", "Parts of a batch that run side by side on a CPU. `auto` is one a core, up to four."
    )
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16", "auto"] = setting(
        "auto",
        "Weights, softmaxes and losses stay in float32 under mixed precision. `auto` takes "
        "bfloat16 if the device has it, but on a CPU only for a model that is at least 256 wide.",
    )
