"""Classic consumer groups, driven one request at a time so that a test sets the order."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness import codec
from harness.client import Client, Topic, succeeded, unique_name
from harness.codec import Struct
from harness.errors import Code
from harness.node import Node
from harness.wait import wait_for_value, wait_until

LONG_MS = 120_000  # A timeout that no test reaches.

_NOT_READY = (
    Code.COORDINATOR_LOAD_IN_PROGRESS,
    Code.COORDINATOR_NOT_AVAILABLE,
    Code.NOT_COORDINATOR,
)


def subscription(*topics: Topic, user_data: bytes | None = None) -> bytes:
    """A member's metadata under the protocol type "consumer"."""
    fields = {"topics": [topic.name for topic in topics], "user_data": user_data}
    return b"\0\0" + codec.message("ConsumerProtocolSubscription").encode(0, fields)


class Group:
    """A group id whose coordinator is ready, seen from outside as an admin tool sees it."""

    def __init__(self, node: Node, name: str | None = None, *, waits: bool = True) -> None:
        self.node = node
        self.name = unique_name("group") if name is None else name
        if waits:
            self.reconnect()
        else:
            self.client = node.client()

    def reconnect(self) -> None:
        self.client = self.node.client()

        def ready() -> bool:
            (found,) = self.client.call(
                "FindCoordinator", coordinator_keys=[self.name]
            ).coordinators
            return found.error_code == Code.NONE and self.describe().error_code not in _NOT_READY

        wait_until(ready, f"the coordinator of {self.name}")

    def member(self, **options: Any) -> "Member":
        return Member(self, **options)

    def stable(self, count: int = 1, **options: Any) -> list["Member"]:
        """Members that have joined and synced. The first is the leader."""
        return self.form(*(self.member(**options) for _ in range(count)))

    def form(self, *members: "Member") -> list["Member"]:
        """Joins the members to an empty group, and has the first assign each its own id."""
        leader, *followers = members
        succeeded(leader.join())
        if followers:
            for count, follower in enumerate(followers, start=2):
                follower.send_join()
                wait_for_value(lambda: len(self.member_ids()), count)
            succeeded(leader.join())
            for follower in followers:
                succeeded(follower.receive_join())
        succeeded(leader.sync({member: member.id.encode() for member in members}))
        for follower in followers:
            succeeded(follower.sync())
        return list(members)

    def describe(self, version: int | None = None, **fields: Any) -> Struct:
        (group,) = self.client.call("DescribeGroups", version, groups=[self.name], **fields).groups
        return Struct(group)

    def state(self) -> str:
        return str(self.describe().group_state)

    def member_ids(self) -> set[str]:
        return {member.member_id for member in self.describe().members}

    def wait_for_state(self, state: str) -> None:
        wait_for_value(self.state, state)

    def commit(
        self,
        topic: Topic,
        offset: int,
        partition: int = 0,
        *,
        version: int | None = None,
        metadata: str | None = "",
        leader_epoch: int = -1,
        **fields: Any,
    ) -> int:
        """Returns the error code. Without `fields`, commits as one who is not a member."""
        entry = {
            "partition_index": partition,
            "committed_offset": offset,
            "committed_leader_epoch": leader_epoch,
            "committed_metadata": metadata,
        }
        topics = [{"name": topic.name, "topic_id": topic.id, "partitions": [entry]}]
        reply = self.client.call(
            "OffsetCommit", version, group_id=self.name, topics=topics, **fields
        )
        code: int = reply.topics[0].partitions[0].error_code
        return code

    def offset_fetch(
        self, wanted: Mapping[Topic, Sequence[int]] | None, version: int | None = None
    ) -> Struct:
        """The group's `error_code` and `topics`, wherever the version puts them."""
        version = codec.versions("OffsetFetch")[-1] if version is None else version
        topics: list[dict[str, Any]] | None = None
        if wanted is not None:
            topics = [
                {"name": topic.name, "partition_indexes": indexes}
                | ({"topic_id": topic.id} if version >= 8 else {})
                for topic, indexes in wanted.items()
            ]
        group = {"group_id": self.name, "topics": topics}
        if version < 8:
            return self.client.call("OffsetFetch", version, **group)
        (result,) = self.client.call("OffsetFetch", version, groups=[group]).groups
        return Struct(result)

    def offsets(self) -> dict[tuple[str, int], int]:
        """Every committed offset, by topic name and partition."""
        return {
            (topic.name, partition.partition_index): succeeded(partition).committed_offset
            for topic in succeeded(self.offset_fetch(None, version=9)).topics
            for partition in topic.partitions
        }

    def delete(self, version: int | None = None) -> int:
        (result,) = self.client.call("DeleteGroups", version, groups_names=[self.name]).results
        code: int = result.error_code
        return code

    def offset_delete(self, topic: Topic, partition: int = 0) -> Struct:
        topics = [{"name": topic.name, "partitions": [{"partition_index": partition}]}]
        return self.client.call("OffsetDelete", group_id=self.name, topics=topics)


