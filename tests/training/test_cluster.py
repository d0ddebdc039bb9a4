"""Without dropout, every way to split a batch gives the weights of one device."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from tests.helpers import (
    STORED,
    TFAF,
    assert_same_arrays,
    latest,
    log_rows,
    run_process,
    tiny_settings,
)
from tests.training import killed_training
from tfaf import load_config, train

pytestmark = pytest.mark.integration

TEACHER = STORED / "words"
TWO_DEVICES = """
import sys, tensorflow as tf
from tfaf.cli.main import main
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
sys.exit(main())
"""


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """Batches of 7, and a last one of a single pair, which leaves one device with nothing."""
    folder = tmp_path_factory.mktemp("alone")
    settings = tiny_settings(
        folder, model__dropout=0, train__batch_size=7, forcing__gamma="auto", forcing__max_share=0.5
    )
    train(settings, folder / "run", TEACHER)
    return settings, folder / "run"


def command(alone, folder):
    return ["train", f"--config={alone[0]}", f"--run_dir={folder}/run", f"--teacher={TEACHER}"]


def assert_same_run(run, expected):
    assert_same_arrays(latest(run).weights().arrays, latest(expected).weights().arrays, 1e-4)
    for row, expected_row in zip(log_rows(run), log_rows(expected), strict=True):
        assert row.pop("phase") == expected_row.pop("phase")
        assert row == pytest.approx(expected_row, rel=1e-3)


def test_accumulation(alone, tmp_path, without_examples):
    train(
        load_config(alone[0], ["train.accumulation_steps=3", "train.lanes=2"]),
        tmp_path / "run",
        TEACHER,
    )
    assert_same_run(tmp_path / "run", alone[1])


def test_steps_on_two_devices_with_xla_float16_and_dropout():
    module = "tests.training.on_two_devices"
    done = run_process([sys.executable, "-m", module], cwd=STORED.parents[2])
    assert done.returncode == 0, done.stderr


def test_a_run_on_two_devices(alone, tmp_path):
    arguments = [*command(alone, tmp_path), "--set=train.lanes=2"]
    done = run_process([sys.executable, "-c", TWO_DEVICES, *arguments])
    assert done.returncode == 0, done.stderr
    assert "Training on 2 CPU devices, without XLA, in float32" in done.stderr
    assert_same_run(tmp_path / "run", alone[1])


def run_workers(launchers, arguments, folder):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (a, b)]}
    with contextlib.ExitStack() as stack:
        workers = []
        for index, launcher in enumerate(launchers):
            task = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            environment = {**os.environ, "TF_CONFIG": task, "no_proxy": "127.0.0.1"}
            log = stack.enter_context((folder / f"worker-{index}.log").open("w"))
            workers.append(
                subprocess.Popen([*launcher, *arguments], env=environment, stdout=log, stderr=log)
            )
            stack.callback(workers[-1].kill)
        return [worker.wait(300) for worker in workers]


def test_two_workers_resume_after_one_is_killed(alone, tmp_path):
    doomed = [sys.executable, killed_training.__file__, "after a step", "10"]
    chief, other = run_workers([TFAF, doomed], command(alone, tmp_path), tmp_path)
    assert (bool(chief), other) == (True, -signal.SIGKILL)
    assert "restart the job" in (tmp_path / "worker-0.log").read_text()
    assert 0 < latest(tmp_path / "run").progress.step < 14

    statuses = run_workers([TFAF, TFAF], command(alone, tmp_path), tmp_path)
    assert statuses == [0, 0], (tmp_path / "worker-0.log").read_text()
    assert "BLEU" not in (tmp_path / "worker-1.log").read_text()
    assert_same_run(tmp_path / "run", alone[1])
