"""Streams groups (KIP-1071), driven one request at a time."""

from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any

from harness.client import Topic
from harness.codec import Struct
from harness.errors import Code
from harness.groups import LONG_MS
from harness.modern_groups import HEARTBEAT_MS, JOIN, SHORT_MS, ModernGroup, ModernMember

# Assignments come at once, and nothing expires unless a group's own settings say so.
STREAMS_SETTINGS: Mapping[str, str | int] = {
    f"group.streams.{key}": value
    for key, value in {
        "initial.rebalance.delay.ms": 0,
        "assignment.interval.ms": 0,
        "heartbeat.interval.ms": HEARTBEAT_MS,
        "min.heartbeat.interval.ms": HEARTBEAT_MS,
        "session.timeout.ms": LONG_MS,
        "min.session.timeout.ms": SHORT_MS,
        "max.session.timeout.ms": LONG_MS,
    }.items()
}

Tasks = set[tuple[str, int]]
Subtopology = dict[str, Any]


class Status(IntEnum):
    STALE_TOPOLOGY = 0
    MISSING_SOURCE_TOPICS = 1
    INCORRECTLY_PARTITIONED_TOPICS = 2
    MISSING_INTERNAL_TOPICS = 3
    SHUTDOWN_APPLICATION = 4
    ASSIGNMENT_DELAYED = 5
    MISSING_CLIENT_TAGS = 6


def tasks(subtopology_id: str, indexes: Iterable[int]) -> Tasks:
    return {(subtopology_id, index) for index in indexes}


def tasks_in(runs: Iterable[Struct]) -> Tasks:
    return {(run.subtopology_id, index) for run in runs for index in run.partitions}


def by_subtopology(owned: Tasks) -> list[dict[str, Any]]:
    return [
        {"subtopology_id": name, "partitions": sorted(i for s, i in owned if s == name)}
        for name in sorted({name for name, _ in owned})
    ]


def pairs(values: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"key": key, "value": value} for key, value in values.items()]


def subtopology(
    name: str,
    *sources: Topic | str,
    reads: Sequence[str | dict[str, Any]] = (),
    writes: Sequence[str] = (),
    stores: Sequence[str | dict[str, Any]] = (),
    joins: bool = False,
) -> Subtopology:
    """It `reads` and `writes` repartition topics, and `joins` all that it reads."""

    def infos(topics: Sequence[str | dict[str, Any]]) -> list[dict[str, Any]]:
        return [{"name": topic} if isinstance(topic, str) else topic for topic in topics]

    everything = {
        "source_topics": list(range(len(sources))),
        "repartition_source_topics": list(range(len(reads))),
    }
    return {
        "subtopology_id": name,
        "source_topics": [topic if isinstance(topic, str) else topic.name for topic in sources],
        "repartition_source_topics": infos(reads),
        "repartition_sink_topics": list(writes),
        "state_changelog_topics": infos(stores),
        "copartition_groups": [everything] if joins else [],
    }


class StreamsGroup(ModernGroup):
    describe_api = "StreamsGroupDescribe"

    def thread(self, *topology: Subtopology, **join_fields: Any) -> "StreamThread":
        """One that has not yet joined. Unless given a `process_id`, it is alone in its process."""
        return StreamThread(self, topology, join_fields)

    def threads(self, count: int, *topology: Subtopology, **fields: Any) -> list["StreamThread"]:
        """Members that have joined and have their final assignments."""
        members = [self.thread(*topology, **fields).joined() for _ in range(count)]
        self.settle(*members)
        return members

    def internal(self, name: str) -> str:
        return f"{self.name}-{name}"


class StreamThread(ModernMember):
    """Each heartbeat says that it owns what it was last assigned, unless given `owned`."""

    heartbeat_api = "StreamsGroupHeartbeat"

    def __init__(
        self, group: StreamsGroup, topology: Sequence[Subtopology], join_fields: Mapping[str, Any]
    ) -> None:
        usual = {"topology": {"subtopologies": list(topology)}, "rebalance_timeout_ms": LONG_MS}
        super().__init__(group, usual | dict(join_fields))
        self.join_fields.setdefault("process_id", self.id)
        self.instance_id: str | None = join_fields.get("instance_id")
        self.active: Tasks = set()
        self.standby: Tasks = set()
        self.statuses: dict[Status, str] = {}
        self.endpoint_epoch = 0
        self.endpoints: list[Struct] = []

    def holdings(self) -> object:
        return self.active, self.standby

    def heartbeat(
        self, version: int | None = None, *, owned: Tasks | None = None, **fields: Any
    ) -> Struct:
        if fields.get("member_epoch") == JOIN:
            self.active, self.standby = set(), set()
        body = {
            "group_id": self.group.name,
            "member_id": self.id,
            "member_epoch": self.epoch,
            "instance_id": self.instance_id,
            "endpoint_information_epoch": self.endpoint_epoch,
            "active_tasks": by_subtopology(self.active if owned is None else owned),
            "standby_tasks": by_subtopology(self.standby),
            "warmup_tasks": [],
        }
        reply = self.group.client.call(self.heartbeat_api, version, **(body | fields))
        if reply.error_code != Code.NONE:
            return reply
        self.epoch, self.endpoint_epoch = reply.member_epoch, reply.endpoint_information_epoch
        self.statuses = {Status(each.status_code): each.status_detail for each in reply.status}
        if reply.active_tasks is not None:
            self.active, self.standby = tasks_in(reply.active_tasks), tasks_in(reply.standby_tasks)
        if reply.partitions_by_user_endpoint is not None:
            self.endpoints = reply.partitions_by_user_endpoint
        return reply

    def wait_for_status(self, status: Status, text: str = "") -> str:
        self.heartbeat_until(lambda: status in self.statuses and text in self.statuses[status])
        return self.statuses[status]

    def described(self) -> Struct:
        return self.group.members()[self.id]

    def commit(self, topic: Topic, offset: int, partition: int = 0, **fields: Any) -> int:
        identity = {
            "member_id": self.id,
            "generation_id_or_member_epoch": fields.pop("epoch", self.epoch),
        }
        return self.group.commit(topic, offset, partition, **(identity | fields))
