"""Finds the training pairs that the model of `data.filter_model` finds unlikely."""

import functools
import itertools
import json
import math
from pathlib import Path

from tqdm import tqdm

from tfaf.config.data import DataConfig
from tfaf.data.directions import languages_of_corpus
from tfaf.data.parallel import ParallelText
from tfaf.data.selection import content_hash
from tfaf.storage.names import find_model
from tfaf.text.readers.lines import chunks
from tfaf.translation.engines.limits import MAX_TOKENS
from tfaf.translation.translator import Translator

UNLIKELY = "unlikely.json"  # In a run: their numbers, so that it needs the model only once.


def find_unlikely(
    data: DataConfig, given: tuple[ParallelText, ...], run: Path | None
) -> tuple[int, ...]:
    """Returns the unlikely pairs' numbers, counted from 0 through all corpora in order."""
    if not data.filter_model:
        return ()
    if run and (run / UNLIKELY).is_file():
        return tuple(json.loads((run / UNLIKELY).read_bytes()))
    model = find_model(data.filter_model).full_name()
    scores = _scores(model, given, data.max_length, content_hash(given))
    least = math.log(data.filter_confidence)
    return tuple(number for number, score in scores.items() if score < least)


@functools.lru_cache(maxsize=1)
def _scores(
    model: str, given: tuple[ParallelText, ...], max_length: int, content: str
) -> dict[int, float]:
    """Returns the mean log-probability of a token, for each pair short enough to train on."""
    whole, scores, numbers = Translator.load(model), {}, itertools.count()
    longest = min(2 * max_length, MAX_TOKENS)  # The run's own tokens may be longer than these.

    def fits(pair: tuple[str, ...]) -> bool:
        sides = zip(translator.vocabularies, pair, strict=True)
        return all(0 < len(each.encode([text]).values) <= longest for each, text in sides)

    for text in given:
        translator = whole.in_direction(*languages_of_corpus(text.files, text.encoding))
        pairs = tqdm(text.pairs(), "scoring pairs", disable=None)
        for chunk in chunks(zip(pairs, numbers, strict=False), 1024):
            chosen = {number: (pair[0], pair[1]) for pair, number in chunk if fits(pair)}
            for number, found in zip(chosen, translator.likelihoods(chosen.values()), strict=True):
                scores[number] = found.log_probability / max(found.tokens, 1)
    return scores
