"""Checks lines of text, and groups them into windows and batches."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from tfaf.errors import UserError
from tfaf.text.readers.lines import MAX_LINE_CHARACTERS, SURROGATE, chunks, clean
from tfaf.text.tokens import END_ID, PAD_ID
from tfaf.text.vocabulary.vocabularies import Vocabulary
from tfaf.translation.engines.engine import Pair, PairWork
from tfaf.translation.engines.limits import (
    MAX_TOKENS,
    SCORING_TOKENS,
    BatchLimit,
    check_batch_size,
    max_source_tokens,
)

if TYPE_CHECKING:
    import tensorflow as tf

    from tfaf.text.vocabulary.tokenizers import Tokenizer

T = TypeVar("T")
U = TypeVar("U")

WINDOW_BATCHES = 16  # Lines are sorted by length within windows of this many batches.


def checked_text(lines: Sequence[str], first: int) -> list[str]:
    """Refuses lines that are not text, numbering them from `first`. Bytes are read as UTF-8."""
    for number, line in enumerate(lines, first):
        if not isinstance(line, str | bytes):
            raise UserError(f"line {number} is {type(line).__name__}; pass strings")
        if isinstance(line, str) and SURROGATE.search(line):
            raise UserError(
                f"line {number} has a lone surrogate; decode the text with its own encoding"
            )
    return [line.decode(errors="replace") if isinstance(line, bytes) else line for line in lines]


def encode(vocabulary: Vocabulary, lines: Sequence[str]) -> list[Sequence[int]]:
    """Returns each line's ids with the end token."""
    ids = vocabulary.encode(list(map(clean, lines)))
    return [[*row.tolist(), END_ID] for row in np.split(ids.values, np.cumsum(ids.lengths))[:-1]]


def why_too_many_characters(line: str) -> str | None:
    if len(line) <= MAX_LINE_CHARACTERS:
        return None
    return f"longer than {MAX_LINE_CHARACTERS:,} characters; split it into sentences"


def why_too_many_tokens(ids: Sequence[int], beam_size: int, most: int = MAX_TOKENS) -> str | None:
    limit = min(most, max_source_tokens(beam_size))
    if len(ids) - 1 <= limit:
        return None
    wider = f", or lower beam_size from {beam_size}" if limit < min(most, MAX_TOKENS) else ""
    return f"longer than {limit:,} tokens; split it into sentences{wider}"


def encode_lines(
    tokenizer: "Tokenizer | Vocabulary", lines: Sequence[str], first: int = 1
) -> list[Sequence[int]]:
    """Returns each line's ids with the end token. A refusal numbers the lines from `first`."""
    vocabulary = tokenizer if isinstance(tokenizer, Vocabulary) else tokenizer.vocabulary
    texts = checked_text(lines, first)
    rows = encode(vocabulary, ["" if why_too_many_characters(text) else text for text in texts])
    for number, (text, ids) in enumerate(zip(texts, rows, strict=True), first):
        if problem := why_too_many_characters(text) or why_too_many_tokens(ids, beam_size=1):
            raise UserError(f"line {number} is {problem}")
    return rows


def pad_ids(rows: Sequence[Sequence[int]]) -> "tf.Tensor":
    import tensorflow as tf

    longest = max(map(len, rows))
    return tf.constant([[*ids, *[PAD_ID] * (longest - len(ids))] for ids in rows], tf.int32)


def paired(sources: Iterable[T], targets: Iterable[U]) -> list[tuple[T, U]]:
    left, right = list(_not_one_string(sources)), list(_not_one_string(targets))
    if len(left) != len(right):
        raise UserError(
            f"there are {len(left):,} sources and {len(right):,} targets; give one for each"
        )
    return list(zip(left, right, strict=True))


def windows(
    items: Iterable[T], batch_size: int, size: int | None = None, first: int = 1
) -> Iterator[tuple[int, list[T]]]:
    """Returns windows of items, each with its first's number. Mistakes are raised at the call."""
    check_batch_size(batch_size)
    size = size or WINDOW_BATCHES * batch_size
    if size < 1:
        raise UserError(f"window cannot be {size}; it should be 1 or more")
    numbered = enumerate(chunks(_not_one_string(items), size))
    return ((index * size + first, window) for index, window in numbered)


def in_batches(
    work: Callable[[list[Any]], list[U]], items: Sequence[T], lengths: list[int], limit: BatchLimit
) -> list[U]:
    """Gives `work` items of like length, and returns its results in the items' own order."""
    waiting = sorted(range(len(items)), key=lambda row: -lengths[row])
    batches = []
    while waiting:
        count = max(1, min(limit.rows, limit.tokens // lengths[waiting[0]]))
        so_far = itertools.accumulate(lengths[row] for row in waiting[: count - 1])
        count = 1 + sum(tokens < limit.share for tokens in so_far)
        batches.append(waiting[:count])
        del waiting[:count]
    results: dict[int, U] = {}
    with ThreadPoolExecutor(limit.lanes) as pool:
        apply: Any = pool.map if len(batches) > 1 else map
        answers = apply(lambda rows: work([items[row] for row in rows]), batches)
        for rows, found in zip(batches, answers, strict=True):
            results.update(zip(rows, found, strict=True))
    return [results[row] for row in range(len(items))]


def for_each_pair(
    work: PairWork[U], pairs: Sequence[Pair], rows: int, lanes: int, tokens: int = SCORING_TOKENS
) -> list[U]:
    limit = BatchLimit(rows, tokens, lanes=lanes)
    return in_batches(work, pairs, [pair.length for pair in pairs], limit)


def _not_one_string(lines: Iterable[T]) -> Iterable[T]:
    if isinstance(lines, str | bytes):
        raise UserError("pass a list of lines, not one string")
    return lines
