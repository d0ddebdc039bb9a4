"""The words of a translation, and the source words that they translate.

A word here is one of `Spelling.words`, so that a tag can stand inside "l'année".
"""

import difflib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import regex

from tfaf.text.scripts import UNSPACED_WORDS
from tfaf.text.spelling import Spelling
from tfaf.text.tokens import CONTROL_NAMES, UNKNOWN_ID

UNKNOWN = CONTROL_NAMES[UNKNOWN_ID]
_TYPED = regex.compile(r"\S+")  # A word from space to space.

NO_LINK = -1
_FULL_LENGTH = 4  # Shorter words are mostly articles, prepositions and the like.
_MIN_LINK = 0.1
_KEPT_WEIGHTS = 4
_CERTAIN = 3.0  # A gain that outweighs any that attention gives to one word.
_NEVER = -1e6

# Takes the spans of the source's and the target's words, and gives `[target, source]` weights.
Attention = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass
class Word:
    """Holds a translated word. Source words are known by their start in the masked line."""

    text: str
    gap: str  # The space before it.
    sentence: tuple[int, int]  # The start and the end of its source sentence.
    weights: dict[int, float] = field(default_factory=dict)  # Its most attended source words.
    link: int = NO_LINK  # The source word of which it is the main translation.
    attended: int = NO_LINK  # The most attended one, if words reach from space to space.
    is_placeholder: bool = False
    is_term: bool = False

    @classmethod
    def standing_for(cls, at: int, text: str, gap: str, sentence: tuple[int, int]) -> "Word":
        """Returns a word that is known to translate the source word at `at`."""
        return cls(text, gap, sentence, {at: 1.0}, at, at)


def linked_words(
    source: str,
    offset: int,
    target: str,
    spellings: Sequence[Spelling],
    attention: Attention | None = None,
    cuts: Sequence[int] = (),
) -> list[Word]:
    """Links the words of `target` to those of the sentence `source`, at `offset` in its line.

    No source word reaches across one of `cuts`, which are places in the line.
    """
    written = list(spellings[1].words.finditer(target))
    words = _unlinked(written, (offset, offset + len(source)))
    if attention is None or not words:
        return words
    edges = itertools.pairwise(sorted({0, len(source), *(cut - offset for cut in cuts)}))
    read = [
        each for start, end in edges for each in spellings[0].words.finditer(source, start, end)
    ]
    spans = [np.array([each.span() for each in side]) for side in (read, written)]
    starts, weights = offset + spans[0][:, 0], np.nan_to_num(attention(*spans))
    typed = [np.array([each.span() for each in _TYPED.finditer(side)]) for side in (source, target)]
    most = offset + typed[0][attention(*typed).argmax(axis=1), 0]
    attended = most[np.searchsorted(typed[1][:, 1], spans[1][:, 0], "right")]
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
    # A decoder leaves a source word once it has translated it, and not before.
    finished = 1 - np.pad(weights[1:], [(0, 1), (0, 0)])
    links = _one_to_one(weights * finished * _likeness(read, written, spellings))
    for word, row, link, place in zip(words, weights, links, attended.tolist(), strict=True):
        best = np.argsort(-row)[:_KEPT_WEIGHTS]
        word.weights = dict(zip(starts[best].tolist(), row[best].tolist(), strict=True))
        word.link, word.attended = NO_LINK if link == NO_LINK else int(starts[link]), place
    return words


def rewritten(words: list[Word], text: str, spelling: Spelling) -> list[Word]:
    """Returns the words of a repaired `text`. Those that `words` have too keep their links."""
    new = _unlinked(list(spelling.words.finditer(text)), words[0].sentence)
    matcher = difflib.SequenceMatcher(None, [e.text for e in words], [e.text for e in new], False)
    for old_start, start, size in matcher.get_matching_blocks():
        for shift in range(size):
            new[start + shift] = replace(words[old_start + shift], gap=new[start + shift].gap)
    return new


