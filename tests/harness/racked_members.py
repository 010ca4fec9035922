"""Members of every type of group that name a rack, made of raw heartbeats."""

import uuid
from collections.abc import Sequence
from typing import Any

from harness import codec
from harness.client import Topic, succeeded
from harness.codec import Struct
from harness.groups import LONG_MS, Group
from harness.wait import wait_until


def subscription(topic: Topic, rack: str | None, version: int = 3) -> bytes:
    """A classic member's metadata. A version after 3 is laid out as 3 is."""
    fields = {"topics": [topic.name], "rack_id": rack}
    body = codec.message("ConsumerProtocolSubscription").encode(min(version, 3), fields)
    return version.to_bytes(2) + body


def assignment(topic: Topic, partitions: Sequence[int]) -> bytes:
    fields = {"assigned_partitions": [{"topic": topic.name, "partitions": partitions}]}
    return b"\0\0" + codec.message("ConsumerProtocolAssignment").encode(0, fields)


class HeartbeatMember:
    """Takes whatever it is assigned of one topic, and says so in its next heartbeat."""

    api: str

    def __init__(self, group: Group, topic: Topic, rack: str | None) -> None:
        self.group, self.topic, self.rack = group, topic, rack
        self.id = str(uuid.uuid4())
        self.epoch = 0
        self.partitions: list[int] = []

    def heartbeat(self) -> None:
        reply = self._call(self.epoch, rack_id=self.rack, **self._fields())
        self.epoch = reply.member_epoch
        if (runs := self._assigned(reply)) is not None:
            self.partitions = sorted(index for run in runs for index in run.partitions)

    def leave(self) -> None:
        self._call(-1)

    def _call(self, epoch: int, **fields: Any) -> Struct:
        identity = {"group_id": self.group.name, "member_id": self.id, "member_epoch": epoch}
        return succeeded(self.group.client.call(self.api, **identity, **fields))

    def _fields(self) -> dict[str, Any]:
        return {"subscribed_topic_names": [self.topic.name]}

    def _assigned(self, reply: Struct) -> list[Struct] | None:
        return None if reply.assignment is None else list(reply.assignment.topic_partitions)


class ShareMember(HeartbeatMember):
    api = "ShareGroupHeartbeat"


class ConsumerMember(HeartbeatMember):
    api = "ConsumerGroupHeartbeat"

    def _fields(self) -> dict[str, Any]:
        owned = [{"topic_id": self.topic.id, "partitions": self.partitions}]
        return super()._fields() | {
            "rebalance_timeout_ms": LONG_MS,
            "topic_partitions": owned if self.partitions else [],
        }


class StreamsMember(HeartbeatMember):
    """Its topology is the one subtopology "0", which reads the topic."""

    api = "StreamsGroupHeartbeat"

    def _fields(self) -> dict[str, Any]:
        owned = [{"subtopology_id": "0", "partitions": self.partitions}]
        tasks = {
            "active_tasks": owned if self.partitions else [],
            "standby_tasks": [],
            "warmup_tasks": [],
        }
        if self.epoch > 0:
            return tasks
        topology = {"subtopologies": [{"subtopology_id": "0", "source_topics": [self.topic.name]}]}
        return tasks | {
            "rebalance_timeout_ms": LONG_MS,
            "topology": topology,
            "process_id": self.id,
        }

    def _assigned(self, reply: Struct) -> list[Struct] | None:
        return None if reply.active_tasks is None else list(reply.active_tasks)


def settle(members: Sequence[HeartbeatMember], partition_count: int) -> None:
    """Heartbeats until all are at one epoch, each has a partition and none is left over."""

    def is_settled() -> bool:
        before = [(member.epoch, member.partitions) for member in members]
        for member in members:
            member.heartbeat()
        return (
            before == [(member.epoch, member.partitions) for member in members]
            and len({member.epoch for member in members}) == 1
            and all(member.partitions for member in members)
            and len({index for member in members for index in member.partitions}) == partition_count
        )

    wait_until(is_settled, "the members to share the partitions")
