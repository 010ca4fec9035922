"""Transactions, driven one request at a time, on a single node or a cluster.

    producer = Producer(broker, protocol=2).init()
    producer.send(topic, [b"kept"])
    producer.commit()  # Returns once the markers are written.
    assert committed_values(broker, topic) == [b"kept"]

`protocol` is the version of KIP-890 that a producer speaks. Under 1 it adds partitions and groups
itself and keeps its epoch. Under 2 the brokers add them, and each transaction has a new epoch.
"""

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from harness import batches
from harness.batches import Batch, Record
from harness.client import (
    LATEST,
    Client,
    RefusedError,
    Topic,
    fetch_topic,
    fetched_partitions,
    produce_body,
    produced_partition,
    succeeded,
    unique_name,
)
from harness.cluster import Cluster
from harness.codec import Struct
from harness.errors import Code
from harness.node import Node
from harness.wait import wait_for_value, wait_until

Brokers = Node | Cluster

PROTOCOLS = (1, 2)
READ_UNCOMMITTED, READ_COMMITTED = 0, 1
GROUP_KEY, TRANSACTION_KEY = 0, 1  # FindCoordinator's key types.
ABORT, COMMIT = 0, 1  # The types of control records.
STATE_TOPIC = "__transaction_state"
LONG_TIMEOUT_MS = 600_000  # No test reaches it.

# The last versions that a producer may use under protocol 1. Under 2 it uses the newest.
LAST_OF_PROTOCOL_1 = {"Produce": 11, "TxnOffsetCommit": 4, "EndTxn": 4}
LAST_ADD_PARTITIONS_OF_CLIENTS = 3

_NOT_READY = (
    Code.COORDINATOR_LOAD_IN_PROGRESS,
    Code.COORDINATOR_NOT_AVAILABLE,
    Code.NOT_COORDINATOR,
)
# What a client tries again after.
PASSING = (
    *_NOT_READY,
    Code.CONCURRENT_TRANSACTIONS,
    Code.NOT_LEADER_OR_FOLLOWER,
    Code.NOT_ENOUGH_REPLICAS,
    Code.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
    Code.REQUEST_TIMED_OUT,
)
_FINISHED = ("Empty", "CompleteCommit", "CompleteAbort")


class Routes:
    """Finds the node that a request is for, and keeps a connection to each."""

    def __init__(self, brokers: Brokers) -> None:
        self.brokers = brokers
        self._clients: dict[Node, Client] = {}

    def client(self, node: Node) -> Client:
        if node not in self._clients or self._clients[node].socket.fileno() < 0:
            self._clients[node] = node.client()
        return self._clients[node]

    def leader(self, topic: Topic, partition: int = 0) -> Node:
        if isinstance(self.brokers, Node):
            return self.brokers
        return self.brokers.leader_of(topic, partition)

    def coordinator(self, key: str, key_type: int = TRANSACTION_KEY) -> Node:
        """Waits for one that is serving and has loaded the key's partition."""

        def find() -> Node | None:
            self.brokers.check()
            serving = self._serving()
            reply = self.client(serving[0]).call(
                "FindCoordinator", key_type=key_type, coordinator_keys=[key]
            )
            (found,) = reply.coordinators
            node = next((node for node in serving if node.id == found.node_id), None)
            if found.error_code != Code.NONE or node is None:
                return None
            return node if self._has_loaded(node, key, key_type) else None

        return wait_until(find, f"the coordinator of {key}")

    def _serving(self) -> list[Node]:
        return [self.brokers] if isinstance(self.brokers, Node) else self.brokers.serving_brokers

    def _has_loaded(self, node: Node, key: str, key_type: int) -> bool:
        call = self.client(node).call
        if key_type == GROUP_KEY:
            (result,) = call("OffsetFetch", 9, groups=[{"group_id": key, "topics": None}]).groups
        else:
            (result,) = call("DescribeTransactions", transactional_ids=[key]).transaction_states
        return result.error_code not in _NOT_READY


