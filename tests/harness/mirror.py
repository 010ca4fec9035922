"""Settings for the mirror connectors between two nodes, and readers of their own topics."""

import dataclasses
import struct

from harness.batches import Record
from harness.client import Client, Topic, unique_name
from harness.connect import BYTE_ARRAY_CONVERTER
from harness.errors import Code
from harness.node import Node, Settings
from harness.wait import wait_until

PACKAGE = "org.apache.kafka.connect.mirror"
IDENTITY = {"replication.policy.class": f"{PACKAGE}.IdentityReplicationPolicy"}


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    group: str
    topic: str
    partition: int
    upstream: int
    downstream: int
    metadata: str


def split_text(data: bytes) -> tuple[str, bytes]:
    end = 2 + int.from_bytes(data[:2], "big")
    return data[2:end].decode(), data[end:]


def records_in(client: Client, name: str, partition: int = 0) -> list[Record]:
    """None, if the topic or the partition is not there yet."""
    found = client.metadata(name)
    if found.error_code != Code.NONE or len(found.partitions) <= partition:
        return []
    return client.read_records(client.find_topic(name), partition)


def read_checkpoint(record: Record) -> Checkpoint:
    assert record.key is not None and record.value is not None
    group, rest = split_text(record.key)
    topic, rest = split_text(rest)
    version, upstream, downstream = struct.unpack(">hqq", record.value[:18])
    metadata, nothing = split_text(record.value[18:])
    assert (version, nothing) == (0, b"")
    return Checkpoint(group, topic, struct.unpack(">i", rest)[0], upstream, downstream, metadata)


class Flow:
    """One direction of mirroring. Its aliases, and so its own topics, are no other flow's."""

    def __init__(self, source: Node, target: Node, *, interval_s: int = 1) -> None:
        self.source, self.target = source, target
        self.source_client, self.target_client = source.client(), target.client()
        self.source_alias, self.target_alias = unique_name("from"), unique_name("to")
        self.syncs_topic = f"mm2-offset-syncs.{self.target_alias}.internal"
        self.checkpoints_topic = f"{self.source_alias}.checkpoints.internal"
        self.interval_s = interval_s

    def connector(self, kind: str, settings: Settings | None = None) -> Settings:
        """`kind` is Source, Checkpoint or Heartbeat. They share settings, as in MirrorMaker."""
        timers = ("refresh.topics", "sync.topic.configs", "refresh.groups")
        timers_of_tasks = ("emit.checkpoints", "sync.group.offsets", "emit.heartbeats")
        own_topics = ("", "offset-syncs.topic.", "checkpoints.topic.", "heartbeats.topic.")
        return {
            "connector.class": f"{PACKAGE}.Mirror{kind}Connector",
            "source.cluster.alias": self.source_alias,
            "target.cluster.alias": self.target_alias,
            "source.cluster.bootstrap.servers": self.source.address,
            "target.cluster.bootstrap.servers": self.target.address,
            "heartbeats.replication.enabled": "false",
            "consumer.poll.timeout.ms": 50,
            "consumer.fetch.max.wait.ms": 50,
            **{f"{part}.converter": BYTE_ARRAY_CONVERTER for part in ("key", "value", "header")},
            **{f"{name}.interval.seconds": self.interval_s for name in timers + timers_of_tasks},
            **{f"{prefix}replication.factor": 1 for prefix in own_topics},
            **(settings or {}),
        }

    def copy_name(self, topic: Topic) -> str:
        return f"{self.source_alias}.{topic.name}"

    def wait_for_records(self, name: str, count: int, partition: int = 0) -> list[Record]:
        """All that a partition on the target holds, once that is at least so many."""

        def enough() -> list[Record] | None:
            records = records_in(self.target_client, name, partition)
            return records if len(records) >= count else None

        return wait_until(enough, f"{count} records in {name}-{partition}")

    def wait_for_copy(self, topic: Topic, count: int, partition: int = 0) -> list[bytes | None]:
        records = self.wait_for_records(self.copy_name(topic), count, partition)
        return [record.value for record in records]

    def syncs(
        self, topic: Topic, partition: int = 0, *, on_target: bool = False
    ) -> list[tuple[int, int]]:
        """Each has a record's offset on the source and on the target."""
        client = self.target_client if on_target else self.source_client
        name = f"mm2-offset-syncs.{self.source_alias}.internal" if on_target else self.syncs_topic
        key = struct.pack(f">h{len(topic.name)}si", len(topic.name), topic.name.encode(), partition)
        values = (record.value for record in records_in(client, name) if record.key == key)
        return [struct.unpack(">qq", value or b"") for value in values]

    def wait_for_sync(
        self, topic: Topic, upstream: int, downstream: int, partition: int = 0
    ) -> None:
        wanted = (upstream, downstream)
        wait_until(lambda: wanted in self.syncs(topic, partition), f"the offset sync {wanted}")

    def checkpoints(self, group: str) -> list[Checkpoint]:
        records = records_in(self.target_client, self.checkpoints_topic)
        return [found for found in map(read_checkpoint, records) if found.group == group]

    def translated(self, group: str) -> dict[tuple[str, int], int]:
        """The latest checkpoints' offsets, in the form of Group.offsets()."""
        return {(one.topic, one.partition): one.downstream for one in self.checkpoints(group)}
