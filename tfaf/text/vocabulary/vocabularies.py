"""Vocabularies outside the graph. They encode a corpus fast, and without TensorFlow.

Each tokenizer of `tokenizers.py` wraps a vocabulary, and gives the same ids for clean text.
"""

import copy
import dataclasses
import functools
import itertools
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pydantic
import sentencepiece
from sentencepiece import sentencepiece_model_pb2

from tfaf.text.directions import TAG, Directions
from tfaf.text.markup.names import Names
from tfaf.text.readers.languages import Languages
from tfaf.text.readers.lines import squeeze_spaces
from tfaf.text.spelling import Spelling
from tfaf.text.tokens import CONTROL_NAMES, PAD_ID, START_ID, UNKNOWN_ID
from tfaf.text.vocabulary.rewriting import Rewrite, rewritten

SIDES = ("source", "target")
WORD_START = "\u2581"  # SentencePiece's mark for a preceding space.


class Ids(NamedTuple):
    """Holds sentences' ids end to end, without control tokens."""

    values: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> "Ids":
        values = np.fromiter(itertools.chain.from_iterable(rows), np.int32)
        return cls(values, np.fromiter(map(len, rows), np.int32))


def fold_case(sentences: Iterable[str], lowercase: bool) -> Iterable[str]:
    """Lowers the sentences if `lowercase` is set, in Python's way, which follows no locale."""
    return (unicodedata.normalize("NFC", s.lower()) for s in sentences) if lowercase else sentences


def parse_model(model: bytes) -> sentencepiece_model_pb2.ModelProto:
    return sentencepiece_model_pb2.ModelProto.FromString(model)


class Vocabulary:
    """Maps clean sentences to ids and back. `tokens` are in the order of their ids."""

    suffix: str  # Of its file.
    never_produced: tuple[int, ...] = (PAD_ID, START_ID)  # The ids that a search may not write.
    opening: tuple[int, ...] = ()  # The ids that a network reads first, such as a language's.
    names: Names | None = None  # The words that marks carry past a model with this source side.
    spelling = Spelling()
    directions: Directions | None = (
        None  # Those of a model with this source side, if it has several.
    )
    whole: "Vocabulary | None" = None  # The vocabulary of all directions, if this one serves one.

    def __init__(self, tokens: Sequence[str], lowercase: bool) -> None:
        self.tokens, self.lowercase = tuple(tokens), lowercase
        tags = (i for i, token in enumerate(tokens) if token[:1] == "⟦" and TAG.fullmatch(token))
        self.never_produced += tuple(tags)

    def encode(self, sentences: Sequence[str]) -> Ids:
        raise NotImplementedError

    def decode(self, ids: Sequence[int]) -> str:
        raise NotImplementedError

    def serialize(self) -> bytes:
        raise NotImplementedError

    def with_tags(self, tags: Sequence[str]) -> "Vocabulary":
        """Returns a vocabulary that has these new tags after its own tokens."""
        raise NotImplementedError

    def save(self, folder: Path, side: str) -> None:
        (folder / f"{side}{self.suffix}").write_bytes(self.serialize())

    def knowing(self, spelling: Spelling, names: Names | None = None) -> Self:
        """Returns a copy that has this `spelling` and these `names`."""
        copied = copy.copy(self)
        copied.spelling, copied.names = spelling, names
        return copied


class Vocabularies(NamedTuple):
    source: Vocabulary
    target: Vocabulary

    def general(self) -> "Vocabularies":
        """Returns the vocabularies of all the model's directions."""
        return Vocabularies(*(each.whole or each for each in self))

    def fit(self, architecture: Mapping[str, Any]) -> bool:
        """Tells whether a network of this `architecture` has a row for each token."""
        sizes = [architecture[f"{side}_vocab_size"] for side in SIDES]
        return sizes == [len(each.tokens) for each in self]

    def in_languages(self, languages: Languages) -> "Vocabularies":
        """Returns vocabularies whose spellings have these languages, as far as they are given."""
        return Vocabularies(*map(_in_language, self, languages.codes()))


class WordVocabulary(Vocabulary):
    suffix = ".txt"

    def __init__(self, words: Sequence[str], lowercase: bool = False) -> None:
        super().__init__([*CONTROL_NAMES, *words], lowercase)
        self.words = tuple(words)
        # The lookup leaves out the control tokens and tags, so that no text can stand for one.
        numbered = enumerate(words, len(CONTROL_NAMES))
        self.ids_of_words = {word: i for i, word in numbered if i not in self.never_produced}

    def encode(self, sentences: Sequence[str]) -> Ids:
        find, lines = self.ids_of_words.get, fold_case(sentences, self.lowercase)
        return Ids.of([[find(word, UNKNOWN_ID) for word in line.split()] for line in lines])

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(self.tokens[index] for index in ids)

    def serialize(self) -> bytes:
        return "".join(f"{token}\n" for token in self.tokens).encode()

    def with_tags(self, tags: Sequence[str]) -> Vocabulary:
        return WordVocabulary([*self.words, *tags], self.lowercase)


