"""The optimizers of the commands: Adam in one pass over each weight, and Muon."""

from collections.abc import Iterable, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfaf.models.ngrams import NgramMatrix

_SLOTS = ("momentum", "velocity")
_NGRAM_SLOTS = ("ngram_momentum", "ngram_velocity", "ngram_step")
_NGRAM_RATE = 1.5  # Times the learning rate.
_MUON_MOMENTUM = 0.95
_MUON_RATE = 0.3  # The root mean square of a matrix's step, as a share of the learning rate.
# Newton-Schulz iterations, with the first coefficients that modded-nanogpt (Jordan et al.) tuned.
_POLYNOMIALS = (
    (4.0848, -6.8946, 2.9270),
    (3.9505, -6.3029, 2.6377),
    (3.7418, -5.5913, 2.3037),
    (2.8769, -3.1427, 1.2046),
)


class FusedAdam(keras.optimizers.Optimizer):
    """Updates a weight in one operation, where Keras's dozen each read and write all of it.

    Args:
        learning_rate, betas: As for any Adam.
        weight_decay: AdamW's weight decay, which spares biases and the scales of norms.
        rate_factors: If given, a factor on the rate for each variable, in their order.
    """

    def __init__(
        self,
        learning_rate: float = 0.001,
        betas: Sequence[float] = (0.9, 0.999),
        weight_decay: float = 0.0,
        rate_factors: Sequence[float] = (),
    ) -> None:
        super().__init__(learning_rate)
        self.betas, self.matrix_decay, self.rate_factors = betas, weight_decay, rate_factors

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if not self.built:
            super().build(variables)
            factors = self.rate_factors or [1.0] * len(variables)
            self._factors = dict(zip(map(id, variables), factors, strict=True))
            self._slots = {id(each): self._new_slots(each) for each in variables}

    def slots(self, variable: keras.Variable) -> dict[str, keras.Variable]:
        return self._slots[id(variable)]

    def apply(self, grads: Sequence[Any], trainable_variables: Sequence[keras.Variable]) -> None:
        """Sums gradients over the replicas and applies them, as Keras's optimizers do."""
        self.build(trainable_variables)
        pairs = [(g, v) for g, v in zip(grads, trainable_variables, strict=True) if g is not None]
        dense = [tf.convert_to_tensor(gradient) for gradient, _ in pairs]
        summed = tf.distribute.get_replica_context().all_reduce("SUM", dense)
        self.apply_summed(summed, [variable for _, variable in pairs])

    def apply_summed(
        self, gradients: Sequence[tf.Tensor], variables: Sequence[keras.Variable]
    ) -> None:
        """Applies gradients that are sums over the replicas, each to its own copy of a weight."""
        for gradient, variable in zip(gradients, variables, strict=True):
            rate = self.learning_rate * self._factors[id(variable)]
            if self.matrix_decay and variable.ndim > 1:
                _add_to_own_copy(variable, variable * (-self.matrix_decay * rate))
            self._step(variable, gradient, rate)
        _add_to_own_copy(self.iterations, tf.ones([], self.iterations.dtype))

    def get_config(self) -> dict[str, Any]:
        return {
            "learning_rate": super().get_config()["learning_rate"],
            "betas": list(self.betas),
            "weight_decay": self.matrix_decay,
            "rate_factors": list(self.rate_factors),
        }

    def _new_slots(self, variable: keras.Variable) -> dict[str, keras.Variable]:
        return {name: self.add_variable_from_reference(variable, name) for name in _SLOTS}

    def _step(self, variable: keras.Variable, gradient: tf.Tensor, rate: tf.Tensor) -> None:
        self._adam(variable, *map(self.slots(variable).get, _SLOTS), gradient=gradient, rate=rate)

    def _adam(self, *state: Any, gradient: tf.Tensor, rate: tf.Tensor) -> None:
        """Takes Adam's step. `state` is a variable, its momentum and its velocity."""
        variable, momentum, velocity = (each.value.handle for each in state)
        step = tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable,
            m=momentum,
            v=velocity,
            beta1_power=self.betas[0] ** step,
            beta2_power=self.betas[1] ** step,
            lr=rate,
            beta1=self.betas[0],
            beta2=self.betas[1],
            epsilon=1e-8,
            grad=gradient,
        )


