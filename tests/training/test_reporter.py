import logging
from types import SimpleNamespace

import pytest

from tfaf import load_config
from tfaf.storage.checkpoints import Progress
from tfaf.storage.run import RunDirectory
from tfaf.training import reporter
from tfaf.training.reporter import Length, Reporter


@pytest.mark.parametrize(
    ("length", "expected"),
    [
        (Length(1000), "pretrain step 41/1000, 15:59 left"),
        (Length(40), "pretrain step 41/41, 00:00 left"),
        (
            Length(1000, is_guess=True),
            "pretrain goes on until the dev scores stop improving, "
            "which may take roughly 20 minutes.",
        ),
    ],
)
def test_compiling_does_not_count_in_the_time_left(length, expected, tmp_path, monkeypatch, caplog):
    """Each step takes a second, and XLA takes a minute for each of four shapes."""
    now, progress = 0.0, Progress()
    monkeypatch.setattr(reporter, "time", SimpleNamespace(monotonic=lambda: now))
    method = SimpleNamespace(name="tf")
    phase = SimpleNamespace(
        name="pretrain", title="pretrain", method=method, config=load_config("demo")
    )
    own = Reporter(RunDirectory(tmp_path), SimpleNamespace(phase=phase), progress, length)
    with caplog.at_level(logging.INFO, "tfaf"):
        for progress.step in range(1, 71):
            compiled = progress.step in (1, 4, 10, 45)
            now += 1 + 60 * compiled
            own.stepped(compiled)
    own.close()
    assert [line for line in caplog.messages if "left" in line or "roughly" in line] == [expected]
