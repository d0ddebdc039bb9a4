"""Gives a trained model's arrays a first row for each token that its vocabularies have gained."""

import unicodedata
from collections.abc import Iterator, Mapping

import numpy as np

from tfaf.storage.checkpoints import Arrays
from tfaf.text.directions import TAG, tag_for
from tfaf.text.readers.languages import Languages
from tfaf.text.tokens import BYTE_TOKEN, UNKNOWN_ID
from tfaf.text.vocabulary.vocabularies import SubwordVocabulary, Vocabularies

# Each array that has an entry for every token: its side, and that axis.
VOCABULARY_AXES = {
    "encoder/embedding": (0, 0),
    "decoder/embedding": (1, 0),
    "decoder/output_kernel": (1, 1),
    "decoder/output_bias": (1, 0),
}
# In standard deviations of the old rows. Training hardly moves a published model's rows, so new
# ones that start close together are never told apart.
NEW_ROW_SPREAD = 0.5


def grown(
    arrays: Arrays, old: Vocabularies, new: Vocabularies, related: Languages, seed: int
) -> Arrays:
    """Starts a subword near the mean of the old ones that spell it, and a tag at a related code.

    `related` are the languages that the model translated by default, if any.
    """
    generator, arrays = np.random.default_rng(seed), dict(arrays)
    for name in sorted(arrays.keys() & VOCABULARY_AXES.keys()):
        side, axis = VOCABULARY_AXES[name]
        rows = np.moveaxis(arrays[name], axis, 0)
        if not (tokens := new[side].tokens[len(rows) :]):
            continue
        if rows.ndim == 1:  # An output bias
            arrays[name] = np.append(rows, np.full(len(tokens), np.median(rows), rows.dtype))
            continue
        ids = {token: index for index, token in enumerate(old[side].tokens)}
        has_subwords = isinstance(old[side], SubwordVocabulary)
        spread, added = NEW_ROW_SPREAD * rows.std(axis=0), []
        for token in tokens:
            if TAG.fullmatch(token):
                codes = [ids[e] for e in _related_codes(token, old, new, related) if e in ids]
                added.append((rows[codes] if codes else rows).mean(axis=0))
            else:
                pieces = list(_spelling(token, ids)) if has_subwords else []
                added.append(generator.normal(rows[pieces or [UNKNOWN_ID]].mean(axis=0), spread))
        whole = np.concatenate([rows, np.array(added, rows.dtype)])
        arrays[name] = np.ascontiguousarray(np.moveaxis(whole, 0, axis))
    return arrays


def _spelling(token: str, ids: Mapping[str, int]) -> Iterator[int]:
    """Yields the longest old pieces that spell a token. A new letter counts as its plain form."""
    rest = "".join(e if e in ids else unicodedata.normalize("NFD", e)[0] for e in token)
    while rest and not BYTE_TOKEN.fullmatch(token):
        end = next((end for end in range(len(rest), 0, -1) if rest[:end] in ids), 0)
        if end:
            yield ids[rest[:end]]
        rest = rest[end or 1 :]


def _related_codes(tag: str, old: Vocabularies, new: Vocabularies, related: Languages) -> list[str]:
    """Returns the tokens of the related language on a tag's side, or else of all languages."""
    before, now = old.source.directions, new.source.directions
    if not (before and now):
        return []
    is_target = any(tag == tag_for(str(each.target)) for each in now.trained)
    own = before.languages.get(related[is_target] or "")
    entries = [own] if own else before.languages.values()
    if is_target:
        return [token for each in entries for token in each.as_target + each.decoder_start[-1:]]
    return [token for each in entries for token in each.as_source]
