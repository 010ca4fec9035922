"""cordoned.log.dirs (KIP-1066)."""

import pytest

from harness.client import BROKER, TIMEOUT_MS, RefusedError, unique_name
from harness.errors import Code
from harness.placement import layout
from harness.refusal import refusal
from harness.steering import reassign, wait_until_reassigned
from harness.wait import wait_for_value

KEY = "cordoned.log.dirs"


def cordons(node):
    with node.client() as client:
        results = client.call("DescribeLogDirs", topics=[]).results
    return [each.is_cordoned for each in sorted(results, key=lambda each: each.log_dir)]


def try_creating(via, replicas=-1, assignment=()):
    topic = {
        "name": unique_name(),
        "num_partitions": -1 if assignment else 1,
        "replication_factor": replicas,
        "assignments": [{"partition_index": 0, "broker_ids": each} for each in assignment],
    }
    reply = via.call("CreateTopics", topics=[topic], validate_only=True, timeout_ms=TIMEOUT_MS)
    return reply.topics[0].error_code


def test_a_cordoned_folder_serves_what_it_has_and_takes_nothing_new(new_node):
    node = new_node()
    node.settings["log.dirs"] = f"{node.folder}/a,{node.folder}/b"
    first, second = node.log_dirs
    client = node.start().client()
    old = client.create_topic(partitions=2)
    client.set_configs(BROKER, "1", {KEY: str(first)})
    wait_for_value(lambda: cordons(node), [True, False])
    new = client.create_topic(partitions=4)
    assert len(list(second.glob(f"{new.name}-*"))) == 4
    assert [client.append(old, [b"x"], partition) for partition in range(2)] == [0, 0]
    move = [{"path": str(first), "topics": [{"name": new.name, "partitions": [0]}]}]
    reply = client.call("AlterReplicaLogDirs", dirs=move)
    assert reply.results[0].partitions[0].error_code == Code.INVALID_REPLICA_ASSIGNMENT

    for name, value in (("1", "/elsewhere"), ("1", f"*,{first}"), ("", "*")):
        with pytest.raises(RefusedError, match="INVALID_REQUEST"):
            client.alter_configs_or_fail(BROKER, name, {KEY: value})

    client.alter_configs_or_fail(BROKER, "1", {KEY: f"{first},{second}"})
    wait_for_value(lambda: try_creating(client, 1), Code.INVALID_REPLICATION_FACTOR)
    client.alter_configs_or_fail(BROKER, "1", {KEY: None})
    wait_for_value(lambda: (try_creating(client, 1), cordons(node)), (Code.NONE, [False, False]))


def test_a_broker_whose_folders_are_all_cordoned_gets_no_new_replica(new_cluster):
    cluster = new_cluster(combined=1, brokers=2).start()
    kept, other = (cluster.create_topic(assignment=[ids]) for ids in ([3, 1], [1]))
    cluster[3].stop()
    cluster[3].settings[KEY] = "*"
    cluster.start()
    wait_for_value(lambda: try_creating(cluster, 3), Code.INVALID_REPLICATION_FACTOR)
    assert cordons(cluster[3]) == [True]
    new = cluster.create_topic(replicas=2, partitions=6)
    assert all(3 not in layout(cluster)[new.name, index] for index in range(6))
    assert try_creating(cluster, assignment=[[1, 3]]) == Code.INVALID_REPLICA_ASSIGNMENT
    assert reassign(cluster, other, [1, 3]) == Code.INVALID_REPLICA_ASSIGNMENT
    assert reassign(cluster, kept, [2, 1]) == Code.NONE
    wait_until_reassigned(cluster, kept)


@pytest.mark.klamm_only("it looks for Klamm's own words")
def test_a_folder_that_is_not_in_log_dirs_stops_start_up(new_node):
    node = new_node({KEY: "/elsewhere"})
    assert f"some of log.dirs: {node.log_dirs[0]}" in refusal(node)