class Alignment:
    """Says where among `words` a stretch or a point of the source belongs."""

    def __init__(self, words: Sequence[Word]) -> None:
        self._sources = np.zeros((len(words), _KEPT_WEIGHTS), np.int64)
        self._weights = np.zeros((len(words), _KEPT_WEIGHTS))
        for row, word in enumerate(words):
            self._sources[row, : len(word.weights)] = list(word.weights)
            self._weights[row, : len(word.weights)] = list(word.weights.values())
        self._links = np.array([word.link for word in words], np.int64)
        self._lengths = np.array([len(word.text) for word in words], np.int64)
        self._unspaced = np.array([_is_unspaced(word.text) for word in words], bool)
        self._placeholders = np.array([word.is_placeholder for word in words], bool)
        self._sentences = np.array([word.sentence for word in words], np.int64).reshape(-1, 2)

    def stretch(self, start: int, end: int, free: np.ndarray) -> tuple[int, int] | None:
        """Finds the run of `free` words, if any, translating the source from `start` to `end`."""
        shares = (self._weights * ((start <= self._sources) & (self._sources < end))).sum(axis=1)
        inside, unlinked = (start <= self._links) & (self._links < end), self._links == NO_LINK
        # A decoder attends to a noun while it writes the article, so a whole word needs a link.
        gains = np.where(self._unspaced, shares - 0.5, (shares - 1) / 2)
        gains = np.where(unlinked, gains, np.where(inside, shares + 0.5, shares - 1))
        gains[self._placeholders] = np.where(inside, _CERTAIN, -_CERTAIN)[self._placeholders]
        first, last = self._sentences.T
        gains[(start <= first) & (last <= end)] = _CERTAIN
        gains[~free | (last <= start) | (end <= first)] = _NEVER
        if not (gains > 0).any():
            shares[(gains == _NEVER) | self._placeholders] = 0
            return (int(shares.argmax()), int(shares.argmax()) + 1) if shares.any() else None
        left, right = _best_run(gains)
        joinable = unlinked & (gains > _NEVER)
        # Its neighbours may be part of the same phrase, as in "y compris" or "labour market".
        leads = np.where(self._lengths < _FULL_LENGTH, shares > np.roll(shares, -1), shares > 0.5)
        room = end - start - self._lengths[left:right].sum()
        before = _count((joinable & leads)[:left][::-1], self._lengths[:left][::-1], room)
        after = _count((joinable & (shares > 0.5))[right:], self._lengths[right:], room)
        left, right = left - before, right + after
        if inside.sum() > 2:  # A long phrase at the edge of its sentence takes what is left there.
            while left and joinable[left - 1] and start <= first[left - 1]:
                left -= 1
            while right < len(gains) and joinable[right] and last[right] <= end:
                right += 1
        return left, right

    def point(self, at: int, allowed: np.ndarray) -> int:
        """Counts the words that translate what is before `at`. `allowed` flags each answer."""
        leanings = (self._weights * np.where(self._sources < at, 1, -1)).sum(axis=1)
        first, last = self._sentences.T
        leanings = np.where(last <= at, _CERTAIN, np.where(at <= first, -_CERTAIN, leanings))
        return int(np.where(allowed, np.cumsum([0, *leanings]), -np.inf).argmax())


def _unlinked(found: "list[regex.Match[str]]", sentence: tuple[int, int]) -> list[Word]:
    ends = [0, *(each.end() for each in found)]
    pairs = zip(found, ends, strict=False)
    return [Word(each[0], each.string[end : each.start()], sentence) for each, end in pairs]


def _is_unspaced(word: str) -> bool:
    return word[0].isalpha() and bool(UNSPACED_WORDS.match(word))


def _length(word: str) -> int:
    return _FULL_LENGTH if _is_unspaced(word) else min(len(word), _FULL_LENGTH)


def _likeness(
    source: "list[regex.Match[str]]",
    target: "list[regex.Match[str]]",
    spellings: Sequence[Spelling],
) -> np.ndarray:
    """Weighs word pairs, `[target, source]`, favouring like lengths and like punctuation."""
    read, written = (
        np.array([(_length(word[0]), spelling.is_word(word[0])) for word in side]).T
        for side, spelling in zip((source, target), spellings, strict=True)
    )
    ratios = np.minimum.outer(written[0], read[0]) / np.maximum.outer(written[0], read[0])
    return np.asarray(ratios**0.25 * np.where(np.equal.outer(written[1], read[1]), 1, 0.25))


def _one_to_one(scores: np.ndarray) -> list[int]:
    """Returns each row's column by competitive linking (Melamed 2000), best pairs first."""
    links, used = [NO_LINK] * len(scores), set()
    rows, columns = np.nonzero(scores >= _MIN_LINK)
    for place in np.argsort(-scores[rows, columns], kind="stable"):
        row, column = int(rows[place]), int(columns[place])
        if links[row] == NO_LINK and column not in used:
            links[row] = column
            used.add(column)
    return links


def _count(wanted: np.ndarray, lengths: np.ndarray, room: int) -> int:
    """Counts the first words that are all wanted, and together fit in `room` characters."""
    return int(np.logical_and.accumulate(wanted & (np.cumsum(lengths) <= room)).sum())


def _best_run(gains: np.ndarray) -> tuple[int, int]:
    """Returns the start and the end of the run with the highest sum."""
    sums = np.concatenate([[0], np.cumsum(gains)])
    end = int((sums[1:] - np.minimum.accumulate(sums[:-1])).argmax()) + 1
    return end - 1 - int(sums[:end][::-1].argmin()), end
