"""Keeps each window's results beside the output, so that a killed `translate` can go on."""

import contextlib
import hashlib
import importlib.metadata
import itertools
import json
import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from absl import flags

from tfaf.errors import UserError
from tfaf.storage.names import model_parts
from tfaf.text.readers.archives import file_on_disk
from tfaf.text.readers.lines import chunks
from tfaf.translation.engines.results import DetailedHypothesis, LineResult, LineWarning

logger = logging.getLogger(__name__)

# Takes lines, and the number of the first line.
Search = Callable[[Iterable[str], int], Iterable[LineResult]]

# A window is known by its own lines, so the input's name does not matter either.
_NOT_DECISIVE = ("input", "output", "report", "verbosity", "v")
# A refusal leaves nothing behind, unless more than a few hundred lines would be lost.
_WORTH_KEEPING_BYTES = 2**16


class Journal:
    """Stores a JSON line for each window: a digest of all its inputs, and its results."""

    def __init__(self, file: IO[bytes] | None, fingerprint: str = "") -> None:
        self._file, self._fingerprint = file, fingerprint

    def results(self, search: Search, lines: Iterable[str], window: int) -> Iterator[LineResult]:
        """Yields the stored results of the first windows, and searches for those of the rest.

        The search starts at a window's edge, so it makes the batches of an unbroken run.
        """
        if self._file is None:
            yield from search(lines, 1)
            return
        windows, first = chunks(lines, window), 1
        for own in windows:
            if (stored := self._stored(self._file, own)) is None:
                break
            yield from stored
            first += len(own)
        else:
            return
        if first > 1:
            logger.info(f"Going on after the {first - 1:,} translations of the run that stopped.")
        searched, recorded = itertools.tee(itertools.chain([own], windows))
        results = iter(search(itertools.chain.from_iterable(searched), first))
        for own in recorded:
            found = list(itertools.islice(results, len(own)))
            self._file.write(json.dumps([self._digest(own), found]).encode() + b"\n")
            self._file.flush()
            yield from found

    def _stored(self, file: IO[bytes], lines: list[str]) -> list[LineResult] | None:
        """Reads the next window's results, or truncates the journal if they are stale or cut."""
        start, record = file.tell(), file.readline()
        with contextlib.suppress(ValueError, TypeError):
            digest, results = json.loads(record)
            if record.endswith(b"\n") and digest == self._digest(lines):
                return [LineResult(list(map(_hypothesis, own)), error) for own, error in results]
        file.seek(start)
        file.truncate()
        return None

    def _digest(self, lines: list[str]) -> str:
        return hashlib.sha256(json.dumps([self._fingerprint, lines]).encode()).hexdigest()


@contextlib.contextmanager
def journal_for(values: flags.FlagValues) -> Iterator[Journal]:
    """Opens the journal of an output that is an ordinary file, and removes it once all is done."""
    output = Path(os.path.realpath(values.output))
    is_stream = values.output == "-" or (output.exists() and not output.is_file())
    if is_stream or not os.access(output.parent, os.W_OK):
        yield Journal(None)
        return
    path, fingerprint = output.with_name(f".{output.name}.resume"), _fingerprint(values)
    least_bytes_kept: float = 1
    try:
        # It holds the user's text, so only the user may read it.
        with open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+b") as file:
            yield Journal(file, fingerprint)
        least_bytes_kept = math.inf
    except UserError:
        least_bytes_kept = _WORTH_KEEPING_BYTES
        raise
    finally:
        if path.is_file() and path.stat().st_size < least_bytes_kept:
            path.unlink()


def _fingerprint(values: flags.FlagValues) -> str:
    """Describes the version, the flags, and the files that the flags name, except the input."""
    given = {k: v for k, v in values.flag_values_dict().items() if k not in _NOT_DECISIVE}
    parts = [part for name in values.model for part in model_parts(name)[1]]
    paths = [inner for part in parts for inner in (part, *part.rglob("*"))]
    paths += [file_on_disk(Path(name)) for name in (values.glossary, values.memory) if name]
    written = {os.path.realpath(name) for name in (values.output, values.report) if name}
    files = sorted(
        (place, (status := path.stat()).st_size, status.st_mtime_ns)
        for path in paths
        if path.is_file() and not path.name.startswith(".")
        if (place := os.path.realpath(path)) not in written
    )
    return json.dumps(
        [importlib.metadata.version("tfaf"), given, files], sort_keys=True, default=str
    )


def _hypothesis(fields: list[Any]) -> DetailedHypothesis:
    stored = DetailedHypothesis(*fields)
    return stored._replace(warnings=tuple(itertools.starmap(LineWarning, stored.warnings)))
