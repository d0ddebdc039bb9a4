"""The devices and hosts that train together."""

import contextlib
import functools
import os
from collections.abc import Iterator

import tensorflow as tf

from tfaf.errors import UserError
from tfaf.machine import cpu_has_bfloat16
from tfaf.training.planning.schedule import UPDATES_IN_A_COMPILE

# How a collective ends when a peer has gone. A lack of memory or disk is this host's own.
_LOST_WORKER = (
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
    tf.errors.FailedPreconditionError,
    tf.errors.InternalError,
    tf.errors.UnavailableError,
    tf.errors.UnknownError,
)


class Cluster:
    """Spans several hosts if `TF_CONFIG` is set, else all of this host's GPUs, else one device."""

    def __init__(self) -> None:
        for gpu in tf.config.list_physical_devices("GPU"):
            with contextlib.suppress(RuntimeError, ValueError):  # The caller has set them up.
                tf.config.experimental.set_memory_growth(gpu, True)
        self._spans_hosts = bool(os.environ.get("TF_CONFIG"))
        self.strategy = _multi_worker_strategy() if self._spans_hosts else _local_strategy()
        self.is_chief = not self._spans_hosts or bool(self.strategy.extended.should_checkpoint)
        self.on_gpu = bool(tf.config.list_logical_devices("GPU"))
        self._gather = tf.function(self._gather_values, autograph=False)

    def __str__(self) -> str:
        count = self.strategy.num_replicas_in_sync
        devices = f"{count} {'GPU' if self.on_gpu else 'CPU'}{'s' * (count > 1)}"
        if self._spans_hosts:
            return f"{devices} across the hosts of TF_CONFIG"
        if not self.on_gpu:
            return "the CPU" if count == 1 else f"{count} CPU devices"
        gpus = tf.config.get_visible_devices("GPU")
        details = tf.config.experimental.get_device_details
        names = [details(gpu).get("device_name", gpu.name) for gpu in gpus]
        return f"{devices} ({', '.join(names)})"

    def uses_xla(self, setting: bool | str, updates: int) -> bool:
        """Tells whether to compile. Under `auto`, a run of few `updates` could not repay it."""
        return (
            self.on_gpu and updates > UPDATES_IN_A_COMPILE if setting == "auto" else bool(setting)
        )

    def has_bfloat16(self) -> bool:
        """Tells whether the devices compute in bfloat16, as NVIDIA's GPUs do from Ampere on."""
        if not self.on_gpu:
            return cpu_has_bfloat16()
        gpus = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
        return all(details.get("compute_capability", (0, 0)) >= (8, 0) for details in gpus)

    def largest(self, value: int) -> int:
        """Returns the largest of all hosts' values. Each host waits here for the others."""
        return int(self._gather(tf.constant(float(value)))) if self._spans_hosts else value

    def wait_for_chief(self) -> None:
        self.largest(0)

    @contextlib.contextmanager
    def reporting_lost_workers(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            if not (self._spans_hosts and isinstance(error, _LOST_WORKER)):
                raise
            raise UserError(
                f"lost another worker ({error.__class__.__name__}); restart the job to resume"
            ) from error

    def _gather_values(self, value: tf.Tensor) -> tf.Tensor:
        def in_own_place() -> tf.Tensor:
            replica = tf.distribute.get_replica_context()
            place = tf.one_hot(replica.replica_id_in_sync_group, replica.num_replicas_in_sync)
            return replica.all_reduce("SUM", value * place)

        values = self.strategy.experimental_local_results(self.strategy.run(in_own_place))
        return tf.reduce_max(values[0])


@functools.cache  # A process joins its cluster once.
def _multi_worker_strategy() -> tf.distribute.Strategy:
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"TF_CONFIG does not describe a cluster ({error}); correct it") from None


@functools.cache  # A second strategy would reuse the keys of the first one's collectives.
def _local_strategy() -> tf.distribute.Strategy:
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) > 1:
        return tf.distribute.MirroredStrategy(devices)
    return tf.distribute.get_strategy()
