"""Tokenizers that run in the graph, for translation and in exports.

Each wraps a `Vocabulary`, which gives the same ids outside the graph and encodes the training text.
"""

import hashlib
from collections.abc import Mapping, Sequence

import tensorflow as tf
import tensorflow_text as tf_text

from tfaf.text.readers.lines import SPACES
from tfaf.text.tokens import END_ID, PAD_ID, UNKNOWN_ID
from tfaf.text.vocabulary import vocabularies
from tfaf.text.vocabulary.vocabularies import WORD_START as WORD_START

# Besides I and J, the capitals that a Turkish, Azeri or Lithuanian locale lowers in its own way.
_LOCAL_CAPITALS = "İĮÌÍĨ"
_SPACE_RUN = "[" + "".join(c if c == "-" else f"\\x{{{ord(c):x}}}" for c in SPACES) + "]+"


def squeeze_spaces(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.strip(tf.strings.regex_replace(text, _SPACE_RUN, " "))


def lower(text: tf.Tensor) -> tf.Tensor:
    """Lowers text. The Unicode operation follows the locale, so letters that vary go first."""
    text = tf.strings.lower(text)  # ASCII only.
    for capital in _LOCAL_CAPITALS:
        text = tf.strings.regex_replace(text, capital, capital.lower())
    return tf.strings.lower(text, encoding="utf-8")


def normalize(text: tf.Tensor, lowercase: bool) -> tf.Tensor:
    """Returns the text as valid UTF-8 in NFC, with single plain spaces between words."""
    text = squeeze_spaces(tf.strings.unicode_transcode(text, "UTF-8", "UTF-8"))
    if lowercase:
        text = lower(text)
    return tf_text.normalize_utf8(text, "NFC")


def split_words(text: tf.Tensor, lowercase: bool) -> tf.RaggedTensor:
    return tf.strings.split(normalize(text, lowercase))


def close_and_pad(ids: tf.RaggedTensor) -> tf.Tensor:
    """Closes each sentence with the end token, and pads on the right to `[batch, length]`."""
    lengths = tf.cast(ids.row_lengths(), tf.int32)
    padded = tf.pad(ids.to_tensor(PAD_ID), [[0, 0], [0, 1]])
    return tf.where(tf.range(tf.shape(padded)[1]) == lengths[:, None], END_ID, padded)


class Tokenizer(tf.Module):
    """Maps strings `[batch]` to ragged ids without control tokens, and back."""

    def __init__(self, vocabulary: vocabularies.Vocabulary) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.size = len(vocabulary.tokens)
        self.lowercase = vocabulary.lowercase
        self.token = vocabulary.tokens.__getitem__
        self.never_produced = vocabulary.never_produced

    def encode(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Encodes `text`, `[batch]`, as ids, `[batch, (length)]`, with no start or end token."""
        raise NotImplementedError

    def decode(self, ids: tf.RaggedTensor) -> tf.Tensor:
        """Decodes `ids`, `[batch, (length)]`, into strings, `[batch]`."""
        raise NotImplementedError

    def serialize(self) -> bytes:
        return self.vocabulary.serialize()


class WhitespaceTokenizer(Tokenizer):
    """Splits tokenised text at spaces. `words` take the ids after the control tokens."""

    def __init__(self, words: Sequence[str], lowercase: bool = False) -> None:
        vocabulary = vocabularies.WordVocabulary(words, lowercase)
        super().__init__(vocabulary)
        self._tokens = tf.constant(vocabulary.tokens)
        self._table = _lookup_table(vocabulary.ids_of_words)

    def encode(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Encodes `text`, `[batch]`, as ids, `[batch, (length)]`, with no start or end token."""
        return tf.ragged.map_flat_values(self._table.lookup, split_words(text, self.lowercase))

    def decode(self, ids: tf.RaggedTensor, unknown_words: tf.Tensor | None = None) -> tf.Tensor:
        """Joins `ids`, `[batch, (length)]`, into strings, `[batch]`.

        `unknown_words`, `[tokens]`, one for each of `ids.flat_values`, replace the unknown token.
        """
        words = tf.gather(self._tokens, ids.flat_values)
        if unknown_words is not None:
            words = tf.where(ids.flat_values == UNKNOWN_ID, unknown_words, words)
        return tf.strings.reduce_join(ids.with_flat_values(words), axis=-1, separator=" ")


class SubwordTokenizer(Tokenizer):
    """Runs SentencePiece, which with byte fallback spells any text and never needs `<unk>`."""

    def __init__(self, model: bytes, lowercase: bool = False) -> None:
        super().__init__(vocabularies.SubwordVocabulary(model, lowercase))
        self._tokenizer = _sentencepiece(model, tf.int32)

    def encode(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Encodes `text`, `[batch]`, as ids, `[batch, (length)]`, with no start or end token."""
        return self._tokenizer.tokenize(normalize(text, self.lowercase))

    def decode(self, ids: tf.RaggedTensor) -> tf.Tensor:
        """Decodes `ids`, `[batch, (length)]`, into strings, `[batch]`."""
        # Byte pieces can spell other line breaks too, such as U+2028.
        return squeeze_spaces(self._tokenizer.detokenize(ids))


class MappedTokenizer(Tokenizer):
    """Splits text with SentencePiece, and looks the pieces' ids up in a list."""

    vocabulary: vocabularies.MappedVocabulary

    def __init__(self, vocabulary: vocabularies.MappedVocabulary) -> None:
        super().__init__(vocabulary)
        self._tokenizer = _sentencepiece(vocabulary.model, tf.string)
        self._table = _lookup_table(vocabulary.ids_of_pieces)
        self._pieces = tf.constant(vocabulary.pieces)

    def encode(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Encodes `text`, `[batch]`, as ids, `[batch, (length)]`, with no start or end token."""
        text = normalize(text, self.lowercase)
        for pattern, replacement in self.vocabulary.rewrites:
            text = tf.strings.regex_replace(text, pattern, replacement)
        pieces = self._tokenizer.tokenize(text)
        return tf.ragged.map_flat_values(self._table.lookup, pieces)

    def decode(self, ids: tf.RaggedTensor) -> tf.Tensor:
        """Decodes `ids`, `[batch, (length)]`, into strings, `[batch]`."""
        text = self._tokenizer.detokenize(tf.gather(self._pieces, ids))
        return squeeze_spaces(tf.strings.regex_replace(text, WORD_START, " "))


def _lookup_table(ids: Mapping[str, int]) -> tf.lookup.StaticHashTable:
    keys, values = tf.constant(list(ids), tf.string), tf.constant(list(ids.values()), tf.int32)
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), UNKNOWN_ID)


def _sentencepiece(model: bytes, out_type: tf.DType) -> tf_text.SentencepieceTokenizer:
    # In a loaded SavedModel, two tokenizers of the same name would silently share one model.
    name = f"subwords_{hashlib.sha256(model).hexdigest()[:16]}"
    # FastSentencepieceTokenizer gives wrong ids for BPE and for byte fallback.
    return tf_text.SentencepieceTokenizer(model, out_type=out_type, name=name)
