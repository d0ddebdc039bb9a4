"""One phase's checkpoints: named arrays and JSON in `.npz` files, which hold nothing to execute."""

import dataclasses
import io
import json
import logging
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfaf.errors import UserError
from tfaf.files import written_aside
from tfaf.storage.progress import Progress

logger = logging.getLogger(__name__)

Arrays = dict[str, np.ndarray]


class Weights(NamedTuple):
    architecture: dict[str, Any]
    arrays: Arrays


class Checkpoint(NamedTuple):
    progress: Progress
    architectures: dict[str, dict[str, Any]]  # Of the `student` and any `teacher`.
    arrays: Arrays

    def weights(self, role: str = "student") -> Weights:
        return Weights(self.architectures[role], under(role, self.arrays))


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    start = f"{prefix}/"
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}


class Checkpoints:
    """`state-STEP.npz` resumes training. `weights-STEP.npz` is the student at a milestone."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def exist(self) -> bool:
        return bool(self._steps("state"))

    def latest(self) -> Checkpoint:
        header, arrays = self._first_readable("state", self._steps("state"))
        return Checkpoint(Progress(**header["progress"]), header["architectures"], arrays)

    def weights(self, which: str) -> Weights:
        """`best` is the latest where nothing was validated."""
        latest = self.latest()
        architecture = latest.architectures["student"]
        if which == "average" and (steps := latest.progress.averaged_steps):
            total = {name: np.zeros(a.shape) for name, a in latest.weights().arrays.items()}
            for step in steps:
                for name, array in self._first_readable("weights", [step])[1].items():
                    total[name] += array
            mean = {name: (array / len(steps)).astype(np.float32) for name, array in total.items()}
            return Weights(architecture, mean)
        if which == "best":
            for step, _ in latest.progress.ranked()[:2]:
                if stored := self._read("weights", step):
                    return Weights(architecture, stored[1])
        return latest.weights()

    def save_weights(self, step: int, arrays: Arrays) -> None:
        self._write("weights", step, {}, arrays)

    def save(self, checkpoint: Checkpoint, previous: Progress | None = None) -> None:
        """Keeps this state, the `previous` good one, and the weights that either refers to."""
        progress = checkpoint.progress
        header = {
            "progress": dataclasses.asdict(progress),
            "architectures": checkpoint.architectures,
        }
        self._write("state", progress.step, header, checkpoint.arrays)
        kept = [progress] if previous is None else [progress, previous]
        self._prune("state", [each.step for each in kept])
        self._prune(
            "weights",
            [step for each in kept for step in (*each.averaged_steps, *dict(each.ranked()[:2]))],
        )

    def _path(self, kind: str, step: int) -> Path:
        return self.folder / f"{kind}-{step:08d}.npz"

    def _steps(self, kind: str) -> list[int]:
        numbers = (path.stem.removeprefix(f"{kind}-") for path in self.folder.glob(f"{kind}-*.npz"))
        return sorted((int(number) for number in numbers if number.isdecimal()), reverse=True)

    def _prune(self, kind: str, kept: Iterable[int]) -> None:
        for step in set(self._steps(kind)) - set(kept):
            self._path(kind, step).unlink(missing_ok=True)

    def _write(self, kind: str, step: int, header: dict[str, Any], arrays: Arrays) -> None:
        if broken := [name for name, array in arrays.items() if not np.isfinite(array).all()]:
            raise UserError(
                f"{broken[0]} is not finite at step {step}, so nothing was saved; "
                "train a new run with a lower learning rate"
            )
        contents: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        with written_aside(self._path(kind, step)) as aside, aside.open("wb") as file:
            np.savez(file, allow_pickle=False, **contents, **arrays)

    def _read(self, kind: str, step: int) -> tuple[dict[str, Any], Arrays] | None:
        path = self._path(kind, step)
        try:  # Zip's checksums catch a changed byte as well as a cut file.
            with zipfile.ZipFile(path) as archive:
                arrays = {
                    name.removesuffix(".npy"): np.load(
                        io.BytesIO(archive.read(name)), allow_pickle=False
                    )
                    for name in archive.namelist()
                }
            return json.loads(arrays.pop("header").tobytes()), arrays
        except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile) as error:
            logger.warning("%s is damaged (%s); looking for the one before it.", path, error)
            return None

    def _first_readable(self, kind: str, steps: list[int]) -> tuple[dict[str, Any], Arrays]:
        for step in steps:
            if stored := self._read(kind, step):
                return stored
        names = ", ".join(self._path(kind, step).name for step in steps) or "no checkpoint"
        raise UserError(f"{self.folder} has nothing readable ({names}); restore it from a copy")
