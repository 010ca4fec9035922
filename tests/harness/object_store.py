"""Klamm's object store without a broker, through tests/drivers/object_store.c."""

import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from harness.node import DIE_WITH_PARENT, NodeError
from harness.wait import PATIENCE_S

CLASS = "remote.log.storage.manager.class.name"
HOME = "cluster/"  # Of the driver's objects, after any prefix.


class StoreError(Exception):
    """Its text is "CODE: message"."""


class ObjectStore:
    """It is open inside a `with` block. Every call takes `timeout_ms`, and `threads` to be made by
    that many at once."""

    def __init__(
        self, klamm: Path, settings: Mapping[str, object], env: Mapping[str, object] | None = None
    ) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)
        file = self.folder / "server.properties"
        settings = {"log.dirs": self.folder, **settings}
        file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [*DIE_WITH_PARENT, klamm.with_name("drive_object_store"), file],
                env=os.environ | {name: str(value) for name, value in (env or {}).items()},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )

    def __enter__(self) -> Self:
        try:
            self._reply()
        except StoreError:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self._folder, self.process:
            try:
                self.process.communicate(timeout=PATIENCE_S)
            finally:
                self.process.kill()
            if self.process.returncode != 0:
                raise NodeError(f"the driver exited with {self.process.returncode}: {self.log()}")

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def interrupt(self) -> None:
        self.process.send_signal(signal.SIGUSR1)

    def _reply(self) -> list[str]:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise NodeError(f"the driver has gone: {self.log()}")
        reply = json.loads(line)
        if "code" in reply:
            raise StoreError(f"{reply['code']}: {reply['message']}")
        return list(reply["keys"])

    def call(self, call: str, key: str, **details: Any) -> list[str]:
        assert self.process.stdin
        order = {"call": call, "key": key, "timeout_ms": int(PATIENCE_S * 1000), "threads": 1}
        self.process.stdin.write(json.dumps(order | details).encode() + b"\n")
        self.process.stdin.flush()
        return self._reply()

    def put(self, key: str, data: bytes, *, in_memory: bool = False, **details: Any) -> None:
        """From the middle of a file, or of memory."""
        file = self.folder / "source"
        file.write_bytes(data + b"after" if in_memory else b"before" + data + b"after")
        source = {"position": 0 if in_memory else len("before"), "size": len(data)}
        self.call("put", key, file=str(file), in_memory=int(in_memory), **source | details)

    def _read(self, call: str, key: str, **details: Any) -> bytes:
        self.call(call, key, into=str(self.folder / "read"), **details)
        return (self.folder / "read").read_bytes()

    def get(self, key: str, position: int, size: int, **details: Any) -> bytes:
        return self._read("get", key, position=position, size=size, **details)

    def get_all(self, key: str, limit: int = 1 << 26, **details: Any) -> bytes:
        return self._read("get_all", key, size=limit, **details)

    def delete(self, key: str, **details: Any) -> None:
        self.call("delete", key, **details)

    def keys(self, folder: str = "", **details: Any) -> list[str]:
        return self.call("list", folder, **details)
