"""Consumer groups (KIP-848) and share groups (KIP-932), driven one request at a time."""

import base64
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from harness import batches
from harness.client import TIMEOUT_MS, Client, Config, Topic, succeeded
from harness.codec import Struct
from harness.errors import Code
from harness.groups import LONG_MS, Group
from harness.node import Node
from harness.wait import wait_for_value, wait_until

GROUP = 32  # The config resource type.
JOIN, LEAVE, LEAVE_FOR_NOW = 0, -1, -2  # Member epochs.
OPEN, CLOSE = 0, -1  # Share session epochs.
GAP, ACCEPT, RELEASE, REJECT, RENEW = range(5)
BATCH_OPTIMIZED, RECORD_LIMIT = range(2)

HEARTBEAT_MS = 100
SHORT_MS = 1000  # A timeout that a test waits out, yet long enough to act within on a busy machine.

# Assignments come at once, and nothing expires unless a group's own settings say so.
GROUP_SETTINGS: Mapping[str, str | int] = {
    f"group.{kind}.{key}": value
    for kind in ("consumer", "share")
    for key, value in {
        "assignment.interval.ms": 0,
        "heartbeat.interval.ms": HEARTBEAT_MS,
        "min.heartbeat.interval.ms": HEARTBEAT_MS,
        "session.timeout.ms": LONG_MS,
        "min.session.timeout.ms": SHORT_MS,
        "max.session.timeout.ms": LONG_MS,
    }.items()
} | {
    "group.share.record.lock.duration.ms": LONG_MS,
    "group.share.min.record.lock.duration.ms": SHORT_MS,
    "group.share.max.record.lock.duration.ms": LONG_MS,
}

Partitions = set[tuple[uuid.UUID, int]]
Ack = tuple[int, ...]  # The first offset, the last, and one type for all or one for each.


def partitions(topic: Topic, indexes: Iterable[int]) -> Partitions:
    return {(topic.id, index) for index in indexes}


def partitions_in(assignment: Struct) -> Partitions:
    return {(t.topic_id, index) for t in assignment.topic_partitions for index in t.partitions}


def by_topic(owned: Partitions) -> list[dict[str, Any]]:
    return [
        {"topic_id": topic_id, "partitions": sorted(i for t, i in owned if t == topic_id)}
        for topic_id in sorted({topic_id for topic_id, _ in owned})
    ]


def new_member_id() -> str:
    """A UUID as Kafka's clients write it."""
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


def grow_topic(client: Client, topic: Topic, count: int) -> None:
    wanted = [{"name": topic.name, "count": count, "assignments": None}]
    succeeded(client.call("CreatePartitions", topics=wanted, timeout_ms=TIMEOUT_MS).results[0])
    client.wait_until_served(topic, count)


def list_groups(client: Client, **filters: Sequence[str]) -> dict[str, Struct]:
    reply = succeeded(client.call("ListGroups", **filters))
    return {group.group_id: group for group in reply.groups}


class ModernGroup(Group):
    """What the kinds share. describe(), state() and member_ids() use the kind's own API."""

    describe_api: str

    def describe(self, version: int | None = None, **fields: Any) -> Struct:
        reply = self.client.call(self.describe_api, version, group_ids=[self.name], **fields)
        (group,) = reply.groups
        return Struct(group)

    def epoch(self) -> int:
        return int(succeeded(self.describe()).group_epoch)

    def members(self) -> dict[str, Struct]:
        return {member.member_id: member for member in succeeded(self.describe()).members}

    def racks(self) -> dict[str, str | None]:
        return {member_id: member.rack_id for member_id, member in self.members().items()}

    def configure(self, config: Config) -> None:
        self.client.set_configs(GROUP, self.name, config)

    def move_to(self, node: Node) -> None:
        """Turns to a new coordinator, or to the old one after a restart."""
        self.node = node
        self.reconnect()

    def settle(self, *members: "ModernMember", until: Callable[[], object] = lambda: True) -> None:
        """Heartbeats until `until` holds and the members have nothing left to learn or confirm."""

        def settled() -> bool:
            before = [(member.epoch, member.holdings()) for member in members]
            for member in members:
                succeeded(member.heartbeat())
            group = succeeded(self.describe())
            return (
                before == [(member.epoch, member.holdings()) for member in members]
                and all(member.epoch == group.group_epoch for member in members)
                and group.group_state == "Stable"
                and bool(until())
            )

        wait_until(settled, f"{self.name} to settle")


