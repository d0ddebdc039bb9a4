"""Process-wide defaults. The commands set them; the library leaves its host process alone."""

import gc
import importlib
import logging
import os
import shutil
import sys
from pathlib import Path

from absl.logging import converter

from tfaf.machine import usable_cores, usual_lanes

logger = logging.getLogger(__name__)


def set_runtime_defaults() -> None:
    """Sets defaults where the user has set nothing. Call this before importing TensorFlow."""
    # Importing TensorFlow and tracing a step make millions of objects that all stay alive.
    gc.set_threshold(200_000)
    os.environ["KERAS_BACKEND"] = "tensorflow"
    defaults = {
        "TF_CPP_MIN_LOG_LEVEL": "3",  # Nothing less silences the start-up notices.
        # Reuses freed buffers. malloc would return them, and fault every page in again.
        "TF_CPU_ALLOCATOR_USE_BFC": "true",
        # Otherwise the first command takes all of a GPU's memory, and leaves none for a second.
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    }
    if usable_cores() == usual_lanes():  # Each lane has a core to itself. More cores are shared.
        defaults |= {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": str(usual_lanes())}
    for name, value in defaults.items():
        os.environ.setdefault(name, value)


def set_verbosity(level: int) -> None:
    """Sets how much is logged, on absl's scale. Call this before TensorFlow is imported."""
    logging.getLogger("tfaf").setLevel(converter.absl_to_standard(level))
    if level >= converter.ABSL_DEBUG:
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "0"


def import_tensorflow_quietly(names_gpu: bool = True) -> None:
    """Imports TensorFlow, and logs only that a GPU is in use, or is installed but unusable."""
    _import_without_notices()
    import tensorflow as tf

    if gpus := tf.config.get_visible_devices("GPU"):
        if names_gpu:
            details = tf.config.experimental.get_device_details(gpus[0])
            logger.info("Running on a GPU (%s).", details.get("device_name", gpus[0].name))
    elif _has_nvidia_driver() and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        logger.warning(
            "There is an NVIDIA driver, but TensorFlow sees no GPU, so this runs on the CPU. "
            "Set TF_CPP_MIN_LOG_LEVEL=0 to see why. To get the CUDA libraries, run "
            '`pip install ".[cuda]"` in a clone of tfaf. CUDA_VISIBLE_DEVICES=-1 hides this line.'
        )


def _has_nvidia_driver() -> bool:
    return Path("/proc/driver/nvidia/version").exists() or bool(shutil.which("nvidia-smi"))


def _import_without_notices() -> None:
    """Imports TensorFlow with stderr muted, since notices such as oneDNN's ignore its level."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "3" or sys.stderr is None:
        return
    with open(os.dup(2), "wb") as stderr, open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            importlib.import_module("tensorflow")
        finally:
            os.dup2(stderr.fileno(), 2)
