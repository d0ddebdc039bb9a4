"""A run directory: its files and its lock."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Iterator
from pathlib import Path

import filelock

from tfaf.config import Config, dump_config, flatten, load_stored_config
from tfaf.errors import UserError
from tfaf.files import is_leftover, remove_leftovers, write_text
from tfaf.storage.checkpoints import Arrays, Checkpoints, Header
from tfaf.storage.formats import manifest_text, read_manifest
from tfaf.storage.recovery import recover_header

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


@dataclasses.dataclass(frozen=True)
class RunManifest:
    """The fields of `run.json` beside its format."""

    fingerprints: dict[str, str] = dataclasses.field(default_factory=dict)
    preset: str | None = None  # The one that the run began with.
    teacher: str | None = None  # What `--teacher` loaded.
    init_from: str | None = None  # What `--init_from` loaded.
    origin: str | None = None  # Where the weights came from, if they were not trained here.
    location: str | None = None  # Where the run was when its settings were written.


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
        self.initial = Checkpoints(self.path / "checkpoints" / "initial")  # From `--init_from`.

    def exists(self) -> bool:
        return self.manifest_path.is_file()

    def checkpoints(self, phase: str) -> Checkpoints:
        recover = functools.partial(self._recover_header, phase)
        return Checkpoints(self.path / "checkpoints" / phase, recover)

    def phases(self) -> list[str]:
        """Those that have a checkpoint."""
        return [phase for phase in PHASES if self.checkpoints(phase).exist()]

    def trained_phases(self) -> list[str]:
        """Those that have taken a step here, unlike a teacher that was given."""
        return [phase for phase in PHASES if self.checkpoints(phase).progress().step]

    def manifest(self) -> RunManifest:
        if not self.exists():
            return RunManifest()
        stored = read_manifest(self.manifest_path)
        names = [field.name for field in dataclasses.fields(RunManifest)]
        return RunManifest(**{name: stored[name] for name in names if name in stored})

    def fingerprints(self) -> dict[str, str]:
        return self.manifest().fingerprints

    def config(self) -> Config:
        read_manifest(self.manifest_path)
        return load_stored_config(self.config_path)

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        require_own_or_empty(self.path, self.MANIFEST)
        with locked(self.path):
            remove_leftovers(self.path)
            yield

    def describe(self, config: Config, manifest: RunManifest) -> None:
        fields = dataclasses.asdict(manifest)
        given = {name: value for name, value in fields.items() if value is not None}
        write_text(self.manifest_path, manifest_text(**given))
        write_text(self.config_path, dump_config(config))

    def _recover_header(self, phase: str, steps: list[int], arrays: Arrays) -> Header:
        return recover_header(self.config(), self.metrics_path, phase, steps, arrays)

    def check_resume(self, config: Config, fingerprints: dict[str, str]) -> None:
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
