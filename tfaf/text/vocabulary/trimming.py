"""Trims a teacher's subwords to those that a student's languages need."""

from collections.abc import Iterable

import numpy as np
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tfaf.text.readers.lines import chunks
from tfaf.text.tokens import CONTROL_NAMES
from tfaf.text.vocabulary.vocabularies import (
    MappedVocabulary,
    SubwordVocabulary,
    TokenList,
    Vocabulary,
    parse_model,
)

_LOSABLE = (ModelProto.SentencePiece.NORMAL, ModelProto.SentencePiece.UNUSED)


def count_ids(vocabulary: Vocabulary, sentences: Iterable[str]) -> np.ndarray:
    counts = np.zeros(len(vocabulary.tokens), np.int64)
    for chunk in chunks(sentences, 4096):
        counts += np.bincount(vocabulary.encode(chunk).values, minlength=len(counts))
    return counts


def spelling_ids(vocabulary: Vocabulary) -> list[int]:
    """Returns the ids of characters and bytes, so a student spells whatever its teacher can."""
    if not isinstance(vocabulary, SubwordVocabulary):
        return []
    pieces = parse_model(vocabulary.model).pieces
    spelling = {each.piece for each in pieces if len(each.piece) == 1 or each.type not in _LOSABLE}
    return [index for index, token in enumerate(vocabulary.tokens) if token in spelling]


def ids_to_keep(
    vocabulary: Vocabulary, counts: np.ndarray, size: int, required: Iterable[int] = ()
) -> np.ndarray:
    """Returns the most counted ids, filled up with SentencePiece's commonest, in id order."""
    tokens = vocabulary.tokens
    if not isinstance(vocabulary, SubwordVocabulary) or size >= len(tokens):
        return np.arange(len(tokens))
    scores = {each.piece: each.score for each in parse_model(vocabulary.model).pieces}
    is_needed = np.arange(len(tokens)) < len(CONTROL_NAMES)
    is_needed[[*spelling_ids(vocabulary), *vocabulary.opening, *required]] = True
    usual = np.array([scores.get(token, -np.inf) for token in tokens])
    ranked = np.lexsort((-usual, -counts, ~is_needed))
    return np.sort(ranked[: max(size, is_needed.sum())])


def trimmed(vocabulary: Vocabulary, kept: np.ndarray) -> Vocabulary:
    """Returns a vocabulary of the `kept` ids, which splits a lost piece into remaining ones."""
    if not isinstance(vocabulary, SubwordVocabulary) or len(kept) == len(vocabulary.tokens):
        return vocabulary
    tokens = [vocabulary.tokens[index] for index in kept]
    tokens[: len(CONTROL_NAMES)] = CONTROL_NAMES
    model, remaining = parse_model(vocabulary.model), set(tokens)
    for each in model.pieces:
        # Deleting a piece would also lose every longer one that BPE merges from it.
        if each.type == each.NORMAL and each.piece not in remaining and len(each.piece) > 1:
            each.type = ModelProto.SentencePiece.UNUSED
    listed = vocabulary.listed if isinstance(vocabulary, MappedVocabulary) else None
    reserved = [token for token in listed.reserved if token in remaining] if listed else []
    opening, rewrites = listed.opening if listed else [], list(vocabulary.rewrites)
    own = TokenList(tokens=tokens, reserved=reserved, opening=opening, rewrites=rewrites)
    smaller = MappedVocabulary(model.SerializeToString(), own, vocabulary.lowercase)
    return smaller.knowing(vocabulary.spelling, vocabulary.names)
