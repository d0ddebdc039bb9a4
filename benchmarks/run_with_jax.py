"""Checks and times a step from `bin/benchmark --stablehlo=FOLDER`. It needs only JAX.

Usage: python run_with_jax.py FOLDER
"""

import json
import statistics
import sys
import time
from pathlib import Path

import jax
import numpy as np
from jax.extend import backend

REPEATS = 20


def main(folder: Path) -> None:
    jax.config.update("jax_enable_x64", True)  # Adam counts its steps in 64 bits.
    expected = json.loads((folder / "expected.json").read_text())
    device = jax.devices()[0]
    options = backend.get_compile_options(num_replicas=1, num_partitions=1)
    program = device.client.compile_and_load((folder / "step.mlir").read_text(), [device], options)
    with np.load(folder / "arguments.npz") as stored:
        arrays = [stored[f"arr_{index}"] for index in range(len(stored))]

    seconds = []
    for _ in range(REPEATS + 1):
        # The step may update its weights in place, so each call gets a copy of its own.
        arguments = jax.block_until_ready([jax.device_put(a.copy(), device) for a in arrays])
        start = time.perf_counter()
        outputs = jax.block_until_ready(program.execute(arguments))
        seconds.append(time.perf_counter() - start)
    loss, typical = float(outputs[0]), statistics.median(seconds[1:])
    print(f"{device.device_kind}: loss {loss:.4f}, and TensorFlow's was {expected['loss']:.4f}")
    print(f"{1000 * typical:.1f} ms a step, {expected['tokens'] / typical:,.0f} target tokens/s")
    if not np.isclose(loss, expected["loss"], rtol=1e-3):
        sys.exit("The losses differ.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