class Producer:
    """Remembers its id, epoch and sequences.

    A method named for an API sends exactly one request to the right node, and returns the result,
    error or not; `fields` replace what it would put in the request. The others retry as a client
    does, and raise on any other error.
    """

    def __init__(
        self,
        brokers: Brokers,
        protocol: int = 2,
        *,
        name: str | None = None,
        timeout_ms: int = LONG_TIMEOUT_MS,
    ) -> None:
        self.routes = Routes(brokers)
        self.protocol = protocol
        self.name = unique_name("txn") if name is None else name
        self.timeout_ms = timeout_ms
        self.id = -1
        self.epoch = -1
        self._sequences: dict[tuple[Topic, int], int] = {}

    def successor(self) -> "Producer":
        """Another process with the same transactional id, which has yet to call init()."""
        brokers = self.routes.brokers
        return Producer(brokers, self.protocol, name=self.name, timeout_ms=self.timeout_ms)

    def copy(self) -> "Producer":
        """Another process that was handed this one's producer id, epoch and sequences."""
        other = self.successor()
        other.id, other.epoch, other._sequences = self.id, self.epoch, dict(self._sequences)
        return other

    def coordinator(self) -> Node:
        return self.routes.coordinator(self.name)

    # What a client does

    def init(self, **fields: Any) -> Self:
        self._take_identity(self.insist(lambda: self.init_producer_id(**fields), "InitProducerId"))
        return self

    def bump_epoch(self) -> Self:
        """Asks for a new epoch by showing the present one, as after an abortable error."""
        return self.init(producer_id=self.id, producer_epoch=self.epoch)

    def add(self, topic: Topic, *partitions: int) -> None:
        def attempt() -> Struct:
            codes = self.add_partitions_to_txn({topic: partitions or [0]}).values()
            return Struct(error_code=next(filter(None, codes), Code.NONE))

        self.insist(attempt, "AddPartitionsToTxn")

    def send(
        self, topic: Topic, records: Iterable[Record | bytes], partition: int = 0, **options: Any
    ) -> int:
        """Writes one batch, built with batches.build's options, and returns its base offset."""
        if self.protocol == 1:
            self.add(topic, partition)
        items = list(records)
        batch = self.batch(topic, items, partition, **options)
        result = self.insist(lambda: self.produce(topic, batch, partition), "Produce")
        self._sequences[topic, partition] = self._sequences.get((topic, partition), 0) + len(items)
        return int(result.base_offset)

    def send_offset(
        self, group: str, topic: Topic, offset: int, partition: int = 0, **fields: Any
    ) -> None:
        if self.protocol == 1:
            self.add_group(group)

        def attempt() -> Struct:
            code = self.txn_offset_commit(group, topic, offset, partition, **fields)
            return Struct(error_code=code)

        self.insist(attempt, "TxnOffsetCommit")

    def add_group(self, group: str) -> None:
        def attempt() -> Struct:
            self.routes.coordinator(group, GROUP_KEY)  # So that __consumer_offsets exists.
            return Struct(error_code=self.add_offsets_to_txn(group))

        self.insist(attempt, "AddOffsetsToTxn")

    def commit(self, *, waits: bool = True) -> None:
        self.end(True, waits=waits)

    def abort(self, *, waits: bool = True) -> None:
        self.end(False, waits=waits)

    def end(self, committed: bool, *, waits: bool = True) -> None:
        """The reply comes before the markers are written. `waits` waits for those too."""
        reply = self.insist(lambda: self.end_txn(committed), "EndTxn")
        if self.protocol == 2:
            self._take_identity(reply)
        if waits:
            self.wait_for_markers()

    def wait_for_markers(self) -> None:
        """Until no transaction is open or ending: each marker is then below its high watermark."""
        wait_until(lambda: self.state() in _FINISHED, f"the markers of {self.name}")

    def wait_for_state(self, state: str) -> None:
        wait_for_value(self.state, state)

    def state(self) -> str:
        return str(
            self.insist(self.describe_transactions, "DescribeTransactions").transaction_state
        )

    def partitions(self) -> set[tuple[str, int]]:
        """Those that the coordinator has in the transaction, by topic name and index."""
        topics = self.insist(self.describe_transactions, "DescribeTransactions").topics
        return {(topic.topic, index) for topic in topics for index in topic.partitions}

    def insist(self, attempt: Callable[[], Struct], what: str) -> Struct:
        """How every request is retried."""

        def settled() -> Struct | None:
            result = attempt()
            return None if result.error_code in PASSING else result

        return succeeded(wait_until(settled, f"{what} to be answered for good"))

    def batch(
        self, topic: Topic, records: Iterable[Record | bytes], partition: int = 0, **options: Any
    ) -> bytes:
        """The batch that would come next. Only send() moves the sequence on."""
        own: dict[str, Any] = {
            "producer_id": self.id,
            "producer_epoch": self.epoch,
            "base_sequence": self._sequences.get((topic, partition), 0),
            "flags": batches.TRANSACTIONAL,
        }
        return batches.build(records, **(own | options))

    # One request each

    def init_producer_id(self, version: int | None = None, **fields: Any) -> Struct:
        body = {"transactional_id": self.name, "transaction_timeout_ms": self.timeout_ms}
        return self._ask_coordinator("InitProducerId", version, body | fields)

    def add_partitions_to_txn(
        self,
        wanted: Mapping[Topic, Sequence[int]],
        version: int = LAST_ADD_PARTITIONS_OF_CLIENTS,
        **fields: Any,
    ) -> dict[tuple[str, int], int]:
        """The error codes by topic name and partition. Versions from 4 on are for brokers."""
        topics = [{"name": topic.name, "partitions": each} for topic, each in wanted.items()]
        entry = self.identity() | {"topics": topics} | fields
        if version <= LAST_ADD_PARTITIONS_OF_CLIENTS:
            body = {f"v3_and_below_{name}": value for name, value in entry.items()}
            reply = self._ask_coordinator("AddPartitionsToTxn", version, body)
            return partition_codes(reply.results_by_topic_v3_and_below)
        reply = self._ask_coordinator("AddPartitionsToTxn", version, {"transactions": [entry]})
        (result,) = succeeded(reply).results_by_transaction
        return partition_codes(result.topic_results)

    def add_offsets_to_txn(self, group: str, version: int | None = None, **fields: Any) -> int:
        body = self.identity() | {"group_id": group} | fields
        code: int = self._ask_coordinator("AddOffsetsToTxn", version, body).error_code
        return code

    def produce(
        self,
        topic: Topic,
        batch: bytes,
        partition: int = 0,
        version: int | None = None,
        **fields: Any,
    ) -> Struct:
        body = produce_body(topic, batch, partition) | {"transactional_id": self.name} | fields
        client = self.routes.client(self.routes.leader(topic, partition))
        return produced_partition(client.call("Produce", self.version("Produce", version), **body))

    def txn_offset_commit(
        self,
        group: str,
        topic: Topic,
        offset: int,
        partition: int = 0,
        *,
        version: int | None = None,
        metadata: str | None = "",
        leader_epoch: int = -1,
        **fields: Any,
    ) -> int:
        """Without `fields`, commits as one who is not a member."""
        entry = {
            "partition_index": partition,
            "committed_offset": offset,
            "committed_leader_epoch": leader_epoch,
            "committed_metadata": metadata,
        }
        topics = [{"name": topic.name, "topic_id": topic.id, "partitions": [entry]}]
        body = self.identity() | {"group_id": group, "topics": topics} | fields
        client = self.routes.client(self.routes.coordinator(group, GROUP_KEY))
        reply = client.call("TxnOffsetCommit", self.version("TxnOffsetCommit", version), **body)
        code: int = reply.topics[0].partitions[0].error_code
        return code

    def end_txn(self, committed: bool, version: int | None = None, **fields: Any) -> Struct:
        body = self.identity() | {"committed": committed} | fields
        return self._ask_coordinator("EndTxn", self.version("EndTxn", version), body)

    def describe_transactions(self) -> Struct:
        body = {"transactional_ids": [self.name]}
        (result,) = self._ask_coordinator("DescribeTransactions", None, body).transaction_states
        return Struct(result)

    def write_txn_markers(
        self,
        committed: bool,
        topic: Topic,
        partition: int = 0,
        *,
        version: int | None = None,
        **fields: Any,
    ) -> int:
        """Writes one marker behind the coordinator's back, as an operator's abort does."""
        marker = {
            "producer_id": self.id,
            "producer_epoch": self.epoch,
            "transaction_result": committed,
            "topics": [{"name": topic.name, "partition_indexes": [partition]}],
        }
        client = self.routes.client(self.routes.leader(topic, partition))
        (result,) = client.call("WriteTxnMarkers", version, markers=[marker | fields]).markers
        code: int = result.topics[0].partitions[0].error_code
        return code

    def identity(self) -> dict[str, Any]:
        return {"transactional_id": self.name, "producer_id": self.id, "producer_epoch": self.epoch}

    def version(self, api: str, given: int | None = None) -> int | None:
        """The one given, or else the newest of its protocol."""
        return LAST_OF_PROTOCOL_1.get(api) if given is None and self.protocol == 1 else given

    def _ask_coordinator(self, api: str, version: int | None, body: Mapping[str, Any]) -> Struct:
        return self.routes.client(self.coordinator()).call(api, version, **body)

    def _take_identity(self, reply: Struct) -> None:
        self.id, self.epoch = reply.producer_id, reply.producer_epoch
        self._sequences.clear()


