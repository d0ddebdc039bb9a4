"""Chooses the training text: removes duplicates and noise, and sets a dev set aside."""

import array
import collections
import dataclasses
import functools
import hashlib
import itertools
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from tfaf.data.filtering import find_noise
from tfaf.data.parallel import ParallelText, Removed, joined
from tfaf.errors import UserError
from tfaf.text.readers.archives import file_on_disk
from tfaf.text.readers.languages import Languages
from tfaf.text.readers.lines import chunks
from tfaf.text.readers.links import Link, read_checked_links

AUTO_HOLDOUT = 1000
# A direction's share of an epoch follows its size to this power (Arivazhagan et al. 2019).
_SAMPLING_EXPONENT = 1 / 2
MAX_HELD_OUT_CHARACTERS = 1000  # A longer sentence could have too many tokens to be scored.

# What becomes of a pair.
TRAINS, REPEATED, IN_DEV_OR_TEST, HELD_OUT, SHARES_HELD_OUT_SOURCE = range(5)
COPY, ABSURD_LENGTHS, UNLIKELY = range(5, 8)
_EXPLANATIONS = {
    TRAINS: "empty side",  # Encoding drops pairs with an empty side.
    REPEATED: "repeated",
    IN_DEV_OR_TEST: "in the dev or test set",
    COPY: "copy",
    ABSURD_LENGTHS: "length ratio",
    UNLIKELY: "unlikely",
}


