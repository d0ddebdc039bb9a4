"""A study's folder: where things lie, and what it keeps from one command to the next."""

import contextlib
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel

from tfaf.config import Config, dump_config
from tfaf.data.parallel import HeldOut
from tfaf.errors import UserError
from tfaf.experiment.arms import TEACHER
from tfaf.files import remove_leftovers, write_text
from tfaf.storage.formats import manifest_text, read_manifest
from tfaf.storage.run import RunDirectory, locked, require_own_or_empty

MANIFEST = "experiment.json"


class ScoredSet(BaseModel):
    """Holds the dev set or a test set."""

    name: str
    origin: str  # Its files, in words.
    text: HeldOut
    is_earlier: bool = False  # The settings no longer name it.


class StudyFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.config_path = self.path / "config.yaml"
        self.given_teacher = RunDirectory(self.path / TEACHER)
        self.scores = self.path / "scores"
        self.tensorboard = self.path / "tensorboard"
        self._test_sets = self.path / "test-sets"

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        require_own_or_empty(self.path, MANIFEST)
        with locked(self.path):
            if (self.path / MANIFEST).exists():
                read_manifest(self.path / MANIFEST)
            remove_leftovers(self.path)
            write_text(self.path / MANIFEST, manifest_text())
            yield

    def run(self, seed: int, arm: str) -> RunDirectory:
        return RunDirectory(self.path / f"seed-{seed}" / arm)

    def begun_runs(self) -> list[RunDirectory]:
        runs = map(RunDirectory, sorted(self.path.glob("seed-*/*/")))
        return [run for run in runs if run.trained_phases()]

    def store_config(self, config: Config) -> None:
        write_text(self.config_path, dump_config(config, relative_to=self.path))

    def store_translations(
        self, set_name: str, seed: int | None, arm: str, lines: list[str]
    ) -> None:
        folder = self.path / "translations" / set_name / ("" if seed is None else f"seed-{seed}")
        write_text(folder / f"{arm}.txt", "".join(f"{line}\n" for line in lines))

    def with_earlier_tests(self, tests: Sequence[ScoredSet]) -> list[ScoredSet]:
        """Adds the test sets that the study was scored on before, so that no result drops out."""
        found = list(tests)
        for kept in map(_read_set, sorted(self._test_sets.glob("*.json"))):
            if all(kept.text != other.text for other in found):
                numbered = (f"{kept.name}-earlier-{number}" for number in itertools.count(1))
                taken = {other.name for other in found}
                name = next(n for n in itertools.chain([kept.name], numbered) if n not in taken)
                found.append(kept.model_copy(update={"name": name, "is_earlier": True}))
        return found

    def keep_tests(self, tests: Sequence[ScoredSet]) -> None:
        # Backwards, so that a set which gave up its name is safe before its file is replaced.
        for test in reversed(tests):
            write_text(self._test_sets / f"{test.name}.json", json.dumps(test.model_dump()))


def _read_set(path: Path) -> ScoredSet:
    try:
        return ScoredSet.model_validate(json.loads(path.read_bytes()))
    except ValueError:
        raise UserError(f"{path} is damaged; delete it, or restore it from a copy") from None
