"""Every setting, once: its type, default, range and help."""

import codecs
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic_core import PydanticCustomError

from tfaf.errors import UserError

Method = Literal["tf", "vaf", "aaf", "free_running", "scheduled_sampling"]
CorpusName = Literal[
    "demo",
    "multi30k_enfr",
    "multi30k_ende",
    "multi30k_enfr_raw",
    "multi30k_ende_raw",
    "iwslt15_envi",
    "iwslt15_enfr",
]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Ratio = Annotated[float, Field(ge=0, allow_inf_nan=True)]
FORCING_METHODS = ("vaf", "aaf")


def setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _no_truth_as_number(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        result = validate(value)
        if isinstance(value, bool) and not isinstance(result, bool):
            raise PydanticCustomError("truth_as_number", "a number")
        return result


class Split(Section):
    source: Path | None = setting(None, "Source text, one sentence a line.")
    target: Path | None = setting(None, "Its translation, line by line.")
    tsv: Path | None = setting(None, "Tab-separated pairs, in place of `source` and `target`.")
    columns: tuple[Annotated[int, Field(ge=1)], Annotated[int, Field(ge=1)]] = setting(
        (1, 2), "The source's and the target's column in `tsv`, counted from 1."
    )
    raw_reference: Path | None = setting(
        None, "The untokenised target. BLEU and chrF are then taken against it."
    )

    @model_validator(mode="after")
    def _names_one_form(self) -> Self:
        sides = [self.source, self.target]
        if any(sides) if self.tsv else not all(sides):
            raise ValueError("give both source and target, or tsv alone")
        return self


class DataConfig(Section):
    corpus: CorpusName | None = setting(None, "A named corpus, fetched on first use.")
    train: Split | None = setting(None, "Training files. They replace the corpus's.")
    dev: Split | None = setting(
        None, "Files to validate on after each epoch. Same keys as `train`."
    )
    test: Split | None = setting(None, "Files to score at the end. Same keys as `train`.")
    max_length: int = setting(100, "Drop training pairs with more tokens on a side.", ge=1)
    encoding: str = setting("utf-8", "The encoding of your own text and vocabulary files.")

    @field_validator("encoding")
    @classmethod
    def _is_text_encoding(cls, name: str) -> str:
        return text_encoding(name)


class TextConfig(Section):
    tokenizer: Literal["sentencepiece", "whitespace"] = setting(
        "sentencepiece", "Subwords for raw text, or words for text that is already tokenised."
    )
    vocab_size: int = setting(8000, "At most this many entries a side, control tokens too.", ge=5)
    min_count: int = setting(1, "`whitespace` leaves out words seen less often.", ge=1)
    lowercase: bool = setting(False, "Lower-case all text that the model reads.")
    source_vocab: Path | None = setting(
        None, "A word list or SentencePiece model to use. By default one is built from the data."
    )
    target_vocab: Path | None = setting(None, "The same for the target side.")


class ModelConfig(Section):
    cell: Literal["lstm", "gru"] = setting("lstm", "The recurrent cell.")
    embedding_size: int = setting(128, "Width of both embeddings.", ge=1)
    embedding_init: Literal["unit_normal", "unit_length"] = setting(
        "unit_normal", "Embeddings start with variance 1, or smaller, with a length of about 1."
    )
    encoder_layers: int = setting(1, "Depth of the encoder.", ge=1)
    encoder_size: int = setting(128, "Width of the encoder in each direction.", ge=1)
    bidirectional: bool = setting(True, "The encoder also reads from right to left.")
    decoder_layers: int = setting(1, "Depth of the decoder; inner layers are residual.", ge=1)
    decoder_size: int = setting(128, "Width of the decoder and its attentional state.", ge=1)
    attention: Literal["general", "dot", "concat"] = setting("general", "The attention score.")
    attention_order: Literal["luong", "bahdanau"] = setting(
        "luong", "Whether the new state attends, or the previous one before the recurrent step."
    )
    window: Literal["global", "monotonic", "predictive"] = setting(
        "global", "Attend everywhere, around the target position, or around a learned position."
    )
    window_radius: int = setting(10, "Source tokens on each side of a window's centre.", ge=1)
    attentional_activation: Literal["tanh", "linear"] = setting(
        "tanh", "Applied to the combined context and state."
    )
    input_feeding: bool = setting(True, "Feed the attentional state into the next step.")
    bridge: Literal["zeros", "encoder"] = setting(
        "zeros", "The decoder's first state: zeros, or learned from the encoder's last output."
    )
    tie_embeddings: bool = setting(
        False, "The output layer reuses the target embedding. Best with `unit_length`."
    )
    dropout: float = setting(0.2, "Dropout after each recurrent layer.", ge=0, lt=1)
    context_dropout: float = setting(0.0, "Dropout on the context vector.", ge=0, lt=1)

    @model_validator(mode="after")
    def _sizes_fit(self) -> Self:
        width = self.encoder_size * (2 if self.bidirectional else 1)
        if self.attention == "dot" and width != self.decoder_size:
            raise ValueError(
                f"attention=dot multiplies encoder states of width {width} by decoder states of "
                f"width {self.decoder_size}; set model.decoder_size={width}, or use general"
            )
        if self.tie_embeddings and self.embedding_size != self.decoder_size:
            raise ValueError(
                "tie_embeddings uses the embedding as the output layer; "
                "make model.embedding_size equal model.decoder_size, or set "
                "model.tie_embeddings=false"
            )
        return self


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
    checkpoint_steps: int = setting(500, "Save after this many updates, and every epoch.", ge=1)
    log_steps: int = setting(50, "Log after this many updates, and every epoch.", ge=1)
    xla: bool | Literal["auto"] = setting(
        "auto", "Compile the step with XLA. `auto` does so on a GPU."
    )
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16"] = setting(
        "float32", "Weights, softmaxes and losses stay in float32 under mixed precision."
    )


