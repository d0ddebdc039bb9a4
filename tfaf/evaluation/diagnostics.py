"""Faults that show in the text of translations. docs/evaluating.md defines each measure."""

import itertools
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from tfaf.evaluation.bleu import tokenizer_for
from tfaf.evaluation.significance import Counts, bleu_of

Tokens = Sequence[str]

LENGTH_LIMITS = (10, 20, 30, 50)  # The longest source of each group. The last group has no limit.
PHRASE_TOKENS = 3
DECOYS = 19  # So an output that is unrelated to its source is caught about 19 times in 20.


class LengthGroup(BaseModel):
    source_length: str  # Such as `11-20` or `51+`.
    sentences: int
    bleu: float
    length_ratio: float | None


def length_ratio(counts: Counts) -> float | None:
    """Returns the translations' length over the references', or None if those are all blank."""
    written, wanted = counts[:, :2].sum(axis=0)
    return float(written / wanted) if wanted else None


def by_length(sources: Sequence[str], counts: Counts) -> list[LengthGroup]:
    """Groups by the source's words, or by its characters in a script without spaces."""
    spaced = tokenizer_for(sources) == "13a"
    lengths = [len(words if spaced else "".join(words)) for words in map(str.split, sources)]
    limits = (0, *LENGTH_LIMITS)
    labels = [f"{low + 1}-{high}" for low, high in itertools.pairwise(limits)]
    groups = np.searchsorted(limits, lengths)  # Blank sources get 0, which is no group.
    return [
        LengthGroup(
            source_length=label,
            sentences=len(members),
            bleu=float(bleu_of(members.sum(axis=0))),
            length_ratio=length_ratio(members),
        )
        for number, label in enumerate([*labels, f"{limits[-1] + 1}+"], 1)
        if len(members := counts[groups == number])
    ]


def repetition(translations: Sequence[Tokens], references: Sequence[Tokens]) -> float:
    """Returns the share of translations that repeat more phrases than their reference does."""

    def repeats(tokens: Tokens) -> int:
        phrases = _phrases(tokens, PHRASE_TOKENS)
        return len(phrases) - len(set(phrases))

    pairs = zip(translations, references, strict=True)
    return _share([repeats(own) > repeats(reference) for own, reference in pairs if reference])


def lost_source(translations: Sequence[Tokens], references: Sequence[Tokens]) -> float:
    """Returns the share of translations that match another reference as well as their own.

    The decoys are the references nearest in length, which share as many words by chance.
    """
    distinct = sorted(dict.fromkeys(map(tuple, references)), key=len)
    places = {reference: place for place, reference in enumerate(distinct)}
    candidates = [_words_and_pairs(reference) for reference in distinct]

    def is_lost(translation: Tokens, reference: Tokens) -> bool:
        written, own = _words_and_pairs(translation), places[tuple(reference)]
        first = max(0, min(own - DECOYS // 2, len(distinct) - DECOYS - 1))
        likeness = [
            len(written & candidate) / max(1, len(written | candidate))
            for candidate in candidates[first : first + DECOYS + 1]
        ]
        return likeness.pop(own - first) <= max(likeness, default=0)

    pairs = zip(translations, references, strict=True)
    return _share([is_lost(own, reference) for own, reference in pairs if reference])


def _phrases(tokens: Tokens, length: int) -> list[tuple[str, ...]]:
    return [tuple(tokens[start : start + length]) for start in range(len(tokens) - length + 1)]


def _words_and_pairs(tokens: Tokens) -> set[tuple[str, ...]]:
    return {*_phrases(tokens, 1), *_phrases(tokens, 2)}


def _share(flags: Sequence[bool]) -> float:
    return sum(flags) / max(1, len(flags))