def partition_codes(topic_results: Iterable[Struct]) -> dict[tuple[str, int], int]:
    """From an AddPartitionsToTxn reply."""
    return {
        (topic.name, partition.partition_index): partition.partition_error_code
        for topic in topic_results
        for partition in topic.results_by_partition
    }


# Reading


def marker_type(batch: Batch) -> int | None:
    """ABORT or COMMIT, or None for a batch of data or a marker that compaction has emptied."""
    if not batch.attributes & batches.CONTROL or not batch.records:
        return None
    return int(struct.unpack(">hh", batch.records[0].key or b"")[1])


def marker_coordinator_epoch(batch: Batch) -> int:
    return int(struct.unpack(">hi", batch.records[0].value or b"")[1])


def fetch_committed(
    client: Client,
    topic: Topic,
    offset: int = 0,
    partition: int = 0,
    *,
    version: int | None = None,
    **fields: Any,
) -> Struct:
    """Like Client.fetch(), under read_committed."""
    wanted = [fetch_topic(topic, {partition: offset}, **fields)]
    reply = client.call("Fetch", version, isolation_level=READ_COMMITTED, topics=wanted)
    (result,) = fetched_partitions(reply)
    return result


def visible_records(fetched: Struct) -> list[Record]:
    """What a client delivers of one partition of one Fetch reply.

    An entry of the aborted list hides its producer's transactional batches from its first offset
    up to that producer's next abort marker.
    """
    coming = sorted(fetched.aborted_transactions or [], key=lambda each: each.first_offset)
    aborting: set[int] = set()
    visible: list[Record] = []
    for batch in fetched.batches:
        while coming and coming[0].first_offset <= batch.last_offset:
            aborting.add(coming.pop(0).producer_id)
        if batch.attributes & batches.CONTROL:
            if marker_type(batch) == ABORT:
                aborting.discard(batch.producer_id)
        elif not (batch.attributes & batches.TRANSACTIONAL and batch.producer_id in aborting):
            visible += batch.records
    return visible


