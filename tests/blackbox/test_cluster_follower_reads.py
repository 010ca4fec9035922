"""Consumers that read from a follower in their own rack (KIP-392)."""

import confluent_kafka
import pytest

from harness.batches import build, records_of
from harness.client import fetch_topic, fetched_partitions, succeeded
from harness.errors import Code
from harness.wait import wait_for_value, wait_until

SELECTOR = "org.apache.kafka.common.replica.RackAwareReplicaSelector"


@pytest.fixture(scope="module")
def shared_layout():
    settings = {
        "replica.selector.class": SELECTOR,
        "broker.session.timeout.ms": 60_000,
        "replica.lag.time.max.ms": 60_000,
    }
    return {"brokers": 3, "controllers": 1, "racks": "abc", "settings": settings}


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster


@pytest.fixture
def topic(cluster):
    return cluster.create_topic(assignment=[[1, 2, 3]])


def fetch_in_rack(node, topic, rack, offset=0, **fields):
    with node.client() as client:
        wanted = fetch_topic(topic, {0: offset})
        (result,) = fetched_partitions(
            client.call("Fetch", rack_id=rack, topics=[wanted], **fields)
        )
    return result


def values_in(result):
    return [record.value for record in records_of(succeeded(result).batches)]


def test_the_leader_names_the_follower_in_the_consumers_rack_at_once(cluster, topic):
    values = cluster.produce(topic, 3)
    for rack, follower in [("b", 2), ("c", 3)]:
        result = fetch_in_rack(cluster[1], topic, rack, max_wait_ms=600_000, min_bytes=1)
        assert (result.preferred_read_replica, values_in(result)) == (follower, [])
    for rack in ["a", "elsewhere", ""]:
        result = fetch_in_rack(cluster[1], topic, rack)
        assert (result.preferred_read_replica, values_in(result)) == (-1, values)


def test_an_incremental_reply_names_the_follower_although_nothing_has_changed(cluster, topic):
    cluster.produce(topic)
    client = cluster[1].client()
    opened = client.call("Fetch", rack_id="b", session_epoch=0, topics=[fetch_topic(topic, {0: 0})])
    reply = client.call("Fetch", rack_id="b", session_id=opened.session_id, session_epoch=1)
    assert [result.preferred_read_replica for result in fetched_partitions(reply)] == [2]


def test_a_follower_that_is_out_of_sync_is_not_named(cluster, topic):
    values = cluster.produce(topic, 3)
    cluster[2].stop()
    cluster.wait_for_isr(topic, [1, 3])
    result = fetch_in_rack(cluster[1], topic, "b")
    assert (result.preferred_read_replica, values_in(result)) == (-1, values)


def test_a_follower_shows_only_what_is_committed(cluster, topic):
    values = cluster.produce(topic, 3)
    follower = cluster[2].client()
    wait_for_value(lambda: values_in(follower.fetch(topic)), values)
    cluster[3].pause()
    succeeded(cluster[1].client().produce(topic, build([b"later"]), acks=1))
    wait_until(lambda: follower.fetch(topic, 4).error_code == Code.NONE, "the follower to copy it")
    assert values_in(follower.fetch(topic)) == values
    assert follower.fetch(topic, 5).error_code == Code.OFFSET_OUT_OF_RANGE

    follower.send("Fetch", max_wait_ms=600_000, min_bytes=1, topics=[fetch_topic(topic, {0: 3})])
    cluster[3].resume()
    assert values_in(*fetched_partitions(follower.receive())) == [b"later"]


def test_a_follower_refuses_a_client_too_old_to_have_been_sent_there(cluster, topic):
    follower = cluster[2].client()
    wait_for_value(lambda: follower.fetch(topic, version=11).error_code, Code.NONE)
    assert follower.fetch(topic, version=10).error_code == Code.NOT_LEADER_OR_FOLLOWER


@pytest.mark.klamm_only("Kafka's followers hear of it with their next fetch's reply")
def test_followers_hear_of_a_new_high_watermark_at_once(new_cluster):
    settings = {"replica.selector.class": SELECTOR, "replica.fetch.wait.max.ms": 3_600_000}
    cluster = new_cluster(controllers=1, brokers=3, racks="abc", settings=settings).start()
    topic = cluster.create_topic(assignment=[[1, 2, 3]])
    for offset in range(10):
        values = cluster.produce(topic)
        for node, rack in [(cluster[2], "b"), (cluster[3], "c")]:
            result = fetch_in_rack(node, topic, rack, offset, max_wait_ms=600_000, min_bytes=1)
            assert values_in(result) == values


def test_a_stock_consumer_reads_from_its_rack(cluster, topic):
    values = cluster.produce(topic, 3)
    consumer = confluent_kafka.Consumer(
        {"bootstrap.servers": cluster.bootstrap_servers, "group.id": "-", "client.rack": "c"}
        | {"enable.auto.commit": False, "fetch.wait.max.ms": 50}
    )
    read = []

    def read_more():
        read.extend(message.value() for message in consumer.consume(10, 0.05))
        return read

    try:
        consumer.assign([confluent_kafka.TopicPartition(topic.name, 0, 0)])
        wait_for_value(read_more, values)
        values += cluster.produce(topic, 3)
        wait_for_value(lambda: values_in(cluster[3].client().fetch(topic)), values)
        cluster[1].pause()
        wait_for_value(read_more, values)
    finally:
        cluster[1].resume()
        consumer.close()
