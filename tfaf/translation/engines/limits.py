"""The sizes that bound time and memory. docs/translating.md states them."""

import math
import numbers
from typing import NamedTuple

from tfaf.config.search_options import DEFAULT_BATCH_SIZE, LENGTH_FACTOR, LENGTH_MARGIN
from tfaf.errors import UserError
from tfaf.machine import usual_lanes

CONCURRENT_BATCHES = usual_lanes()  # One search leaves cores idle between its matrix products.
MAX_TOKENS = 4096  # Of one line.
MAX_BEAM_TOKENS = 16 * MAX_TOKENS  # Of one line, times the beam size.
MAX_BATCH_SIZE = 10_000
LONGEST_SENTENCE = 150  # In tokens. When sentences are split, a longer one is cut into clauses.

BATCH_TOKENS = 8192  # A batch of long lines has fewer rows.
SCORING_TOKENS = 1024  # Scoring holds the logits of a whole batch at once.
LEAST_LANE_TOKENS = 256  # Source tokens times the beam size. Less work is not worth a lane.
_FULL_BATCH_BEAM = 5  # A wider beam gets fewer tokens in a batch.
_BATCH_BEAMS = 2048  # Each has a row of logits at every step.


class BatchLimit(NamedTuple):
    rows: int
    tokens: int  # With padding. A longer line is a batch by itself.
    share: float = math.inf  # Tokens without padding. The line that passes it ends the batch.
    lanes: int = CONCURRENT_BATCHES  # The batches that run side by side.

    @classmethod
    def for_search(cls, batch_size: int, beam_size: int) -> "BatchLimit":
        tokens = BATCH_TOKENS * _FULL_BATCH_BEAM // max(beam_size, _FULL_BATCH_BEAM)
        return cls(min(batch_size, _BATCH_BEAMS // beam_size), tokens)

    def spread(self, lanes: int, source_tokens: int, beam_size: int) -> "BatchLimit":
        """Returns a limit under which a search of a few batches still gives all lanes work."""
        useful = max(1, min(lanes, source_tokens * beam_size // LEAST_LANE_TOKENS))
        return self._replace(share=source_tokens / useful, lanes=lanes)


def usual_batch_size(on_gpu: bool) -> int:
    """Returns the most lines of a batch. A few would leave most of a GPU idle."""
    return 8 * DEFAULT_BATCH_SIZE if on_gpu else DEFAULT_BATCH_SIZE


def max_source_tokens(beam_size: int) -> int:
    return min(MAX_TOKENS, MAX_BEAM_TOKENS // beam_size)


def max_output_length(source_tokens: int, limit: int | None) -> int:
    """Returns a translation's most tokens with the end token, which the arguments do not count.

    The translation of a blank can only end.
    """
    own = LENGTH_FACTOR * source_tokens + LENGTH_MARGIN if source_tokens else 0
    return min(own, limit or own) + 1


def check_batch_size(size: int) -> None:
    if not (isinstance(size, numbers.Integral) and 1 <= size <= MAX_BATCH_SIZE):
        raise UserError(
            f"batch_size cannot be {size}; it should be a whole number from 1 to {MAX_BATCH_SIZE:,}"
        )
