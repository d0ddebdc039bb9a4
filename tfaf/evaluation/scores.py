"""The metrics of one model on one held-out set, and how they are shown."""

import math
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BaseModel, Field

from tfaf.evaluation.diagnostics import LengthGroup


def _finite_or_none(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


# A diverged model gives infinities and NaNs, which JSON cannot hold.
Finite = Annotated[float | None, AfterValidator(_finite_or_none)]


class Scores(BaseModel):
    """Holds a model's metrics, under the keys of `tfaf evaluate --json`."""

    bleu: float
    chrf: float
    chrf_plus_plus: float = Field(serialization_alias="chrf++")
    signature: str
    tokenised: bool
    perplexity: Finite
    entropy: Finite
    length_ratio: Finite
    repetition: float
    lost_source: float
    exposure_bias: Finite
    by_length: list[LengthGroup]
    pairwise_bleu: float | None = None

    def as_json(self) -> dict[str, Any]:
        unmeasured = {"pairwise_bleu"} if self.pairwise_bleu is None else None
        return self.model_dump(exclude=unmeasured, by_alias=True)


class Evaluation(BaseModel):
    scores: Scores
    translations: list[str]

    @property
    def metrics(self) -> dict[str, Any]:
        return self.scores.as_json()


class Measure(NamedTuple):
    """Names and formats one of the numbers in `Scores`."""

    key: str
    label: str
    form: str

    def of(self, scores: Scores | LengthGroup) -> float | None:
        value: float | None = getattr(scores, self.key)
        return value

    def show(self, value: float | None) -> str:
        return "n/a" if value is None else format(value, self.form if value < 1e6 else ".2e")


BLEU = Measure("bleu", "BLEU", ".2f")
CHRF = Measure("chrf", "chrF", ".2f")
CHRF_PLUS_PLUS = Measure("chrf_plus_plus", "chrF++", ".2f")
DECIDING = {"bleu": BLEU, "chrf": CHRF}  # By `Config.metric`.
PERPLEXITY = Measure("perplexity", "perplexity", ".2f")
ENTROPY = Measure("entropy", "entropy (nats)", ".3f")
PAIRWISE_BLEU = Measure("pairwise_bleu", "pairwise BLEU", ".2f")
LENGTH_RATIO = Measure("length_ratio", "length ratio", ".3f")
DIAGNOSTICS = (
    LENGTH_RATIO,
    Measure("repetition", "repetition", ".1%"),
    Measure("lost_source", "lost source", ".1%"),
    Measure("exposure_bias", "exposure bias", ".3f"),
)
MEASURES = (BLEU, CHRF, PERPLEXITY, ENTROPY, PAIRWISE_BLEU, *DIAGNOSTICS)
