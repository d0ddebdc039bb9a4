"""Shares the engine: long requests take turns of bounded size, and leave room for short ones."""

import collections
import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any

from tfaf.config.search_options import SearchOptions
from tfaf.text.readers.languages import Languages, languages_of
from tfaf.translation.engines.ctranslate2_engine import CTranslate2Engine
from tfaf.translation.engines.engine import Candidate, Engine, Search, Sentence
from tfaf.translation.engines.limits import BatchLimit
from tfaf.translation.engines.lines import in_batches
from tfaf.translation.engines.results import LineResult
from tfaf.translation.translator import Translator

TURN_TOKENS = 1024  # The source tokens of one turn, times the beam size. It bounds memory too.
PATIENCE_SECONDS = 0.5  # Between checks that a client is still there.
_COURTESY_SECONDS = 10  # After a short request, a lane stays free for this long.

Turn = Callable[[], contextlib.AbstractContextManager[None]]


class Turns:
    """Gives the engine's lanes to long requests, in the order in which they ask."""

    def __init__(self, lanes: int) -> None:
        self._free_lane_until = -math.inf
        self._lanes = _Queue(lambda: max(1, lanes - (time.monotonic() < self._free_lane_until)))
        self._reader = _Queue(lambda: 1)

    def is_idle(self) -> bool:
        """Tells whether no long request is at work."""
        return self._lanes.is_empty() and self._reader.is_empty()

    def make_room(self) -> None:
        """Keeps a lane free for a while, since one short request is seldom the last."""
        self._free_lane_until = time.monotonic() + _COURTESY_SECONDS

    @contextlib.contextmanager
    def of_request(self, abandoned: Callable[[], bool]) -> Iterator[Turn]:
        """Yields the function with which one request waits for each of its turns.

        Before its first turn a request reads its text in Python. Only one does so at a time, since
        many would starve the server's other threads of the interpreter.
        """
        with contextlib.ExitStack() as reading:
            reading.enter_context(self._reader.take(abandoned))
            closing = threading.Lock()  # A request asks for turns from several threads.

            def turn() -> contextlib.AbstractContextManager[None]:
                with closing:
                    reading.close()
                return self._lanes.take(abandoned)

            yield turn


class _Queue:
    """Admits threads in the order of their arrival, as many at a time as `places` says."""

    def __init__(self, places: Callable[[], int]) -> None:
        self._places, self._running = places, 0
        self._queue: collections.deque[object] = collections.deque()
        self._changed = threading.Condition()

    def is_empty(self) -> bool:
        return not (self._running or self._queue)

    @contextlib.contextmanager
    def take(self, abandoned: Callable[[], bool]) -> Iterator[None]:
        """Waits for a place. Once the request is `abandoned`, raises `CancelledError`."""
        with self._changed:
            self._queue.append(ticket := object())
            try:
                while not (gone := abandoned()):
                    if self._queue[0] is ticket and self._running < self._places():
                        break
                    self._changed.wait(PATIENCE_SECONDS)
            finally:
                self._queue.remove(ticket)
                self._changed.notify_all()
            if gone:
                raise CancelledError
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()


def search_in_turns(
    translator: Translator,
    texts: list[str],
    turn: Turn | None = None,
    direction: Languages | None = None,
    **options: Any,
) -> Iterable[LineResult]:
    """Calls `search_in_detail`. With `turn`, each small batch of the engine's work waits for one.

    The turns are taken below the pipeline, so a line is cut and joined exactly as by `translate`.
    A `direction` chooses among several. A glossary and a memory serve only the default one.
    """
    if direction:
        if direction != languages_of(translator.config.text):
            options |= {"glossary": None, "memory": None}
        translator = translator.in_direction(*direction)
        options |= {"source_language": None, "target_language": None}
    if turn:
        translator = translator.with_engine(_TakingTurns(translator.engine, turn))
    return translator.search_in_detail(texts, flag_long_lines=True, **options)


def on_all_cores(translator: Translator) -> Translator | None:
    """Returns a translator that is faster for one small batch at a time, if there is one."""
    engine = translator.engine
    twin = engine.on_all_cores() if isinstance(engine, CTranslate2Engine) else None
    return translator.with_engine(twin) if twin else None


class _TakingTurns:
    """Wraps an engine, and waits for a turn before each small batch of a search."""

    def __init__(self, engine: Engine, turn: Turn) -> None:
        self._engine, self._turn = engine, turn

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    def searcher(self, options: SearchOptions) -> Search:
        search = self._engine.searcher(options)

        def one_turn(sentences: list[Sentence]) -> list[list[Candidate]]:
            with self._turn():
                return search(sentences)

        def in_turns(batch: list[Sentence]) -> list[list[Candidate]]:
            tokens = [len(sentence.ids) * options.beam_size for sentence in batch]
            return in_batches(one_turn, batch, tokens, BatchLimit(len(batch), TURN_TOKENS))

        return in_turns
