"""Settings for scoring and for experiments."""

from typing import Literal

from tfaf.config.section import Ratio, Section, Seed, setting
from tfaf.config.training import Method


class EvaluationConfig(Section):
    tokenize: Literal["13a", "auto", "none", "intl", "char", "zh"] = setting(
        "13a",
        "sacrebleu's tokenizer. `auto` chooses by the references' script; `none` is for text that "
        "is already tokenised.",
    )
    lowercase: bool = setting(False, "Ignore case when scoring. `text.lowercase` implies it.")
    detokenize: Literal["moses"] | None = setting(None, "Undo Moses tokenisation before scoring.")
    language: str = setting("en", "The target language's code, for `detokenize`.")


class ExperimentConfig(Section):
    methods: tuple[Method, ...] = setting(
        ("tf", "vaf", "aaf"), "Methods to compare. The control, `tf`, always runs."
    )
    k_values: tuple[Ratio, ...] = setting(
        (0.0, 1.5, 3.0), "Values of k for `aaf`; 0 is pass B alone.", min_length=1
    )
    seeds: tuple[Seed, ...] = setting((1, 2, 3), "Each seed has its own teacher.", min_length=1)
    samples: int = setting(5, "Sampled translations for pairwise BLEU.", ge=2)
