import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import pytest

from tests.serving.servers import wait_until
from tfaf.serving import batching
from tfaf.serving.batching import Batcher, Line


class Held:
    """A batcher with one lane, which is busy until `release`, so that requests pile up."""

    def __init__(self, batch_size):
        self.batches, self._free = [], threading.Event()
        self.batcher, self._clients = Batcher(self._search, batch_size), ThreadPoolExecutor(20)
        self._clients.submit(self.batcher.translate, [Line("first")], lambda: False)
        wait_until(lambda: self.batches)

    def _search(self, texts, escaped, alignments):
        self.batches.append(texts)
        assert self._free.wait(30)
        if "bad" in texts:
            raise ValueError("bad")
        return [(text.upper(), escaped, alignments) for text in texts]

    def send(self, *lines, abandoned=lambda: False):
        before = self.waiting()
        lines = [Line(line) if isinstance(line, str) else line for line in lines]
        answer = self._clients.submit(self.batcher.translate, lines, abandoned)
        wait_until(lambda: self.waiting() > before)
        return answer

    def waiting(self):
        return len(self.batcher._waiting)

    def release(self):
        """Returns the batches that then run."""
        self._free.set()
        self._clients.shutdown()
        self.batcher.close()
        return self.batches[1:]


@pytest.fixture
def held(monkeypatch):
    monkeypatch.setattr(batching, "CONCURRENT_BATCHES", 1)
    return Held(batch_size=4)


def test_lines_of_like_length_and_kind_share_a_batch_and_each_client_gets_its_own(held):
    long = "long " * 20
    lines = ["a", long, Line("b", escaped=True), "c", long + "too", Line("d", alignments=True), "e"]
    answers = [held.send(line) for line in lines]
    assert held.release() == [["a", "c", "e"], [long, long + "too"], ["b"], ["d"]]
    expected = [Line(line) if isinstance(line, str) else line for line in lines]
    assert [a.result() for a in answers] == [
        [(e.text.upper(), e.escaped, e.alignments)] for e in expected
    ]


def test_batches_are_filled_in_the_order_of_arrival(held):
    many = held.send(*"abcdef")
    held.send("z")
    assert held.release() == [list("abcd"), list("efz")]
    assert "".join(text for text, *_ in many.result()) == "ABCDEF"


def test_a_line_that_fails_does_not_fail_the_others_in_its_batch(held):
    good, bad = held.send("good"), held.send("bad")
    assert held.release()[0] == ["good", "bad"]
    assert good.result() == [("GOOD", False, False)]
    assert isinstance(bad.exception(), ValueError)


def test_the_lines_of_a_client_that_has_gone_are_not_translated(held, monkeypatch):
    monkeypatch.setattr(batching, "PATIENCE_SECONDS", 0.01)
    gone = threading.Event()
    _, answer = held.send("stays"), held.send("goes", "too", abandoned=gone.is_set)
    gone.set()
    with pytest.raises(CancelledError):
        answer.result()
    assert held.release() == [["stays"]]
