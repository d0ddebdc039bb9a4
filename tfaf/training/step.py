"""The traced training step of a model on all devices, which XLA compiles once in a process."""

import collections
import functools
import logging
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfaf.data.pipeline import Tensors
from tfaf.errors import UserError
from tfaf.machine import usable_cores
from tfaf.models import AttentionForcingModel
from tfaf.models.base import TOTAL
from tfaf.models.batches import read_batch, split_rows
from tfaf.models.objectives.records import Totals
from tfaf.models.optimizers import FusedAdam
from tfaf.models.weights import named_variables

logger = logging.getLogger(__name__)

ReadTotals = Callable[[], dict[str, np.ndarray]]  # Waits for a step, and gives its batch's totals.

_MOST_KEPT = 6  # Each kept step holds its model's weights and optimizer state on the device.
_kept: collections.OrderedDict[Hashable, "Step"] = collections.OrderedDict()


class Step:
    """Runs a compiled `model`'s `train_step` on batches of the given `specs`."""

    def __init__(
        self,
        model: AttentionForcingModel,
        optimizer: FusedAdam,
        strategy: tf.distribute.Strategy,
        specs: Mapping[str, tf.TensorSpec],
    ) -> None:
        self.model, self.optimizer, self._strategy = model, optimizer, strategy
        self._update = tf.function(self._update_everywhere, [specs], autograph=False)
        self._total_shapes: dict[str, list[int]] = {}
        self._compiled: set[object] = set()

    def __call__(self, batch: Tensors) -> ReadTotals:
        """Starts an update. A GPU goes on with it until the result is called."""
        return functools.partial(self._unpacked, self._update(batch))

    def shared(self, key: Hashable) -> "Step":
        """Returns the process's step for `key`, which takes over this one's weights and seed.

        `key` must hold all that shapes the graph. Seed, rate, k and gamma are variables.
        """
        seed, step = self.model.seed, _kept.setdefault(key, self)
        _kept.move_to_end(key)
        if len(_kept) > _MOST_KEPT:
            _kept.popitem(last=False)
        if step is self:
            with self._strategy.scope():
                self.model.seed = tf.Variable(seed, trainable=False, dtype=tf.int64)
            return self
        own = self.variables()
        for name, variable in step.variables().items():
            variable.assign(own[name].numpy())
        step.optimizer.learning_rate.assign(self.optimizer.learning_rate.numpy())
        step.model.seed.assign(seed)
        step.model.k, step.model.gamma = self.model.k, self.model.gamma
        return step

    def compile(self, shapes: Sequence[Mapping[str, Sequence[int]]]) -> bool:
        """Compiles the step for the new ones of these batches' `shapes`, and tells whether it did.

        It steps on padding alone, which changes nothing, so that compiling is timed apart.
        """
        keys = [str(each) if self.model.xla else None for each in shapes]
        new = {
            key: each for key, each in zip(keys, shapes, strict=True) if key not in self._compiled
        }
        # A step of the user's own might count that batch, or move the weights all the same.
        if not new or type(self.model).train_step is not AttentionForcingModel.train_step:
            return False
        self._compiled.update(new)
        several = f" for {len(new)} shapes of batch" if len(new) > 1 else ""
        logger.info("Compiling the training step%s.", several)
        (specs,) = self._update.input_signature
        batches = [{n: tf.zeros(each[n], specs[n].dtype) for n in specs} for each in new.values()]
        self._update.get_concrete_function()
        if len(batches) == 1 or self._strategy.num_replicas_in_sync > 1:  # Replicas keep in step.
            collections.deque(map(self, batches), 0)
            return True
        with ThreadPoolExecutor(usable_cores()) as pool:
            collections.deque(pool.map(self, batches), 0)
        return True

    def variables(self) -> dict[str, keras.Variable]:
        """Returns all that a checkpoint holds, by name."""
        variables = named_variables(self.model)
        names = {id(variable): name for name, variable in variables.items()}
        for owner in self.model.trainable_variables:
            for slot, variable in self.optimizer.slots(owner).items():
                variables[f"adam/{slot}/{names[id(owner)]}"] = variable
        variables["adam/iterations"] = self.optimizer.iterations
        if self.model.optimizer is not self.optimizer:
            for name in ("dynamic_scale", "step_counter"):
                variables[f"loss_scale/{name}"] = getattr(self.model.optimizer, name)
        if adversary := self.model.adversary():
            for place, variable in enumerate(adversary.optimizer.variables):
                variables[f"adversary_optimizer/{place}"] = variable
        return variables

    def _unpacked(self, vector: tf.Tensor) -> dict[str, np.ndarray]:
        packed, totals = vector.numpy(), {}
        for name, shape in self._total_shapes.items():
            values, packed = np.split(packed, [int(np.prod(shape))])
            totals[name] = values.reshape(shape)
        return totals

    def _update_everywhere(self, batch: Tensors) -> tf.Tensor:
        """Steps all replicas, and returns the totals as one vector, as each GPU copy is a wait."""

        def step_on_own_rows(batch: Tensors) -> Totals:
            replica = tf.distribute.get_replica_context()
            count, number = replica.num_replicas_in_sync, replica.replica_id_in_sync_group
            share = {name: split_rows(each, count)[number] for name, each in batch.items()}
            return _totals_of_step(self.model, batch, self.model.train_step(share))

        # They are sums over all replicas, so any replica's will do.
        totals: Totals = self._strategy.experimental_local_results(
            self._strategy.run(step_on_own_rows, (batch,))
        )[0]
        self._total_shapes = {name: total.shape.as_list() for name, total in totals.items()}
        return tf.concat([tf.reshape(total, [-1]) for total in totals.values()], axis=0)


def _totals_of_step(model: AttentionForcingModel, batch: Tensors, logs: Any) -> Totals:
    """Returns the sums for the log, with whatever else an overriding `train_step` has returned.

    `batch` is that of all replicas, and `logs` is what `train_step` returned on this one.
    """
    if not isinstance(logs, Mapping) or "loss" not in logs:
        raise UserError("train_step must return a dictionary of metrics that has the key loss")
    totals = {name.removeprefix(TOTAL): logs[name] for name in logs if name.startswith(TOTAL)}
    built_in = {metric.name for metric in model.metrics} if totals else ()
    own_names = [name for name in logs if name not in built_in and not name.startswith(TOTAL)]
    own = {name: tf.cast(logs[name], tf.float32) for name in own_names}
    means = tf.distribute.get_replica_context().all_reduce("MEAN", own) if own else {}
    if not totals:
        weights = read_batch(batch).token_weights
        totals = {
            "tokens": tf.reduce_sum(weights),
            "sentences": tf.reduce_sum(weights[:, 0]),
            "applied": tf.cast(tf.math.is_finite(means["loss"]), tf.float32),
            "gradient_norm": means.pop("gradient_norm", tf.constant(0.0)),
        }
        means.setdefault("nll", means["loss"])
    return {name: mean * totals["tokens"] for name, mean in means.items()} | totals
