"""Training speed of the paper-sized model, through `tfaf train`."""

import json
import shutil
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.opennmt import OpenNMT
from benchmarks.processes import run
from benchmarks.tables import ratio, spread
from tfaf.config.data import Split

PEER = "OpenNMT-py, teacher forcing"
VARIANTS = {
    "tf": ["train.method=tf"],
    "aaf, live teacher": ["train.method=aaf"],
    "aaf, cached attention": ["train.method=aaf", "forcing.cache_attention=true"],
}


def measure_training(
    folder: Path, data: Split, peer: OpenNMT | None, rounds: int, steps: int, extra: Sequence[str]
) -> str:
    def train(name: str, settings: Sequence[str], *flags: str) -> float:
        files = [f"data.train.source={data.source}", f"data.train.target={data.target}"]
        sets = [f"--set={each}" for each in (*files, "text.min_count=2", *extra, *settings)]
        command = [sys.executable, "-m", "tfaf", "train", "--config=paper", *sets, *flags]
        return run([*command, f"--run_dir={folder / name}"]).peak_gigabytes

    shutil.rmtree(folder, ignore_errors=True)
    train("teacher", ["train.epochs=0", "train.max_steps=1"])  # Its skill does not affect speed.
    names = [*([PEER] if peer else []), *VARIANTS]
    speeds: dict[str, list[float]] = {name: [] for name in names}
    compiling: dict[str, list[float]] = {name: [] for name in names}
    memory = dict.fromkeys(names, 0.0)
    for number in range(1, rounds + 1):
        # The order turns round, so that a machine that drifts favours nobody.
        for name in names if number % 2 else reversed(names):
            if name == PEER and peer:
                speed, gigabytes = peer.training_speed(steps, seed=number)
            else:  # Each round resumes the last, and so takes new batches.
                limits = [f"train.max_steps={number * steps}", f"train.log_steps={steps}"]
                gigabytes = train(
                    name, [*VARIANTS[name], *limits], f"--teacher={folder / 'teacher'}"
                )
                row = json.loads((folder / name / "metrics.jsonl").read_text().splitlines()[-1])
                speed = row["target_tokens_per_second"]
                compiling[name].append(row["compile_seconds"])
            speeds[name].append(speed)
            memory[name] = max(memory[name], gigabytes)
            print(f"round {number}: {name}: {speed:,.0f} tokens/s", file=sys.stderr)
    lines = [
        "| Training | Target tokens a second | Against OpenNMT-py | Compiling | Peak memory |",
        "|---|---:|---:|---:|---:|",
    ]
    for name in names:
        against = ratio(speeds[name], speeds[PEER]) if peer and name != PEER else ""
        seconds = f"{statistics.median(compiling[name]):.0f} s" if compiling[name] else ""
        lines.append(
            f"| {name} | {spread(speeds[name])} | {against} | {seconds} | {memory[name]:.1f} GB |"
        )
    return "\n".join(lines)
