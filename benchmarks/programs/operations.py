"""Where a piece of work spends its time, by TensorFlow operation."""

import collections
import tempfile
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf
from tensorflow.tsl.profiler.protobuf import xplane_pb2

# These only wait for the operations that they hold.
_CONTAINERS = {"While", "StatelessWhile", "If", "StatelessIf", "IteratorGetNext"}


def operation_shares(work: Callable[[], object]) -> collections.Counter[str]:
    """Each type's share of the time that all of them take on the CPU."""
    space = xplane_pb2.XSpace()
    with tempfile.TemporaryDirectory() as folder:
        options = tf.profiler.experimental.ProfilerOptions(host_tracer_level=3)
        with tf.profiler.experimental.Profile(folder, options):
            work()
        space.ParseFromString(next(Path(folder).rglob("*.xplane.pb")).read_bytes())
    times: collections.Counter[str] = collections.Counter()
    for plane in space.planes:
        for line in plane.lines:
            for event in line.events:
                # An operation's event is named `name:Type`.
                name, _, kind = plane.event_metadata[event.metadata_id].name.rpartition(":")
                if name and ":" not in name and kind.strip("_").isalnum():
                    times[kind] += 0 if kind in _CONTAINERS else event.duration_ps
    return collections.Counter({kind: time / times.total() for kind, time in times.items()})
