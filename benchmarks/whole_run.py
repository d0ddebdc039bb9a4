"""Times one whole default run, with its compiling, its validations and its saving."""

import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.processes import run
from benchmarks.tables import header, row
from tfaf.storage.metrics_log import MetricsLog
from tfaf.storage.run import RunDirectory

_ACTIVITIES = ("compile", "validation", "save")


def measure_whole_run(config: str, folder: Path, settings: Sequence[str]) -> Iterator[str]:
    shutil.rmtree(folder, ignore_errors=True)
    flags = [f"--config={config}", f"--run_dir={folder}", *(f"--set={each}" for each in settings)]
    start = time.perf_counter()
    run([sys.executable, "-m", "tfaf", "train", *flags])
    seconds, rows = (
        time.perf_counter() - start,
        MetricsLog(RunDirectory(folder).metrics_path).rows(),
    )
    parts = [sum(each.get(f"{name}_seconds", 0) for each in rows) for name in _ACTIVITIES]
    yield header("Run", "Seconds in all", "Compiling", "Validating", "Saving")
    yield row(config, *(f"{each:.0f}" for each in (seconds, *parts)))
