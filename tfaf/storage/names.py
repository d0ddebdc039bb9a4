"""Finds the model that a name stands for: `RUN[:PHASE][:CHECKPOINT]`, or an export."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from tfaf.config import Config, load_stored_config
from tfaf.errors import UserError
from tfaf.storage.formats import read_manifest
from tfaf.storage.run import RunDirectory

# TensorFlow leaves this folder of a SavedModel to other programs.
EXPORT_EXTRAS = Path("assets.extra")
EXPORT_MANIFEST = EXPORT_EXTRAS / "export.json"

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


def export_versions(folder: Path) -> list[int]:
    entries = folder.iterdir() if folder.is_dir() else ()
    return sorted(int(entry.name) for entry in entries if re.fullmatch("0|[1-9][0-9]*", entry.name))


def find_model(name: str | os.PathLike[str], prefer: str = "main") -> StoredModel:
    """Without a phase in the name, `prefer` is taken if the run has it."""
    match = _NAME.fullmatch(os.fspath(name))
    assert match
    path, phase, checkpoint = Path(match[1]).expanduser(), match[2], match[3]
    run = RunDirectory(path)
    if run.exists():
        read_manifest(run.manifest_path)
        phases = run.phases()
        if not phases or phase not in (None, *phases):
            missing = f"{phase} checkpoint" if phase else "checkpoint"
            raise UserError(f"{path} has no {missing} yet; train it further")
        phase = phase or (prefer if prefer in phases else phases[0])
        return StoredModel(path, run.config(), run.vocabulary, phase, checkpoint or "best")
    for export in [path, *(path / str(version) for version in export_versions(path)[-1:])]:
        if (export / EXPORT_MANIFEST).is_file():
            if phase or checkpoint:
                raise UserError(f"{path} is an export, which holds one model; name it alone")
            read_manifest(export / EXPORT_MANIFEST)
            extras = export / EXPORT_EXTRAS
            return StoredModel(
                export, load_stored_config(extras / "config.yaml"), extras / "vocabulary"
            )
    raise UserError(
        f"{name} is neither a run directory nor an export; "
        "name a model as RUN[:pretrain|main][:best|latest|average] or by an export's folder"
    )
