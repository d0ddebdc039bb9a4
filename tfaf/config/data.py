"""Settings for the text: where it is, and how it becomes tokens."""

import codecs
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from tfaf.config.section import Section, Seed, setting

CorpusName = Literal[
    "demo",
    "multi30k_enfr",
    "multi30k_ende",
    "multi30k_enfr_raw",
    "multi30k_ende_raw",
    "iwslt15_envi",
    "iwslt15_enfr",
]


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
    holdout_seed: Seed | None = setting(None, "Seeds `holdout`. By default the run's `seed`.")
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
    shared_vocab: bool = setting(False, "Both sides have one vocabulary and one embedding table.")
    source_prefix: str = setting("", "The model reads this before every source, as T5 expects.")


def text_encoding(name: str) -> str:
    """The codec's own name, so that `UTF8` and `utf-8` are one setting."""
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"unknown encoding {name!r}; try utf-8, cp1252 or utf-16") from None
