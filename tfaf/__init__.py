"""Train translation models with attention forcing."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfaf.config import load_config
    from tfaf.errors import UserError
    from tfaf.inference.translator import Translator
    from tfaf.layers import Attention, Decoder, Encoder
    from tfaf.models import AttentionForcingModel, Seq2Seq
    from tfaf.training.phases import train

__all__ = [
    "Attention",
    "AttentionForcingModel",
    "Decoder",
    "Encoder",
    "Seq2Seq",
    "Translator",
    "UserError",
    "load_config",
    "train",
]

# Imported on first use, so that `--help` and a bad setting do not wait for TensorFlow.
_HOMES = {
    "Attention": "tfaf.layers",
    "AttentionForcingModel": "tfaf.models",
    "Decoder": "tfaf.layers",
    "Encoder": "tfaf.layers",
    "Seq2Seq": "tfaf.models",
    "Translator": "tfaf.inference.translator",
    "UserError": "tfaf.errors",
    "load_config": "tfaf.config",
    "train": "tfaf.training.phases",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tfaf' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
