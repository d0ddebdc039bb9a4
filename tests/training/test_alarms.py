import pytest

from tfaf import load_config
from tfaf.storage.progress import Progress
from tfaf.training.alarms import watch_step


@pytest.mark.parametrize(
    ("method", "differs", "warnings"), [("aaf", 40, 1), ("aaf", 15, 0), ("vaf", 50, 0)]
)
def test_a_runaway_share_is_reported_once(method, differs, warnings, caplog):
    config, progress = load_config("demo", {"train.method": method}), Progress()
    for _ in range(200):
        watch_step(progress, {"applied": 1, "sentences": 50, "pass_a_differs": differs}, config)
    assert caplog.text.count("running away") == warnings