class SubwordVocabulary(Vocabulary):
    suffix = ".model"
    rewrites: Sequence[Rewrite] = ()

    def __init__(self, model: bytes, lowercase: bool = False, tokens: Sequence[str] = ()) -> None:
        self.model, self.processor = model, sentencepiece.SentencePieceProcessor(model_proto=model)
        own = map(self.processor.id_to_piece, range(self.processor.get_piece_size()))
        super().__init__(tokens or list(own), lowercase)
        self._starts_word = np.array([token.startswith(WORD_START) for token in self.tokens])
        line_breaks = (i for i, token in enumerate(self.tokens) if token in ("<0x0A>", "<0x0D>"))
        self.never_produced += (UNKNOWN_ID, *line_breaks)

    def encode(self, sentences: Sequence[str]) -> Ids:
        return Ids.of(self.processor.encode(self.prepared(sentences)))

    def prepared(self, sentences: Iterable[str]) -> list[str]:
        """Returns the sentences as SentencePiece is to read them."""
        return [rewritten(each, self.rewrites) for each in fold_case(sentences, self.lowercase)]

    def decode(self, ids: Sequence[int]) -> str:
        return squeeze_spaces(self.processor.decode([int(index) for index in ids]))

    def serialize(self) -> bytes:
        return self.model

    def with_tags(self, tags: Sequence[str]) -> Vocabulary:
        model = parse_model(self.model)
        for tag in tags:
            model.pieces.add(piece=tag, type=model.SentencePiece.CONTROL)
        return SubwordVocabulary(model.SerializeToString(), self.lowercase)

    def with_tokens(self, tokens: Sequence[str]) -> "MappedVocabulary":
        """Returns a vocabulary with the same ids, which lists these new tokens after its own."""
        own = [*CONTROL_NAMES, *self.tokens[len(CONTROL_NAMES) :]]
        listed = TokenList(tokens=[*own, *tokens], reserved=[], opening=[])
        return MappedVocabulary(self.model, listed, self.lowercase)


class TokenList(pydantic.BaseModel):
    tokens: list[str]  # In the order of their ids.
    reserved: list[str]  # Tokens that stand for no text, such as languages.
    opening: list[str]
    rewrites: list[Rewrite] = []  # Applied in order to the text, before it is split.

    def as_json(self) -> str:
        """Returns JSON without unused fields, since a run's fingerprints depend on this text."""
        return self.model_dump_json(exclude_defaults=True)


class MappedVocabulary(SubwordVocabulary):
    """Holds a published model's subwords, whose ids come from a list and not SentencePiece.

    The list may lack some of SentencePiece's pieces, which are then unknown, and may have others.
    """

    list_suffix = ".tokens.json"

    def __init__(self, model: bytes, listed: TokenList, lowercase: bool = False) -> None:
        super().__init__(model, lowercase, listed.tokens)
        self.listed, self.rewrites = listed, listed.rewrites
        self.ids_of_pieces = {token: index for index, token in enumerate(self.tokens)}
        self.opening = tuple(self.ids_of_pieces[token] for token in listed.opening)
        self.never_produced += tuple(self.ids_of_pieces[token] for token in listed.reserved)
        for token in {*CONTROL_NAMES, *listed.reserved, *filter(TAG.fullmatch, self.tokens)}:
            del self.ids_of_pieces[token]
        # What each id gives to SentencePiece's decoder.
        self.pieces = [token if token in self.ids_of_pieces else "" for token in self.tokens]
        self.pieces[UNKNOWN_ID] = CONTROL_NAMES[UNKNOWN_ID]

    def encode(self, sentences: Sequence[str]) -> Ids:
        rows = self.processor.encode(self.prepared(sentences), out_type=str)
        return Ids.of([[self.ids_of_pieces.get(each, UNKNOWN_ID) for each in row] for row in rows])

    def decode(self, ids: Sequence[int]) -> str:
        text = self.processor.decode([self.pieces[index] for index in ids])
        return squeeze_spaces(text.replace(WORD_START, " "))

    def serialize(self) -> bytes:
        return self.model + self.listed.as_json().encode()

    def with_tags(self, tags: Sequence[str]) -> Vocabulary:
        return self.with_tokens(tags)

    def with_tokens(self, tokens: Sequence[str]) -> "MappedVocabulary":
        listed = self.listed.model_copy(update={"tokens": [*self.tokens, *tokens]})
        return MappedVocabulary(self.model, listed, self.lowercase)

    def save(self, folder: Path, side: str) -> None:
        (folder / f"{side}{self.suffix}").write_bytes(self.model)
        (folder / f"{side}{self.list_suffix}").write_text(self.listed.as_json(), "utf-8")


@functools.lru_cache(maxsize=16)  # Much is cached by the identity of a vocabulary.
def _in_language(vocabulary: Vocabulary, code: str | None) -> Vocabulary:
    if code in (None, vocabulary.spelling.language):
        return vocabulary
    spelling = dataclasses.replace(vocabulary.spelling, language=code)
    return vocabulary.knowing(spelling, vocabulary.names)
