"""Loads a model into the fastest engine that can run it."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tfaf.errors import UserError
from tfaf.storage.exports import CTRANSLATE2
from tfaf.storage.names import StoredModel
from tfaf.translation.translator import Translator

logger = logging.getLogger(__name__)


class Loaded(NamedTuple):
    translator: Translator
    engine: str
    size: int  # The bytes of its weights.


@contextlib.contextmanager
def fastest_translator(name: str | StoredModel, scratch: Path) -> Iterator[Loaded]:
    """Yields a CTranslate2 translator from a temporary export in `scratch`, else TensorFlow's."""
    translator = Translator.load(name)
    # With this name, a run removes the folder if a kill leaves it behind.
    with tempfile.TemporaryDirectory(".partial", ".", scratch) as folder:
        if export := _export(translator, folder):
            translator, precision = Translator.load(export[0]), export[1]
            size = (export[0] / "model.bin").stat().st_size
            yield Loaded(translator, f"CTranslate2, {precision}", size)
        else:
            yield Loaded(translator, "TensorFlow, float32", 4 * translator.network.count_params())


def _export(translator: Translator, folder: str) -> tuple[Path, str] | None:
    """Exports in int8, or else float32: some CPUs' int8 is too coarse for a very narrow model."""
    for quantization in ("int8", None):
        options: dict[str, Any] = {
            "format": CTRANSLATE2,
            "quantization": quantization,
            "replace_unknown": False,
            "card": False,
        }
        try:
            return translator.export(folder, **options), quantization or "float32"
        except UserError as error:
            reason = error
    if translator.network.settings.type == "transformer":
        logger.warning("Translating in TensorFlow, which is slower: %s.", reason)
    return None
