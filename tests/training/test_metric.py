"""`evaluation.metric` decides between checkpoints, and the log has both metrics."""

import pytest

import tfaf
from tests.helpers import TINY_TRANSFORMER, log_rows, scalars_of, tiny_config
from tfaf.storage.run import RunDirectory

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("without_examples")]


@pytest.mark.parametrize(("metric", "best_step"), [("bleu", 6), ("chrf", 12)])
def test_it_chooses_the_best_checkpoint(metric, best_step, tmp_path, monkeypatch):
    for name, scores in (("bleu", iter([2.0, 1.0])), ("chrf", iter([14.0, 16.0]))):
        monkeypatch.setattr(f"tfaf.evaluation.bleu.Scorer.{name}", lambda *_, own=scores: next(own))
    config = tiny_config(tmp_path, **TINY_TRANSFORMER, train__epochs=0, evaluation__metric=metric)
    run = RunDirectory(tfaf.train(config, tmp_path / "run").run_dir)
    assert run.checkpoints("pretrain").progress().ranked()[0][0] == best_step
    rows = [row for row in log_rows(run.path) if "dev_loss" in row]
    assert [(row["dev_bleu"], row["dev_chrf"]) for row in rows] == [(2, 14), (1, 16)]
    assert scalars_of(run.tensorboard / "pretrain", "dev/chrf") == {6: 14, 12: 16}
