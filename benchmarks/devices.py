"""Names the device that TensorFlow uses, which another process asks, to leave its memory free."""

import functools
import platform
import re
import sys
from pathlib import Path

from benchmarks.processes import run
from tfaf.machine import usable_cores

_ASK_TENSORFLOW = """
import tensorflow as tf
for gpu in tf.config.get_visible_devices("GPU"):
    print("GPU:", tf.config.experimental.get_device_details(gpu).get("device_name", gpu.name))
"""


@functools.cache
def gpu_name() -> str | None:
    names = re.findall(r"(?m)^GPU: (.*)", run([sys.executable, "-c", _ASK_TENSORFLOW]).output)
    return next(iter(names), None)


def describe_device() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text("utf-8"))
    return gpu_name() or f"{usable_cores()} cores of {next(iter(names), platform.machine())}"
