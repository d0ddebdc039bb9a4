"""Reads a stored model's weights, and builds the network."""

from typing import Any

import tensorflow as tf

from tfaf.config.method_settings import ForcingConfig
from tfaf.errors import UserError
from tfaf.files import name_for_saved_model
from tfaf.models import Seq2Seq
from tfaf.models.restoring import restore_network
from tfaf.storage.checkpoints import Weights
from tfaf.storage.migrations import completed_architecture
from tfaf.storage.names import StoredModel
from tfaf.storage.run import RunDirectory


def read_weights(model: StoredModel) -> Weights:
    (weights, _), *others = read_members(model)
    if others:
        raise UserError(f"{model} is an ensemble, which only translates; name one of its runs")
    return weights


def read_members(model: StoredModel) -> list[tuple[Weights, ForcingConfig]]:
    """Reads each network of a model, with the settings that name its aligning heads."""
    if model.phase:
        weights = RunDirectory(model.path).checkpoints(model.phase).weights(model.checkpoint)
        return [(weights, model.config.forcing)]
    manifest, members = model.export_manifest(), []
    try:  # Only the variables are read. The export's graph is neither loaded nor run.
        reader = tf.train.load_checkpoint(name_for_saved_model(model.path / "variables/variables"))
        for each in [manifest, *manifest.get("ensemble", ())]:
            arrays = {name: reader.get_tensor(key) for name, key in each["variables"].items()}
            forcing = (
                ForcingConfig(**each["forcing"]) if "forcing" in each else model.config.forcing
            )
            members.append((Weights(completed_architecture(each["architecture"]), arrays), forcing))
    except (tf.errors.OpError, ValueError, RuntimeError, IndexError):
        raise UserError(f"{model.path / 'variables'} is damaged; export the model again") from None
    return members


def build_network(weights: Weights, dtype: Any = "float32") -> Seq2Seq:
    return restore_network(weights.architecture, weights.arrays, dtype)
