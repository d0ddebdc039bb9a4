import pytest

from tests.helpers import small_model
from tfaf import AttentionForcingModel, UserError
from tfaf.storage.checkpoints import Progress
from tfaf.training.alarms import Alarms


@pytest.mark.parametrize(
    ("settings", "figures", "warning"),
    [
        ({"guard": False}, {"pass_a_differs": 40}, "running away"),
        ({"guard": False}, {"pass_a_differs": 15}, None),
        ({"method": "vaf"}, {"pass_a_differs": 50}, None),
        ({}, {"pass_a_differs": 0, "guarded": 50}, "the guard has paused pass A"),
        ({}, {"pass_a_differs": 12, "guarded": 0}, None),
    ],
)
def test_a_runaway_share_is_reported_once(settings, figures, warning, caplog):
    objective = AttentionForcingModel(small_model(0), small_model(1), **settings).objective
    alarms = Alarms(Progress(), 12, objective.alarm())
    for _ in range(200):
        alarms.watch_step(1, {"applied": 1, "nll": 900, "tokens": 400, "sentences": 50, **figures})
    assert [warning in message for message in caplog.messages] == [True] * bool(warning)


def test_failures_under_float16_are_blamed_on_it():
    alarms = Alarms(Progress(failures_in_a_row=9), 12, precision="mixed_float16")
    with pytest.raises(UserError, match=r"float16 overflows.*train\.precision=mixed_bfloat16"):
        alarms.watch_step(10, {"applied": 0})
