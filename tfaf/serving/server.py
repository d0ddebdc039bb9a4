"""Runs the application on waitress, and lets it finish its requests when it is stopped."""

import json
import os
import socket
import time
from collections.abc import Callable
from typing import Any

import waitress
from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.task import ErrorTask

from tfaf.errors import UserError
from tfaf.serving.api import Settings, create_app
from tfaf.serving.batching import Batcher

# An admitted request holds a thread while it waits. Spare ones refuse, and check health.
_SPARE_THREADS = 4
_SPARE_CONNECTIONS = 500
_IDLE_SECONDS = 30
_GRACE_SECONDS = 5  # For a client to finish sending or reading, once no work is left.
_POLL_SECONDS = 0.1


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = os.strerror(error.errno) if type(error) is OSError and error.errno else error
        raise UserError(
            f"cannot listen on {host}, port {port} ({cause}); choose another --host or --port"
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(
    listener: socket.socket, batcher: Batcher, settings: Settings, stopped: Callable[[], bool]
) -> None:
    """Serves until `stopped` is true and every accepted request has been answered.

    waitress's own loop would drop the requests in progress, so this turns that loop itself.
    """
    sockets: dict[int, Any] = {}
    server: Any = waitress.create_server(
        create_app(batcher, settings),
        sockets,
        sockets=[listener],
        threads=settings.max_requests + _SPARE_THREADS,
        connection_limit=settings.max_requests + _SPARE_CONNECTIONS,
        max_request_body_size=settings.max_bytes,
        channel_timeout=_IDLE_SECONDS,
        channel_request_lookahead=1,  # waitress reads ahead to notice that a client has gone.
        ident="tfaf",
    )
    server.channel_class = _with_json_errors(settings)

    def poll() -> None:
        wasyncore.loop(_POLL_SECONDS, use_poll=True, map=sockets, count=1)

    while not stopped():
        poll()
    wasyncore.dispatcher.close(server)  # Only the listening socket.
    last_work = time.monotonic()
    while server.active_channels and time.monotonic() < last_work + _GRACE_SECONDS:
        for channel in server.active_channels.values():
            if channel.requests:
                last_work = time.monotonic()
            elif channel.request is None:  # No request is halfway in.
                channel.close_when_flushed = True
        poll()
    server.task_dispatcher.shutdown()
    wasyncore.close_all(sockets)
    batcher.close()


def _with_json_errors(settings: Settings) -> type:
    """Returns a kind of connection on which waitress's own refusals look like the application's."""

    class JsonError(ErrorTask):
        def execute(self) -> None:
            error, origin = self.request.error, self.request.headers.get("ORIGIN")
            message = settings.too_large if error.code == 413 else f"{error.reason}: {error.body}"
            body = json.dumps({"error": message}).encode()
            self.status, self.content_length = f"{error.code} {error.reason}", len(body)
            self.response_headers.append(("Content-Type", "application/json"))
            self.response_headers.extend(settings.access.cross_origin_headers(origin).items())
            self.set_close_on_finish()
            self.write(body)

    class Channel(HTTPChannel):
        error_task_class = JsonError

    return Channel
