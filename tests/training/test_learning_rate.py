import pytest

from tfaf.config.training import TrainConfig
from tfaf.training.learning_rate import learning_rate


@pytest.mark.parametrize(
    ("phase", "settings", "expected"),
    [
        ("pretrain", {}, [0.25, 0.5, 1, 0.5]),
        ("pretrain", {"after_warmup": "constant", "main_warmup_steps": 0}, [0.25, 0.5, 1, 1]),
        ("main", {}, [0.125, 0.25, 0.5, 0.25]),
        ("main", {"main_warmup_steps": 0, "main_learning_rate": 0.1}, [0.1] * 4),
    ],
)
def test_warm_up_and_decay(phase, settings, expected):
    train = TrainConfig(learning_rate=1, warmup_steps=4, **settings)
    assert [learning_rate(train, phase, True, 0, step) for step in (0, 1, 3, 15)] == expected
