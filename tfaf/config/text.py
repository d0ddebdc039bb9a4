"""Settings for how text becomes tokens."""

from pathlib import Path
from typing import Literal

from tfaf.config.section import Section, setting


class TextConfig(Section):
    tokenizer: Literal["sentencepiece", "whitespace"] = setting(
        "sentencepiece", "Subwords for raw text, or words for text that is already tokenised."
    )
    vocab_size: int = setting(4000, "At most this many entries a side, control tokens too.", ge=5)
    min_count: int = setting(1, "`whitespace` leaves out words seen less often.", ge=1)
    lowercase: bool = setting(False, "Lower-case all text that the model reads.")
    source_vocab: Path | None = setting(
        None, "A word list or SentencePiece model to use. By default one is built from the data."
    )
    target_vocab: Path | None = setting(None, "The same for the target side.")
    shared_vocab: bool = setting(
        False,
        "Both sides have one vocabulary and one embedding table. On by default under "
        "`data.both_directions`.",
    )
    carry_names: bool = setting(
        True, "Learn which rare names and numbers are copied, and carry those as placeholders."
    )
    source_prefix: str = setting("", "The model reads this before every source, as T5 expects.")
    source_language: str | None = setting(
        None,
        "The code of the language that the model reads, or reads by default if it has several. "
        "By default the corpus's.",
    )
    target_language: str | None = setting(None, "The same for the language that it writes.")
