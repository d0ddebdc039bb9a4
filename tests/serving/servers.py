"""Servers on a free port of this machine, and a client for them."""

import contextlib
import json
import threading
import time
import urllib.error
import urllib.request
from typing import NamedTuple

from tfaf.serving.api import Settings
from tfaf.serving.batching import Batcher
from tfaf.serving.server import listen, serve, url_of

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.005)
    raise TimeoutError


def ask(url, **fields):
    """The status and the answer. With fields, it posts them as JSON, from English to French."""
    body = json.dumps({"source": "en", "target": "fr", **fields}).encode() if fields else None
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    try:
        with _DIRECT.open(request, timeout=60) as response:
            return response.status, json.load(response)
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)


class Running(NamedTuple):
    url: str
    address: tuple[str, int]
    stop: threading.Event
    thread: threading.Thread


@contextlib.contextmanager
def running(search, max_characters=2000, max_requests=4, port=0, target="fr", directions=()):
    settings = Settings("en", target, max_characters, max_requests, directions=directions)
    stop = threading.Event()
    with listen("127.0.0.1", port) as listener:
        arguments = (listener, Batcher(search, 64), settings, stop.is_set)
        thread = threading.Thread(target=serve, args=arguments, daemon=True)
        thread.start()
        try:
            yield Running(url_of(listener), listener.getsockname(), stop, thread)
        finally:
            stop.set()
            thread.join(60)
