"""One phase's checkpoints: named arrays and JSON in `.npz` files, which hold nothing to execute."""

import dataclasses
import hashlib
import io
import json
import logging
import math
import shutil
import zipfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfaf.errors import UserError
from tfaf.files import write_text, written_aside

logger = logging.getLogger(__name__)

Arrays = dict[str, np.ndarray]
Architecture = dict[str, Any]  # The arguments of `Seq2Seq`.


@dataclasses.dataclass
class Progress:
    """Records where a phase stands: with the arrays, all that an exact resume needs."""

    step: int = 0
    epoch: int = 0  # Finished epochs.
    batch: int = 0  # Finished batches of the next one.
    # The step of each validation, and its score by `evaluation.metric` if there is a dev set.
    milestones: list[tuple[int, float | None]] = dataclasses.field(default_factory=list)
    dev_losses: list[tuple[int, float]] = dataclasses.field(default_factory=list)
    averaged_steps: list[int] = dataclasses.field(default_factory=list)
    stalls: int = 0  # How often the dev scores have stopped improving, if the epochs are `auto`.
    teacher_bleu: float | None = None  # By the same metric.
    teacher_loss: float | None = None
    failures_in_a_row: int = 0
    recent_share: float = 0.0  # Running share of sentences trained on a history of their own.
    warned: list[str] = dataclasses.field(default_factory=list)
    unlogged: dict[str, Any] = dataclasses.field(default_factory=dict)
    log_bytes: int = 0

    def ranked(self) -> list[tuple[int, float]]:
        """Returns validated steps with their scores, best first.

        The lower dev loss wins a tie, since BLEU stays at 0 on phrases of under four words.
        """
        losses = dict(self.dev_losses)
        scored = [(step, score) for step, score in self.milestones if score is not None]
        return sorted(scored, key=lambda each: (-each[1], losses.get(each[0], math.inf)))

    def validations_since_best(self) -> int:
        ranked = self.ranked()
        return sum(step > ranked[0][0] for step, _ in ranked)


class Weights(NamedTuple):
    architecture: Architecture
    arrays: Arrays

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for name in sorted(self.arrays):
            digest.update(self.arrays[name].tobytes())
        return digest.hexdigest()


class Header(NamedTuple):
    """Holds all that a checkpoint holds beside its arrays."""

    progress: Progress
    architectures: dict[str, Architecture]  # Of the `student` and any `teacher`.

    def as_json(self) -> str:
        progress = dataclasses.asdict(self.progress)
        return json.dumps({"progress": progress, "architectures": self.architectures})


class Checkpoint(NamedTuple):
    progress: Progress
    architectures: dict[str, Architecture]
    arrays: Arrays

    def weights(self, role: str = "student") -> Weights:
        return Weights(self.architectures[role], under(role, self.arrays))


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    start = f"{prefix}/"
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}