class ModernMember:
    """Remembers its id, epoch and assignment. `fields` replace what it would put in a request."""

    heartbeat_api: str

    def __init__(self, group: ModernGroup, join_fields: Mapping[str, Any]) -> None:
        self.group = group
        self.join_fields = dict(join_fields)
        self.id: str = self.join_fields.pop("member_id", new_member_id())
        self.epoch = JOIN
        self.assigned: Partitions = set()

    def holdings(self) -> object:
        return self.assigned

    def join(self, version: int | None = None, **fields: Any) -> Struct:
        return self.heartbeat(version, **(self.join_fields | {"member_epoch": JOIN} | fields))

    def joined(self) -> Self:
        succeeded(self.join())
        return self

    def heartbeat(self, version: int | None = None, **fields: Any) -> Struct:
        body = {"group_id": self.group.name, "member_id": self.id, "member_epoch": self.epoch}
        reply = self.group.client.call(self.heartbeat_api, version, **(body | fields))
        if reply.error_code == Code.NONE:
            self.id, self.epoch = reply.member_id or self.id, reply.member_epoch
            if reply.assignment is not None:
                self.assigned = partitions_in(reply.assignment)
        return reply

    def heartbeat_until(self, condition: Callable[[], object], **fields: Any) -> None:
        def holds() -> object:
            succeeded(self.heartbeat(**fields))
            return condition()

        wait_until(holds, "a condition, between heartbeats")

    def wait_for(self, expected: Partitions) -> None:
        self.heartbeat_until(lambda: self.assigned == expected)

    def leave(self, epoch: int = LEAVE, **fields: Any) -> Struct:
        return self.heartbeat(member_epoch=epoch, **fields)


class ConsumerGroup(ModernGroup):
    describe_api = "ConsumerGroupDescribe"

    def consumer(self, *topics: Topic, **join_fields: Any) -> "Consumer":
        """One that has not yet joined."""
        return Consumer(self, topics, join_fields)

    def consumers(self, count: int, *topics: Topic, **join_fields: Any) -> list["Consumer"]:
        """Members that have joined and have their final assignments."""
        members = [self.consumer(*topics, **join_fields).joined() for _ in range(count)]
        self.settle(*members)
        return members


class Consumer(ModernMember):
    """Each heartbeat says that it owns what it was last assigned, unless given `owned`."""

    heartbeat_api = "ConsumerGroupHeartbeat"

    def __init__(
        self, group: ConsumerGroup, topics: Sequence[Topic], join_fields: Mapping[str, Any]
    ) -> None:
        usual = {
            "subscribed_topic_names": [topic.name for topic in topics],
            "rebalance_timeout_ms": LONG_MS,
            "topic_partitions": [],
        }
        super().__init__(group, usual | dict(join_fields))
        self.instance_id: str | None = join_fields.get("instance_id")

    def heartbeat(
        self, version: int | None = None, *, owned: Partitions | None = None, **fields: Any
    ) -> Struct:
        body = {
            "instance_id": self.instance_id,
            "topic_partitions": by_topic(self.assigned if owned is None else owned),
        }
        return super().heartbeat(version, **(body | fields))

    def commit(self, topic: Topic, offset: int, partition: int = 0, **fields: Any) -> int:
        identity = {
            "member_id": self.id,
            "generation_id_or_member_epoch": fields.pop("epoch", self.epoch),
            "group_instance_id": self.instance_id,
        }
        return self.group.commit(topic, offset, partition, **(identity | fields))

    def offset_fetch(self, **fields: Any) -> Struct:
        wanted = {
            "group_id": self.group.name,
            "member_id": self.id,
            "member_epoch": self.epoch,
            "topics": None,
        }
        (result,) = self.group.client.call("OffsetFetch", groups=[wanted | fields]).groups
        return Struct(result)


class ShareGroup(ModernGroup):
    describe_api = "ShareGroupDescribe"

    def sharer(self, *topics: Topic, **join_fields: Any) -> "Sharer":
        """One that has not yet joined."""
        names = {"subscribed_topic_names": [topic.name for topic in topics]}
        return Sharer(self, names | join_fields)

    def session(self, topic: Topic, leader: Node | None = None) -> "ShareSession":
        """The session, not yet open, of a new member that has been assigned some of the topic."""
        member = self.sharer(topic).joined()
        member.heartbeat_until(lambda: member.assigned)
        return ShareSession(member, topic, leader or self.node)

    def describe_offsets(
        self, wanted: Mapping[Topic, Sequence[int]] | None = None, version: int | None = None
    ) -> Struct:
        topics = None
        if wanted is not None:
            topics = [{"topic_name": t.name, "partitions": each} for t, each in wanted.items()]
        groups = [{"group_id": self.name, "topics": topics}]
        (result,) = self.client.call("DescribeShareGroupOffsets", version, groups=groups).groups
        return Struct(result)

    def progress(self, topic: Topic, partition: int = 0) -> tuple[int, int]:
        """The start offset and the lag. Kafka's start is as it was before the last write."""
        (found,) = succeeded(self.describe_offsets({topic: [partition]})).topics[0].partitions
        return succeeded(found).start_offset, found.lag

    def wait_for_lag(self, topic: Topic, lag: int) -> None:
        wait_for_value(lambda: self.progress(topic)[1], lag)

    def alter_offsets(self, topic: Topic, offsets: Mapping[int, int]) -> Struct:
        wanted = [{"partition_index": i, "start_offset": offset} for i, offset in offsets.items()]
        topics = [{"topic_name": topic.name, "partitions": wanted}]
        return self.client.call("AlterShareGroupOffsets", group_id=self.name, topics=topics)

    def delete_offsets(self, topic: Topic) -> Struct:
        topics = [{"topic_name": topic.name}]
        return self.client.call("DeleteShareGroupOffsets", group_id=self.name, topics=topics)


