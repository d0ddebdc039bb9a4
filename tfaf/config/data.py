"""Settings for the parallel text: where it is, and which of it is used."""

import codecs
import re
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from tfaf.config.section import Section, Seed, setting

T = TypeVar("T")

CorpusName = Literal[
    "demo",
    "multi30k_enfr",
    "multi30k_ende",
    "multi30k_enfr_raw",
    "multi30k_ende_raw",
    "iwslt15_envi",
    "iwslt15_enfr",
]
Column = Annotated[int, Field(ge=1)] | Annotated[str, Field(min_length=1)]
FORMS = (("source", "target"), ("file",), ("tsv",))  # The ways to name a split's pairs.


class Split(Section):
    source: Path | None = setting(None, "Source text, one sentence a line.")
    target: Path | None = setting(None, "Its translation, line by line.")
    file: Path | None = setting(
        None, "Both sides in one CSV, TSV, JSON Lines, Parquet, TMX or OPUS file, by its ending."
    )
    tsv: Path | None = setting(None, "Tab-separated pairs with no header, whose quotes are text.")
    columns: tuple[Column, Column] | None = setting(
        None, "The source's and the target's column: names, language codes, or numbers from 1."
    )
    source_language: str | None = setting(
        None, "The code of the source's language. By default the header's, or the file's ending."
    )
    target_language: str | None = setting(None, "The same for the target.")
    raw_reference: Path | None = setting(
        None, "The untokenised target. BLEU and chrF are then taken against it."
    )
    alignments: Path | None = setting(
        None, "Word links in Pharaoh form, in place of those that tfaf learns. Only for training."
    )
    weight: float | None = setting(
        None,
        "How often an epoch has each pair, on average. By default once, or more in a small "
        "direction. Only for training text.",
        gt=0,
        le=1000,
    )

    @field_validator("source_language", "target_language")
    @classmethod
    def _is_one_word(cls, code: str | None) -> str | None:
        if code is not None and not re.fullmatch(r"[\w@-]+", code):
            raise ValueError(f"{code!r} is no language's code, such as es or hch")
        return code

    @property
    def text_paths(self) -> list[Path]:
        return [path for path in (self.source, self.target, self.file, self.tsv) if path]

    @model_validator(mode="after")
    def _names_one_form(self) -> Self:
        given = tuple(key for form in FORMS for key in form if getattr(self, key))
        if given not in FORMS:
            raise ValueError("give both source and target, or file alone, or tsv alone")
        if self.columns and len({str(column).casefold() for column in self.columns}) == 1:
            raise ValueError("columns names one column twice; give the source's and the target's")
        if self.tsv and any(isinstance(column, str) for column in self.columns or ()):
            raise ValueError("tsv has no header to name its columns; give the table as file")
        return self


# The tags keep an error to the form that was given. Their brackets mark them as no setting's name.
Corpora = Annotated[
    Annotated[Split, Tag("[one]")] | Annotated[tuple[Split, ...], Tag("[list]")],
    Discriminator(lambda value: "[list]" if isinstance(value, list | tuple) else "[one]"),
]


class DataConfig(Section):
    corpus: CorpusName | None = setting(None, "A named corpus, fetched on first use.")
    train: Corpora | None = setting(
        None, "Training files, or a list of several corpora. They replace the named corpus's."
    )
    both_directions: bool = setting(False, "Also train and score the reverse of each corpus.")
    target_monolingual: Path | tuple[Path, ...] | None = setting(
        None, "A file or files of target text, which a reverse model translates back for training."
    )
    monolingual: Path | tuple[Path, ...] | None = setting(
        None, "A file or files of source text, which the teacher translates for its student."
    )
    dev: Corpora | None = setting(
        None, "Files to validate on after each epoch, given as `train` is."
    )
    test: Corpora | None = setting(None, "Files to score at the end, given as `train` is.")
    extra_tests: dict[str, Split] = setting({}, "More test sets, by name. Same keys as `train`.")
    holdout: Annotated[int, Field(ge=0)] | Literal["auto"] = setting(
        "auto",
        "Training pairs to set aside if there is no dev set. `auto` is a tenth, up to 1,000.",
    )
    holdout_seed: Seed | None = setting(None, "Seeds `holdout`. By default the run's `seed`.")
    exclude_scored: bool = setting(
        True, "Do not train on a pair of a dev or test set, whatever its spacing or letter case."
    )
    deduplicate: bool = setting(
        False, "Drop repeated training pairs, and always those that are in the dev or test set."
    )
    filter: bool = setting(
        False, "Drop training pairs that are copies, or whose sides differ absurdly in length."
    )
    filter_model: Path | None = setting(
        None, "Filter the pairs, and also drop those that this model finds unlikely."
    )
    filter_confidence: float = setting(
        0.1, "A pair is unlikely if its tokens' geometric mean probability is lower.", gt=0, lt=1
    )
    protect: bool = setting(
        True, "Treat tags, placeholders and capitals in training pairs as `translate` does."
    )
    max_length: int = setting(100, "Drop training pairs with more tokens on a side.", ge=1)
    split_long: bool = setting(
        True, "First split such a pair into its sentences, if both sides have matching ones."
    )
    encoding: str = setting("utf-8", "The encoding of your own text and vocabulary files.")

    @property
    def training_splits(self) -> tuple[Split, ...]:
        """Returns the user's own training corpora, whether one or a list was given."""
        return self.splits("train")

    def splits(self, name: str) -> tuple[Split, ...]:
        """Returns the user's own corpora of `train`, `dev` or `test`."""
        return _as_tuple(getattr(self, name))

    @property
    def monolingual_paths(self) -> tuple[Path, ...]:
        return _as_tuple(self.monolingual)

    @property
    def target_monolingual_paths(self) -> tuple[Path, ...]:
        return _as_tuple(self.target_monolingual)

    @model_validator(mode="after")
    def _splits_fit_their_use(self) -> Self:
        for name in ("train", "dev", "test"):
            if getattr(self, name) == ():
                raise ValueError(f"{name} is an empty list; name at least one corpus")
        if self.target_monolingual and any(split.alignments for split in self.training_splits):
            raise ValueError("back-translations have no alignments; leave out your own")
        if len({split.alignments is None for split in self.training_splits}) > 1:
            raise ValueError("only some training corpora have alignments; give them for all")
        for name in self.extra_tests:
            if name in ("train", "dev", "test") or not re.fullmatch(r"\w[\w.-]*", name):
                raise ValueError(
                    f"an extra test cannot be named {name!r}; use letters, digits, _ and -, "
                    "and not train, dev or test"
                )
        scored = [(name, split) for name in ("dev", "test") for split in self.splits(name)]
        for name, split in [*scored, *self.extra_tests.items()]:
            if split.alignments or split.weight not in (None, 1):
                raise ValueError(f"only training text has alignments or a weight, not {name}")
        return self

    @field_validator("encoding")
    @classmethod
    def _is_text_encoding(cls, name: str) -> str:
        return text_encoding(name)


def _as_tuple(given: T | tuple[T, ...] | None) -> tuple[T, ...]:
    return given if isinstance(given, tuple) else () if given is None else (given,)


def text_encoding(name: str) -> str:
    """Returns the codec's own name, so that `UTF8` and `utf-8` are one setting."""
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"unknown encoding {name!r}; try utf-8, cp1252 or utf-16") from None
