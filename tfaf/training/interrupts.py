"""Turns SIGINT and SIGTERM into a request that the loop answers between steps."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class StopRequest:
    signal_number: int = 0


@contextlib.contextmanager
def deferred_signals() -> Iterator[StopRequest]:
    """A second signal acts at once."""
    request = StopRequest()
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        request.signal_number = number
        restore()

    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield request
    finally:
        restore()
