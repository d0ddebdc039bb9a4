import numpy as np
import pytest
import tensorflow as tf

from tfaf.layers.recurrent.scan import loop, product_with, scan


def test_a_step_that_uses_a_kernel_twice_is_refused():
    def step(product, _, state, inputs, shared):
        state = product("kernel", product("kernel", state + inputs))
        return state, state

    with pytest.raises(ValueError, match="only once"), tf.GradientTape():
        scan(step, tf.ones((1, 2)), tf.ones((3, 1, 2)), {"kernel": tf.eye(2)})


@pytest.mark.parametrize("traced", [False, True])
def test_the_backward_loop_gives_tensorflows_own_gradients(traced):
    def step(product, position, state, inputs, bias):
        state = tf.tanh(product("a", state) + product("b", inputs[0]) + bias)
        return state, (state, state * tf.cast(position, tf.float32))

    def plain(step, state, inputs, kernels, shared):
        return loop(lambda *given: step(product_with(kernels), *given, shared), state, inputs)

    generator = np.random.default_rng(0)
    shapes = (2, 3), (4, 2, 5), (3, 3), (2, 5, 3), (3,)
    state, inputs, a, b, bias = given = [
        tf.constant(generator.normal(size=s), "float32") for s in shapes
    ]

    def gradients(run):
        with tf.GradientTape() as tape:
            tape.watch(given)
            first, second = run(step, state, (inputs, None), {"b": b, "unused": a, "a": a}, bias)
            loss = tf.reduce_sum(first**2 + second)
        return tape.gradient(loss, given)

    found = (tf.function(gradients, autograph=False) if traced else gradients)(scan)
    for own, expected in zip(found, gradients(plain), strict=True):
        np.testing.assert_allclose(own, expected, rtol=1e-4, atol=1e-5)