class ForcingConfig(Section):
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


class SearchConfig(Section):
    beam_size: int = setting(1, "Hypotheses kept at each step; 1 is greedy search.", ge=1)
    length_penalty: float = setting(
        1.0, "Beams are ranked by score / ((5 + length) / 6) ** length_penalty.", ge=0
    )
    replace_unknown: bool = setting(False, "Replace `<unk>` by the most attended source word.")


class EvaluationConfig(Section):
    tokenize: Literal["13a", "none", "intl", "char", "zh"] = setting(
        "13a", "sacrebleu's tokenizer; `none` for text that is already tokenised."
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


class Config(Section):
    seed: Seed = setting(1, "Seeds the weights, the batch order, dropout and sampled histories.")
    data: DataConfig = DataConfig()
    text: TextConfig = TextConfig()
    model: ModelConfig = ModelConfig()
    train: TrainConfig = TrainConfig()
    forcing: ForcingConfig = ForcingConfig()
    scheduled_sampling: ScheduledSamplingConfig = ScheduledSamplingConfig()
    search: SearchConfig = SearchConfig()
    evaluation: EvaluationConfig = EvaluationConfig()
    experiment: ExperimentConfig = ExperimentConfig()

    @property
    def forces_attention(self) -> bool:
        return self.train.method in FORCING_METHODS

    def require_teacher(self, given: bool) -> None:
        """`given` says whether a trained teacher stands in for pretraining."""
        train, frozen = self.train, self.forcing.teacher == "frozen"
        if self.forces_attention and frozen and not (given or train.pretrain_epochs):
            raise UserError(
                f"train.method={train.method} needs a trained teacher; raise "
                "train.pretrain_epochs, pass --teacher=RUN, or set forcing.teacher to joint or tied"
            )
        if given and not train.epochs:
            raise UserError("--teacher stands in for pretraining, so raise train.epochs above 0")

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        forcing, model = self.forcing, self.model
        without_dropout = model.dropout == model.context_dropout == 0
        if self.train.method == "aaf" and forcing.teacher == "tied" and without_dropout:
            raise ValueError(
                "forcing.teacher=tied without dropout gives KL_B = 0, so aaf would never take "
                "pass A; set model.dropout above 0"
            )
        if forcing.cache_attention and forcing.teacher != "frozen":
            raise ValueError(
                "forcing.cache_attention needs a teacher that does not change; "
                "set forcing.teacher=frozen or forcing.cache_attention=false"
            )
        if self.train.epochs == self.train.pretrain_epochs == 0:
            raise ValueError("there is nothing to train; raise train.epochs")
        return self


def text_encoding(name: str) -> str:
    """The codec's own name, so that `UTF8` and `utf-8` are one setting."""
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"unknown encoding {name!r}; try utf-8, cp1252 or utf-16") from None
