"""Trains, and kills itself with SIGKILL at the given call of a step or of a file operation."""

import itertools
import os
import signal
import sys
from pathlib import Path

import numpy as np
from tqdm import tqdm

from tfaf.cli.main import main
from tfaf.storage.metrics_log import MetricsLog
from tfaf.training.planning import translations
from tfaf.training.trainer import Trainer
from tfaf.training.validation import Validator

CHUNK = 16
MOMENTS = {
    "after a chunk": (tqdm, "update"),
    "after a step": (Trainer, "step"),
    "after a log row": (MetricsLog, "append"),
    "halfway through a checkpoint": (np, "savez"),
    "after a rename": (Path, "replace"),
    "after a removal": (Path, "unlink"),
}

if __name__ == "__main__":
    Validator._examples = lambda *_: []  # As the fixture `without_examples` does.
    translations.CHUNK = CHUNK
    owner, name = MOMENTS[sys.argv[1]]
    original, calls = getattr(owner, name), itertools.count(1)

    def then_die(*arguments, **options):
        result = original(*arguments, **options)
        if next(calls) == int(sys.argv[2]):
            if name == "savez":
                arguments[0].truncate(arguments[0].tell() // 2)
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(owner, name, then_die)
    sys.exit(main(sys.argv[3:]))
