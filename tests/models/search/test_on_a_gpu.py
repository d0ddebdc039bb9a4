"""How a search would run on a GPU, checked without one. The registry of kernels tells placement."""

import functools
import threading

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels
from tensorflow.python.ops.control_flow_util_v2 import get_func_graph

from tests.helpers import STORED
from tfaf import Seq2Seq, Translator
from tfaf.config.search_options import PLAIN, Rewards
from tfaf.models import search
from tfaf.models.searching import search_problem
from tfaf.text.tokens import END_ID
from tfaf.translation.engines import graph_engine
from tfaf.translation.engines.engine import Candidate

SEARCHES = {
    "greedy": search.greedy_search,
    "beam": lambda problem: search.beam_search(problem, 4, 1.0),
    "rewards": lambda problem: search.beam_search(problem, 4, 1.0, Rewards(1.0, 0.1, 0.1, 0.1)),
}


@functools.cache
def gpu_kernels(kind):
    return [e for e in kernels.get_registered_kernels_for_op(kind).kernel if e.device_type == "GPU"]


def host_arguments(operation):
    """Returns the names of the arguments that stay on the host, or None without a GPU kernel."""
    for kernel in gpu_kernels(operation.type):
        allowed = {each.name: each.allowed_values.list.type for each in kernel.constraint}
        if all(operation.node_def.attr[name].type in types for name, types in allowed.items()):
            return set(kernel.host_memory_arg)
    return None


def on_host(operation, arguments):
    """Tells for each tensor of an operation's inputs or outputs whether it is in host memory."""
    names, attributes, flags = host_arguments(operation), operation.node_def.attr, []
    for argument in arguments:
        count = attributes[argument.number_attr].i if argument.number_attr else 1
        flags += [names is None or argument.name in names] * count
    return flags


def copies_to_the_host(body):
    """Returns each tensor that a GPU computes and the host waits for, with what reads it."""
    is_on_host, copied = {}, set()
    for operation in body.get_operations():
        if operation.type in ("Placeholder", "Const", "StatelessIf"):
            wanted = [operation.type == "StatelessIf"]  # Its first input is the condition.
            made = [e.dtype == tf.int32 or operation.type == "Const" for e in operation.outputs]
        else:
            wanted = on_host(operation, operation.op_def.input_arg)
            made = on_host(operation, operation.op_def.output_arg)
        for tensor, is_wanted in zip(operation.inputs, wanted, strict=False):
            if is_wanted and not is_on_host[tensor.name] and tensor.dtype != tf.resource:
                copied.add((tensor.name, operation.type))
        is_on_host |= {e.name: flag for e, flag in zip(operation.outputs, made, strict=True)}
    return copied


@pytest.mark.skipif(not gpu_kernels("MatMul"), reason="this TensorFlow has no kernels for a GPU")
@pytest.mark.parametrize("kind", ["recurrent", "transformer"])
@pytest.mark.parametrize("name", SEARCHES)
def test_a_step_waits_only_to_learn_whether_a_sentence_is_done(kind, name):
    network = Seq2Seq(9, 9, type=kind, embedding_size=8, encoder_size=8, decoder_size=8)
    traced = tf.function(lambda ids: SEARCHES[name](search_problem(network, ids)), autograph=False)
    graph = traced.get_concrete_function(tf.TensorSpec([None, None], tf.int32)).graph
    *_, loop = (each for each in graph.get_operations() if each.type.endswith("While"))
    body = get_func_graph(loop, [each.shape for each in loop.inputs], loop.get_attr("body").name)
    assert [reader for _, reader in copies_to_the_host(body)] == ["StatelessIf"]


@pytest.mark.parametrize(("on_gpu", "batches"), [(True, [512, 88]), (False, [64] * 9 + [24])])
def test_a_gpu_gets_large_batches_in_one_lane(on_gpu, batches, monkeypatch):
    monkeypatch.setattr(graph_engine, "has_gpu", lambda: on_gpu)
    translator, seen = Translator.load(STORED / "export"), []

    def note(batch):
        seen.append((len(batch), threading.get_ident()))
        return [[Candidate((END_ID,), 0.0, np.zeros((0, len(e.ids) - 1)))] for e in batch]

    monkeypatch.setattr(translator.engine, "searcher", lambda options: note)
    translator.translate(["the cat"] * 600, **PLAIN)
    assert sorted((size for size, _ in seen), reverse=True) == batches
    assert not on_gpu or len({thread for _, thread in seen}) == 1
