"""What ends a command early: a user's mistake, or a signal."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from dataclasses import dataclass


class UserError(Exception):
    """Reports bad input or settings. Its one argument is a line naming the cause and remedy."""


@contextlib.contextmanager
def needing_extra(extra: str, subject: str) -> Iterator[None]:
    """Turns a failed import in the block into advice to install `extra`. `subject` opens it."""
    try:
        yield
    except ImportError as error:
        remedy = f'run pip install ".[{extra}]" in a clone of tfaf'
        raise UserError(f"{subject} {error.name}; {remedy}") from None


class Interrupted(KeyboardInterrupt):
    """Reports that a signal ended the work."""

    def __init__(self, signal_number: int, message: str = "interrupted") -> None:
        super().__init__(message)
        self.signal_number = signal_number


@dataclass
class StopRequest:
    signal_number: int = 0


@contextlib.contextmanager
def deferred_signals() -> Iterator[StopRequest]:
    """Turns SIGINT and SIGTERM into a request to stop when it is safe. A second acts at once."""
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
