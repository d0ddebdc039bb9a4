import keras
import numpy as np

from tfaf.models.adam import FusedAdam


def test_it_takes_the_steps_of_keras_adam():
    results = []
    for kind in (FusedAdam, keras.optimizers.Adam):
        optimizer, weight = kind(0.1), keras.Variable(np.ones(5, np.float32))
        for gradient in np.random.default_rng(0).normal(size=(6, 5)).astype(np.float32):
            optimizer.apply([keras.ops.convert_to_tensor(gradient)], [weight])
        results.append(weight.numpy())
    np.testing.assert_allclose(*results, atol=1e-5)
