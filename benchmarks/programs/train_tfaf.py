"""Trains as `tfaf train` does, without its log, validation and checkpoints.

Arguments: RUN_DIR STEPS PRESET [KEY=VALUE...]
"""

import itertools
import sys
import time
from collections.abc import Iterator

import tensorflow as tf

from benchmarks.programs.operations import operation_shares
from benchmarks.programs.requests import serve
from tfaf.config import load_config
from tfaf.models.weights import named_variables, read_variables
from tfaf.storage.checkpoints import Weights
from tfaf.training.cluster import Cluster
from tfaf.training.planning.inputs import Inputs
from tfaf.training.planning.plan import plan_run
from tfaf.training.planning.preparing import prepare_run
from tfaf.training.trainer import Trainer

PROFILED_STEPS = 2


def main(run_dir: str, steps: str, preset: str, *settings: str) -> None:
    # The forcing methods are timed without the guidance of the presets, as the control is.
    plan = plan_run(run_dir, load_config(preset, ["train.guided_alignment=0", *settings]))
    cluster = Cluster()
    plan = plan.on_device(cluster.has_bfloat16(), cluster.on_gpu)
    inputs = Inputs.check(plan)
    with plan.run.writing():
        prepare_run(inputs)
    trainer = Trainer(plan.phases.main, inputs.load(), cluster, None)
    teacher = trainer.model.teacher  # It is untrained, which takes as long.
    weights = None
    if teacher:
        weights = Weights(teacher.architecture, read_variables(named_variables(teacher)))
    trainer.prepare(weights)
    del weights
    stream: Iterator[dict[str, tf.Tensor]] = itertools.chain.from_iterable(
        trainer.batches(trainer.batcher.epoch(epoch)) for epoch in itertools.count()
    )

    compiling: list[float] = []  # Seconds for each batch, which are 0 for a shape that it knows.

    def tokens_per_second(count: int) -> float:
        start, unread = time.perf_counter(), []
        for batch in itertools.islice(stream, count):
            before = time.perf_counter()
            trainer.compile_for(batch)
            compiling.append(time.perf_counter() - before)
            start += compiling[-1]
            unread.append(trainer.step(batch, len(compiling)))
        tokens = sum(float(read()["tokens"]) for read in unread)
        return tokens / (time.perf_counter() - start)

    tokens_per_second(1)
    serve(
        rate=lambda: tokens_per_second(int(steps)),
        compiling=lambda: sum(compiling),
        profile=lambda: operation_shares(lambda: tokens_per_second(PROFILED_STEPS)),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
