"""Checks steps on two CPU devices, which a process must ask for before it computes anything."""

import functools

import keras
import numpy as np
import tensorflow as tf

(CPU,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(CPU, [tf.config.LogicalDeviceConfiguration()] * 2)

from tests.helpers import (  # noqa: E402
    random_batch,
    small_model,
    small_transformer,
    totals_of_step,
)
from tests.models import test_published_step as published  # noqa: E402
from tfaf import AttentionForcingModel  # noqa: E402
from tfaf.models.optimizers import FusedAdam, Muon  # noqa: E402
from tfaf.models.seq2seq import PAIR_SPECS  # noqa: E402
from tfaf.training.cluster import Cluster  # noqa: E402

STRATEGY = Cluster().strategy


def on_halves(model, batch):
    @tf.function(autograph=False)
    def step():
        halves = STRATEGY.experimental_distribute_values_from_function(
            lambda place: [ids[place.replica_id_in_sync_group :: 2] for ids in batch]
        )
        return STRATEGY.experimental_local_results(
            STRATEGY.run(functools.partial(totals_of_step, model), (halves,))
        )[0]["loss"]

    return step


def check_the_published_step():
    with STRATEGY.scope():
        model = published.published_model()
        published.check_update(model, on_halves(model, published.IDS))


def transformer(dtype="float32", xla=False):
    student, teacher = (small_transformer(seed, dtype=dtype) for seed in (0, 1))
    model = AttentionForcingModel(student, teacher, rounds=1, k=1.0, xla=xla, dtype=dtype)
    adam = FusedAdam(0.01)
    scaled = keras.optimizers.LossScaleOptimizer(adam, initial_scale=128.0)
    model.compile(scaled if dtype == "mixed_float16" else adam, jit_compile=False)
    return model, adam


def gradient_of(model, adam):
    """After one step, Adam's first moment is a tenth of it."""
    moments = [adam.slots(variable)["momentum"] for variable in model.trainable_variables]
    return 10 * np.concatenate([moment.numpy().ravel() for moment in moments])


def check_xla_and_float16():
    batch = [tf.constant(ids) for ids in random_batch()]
    model, adam = transformer()
    tf.function(functools.partial(totals_of_step, model), autograph=False)(batch)
    expected = gradient_of(model, adam)
    for options, tolerance in (({"xla": True}, 1e-4), ({"dtype": "mixed_float16"}, 0.02)):
        with STRATEGY.scope():
            model, adam = transformer(**options)
            on_halves(model, batch)()
        error = np.linalg.norm(gradient_of(model, adam) - expected) / np.linalg.norm(expected)
        assert error < tolerance, (options, error)


def check_muon():
    batch, tokens = [tf.constant(ids) for ids in random_batch()], list(map(bin, range(12)))

    def model():
        network = small_model(bidirectional=False)
        network.compile(Muon(0.01, tokens=[tokens] * 2), jit_compile=False)
        return network

    alone = model()
    tf.function(alone.train_step, autograph=False)(batch)
    with STRATEGY.scope():
        shared = model()
        on_halves(shared, batch)()
    for own, mirrored in zip(alone.trainable_variables, shared.trainable_variables, strict=True):
        for copy in STRATEGY.experimental_local_results(mirrored.value):
            np.testing.assert_allclose(copy, own, atol=1e-4)


def check_that_each_has_its_own_dropout():
    """Both get the same sentence. The sums of their losses and squares tell the two apart."""
    pair = [tf.constant(ids[:1]) for ids in random_batch()]
    for dropout in (0.0, 0.5):
        with STRATEGY.scope():
            network = small_transformer(dropout=dropout)
            network.extra_totals = lambda own, _: {"square": tf.reduce_sum(own.loss**2)}
            network.compile(FusedAdam(0.01), jit_compile=False)
            step = tf.function(
                functools.partial(
                    STRATEGY.run, functools.partial(totals_of_step, network), (pair,)
                ),
                autograph=False,
            )
            totals = STRATEGY.experimental_local_results(step())[0]
        squared_difference = float(2 * totals["square"] - totals["loss"] ** 2)
        assert (squared_difference > 0.01) == bool(dropout), squared_difference


def check_fit():
    """The replicas get batches of different shapes, and end with the weights of one device."""
    source, target = random_batch()
    halves = [(source[:3], target[:3]), (source[3:, :-1], target[3:])]
    source[3:, -1] = 0

    def fitted(data):
        network = small_model(bidirectional=False)
        network.compile(keras.optimizers.SGD(0.5))
        history = network.fit(data, steps_per_epoch=1, shuffle=False, verbose=0).history
        return [history["loss"], *network.get_weights()]

    expected = fitted(tf.data.Dataset.from_tensors((source, target)))
    uneven = tf.data.Dataset.from_generator(lambda: halves, output_signature=PAIR_SPECS)
    with STRATEGY.scope():
        found = fitted(STRATEGY.distribute_datasets_from_function(lambda _: uneven))
    for own, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(own, other, atol=1e-5)


if __name__ == "__main__":
    assert STRATEGY.num_replicas_in_sync == 2
    check_the_published_step()
    check_fit()
    check_xla_and_float16()
    check_muon()
    check_that_each_has_its_own_dropout()
