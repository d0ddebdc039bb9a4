"""Real sockets, a real client, a real browser and the command."""

import functools
import http.client
import json
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from libretranslatepy import LibreTranslateAPI

from tests.helpers import DATA, DEV_SOURCES, write_lines
from tests.serving.servers import ask, running, wait_until
from tfaf import Translator
from tfaf.serving.batching import Batcher
from tfaf.translation.engines.results import DetailedHypothesis, LineResult

pytestmark = pytest.mark.integration

EXPORT = DATA / "format-2" / "ctranslate2"
WITHOUT_TENSORFLOW = (
    "import sys; sys.modules['tensorflow'] = None; from tfaf.cli.main import main; sys.exit(main())"
)


@pytest.fixture
def gate(monkeypatch):
    """A search that echoes its lines once it is opened, and a list of the admitted requests."""
    opened, admitted, translate = threading.Event(), [], Batcher.translate

    def search(texts, **_):
        assert opened.wait(60)
        return [LineResult([DetailedHypothesis(text, 0.0, (3,))]) for text in texts]

    def counted(batcher, lines, abandoned):
        admitted.append(abandoned)
        return translate(batcher, lines, abandoned)

    monkeypatch.setattr(Batcher, "translate", counted)
    yield search, opened, admitted
    opened.set()


def refuses_connections(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) != 0


def test_an_overload_is_refused_and_a_stop_finishes_what_was_admitted(gate):
    search, opened, admitted = gate
    with running(search, max_requests=3) as server, ThreadPoolExecutor() as clients:
        send = functools.partial(ask, f"{server.url}/translate")
        answers = [clients.submit(send, q=text) for text in "abc"]
        wait_until(lambda: len(admitted) == 3)
        status, answer = send(q="d")
        assert (status, "already has 3 requests" in answer["error"]) == (429, True)
        idle = http.client.HTTPConnection(*server.address)
        idle.request("GET", "/health")
        assert idle.getresponse().read() == b'{"status":"ok"}\n'

        server.stop.set()
        wait_until(lambda: refuses_connections(server.address))
        assert idle.sock.recv(1) == b""
        assert not any(answer.done() for answer in answers)
        opened.set()
        assert [a.result() for a in answers] == [(200, {"translatedText": text}) for text in "abc"]
    assert not server.thread.is_alive()


def test_a_huge_body_is_refused_unread_and_a_client_that_leaves_frees_its_place(gate):
    search, opened, admitted = gate
    with running(search, max_requests=1) as server:
        huge, leaving = (http.client.HTTPConnection(*server.address) for _ in range(2))
        huge.request("POST", "/translate", headers={"Content-Length": str(10**9)})
        refusal = huge.getresponse()
        assert (refusal.status, refusal.headers["Content-Type"]) == (413, "application/json")
        assert "the limit is 2,000 characters" in json.load(refusal)["error"]
        leaving.request("POST", "/translate?q=a&source=en&target=fr")
        wait_until(lambda: admitted)
        assert ask(f"{server.url}/translate", q=" ")[0] == 429
        leaving.close()
        wait_until(lambda: ask(f"{server.url}/translate", q=" ")[0] == 200)
        opened.set()


def test_the_command_serves_libretranslatepy_from_an_export_without_tensorflow(tmp_path):
    glossary = write_lines(tmp_path / "terms.tsv", ["cat\tminou"])
    flags = ["--port=0", "--source_language=en", "--target_language=fr", f"--glossary={glossary}"]
    command = [sys.executable, "-c", WITHOUT_TENSORFLOW, "serve", f"--model={EXPORT}", *flags]
    lines = [*DEV_SOURCES[:14], "The cat finds me. The <b>dog</b> finds {name}.", "A\nB"]
    lines.append(" ".join(DEV_SOURCES[:40]))  # A long request, which takes turns.
    expected = Translator.load(EXPORT).translate(lines, split_sentences=True, glossary=glossary)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            client = LibreTranslateAPI(url, api_key="any")
            assert [language["code"] for language in client.languages()] == ["en", "fr"]
            with ThreadPoolExecutor(16) as clients:
                found = clients.map(lambda line: client.translate(line, "en", "fr", 60), lines)
            assert list(found) == expected
            for header in ({"Origin": "https://example.org"}, {"Host": "example.org"}):
                stranger = http.client.HTTPConnection(url.removeprefix("http://"))
                stranger.request("GET", "/health", headers=header)
                assert stranger.getresponse().status == 403
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_a_port_in_use_and_a_missing_extra_get_one_line(tfaf, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = [f"--model={EXPORT}", f"--port={taken.getsockname()[1]}"]
        assert "(Address already in use); choose another" in tfaf("serve", *flags, fails=True)
        monkeypatch.setitem(sys.modules, "waitress", None)
        assert 'pip install ".[serve]"' in tfaf("serve", *flags, fails=True)
