import pytest

from tests.helpers import tiny_config
from tfaf import train

STATEFUL = {
    "forcing__gamma": "auto",
    "forcing__max_share": 0.5,
    "train__decay": 0.5,
    "train__lanes": 2,
}


@pytest.fixture(scope="session")
def whole(tmp_path_factory):
    """An uninterrupted run of both phases, and its settings."""
    folder = tmp_path_factory.mktemp("whole")
    config = tiny_config(folder, **STATEFUL)
    return config, train(config, folder / "run").run_dir


@pytest.fixture
def without_examples(monkeypatch):
    """TensorBoard's examples take seconds to trace and draw, and change no weight or log row."""
    monkeypatch.setattr("tfaf.training.validation.Validator._examples", lambda *_: [])


@pytest.fixture
def without_validation(monkeypatch):
    monkeypatch.setattr("tfaf.training.validation.Validator.validate", lambda *_: (None, []))