class Checkpoints:
    """Stores `state-STEP.npz` to resume from, and the student as `weights-STEP.npz` when validated.

    `progress.json` repeats the latest state's header, so that the weights outlive the states.
    Without it, `recover` makes a header from the weights' steps and the newest weights.
    `migrate` brings a stored architecture to the current format.
    """

    def __init__(
        self,
        folder: Path,
        migrate: Callable[[Architecture], Architecture] = dict,
        recover: Callable[[list[int], Arrays], Header] | None = None,
    ) -> None:
        self.folder, self._migrate, self._recover = folder, migrate, recover
        self._header_path = folder / "progress.json"
        self._unsaved_mark = folder / ".unsaved"

    def exist(self) -> bool:
        if self.can_resume():
            return True
        return bool(self._steps("weights")) and not self._unsaved_mark.exists()

    def can_resume(self) -> bool:
        return bool(self._steps("state"))

    def header(self, warns: bool = False) -> Header:
        """Reads the latest checkpoint's header without loading its weights."""
        for step in self._steps("state"):
            if stored := self._read("state", step, only_header=True, warns=warns):
                return self._parse(stored["header"].tobytes())
        try:
            return self._parse(self._header_path.read_bytes())
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            steps = self._steps("weights")
            if not (steps and self._recover):
                raise self._nothing_readable("state", self._steps("state")) from None
        return self._recover(steps, self._student(steps))

    def progress(self) -> Progress:
        return self.header().progress if self.exist() else Progress()

    def latest(self) -> Checkpoint:
        """Reads the latest checkpoint, or without state files only the student's newest weights."""
        if not self.can_resume():
            arrays = self._student(self._steps("weights"))
            return Checkpoint(*self.header(), {f"student/{n}": a for n, a in arrays.items()})
        arrays = self._first_readable("state", self._steps("state"))
        return Checkpoint(*self._parse(arrays.pop("header").tobytes()), arrays)

    def weights(self, which: str) -> Weights:
        """Reads the `best`, `latest` or `average` weights. Unvalidated, the best is the latest."""
        progress, architectures = self.header(warns=True)
        architecture = architectures["student"]
        if which == "average" and (steps := progress.averaged_steps):
            total: Arrays = {}
            for step in steps:
                for name, array in self._student([step]).items():
                    total[name] = total.get(name, 0.0) + array.astype(np.float64)
            mean = {name: (array / len(steps)).astype(np.float32) for name, array in total.items()}
            return Weights(architecture, mean)
        if which == "best":
            for step, _ in progress.ranked()[:2]:
                if arrays := self._read("weights", step):
                    del arrays["header"]
                    return Weights(architecture, arrays)
        return self.latest().weights()

    def save_weights(self, step: int, arrays: Arrays) -> None:
        if not self.can_resume():
            # Tells a phase that died before its first state from one whose states were deleted.
            write_text(self._unsaved_mark, "")
        self._write("weights", step, "{}", arrays)

    def save(self, checkpoint: Checkpoint, previous: Progress | None = None) -> None:
        """Keeps this state, the `previous` good one, and the weights that either refers to."""
        progress = checkpoint.progress
        header = Header(progress, checkpoint.architectures).as_json()
        self._write("state", progress.step, header, checkpoint.arrays)
        self._unsaved_mark.unlink(missing_ok=True)
        write_text(self._header_path, header)
        kept = [progress] if previous is None else [progress, previous]
        self._prune("state", [each.step for each in kept])
        steps = [step for each in kept for step in (*each.averaged_steps, *dict(each.ranked()[:2]))]
        self._prune("weights", steps)

    def save_given(self, weights: Weights) -> None:
        """Stores weights that were trained elsewhere, as step 0."""
        header = Header(Progress(), {"student": weights.architecture})
        self._prune("weights", [])
        self._unsaved_mark.unlink(missing_ok=True)
        write_text(self._header_path, header.as_json())
        self._write("weights", 0, "{}", weights.arrays)

    def delete(self) -> None:
        self._prune("weights", [])  # First, so that a kill leaves no weights without a header.
        shutil.rmtree(self.folder, ignore_errors=True)

    def _parse(self, header: bytes) -> Header:
        fields = json.loads(header)
        networks = {role: self._migrate(each) for role, each in fields["architectures"].items()}
        return Header(Progress(**fields["progress"]), networks)

    def _path(self, kind: str, step: int) -> Path:
        return self.folder / f"{kind}-{step:08d}.npz"

    def _steps(self, kind: str) -> list[int]:
        numbers = (path.stem.removeprefix(f"{kind}-") for path in self.folder.glob(f"{kind}-*.npz"))
        return sorted((int(number) for number in numbers if number.isdecimal()), reverse=True)

    def _prune(self, kind: str, kept: Iterable[int]) -> None:
        for step in set(self._steps(kind)) - set(kept):
            self._path(kind, step).unlink(missing_ok=True)

    def _write(self, kind: str, step: int, header: str, arrays: Arrays) -> None:
        if broken := [name for name, array in arrays.items() if not np.isfinite(array).all()]:
            raise UserError(
                f"{broken[0]} is not finite at step {step}, so nothing was saved; "
                "train a new run with a lower train.learning_rate"
            )
        contents: dict[str, Any] = {"header": np.frombuffer(header.encode(), np.uint8)}
        with written_aside(self._path(kind, step)) as aside, aside.open("wb") as file:
            np.savez(file, allow_pickle=False, **contents, **arrays)

    def _read(
        self, kind: str, step: int, only_header: bool = False, warns: bool = True
    ) -> Arrays | None:
        path = self._path(kind, step)
        try:  # Zip's checksums catch a changed byte as well as a cut file.
            with zipfile.ZipFile(path) as archive:
                names = dict.fromkeys(["header.npy", *(() if only_header else archive.namelist())])
                files = ((n.removesuffix(".npy"), io.BytesIO(archive.read(n))) for n in names)
                return {name: np.load(file, allow_pickle=False) for name, file in files}
        except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile) as error:
            if warns:
                logger.warning("%s is damaged (%s); looking for the one before it.", path, error)
            return None

    def _student(self, steps: list[int]) -> Arrays:
        arrays = self._first_readable("weights", steps)
        del arrays["header"]
        return arrays

    def _first_readable(self, kind: str, steps: list[int]) -> Arrays:
        for step in steps:
            if stored := self._read(kind, step):
                return stored
        raise self._nothing_readable(kind, steps)

    def _nothing_readable(self, kind: str, steps: list[int]) -> UserError:
        names = ", ".join(self._path(kind, step).name for step in steps) or "no checkpoint"
        return UserError(f"{self.folder} has nothing readable ({names}); restore it from a copy")
