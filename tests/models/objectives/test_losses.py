import numpy as np
import pytest
import tensorflow as tf

from tfaf.models.objectives.losses import attention_kl, output_losses


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_output_loss_and_gradient_match_tensorflows(smoothing):
    logits = tf.random.stateless_normal((2, 3, 5), [1, 2]) * [1, 1, 1, 1, 300]  # Some underflow.
    ids = tf.constant([[1, 4, 3], [2, 3, 0]])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(logits)
        ours = output_losses(logits, ids, smoothing)[1]
        labels = tf.one_hot(ids, 5) * (1 - smoothing) + smoothing / 5
        per_token = tf.nn.softmax_cross_entropy_with_logits(labels, logits)
        theirs = tf.reduce_sum(per_token * tf.cast(ids != 0, tf.float32), axis=1)
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    np.testing.assert_allclose(
        tape.gradient(ours, logits), tape.gradient(theirs, logits), atol=1e-6
    )


def test_kl_is_smoothed_over_real_source_positions_only():
    reference = tf.constant([[[[0.0, -1e9, -1e9]] * 2]])
    own = tf.constant([[[[-1e9, 0.0, -1e9]] * 2]])
    real, target_ids = tf.constant([[True, True, False]]), tf.constant([[3, 0]])
    kl = attention_kl(reference, own, real, target_ids, 0.2)
    assert float(kl[0]) == pytest.approx(0.9 * np.log(9) + 0.1 * np.log(1 / 9))
    with_an_exact_head = [tf.concat([each, reference], axis=1) for each in (reference, own)]
    np.testing.assert_allclose(attention_kl(*with_an_exact_head, real, target_ids, 0.2), kl / 2)
