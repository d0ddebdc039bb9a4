"""Programs that stay loaded, and take turns at the machine."""

import collections
import json
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks.programs.requests import ANSWER


class Program:
    """One of `benchmarks.programs`, loaded and warmed up."""

    def __init__(self, name: str, *arguments: object, python: Path | str = sys.executable) -> None:
        print(f"Loading {name}", file=sys.stderr, flush=True)
        self._words = [str(python), "-m", f"benchmarks.programs.{name}", *map(str, arguments)]
        self._process = subprocess.Popen(
            self._words,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        self.rates: list[float] = []
        self._next_answer()

    def ask(self, request: str) -> Any:
        print(request, file=self._process.stdin, flush=True)
        return self._next_answer()

    def peak_gigabytes(self) -> float:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", status)
        return int(kibibytes) * 1024 / 1e9

    def close(self) -> None:
        self._process.communicate()

    def _next_answer(self) -> Any:
        assert self._process.stdout
        last_lines: collections.deque[str] = collections.deque(maxlen=30)
        for line in self._process.stdout:
            if line.startswith(ANSWER):
                return json.loads(line.removeprefix(ANSWER))
            last_lines.append(line)
        sys.exit(f"{''.join(last_lines)}\nThis failed: {' '.join(self._words)}")


def take_turns(programs: Mapping[str, Program], rounds: int) -> None:
    """The order turns round, so that a machine that drifts favours nobody."""
    names = list(programs)
    print("Timing", file=sys.stderr, flush=True)
    for number in range(1, rounds + 1):
        for name in names if number % 2 else reversed(names):
            rates = programs[name].rates
            rates.append(programs[name].ask("rate"))
            print(f"round {number}: {name}: {rates[-1]:,.1f} a second", file=sys.stderr)
