"""HTTP servers on loopback: one that a function answers for, and a proxy with faults."""

import contextlib
import http.client
import socket
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, unquote

from harness.wait import PATIENCE_S


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]  # Names are in lower case.
    body: bytes

    @property
    def path(self) -> str:
        return unquote(self.target.partition("?")[0])

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))


@dataclass
class Reply:
    status: int = HTTPStatus.OK
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    cut_after: int | None = None  # The connection ends after so many bytes of the body.


class HangUpError(Exception):
    """Ends the connection in place of a reply."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "_Listener"

    def handle(self) -> None:
        self.server.connections.append(self.connection)
        with contextlib.suppress(OSError, http.client.HTTPException, HangUpError):
            super().handle()

    def respond(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        size = int(headers.get("content-length", 0))
        body = self.rfile.read(size)
        if len(body) < size:
            raise HangUpError
        reply = self.server.answer(Request(self.command, self.path, headers, body))
        self.send_response_only(reply.status)
        for name, value in (reply.headers | {"content-length": str(len(reply.body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body[: reply.cut_after])
        if reply.cut_after is not None:
            raise HangUpError

    do_GET = do_PUT = do_POST = do_DELETE = respond

    def log_message(self, *_: Any, **__: Any) -> None:
        pass


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128
    answer: Callable[[Request], Reply]
    connections: list[socket.socket]


class Server:
    """It serves inside a `with` block. `requests` has all that came, with long bodies cut."""

    def __init__(
        self, answer: Callable[[Request], Reply], tls: ssl.SSLContext | None = None
    ) -> None:
        self.answer = answer
        self.requests: list[Request] = []
        self._listener = _Listener(("127.0.0.1", 0), _Handler)
        if tls:
            self._listener.socket = tls.wrap_socket(self._listener.socket, server_side=True)
        self._listener.answer = self._note_and_answer
        self.connections: list[socket.socket] = []
        self._listener.connections = self.connections
        self.address = f"127.0.0.1:{self._listener.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown()
        self._listener.server_close()
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _note_and_answer(self, request: Request) -> Reply:
        noted = Request(request.method, request.target, request.headers, request.body[:65536])
        self.requests.append(noted)
        return self.answer(request)


def _damaged(body: bytes) -> bytes:
    middle = len(body) // 2
    return body[:middle] + bytes([body[middle] ^ 1]) + body[middle + 1 :] if body else body


Selector = Callable[[Request], bool]
Fault = Callable[[Request], Reply]


def _any(_: Request) -> bool:
    return True


class Proxy(Server):
    """Passes requests on to `upstream`. A fault replaces the last one, and lasts until heal().
    `only` picks the requests that it strikes, and `struck` counts them."""

    def __init__(self, upstream: str) -> None:
        super().__init__(self._route)
        self.upstream = upstream
        self.struck = 0
        self._fault: tuple[Selector, Fault] | None = None
        self._changed = threading.Event()

    def __exit__(self, *details: object) -> None:
        self.down()
        super().__exit__(*details)

    def forward(self, request: Request) -> Reply:
        connection = http.client.HTTPConnection(self.upstream, timeout=PATIENCE_S)
        with contextlib.closing(connection):
            # A server that refuses a request may hang up before it has all of it.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.request(request.method, request.target, request.body, request.headers)
            response = connection.getresponse()
            headers = {name.lower(): value for name, value in response.getheaders()}
            for name in ("transfer-encoding", "connection"):
                headers.pop(name, None)
            return Reply(response.status, response.read(), headers)

    def _route(self, request: Request) -> Reply:
        fault = self._fault
        if not fault or not fault[0](request):
            return self.forward(request)
        self.struck += 1
        return fault[1](request)

    def inject(self, fault: Fault, only: Selector = _any) -> None:
        self._replace((only, fault), threading.Event())

    def heal(self) -> None:
        self._replace(None, threading.Event())

    def _replace(self, fault: tuple[Selector, Fault] | None, changed: threading.Event) -> None:
        self.struck = 0
        self._fault = fault
        earlier, self._changed = self._changed, changed
        earlier.set()

    def slow(self, delay_s: float | None, only: Selector = _any) -> None:
        changed = threading.Event()

        def delay(request: Request) -> Reply:
            return self._route(request) if changed.wait(delay_s) else self.forward(request)

        self._replace((only, delay), changed)

    def hang(self, only: Selector = _any) -> None:
        """Holds requests until the fault changes, and then treats them as new ones."""
        self.slow(None, only)

    def down(self, only: Selector = _any) -> None:
        def hang_up(_: Request) -> Reply:
            raise HangUpError

        self.inject(hang_up, only)

    def damage_uploads(self, only: Selector = _any) -> None:
        """Flips a bit in the middle of what is put."""
        self.inject(
            lambda r: self.forward(Request(r.method, r.target, r.headers, _damaged(r.body))),
            lambda request: request.method == "PUT" and only(request),
        )

    def damage_downloads(self, only: Selector = _any) -> None:
        """Flips a bit in the middle of what is read from an object."""

        def damage(request: Request) -> Reply:
            reply = self.forward(request)
            if reply.status in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
                reply.body = _damaged(reply.body)
            return reply

        self.inject(damage, lambda r: r.method == "GET" and not r.query and only(r))
