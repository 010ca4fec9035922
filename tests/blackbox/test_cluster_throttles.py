"""Replication throttles (KIP-73), set and cleared as Kafka's reassign-partitions tool does."""

import pytest

from harness.client import BROKER

MEGABYTE = bytes(1_000_000)
BACKLOG_BYTES = 12 * len(MEGABYTE)
SIDES = {"leader": 1, "follower": 2}


@pytest.fixture(scope="module")
def shared_layout():
    return {"brokers": 2, "controllers": 1}


@pytest.fixture
def cluster(shared_cluster):
    yield shared_cluster
    for side in SIDES:
        set_rate(shared_cluster, side, None)


def set_rate(cluster, side, rate):
    cluster.set_configs(BROKER, str(SIDES[side]), {f"{side}.replication.throttled.rate": rate})


def copied_bytes(cluster, topic, partition=0):
    folders = (folder / f"{topic.name}-{partition}" for folder in cluster[2].log_dirs)
    return sum(path.stat().st_size for folder in folders for path in folder.glob("*.log"))


def give_the_follower_a_backlog(cluster, side, rate, listed):
    """Of a topic with two partitions, led by broker 1."""
    config = {f"{side}.replication.throttled.replicas": listed}
    topic = cluster.create_topic(config, assignment=[[1, 2], [1, 2]])
    set_rate(cluster, side, rate)
    cluster[2].stop()
    client = cluster[1].client()
    for partition in range(2):
        for _ in range(BACKLOG_BYTES // len(MEGABYTE)):
            client.append(topic, [MEGABYTE], partition)
    cluster.start()
    return topic


@pytest.mark.parametrize("side", SIDES)
def test_a_listed_replica_is_held_back_until_the_rate_is_cleared(cluster, side):
    topic = give_the_follower_a_backlog(cluster, side, 1000, f"0:{SIDES[side]},1:7")
    cluster.wait_for_isr(topic, [1, 2], partition=1)
    assert copied_bytes(cluster, topic) < BACKLOG_BYTES / 2
    assert cluster.isr_of(topic) == {1}
    set_rate(cluster, side, None)
    cluster.wait_for_isr(topic, [1, 2])


@pytest.mark.parametrize("side", SIDES)
def test_throttled_replicas_catch_up_in_the_end(cluster, side):
    topic = give_the_follower_a_backlog(cluster, side, 2 * BACKLOG_BYTES, "*")
    cluster.wait_until_in_sync()
    assert min(copied_bytes(cluster, topic, partition) for partition in range(2)) > BACKLOG_BYTES


def test_a_replica_that_is_in_sync_is_never_throttled(cluster):
    lists = {f"{side}.replication.throttled.replicas": "*" for side in SIDES}
    topic = cluster.create_topic(lists | {"min.insync.replicas": 2}, assignment=[[1, 2]])
    for side in SIDES:
        set_rate(cluster, side, 1)
    client = cluster[1].client()
    for _ in range(5):
        client.append(topic, [MEGABYTE])
    assert copied_bytes(cluster, topic) > 5 * len(MEGABYTE)


def test_a_rate_is_described_only_while_it_is_set(cluster):
    key = "leader.replication.throttled.rate"
    client = cluster[1].client()
    set_rate(cluster, "leader", 5000)
    entry = client.configs(BROKER, "1")[key]
    assert (entry.value, entry.read_only, entry.is_sensitive) == ("5000", False, False)
    assert [synonym.value for synonym in entry.synonyms] == ["5000"]
    set_rate(cluster, "leader", None)
    assert key not in client.configs(BROKER, "1")
