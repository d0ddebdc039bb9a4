"""The latency and throughput of `tfaf serve`, beside the rate of `tfaf translate`. For Linux.

python -m benchmarks.serving MODEL SENTENCES [--lines=600] [--only_fairness] [search flags]
"""

import argparse
import contextlib
import json
import re
import statistics
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.corpus import write_lines
from benchmarks.processes import TFAF, run
from benchmarks.tables import header, row
from tfaf.text.readers.lines import read_sentences

DOCUMENT_LINES = 200
LOADS = [(1, 1), (16, 1), (16, 4), (1, DOCUMENT_LINES)]  # Clients, and the lines in each request.
LONE_CLIENTS_SHARE = 20  # One client is slow, so it sends every 20th line.
OVERLOAD_CLIENTS, OVERLOAD_CHARACTERS, OVERLOAD_SECONDS = 200, 50_000, 5
LONG_REQUESTS, LONG_WORDS = 2, 3500
QUIET_SECONDS = 11  # After this long without a short request, long ones take every lane.
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Answer(NamedTuple):
    status: int | None  # None if the client gave up.
    seconds: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("model")
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--lines", type=int, default=600)
    parser.add_argument("--only_fairness", action="store_true")
    arguments, search = parser.parse_known_args()
    flags = [f"--model={arguments.model}", *search]
    lines = [line for line in read_sentences(arguments.sentences) if line]
    if not arguments.only_fairness:
        _throughput(flags, lines[: arguments.lines])
        print()
    _fairness(flags, lines)


@contextlib.contextmanager
def _server(flags: list[str]) -> Iterator[tuple[str, int]]:
    """Yields the address to post to, and the server's process id."""
    command = [*TFAF, "serve", *flags, "--port=0", "--source_language=en", "--target_language=fr"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
        assert server.stdout
        try:
            yield server.stdout.readline().split()[-1] + "/translate", server.pid
        finally:
            server.terminate()


def _throughput(flags: list[str], lines: list[str]) -> None:
    titles = ("Lines a second", "Against `translate`", "Median latency", "95th percentile")
    print(header("Load", *titles, "Peak memory"))
    rate, gigabytes = _translate(flags, lines)
    print(row("`tfaf translate`", f"{rate:.1f}", "", "", "", f"{gigabytes:.2f} GB"), flush=True)
    with _server(flags) as (url, process):
        for clients, size in LOADS:
            own = lines if clients > 1 or size > 1 else lines[::LONE_CLIENTS_SHARE]
            texts = ["\n".join(own[start : start + size]) for start in range(0, len(own), size)]
            time.sleep(QUIET_SECONDS * (size == DOCUMENT_LINES))
            start = time.perf_counter()
            answers = _send(url, texts, clients)
            served = len(own) / (time.perf_counter() - start)
            assert {answer.status for answer in answers} == {200}
            title = f"{clients} client{'s' * (clients > 1)}, {size} line{'s' * (size > 1)} each"
            figures = [f"{served:.1f}", f"{served / rate:.0%}", *_latencies(answers)]
            print(row(title, *figures, _peak_memory(process)), flush=True)
        largest = " ".join(lines)[:OVERLOAD_CHARACTERS].replace(". ", ".\n")
        answers = _send(url, [largest] * OVERLOAD_CLIENTS, OVERLOAD_CLIENTS, OVERLOAD_SECONDS)
        refusals = [answer for answer in answers if answer.status == 429]
        title = f"Overload: the {len(refusals)} refusals"
        print(row(title, "", "", *_latencies(refusals), _peak_memory(process)))


def _fairness(flags: list[str], lines: list[str]) -> None:
    """Times one line over and over, first beside long lines without punctuation, and then alone.

    The long requests start first, on a server that has seen no short one, and take every lane.
    """
    words = re.findall(r"[^\W\d_]+", " ".join(lines).lower())
    if len(words) < LONG_REQUESTS * LONG_WORDS:
        raise SystemExit(f"the file needs {LONG_REQUESTS * LONG_WORDS:,} words for the long lines")
    long = [" ".join(words[n * LONG_WORDS :][:LONG_WORDS]) for n in range(LONG_REQUESTS)]
    short = sorted(lines, key=len)[len(lines) // 2]
    with _server(flags) as (url, process), ThreadPoolExecutor(1) as pool:
        served, beside = pool.submit(_send, url, long, LONG_REQUESTS), []
        time.sleep(1)
        while not served.done():
            beside += _send(url, [short], 1)
            time.sleep(0.5)
        alone = _send(url, [short] * 15, 1)
        statuses = {answer.status for answer in (*beside, *alone, *served.result())}
        assert statuses == {200}, statuses
        memory = _peak_memory(process)
    usual = statistics.median(answer.seconds for answer in alone)
    print(header("Request", "Count", "Median", "Slowest", "Slowest against usual", "Peak memory"))
    for title, answers, last in [
        ("One line, alone", alone, ""),
        (f"One line, beside {LONG_REQUESTS} long requests", beside, ""),
        (f"{LONG_WORDS:,} words without punctuation", served.result(), memory),
    ]:
        seconds = [answer.seconds for answer in answers] or [float("nan")]
        times = [f"{1000 * each:,.0f} ms" for each in (statistics.median(seconds), max(seconds))]
        ratio = "" if last else f"{max(seconds) / usual:.1f}"
        print(row(title, str(len(answers)), *times, ratio, last))


def _translate(flags: list[str], lines: list[str]) -> tuple[float, float]:
    """The rate without start-up, which a run on one line measures, and the peak memory."""
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        for own in (["One, two."], lines):
            write_lines(Path(folder, "lines"), own)
            start = time.perf_counter()
            finished = run(
                [*TFAF, "translate", *flags, f"--input={folder}/lines", "--split_sentences"]
            )
            seconds.append(time.perf_counter() - start)
    return len(lines) / (seconds[1] - seconds[0]), finished.peak_gigabytes


def _send(url: str, texts: list[str], clients: int, patience: float = 600) -> list[Answer]:
    """Each client sends its next request as soon as it has an answer."""

    def ask(text: str) -> Answer:
        body = json.dumps({"q": text, "source": "en", "target": "fr"}).encode()
        request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
        start, status = time.perf_counter(), None
        try:
            with _DIRECT.open(request, timeout=patience) as response:
                response.read()
                status = response.status
        except urllib.error.HTTPError as error:
            status = error.code
        except TimeoutError:
            pass
        return Answer(status, time.perf_counter() - start)

    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(ask, texts))


def _latencies(answers: list[Answer]) -> list[str]:
    if len(answers) < 2:
        return ["", ""]
    cuts = statistics.quantiles((answer.seconds for answer in answers), n=20, method="inclusive")
    return [f"{1000 * cuts[place]:,.0f} ms" for place in (9, 18)]


def _peak_memory(process: int) -> str:
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return f"{int(kilobytes) * 1024 / 1e9:.2f} GB"


if __name__ == "__main__":
    main()
