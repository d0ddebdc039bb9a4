import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import assert_same_arrays, random_batch, small_model
from tfaf import Muon
from tfaf.models.ngrams import NgramMatrix
from tfaf.models.optimizers import FusedAdam
from tfaf.models.weights import named_variables, read_variables
from tfaf.text.tokens import CONTROL_NAMES

TOKENS = [*CONTROL_NAMES, "▁walk", "▁Walked", "walk", "xyz", "<0x41>", "<0x42>", "[1]", "▁[1]"]


def after_steps(optimizer, weight, gradients):
    for gradient in gradients:
        optimizer.apply([tf.constant(gradient, tf.float32)], [weight])
    return weight.numpy()


def zeros(shape, name):
    return keras.Variable(np.zeros(shape, np.float32), name=name)


def test_it_takes_the_steps_of_keras_adam():
    gradients = np.random.default_rng(0).normal(size=(6, 5))
    kinds = FusedAdam, keras.optimizers.Adam, Muon
    fused, usual, muon = (after_steps(kind(0.1), zeros(5, "bias"), gradients) for kind in kinds)
    np.testing.assert_allclose(fused, usual, atol=1e-5)
    np.testing.assert_array_equal(muon, fused)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_a_kernel_moves_about_equally_along_each_singular_vector(shape, dtype):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), False)
    gradient = left * np.geomspace(30, 1, 8) @ right
    step = after_steps(Muon(0.1, dtype=dtype), zeros(shape, "kernel"), [gradient])
    along = -np.diag(left.T @ step @ right.T) / (0.1 * 0.3 * 24**0.5)
    assert along.min() > 0.6 and along.max() < 1.4


def test_a_token_learns_from_those_that_are_spelled_like_it():
    gradient = np.zeros((len(TOKENS), 3))
    gradient[[0, 4, 8, 10]] = 1
    table = after_steps(Muon(tokens=[TOKENS] * 2), zeros(gradient.shape, "embedding"), [gradient])
    moved = {token for token, row in zip(TOKENS, table, strict=True) if row.any()}
    assert moved == {"<pad>", "▁walk", "▁Walked", "walk", "<0x41>", "[1]"}


def test_a_table_moves_as_the_sum_of_its_own_vectors_and_its_ngrams_would():
    gradients, ngrams = np.random.default_rng(0).normal(size=(4, 12, 3)), NgramMatrix(TOKENS)
    matrix = ngrams.to_tokens(tf.eye(ngrams.ngrams)).numpy()
    own = after_steps(FusedAdam(0.1), zeros((12, 3), "own"), gradients)
    shared = after_steps(FusedAdam(0.15), zeros((ngrams.ngrams, 3), "shared"), matrix.T @ gradients)
    table = after_steps(Muon(0.1, tokens=[TOKENS] * 2), zeros((12, 3), "embedding"), gradients)
    np.testing.assert_allclose(table, own + matrix @ shared, atol=1e-5)


def test_tokens_of_another_vocabulary_are_refused():
    with pytest.raises(ValueError, match="decoder/embedding has 12 rows, but Muon was given 11"):
        small_model().compile(Muon(tokens=[TOKENS, TOKENS[:-1]]))


def trained(**arguments):
    model = small_model(**arguments)
    model.compile(Muon(0.01, weight_decay=0.1, tokens=[TOKENS, TOKENS[::-1]]), jit_compile=False)
    model.train_on_batch(*random_batch())
    return model


def weights(model):
    return read_variables(named_variables(model))


@pytest.mark.integration
def test_a_saved_model_goes_on_with_muons_state_and_xla_takes_the_same_steps(tmp_path):
    model = trained()
    assert_same_arrays(weights(trained(xla=True)), weights(model), 1e-4)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    for each in (model, loaded):
        each.train_on_batch(*random_batch(seed=1))
    assert_same_arrays(weights(loaded), weights(model), 1e-6)
