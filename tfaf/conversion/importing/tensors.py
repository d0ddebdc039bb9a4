"""A published model's tensors, from safetensors or from PyTorch's own files."""

import functools
import importlib
import re
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import ml_dtypes  # noqa: F401  (Teaches NumPy bfloat16, in which some models are published.)
import numpy as np

from tfaf.conversion.importing.sources import Repository, from_extra
from tfaf.errors import UserError

SAFETENSORS, PICKLE = "model.safetensors", "pytorch_model.bin"
_FLOATS = {"F64", "F32", "F16", "BF16"} | {
    f"torch.{t}" for t in ("float64", "float32", "float16", "bfloat16")
}

Readers = dict[str, Callable[[], np.ndarray]]


class Tensors:
    """Reads each tensor when it is asked for, so that a large model is not in memory twice."""

    def __init__(self, repository: Repository) -> None:
        self._name = repository.name
        readers: Readers = {}
        for path in _weight_files(repository):
            readers |= _pickled(path) if path.suffix == ".bin" else _safetensors(path)
        self._readers = {key.removeprefix("model."): read for key, read in readers.items()}
        self.unread = set(self._readers)

    def __contains__(self, name: str) -> bool:
        return name in self._readers

    def read(self, *names: str) -> np.ndarray:
        """Reads the first of `names` that exists, as float32. A shared table keeps one name."""
        if not (name := next(filter(self.__contains__, names), None)):
            raise UserError(
                f"{self._name} lacks the tensor {names[0]}; name a whole translation model"
            )
        self.unread -= set(names)
        tensor = self._readers[name]().astype(np.float32, copy=False)
        if not np.isfinite(tensor).all():
            raise UserError(f"the tensor {name} of {self._name} is not finite; get it again")
        return tensor


def _weight_files(repository: Repository) -> list[Path]:
    """Fetches the weight files. Pickled files are downloaded only if there are no safetensors."""
    for name in (SAFETENSORS, PICKLE):
        if name == PICKLE and repository.commit:
            _torch()  # Before gigabytes are downloaded in vain.
        if whole := repository.fetch(name):
            return whole
        if index := repository.read_json(f"{name}.index.json").get("weight_map"):
            shards = sorted({Path(shard).name for shard in index.values()})
            found = repository.fetch(*shards)
            if missing := set(shards) - {path.name for path in found}:
                raise UserError(f"{repository.name} lacks the shard {min(missing)}; get it again")
            return found
    raise UserError(
        f"{repository.name} has no {SAFETENSORS} or {PICKLE}, nor an index of their shards; "
        "name a model as transformers saves it"
    )


def _safetensors(path: Path) -> Readers:
    safetensors = from_extra("safetensors")

    def read(key: str) -> np.ndarray:
        with safetensors.safe_open(path, "numpy") as file:  # Closing it frees the mapped pages.
            return np.asarray(file.get_tensor(key))

    try:
        with safetensors.safe_open(path, "numpy") as file:
            types = {key: file.get_slice(key).get_dtype() for key in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise UserError(f"{path} is cut or damaged ({error}); get it again") from None
    _require_floats(path, types)
    return {key: functools.partial(read, key) for key in types}


def _torch() -> ModuleType:
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        torch = None
    # Before 2.6 a file could run code in spite of `weights_only` (CVE-2025-32434).
    if not torch or tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) < (2, 6):
        raise UserError(
            f"this model has no {SAFETENSORS}, and its {PICKLE} needs PyTorch 2.6 or later; run "
            f"{shlex.quote(sys.executable)} -m pip install --upgrade torch "
            "--index-url https://download.pytorch.org/whl/cpu"
        )
    return torch


def _pickled(path: Path) -> Readers:
    torch = _torch()
    try:
        tensors = torch.load(path, map_location="cpu", weights_only=True)
        types = {key: str(tensor.dtype) for key, tensor in tensors.items()}
    except MemoryError:
        raise
    except Exception:  # A damaged pickle can raise anything.
        raise UserError(f"{path} is damaged, or holds more than tensors; get it again") from None
    _require_floats(path, types)

    def read(key: str) -> np.ndarray:
        return np.asarray(tensors[key].detach().float().numpy())

    return {key: functools.partial(read, key) for key in tensors}


def _require_floats(path: Path, types: dict[str, str]) -> None:
    for key, kind in types.items():
        if kind not in _FLOATS:
            raise UserError(
                f"{path} is quantized ({key} is {kind}); import the model's original weights"
            )
