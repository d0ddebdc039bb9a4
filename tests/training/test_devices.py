"""What is said about devices. Every GPU here is a stand-in."""

import os
from types import SimpleNamespace

import pytest
import tensorflow as tf

from tfaf import UserError
from tfaf.cli import runtime
from tfaf.storage.exports import ctranslate2_device
from tfaf.training.cluster import Cluster


@pytest.fixture
def machine(monkeypatch, caplog):
    def set_up(gpus, has_driver):
        devices = [SimpleNamespace(name=f"GPU:{index}") for index in range(gpus)]
        monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: devices)
        details = {"device_name": "Stand-in"}
        monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda _: details)
        monkeypatch.setattr(runtime, "_has_nvidia_driver", lambda: has_driver)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        caplog.set_level("INFO")

    return set_up


@pytest.mark.parametrize(
    ("gpus", "has_driver", "said"),
    [(0, False, None), (1, True, "Running on a GPU (Stand-in)"), (0, True, "[cuda]")],
)
def test_a_command_speaks_only_of_a_gpu(gpus, has_driver, said, machine, caplog):
    machine(gpus, has_driver)
    runtime.import_tensorflow_quietly()
    assert said in caplog.text if said else not caplog.text


def test_a_gpu_that_the_user_hid_is_not_missed(machine, monkeypatch, caplog):
    machine(0, True)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    runtime.import_tensorflow_quietly()
    assert not caplog.text


def test_training_names_its_gpus(machine):
    cluster = Cluster()
    machine(2, True)
    cluster.on_gpu, cluster.strategy = True, SimpleNamespace(num_replicas_in_sync=2)
    assert str(cluster) == "2 GPUs (Stand-in, Stand-in)"


@pytest.mark.parametrize(("own", "expected"), [(None, "true"), ("false", "false")])
def test_gpu_memory_grows_unless_the_user_says_otherwise(own, expected, monkeypatch):
    name = "TF_FORCE_GPU_ALLOW_GROWTH"
    monkeypatch.setenv(name, own) if own else monkeypatch.delenv(name)
    runtime.set_runtime_defaults()
    assert os.environ[name] == expected


@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (tf.errors.ResourceExhaustedError, tf.errors.ResourceExhaustedError),
        (tf.errors.InvalidArgumentError, tf.errors.InvalidArgumentError),
        (tf.errors.UnavailableError, UserError),
    ],
)
def test_only_a_lost_worker_is_called_one(error, raised):
    cluster = Cluster()
    cluster._spans_hosts = True
    with pytest.raises(raised), cluster.reporting_lost_workers():
        raise error(None, None, "failed")


def test_ctranslate2_takes_a_gpu_only_with_its_library(monkeypatch, tmp_path, caplog):
    library = tmp_path / "nvidia/cublas/lib/libcublas.so.12"

    def load(name, mode):
        if name != str(library):
            raise OSError(name)

    monkeypatch.setattr("ctranslate2.get_cuda_device_count", lambda: 1)
    monkeypatch.setattr("ctypes.CDLL", load)
    monkeypatch.syspath_prepend(tmp_path)
    assert ctranslate2_device("auto") == "cpu"
    assert "It runs on the CPU" in caplog.text
    with pytest.raises(UserError, match="cuBLAS"):
        ctranslate2_device("cuda")
    library.parent.mkdir(parents=True)
    library.touch()
    assert [ctranslate2_device(each) for each in ("auto", "cpu")] == ["cuda", "cpu"]
