"""Train translation models with attention forcing."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfaf.config import load_config as load_config
    from tfaf.config.section import Settings as Settings
    from tfaf.config.section import setting as setting
    from tfaf.conversion.importing.run import import_model as import_model
    from tfaf.errors import UserError as UserError
    from tfaf.layers import Attention as Attention
    from tfaf.layers import Decoder as Decoder
    from tfaf.layers import Encoder as Encoder
    from tfaf.models import AttentionForcingModel as AttentionForcingModel
    from tfaf.models import Muon as Muon
    from tfaf.models import Seq2Seq as Seq2Seq
    from tfaf.models.objectives import Batch as Batch
    from tfaf.models.objectives import Losses as Losses
    from tfaf.models.objectives import Metric as Metric
    from tfaf.models.objectives import Objective as Objective
    from tfaf.text.vocabulary.pair import Tokenizers as Tokenizers
    from tfaf.training.datasets import learn_tokenizers as learn_tokenizers
    from tfaf.training.datasets import make_dataset as make_dataset
    from tfaf.training.monitor import TranslationMonitor as TranslationMonitor
    from tfaf.training.planning.references import Reference as Reference
    from tfaf.training.run import train as train
    from tfaf.translation.translator import Translator as Translator

# Imported on first use, so that `--help` and a bad setting do not wait for TensorFlow.
_HOMES = {
    "tfaf.config": ["load_config"],
    "tfaf.config.section": ["Settings", "setting"],
    "tfaf.errors": ["UserError"],
    "tfaf.conversion.importing.run": ["import_model"],
    "tfaf.translation.translator": ["Translator"],
    "tfaf.layers": ["Attention", "Decoder", "Encoder"],
    "tfaf.models": ["AttentionForcingModel", "Muon", "Seq2Seq"],
    "tfaf.models.objectives": ["Batch", "Losses", "Metric", "Objective"],
    "tfaf.training.planning.references": ["Reference"],
    "tfaf.text.vocabulary.pair": ["Tokenizers"],
    "tfaf.training.datasets": ["learn_tokenizers", "make_dataset"],
    "tfaf.training.monitor": ["TranslationMonitor"],
    "tfaf.training.run": ["train"],
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module 'tfaf' has no attribute {name!r}")


if sys.modules.get("keras"):  # Registers the models with `load_model`, at no further cost.
    importlib.import_module("tfaf.models")
