"""How a program takes turns: it reads a request's name on a line, and prints the answer."""

import json
import sys
from collections.abc import Callable

ANSWER = "answer: "  # Tells an answer from whatever else a library prints.


def answer(value: object) -> None:
    print(f"\n{ANSWER}{json.dumps(value)}", flush=True)


def serve(**requests: Callable[[], object]) -> None:
    """Says that it is ready, then answers until its input ends."""
    answer("ready")
    for line in sys.stdin:
        answer(requests[line.strip()]())
