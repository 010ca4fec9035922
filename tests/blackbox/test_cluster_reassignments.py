"""AlterPartitionReassignments and ListPartitionReassignments."""

import pytest

from harness.client import Topic
from harness.errors import Code
from harness.steering import reassign, reassignments, wait_until_reassigned
from harness.wait import wait_for_value


def wait_for_folders(cluster, topic, expected):
    def holders():
        return {
            node.id
            for node in cluster.brokers
            if any((folder / f"{topic.name}-0").exists() for folder in node.log_dirs)
        }

    wait_for_value(holders, expected)


def test_a_partition_moves_grows_and_shrinks_under_load(shared_cluster):
    cluster = shared_cluster
    topic = cluster.create_topic({"min.insync.replicas": 2}, assignment=[[1, 2]])
    with cluster.load(topic) as load:
        for target in ([3, 2], [3, 2, 1], [1], [2, 3]):
            load.wait_for_progress()
            assert reassign(cluster, topic, target) == Code.NONE
            wait_until_reassigned(cluster, topic)
            assert cluster.partition(topic).replica_nodes == target
            assert cluster.isr_of(topic) == set(target)
            wait_for_folders(cluster, topic, set(target))
        load.wait_for_progress()
    cluster.assert_holds(topic, load)


def test_a_move_is_listed_until_it_ends_or_is_cancelled(shared_cluster):
    cluster = shared_cluster
    topic = cluster.create_topic(assignment=[[1, 2], [1, 2], [1, 2]])
    acknowledged = cluster.produce(topic, count=10, partition=1)
    cluster[3].stop()
    assert reassign(cluster, topic, [3, 2], 0) == Code.NONE
    assert reassign(cluster, topic, [3], 1) == Code.NONE
    assert reassignments(cluster, topic) == {0: ([3, 2, 1], [3], [1]), 1: ([3, 1, 2], [3], [1, 2])}
    wanted = [
        {"name": topic.name, "partition_indexes": [1, 2, 9]},
        {"name": "absent", "partition_indexes": [0]},
    ]
    (listed,) = cluster.call("ListPartitionReassignments", topics=wanted).topics
    assert [each.partition_index for each in listed.partitions] == [1]

    assert reassign(cluster, topic, None, 0) == Code.NONE
    assert list(reassignments(cluster, topic)) == [1]
    cluster.start(cluster[3])
    wait_until_reassigned(cluster, topic)
    assert [cluster.partition(topic, index).replica_nodes for index in (0, 1)] == [[2, 1], [3]]
    assert cluster.consume_all(topic, 1) == acknowledged


def test_a_move_outlasts_a_restart_of_the_controller(shared_cluster):
    cluster = shared_cluster
    topic = cluster.create_topic(assignment=[[1]])
    cluster[3].stop()
    assert reassign(cluster, topic, [3]) == Code.NONE
    cluster[101].restart("kill")
    assert reassignments(cluster, topic) == {0: ([3, 1], [3], [1])}
    cluster.start(cluster[3])
    cluster.wait_for_leader(topic, cluster[3])


@pytest.mark.parametrize(
    ("target", "partition", "code"),
    [
        ([], 0, Code.INVALID_REPLICA_ASSIGNMENT),
        ([1, 1], 0, Code.INVALID_REPLICA_ASSIGNMENT),
        ([1, 9], 0, Code.INVALID_REPLICA_ASSIGNMENT),
        ([1, -1], 0, Code.INVALID_REPLICA_ASSIGNMENT),
        ([1, 101], 0, Code.INVALID_REPLICA_ASSIGNMENT),
        ([1, 2, 3], 0, Code.INVALID_REPLICATION_FACTOR),
        ([1], 0, Code.INVALID_REPLICATION_FACTOR),
        (None, 0, Code.NO_REASSIGNMENT_IN_PROGRESS),
        ([1, 3], 1, Code.UNKNOWN_TOPIC_OR_PARTITION),
        ([1, 3], -1, Code.UNKNOWN_TOPIC_OR_PARTITION),
    ],
)
def test_a_bad_request_changes_nothing(shared_cluster, target, partition, code):
    topic = shared_cluster.create_topic(assignment=[[1, 2]])
    assert reassign(shared_cluster, topic, target, partition, may_change_count=False) == code
    assert reassignments(shared_cluster, topic) == {}
    assert shared_cluster.partition(topic).replica_nodes == [1, 2]


def test_an_unknown_topic_cannot_be_moved(shared_cluster):
    assert reassign(shared_cluster, Topic("absent", None), [1]) == Code.UNKNOWN_TOPIC_OR_PARTITION
