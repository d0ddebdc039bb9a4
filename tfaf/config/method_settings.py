"""The settings of the training methods."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from tfaf.config.model import AttentionLayout
from tfaf.config.section import Ratio, Section, setting
from tfaf.errors import UserError


class ForcingConfig(Section):
    reference: Literal["teacher", "alignments"] = setting(
        "teacher", "The attention to force: a teacher's, or word links."
    )
    context: Literal["reference", "own"] = setting(
        "reference", "Whose attention makes the context. With `own` the reference only supervises."
    )
    rounds: int | None = setting(
        None, "Generate pass A in this many parallel rounds. By default token by token.", ge=1
    )
    layers: tuple[int, ...] | None = setting(
        None, "A Transformer's forced layers, from 0; -1 is the last. By default all.", min_length=1
    )
    heads: tuple[int, ...] | None = setting(
        None, "The forced heads in each of them, from 0. By default all.", min_length=1
    )
    k: Ratio = setting(1.5, "`aaf` takes pass A where KL_A < k·KL_B. May be `inf`.")
    gamma: Annotated[float, Field(ge=0)] | Literal["auto"] = setting(
        0.1, "Weight of the attention loss. `auto` keeps it comparable to the NLL."
    )
    max_gamma: float = setting(2.0, "The upper bound of `gamma: auto`.", ge=0.1)
    max_share: float | None = setting(
        0.25,
        "`aaf` lowers k so that about this share at most reads a history of its own.",
        gt=0,
        le=1,
    )
    guard: bool = setting(
        True, "`aaf` takes pass B while over half of the sentences would read their own history."
    )
    epsilon: float = setting(4.54e-5, "Uniform smoothing on both sides of the KL.", gt=0, lt=1)
    history: Literal["greedy", "sample"] = setting("greedy", "How a generated history is chosen.")
    teacher: Literal["frozen", "joint", "tied"] = setting(
        "frozen", "The teacher is fixed, trains alongside, or is the student itself."
    )
    student_init: Literal["teacher", "random"] = setting(
        "teacher", "The weights that the main phase starts from."
    )
    cache_attention: bool | Literal["auto"] = setting(
        "auto",
        "Compute a frozen teacher's attention once, to disk. `auto` does so for more than one "
        "epoch, if that takes at most a quarter of the free space.",
    )

    @field_validator("layers", "heads", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, int) else value

    def forced_heads(self, layout: AttentionLayout) -> tuple[int, ...]:
        """Returns the forced heads' numbers, counted through all layers."""
        layers = _places("layers", self.layers, layout.layers)
        heads = _places("heads", self.heads, layout.heads)
        return tuple(layer * layout.heads + head for layer in layers for head in heads)

    def in_aligning_layers(self, layout: AttentionLayout) -> "ForcingConfig":
        """Returns a copy that names the best-aligning layer, unless layers are named already."""
        return self.model_copy(update={"layers": self.layers or (layout.aligning_layer,)})

    def aligning_heads(self, layout: AttentionLayout) -> tuple[int, ...]:
        """Returns the heads whose mean attention is shown as the alignment."""
        return self.in_aligning_layers(layout).forced_heads(layout)


def _places(key: str, chosen: tuple[int, ...] | None, count: int) -> list[int]:
    if chosen and not all(-count <= place < count for place in chosen):
        raise UserError(
            f"forcing.{key} cannot be {list(chosen)}: the model attends to the source with {count} "
            f"of them; count from 0 to {count - 1}"
        )
    return sorted({place % count for place in chosen or range(count)})


class DistillationConfig(Section):
    weight: float = setting(
        0.5, "The share of the loss that is the KL from the teacher's distribution.", gt=0, le=1
    )


class ScheduledSamplingConfig(Section):
    schedule: Literal["linear", "exponential", "inverse_sigmoid"] = setting(
        "linear", "How the probability of reading the reference token falls from 1."
    )
    half_life: int = setting(5000, "The update at which it has fallen to one half.", ge=1)
    floor: float = setting(0.0, "It never falls below this.", ge=0, le=1)


class MinimumRiskConfig(Section):
    samples: int = setting(4, "Translations drawn for each sentence.", ge=2, le=256)
    sharpness: float = setting(
        0.005, "Samples are weighed by their probability to this power.", gt=0
    )


class ProfessorForcingConfig(Section):
    adversarial_weight: float = setting(0.01, "Weight of fooling the discriminator.", ge=0)
    discriminator_size: int = setting(64, "Width of its GRU in each direction.", ge=1)
    discriminator_learning_rate: float = setting(0.001, "The rate of its own Adam.", gt=0)
