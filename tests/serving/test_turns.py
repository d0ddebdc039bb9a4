"""How long requests share the engine with each other and with short ones."""

import contextlib
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import pytest

from tests.helpers import DATA, DEV_SOURCES
from tests.serving.servers import wait_until
from tfaf import Translator
from tfaf.serving import batching, turns
from tfaf.serving.batching import SHORT_CHARACTERS, Batcher, Line
from tfaf.serving.turns import on_all_cores, search_in_turns
from tfaf.translation.engines import ctranslate2_engine


class Stepped:
    """Two lanes, and a search whose long requests take three turns that each wait for `step`."""

    def __init__(self):
        self.begun, self._steps = [], threading.Semaphore(0)
        self.batcher, self.clients = Batcher(self._search, 64), ThreadPoolExecutor(8)
        self.lanes = self.batcher._turns._lanes

    def _search(self, texts, escaped, alignments, turn=None):
        for _ in range(3 if turn else 0):
            with turn():
                self.begun.append(texts[0][0])
                assert self._steps.acquire(timeout=30)
        return texts

    def asking(self):
        return self.lanes._running + len(self.lanes._queue)

    def send_long(self, letter, abandoned=lambda: False):
        before, line = self.asking(), Line(letter * (SHORT_CHARACTERS + 1))
        answer = self.clients.submit(self.batcher.translate, [line], abandoned)
        wait_until(lambda: self.asking() > before)
        return answer

    def send_short(self):
        assert self.batcher.translate([Line("short")], lambda: False) == ["short"]

    def step(self, turns_begun, asking):
        self._steps.release()
        wait_until(lambda: (len(self.begun), self.asking()) == (turns_begun, asking))

    def finish(self):
        self._steps.release(100)
        self.clients.shutdown()
        self.batcher.close()


@pytest.fixture
def stepped(monkeypatch):
    monkeypatch.setattr(batching, "CONCURRENT_BATCHES", 2)
    monkeypatch.setattr(turns, "_COURTESY_SECONDS", 1000)
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 0.01)
    yield (server := Stepped())
    server.finish()


def test_long_requests_use_every_lane_until_a_short_one_passes_them(stepped):
    for letter in "abc":
        stepped.send_long(letter)
    wait_until(lambda: sorted(stepped.begun) == ["a", "b"])
    stepped.send_short()
    stepped._steps.release()
    wait_until(lambda: len(stepped.lanes._queue) == 2)
    assert (len(stepped.begun), stepped.lanes._running) == (2, 1)


def test_long_requests_alternate(stepped):
    stepped.send_short()
    for letter in "ab":
        stepped.send_long(letter)
    for count in range(2, 6):
        stepped.step(count, asking=2)
    assert "".join(stepped.begun) == "ababa"


def test_a_client_that_has_gone_gets_no_more_turns(stepped):
    stepped.send_short()
    gone = threading.Event()
    stays, goes = stepped.send_long("a"), stepped.send_long("b", gone.is_set)
    gone.set()
    with pytest.raises(CancelledError):
        goes.result()
    stepped.finish()
    assert stays.result() and "".join(stepped.begun) == "aaa"


def test_a_short_request_takes_all_cores_only_while_no_long_one_is_at_work(stepped):
    def send_short():
        return stepped.batcher.translate([Line("short")], lambda: False)

    stepped.batcher._on_all_cores = lambda texts, **_: [text.upper() for text in texts]
    assert send_short() == ["SHORT"]
    long = stepped.send_long("a")
    assert send_short() == ["short"]
    stepped._steps.release(3)
    wait_until(lambda: not stepped.batcher._running)
    assert long.result(30) and send_short() == ["SHORT"]


def test_an_export_translates_alike_on_all_cores(translators, monkeypatch):
    monkeypatch.setattr(ctranslate2_engine, "CONCURRENT_BATCHES", 2)
    monkeypatch.setattr(ctranslate2_engine, "_LANE_THREADS", 1)
    translator = Translator.load(DATA / "format-2/ctranslate2")
    twin = on_all_cores(translator)
    assert (translator.engine._model.num_translators, twin.engine._model.num_translators) == (
        3,
        1,
    )
    assert twin.translate(DEV_SOURCES[:8]) == translator.translate(DEV_SOURCES[:8])
    assert on_all_cores(translators["words"]) is None


def test_one_long_request_at_a_time_reads_its_text():
    shared = turns.Turns(2)

    def second_request():
        with shared.of_request(lambda: False):
            return "read"

    with ThreadPoolExecutor() as clients, shared.of_request(lambda: False) as turn:
        second = clients.submit(second_request)
        wait_until(lambda: shared._reader._queue)
        assert not second.done()
        with turn():
            assert second.result(30) == "read"


@pytest.mark.parametrize("beam_size", [1, 2])
def test_one_long_line_takes_many_turns_and_is_translated_as_without_them(beam_size, monkeypatch):
    monkeypatch.setattr(turns, "TURN_TOKENS", 100)
    translator, taken = Translator.load(DATA / "format-2/ctranslate2"), []
    line = f"<b>{' '.join(DEV_SOURCES[:30])}</b>"

    def turn():
        taken.append(None)
        return contextlib.nullcontext()

    options = {"beam_size": beam_size, "repair": False}  # Repairs would take turns of their own.
    shared, alone = (
        next(iter(search_in_turns(translator, [line], each, **options))).hypotheses[0]
        for each in (turn, None)
    )
    assert shared.text == alone.text
    tokens = translator.vocabularies.source.encode(DEV_SOURCES[:30]).lengths.sum()
    assert len(taken) >= tokens * beam_size / 100 > 2
