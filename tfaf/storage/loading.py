"""Reads a stored model's weights, and builds the network."""

from typing import Any

import tensorflow as tf

from tfaf.errors import UserError
from tfaf.files import name_for_saved_model
from tfaf.models import Seq2Seq
from tfaf.models.restoring import restore_network
from tfaf.storage.checkpoints import Weights
from tfaf.storage.names import StoredModel
from tfaf.storage.run import RunDirectory


def read_weights(model: StoredModel) -> Weights:
    if model.phase:
        return RunDirectory(model.path).checkpoints(model.phase).weights(model.checkpoint)
    manifest = model.export_manifest()
    try:  # Only the variables are read. The export's graph is neither loaded nor run.
        reader = tf.train.load_checkpoint(name_for_saved_model(model.path / "variables/variables"))
        arrays = {name: reader.get_tensor(key) for name, key in manifest["variables"].items()}
    except (tf.errors.OpError, ValueError, RuntimeError, IndexError):
        raise UserError(f"{model.path / 'variables'} is damaged; export the model again") from None
    return Weights(model.architecture(), arrays)


def build_network(weights: Weights, dtype: Any = "float32") -> Seq2Seq:
    return restore_network(weights.architecture, weights.arrays, dtype)
