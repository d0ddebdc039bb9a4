"""The kinds of export, and what each can do. Commands check these before they load a model."""

import contextlib
import ctypes
import importlib
import logging
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from tfaf.config import Config
from tfaf.config.search_options import SearchOptions
from tfaf.errors import UserError, needing_extra
from tfaf.storage.formats import read_manifest
from tfaf.storage.names import EXPORT_MANIFEST, StoredModel

SAVED_MODEL, CTRANSLATE2 = FORMATS = ("savedmodel", "ctranslate2")
DEVICES = ("auto", "cpu", "cuda")
QUANTIZATIONS = ("int8",)
_CUBLAS = "libcublas.so.12"

logger = logging.getLogger(__name__)


def is_ctranslate2(model: StoredModel) -> bool:
    manifest = model.path / EXPORT_MANIFEST
    return not model.phase and read_manifest(manifest).get("kind") == CTRANSLATE2


def has_no_network(path: Path) -> UserError:
    return UserError(
        f"{path} is a CTranslate2 export, which has no network for this; "
        "name its run or a SavedModel export"
    )


def check_device(model: StoredModel, device: str) -> None:
    """Refuses a device that the model cannot be told to run on."""
    if device not in DEVICES:
        raise UserError(f"device cannot be {device}; choose from {', '.join(DEVICES)}")
    if device != "auto" and not is_ctranslate2(model):
        raise UserError(
            "only a CTranslate2 export takes a device. TensorFlow uses any GPU that it sees, "
            "unless CUDA_VISIBLE_DEVICES=-1 is set"
        )
    if device == "cuda" and not import_ctranslate2().get_cuda_device_count():
        raise UserError("CTranslate2 finds no GPU; check the NVIDIA driver, or use --device=cpu")


def ctranslate2_device(asked: str) -> str:
    """Returns `cuda` or `cpu`. CTranslate2 sees a GPU even where it lacks the library to use it."""
    if asked == "cpu" or not import_ctranslate2().get_cuda_device_count():
        return "cpu"
    if _load_cublas():
        return "cuda"
    problem = "CTranslate2 needs CUDA 12's cuBLAS for a GPU, which the extra `cuda` installs"
    if asked == "cuda":
        raise UserError(f"{problem}; or use --device=cpu")
    logger.warning("%s. It runs on the CPU.", problem)
    return "cpu"


def _load_cublas() -> bool:
    """Loads pip's copy of cuBLAS or else the system's, so that CTranslate2 finds it by its name."""
    installed = (Path(folder, "nvidia/cublas/lib", _CUBLAS) for folder in sys.path)
    for library in (*filter(Path.is_file, installed), _CUBLAS):
        with contextlib.suppress(OSError):
            ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
            return True
    return False


def import_ctranslate2() -> ModuleType:
    with needing_extra("ctranslate2", "this kind of export needs"):
        return importlib.import_module("ctranslate2")


def check_ctranslate2_search(options: SearchOptions, tokenised: bool) -> None:
    """Refuses sampling, and replacing `<unk>` in a word model. Subword models never write one."""
    if options.sample:
        raise UserError("a CTranslate2 export does not sample; drop --sample, or name its run")
    if options.replace_unknown and tokenised:
        raise UserError("a CTranslate2 export cannot replace <unk>; add --noreplace_unknown")


def check_export(
    config: Config, format: str, quantization: str | None, search: Mapping[str, Any]
) -> None:
    for name in ("sample", "temperature", "top_k", "top_p"):
        if search.get(name):
            raise UserError(f"an export translates by greedy or beam search; drop --{name}")
    options = SearchOptions.resolve(config.search, **search)
    if format not in FORMATS:
        raise UserError(f"format cannot be {format}; choose from {', '.join(FORMATS)}")
    if quantization not in (None, *QUANTIZATIONS):
        raise UserError(f"quantization cannot be {quantization}; it should be int8")
    if format == SAVED_MODEL:
        if quantization:
            raise UserError("only CTranslate2 is quantized; add --format=ctranslate2")
        return
    if config.model.type != "transformer":
        raise UserError(
            "CTranslate2 runs only Transformers, and this model is recurrent; "
            "export it with --format=savedmodel"
        )
    if options.n_best > 1 or options.max_output_length or not options.protect:
        name = "max_output_length" if options.max_output_length else "n_best"
        name = name if options.protect else "noprotect"
        raise UserError(f"a CTranslate2 export takes --{name} when it translates; drop it here")
    check_ctranslate2_search(options, config.text.tokenizer == "whitespace")
    import_ctranslate2()
