"""A loopback TCP relay that can reset its connections, as a firewall that loses its state does."""

import contextlib
import select
import socket
import struct
import threading
from typing import Self

from harness.connection import split_address


class Relay:
    """Passes connections to `address` on to the target, until the `with` block ends."""

    def __init__(self, target: str) -> None:
        self._target = split_address(target)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._other_end: dict[socket.socket, socket.socket] = {}
        self._reset_wanted = threading.Event()
        self._reset_done = threading.Event()
        self._reset_count = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        self._listener.close()

    def reset(self) -> int:
        """Sends RST to both ends of every connection, and returns how many there were."""
        self._reset_done.clear()
        self._reset_wanted.set()
        self._reset_done.wait()
        return self._reset_count

    def _run(self) -> None:
        while not self._closing.is_set():
            readable, _, _ = select.select([self._listener, *self._other_end], [], [], 0.02)
            for source in readable:
                if source is self._listener:
                    self._accept()
                elif source in self._other_end:
                    self._pass_on(source)
            if self._reset_wanted.is_set():
                self._reset_wanted.clear()
                self._reset_all()
                self._reset_done.set()
        self._reset_all()

    def _accept(self) -> None:
        near, _ = self._listener.accept()
        try:
            far = socket.create_connection(self._target)
        except OSError:
            near.close()
            return
        self._other_end |= {near: far, far: near}

    def _pass_on(self, source: socket.socket) -> None:
        with contextlib.suppress(OSError):
            if data := source.recv(1 << 16):
                self._other_end[source].sendall(data)
                return
        self._other_end.pop(other := self._other_end.pop(source)).close()
        other.close()

    def _reset_all(self) -> None:
        self._reset_count = len(self._other_end) // 2
        for end in self._other_end:
            end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            end.close()
        self._other_end.clear()
