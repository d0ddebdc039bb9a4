"""Sums over the steps between two rows of the log."""

import contextlib
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tfaf.models.objectives.records import Metric
from tfaf.storage.metrics_log import Row

_TIMED_APART = ("compile", "validation", "save")
_BOOKKEEPING = {"loss", "tokens", "sentences", "applied", "skipped", "gradient_norm"}


class Means(NamedTuple):
    """Holds the means of a closed interval."""

    row: Row
    metrics: list[Metric]  # Those of the method that the row has.
    vectors: dict[str, list[float]]  # Sums to draw as histograms.


class LogInterval:
    """Sums what has happened since the log's last row. `sums` is kept in the checkpoint."""

    def __init__(self, sums: dict[str, Any]) -> None:
        self.sums = sums
        self._mark = time.perf_counter()

    def add_step(self, totals: Mapping[str, np.ndarray]) -> None:
        self._charge("train")
        for name, value in totals.items() if totals["applied"] else [("skipped", np.array(1))]:
            self.sums[name] = (self.sums.get(name, 0) + value.astype(np.float64)).tolist()

    @contextlib.contextmanager
    def timed_apart(self, activity: str) -> Iterator[None]:
        self._charge("train")
        yield
        self._charge(activity)

    def close(self, declared: Iterable[Metric]) -> Means | None:
        """Returns the means, or None if no step was applied. Undeclared metrics are per token."""
        if not self.sums.get("applied"):
            return None
        sums = dict(self.sums)
        self.sums.clear()
        vectors = {name: sums.pop(name) for name in list(sums) if isinstance(sums[name], list)}
        names = {name for name in sums if not name.endswith("_seconds")} - _BOOKKEEPING
        metrics = [metric for metric in declared if metric.name in names]
        metrics += map(Metric, sorted(names - {metric.name for metric in metrics}))
        row = {metric.column: sums[metric.name] / sums[metric.per] for metric in metrics}
        row |= {
            "gradient_norm": sums["gradient_norm"] / sums["applied"],
            "skipped_steps": int(sums.get("skipped", 0)),
            "target_tokens": int(sums["tokens"]),
            "target_tokens_per_second": sums["tokens"] / sums["train_seconds"],
            **{f"{name}_seconds": sums.get(f"{name}_seconds", 0.0) for name in _TIMED_APART},
        }
        return Means(row, metrics, vectors)

    def _charge(self, activity: str) -> None:
        now, key = time.perf_counter(), f"{activity}_seconds"
        self.sums[key] = self.sums.get(key, 0.0) + now - self._mark
        self._mark = now
