"""Finds the model that a name stands for: `RUN[:PHASE][:CHECKPOINT]`, or an export."""

import functools
import math
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tfaf.config import Config
from tfaf.config.search_options import Rewards
from tfaf.config.text import TextConfig
from tfaf.errors import UserError
from tfaf.storage.checkpoints import Progress
from tfaf.storage.formats import read_manifest
from tfaf.storage.migrations import completed_architecture, load_export_config, provenance_of_origin
from tfaf.storage.run import REWARDS, RUN_PARTS, Provenance, Role, RunDirectory
from tfaf.text.directions import Directions
from tfaf.text.readers.languages import Languages, languages_of
from tfaf.text.vocabulary.stored import read_directions, read_record

# TensorFlow leaves this folder of a SavedModel to other programs.
EXPORT_EXTRAS = Path("assets.extra")
EXPORT_MANIFEST = EXPORT_EXTRAS / "export.json"
# What TensorFlow and CTranslate2 write. A user may keep other files beside these.
_EXPORT_PARTS = (
    "*.pb",
    "variables",
    "assets*",
    "model.bin",
    "config.json",
    "*_vocabulary.json",
    "README.md",
)

_NAME = re.compile(r"(.*?)(?::(pretrain|main))?(?::(best|latest|average))?", re.DOTALL)


@dataclass(frozen=True)
class StoredModel:
    path: Path
    config: Config
    vocabulary: Path
    phase: str | None = None  # An export has none.
    checkpoint: str = "best"

    def __str__(self) -> str:
        return f"{self.path}:{self.phase}:{self.checkpoint}" if self.phase else str(self.path)

    @functools.cached_property
    def directions(self) -> Directions | None:
        """Returns the model's directions, or None if it has only one."""
        return read_directions(self.vocabulary)

    def in_direction(self, source: str | None, target: str | None) -> "StoredModel":
        """Returns the model with the settings of one direction, or refuses an unclear choice."""
        if not self.directions:
            return self
        text = self.directions.chosen(self.config.text, Languages(source, target))
        return replace(self, config=self.config.model_copy(update={"text": text}))

    def has_trained(self, text: TextConfig) -> bool:
        """Tells whether the run's own corpora have the direction of these settings."""
        trained = self.directions.trained if self.directions else ()
        return not trained or languages_of(text) in trained

    def rewards(self) -> dict[str, Rewards]:
        """Returns what was fitted for the search, by direction. A model of one has it under ""."""
        folder = self.path if self.phase else self.path / EXPORT_EXTRAS
        return read_record(folder / REWARDS, dict[str, Rewards]) or {}

    def provenance(self) -> Provenance:
        manifest = read_manifest(
            RunDirectory(self.path).manifest_path if self.phase else self.path / EXPORT_MANIFEST
        )
        return Provenance.model_validate(
            manifest.get("provenance") or provenance_of_origin(manifest.get("origin"))
        )

    def full_name(self) -> str:
        """Returns a name for the model that does not depend on the working directory."""
        return str(replace(self, path=self.path.resolve()))

    def architecture(self) -> dict[str, Any]:
        if self.phase:
            return RunDirectory(self.path).checkpoints(self.phase).header().architectures["student"]
        return completed_architecture(self.export_manifest()["architecture"])

    def export_manifest(self) -> dict[str, Any]:
        """Reads an export's manifest, and refuses an export whose weights cannot be read back."""
        manifest = read_manifest(self.path / EXPORT_MANIFEST)
        if "variables" not in manifest:
            raise UserError(
                f"{self.path} is an export that only translates; name the run that it came from"
            )
        return manifest


def export_versions(folder: Path) -> list[int]:
    entries = folder.iterdir() if folder.is_dir() else ()
    return sorted(int(entry.name) for entry in entries if re.fullmatch("0|[1-9][0-9]*", entry.name))


