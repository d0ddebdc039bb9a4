"""Writes checkpoints and pictures on a thread of their own, so that a GPU can go on training."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class Background:
    """Runs jobs in their order, and none after one has failed. Without `overlaps`, it waits."""

    def __init__(self, overlaps: bool) -> None:
        self._thread = ThreadPoolExecutor(1) if overlaps else None
        self._last: Future[None] | None = None

    def run(self, function: Callable[..., None], *arguments: Any) -> None:
        earlier = self._last

        def unless_failed() -> None:
            if earlier:  # A checkpoint must not name weights that were never written.
                earlier.result()
            function(*arguments)

        if self._thread:
            self._last = self._thread.submit(unless_failed)
        else:
            unless_failed()

    def wait(self) -> None:
        """Waits for all jobs, and raises the error of one that failed."""
        last, self._last = self._last, None
        if last:
            last.result()
