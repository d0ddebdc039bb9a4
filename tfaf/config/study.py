"""Settings for scoring and for experiments."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from tfaf.config.methods import MethodName
from tfaf.config.search import MAX_HYPOTHESES
from tfaf.config.section import Ratio, Section, Seed, setting


class EvaluationConfig(Section):
    metric: Literal["bleu", "chrf", "auto"] = setting(
        "auto",
        "Decides the best checkpoint, the schedule and an experiment's verdicts. `auto` is chrF, "
        "but BLEU under the `whitespace` tokenizer.",
    )
    tokenize: Literal["13a", "auto", "none", "intl", "char", "zh"] = setting(
        "auto",
        "sacrebleu's tokenizer. `auto` chooses by the references' script; `none` is for text that "
        "is already tokenised.",
    )
    lowercase: bool = setting(False, "Ignore case when scoring. `text.lowercase` implies it.")
    detokenize: Literal["moses"] | None = setting(
        None, "Undo Moses tokenisation before scoring, by the rules of `text.target_language`."
    )


class ExperimentConfig(Section):
    methods: tuple[MethodName, ...] = setting(
        ("tf", "vaf", "aaf"), "Methods to compare. The control, `tf`, always runs."
    )
    k_values: tuple[Ratio, ...] = setting(
        (0.0, 1.5, 3.0), "Values of k for `aaf`; 0 is pass B alone.", min_length=1
    )
    gamma_values: tuple[Annotated[float, Field(ge=0)] | Literal["auto"], ...] = setting(
        (), "Values of γ for the methods that force attention. By default `forcing.gamma` alone."
    )
    arms: dict[str, dict[str, Any]] = setting(
        {}, "More ways to train, as `NAME: {SETTING: VALUE}`. Each meets the control."
    )
    seeds: tuple[Seed, ...] = setting(
        (1, 2, 3), "Each seed has its own teacher, unless `--teacher` gives one.", min_length=1
    )
    samples: int = setting(5, "Sampled translations for pairwise BLEU.", ge=2, le=MAX_HYPOTHESES)

    @field_validator("arms")
    @classmethod
    def _names_suit_folders(cls, arms: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        for name in arms:
            if not re.fullmatch(r"[^\W_][\w.-]{0,49}", name):
                raise ValueError(
                    f"{name!r} cannot name an arm's folder; start with a letter or digit, and use "
                    "at most 50 letters, digits, dots, _ and -"
                )
        return arms
