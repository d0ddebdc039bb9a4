"""Joins the lines of short requests into batches, and lets long requests take turns."""

import itertools
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent import futures
from typing import Any, NamedTuple

from tfaf.serving.turns import PATIENCE_SECONDS, Turns
from tfaf.text.readers.languages import Languages
from tfaf.translation.engines.limits import CONCURRENT_BATCHES
from tfaf.translation.engines.results import LineResult

SHORT_CHARACTERS = 1000  # A longer request fills batches by itself.
# Clients that were answered together come back together, so a batch waits for a pause between them.
_PAUSE_SECONDS, _MOST_PAUSES = 0.005, 16
# A batch takes as many steps as its longest line, so its lines stay near the first one's length.
_SHORTEST, _LONGEST, _SLACK_CHARACTERS = 1 / 3, 3, 10

Search = Callable[..., Iterable[LineResult]]  # As `search_in_turns`, with its translator.


class Line(NamedTuple):
    """Holds a line's text, and the translator's keywords that its batch must share."""

    text: str
    escaped: bool = False
    alignments: bool = False
    direction: Languages | None = None  # Only for a model of several.

    def keywords(self) -> dict[str, Any]:
        keywords: dict[str, Any] = {"escaped": self.escaped, "alignments": self.alignments}
        return keywords | {"direction": self.direction} if self.direction else keywords


class _Job(NamedTuple):
    line: Line
    result: futures.Future[LineResult]


class Batcher:
    """Runs `search(texts, **line.keywords())` on threads of its own, until it is closed.

    A long request is searched on its client's thread instead, with `turn=` as well. A batch that is
    the only work goes to `on_all_cores`, and later lines wait for it and gather meanwhile.
    """

    def __init__(self, search: Search, batch_size: int, on_all_cores: Search | None = None) -> None:
        self._search, self._batch_size, self._on_all_cores = search, batch_size, on_all_cores
        self._waiting: list[_Job] = []
        self._running = 0  # Batches in the lanes.
        self._changed, self._gathering = threading.Condition(), threading.Lock()
        self._turns, self._closed = Turns(CONCURRENT_BATCHES), False
        for _ in range(CONCURRENT_BATCHES):
            threading.Thread(target=self._work, daemon=True).start()

    def translate(self, lines: Sequence[Line], abandoned: Callable[[], bool]) -> list[LineResult]:
        """Waits for the results. Once the request is `abandoned`, raises `CancelledError`."""
        if sum(len(line.text) for line in lines) > SHORT_CHARACTERS:
            return self._in_turns(lines, abandoned)
        self._turns.make_room()
        jobs = [_Job(line, futures.Future()) for line in lines]
        results = [job.result for job in jobs]
        with self._changed:
            self._waiting += jobs
            self._changed.notify()
        while futures.wait(results, PATIENCE_SECONDS).not_done:
            if abandoned():
                with self._changed:
                    self._remove(jobs)
                raise futures.CancelledError
        return [result.result() for result in results]

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _in_turns(self, lines: Sequence[Line], abandoned: Callable[[], bool]) -> list[LineResult]:
        results: list[LineResult] = []
        for keywords, alike in itertools.groupby(lines, Line.keywords):
            texts = [line.text for line in alike]
            with self._turns.of_request(abandoned) as turn:
                results += self._search(texts, turn=turn, **keywords)
        return results

    def _work(self) -> None:
        while True:
            with self._gathering:
                if not (batch := self._next_batch()):
                    return
                is_alone = not (self._running or self._waiting) and self._turns.is_idle()
                if is_alone and self._on_all_cores:
                    self._run(batch, self._on_all_cores)
                    continue
                self._count_running(1)
            self._run(batch, self._search)
            self._count_running(-1)

    def _count_running(self, change: int) -> None:
        with self._changed:
            self._running += change

    def _next_batch(self) -> list[_Job]:
        """Takes the oldest line, and those that suit it. Empty once the batcher is closed."""
        with self._changed:
            while not self._waiting:
                if self._closed:
                    return []
                self._changed.wait()
            first = self._waiting[0]
            for _ in range(_MOST_PAUSES):
                if len(self._waiting) >= self._batch_size or not self._changed.wait(_PAUSE_SECONDS):
                    break
            others = [job for job in self._waiting if job is not first and _suits(job, first)]
            batch = [first, *others][: self._batch_size]
            self._remove(batch)
            return batch

    def _remove(self, jobs: list[_Job]) -> None:
        leaving = {job.result for job in jobs}
        self._waiting = [job for job in self._waiting if job.result not in leaving]

    def _run(self, batch: list[_Job], search: Search) -> None:
        try:
            texts = [job.line.text for job in batch]
            results = list(search(texts, **batch[0].line.keywords()))
        except Exception as error:
            if len(batch) == 1:
                batch[0].result.set_exception(error)
            else:  # One client's line must not fail another client's.
                for job in batch:
                    self._run([job], search)
        else:
            for job, result in zip(batch, results, strict=True):
                job.result.set_result(result)


def _suits(job: _Job, first: _Job) -> bool:
    length, wanted = (len(each.line.text) + _SLACK_CHARACTERS for each in (job, first))
    return job.line[1:] == first.line[1:] and _SHORTEST <= length / wanted <= _LONGEST
