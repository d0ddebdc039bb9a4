"""The pair of tokenizers that a model has."""

from pathlib import Path
from typing import NamedTuple

from tfaf.config.text import TextConfig
from tfaf.text.vocabulary import tokenizers
from tfaf.text.vocabulary.stored import load_vocabularies
from tfaf.text.vocabulary.vocabularies import (
    NAMES_FILE,
    SIDES,
    MappedVocabulary,
    Vocabularies,
    Vocabulary,
    WordVocabulary,
)


class Tokenizers(NamedTuple):
    """Holds the `source` and the `target` tokenizer of a model."""

    source: tokenizers.Tokenizer
    target: tokenizers.Tokenizer

    @classmethod
    def of(cls, vocabularies: Vocabularies) -> "Tokenizers":
        """Builds a tokenizer that runs in the graph from each of the two `vocabularies`."""
        return cls(*map(_in_graph, vocabularies))

    @property
    def vocabularies(self) -> Vocabularies:
        """Returns the two vocabularies, which give the same ids outside the graph."""
        return Vocabularies(self.source.vocabulary, self.target.vocabulary)

    def save(self, folder: Path) -> None:
        """Creates `folder`, and writes both vocabularies and any carried names into it."""
        folder.mkdir()
        for side, tokenizer in zip(SIDES, self, strict=True):
            tokenizer.vocabulary.save(folder, side)
        if names := self.source.vocabulary.names:
            (folder / NAMES_FILE).write_text(names.model_dump_json(), "utf-8")


def load_tokenizers(folder: Path, text: TextConfig) -> Tokenizers:
    """Reads what `Tokenizers.save` wrote."""
    return Tokenizers.of(load_vocabularies(folder, text))


def _in_graph(vocabulary: Vocabulary) -> tokenizers.Tokenizer:
    if isinstance(vocabulary, WordVocabulary):
        return tokenizers.WhitespaceTokenizer(vocabulary.words, vocabulary.lowercase)
    if isinstance(vocabulary, MappedVocabulary):
        return tokenizers.MappedTokenizer(vocabulary)
    model = vocabulary.serialize()
    return tokenizers.SubwordTokenizer(model, vocabulary.lowercase, vocabulary.names)
