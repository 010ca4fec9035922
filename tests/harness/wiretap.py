"""A loopback relay that notes each request that passes through it."""

import contextlib
import dataclasses
import socket
import socketserver
import struct
import threading
from typing import Any, Self

from harness import codec
from harness.codec import Struct
from harness.connection import frame, split_address
from harness.wire import Reader

_APIS = ("ApiVersions", "Metadata", "CreateTopics", "InitProducerId", "Produce", "Fetch")


@dataclasses.dataclass(frozen=True)
class Seen:
    client_id: str
    api: str  # Or the number of one that is not decoded.
    body: Struct


def _decode(payload: bytes) -> Seen:
    key, version = struct.unpack_from(">hh", payload)
    api = next((api for api in _APIS if codec.message(f"{api}Request").api_key == key), None)
    definition = codec.message(f"{api}Request") if api else None
    reader = Reader(payload)
    is_flexible = definition is not None and version in definition.flexible
    header = codec.message("RequestHeader").read(2 if is_flexible else 1, reader)
    body = definition.read(version, reader) if definition else Struct()
    return Seen(header.client_id, api or str(key), body)


class Wiretap:
    """Passes requests to `address` on to the target, or drops them while `is_mute` is set."""

    def __init__(self, target: str) -> None:
        self.is_mute = False
        self._target = split_address(target)
        self._payloads: list[bytes] = []
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), self._serve)
        self._server.daemon_threads = True
        self.address = f"127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def seen(self, api: str | None = None) -> list[Seen]:
        found = map(_decode, list(self._payloads))
        return [request for request in found if api in (None, request.api)]

    def client_ids(self) -> set[str]:
        return {request.client_id for request in self.seen()}

    def _serve(self, near: socket.socket, *_: object) -> Any:
        with (
            contextlib.suppress(OSError),
            socket.create_connection(self._target) as far,
            near.makefile("rb") as requests,
        ):
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_pass_replies, args=(far, near), daemon=True).start()
            while len(head := requests.read(4)) == 4:
                (size,) = struct.unpack(">i", head)
                if len(payload := requests.read(size)) < size:
                    break
                self._payloads.append(payload)
                if not self.is_mute:
                    far.sendall(frame(payload))
            far.shutdown(socket.SHUT_RDWR)


def _pass_replies(far: socket.socket, near: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := far.recv(1 << 16):
            near.sendall(data)
    with contextlib.suppress(OSError):
        near.shutdown(socket.SHUT_RDWR)
