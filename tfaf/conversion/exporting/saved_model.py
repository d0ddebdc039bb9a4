"""Writes a SavedModel that serves raw text, with warm-up requests for TensorFlow Serving."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.wrappers_pb2 import BytesValue

from tfaf.config.search_options import SearchOptions
from tfaf.conversion.exporting.signatures import DEFAULT, DETAILED, Signatures
from tfaf.files import name_for_tensorflow
from tfaf.models.weights import named_variables
from tfaf.storage.names import EXPORT_EXTRAS
from tfaf.translation.engines.graph import TextGraph
from tfaf.translation.engines.results import LineResult

# Field numbers in tensorflow_serving/apis/{prediction_log,predict,model}.proto. They are written
# here because the package that has those messages would pin TensorFlow's version and add gRPC.
_PREDICT_LOG = 6  # of PredictionLog
_REQUEST = 1  # of PredictLog
_MODEL_SPEC, _INPUTS = 1, 2  # of PredictRequest
_SIGNATURE_NAME = 3  # of ModelSpec
_KEY, _VALUE = 1, 2  # of any map's entry


def write_saved_model(
    graph: TextGraph, options: SearchOptions, folder: Path, warmup_line: str
) -> dict[str, Any]:
    """Returns the manifest's fields that say where each variable lies in the SavedModel."""
    signatures, weights, members = Signatures(graph, options), list[tf.Variable](), []
    for network, forcing in graph.members:
        variables = named_variables(network)
        places = enumerate(variables, len(weights))
        members.append(
            {
                "variables": {
                    name: f"weights/{i}/.ATTRIBUTES/VARIABLE_VALUE" for i, name in places
                },
                "architecture": network.architecture,
                "forcing": forcing.model_dump(include={"layers", "heads"}),
            }
        )
        weights += [variable.value for variable in variables.values()]
    # A module that holds the Keras model would save its `call` and any optimizer as well.
    module = tf.Module()
    module.weights = weights
    module.tokenizers = list(graph.tokenizers)
    module.names = signatures.names
    module.translate = signatures.functions[DEFAULT]
    tf.saved_model.save(module, str(folder), signatures.functions)
    (folder / EXPORT_EXTRAS).mkdir()
    _write_warmup(folder / EXPORT_EXTRAS / "tf_serving_warmup_requests", warmup_line)
    return {
        "variables": members[0]["variables"],
        **({"ensemble": members[1:]} if graph.others else {}),
    }


def saved_model_agrees(folder: Path, lines: Sequence[str], expected: Sequence[LineResult]) -> bool:
    model, best = tf.saved_model.load(str(folder)), [each.hypotheses[0] for each in expected]
    default, detailed = (model.signatures[name](**ask) for name, ask in _requests(lines).items())
    scores = [default["score"].numpy(), detailed["token_scores"].numpy()[:, 0].sum(axis=1)]
    texts = zip(default["translation"].numpy(), detailed["translations"].numpy()[:, 0], strict=True)
    has_same_texts = all(
        one == other and (one.decode() == each.text or not _is_left_alone(each.text))
        for (one, other), each in zip(texts, best, strict=True)
    )
    return has_same_texts and np.allclose(scores, [each.score for each in best], 1e-3, 1e-3)


def _is_left_alone(translation: str) -> bool:
    """Tells whether a translation has only words, which no repair changes."""
    return translation.replace(" ", "").rstrip(".").isalpha()


def _requests(lines: Sequence[str]) -> dict[str, dict[str, tf.Tensor]]:
    text, no_limits = tf.constant(lines), tf.zeros([len(lines)], tf.int32)
    return {DEFAULT: {"text": text}, DETAILED: {"text": text, "max_output_length": no_limits}}


def _write_warmup(path: Path, line: str) -> None:
    """Writes `PredictionLog` records of one line, as Serving refuses more than max_batch_size."""
    with tf.io.TFRecordWriter(name_for_tensorflow(path)) as writer:
        for signature, inputs in _requests([line]).items():
            request = _field(_MODEL_SPEC, _field(_SIGNATURE_NAME, signature.encode()))
            for name, tensor in inputs.items():
                value = tf.make_tensor_proto(tensor.numpy(), tensor.dtype).SerializeToString()
                request += _field(_INPUTS, _field(_KEY, name.encode()) + _field(_VALUE, value))
            writer.write(_field(_PREDICT_LOG, _field(_REQUEST, request)))


def _field(number: int, content: bytes) -> bytes:
    """Encodes a string or a message, which must not be empty, as a field with a number under 16."""
    length_delimited = 2
    as_first_field: bytes = BytesValue(value=content).SerializeToString()
    return bytes([number << 3 | length_delimited]) + as_first_field[1:]