@keras.saving.register_keras_serializable("tfaf")
class Muon(FusedAdam):
    """Takes orthogonal steps for the inner matrices (Jordan et al. 2024), and Adam's for the rest.

    Args:
        learning_rate, betas, weight_decay: As the `train` settings.
        tokens: The source's and the target's tokens. With them, tokens that share character
            n-grams learn from each other.
        dtype: In which steps are made orthogonal. `bfloat16` is faster on a device that has it.

    Example:

        tokens = [each.tokens for each in tokenizers.vocabularies]
        model.compile(tfaf.Muon(0.002, weight_decay=0.1, tokens=tokens))
    """

    def __init__(
        self,
        learning_rate: float = 0.002,
        *args: Any,
        tokens: Iterable[Sequence[str]] = (),
        dtype: str = "float32",
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, *args, **kwargs)
        self._tokens, self._matrix_dtype = tuple(map(tuple, tokens)), dtype
        self._ngrams = [NgramMatrix(each) for each in self._tokens]

    def get_config(self) -> dict[str, Any]:
        own = {"tokens": list(map(list, self._tokens)), "dtype": self._matrix_dtype}
        return super().get_config() | own

    def _ngrams_of(self, variable: keras.Variable) -> NgramMatrix | None:
        if variable.name != "embedding" or not self._ngrams:
            return None
        ngrams = self._ngrams[variable.path.endswith("decoder/embedding")]
        if ngrams.tokens != variable.shape[0]:
            raise ValueError(
                f"{variable.path} has {variable.shape[0]} rows, but Muon was given "
                f"{ngrams.tokens} tokens for it"
            )
        return ngrams if ngrams.ngrams else None

    def _new_slots(self, variable: keras.Variable) -> dict[str, keras.Variable]:
        if _is_inner_matrix(variable):
            return {"momentum": self.add_variable_from_reference(variable, "momentum")}
        slots = super()._new_slots(variable)
        if ngrams := self._ngrams_of(variable):
            shape = ngrams.ngrams, variable.shape[1]
            slots |= {name: self.add_variable(shape, name=name) for name in _NGRAM_SLOTS}
        return slots

    def _step(self, variable: keras.Variable, gradient: tf.Tensor, rate: tf.Tensor) -> None:
        slots = self.slots(variable)
        if _is_inner_matrix(variable):
            momentum = _MUON_MOMENTUM * slots["momentum"] + gradient
            _assign_own_copy(slots["momentum"], momentum)
            step = _orthogonal(gradient + _MUON_MOMENTUM * momentum, self._matrix_dtype)
            _add_to_own_copy(variable, step * (-rate * _MUON_RATE * max(variable.shape) ** 0.5))
            return
        super()._step(variable, gradient, rate)
        if ngrams := self._ngrams_of(variable):
            momentum, velocity, step = (slots[name] for name in _NGRAM_SLOTS)
            shared = ngrams.to_ngrams(gradient)
            _assign_own_copy(step, tf.zeros_like(shared))
            self._adam(step, momentum, velocity, gradient=shared, rate=rate * _NGRAM_RATE)
            _add_to_own_copy(variable, ngrams.to_tokens(tf.convert_to_tensor(step.value)))


def _is_inner_matrix(variable: keras.Variable) -> bool:
    """Tells a layer's kernel from a table of tokens or positions, whose rows are read apart."""
    is_kernel = variable.name.endswith("kernel") and variable.name != "output_kernel"
    return bool(is_kernel and variable.ndim == 2)


def _orthogonal(matrix: tf.Tensor, dtype: str) -> tf.Tensor:
    """Returns a matrix with the same singular vectors, and singular values of about 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return tf.transpose(_orthogonal(tf.transpose(matrix), dtype))
    result = tf.cast(matrix / (tf.norm(matrix) + 1e-9), dtype)
    for linear, cubic, quintic in _POLYNOMIALS:
        gram = tf.matmul(result, result, transpose_b=True)
        result = linear * result + (cubic * gram + quintic * gram @ gram) @ result
    return tf.cast(result, tf.float32)


def _add_to_own_copy(variable: keras.Variable, change: tf.Tensor) -> None:
    """Adds on this replica alone, where `assign_add` would wait for all of them."""
    tf.raw_ops.AssignAddVariableOp(resource=variable.value.handle, value=change)


def _assign_own_copy(variable: keras.Variable, value: tf.Tensor) -> None:
    tf.raw_ops.AssignVariableOp(resource=variable.value.handle, value=value)