def find_model(name: str | os.PathLike[str], prefer: str = "main") -> StoredModel:
    """Finds a stored model. Without a phase in `name`, `prefer` is taken if the run has it.

    Under `train.keep: best`, the main phase gives way to pretraining that was better on dev.
    A run never stands for a teacher of another architecture.
    """
    path, phase, checkpoint = _split_name(name)
    run = RunDirectory(path)
    if run.exists():
        read_manifest(run.manifest_path)
        config, phases = run.config(), run.phases()
        if not phase and _has_other_teacher(run, config):
            phase = "main"
        if not phases or phase not in (None, *phases):
            missing = f"{phase} checkpoint" if phase else "checkpoint"
            raise UserError(
                f"{path} has no {missing} in {path / 'checkpoints'}; "
                "train it further, or restore that folder if it was deleted"
            )
        checkpoint = checkpoint or "best"
        chooses = not phase and (prefer, checkpoint) == ("main", "best") and len(phases) > 1
        if chooses and config.train.keep == "best":
            phase, checkpoint = _best_on_dev(run, config)
        phase = phase or (prefer if prefer in phases else phases[0])
        return StoredModel(path, config, run.vocabulary, phase, checkpoint)
    if export := _export_in(path):
        if phase or checkpoint:
            raise UserError(f"{path} is an export, which holds one model; name it alone")
        extras = export / EXPORT_EXTRAS
        config = load_export_config(extras / "config.yaml", read_manifest(export / EXPORT_MANIFEST))
        return StoredModel(export, config, extras / "vocabulary")
    raise UserError(
        f"{name} is neither a run directory nor an export; "
        "name a model as RUN[:pretrain|main][:best|latest|average] or by an export's folder"
    )


def model_parts(name: str) -> tuple[Path, list[Path]]:
    """Returns a model's own folder, and the files and folders in it that belong to the model.

    It opens nothing, and finds no parts in a folder that is neither a run nor an export.
    """
    path, _, _ = _split_name(name)
    if RunDirectory(path).exists():
        return path, [path / part for part in RUN_PARTS]
    if export := _export_in(path):
        return export, [part for pattern in _EXPORT_PARTS for part in export.glob(pattern)]
    return path, []


def _split_name(name: str | os.PathLike[str]) -> tuple[Path, str | None, str | None]:
    """Returns the folder, the phase and the checkpoint."""
    match = _NAME.fullmatch(os.fspath(name))
    assert match
    return Path(match[1]).expanduser(), match[2], match[3]


def _export_in(folder: Path) -> Path | None:
    """Returns the folder itself if it is an export, or else its newest version."""
    places = [folder, *(folder / str(version) for version in export_versions(folder)[-1:])]
    return next((place for place in places if (place / EXPORT_MANIFEST).is_file()), None)


def _has_other_teacher(run: RunDirectory, config: Config) -> bool:
    """Tells whether a run holds a given teacher that is not the network of the run's settings."""
    teacher = run.checkpoints("pretrain")
    if run.given_role() is not Role.TEACHER or not teacher.exist():
        return False
    return bool(config.differences_from(teacher.header().architectures["student"]))


def _best_on_dev(run: RunDirectory, config: Config) -> tuple[str, str]:
    """Returns the best phase and checkpoint. Lower dev loss breaks a tie, then the student wins."""
    main, pretraining = (run.checkpoints(phase).progress() for phase in ("main", "pretrain"))
    taught = config.train.teacher_checkpoint if pretraining.step else "best"
    candidates = [
        (_merit_of_best(main), "main", "best"),
        (_merit_of_best(pretraining), "pretrain", "best"),
        (_merit(main.teacher_bleu, main.teacher_loss), "pretrain", taught),
    ]
    _, phase, checkpoint = max(candidates, key=lambda candidate: candidate[0])
    return phase, checkpoint


def _merit_of_best(progress: Progress) -> tuple[float, float]:
    step, score = next(iter(progress.ranked()), (0, None))
    return _merit(score, dict(progress.dev_losses).get(step))


def _merit(score: float | None, loss: float | None) -> tuple[float, float]:
    return -math.inf if score is None else score, -math.inf if loss is None else -loss
