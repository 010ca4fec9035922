"""Several nodes, all Klamm or all Kafka, that form a cluster from the same properties."""

import base64
import contextlib
import os
import secrets
import signal
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from harness import batches, processes
from harness.client import (
    LATEST,
    TIMEOUT_MS,
    Client,
    Config,
    RefusedError,
    Topic,
    config_entries,
    succeeded,
    unique_name,
)
from harness.codec import Struct
from harness.errors import Code
from harness.load import Load
from harness.node import QUICK_SETTINGS, Node, NodeError, Program, Settings
from harness.wait import wait_for_value, wait_until

T = TypeVar("T")

VOTERS = "controller.quorum.voters"
BOOTSTRAP_SERVERS = "controller.quorum.bootstrap.servers"

FIRST_CONTROLLER_ID = 101
METADATA_TOPIC = "__cluster_metadata"

# Short enough to wait for, and long enough that a busy machine does not look like a fault.
QUICK_CLUSTER_SETTINGS: Settings = QUICK_SETTINGS | {
    "broker.heartbeat.interval.ms": 200,
    "broker.session.timeout.ms": 4000,
    "replica.lag.time.max.ms": 4000,
    "replica.fetch.wait.max.ms": 200,
    "replica.fetch.backoff.ms": 100,
}

_BATCH_RECORDS = 100

# What a producer meets while leadership moves or replicas catch up.
_PASSING = (
    Code.UNKNOWN_TOPIC_OR_PARTITION,
    Code.UNKNOWN_TOPIC_ID,
    Code.NOT_LEADER_OR_FOLLOWER,
    Code.REQUEST_TIMED_OUT,
    Code.NOT_ENOUGH_REPLICAS,
    Code.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
    Code.KAFKA_STORAGE_ERROR,
)


def new_cluster_id() -> str:
    """As Kafka writes a UUID, and not starting with a dash, which would read as an option."""
    return base64.urlsafe_b64encode(b"k" + uuid.uuid4().bytes[1:]).decode().rstrip("=")


def ids(nodes: Iterable[Node | int]) -> set[int]:
    return {node if isinstance(node, int) else node.id for node in nodes}