def last_stable_offset(client: Client, topic: Topic, partition: int = 0) -> int:
    result = client.list_offsets(topic, LATEST, partition, isolation_level=READ_COMMITTED)
    return int(succeeded(result).offset)


def read_committed(
    client: Client, topic: Topic, partition: int = 0, *, offset: int | None = None, **fields: Any
) -> list[Record]:
    """From `offset`, or the log's start, to the last stable offset that the fetches report.

    With an `offset` it asks nothing but Fetch, so a follower can answer. `fields` go into each
    fetch's partition: a small `partition_max_bytes` gives one batch a reply.
    """
    position = client.start_offset(topic, partition) if offset is None else offset
    found: list[Record] = []
    while True:
        result = succeeded(fetch_committed(client, topic, position, partition, **fields))
        found += [record for record in visible_records(result) if (record.offset or 0) >= position]
        if result.batches and result.batches[-1].last_offset >= position:
            position = result.batches[-1].last_offset + 1
        elif position < result.last_stable_offset:
            raise RefusedError(f"a consumer would be stuck at {position}: {result}")
        if position >= result.last_stable_offset:
            return found


def committed_values(brokers: Brokers, topic: Topic, partition: int = 0) -> list[bytes | None]:
    """What a read_committed consumer gets from the leader."""
    with Client(Routes(brokers).leader(topic, partition).address) as client:
        return [record.value for record in read_committed(client, topic, partition)]


def stable_offset(brokers: Brokers, group: str, topic: Topic, partition: int = 0) -> Struct:
    """The partition's entry in an OffsetFetch that requires stable offsets."""
    wanted = [{"name": topic.name, "partition_indexes": [partition]}]
    routes = Routes(brokers)
    reply = routes.client(routes.coordinator(group, GROUP_KEY)).call(
        "OffsetFetch", 9, groups=[{"group_id": group, "topics": wanted}], require_stable=True
    )
    return Struct(succeeded(reply.groups[0]).topics[0].partitions[0])
