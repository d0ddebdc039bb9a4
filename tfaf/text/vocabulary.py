"""The pair of tokenizers that a model has: making, extending, saving and loading them."""

from pathlib import Path
from typing import NamedTuple

from tfaf.config import Config
from tfaf.config.data import TextConfig
from tfaf.errors import UserError
from tfaf.text.learning import TwoSides, extend_lexicons, given_lexicon, make_lexicons, read_lexicon
from tfaf.text.learning import read_words as read_words
from tfaf.text.lexicon import SIDES as SIDES
from tfaf.text.lexicon import Lexicon, WordLexicon
from tfaf.text.reading import chunks as chunks
from tfaf.text.tokenizers import SubwordTokenizer, Tokenizer, WhitespaceTokenizer
from tfaf.tokens import CONTROL_NAMES


class Tokenizers(NamedTuple):
    source: Tokenizer
    target: Tokenizer

    def save(self, folder: Path) -> None:
        folder.mkdir()
        for side, tokenizer in zip(SIDES, self, strict=True):
            tokenizer.save(folder, side)


def load_tokenizers(folder: Path, text: TextConfig) -> Tokenizers:
    """Reads what `Tokenizers.save` wrote."""
    kind = WhitespaceTokenizer if text.tokenizer == "whitespace" else SubwordTokenizer
    paths = [folder / f"{side}{kind.suffix}" for side in SIDES]
    if kind is WhitespaceTokenizer:
        for path in filter(Path.is_file, paths):
            _require_whole_list(path)
    return Tokenizers(*(_in_graph(read_lexicon(path, text)) for path in paths))


def given_tokenizer(config: Config, side: str) -> Tokenizer | None:
    """The vocabulary that the settings name, or that is published with the training text."""
    lexicon = given_lexicon(config, side)
    return _in_graph(lexicon) if lexicon else None


def make_tokenizers(config: Config, training_text: TwoSides) -> Tokenizers:
    """The tokenizers that the settings give, or else ones that are learned from the text."""
    return Tokenizers(*map(_in_graph, make_lexicons(config, training_text)))


def extend_tokenizers(
    tokenizers: Tokenizers, config: Config, training_text: TwoSides
) -> Tokenizers:
    """Appends the words or characters that the text has and they lack. All old ids stay."""
    source, target = (tokenizer.lexicon for tokenizer in tokenizers)
    return Tokenizers(*map(_in_graph, extend_lexicons(source, target, config.text, training_text)))


def _in_graph(lexicon: Lexicon) -> Tokenizer:
    if isinstance(lexicon, WordLexicon):
        return WhitespaceTokenizer(lexicon.words, lexicon.lowercase)
    return SubwordTokenizer(lexicon.serialize(), lexicon.lowercase)


def _require_whole_list(path: Path) -> None:
    """A saved list has the control tokens and then words, and each ends its line."""
    saved = path.read_bytes()
    if not saved.endswith(b"\n") or saved.count(b"\n") <= len(CONTROL_NAMES):
        raise UserError(f"{path} is a cut word list; restore it from a copy")
