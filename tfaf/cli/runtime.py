"""Process-wide defaults. The commands set them; the library leaves its host process alone."""

import gc
import os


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
