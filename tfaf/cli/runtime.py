"""Process-wide defaults. The commands set them; the library leaves its host process alone."""

import gc
import importlib
import os
import sys


def set_runtime_defaults() -> None:
    """Call this before TensorFlow is imported. What the user has set wins."""
    # Importing TensorFlow and tracing a step make millions of objects that all stay alive.
    gc.set_threshold(200_000)
    os.environ["KERAS_BACKEND"] = "tensorflow"
    defaults = {
        "TF_CPP_MIN_LOG_LEVEL": "3",  # Nothing less silences the start-up notices.
        # Keeps freed buffers, where malloc returns them and faults every page in again.
        "TF_CPU_ALLOCATOR_USE_BFC": "true",
    }
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if cores == 2:  # Training and search run two lanes at a time, so each has a core to itself.
        defaults |= {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "2"}
    for name, value in defaults.items():
        os.environ.setdefault(name, value)


def import_tensorflow_quietly() -> None:
    """Some notices, such as oneDNN's, are written before TensorFlow reads its log level."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "3" or sys.stderr is None:
        return
    with open(os.dup(2), "wb") as stderr, open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            importlib.import_module("tensorflow")
        finally:
            os.dup2(stderr.fileno(), 2)