class Sharer(ModernMember):
    heartbeat_api = "ShareGroupHeartbeat"


def share_topics(topic: Topic, acks: Mapping[int, Sequence[Ack]]) -> list[dict[str, Any]]:
    """The topics of a ShareFetch or ShareAcknowledge. `acks` is by partition."""
    entries = [
        {
            "partition_index": index,
            "acknowledgement_batches": [
                {"first_offset": first, "last_offset": last, "acknowledge_types": types}
                for first, last, *types in each
            ],
        }
        for index, each in acks.items()
    ]
    return [{"topic_id": topic.id, "partitions": entries}]


def share_results(reply: Struct) -> dict[int, Struct]:
    """A reply about one topic, by partition."""
    return {p.partition_index: p for topic in succeeded(reply).responses for p in topic.partitions}


def deliveries(reply: Struct, partition: int = 0) -> dict[int, int]:
    """The delivery count of each offset that a ShareFetch acquired."""
    result = share_results(reply).get(partition)
    return {
        offset: each.delivery_count
        for each in (succeeded(result).acquired_records if result else ())
        for offset in range(each.first_offset, each.last_offset + 1)
    }


def delivered_values(reply: Struct, partition: int = 0) -> list[bytes | None]:
    """Of the records in a ShareFetch's batches, those that it acquired."""
    acquired = deliveries(reply, partition)
    found = batches.read(share_results(reply)[partition].records) if acquired else []
    return [record.value for record in batches.records_of(found) if record.offset in acquired]


class ShareSession:
    """A member's share session with one broker, on a connection of its own, for partition 0."""

    def __init__(self, member: Sharer, topic: Topic, leader: Node) -> None:
        self.member = member
        self.topic = topic
        self.client = leader.client()
        self.epoch = OPEN

    def send_fetch(self, *acks: Ack, version: int | None = None, **fields: Any) -> None:
        usual = {"max_wait_ms": 20, "min_bytes": 1, "max_records": 500, "batch_size": 500}
        self._send("ShareFetch", version, acks, usual | fields)

    def receive(self) -> Struct:
        reply = self.client.receive()
        if reply.error_code == Code.NONE:
            self.epoch = self._sent_epoch + 1
        return reply

    def fetch(self, *acks: Ack, version: int | None = None, **fields: Any) -> Struct:
        """Exactly one ShareFetch, which hardly waits."""
        self.send_fetch(*acks, version=version, **fields)
        return self.receive()

    def fetch_some(self, **fields: Any) -> Struct:
        """The first reply that acquires anything."""

        def attempt() -> Struct | None:
            reply = self.fetch(**fields)
            return reply if deliveries(reply) else None

        return wait_until(attempt, "records to acquire")

    def acquire(self, count: int, **fields: Any) -> dict[int, int]:
        """Fetches until it has at least so many offsets, and returns their delivery counts."""
        acquired: dict[int, int] = {}
        while len(acquired) < count:
            acquired |= deliveries(self.fetch_some(**fields))
        return acquired

    def acknowledge_once(self, *acks: Ack, version: int | None = None, **fields: Any) -> Struct:
        self._send("ShareAcknowledge", version, acks, fields)
        return self.receive()

    def acknowledge(self, *acks: Ack, version: int | None = None, **fields: Any) -> int:
        """The error code of the whole request, or else of the partition."""
        reply = self.acknowledge_once(*acks, version=version, **fields)
        code: int = reply.error_code or share_results(reply)[0].error_code
        return code

    def close(self, *acks: Ack) -> Struct:
        topics = share_topics(self.topic, {0: acks}) if acks else []
        return self.acknowledge_once(share_session_epoch=CLOSE, topics=topics)

    def _send(
        self, api: str, version: int | None, acks: Sequence[Ack], fields: Mapping[str, Any]
    ) -> None:
        body: dict[str, Any] = {
            "group_id": self.member.group.name,
            "member_id": self.member.id,
            "share_session_epoch": self.epoch,
            "topics": share_topics(self.topic, {0: acks}),
            **fields,
        }
        self._sent_epoch: int = body["share_session_epoch"]
        self.client.send(api, version, **body)
