"""The everyday requests, one call each, so that a test spells out only what it is about."""

import dataclasses
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

from harness import batches
from harness.batches import Batch, Record
from harness.codec import Struct
from harness.connection import Connection
from harness.errors import Code
from harness.wait import wait_until

# ListOffsets' special timestamps.
LATEST, EARLIEST, MAX_TIMESTAMP, EARLIEST_LOCAL, LATEST_TIERED, EARLIEST_PENDING_UPLOAD = range(
    -1, -7, -1
)
# Config resource types, and IncrementalAlterConfigs' operations.
TOPIC, BROKER = 2, 4
SET, DELETE, APPEND, SUBTRACT = range(4)

TIMEOUT_MS = 30_000

Config = Mapping[str, str | int | None]


class RefusedError(Exception):
    """A request that a test needed to succeed did not."""


@dataclasses.dataclass(frozen=True)
class Topic:
    name: str
    id: uuid.UUID


def unique_name(prefix: str = "topic") -> str:
    return f"{prefix}-{uuid.uuid4().hex[:12]}"


def succeeded(result: Struct) -> Struct:
    if result.error_code != Code.NONE:
        raise RefusedError(result)
    return result


def config_entries(config: Config | None) -> list[dict[str, Any]]:
    return [
        {"name": name, "value": None if value is None else str(value)}
        for name, value in (config or {}).items()
    ]


def produce_body(
    topic: Topic, records: bytes | None, partition: int = 0, acks: int = -1
) -> dict[str, Any]:
    data = [{"index": partition, "records": records}]
    return {
        "acks": acks,
        "timeout_ms": TIMEOUT_MS,
        "topic_data": [{"name": topic.name, "topic_id": topic.id, "partition_data": data}],
    }


def fetch_topic(topic: Topic, offsets: Mapping[int, int], **fields: Any) -> dict[str, Any]:
    """An entry of a Fetch's topics. `offsets` is by partition, and `fields` go into each."""
    partitions = [
        {"partition": index, "fetch_offset": offset, "partition_max_bytes": 1 << 20, **fields}
        for index, offset in offsets.items()
    ]
    return {"topic": topic.name, "topic_id": topic.id, "partitions": partitions}


def produced_partition(reply: Struct) -> Struct:
    (topic,) = reply.responses
    (partition,) = topic.partition_responses
    return Struct(partition)


def fetched_partitions(reply: Struct) -> list[Struct]:
    """Every partition in a Fetch reply, with its records parsed into `batches`."""
    return [
        Struct(partition, batches=batches.read(partition.records or b""))
        for topic in succeeded(reply).responses
        for partition in topic.partitions
    ]


