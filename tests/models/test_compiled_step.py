import collections

import keras
import pytest
import tensorflow as tf

from tests.helpers import random_batch, small_transformer
from tfaf.models.optimizers import FusedAdam


def operations_outside_xla(graph):
    """Placeholders only pass the weights' handles on, and launch nothing."""
    counts = collections.Counter()
    for operation in graph.get_operations():
        called = [a.func.name for a in operation.node_def.attr.values() if a.HasField("func")]
        for function in (graph._get_function(name) for name in called):
            if not function.cached_definition.attr["_XlaMustCompile"].b:
                counts += operations_outside_xla(function.graph)
        counts[operation.type] += operation.type != "Placeholder"
    return counts


@pytest.mark.parametrize("optimizer", [FusedAdam, keras.optimizers.Adam])
def test_the_operations_outside_xla_do_not_grow_with_the_weights(optimizer):
    totals = []
    for layers in (1, 2):
        model = small_transformer(encoder_layers=layers, decoder_layers=1, xla=True)
        model.compile(optimizer(), jit_compile=False)
        step = tf.function(model.train_step, autograph=False)
        graph = step.get_concrete_function(tuple(map(tf.constant, random_batch()))).graph
        totals.append(operations_outside_xla(graph).total())
    assert totals[0] == totals[1] < 400
