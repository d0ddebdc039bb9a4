import pytest


@pytest.fixture
def without_training(monkeypatch):
    """A run is checked and prepared, and the phases that it would train are listed."""
    phases = []
    monkeypatch.setattr("tfaf.training.run._train_phase", lambda _, p, *__: phases.append(p.name))
    return phases


@pytest.fixture
def contents():
    def read(folder):
        files = [path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"]
        return {path: path.read_bytes() for path in files}

    return read
