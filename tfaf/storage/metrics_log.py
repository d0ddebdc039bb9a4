"""`metrics.jsonl`, with one row of metrics a line."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfaf.errors import UserError

Row = dict[str, Any]


class MetricsLog:
    def __init__(self, path: Path) -> None:
        self._path = path

    def size(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def rewind(self, size: int) -> None:
        """Drops the rows written after the checkpoint that training resumes from, and a cut row."""
        if self._path.exists():
            os.truncate(self._path, self._path.read_bytes()[:size].rfind(b"\n") + 1)

    def append(self, row: Row) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")

    def rows_of(self, phase: str) -> Iterator[tuple[Row, int]]:
        """Yields a phase's rows with their end bytes, skipping any that a kill or full disk cut."""
        size = 0
        for line in self._path.read_bytes().splitlines(keepends=True) if self.size() else ():
            size += len(line)
            with contextlib.suppress(ValueError):
                if (row := json.loads(line))["phase"] == phase:
                    yield row, size

    def rows(self) -> list[Row]:
        """Returns all whole rows. A process that was killed may have left half of one."""
        if not self._path.exists():
            return []
        *lines, _ = self._path.read_bytes().split(b"\n")
        try:
            return [json.loads(line) for line in lines]
        except ValueError:
            raise UserError(
                f"{self._path} is damaged; restore it from a copy, or delete it"
            ) from None