class Spool:
    """Keeps clean pairs in a temporary file, so a corpus is unpacked and parsed only once."""

    def __init__(self, pairs: Iterable[tuple[str, ...]]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (It lives as long as this object.)
        self._sizes = []
        self.count = 0
        for block in chunks(pairs, 4096):
            self._sizes.append(self._file.write("\t".join(itertools.chain(*block)).encode()))
            self.count += len(block)

    def __del__(self) -> None:
        self._file.close()

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        for start, size in zip(itertools.accumulate([0, *self._sizes]), self._sizes, strict=False):
            self._file.seek(start)
            sentences = self._file.read(size).decode().split("\t")
            yield from zip(sentences[::2], sentences[1::2], strict=True)


class Rules(NamedTuple):
    """Says which pairs leave the training text.

    `scored` are the dev and test sets. `unlikely` are pairs' numbers, through all corpora.
    """

    deduplicate: bool = False
    scored: tuple[ParallelText, ...] = ()
    lowercase: bool = False
    holdout: int | Literal["auto"] = 0
    seed: int = 0
    filter: bool = False
    unlikely: tuple[int, ...] = ()
    ignores_spelling: bool = False  # Scored sentences are known in any spacing and letter case.
    both_directions: bool = False
    # With several directions, one scored or held-out sentence is enough to remove a pair. These
    # are the sets whose sentences count so.
    kept_apart: tuple[ParallelText, ...] | None = None


class Rejected(NamedTuple):
    reason: str
    corpus: str
    number: int  # Among its corpus's pairs, from 1.
    source: str
    target: str


class Selection(NamedTuple):
    """Holds each corpus's pairs, and what becomes of each pair."""

    spools: list[Spool]
    reasons: list[np.ndarray]


@dataclass(frozen=True, eq=False, kw_only=True)
class ChosenPairs(ParallelText):
    """Reads the pairs of one corpus that have one reason."""

    spool: Spool
    reasons: np.ndarray
    reason: int

    def pairs(self) -> Iterator[tuple[str, ...]]:
        return itertools.compress(self.spool, (self.reasons == self.reason).tobytes())

    def links(self) -> Iterator[list[Link]]:
        if self.files.alignments:
            lines = read_checked_links(self.files.alignments, self.spool, self.encoding)
            chosen = itertools.compress(lines, (self.reasons == self.reason).tobytes())
            yield from (sorted(links.possible) for links in chosen)

    def line_of(self, number: int) -> int:
        return int(np.flatnonzero(self.reasons == self.reason)[number - 1]) + 1

    def removed(self) -> Removed:
        counts = np.bincount(self.reasons, minlength=UNLIKELY + 1).tolist()
        held_out = counts[HELD_OUT] + counts[SHARES_HELD_OUT_SOURCE]
        return Removed(counts[REPEATED], counts[IN_DEV_OR_TEST], held_out, *counts[COPY:])


@dataclass(frozen=True, kw_only=True)
class TrainingText(ParallelText):
    """Chains the corpora, without what `rules` remove. `files` are the first corpus's."""

    given: tuple[ParallelText, ...]
    rules: Rules

    def __str__(self) -> str:
        return ", ".join(map(str, self.given))

    @functools.cached_property
    def _selection(self) -> Selection:
        read = [*self.given, *self.rules.scored, *(self.rules.kept_apart or ())]
        return _select(self.given, self.rules, content_hash(read))

    def corpora(self) -> Sequence[ParallelText]:
        corpora: list[ParallelText] = [*self._with_reason(TRAINS)]
        if self.rules.kept_apart is not None and not any(each.files.weight for each in corpora):
            corpora = _sampled_by_temperature(self._with_reason(TRAINS), self.rules.both_directions)
        return corpora + [each.reversed() for each in corpora if self.rules.both_directions]

    def pairs(self) -> Iterator[tuple[str, ...]]:
        return itertools.chain.from_iterable(corpus.pairs() for corpus in self.corpora())

    def set_aside(self) -> list[ParallelText]:
        """Returns the dev set that `rules.holdout` takes from the corpora, for each direction."""
        for_scoring = {"weight": None, "alignments": None, "raw_reference": None}
        held_out = joined(self._with_reason(HELD_OUT))
        is_mixed = self.rules.kept_apart is not None
        return [
            SetAside(text.files.model_copy(update=for_scoring), origin=str(text), taken=pairs)
            for text in (held_out.by_direction().values() if is_mixed else [held_out])
            if (pairs := tuple(text.pairs()))
        ]

    def excluded(self) -> list[tuple[str, ...]]:
        """Returns the distinct pairs that were removed because the dev or test set has them."""
        corpora = self._with_reason(IN_DEV_OR_TEST)
        return sorted({pair for corpus in corpora for pair in corpus.pairs()})

    def rejected(self) -> Iterator[Rejected]:
        """Yields the pairs that neither train nor are set aside."""
        spools, all_reasons = self._selection
        for text, spool, reasons in zip(self.given, spools, all_reasons, strict=True):
            for number, (pair, reason) in enumerate(zip(spool, reasons.tolist(), strict=True), 1):
                if reason in _EXPLANATIONS and not (reason == TRAINS and all(pair)):
                    yield Rejected(_EXPLANATIONS[reason], str(text), number, *pair)

    def _with_reason(self, reason: int) -> list[ChosenPairs]:
        return [
            ChosenPairs(
                text.files,
                text.encoding,
                is_synthetic=text.is_synthetic,
                spool=spool,
                reasons=reasons,
                reason=reason,
            )
            for text, spool, reasons in zip(self.given, *self._selection, strict=True)
        ]


@dataclass(frozen=True, kw_only=True)
class SetAside(ParallelText):
    origin: str
    taken: tuple[tuple[str, ...], ...]

    def __str__(self) -> str:
        return f"pairs set aside from {self.origin}"

    def pairs(self) -> Iterator[tuple[str, ...]]:
        return iter(self.taken)


@functools.lru_cache(maxsize=2)
def _select(given: tuple[ParallelText, ...], rules: Rules, content: str) -> Selection:
    """Decides each pair's reason. Cached, since a command asks for the text several times."""
    spools = [Spool(text.pairs()) for text in given]
    reasons = np.full(sum(spool.count for spool in spools), TRAINS, np.int8)
    if rules.deduplicate or rules.scored:
        _mark_duplicates(spools, reasons, rules)
    if rules.filter:
        _mark_noise(spools, reasons, rules)
    if rules.holdout:
        _mark_held_out(spools, reasons, rules)
    ends = np.cumsum([spool.count for spool in spools])
    return Selection(spools, np.split(reasons, ends[:-1]))


def _sampled_by_temperature(
    corpora: list[ChosenPairs], both_directions: bool
) -> list[ParallelText]:
    """Weighs up the corpora of each direction that is smaller than the largest."""
    sizes = collections.Counter[Languages]()
    for corpus in corpora:
        for direction in [corpus.direction, corpus.direction.reversed()][: 1 + both_directions]:
            sizes[direction] += int(np.sum(corpus.reasons == TRAINS))
    weighed: list[ParallelText] = []
    for corpus in corpora:
        weight = (max(sizes.values()) / max(sizes[corpus.direction], 1)) ** (1 - _SAMPLING_EXPONENT)
        files = corpus.files.model_copy(update={"weight": round(weight, 2)})
        weighed.append(dataclasses.replace(corpus, files=files))
    return weighed


def content_hash(texts: Iterable[ParallelText]) -> str:
    """Hashes the texts' files, so that a cache notices when one has changed."""
    hashes = []
    for text in texts:
        for path in text.files.text_paths:
            try:
                with file_on_disk(path).open("rb") as file:
                    hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
            except OSError:  # Reading the pairs will name the cause.
                hashes.append("")
    return " ".join(hashes)


def folded(sentence: str) -> str:
    """Returns a sentence without its spaces and letter case. Turkish has four forms of i."""
    return sentence.casefold().replace(" ", "").replace("ı", "i").replace("i\u0307", "i")


def _mark_duplicates(spools: list[Spool], reasons: np.ndarray, rules: Rules) -> None:
    def keys(pairs: Iterable[tuple[str, ...]], fold: Callable[[str], str]) -> np.ndarray:
        """Hashes pairs, to save memory. A pair with an empty side gets 0."""
        return np.fromiter((hash(fold("\t".join(e))) if all(e) else 0 for e in pairs), np.int64)

    exact = str.lower if rules.lowercase else str
    if rules.deduplicate:
        reasons[:] = REPEATED
        reasons[np.unique(keys(itertools.chain(*spools), exact), return_index=True)[1]] = TRAINS
    fold = folded if rules.ignores_spelling else exact
    scored = [pair for text in rules.scored for pair in text.pairs()]
    own = keys(itertools.chain(*spools), fold)
    reasons[np.isin(own, keys([*scored, *(pair[::-1] for pair in scored)], fold))] = IN_DEV_OR_TEST
    if apart := {fold(e) for text in rules.kept_apart or () for pair in text.pairs() for e in pair}:
        shares = (not apart.isdisjoint(map(fold, pair)) for pair in itertools.chain(*spools))
        reasons[np.fromiter(shares, bool)] = IN_DEV_OR_TEST
    reasons[own == 0] = TRAINS  # Encoding drops and counts these.
    if own.any() and not own[reasons == TRAINS].any():
        raise UserError(
            "no training pair is left, since all are in the dev or test set; give other text "
            "there, or set data.exclude_scored and data.deduplicate to false"
        )


def _mark_noise(spools: list[Spool], reasons: np.ndarray, rules: Rules) -> None:
    is_copy, is_absurd = np.concatenate([find_noise(spool) for spool in spools], axis=1)
    is_unlikely = np.isin(np.arange(len(reasons)), rules.unlikely)
    had_pairs = (reasons == TRAINS).any()
    for reason, is_so in {COPY: is_copy, ABSURD_LENGTHS: is_absurd, UNLIKELY: is_unlikely}.items():
        reasons[is_so & (reasons == TRAINS)] = reason
    if had_pairs and not (reasons == TRAINS).any():
        raise UserError(
            f"the filter leaves no training pair: {is_copy.sum():,} are copies and "
            f"{is_unlikely.sum():,} are unlikely; check the files and their direction"
        )


def _mark_held_out(spools: list[Spool], reasons: np.ndarray, rules: Rules) -> None:
    """Takes one pair of each chosen source, and prefers sources that occur only once."""
    keys, longest = array.array("q"), array.array("i")
    fold = folded if rules.ignores_spelling else str.lower
    for source, target in itertools.chain(*spools):
        keys.extend((hash(fold(source)), hash(fold(target))))
        longest.append(max(len(source), len(target)) if source and target else 0)
    usable = np.flatnonzero((reasons == TRAINS) & (np.array(longest) > 0))
    # Unlike the newer generators, RandomState promises the same order in every NumPy release.
    rows = np.random.RandomState(rules.seed).permutation(usable)
    sources, targets = np.reshape(keys, (-1, 2))[rows].T
    _, first, occurrences = np.unique(sources, return_index=True, return_counts=True)
    ranked = first[np.lexsort((first, occurrences > 1))]
    ranked = ranked[np.array(longest)[rows[ranked]] <= MAX_HELD_OUT_CHARACTERS]
    count = min(AUTO_HOLDOUT, len(ranked) // 10) if rules.holdout == "auto" else rules.holdout
    if rules.holdout != "auto" and len(rows) and count >= len(ranked):
        raise UserError(
            f"data.holdout={count} leaves nothing to train on, since the text has "
            f"{len(ranked):,} different sources; lower it, or set it to auto"
        )
    ends = np.cumsum([spool.count for spool in spools])
    ranked = ranked[_in_proportion(np.searchsorted(ends, rows[ranked], side="right"))]
    chosen = ranked[:count]
    apart = sources[chosen] if rules.kept_apart is None else [sources[chosen], targets[chosen]]
    for side in (sources, targets):
        reasons[rows[np.isin(side, apart)]] = SHARES_HELD_OUT_SOURCE
    reasons[rows[chosen]] = HELD_OUT


def _in_proportion(corpora: np.ndarray) -> np.ndarray:
    """Interleaves the corpora's candidates by size. Each corpus of ten or more has one in front."""
    shares = np.empty(len(corpora))
    for corpus, size in enumerate(np.bincount(corpora)):
        shares[corpora == corpus] = (np.arange(size) + (size < 10)) / max(size, 1)
    return np.argsort(shares, kind="stable")
