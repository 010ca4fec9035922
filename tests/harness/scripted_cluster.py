"""Two pretend brokers with one partition, for the faults that a real node cannot be made to show.

It speaks through Kafka's own message definitions. A test puts a function in `script` to answer an
API in its own way; the function may raise HangUp.
"""

import contextlib
import socket
import socketserver
import struct
import threading
from collections.abc import Callable
from typing import Any, Self

from harness import batches, codec
from harness.codec import Struct
from harness.connection import frame
from harness.errors import Code
from harness.wire import Reader

TOPIC = "scripted"
APIS = (
    *("ApiVersions", "Metadata", "InitProducerId", "Produce", "Fetch", "CreateTopics"),
    *("FindCoordinator", "AddPartitionsToTxn", "EndTxn", "CreatePartitions", "DeleteTopics"),
)

Reply = dict[str, Any]


class HangUp(Exception):
    """Closes the connection without a reply."""


class ScriptedCluster:
    def __init__(self) -> None:
        self.leader = 0
        self.log: list[bytes] = []  # Whole batches, in order.
        self.aborted: list[dict[str, int]] = []
        self.max_versions = {api: codec.versions(api)[-1] for api in APIS}
        self.features: dict[str, int] = {}
        self.versions: dict[str, int] = {}  # Of each API's last request.
        self.script: dict[str, Callable[[int, Struct], Reply]] = {}
        self._next_sequence: int | None = None
        self._lock = threading.Lock()
        self._servers = [self._listen(broker) for broker in range(2)]
        self.address = f"127.0.0.1:{self._servers[0].server_address[1]}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def values(self) -> list[bytes | None]:
        return [record.value for record in batches.records_of(batches.read(b"".join(self.log)))]

    def produce(self, broker: int, request: Struct) -> Reply:
        """Checks sequences as Kafka does, which takes any from a producer that it does not know."""
        data = request.topic_data[0].partition_data[0].records
        (batch,) = batches.read(data)
        expected = self._next_sequence
        if broker != self.leader:
            return produced(Code.NOT_LEADER_OR_FOLLOWER)
        if data in self.log[-5:]:
            return produced(Code.NONE)
        if expected is not None and batch.base_sequence != expected:
            return produced(Code.OUT_OF_ORDER_SEQUENCE_NUMBER)
        self._next_sequence = batch.base_sequence + len(batch.records)
        self.log.append(data)
        return produced(Code.NONE)

    def fetch(self, broker: int, request: Struct) -> Reply:
        """Serves the batches from the one that holds the offset, by their base offsets alone."""
        offset = request.topics[0].partitions[0].fetch_offset
        starts = [struct.unpack_from(">q", data)[0] for data in self.log]
        first = max((i for i, start in enumerate(starts) if start <= offset), default=0)
        result: Reply = {"error_code": Code.NOT_LEADER_OR_FOLLOWER, "records": b""}
        if broker == self.leader:
            is_isolated = request.isolation_level == 1
            result = {
                "records": b"".join(self.log[first:]),
                "aborted_transactions": self.aborted if is_isolated else None,
            }
        return {"responses": [{"topic": TOPIC, "partitions": [result]}]}

    def brokers(self) -> list[Reply]:
        return [
            {"node_id": broker, "host": "127.0.0.1", "port": server.server_address[1]}
            for broker, server in enumerate(self._servers)
        ]

    def _metadata(self) -> Reply:
        topic = {"name": TOPIC, "partitions": [{"leader_id": self.leader}]}
        return {"brokers": self.brokers(), "topics": [topic]}

    def _api_versions(self) -> Reply:
        keys = [
            {"api_key": codec.message(f"{api}Request").api_key, "max_version": version}
            for api, version in self.max_versions.items()
        ]
        features = [{"name": name, "max_version_level": at} for name, at in self.features.items()]
        return {"api_keys": keys, "finalized_features": features}

    def _reply(self, broker: int, api: str, request: Struct) -> Reply:
        usual: dict[str, Callable[[int, Struct], Reply]] = {
            "ApiVersions": lambda *_: self._api_versions(),
            "Metadata": lambda *_: self._metadata(),
            "InitProducerId": lambda *_: {"producer_id": 7},
            "Produce": self.produce,
            "Fetch": self.fetch,
        }
        with self._lock:
            return (usual | self.script)[api](broker, request)

    def _answer(self, broker: int, payload: bytes) -> bytes:
        key, version, correlation_id = struct.unpack_from(">hhi", payload)
        (api,) = (api for api in APIS if codec.message(f"{api}Request").api_key == key)
        definition, response = codec.message(f"{api}Request"), codec.message(f"{api}Response")
        header = struct.pack(">i", correlation_id)
        if version > self.max_versions[api]:
            return header + response.encode(0, {"error_code": Code.UNSUPPORTED_VERSION})
        self.versions[api] = version
        reader = Reader(payload)
        codec.message("RequestHeader").read(2 if version in definition.flexible else 1, reader)
        reply = self._reply(broker, api, definition.read(version, reader))
        tags = b"\0" if version in definition.flexible and api != "ApiVersions" else b""
        return header + tags + response.encode(version, reply)

    def _listen(self, broker: int) -> socketserver.ThreadingTCPServer:
        def serve(connection: socket.socket, *_: object) -> Any:
            with contextlib.suppress(HangUp, ConnectionError), connection.makefile("rb") as stream:
                while size := stream.read(4):
                    payload = stream.read(struct.unpack(">i", size)[0])
                    connection.sendall(frame(self._answer(broker, payload)))

        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), serve)
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        return server


def produced(code: int) -> Reply:
    return {"responses": [{"name": TOPIC, "partition_responses": [{"error_code": code}]}]}
