"""An operator's requests to a cluster: elections, reassignments and feature levels."""

from collections.abc import Sequence

from harness.client import TIMEOUT_MS, Topic
from harness.cluster import Cluster
from harness.codec import Struct

PREFERRED, UNCLEAN = 0, 1
UPGRADE, SAFE_DOWNGRADE = 1, 2


def elect(cluster: Cluster, topic: Topic, election_type: int, partition: int = 0) -> int:
    wanted = [{"topic": topic.name, "partitions": [partition]}]
    reply = cluster.call(
        "ElectLeaders", election_type=election_type, topic_partitions=wanted, timeout_ms=TIMEOUT_MS
    )
    return int(reply.replica_election_results[0].partition_result[0].error_code)


def reassign(
    cluster: Cluster,
    topic: Topic,
    replicas: Sequence[int] | None,
    partition: int = 0,
    *,
    may_change_count: bool = True,
) -> int:
    """None cancels."""
    partitions = [{"partition_index": partition, "replicas": replicas}]
    reply = cluster.call(
        "AlterPartitionReassignments",
        topics=[{"name": topic.name, "partitions": partitions}],
        allow_replication_factor_change=may_change_count,
        timeout_ms=TIMEOUT_MS,
    )
    return int(reply.responses[0].partitions[0].error_code)


def reassignments(cluster: Cluster, topic: Topic) -> dict[int, tuple[list[int], ...]]:
    """By partition: all its replicas, those being added and those being removed."""
    reply = cluster.call("ListPartitionReassignments", topics=None, timeout_ms=TIMEOUT_MS)
    return {
        each.partition_index: (each.replicas, each.adding_replicas, each.removing_replicas)
        for listed in reply.topics
        if listed.name == topic.name
        for each in listed.partitions
    }


def wait_until_reassigned(cluster: Cluster, topic: Topic) -> None:
    cluster.wait_until(lambda: not reassignments(cluster, topic), f"{topic.name} to be reassigned")
    cluster.settle()


def describe_partition(cluster: Cluster, topic: Topic) -> Struct:
    """The first one, from DescribeTopicPartitions."""
    reply = cluster.call("DescribeTopicPartitions", topics=[{"name": topic.name}])
    return Struct(reply.topics[0].partitions[0])


def update_features(
    cluster: Cluster, levels: dict[str, int], upgrade_type: int = UPGRADE, **fields: object
) -> Struct:
    updates = [
        {"feature": name, "max_version_level": level, "upgrade_type": upgrade_type}
        for name, level in levels.items()
    ]
    return cluster.call("UpdateFeatures", None, feature_updates=updates, **fields)
