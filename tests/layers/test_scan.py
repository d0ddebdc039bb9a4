import pytest
import tensorflow as tf

from tfaf.layers.recurrent.scan import scan


def test_a_step_that_uses_a_kernel_twice_is_refused():
    def step(product, _, state, inputs):
        state = product("kernel", product("kernel", state + inputs))
        return state, state

    with pytest.raises(ValueError, match="only once"):
        scan(step, tf.ones((1, 2)), tf.ones((3, 1, 2)), {"kernel": tf.eye(2)})
