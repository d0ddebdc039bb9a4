"""What this machine's processor offers."""

import os
from pathlib import Path

# Each lane holds a copy of the gradient, and more lanes would leave each too few sentences.
MAX_LANES = 4


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usual_lanes() -> int:
    """Returns how many parts of a batch, or batches of a search, run side by side."""
    return min(usable_cores(), MAX_LANES)


def cpu_has_bfloat16(features: Path = Path("/proc/cpuinfo")) -> bool:
    """Tells whether the processor has bfloat16 instructions, which only Linux lists."""
    listed = features.read_text("utf-8").split() if features.is_file() else []
    return "avx512_bf16" in listed or "amx_bf16" in listed
