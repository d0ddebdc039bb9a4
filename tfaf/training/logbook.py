"""`metrics.jsonl`: sums over steps, turned into rows."""

import contextlib
import json
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

Row = dict[str, Any]

_PER_TOKEN = ("nll", "attention_kl", "pass_a_kl", "pass_b_kl", "teacher_nll")
_PER_SENTENCE = ("pass_a", "pass_a_differs")
_TIMED_APART = ("compile", "validation", "save")


class Window:
    """What has happened since the last row. `sums` is kept in the checkpoint."""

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

    def close(self) -> tuple[Row, list[float] | None]:
        """The window's means, and its counts of KL_A / KL_B. Empty if no step was applied."""
        if not self.sums.get("applied"):
            return {}, None
        sums = dict(self.sums)
        self.sums.clear()
        row = {name: sums[name] / sums["tokens"] for name in _PER_TOKEN if name in sums}
        row |= {f"{n}_share": sums[n] / sums["sentences"] for n in _PER_SENTENCE if n in sums}
        row |= {
            "gradient_norm": sums["gradient_norm"] / sums["applied"],
            "skipped_steps": int(sums.get("skipped", 0)),
            "target_tokens": int(sums["tokens"]),
            "target_tokens_per_second": sums["tokens"] / sums["train_seconds"],
            **{f"{name}_seconds": sums.get(f"{name}_seconds", 0.0) for name in _TIMED_APART},
        }
        return row, sums.get("ratio_counts")

    def _charge(self, activity: str) -> None:
        now, key = time.perf_counter(), f"{activity}_seconds"
        self.sums[key] = self.sums.get(key, 0.0) + now - self._mark
        self._mark = now


class Logbook:
    def __init__(self, path: Path) -> None:
        self._path = path

    def size(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def rewind(self, size: int) -> None:
        """Drops the rows written after the checkpoint that training resumes from."""
        if self.size() > size:
            os.truncate(self._path, size)

    def append(self, row: Row) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")

    def rows(self) -> list[Row]:
        return [json.loads(line) for line in self._path.read_bytes().splitlines()]
