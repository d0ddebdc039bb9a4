"""A run directory: its files and its lock."""

import contextlib
import dataclasses
import enum
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import pydantic

from tfaf.config import Config, dump_config
from tfaf.errors import UserError
from tfaf.files import is_leftover, remove_leftovers, write_text
from tfaf.storage.checkpoints import Arrays, Checkpoints, Header
from tfaf.storage.formats import manifest_text, read_manifest
from tfaf.storage.migrations import completed_architecture, load_stored_config, recover_header
from tfaf.storage.moving import relocate

PHASES = ("pretrain", "main")
LOCK_NAME = ".lock"
REWARDS = "search.json"  # What was fitted on the dev set for the search.
# All that training writes in a run's folder. A user may keep other files beside these.
RUN_PARTS = (
    *("run.json", "config.yaml", "vocabulary", "checkpoints", "metrics.jsonl", "tensorboard"),
    *("cache", "excluded.tsv", "unlikely.json", "translations.tsv", "translations.sha256"),
    *(REWARDS, "back-translation"),
)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Locks a folder. The operating system holds the lock, so the lock dies with its process."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK_NAME, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise UserError(f"another process is writing {folder}; wait for it, or stop it") from None
    try:
        yield
    finally:
        lock.release()


def require_own_or_empty(folder: Path, manifest: str) -> None:
    """Refuses a folder that holds a user's other files and no `manifest`."""
    if not folder.exists() or (folder / manifest).exists():
        return
    if not folder.is_dir() or any(
        not is_leftover(path) and path.name != LOCK_NAME for path in folder.iterdir()
    ):
        raise UserError(f"{folder} already holds something else; choose a new --run_dir")


class Role(enum.StrEnum):
    """Says what a given model is to a run. The flag also names its fingerprint in `run.json`."""

    TEACHER = "--teacher"
    INIT_FROM = "--init_from"


class Provenance(pydantic.BaseModel):
    """Says what a model was made from, for its card. It holds no local path."""

    base_model: str | None = None  # The published model that it goes back to.
    licence: str | None = None  # That model's.
    pairs: dict[str, int] = {}  # Its training pairs, by direction.
    synthetic_pairs: int = 0  # Further ones that were back-translated.


@dataclasses.dataclass(frozen=True)
class RunManifest:
    """Holds the fields of `run.json` beside its format."""

    fingerprints: dict[str, str] = dataclasses.field(default_factory=dict)
    preset: str | None = None  # The run's first preset: empty for none, and None if unknown.
    teacher: str | None = None  # What `--teacher` loaded.
    init_from: str | None = None  # What `--init_from` loaded.
    origin: str | None = None  # Where the weights came from, if they were not trained here.
    location: str | None = None  # Where the run was when its settings were written.
    provenance: dict[str, Any] | None = None  # The fields of a `Provenance`.


class RunDirectory:
    MANIFEST = "run.json"

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.manifest_path = self.path / self.MANIFEST
        self.config_path = self.path / "config.yaml"
        self.vocabulary = self.path / "vocabulary"
        self.metrics_path = self.path / "metrics.jsonl"
        self.rewards_path = self.path / REWARDS
        self.tensorboard = self.path / "tensorboard"
        self.cache = self.path / "cache"
        self.encoded_pairs = self.cache / "pairs"
        # The weights of `--init_from`.
        self.initial = Checkpoints(self.path / "checkpoints" / "initial", completed_architecture)

    def exists(self) -> bool:
        return self.manifest_path.is_file()

    def checkpoints(self, phase: str) -> Checkpoints:
        def recover(steps: list[int], arrays: Arrays) -> Header:
            return recover_header(self.config(), self.metrics_path, phase, steps, arrays)

        return Checkpoints(self.path / "checkpoints" / phase, completed_architecture, recover)

    def phases(self) -> list[str]:
        """Returns the phases that have a checkpoint."""
        return [phase for phase in PHASES if self.checkpoints(phase).exist()]

    def trained_phases(self) -> list[str]:
        """Returns the phases that have taken a step here, unlike a teacher that was given."""
        return [phase for phase in PHASES if self.checkpoints(phase).progress().step]

    def manifest(self) -> RunManifest:
        if not self.exists():
            return RunManifest()
        stored = read_manifest(self.manifest_path)
        names = [field.name for field in dataclasses.fields(RunManifest)]
        return RunManifest(**{name: stored[name] for name in names if name in stored})

    def fingerprints(self) -> dict[str, str]:
        return self.manifest().fingerprints

    def given_role(self) -> Role | None:
        return next((role for role in Role if role in self.fingerprints()), None)

    def config(self) -> Config:
        location = self.manifest().location
        config = load_stored_config(self.config_path)
        return relocate(config, self.path.resolve(), Path(location)) if location else config

    def require_trainable(self) -> None:
        if (origin := self.manifest().origin) is not None:
            raise UserError(
                f"{self.path} holds a model ({origin}) with no training to resume; to train "
                f"it further, pass --init_from={self.path} with a new --run_dir"
            )

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        require_own_or_empty(self.path, self.MANIFEST)
        is_new = not self.path.exists()
        with locked(self.path):
            remove_leftovers(self.path)
            try:
                yield
            finally:
                if is_new and os.listdir(self.path) == [LOCK_NAME]:  # The run was refused.
                    shutil.rmtree(self.path)

    def describe(self, config: Config, manifest: RunManifest, home: Path | None = None) -> None:
        """Writes the manifest and settings. `home` is the final place of a run written aside."""
        home = (home or self.path).resolve()
        fields = dataclasses.asdict(dataclasses.replace(manifest, location=str(home)))
        given = {name: value for name, value in fields.items() if value is not None}
        write_text(self.manifest_path, manifest_text(**given))
        write_text(self.config_path, dump_config(config, relative_to=home))