class Client(Connection):
    """Methods named for an API return its result, error or not. The others raise on an error."""

    def create_topic(
        self, config: Config | None = None, *, partitions: int = 1, name: str | None = None
    ) -> Topic:
        """Returns once every partition is served."""
        spec = {
            "name": name or unique_name(),
            "num_partitions": partitions,
            "replication_factor": 1,
            "configs": config_entries(config),
        }
        (result,) = self.call("CreateTopics", topics=[spec]).topics
        topic = Topic(result.name, succeeded(result).topic_id)
        self.wait_until_served(topic, partitions)
        return topic

    def wait_until_served(self, topic: Topic, partitions: int = 1) -> None:
        wanted = [{"partition_index": index, "timestamp": LATEST} for index in range(partitions)]
        request = [{"name": topic.name, "partitions": wanted}]

        def served() -> bool:
            (result,) = self.call("ListOffsets", replica_id=-1, topics=request).topics
            return all(partition.error_code == Code.NONE for partition in result.partitions)

        wait_until(served, f"{topic.name} to be served")

    def find_topic(self, name: str) -> Topic:
        """Waits for a topic that something else creates."""
        wait_until(lambda: self.metadata(name).error_code == Code.NONE, f"{name} to exist")
        found = self.metadata(name)
        topic = Topic(name, found.topic_id)
        self.wait_until_served(topic, len(found.partitions))
        return topic

    def delete_topic(self, topic: Topic) -> None:
        reply = self.call("DeleteTopics", topics=[{"name": topic.name}], timeout_ms=TIMEOUT_MS)
        succeeded(reply.responses[0])
        self.wait_until_gone(topic.name)

    def wait_until_gone(self, name: str) -> None:
        unknown = Code.UNKNOWN_TOPIC_OR_PARTITION
        wait_until(lambda: self.metadata(name).error_code == unknown, f"{name} to go")

    def metadata(self, name: str, version: int | None = None, *, create: bool = False) -> Struct:
        body = {"topics": [{"name": name}], "allow_auto_topic_creation": create}
        (topic,) = self.call("Metadata", version, **body).topics
        return Struct(topic)

    def produce(
        self,
        topic: Topic,
        records: bytes | None,
        partition: int = 0,
        *,
        version: int | None = None,
        acks: int = -1,
    ) -> Struct:
        body = produce_body(topic, records, partition, acks)
        return produced_partition(self.call("Produce", version, **body))

    def append(
        self, topic: Topic, records: Iterable[Record | bytes], partition: int = 0, **options: Any
    ) -> int:
        """Produces one batch, built with batches.build's options, and returns its base offset."""
        result = self.produce(topic, batches.build(records, **options), partition)
        return int(succeeded(result).base_offset)

    def fetch(
        self,
        topic: Topic,
        offset: int = 0,
        partition: int = 0,
        *,
        version: int | None = None,
        **fields: Any,
    ) -> Struct:
        """One partition, without waiting. `fields` go into the request's partition."""
        wanted = fetch_topic(topic, {partition: offset}, **fields)
        (result,) = fetched_partitions(self.call("Fetch", version, topics=[wanted]))
        return result

    def read_batches(self, topic: Topic, partition: int = 0) -> list[Batch]:
        """From the log's start to its end, stepping by each batch's last offset as clients do."""
        found: list[Batch] = []
        offset, end = self.start_offset(topic, partition), self.end_offset(topic, partition)
        while offset < end:
            result = succeeded(self.fetch(topic, offset, partition))
            if not result.batches or result.batches[-1].last_offset < offset:
                raise RefusedError(f"a consumer would be stuck at {offset}, short of {end}")
            found += result.batches
            offset = found[-1].last_offset + 1
        return found

    def read_records(self, topic: Topic, partition: int = 0) -> list[Record]:
        start = self.start_offset(topic, partition)
        records = batches.records_of(self.read_batches(topic, partition))
        return [record for record in records if (record.offset or 0) >= start]

    def read_values(self, topic: Topic, partition: int = 0) -> list[bytes | None]:
        return [record.value for record in self.read_records(topic, partition)]

    def list_offsets(
        self,
        topic: Topic,
        timestamp: int,
        partition: int = 0,
        *,
        version: int | None = None,
        isolation_level: int = 0,
        **fields: Any,
    ) -> Struct:
        wanted = {"partition_index": partition, "timestamp": timestamp, **fields}
        reply = self.call(
            "ListOffsets",
            version,
            replica_id=-1,
            isolation_level=isolation_level,
            topics=[{"name": topic.name, "partitions": [wanted]}],
        )
        return _only_partition(reply)

    def start_offset(self, topic: Topic, partition: int = 0) -> int:
        return int(succeeded(self.list_offsets(topic, EARLIEST, partition)).offset)

    def end_offset(self, topic: Topic, partition: int = 0) -> int:
        return int(succeeded(self.list_offsets(topic, LATEST, partition)).offset)

    def offset_for_leader_epoch(
        self,
        topic: Topic,
        epoch: int,
        partition: int = 0,
        *,
        version: int | None = None,
        **fields: Any,
    ) -> Struct:
        wanted = {"partition": partition, "leader_epoch": epoch, **fields}
        topics = [{"topic": topic.name, "partitions": [wanted]}]
        return _only_partition(
            self.call("OffsetForLeaderEpoch", version, replica_id=-1, topics=topics)
        )

    def delete_records(
        self, topic: Topic, offset: int, partition: int = 0, *, version: int | None = None
    ) -> Struct:
        wanted = {"partition_index": partition, "offset": offset}
        topics = [{"name": topic.name, "partitions": [wanted]}]
        reply = self.call("DeleteRecords", version, topics=topics, timeout_ms=TIMEOUT_MS)
        return _only_partition(reply)

    def new_producer_id(self) -> int:
        def granted() -> Struct | None:
            reply = self.call("InitProducerId", transactional_id=None)
            return None if reply.error_code == Code.COORDINATOR_LOAD_IN_PROGRESS else reply

        return int(succeeded(wait_until(granted, "a producer id")).producer_id)

    def describe_producers(self, topic: Topic, partition: int = 0) -> Struct:
        topics = [{"name": topic.name, "partition_indexes": [partition]}]
        return _only_partition(self.call("DescribeProducers", topics=topics))

    def describe_configs(
        self,
        kind: int,
        name: str,
        keys: list[str] | None = None,
        *,
        version: int | None = None,
        **fields: Any,
    ) -> Struct:
        resource = {"resource_type": kind, "resource_name": name, "configuration_keys": keys}
        (result,) = self.call("DescribeConfigs", version, resources=[resource], **fields).results
        return Struct(result)

    def configs(self, kind: int, name: str) -> dict[str, Struct]:
        """Every setting of a resource, with synonyms, by name."""
        result = succeeded(self.describe_configs(kind, name, include_synonyms=True))
        return {entry.name: entry for entry in result.configs}

    def incremental_alter_configs(
        self,
        kind: int,
        name: str,
        config: Config,
        operation: int = SET,
        *,
        version: int | None = None,
        validate_only: bool = False,
    ) -> Struct:
        entries = [entry | {"config_operation": operation} for entry in config_entries(config)]
        resource = {"resource_type": kind, "resource_name": name, "configs": entries}
        reply = self.call(
            "IncrementalAlterConfigs", version, resources=[resource], validate_only=validate_only
        )
        (result,) = reply.responses
        return Struct(result)

    def set_configs(self, kind: int, name: str, config: Config) -> None:
        """Sets values, or deletes those given as None, and returns once they are in force."""
        self.alter_configs_or_fail(kind, name, config)
        self.settle()

    def alter_configs_or_fail(self, kind: int, name: str, config: Config) -> None:
        for operation in (SET, DELETE):
            part = {k: v for k, v in config.items() if (v is None) == (operation == DELETE)}
            if part:
                succeeded(self.incremental_alter_configs(kind, name, part, operation))

    def settle(self) -> None:
        """Returns once the broker has applied every metadata change acknowledged so far.

        Kafka's controller replies before its broker has caught up. Changes are applied in order,
        so a topic that has come and gone shows that all before it are done.
        """
        self.delete_topic(self.create_topic(name=unique_name("settle")))


def _only_partition(reply: Struct) -> Struct:
    (topic,) = reply.topics
    (partition,) = topic.partitions
    return Struct(partition)
