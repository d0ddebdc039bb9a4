"""A run directory: its files, its lock, and which changes a resume accepts."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import filelock

from tfaf.config import Config, dump_config, flatten, load_stored_config
from tfaf.errors import UserError
from tfaf.files import is_leftover, remove_leftovers, write_text
from tfaf.storage.checkpoints import Checkpoints
from tfaf.storage.formats import manifest_text, read_manifest

PHASES = ("pretrain", "main")
LOCK_NAME = ".lock"

# These do not shape the weights, or only say when to stop. Files are compared by their content.
_FREE_TO_CHANGE = (
    "data.corpus",
    "data.train",
    "data.dev",
    "data.test",
    "data.encoding",
    "text.source_vocab",
    "text.target_vocab",
    "train.epochs",
    "train.max_steps",
    "train.patience",
    "train.checkpoint_steps",
    "train.log_steps",
    "train.xla",
    "train.accumulation_steps",
    "forcing.cache_attention",
    "search",
    "experiment",
)
_FREE_UNTIL_MAIN = (
    "train.pretrain_epochs",
    "train.method",
    "train.main_learning_rate",
    "train.teacher_checkpoint",
    "forcing",
    "scheduled_sampling",
)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The operating system holds the lock, so it dies with its process."""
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
    """Never writes among a user's other files."""
    if not folder.exists() or (folder / manifest).exists():
        return
    if not folder.is_dir() or any(
        not is_leftover(path) and path.name != LOCK_NAME for path in folder.iterdir()
    ):
        raise UserError(f"{folder} already holds something else; choose a new --run_dir")


class RunDirectory:
    MANIFEST = "run.json"

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.manifest_path = self.path / self.MANIFEST
        self.config_path = self.path / "config.yaml"
        self.vocabulary = self.path / "vocabulary"
        self.metrics_path = self.path / "metrics.jsonl"
        self.tensorboard = self.path / "tensorboard"
        self.cache = self.path / "cache"

    def exists(self) -> bool:
        return self.manifest_path.is_file()

    def checkpoints(self, phase: str) -> Checkpoints:
        return Checkpoints(self.path / "checkpoints" / phase)

    def phases(self) -> list[str]:
        """Those that have a checkpoint."""
        return [phase for phase in PHASES if self.checkpoints(phase).exist()]

    def fingerprints(self) -> dict[str, str]:
        return dict(read_manifest(self.manifest_path)["fingerprints"])

    def config(self) -> Config:
        read_manifest(self.manifest_path)
        return load_stored_config(self.config_path)

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        require_own_or_empty(self.path, self.MANIFEST)
        with locked(self.path):
            remove_leftovers(self.path)
            yield

    def describe(self, config: Config, fingerprints: Mapping[str, str]) -> None:
        write_text(self.manifest_path, manifest_text(fingerprints=dict(fingerprints)))
        write_text(self.config_path, dump_config(config))

    def check_resume(self, config: Config, fingerprints: Mapping[str, str]) -> None:
        remedy = "change it back, or choose a new --run_dir"
        free = _FREE_TO_CHANGE + (() if "main" in self.phases() else _FREE_UNTIL_MAIN)
        if changes := changed_settings(self.config(), config, free):
            raise UserError(f"cannot resume {self.path}: {changes}; {remedy}")
        stored = self.fingerprints()
        for name in sorted({*stored, *fingerprints}):
            if stored.get(name) != fingerprints.get(name):
                raise UserError(
                    f"cannot resume {self.path}: {name} is not what it started with; {remedy}"
                )


def changed_settings(old: Config, new: Config, free: tuple[str, ...]) -> str:
    before, after = flatten(old.model_dump()), flatten(new.model_dump())
    return ", ".join(
        f"{key} was {before.get(key)} and is now {value}"
        for key, value in after.items()
        if before.get(key) != value and not any(f"{key}.".startswith(f"{name}.") for name in free)
    )
