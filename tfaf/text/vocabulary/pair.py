"""The pair of tokenizers that a model has."""

from pathlib import Path
from typing import NamedTuple

from tfaf.config.text import TextConfig
from tfaf.text.vocabulary import tokenizers
from tfaf.text.vocabulary.stored import load_vocabularies, save_vocabularies
from tfaf.text.vocabulary.vocabularies import (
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
        """Creates `folder`, and writes both vocabularies into it."""
        save_vocabularies(self.vocabularies, folder)


def load_tokenizers(folder: Path, text: TextConfig) -> Tokenizers:
    """Reads what `Tokenizers.save` wrote."""
    return Tokenizers.of(load_vocabularies(folder, text))


def _in_graph(vocabulary: Vocabulary) -> tokenizers.Tokenizer:
    if isinstance(vocabulary, MappedVocabulary):
        return tokenizers.MappedTokenizer(vocabulary)
    tokenizer: tokenizers.Tokenizer
    if isinstance(vocabulary, WordVocabulary):
        tokenizer = tokenizers.WhitespaceTokenizer(vocabulary.words, vocabulary.lowercase)
    else:
        tokenizer = tokenizers.SubwordTokenizer(vocabulary.serialize(), vocabulary.lowercase)
    tokenizer.vocabulary = vocabulary  # It has the spelling and the names.
    return tokenizer