class Member:
    """Remembers its id and generation. `fields` replace what it would put in a request."""

    def __init__(
        self,
        group: Group,
        *,
        instance_id: str | None = None,
        protocols: Mapping[str, bytes] | None = None,
        protocol_type: str = "consumer",
        session_timeout_ms: int = LONG_MS,
        rebalance_timeout_ms: int = LONG_MS,
    ) -> None:
        self.group = group
        self.client: Client = group.node.client()
        self.instance_id = instance_id
        self.protocols = {"range": subscription()} if protocols is None else protocols
        self.protocol_type = protocol_type
        self.session_timeout_ms = session_timeout_ms
        self.rebalance_timeout_ms = rebalance_timeout_ms
        self.id = ""
        self.generation = -1
        self.protocol_name = next(iter(self.protocols), "")

    def reconnect(self) -> None:
        self.client = self.group.node.client()

    def join_body(self) -> dict[str, Any]:
        return {
            "group_id": self.group.name,
            "member_id": self.id,
            "group_instance_id": self.instance_id,
            "session_timeout_ms": self.session_timeout_ms,
            "rebalance_timeout_ms": self.rebalance_timeout_ms,
            "protocol_type": self.protocol_type,
            "protocols": [{"name": k, "metadata": v} for k, v in self.protocols.items()],
        }

    def join_once(self, version: int | None = None, **fields: Any) -> Struct:
        """Exactly one JoinGroup."""
        self.client.send("JoinGroup", version, **(self.join_body() | fields))
        return self.receive_join()

    def send_join(self, version: int | None = None) -> None:
        """Gets a member id first where that is needed, then sends the join that may be parked."""
        if not self.id and self.instance_id is None and (version is None or version >= 4):
            self.join_once(version)
        self.client.send("JoinGroup", version, **self.join_body())

    def receive_join(self) -> Struct:
        reply = self.client.receive()
        if reply.error_code in (Code.NONE, Code.MEMBER_ID_REQUIRED):
            self.id, self.generation = reply.member_id, reply.generation_id
        if reply.error_code == Code.NONE:
            self.protocol_name = reply.protocol_name
        return reply

    def join(self, version: int | None = None) -> Struct:
        self.send_join(version)
        return self.receive_join()

    def send_sync(
        self,
        assignments: Mapping["Member", bytes] | None = None,
        version: int | None = None,
        **fields: Any,
    ) -> None:
        entries = [{"member_id": m.id, "assignment": a} for m, a in (assignments or {}).items()]
        body = self._identity() | {
            "protocol_type": self.protocol_type,
            "protocol_name": self.protocol_name,
            "assignments": entries,
        }
        self.client.send("SyncGroup", version, **(body | fields))

    def sync(
        self,
        assignments: Mapping["Member", bytes] | None = None,
        version: int | None = None,
        **fields: Any,
    ) -> Struct:
        self.send_sync(assignments, version, **fields)
        return self.client.receive()

    def heartbeat(self, version: int | None = None, **fields: Any) -> int:
        code: int = self.client.call("Heartbeat", version, **(self._identity() | fields)).error_code
        return code

    def leave(self, version: int | None = None) -> Struct:
        members = [{"member_id": self.id, "group_instance_id": self.instance_id}]
        return self.client.call(
            "LeaveGroup", version, group_id=self.group.name, member_id=self.id, members=members
        )

    def commit(self, topic: Topic, offset: int, partition: int = 0, **fields: Any) -> int:
        identity = self._identity()
        identity["generation_id_or_member_epoch"] = identity.pop("generation_id")
        del identity["group_id"]
        return self.group.commit(topic, offset, partition, **(identity | fields))

    def _identity(self) -> dict[str, Any]:
        return {
            "group_id": self.group.name,
            "generation_id": self.generation,
            "member_id": self.id,
            "group_instance_id": self.instance_id,
        }
