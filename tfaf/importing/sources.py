"""Finds a published model's files, in a folder or on Hugging Face, and reads its tensors."""

import importlib
import json
from pathlib import Path
from types import ModuleType
from typing import Any

import ml_dtypes  # noqa: F401  (Teaches NumPy bfloat16, in which some models are published.)
import numpy as np

from tfaf.errors import UserError

CONFIG, VOCABULARY, WEIGHTS = "config.json", "spiece.model", "model*.safetensors"


def fetch(name: str, *patterns: str) -> Path:
    """The folder that has the files. Only these are downloaded, so never a pickle."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    hub = _from_extra("huggingface_hub")
    try:
        return Path(hub.snapshot_download(name, allow_patterns=list(patterns)))
    except Exception as error:  # Its errors have no common base, and vary with its HTTP library.
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise UserError(
            f"{name} is not a folder, and could not be fetched from Hugging Face ({reason}); "
            "check the name and the network"
        ) from None


def read_config(name: str) -> dict[str, Any]:
    try:
        return dict(json.loads((fetch(name, CONFIG) / CONFIG).read_bytes()))
    except FileNotFoundError:
        raise UserError(f"{name} has no {CONFIG}; name a model as transformers saves it") from None
    except (ValueError, TypeError):
        raise UserError(f"the {CONFIG} of {name} is damaged; get it again") from None


def read_tensors(folder: Path) -> dict[str, np.ndarray]:
    safetensors = _from_extra("safetensors")
    tensors: dict[str, np.ndarray] = {}
    for path in sorted(folder.glob(WEIGHTS)):
        try:
            with safetensors.safe_open(path, "numpy") as file:
                tensors |= {key: file.get_tensor(key).astype(np.float32) for key in file.keys()}  # noqa: SIM118
        except safetensors.SafetensorError as error:
            raise UserError(f"{path} is cut or damaged ({error}); get it again") from None
    if not tensors:
        raise UserError(
            f"{folder} has no model.safetensors, and pickled weights are never read; "
            "save the model again with a recent transformers"
        )
    return tensors


def _from_extra(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise UserError(
            f'importing needs {module}; run pip install ".[import]" in the clone'
        ) from None
