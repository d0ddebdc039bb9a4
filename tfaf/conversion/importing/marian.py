"""Marian, the architecture of the OPUS-MT models."""

import re
from typing import Any

import numpy as np
from sacremoses import MosesPunctNormalizer

from tfaf.conversion.importing.bart import NEVER, Bart
from tfaf.conversion.importing.family import Languages, Text
from tfaf.conversion.importing.sources import Repository
from tfaf.conversion.importing.subwords import (
    Side,
    add_words,
    added_tokens,
    choose_language,
    mapped,
    read_subwords,
)
from tfaf.conversion.importing.tensors import Tensors
from tfaf.text.directions import Directions, LanguageEntry
from tfaf.text.readers.languages import UNDETERMINED
from tfaf.text.tokens import PAD_ID
from tfaf.text.vocabulary.rewriting import Rewrite

_TYPOGRAPHIC_MARKS = "’“”«»–—"
# What RE2 reads differently from Python. Clean text has no white space but the plain space.
_PORTABLE = {r"\d": r"\p{Nd}", r"\s": " "}


class Marian(Bart):
    decoder_vocab_size: int | None = None
    decoder_start_token_id: int

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"positions": "sinusoidal", "embedding_norm": False}

    def output_bias(self, tensors: Tensors, text: Text) -> np.ndarray:
        """Takes `<pad>` out of the softmax. Marian has no such row, and transformers added it."""
        bias = super().output_bias(tensors, text)
        bias[PAD_ID] = NEVER
        return bias

    def text(self, repository: Repository, languages: Languages) -> Text:
        """Reads the tokenizers. With several targets, a token such as `>>fra<<` opens a source."""
        tokenizer, added = repository.read_json("tokenizer_config.json"), added_tokens(repository)
        ids = repository.read_json("vocab.json", required=True)
        tokens = {t[2:-2]: t for t in ids | added if re.fullmatch(r">>\S+<<", t)}
        ids |= {token: added[token] for token in tokens.values() if token in added}
        source_code = _only_language("source", languages.source, tokenizer.get("source_lang"))
        directions = None
        if tokens:
            target_code = languages.target
            if target_code or len(tokens) == 1:
                target_code = choose_language("target", target_code, tokens)
            source_code = source_code or UNDETERMINED
            entries = {code: LanguageEntry(as_target=(token,)) for code, token in tokens.items()}
            groups = (((source_code,), tuple(tokens)),)
            directions = Directions(
                languages={source_code: LanguageEntry()} | entries, groups=groups
            )
        else:
            target_code = _only_language("target", languages.target, tokenizer.get("target_lang"))
        opening = [ids[tokens[target_code]]] if target_code in tokens else []

        def side(name: str, ids: dict[str, int], size: int, opening: list[int]) -> Side:
            model = read_subwords(repository, f"{name}.spm")
            reserved = [token for token in tokens.values() if token in ids]
            # A model that can write such marks was trained on targets that kept them.
            writes_marks = name == "target" and any(mark in ids for mark in _TYPOGRAPHIC_MARKS)
            rewrites = [] if writes_marks else _moses_rewrites(tokenizer.get(f"{name}_lang"))
            return mapped(model, add_words(model, ids, added), size, reserved, opening, rewrites)

        source = side("source", ids, self.vocab_size, opening)
        if tokenizer.get("separate_vocabs"):
            ids = repository.read_json("target_vocab.json", required=True)
        size = None if self.share_encoder_decoder_embeddings else self.decoder_vocab_size
        target = side("target", ids, size or self.vocab_size, [self.decoder_start_token_id])
        return Text(source, target, Languages(source_code, target_code), directions=directions)


def _moses_rewrites(language: str | None) -> list[Rewrite]:
    """Returns the rules of Moses's punctuation normaliser, as Marian's tokenizer sets it up."""
    rewrites = []
    for pattern, replacement in MosesPunctNormalizer(language).substitutions:
        if "\u00a0" not in pattern:  # Clean text has no no-break space.
            for python, portable in _PORTABLE.items():
                pattern = pattern.replace(python, portable)
            rewrites.append(Rewrite(pattern, re.sub(r"g<(\d)>", r"\1", replacement)))
    return rewrites


def _only_language(side: str, given: str | None, stated: str | None) -> str | None:
    """Checks `given` against a `stated` code of two letters. A longer code may name a group."""
    return choose_language(side, given, [stated]) if stated and len(stated) == 2 else given
