"""Tiered storage on a folder, for either broker, and topics whose segments are easy to count.

fill() writes batches of five records, and two of them make a segment. So after 35 records a TIERED
topic has offsets 0 to 29 in the tier alone, and 30 to 34 in its active segment.
"""

import atexit
import base64
import functools
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from harness import batches, kafka
from harness.batches import Batch, Record
from harness.client import EARLIEST_LOCAL, LATEST_TIERED, Client, RefusedError, Topic
from harness.errors import Code
from harness.node import Node, Program
from harness.wait import wait_for_value, wait_until

METADATA_TOPIC = "__remote_log_metadata"
SWITCH = "remote.log.storage.system.enable"

BATCH_RECORDS, SEGMENT_RECORDS = 5, 10
VALUE_BYTES = 200
BATCH_BYTES = len(batches.build([bytes(VALUE_BYTES)] * BATCH_RECORDS))
SEGMENT_BYTES = 2 * BATCH_BYTES

SMALL_SEGMENTS: dict[str, str | int | None] = {"internal.segment.bytes": SEGMENT_BYTES + 100}
# Closed segments are copied, and stay on local disk too.
COPIED: dict[str, str | int | None] = SMALL_SEGMENTS | {
    "remote.storage.enable": "true",
    "file.delete.delay.ms": 0,
}
# Only the active segment stays there.
TIERED: dict[str, str | int | None] = COPIED | {"local.retention.bytes": 1}


@functools.cache
def _java_classes() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="klamm-tier-"))
    atexit.register(shutil.rmtree, folder)
    source = kafka.ROOT / "tests/plugins/FileSystemRemoteStorageManager.java"
    kafka.run("javac", "-proc:none", "-cp", kafka.classpath(), "-d", folder, source)
    return folder


def quick_settings(replicas: int = 1) -> dict[str, str | int | None]:
    """All but the store's. `replicas` is the metadata topic's count."""
    metadata = "rlmm.config.remote.log.metadata."
    return {
        SWITCH: "true",
        "remote.log.metadata.manager.listener.name": "PLAINTEXT",
        "remote.log.manager.task.interval.ms": 50,
        "remote.log.manager.task.retry.backoff.ms": 20,
        "remote.log.manager.task.retry.backoff.max.ms": 200,
        metadata + "topic.num.partitions": 2,
        metadata + "topic.replication.factor": replicas,
        metadata + "topic.min.isr": 1,
    }


def folder_settings(program: Program, root: Path, replicas: int = 1) -> dict[str, str | int | None]:
    """For every node of a cluster that tiers to this folder, which is made if need be."""
    root.mkdir(parents=True, exist_ok=True)
    return quick_settings(replicas) | {
        "remote.log.storage.manager.class.name": "FileSystemRemoteStorageManager",
        "remote.log.storage.manager.class.path": None if program.is_klamm else f"{_java_classes()}",
        "rsm.config.storage.root": str(root),
    }


# What is in the folder


def id_text(topic: Topic) -> str:
    return base64.urlsafe_b64encode(topic.id.bytes).decode().rstrip("=")


def root_of(node: Node) -> Path:
    return Path(str(node.settings["rsm.config.storage.root"]))


def objects(node: Node, topic: Topic, partition: int = 0) -> list[Path]:
    """The partition's files in the node's store. Folders may vanish while it looks."""
    ending = f"/{id_text(topic)}/{topic.name}-{partition}"
    return sorted(
        Path(folder, name)
        for folder, _, names in os.walk(root_of(node))
        if folder.endswith(ending)
        for name in names
    )


def stored_starts(node: Node, topic: Topic, partition: int = 0) -> list[int]:
    """The first offset of each segment there."""
    return [
        int(path.name[:20]) for path in objects(node, topic, partition) if path.suffix == ".log"
    ]


def local_starts(node: Node, topic: Topic, partition: int = 0) -> list[int]:
    return [int(path.stem) for path in node.segments(topic.name, partition)]


# Records


def value_at(offset: int, tag: bytes = b"") -> bytes:
    return (b"%s%d" % (tag, offset)).ljust(VALUE_BYTES, b".")


def values(first: int, end: int, tag: bytes = b"") -> list[bytes]:
    return [value_at(offset, tag) for offset in range(first, end)]


def fill(
    client: Client,
    topic: Topic,
    end: int,
    partition: int = 0,
    *,
    tag: bytes = b"",
    time_of_zero: int | None = None,
    **options: Any,
) -> None:
    """Appends value_at() of each offset up to `end`, with batches.build's options.

    Given `time_of_zero`, a record's timestamp is that plus its offset.
    """
    for first in range(client.end_offset(topic, partition), end, BATCH_RECORDS):
        records = [
            Record(value_at(at, tag), timestamp=None if time_of_zero is None else time_of_zero + at)
            for at in range(first, min(first + BATCH_RECORDS, end))
        ]
        if client.append(topic, records, partition, **options) != first:
            raise RefusedError(f"another producer has written to {topic.name}")


def _wait_for_offset(client: Client, topic: Topic, query: int, partition: int, offset: int) -> None:
    def answer() -> tuple[int, int]:
        result = client.list_offsets(topic, query, partition)
        return result.error_code, result.offset

    wait_for_value(answer, (int(Code.NONE), offset))


def wait_until_copied(client: Client, topic: Topic, end: int, partition: int = 0) -> None:
    """Until exactly the offsets below `end` are in the tier."""
    _wait_for_offset(client, topic, LATEST_TIERED, partition, end - 1)


def wait_until_moved(client: Client, topic: Topic, end: int, partition: int = 0) -> None:
    """Until exactly the offsets below `end` have left the leader's disk."""
    _wait_for_offset(client, topic, EARLIEST_LOCAL, partition, end)


def fill_tier(client: Client, topic: Topic, end: int, partition: int = 0, **options: Any) -> None:
    """fill(), and then waits until only the active segment is local."""
    fill(client, topic, end, partition, **options)
    wait_until_moved(client, topic, (end - 1) // SEGMENT_RECORDS * SEGMENT_RECORDS, partition)


# A consumer tries again after these. Kafka gives the last while its metadata manager starts.
_PASSING = (Code.REPLICA_NOT_AVAILABLE, Code.NOT_LEADER_OR_FOLLOWER, Code.UNKNOWN_SERVER_ERROR)


def fetch_some(client: Client, topic: Topic, offset: int, partition: int = 0) -> list[Batch]:
    """The first reply that has records, since one from the tier may come back empty."""

    def attempt() -> list[Batch]:
        result = client.fetch(topic, offset, partition)
        if result.error_code not in (Code.NONE, *_PASSING):
            raise RefusedError(result)
        return list(result.batches)

    return wait_until(attempt, f"offset {offset} of {topic.name}-{partition}")


def read_batches(client: Client, topic: Topic, first: int = 0, partition: int = 0) -> list[Batch]:
    found: list[Batch] = []
    end = client.end_offset(topic, partition)
    while first < end:
        found += fetch_some(client, topic, first, partition)
        if found[-1].last_offset < first:
            raise RefusedError(f"a consumer would be stuck at {first}, short of {end}")
        first = found[-1].last_offset + 1
    return found


def read(client: Client, topic: Topic, first: int = 0, partition: int = 0) -> list[bytes | None]:
    """The values from an offset to the end."""
    records = batches.records_of(read_batches(client, topic, first, partition))
    return [record.value for record in records if (record.offset or 0) >= first]
