"""How far a phase has come, as its checkpoints record it."""

import dataclasses
import math
from typing import Any


@dataclasses.dataclass
class Progress:
    """Where a phase stands: with the arrays, all that an exact resume needs."""

    step: int = 0
    epoch: int = 0  # Finished epochs.
    batch: int = 0  # Finished batches of the next one.
    # The step and the dev BLEU, if there is a dev set, at the end of each epoch or of the phase.
    milestones: list[tuple[int, float | None]] = dataclasses.field(default_factory=list)
    dev_losses: list[tuple[int, float]] = dataclasses.field(default_factory=list)
    averaged_steps: list[int] = dataclasses.field(default_factory=list)
    teacher_bleu: float | None = None
    teacher_loss: float | None = None
    failures_in_a_row: int = 0
    recent_share: float = 0.0  # Running share of sentences trained on a history of their own.
    warned: list[str] = dataclasses.field(default_factory=list)
    unlogged: dict[str, Any] = dataclasses.field(default_factory=dict)
    log_bytes: int = 0

    def ranked(self) -> list[tuple[int, float]]:
        """Validated steps with their BLEU, best first.

        The lower dev loss wins a tie, since BLEU stays at 0 on phrases of under four words.
        """
        losses = dict(self.dev_losses)
        scored = [(step, bleu) for step, bleu in self.milestones if bleu is not None]
        return sorted(
            scored, key=lambda milestone: (-milestone[1], losses.get(milestone[0], math.inf))
        )

    def validations_since_best(self) -> int:
        ranked = self.ranked()
        return sum(step > ranked[0][0] for step, _ in ranked)
