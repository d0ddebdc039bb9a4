import threading

import pytest

import tfaf
from tests.helpers import assert_same_arrays, latest, log_rows, tiny_settings
from tfaf.storage.checkpoints import Checkpoints
from tfaf.training import loop
from tfaf.training.background import Background
from tfaf.training.step import Step


def test_jobs_run_in_their_order_while_the_caller_goes_on():
    background, gate, done = Background(overlaps=True), threading.Event(), []
    background.run(lambda: done.append(gate.wait(30)))
    background.run(done.append, "second")
    assert not done
    gate.set()
    background.wait()
    assert done == [True, "second"]


def test_no_job_follows_one_that_failed_and_its_error_reaches_the_caller():
    background, done = Background(overlaps=True), []
    background.run(lambda: 1 / 0)
    background.run(done.append, "second")
    with pytest.raises(ZeroDivisionError):
        background.wait()
    assert not done


@pytest.mark.integration
def test_a_run_that_writes_beside_its_steps_stores_the_same(tmp_path, monkeypatch):
    settings = tiny_settings(tmp_path, train__method="tf", train__pretrain_epochs=0)
    tfaf.train(settings, tmp_path / "waiting")
    threads, events = set(), []
    save, start, read = Checkpoints.save, Step.__call__, Step._unpacked

    def noting_the_thread(*arguments):
        threads.add(threading.current_thread())
        save(*arguments)

    monkeypatch.setattr(loop, "Background", lambda overlaps: Background(True))
    monkeypatch.setattr(Checkpoints, "save", noting_the_thread)
    monkeypatch.setattr(Step, "__call__", lambda *given: events.append("s") or start(*given))
    monkeypatch.setattr(Step, "_unpacked", lambda *given: events.append("r") or read(*given))
    tfaf.train(settings, tmp_path / "beside")

    assert threads
    assert threading.current_thread() not in threads
    assert "rssr" in "".join(events).replace("rr", "r")  # A step starts before the last is read.
    assert_same_arrays(latest(tmp_path / "beside").arrays, latest(tmp_path / "waiting").arrays)
    assert log_rows(tmp_path / "beside") == log_rows(tmp_path / "waiting")
    for run in ("beside", "waiting"):
        states = (tmp_path / run).rglob("state-*.npz")
        assert [each.name for each in states] == ["state-00000012.npz"]
