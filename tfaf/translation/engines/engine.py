"""What a translator needs of a model, for one batch."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from tfaf.config.search_options import SearchOptions

T = TypeVar("T")


class Sentence(NamedTuple):
    ids: Sequence[int]  # With the end token.
    seed: int = 0  # With `SearchOptions.seed`, decides its samples.


class Candidate(NamedTuple):
    """Holds one of a search's results for a sentence."""

    ids: tuple[int, ...]  # With the end token.
    score: float
    # [target, source], without the end tokens. What a row lacks to 1 went to the source's end.
    attention: np.ndarray


class Pair(NamedTuple):
    """Holds the ids of a source and of its translation, each with the end token."""

    source: Sequence[int]
    target: Sequence[int]

    @property
    def length(self) -> int:
        return max(len(self.source), len(self.target))


class Likelihood(NamedTuple):
    """Holds sums over a sentence's tokens, the end token included."""

    log_probability: float
    entropy: float  # NaN for a CTranslate2 export, which does not give it.
    tokens: float


class Scored(NamedTuple):
    """Holds how likely a model finds a pair's target, token by token."""

    token_scores: tuple[float, ...]  # With the end token's.
    entropy: float  # Summed over the tokens. NaN for a CTranslate2 export.


Search = Callable[[list[Sentence]], list[list[Candidate]]]
PairWork = Callable[[list[Pair]], list[T]]


class Engine(Protocol):
    """Prepares functions of one batch, which several threads may then call."""

    max_tokens: int  # Of a source, without the end token.
    batch_size: int  # The most lines at a time, unless the user says otherwise.
    lanes: int  # How many batches it works on side by side.

    def searcher(self, options: SearchOptions) -> Search:
        """Gives each sentence's candidates: every beam, best first, or `n_best` samples."""

    def scorer(self) -> PairWork[Scored]:
        """Scores each pair's target by teacher forcing."""

    def attender(self) -> PairWork[np.ndarray]:
        """Gives each pair's attention `[target, source]`, without the end tokens."""