class Cluster:
    """`cluster[2]` is the Node with that id: stop, kill, pause, resume, wipe or start it.

    The combined nodes are numbered from 1, the broker-only ones follow, and the controller-only
    ones are numbered from 101. `racks` are dealt out to the brokers in turn. `node_settings` is by
    id. `place` may give each new node other addresses. Questions go only to nodes that are serving,
    and so never hang on one that is paused.
    """

    def __init__(
        self,
        program: Program,
        folder: Path,
        *,
        combined: int = 0,
        brokers: int = 0,
        controllers: int = 0,
        quorum_key: str = VOTERS,
        racks: Sequence[str] = (),
        settings: Settings | None = None,
        node_settings: Mapping[int, Settings] | None = None,
        base_settings: Settings = QUICK_CLUSTER_SETTINGS,
        place: Callable[[Node], None] | None = None,
    ) -> None:
        self.program = program
        self.folder = folder
        self.quorum_key = quorum_key
        self.nodes: list[Node] = []
        self._racks = racks
        self._place = place
        self._kafka_cluster_id = new_cluster_id()
        self._kafka_directory_ids: dict[int, str] = {}
        self.settings: dict[str, str | int | None] = {
            "offsets.topic.replication.factor": min(3, combined + brokers),
            "share.coordinator.state.topic.replication.factor": min(3, combined + brokers),
            "transaction.state.log.replication.factor": min(3, combined + brokers),
            "transaction.state.log.min.isr": 2 if combined + brokers >= 3 else 1,
            **base_settings,
            **(settings or {}),
        }
        layout = ["broker,controller"] * combined + ["broker"] * brokers
        for roles in layout + ["controller"] * controllers:
            self._new_node(roles, None)
        self.set_voters([node for node in self.nodes if node.is_controller])
        for node_id, own in (node_settings or {}).items():
            self[node_id].settings.update(own)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getitem__(self, node_id: int) -> Node:
        return next(node for node in self.nodes if node.id == node_id)

    # Nodes

    @property
    def is_klamm(self) -> bool:
        return self.program.is_klamm

    @property
    def brokers(self) -> list[Node]:
        return [node for node in self.nodes if node.is_broker]

    @property
    def serving_brokers(self) -> list[Node]:
        return [node for node in self.brokers if node.is_serving]

    @property
    def bootstrap_servers(self) -> str:
        return ",".join(node.address for node in self.brokers)

    def rack(self, name: str) -> list[Node]:
        return [node for node in self.nodes if node.settings.get("broker.rack") == name]

    def add_node(
        self, roles: str = "broker", settings: Settings | None = None, *, node_id: int | None = None
    ) -> Node:
        """A node that is not yet started, nor a voter. Its id may be one that is taken."""
        node = self._new_node(roles, node_id)
        self._name_voters(node)
        node.settings.update(settings or {})
        return node

    def set_voters(self, voters: Sequence[Node]) -> None:
        """Names these as the quorum in every node's settings, for its next start."""
        self.voters = list(voters)
        for node in self.nodes:
            self._name_voters(node)

    def start(self, *nodes: Node) -> Self:
        """Starts these side by side, or all that are down, and waits until all brokers agree."""
        starting = nodes or [node for node in self.nodes if not node.is_running]
        for node in starting:
            node.launch()
        for node in starting:
            node.wait_until_ready()
        started = ids(node for node in starting if node.is_broker)
        for broker in self.serving_brokers:
            self._wait_until_listed(started, broker)
        return self

    def stop(self, *nodes: Node) -> None:
        """SIGTERM for these, or for all that run. Those that are only brokers go first."""
        stopping = nodes or [node for node in self.nodes if node.is_running]
        for is_controller in (False, True):
            with contextlib.ExitStack() as stack:
                for node in stopping:
                    if node.is_controller == is_controller:
                        node.begin_stop()
                        stack.callback(node.finish_stop)

    def kill(self, *nodes: Node) -> None:
        """kill -9 for these, or for all that run, at one instant."""
        killing = nodes or [node for node in self.nodes if node.is_running]
        self.check()
        children = [child for node in killing for child in node.children()]
        for node in killing:
            os.kill(node.pid, signal.SIGKILL)
        for node in killing:
            node.wait_for_exit()
        wait_until(lambda: not any(map(processes.is_alive, children)), "their children to die")

    def heal(self) -> None:
        """Resumes or starts every node, and waits until all replicas are in sync."""
        for node in self.nodes:
            node.resume()
        self.start()
        self.wait_for_brokers(self.brokers)
        self.wait_until_in_sync()

    def check(self) -> None:
        """Raises if a node has died or has printed a sanitizer's report."""
        for node in self.nodes:
            node.check()

    def close(self) -> None:
        """Frees everything. Klamm is stopped cleanly, since that is when leaks are reported."""
        with contextlib.ExitStack() as stack:
            for node in self.nodes:
                stack.push(node)
            self.check()
            if self.is_klamm:
                for node in self.nodes:
                    node.resume()
                self.stop()

    # What the cluster says

    def client(self) -> Client:
        """A new connection to some broker that is serving."""
        return self._some_broker().client()

    def call(self, api: str, version: int | None = None, /, **body: Any) -> Struct:
        """One request to some broker that is serving."""
        return self._ask(None, lambda client: client.call(api, version, **body))

    def broker_ids(self, via: Node | None = None) -> set[int]:
        """The brokers that are not fenced."""
        reply = self._ask(via, lambda client: client.call("Metadata", topics=[]))
        return {broker.node_id for broker in reply.brokers}

    def wait_for_brokers(self, expected: Iterable[Node | int]) -> None:
        """Until every serving broker lists exactly these."""
        self._wait_for_all_to_say(self.broker_ids, ids(expected))

    def describe_quorum(self, via: Node | None = None, version: int | None = None) -> Struct:
        """The metadata partition in DescribeQuorum's reply, which has any error of the whole."""
        topics = [{"topic_name": METADATA_TOPIC, "partitions": [{"partition_index": 0}]}]
        reply = self._ask(via, lambda client: client.call("DescribeQuorum", version, topics=topics))
        return reply if reply.error_code != Code.NONE else Struct(reply.topics[0].partitions[0])

    def active_controller(self) -> Node:
        """Waits for one that is serving."""

        def find() -> Node | None:
            quorum = self.describe_quorum()
            return self._if_serving(quorum.leader_id) if quorum.error_code == Code.NONE else None

        return self.wait_until(find, "an active controller")

    def partition(self, topic: Topic, partition: int = 0, via: Node | None = None) -> Struct | None:
        """Its entry in Metadata: leader_id, leader_epoch, replica_nodes, isr_nodes and so on."""
        found = self._ask(via, lambda client: client.metadata(topic.name)).partitions
        return next((Struct(each) for each in found if each.partition_index == partition), None)

    def leader_of(self, topic: Topic, partition: int = 0) -> Node:
        """Waits until the serving brokers agree on one of themselves, and it answers as leader."""

        def find() -> Node | None:
            views = [self.partition(topic, partition, via) for via in self.serving_brokers]
            named = {view.leader_id if view else -1 for view in views}
            if len(named) != 1 or not (leader := self._if_serving(named.pop())):
                return None
            reply = self._ask(leader, lambda client: client.list_offsets(topic, LATEST, partition))
            return leader if reply.error_code == Code.NONE else None

        return self.wait_until(find, f"a leader of {topic.name}-{partition}")

    def followers_of(self, topic: Topic, partition: int = 0) -> list[Node]:
        leader = self.leader_of(topic, partition)
        return [node for node in self.replicas_of(topic, partition) if node is not leader]

    def replicas_of(self, topic: Topic, partition: int = 0) -> list[Node]:
        found = self.wait_until(lambda: self.partition(topic, partition), topic.name)
        return [self[node_id] for node_id in found.replica_nodes]

    def isr_of(self, topic: Topic, partition: int = 0, via: Node | None = None) -> set[int]:
        found = self.partition(topic, partition, via)
        return set(found.isr_nodes if found else ())

    def wait_for_isr(
        self, topic: Topic, expected: Iterable[Node | int], partition: int = 0
    ) -> None:
        """Until every serving broker gives exactly these as the in-sync set."""
        self._wait_for_all_to_say(lambda via: self.isr_of(topic, partition, via), ids(expected))

    def wait_for_leader(self, topic: Topic, expected: Node | None, partition: int = 0) -> None:
        """Until every serving broker names this leader, or none."""

        def leader_id(via: Node) -> int | None:
            found = self.partition(topic, partition, via)
            return found.leader_id if found else None

        self._wait_for_all_to_say(leader_id, expected.id if expected else -1)

    def wait_until_in_sync(self) -> None:
        """Until every serving broker says that all partitions have a leader and all replicas."""

        def lacking(via: Node) -> list[str]:
            topics = self._ask(via, lambda client: client.call("Metadata", topics=None)).topics
            return [
                f"{topic.name}-{each.partition_index} led by {each.leader_id} with {each.isr_nodes}"
                for topic in topics
                for each in topic.partitions
                if each.leader_id < 0 or set(each.isr_nodes) != set(each.replica_nodes)
            ]

        self._wait_for_all_to_say(lacking, [])

    def coordinator_of(self, group: str) -> Node:
        """Waits for one that is serving and has loaded the group."""

        def find() -> Node | None:
            (found,) = self.call("FindCoordinator", coordinator_keys=[group]).coordinators
            if found.error_code != Code.NONE or not (node := self._if_serving(found.node_id)):
                return None
            wanted = [{"group_id": group, "topics": None}]
            reply = self._ask(node, lambda client: client.call("OffsetFetch", 9, groups=wanted))
            return node if reply.groups[0].error_code == Code.NONE else None

        return self.wait_until(find, f"the coordinator of {group}")

    def wait_until(self, probe: Callable[[], T | None], what: str) -> T:
        """Like wait.wait_until(), but fails at once if a node dies."""

        def checked() -> T | None:
            self.check()
            return probe()

        return wait_until(checked, what)

    # Topics and records

    def create_topic(
        self,
        config: Config | None = None,
        *,
        replicas: int = 3,
        partitions: int = 1,
        assignment: Sequence[Sequence[int]] | None = None,
        name: str | None = None,
    ) -> Topic:
        """Returns once it is served. `assignment` is each partition's brokers, the leader first."""
        spec = {
            "name": name or unique_name(),
            "num_partitions": -1 if assignment else partitions,
            "replication_factor": -1 if assignment else replicas,
            "assignments": [
                {"partition_index": index, "broker_ids": list(broker_ids)}
                for index, broker_ids in enumerate(assignment or ())
            ],
            "configs": config_entries(config),
        }
        (result,) = self.call("CreateTopics", topics=[spec], timeout_ms=TIMEOUT_MS).topics
        topic = Topic(result.name, succeeded(result).topic_id)
        for partition in range(result.num_partitions):
            self.leader_of(topic, partition)
        return topic

    def set_configs(self, kind: int, name: str, config: Config) -> None:
        """Sets values, or deletes those given as None, and waits until all brokers know."""
        via = self[int(name)] if name.isdigit() else None
        self._ask(via, lambda client: client.alter_configs_or_fail(kind, name, config))
        self.settle()

    def settle(self) -> None:
        """Returns once every serving broker has applied the metadata acknowledged so far."""
        marker = self.create_topic(assignment=[[self._some_broker().id]])
        self._ask(None, lambda client: client.delete_topic(marker))
        self._wait_for_all_to_say(lambda via: self.partition(marker, 0, via), None)

    def produce(
        self, topic: Topic, count: int = 1, *, partition: int = 0, acks: Literal["all", 1] = "all"
    ) -> list[bytes]:
        """Writes new values, each once however often it must try, and returns them.

        The producer id is made up, which Kafka allows, so that this needs no controller.
        """
        producer_id = (1 << 61) + secrets.randbits(60)
        values = [b"%x-%d" % (producer_id, index) for index in range(count)]
        for first in range(0, count, _BATCH_RECORDS):
            batch = batches.build(
                values[first : first + _BATCH_RECORDS],
                producer_id=producer_id,
                producer_epoch=0,
                base_sequence=first,
            )
            self.append(topic, partition, batch, -1 if acks == "all" else acks)
        return values

    def consume_all(self, topic: Topic, partition: int = 0) -> list[bytes | None]:
        """The values below the leader's high watermark."""
        return [record.value for record in self.records_of(topic, partition)]

    def records_of(self, topic: Topic, partition: int = 0) -> list[batches.Record]:
        """Starts again if leadership moves meanwhile."""
        while True:
            leader = self.leader_of(topic, partition)
            try:
                return self._ask(leader, lambda client: client.read_records(topic, partition))
            except RefusedError:
                if self.leader_of(topic, partition) is leader:
                    raise

    def load(self, topic: Topic, **options: Any) -> Load:
        """For `with`: a stock producer that writes to each partition until the block ends."""
        partitions = self._ask(None, lambda client: client.metadata(topic.name)).partitions
        return Load(self.bootstrap_servers, topic.name, len(partitions), **options)

    def assert_holds(self, topic: Topic, load: Load) -> None:
        """Each partition has what a finished load had acknowledged, in order, and nothing else."""
        for partition, expected in enumerate(load.acknowledged):
            found = self.consume_all(topic, partition)
            # Kafka's answer to a batch behind one that it turned away makes librdkafka take a new
            # epoch, and write again what was in doubt (docs/protocol.md).
            if not self.is_klamm:
                found = list(dict.fromkeys(found))
            if found != expected:
                pairs = enumerate(zip([*found, "the end"], [*expected, "the end"], strict=False))
                index, (have, want) = next(pair for pair in pairs if pair[1][0] != pair[1][1])
                raise AssertionError(
                    f"{topic.name}-{partition} has {len(found)} records and {len(expected)} were"
                    f" acknowledged; at {index} is {have!r} in place of {want!r}"
                )

    def append(self, topic: Topic, partition: int, batch: bytes, acks: int = -1) -> None:
        """Tries until the partition's leader has taken it."""

        def attempt() -> Struct | None:
            reply = self._ask(
                self.leader_of(topic, partition),
                lambda client: client.produce(topic, batch, partition, acks=acks),
            )
            return None if reply.error_code in _PASSING else reply

        succeeded(self.wait_until(attempt, f"{topic.name}-{partition} to take a batch"))

    def _new_node(self, roles: str, node_id: int | None) -> Node:
        is_broker = "broker" in roles
        if node_id is None:
            alike = [node.id for node in self.nodes if node.is_broker == is_broker]
            node_id = max(alike, default=0 if is_broker else FIRST_CONTROLLER_ID - 1) + 1
        name = f"node-{node_id}" + "-again" * sum(node.id == node_id for node in self.nodes)
        node = Node(self.program, self.folder / name, {VOTERS: None})
        if self._place:
            self._place(node)
        listeners = {
            "broker": f"PLAINTEXT://{node.address}",
            "controller": f"CONTROLLER://{node.controller_address}",
        }
        node.settings |= {
            "node.id": node_id,
            "process.roles": roles,
            "listeners": ",".join(listeners[role] for role in roles.split(",")),
            **self.settings,
        }
        if is_broker and self._racks:
            node.settings["broker.rack"] = self._racks[len(self.brokers) % len(self._racks)]
        self.nodes.append(node)
        return node

    def _name_voters(self, node: Node) -> None:
        with_ids = [f"{voter.id}@{voter.controller_address}" for voter in self.voters]
        node.format_args = ["--cluster-id", self._kafka_cluster_id]
        node.settings |= {VOTERS: None, BOOTSTRAP_SERVERS: None}
        if self.quorum_key == VOTERS:
            node.settings[VOTERS] = ",".join(with_ids)
            return
        node.settings[BOOTSTRAP_SERVERS] = ",".join(each.partition("@")[2] for each in with_ids)
        if node in self.voters:
            known = self._kafka_directory_ids
            first = (
                f"{each}:{known.setdefault(voter.id, new_cluster_id())}"
                for voter, each in zip(self.voters, with_ids, strict=True)
            )
            node.format_args += ["--initial-controllers", ",".join(first)]
        else:
            node.format_args += ["--no-initial-controllers"]

    def _some_broker(self) -> Node:
        if not (serving := self.serving_brokers):
            raise NodeError("no broker is serving")
        return serving[0]

    def _if_serving(self, node_id: int) -> Node | None:
        return next((node for node in self.nodes if node.id == node_id and node.is_serving), None)

    def _ask(self, node: Node | None, question: Callable[[Client], T]) -> T:
        node = node or self._some_broker()
        try:
            with Client(node.address, login=node.login) as client:
                return question(client)
        except (OSError, RefusedError):
            self.check()  # A node's death says more than the connection that it broke.
            raise

    def _wait_until_listed(self, expected: set[int], via: Node) -> None:
        self.wait_until(lambda: expected <= self.broker_ids(via), f"{via} to list {expected}")

    def _wait_for_all_to_say(self, question: Callable[[Node], object], expected: object) -> None:
        def answers() -> dict[int, object]:
            self.check()
            return {node.id: question(node) for node in self.serving_brokers}

        self._some_broker()
        wait_for_value(answers, dict.fromkeys(ids(self.serving_brokers), expected))
