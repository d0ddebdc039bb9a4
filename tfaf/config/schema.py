"""All settings together. Each is declared once, in its section."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import ConfigDict, ValidationInfo, create_model, model_validator

from tfaf.config.data import DataConfig
from tfaf.config.method_settings import (
    DistillationConfig,
    ForcingConfig,
    MinimumRiskConfig,
    ProfessorForcingConfig,
    ScheduledSamplingConfig,
)
from tfaf.config.methods import method_sections
from tfaf.config.model import ModelConfig
from tfaf.config.search import SearchConfig
from tfaf.config.section import Section, Seed, setting
from tfaf.config.student import StudentConfig
from tfaf.config.study import EvaluationConfig, ExperimentConfig
from tfaf.config.text import TextConfig
from tfaf.config.training import TrainConfig


class Config(Section):
    model_config = ConfigDict(extra="allow")  # For the sections of users' own methods.

    seed: Seed = setting(1, "Seeds the weights, the batch order, dropout and sampled histories.")
    data: DataConfig = DataConfig()
    text: TextConfig = TextConfig()
    model: ModelConfig = ModelConfig()
    train: TrainConfig = TrainConfig()
    forcing: ForcingConfig = ForcingConfig()
    scheduled_sampling: ScheduledSamplingConfig = ScheduledSamplingConfig()
    minimum_risk: MinimumRiskConfig = MinimumRiskConfig()
    professor_forcing: ProfessorForcingConfig = ProfessorForcingConfig()
    distillation: DistillationConfig = DistillationConfig()
    student: StudentConfig = StudentConfig()
    search: SearchConfig = SearchConfig()
    evaluation: EvaluationConfig = EvaluationConfig()
    experiment: ExperimentConfig = ExperimentConfig()

    @property
    def metric(self) -> Literal["bleu", "chrf"]:
        """Returns the metric that decides between models."""
        if self.evaluation.metric != "auto":
            return self.evaluation.metric
        return "bleu" if self.text.tokenizer == "whitespace" else "chrf"

    @property
    def needs_translations(self) -> bool:
        """Tells whether the teacher must write some of the training text."""
        return bool(self.data.monolingual) or self.student.targets != "references"

    @property
    def student_is_copy(self) -> bool:
        """Tells whether the main phase starts from all the weights of its teacher, if any."""
        return self.forcing.student_init == "teacher" and not self.student.kind

    def differences_from(self, architecture: Mapping[str, Any]) -> list[str]:
        """Lists the settings that keep a stored network's weights from fitting this one."""
        theirs = ModelConfig.of_architecture(architecture).weight_settings()
        own = self.model.weight_settings()
        keys = ["type"] if theirs["type"] != own["type"] else own
        differences = [f"model.{key}" for key in keys if theirs[key] != own[key]]
        if architecture["shared_embedding"] != self.text.shared_vocab:
            differences.append("text.shared_vocab")
        return differences

    @model_validator(mode="before")
    @classmethod
    def _read_own_sections(cls, settings: Any, info: ValidationInfo) -> Any:
        """Validates the sections of users' methods, sparing stored ones that are not defined."""
        if not isinstance(settings, Mapping):
            return settings
        sections = {n: s for n, s in method_sections().items() if n not in cls.model_fields}
        left_alone = {*cls.model_fields, *(info.context or ())} - set(sections)
        others = {name: value for name, value in settings.items() if name not in left_alone}
        if not (sections or others):
            return settings
        fields: dict[str, Any] = {name: (kind, kind()) for name, kind in sections.items()}
        own = create_model("OwnSections", __base__=Section, **fields).model_validate(others)
        return {**settings, **dict(own)}

    @model_validator(mode="before")
    @classmethod
    def _shares_vocabulary_both_ways(cls, settings: Any) -> Any:
        if not isinstance(settings, Mapping):
            return settings
        data, text = settings.get("data"), settings.get("text", {})
        if isinstance(data, Mapping) and data.get("both_directions") and isinstance(text, Mapping):
            return {**settings, "text": {"shared_vocab": True, **text}}
        return settings

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        forcing, model = self.forcing, self.model
        tied = forcing.reference == "teacher" and forcing.teacher == "tied"
        if self.train.method == "aaf" and tied and not model.has_dropout:
            raise ValueError(
                "forcing.teacher=tied without dropout gives KL_B = 0, so aaf would never take "
                "pass A; set model.dropout above 0"
            )
        if forcing.cache_attention is True and forcing.teacher != "frozen":
            raise ValueError(
                "forcing.cache_attention needs a teacher that does not change; "
                "set forcing.teacher=frozen or forcing.cache_attention=false"
            )
        if forcing.cache_attention is True and self.train.subword_sampling not in (0, "auto"):
            raise ValueError(
                "forcing.cache_attention needs subwords that do not change; "
                "set train.subword_sampling=0 or forcing.cache_attention=false"
            )
        if self.train.consistency and not model.has_dropout:
            raise ValueError(
                "train.consistency compares two dropout draws; set model.dropout above 0"
            )
        if self.train.after_warmup == "linear" and not self.train.max_steps:
            raise ValueError("train.after_warmup=linear reaches 0 at train.max_steps; set that")
        if self.train.epochs == self.train.pretrain_epochs == 0:
            raise ValueError("there is nothing to train; raise train.epochs")
        return self
