"""The trained model that a new run starts from, and the settings that it hands down."""

import os
from typing import Any, NamedTuple

from tfaf.config import Config, flatten
from tfaf.config.model import ModelConfig
from tfaf.errors import UserError
from tfaf.storage.names import StoredModel, find_model
from tfaf.storage.run import RunDirectory

# The flags also name their models' fingerprints in `run.json`.
TEACHER = "--teacher"
INIT_FROM = "--init_from"


class Start(NamedTuple):
    flag: str
    model: StoredModel


def find_start(
    run: RunDirectory,
    teacher: str | os.PathLike[str] | None,
    init_from: str | os.PathLike[str] | None,
) -> Start | None:
    """None if no model is named, or if it is gone and the run has its own copy."""
    if teacher and init_from:
        raise UserError(
            f"give {TEACHER} or {INIT_FROM}, not both; with train.pretrain_epochs=0, the model of "
            f"{INIT_FROM} is the teacher too"
        )
    if not (name := teacher or init_from):
        return None
    flag = TEACHER if teacher else INIT_FROM
    try:
        return Start(flag, find_model(name, prefer="pretrain" if teacher else "main"))
    except UserError:
        if started_by(run) == flag:
            return None
        raise


def started_by(run: RunDirectory) -> str | None:
    """The flag whose model the run has taken in, if any."""
    fingerprints = run.fingerprints()
    flag = next((flag for flag in (TEACHER, INIT_FROM) if flag in fingerprints), None)
    return flag if run.phases() or run.initial.exist() else None


def inherited_settings(config: Config, architecture: dict[str, Any]) -> dict[str, Any]:
    """Of the model with these settings and this architecture, by their dotted names.

    The architecture decides, since a run's teacher need not be built as its settings say.
    """
    model = {
        key: architecture.get(key, field.default)
        for key, field in ModelConfig.model_fields.items()
        if not key.endswith("dropout")
    }
    text = config.text.model_dump()
    # The vocabularies are the stored ones, wherever they first came from.
    text |= {"source_vocab": None, "target_vocab": None}
    text["shared_vocab"] = architecture.get("shared_embedding", False)
    return flatten({"model": model, "text": text})
