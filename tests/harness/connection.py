"""One socket to a broker: requests can be sent one by one, pipelined, or as raw bytes."""

import collections
import dataclasses
import select
import socket
import ssl
import struct
from collections.abc import Callable, Mapping
from typing import Any, Self

from harness import codec
from harness.codec import Struct
from harness.wait import PATIENCE_S
from harness.wire import MalformedError, Reader

CLIENT_ID = "harness"

# Takes a new connection through TLS and SASL, as security.Login does.
LogIn = Callable[["Connection"], None]


class ClosedError(ConnectionError):
    """The broker closed the connection."""


@dataclasses.dataclass(frozen=True)
class Request:
    api: str
    version: int
    correlation_id: int
    payload: bytes  # The header and the body.

    @property
    def frame(self) -> bytes:
        return frame(self.payload)


def frame(payload: bytes) -> bytes:
    return struct.pack(">i", len(payload)) + payload


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


class Connection:
    """Wherever a version is optional, it defaults to the newest that Kafka serves."""

    def __init__(
        self,
        address: str,
        timeout_s: float = PATIENCE_S,
        *,
        login: LogIn | None = None,
        source: str | None = None,
    ) -> None:
        self.address = address
        self.client_id = CLIENT_ID
        self.socket = socket.create_connection(
            split_address(address), timeout_s, (source, 0) if source else None
        )
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._correlation_id = 0
        self._unanswered: collections.deque[Request] = collections.deque()
        try:
            if login:
                login(self)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.socket.close()

    def call(self, api: str, version: int | None = None, /, **body: Any) -> Struct:
        self.send(api, version, **body)
        return self.receive()

    def send(self, api: str, version: int | None = None, /, **body: Any) -> None:
        self.send_all(self.encode(api, version, body))

    def send_all(self, *requests: Request) -> None:
        """Sends the requests in one write. Each is then owed a receive()."""
        self._unanswered.extend(requests)
        self.send_bytes(b"".join(request.frame for request in requests))

    def send_bytes(self, data: bytes) -> None:
        self.socket.sendall(data)

    def encode(
        self,
        api: str,
        version: int | None = None,
        body: Mapping[str, Any] | None = None,
        header: Mapping[str, Any] | None = None,
    ) -> Request:
        definition = codec.message(f"{api}Request")
        version = definition.versions[-1] if version is None else version
        self._correlation_id += 1
        fields = {
            "request_api_key": definition.api_key,
            "request_api_version": version,
            "correlation_id": self._correlation_id,
            "client_id": self.client_id,
            **(header or {}),
        }
        header_version = 2 if version in definition.flexible else 1
        payload = codec.message("RequestHeader").encode(header_version, fields)
        payload += definition.encode(version, body or {})
        return Request(api, version, self._correlation_id, payload)

    def receive(self, request: Request | None = None) -> Struct:
        """The reply to the oldest unanswered request, or to one that went by send_bytes()."""
        return self.decode(request or self._unanswered.popleft(), self.receive_payload())

    @staticmethod
    def decode(request: Request, payload: bytes) -> Struct:
        definition = codec.message(f"{request.api}Response")
        # A client reads ApiVersions before it knows what the broker speaks, so that header is v0.
        tagged = request.version in definition.flexible and request.api != "ApiVersions"
        reader = Reader(payload)
        header = codec.message("ResponseHeader").read(int(tagged), reader)
        if header.correlation_id != request.correlation_id:
            raise MalformedError(
                f"reply {header.correlation_id} came in place of {request.correlation_id}"
            )
        return definition.decode(request.version, reader.take(reader.remaining))

    def receive_payload(self) -> bytes:
        return self._read(struct.unpack(">i", self._read(4))[0])

    def has_reply(self, within_s: float = 0) -> bool:
        """Whether bytes, or the end of the stream, are there to read."""
        if isinstance(self.socket, ssl.SSLSocket) and self.socket.pending():
            return True
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return bool(poller.poll(within_s * 1000))

    def is_closed_without_reply(self) -> bool:
        """Waits for the broker's next move, and says whether that was to hang up."""
        can_peek = not isinstance(self.socket, ssl.SSLSocket)
        try:
            return self.socket.recv(1, socket.MSG_PEEK if can_peek else 0) == b""
        except (ConnectionResetError, ssl.SSLError):
            return True

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (chunk := self.socket.recv(min(size - len(data), 1 << 20))):
                raise ClosedError(f"{self.address} closed the connection")
            data += chunk
        return bytes(data)
