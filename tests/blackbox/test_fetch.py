"""Fetch without sessions: offsets, byte limits, long polls and epochs."""

import time
import uuid

import pytest

from harness.batches import build
from harness.client import Topic, fetch_topic, fetched_partitions, unique_name
from harness.codec import ZERO_UUID, versions
from harness.errors import Code

FOREVER = {"max_wait_ms": 600_000, "min_bytes": 1}  # Longer than the harness waits for a reply.
VALUE = bytes(1000)
BATCH_BYTES = len(build([VALUE]))


def base_offsets(partition):
    return [batch.base_offset for batch in partition.batches]


def fill(client, partitions, batches_each):
    topic = client.create_topic(partitions=partitions)
    for partition in range(partitions):
        for _ in range(batches_each):
            client.append(topic, [VALUE], partition)
    return topic


@pytest.mark.parametrize("version", versions("Fetch"))
def test_fetch_returns_the_batches_from_an_offset_on(client, topic, version):
    for values in ([b"a"], [b"b", b"c"], [b"d"]):
        client.append(topic, values)
    reply = client.call("Fetch", version, topics=[fetch_topic(topic, {0: 1})])
    assert (reply.error_code, reply.session_id, reply.node_endpoints) == (Code.NONE, 0, [])
    label = ("", topic.id) if version >= 13 else (topic.name, ZERO_UUID)
    assert [(entry.topic, entry.topic_id) for entry in reply.responses] == [label]
    (partition,) = fetched_partitions(reply)
    assert [[r.value for r in b.records] for b in partition.pop("batches")] == [
        [b"b", b"c"],
        [b"d"],
    ]
    del partition["records"]
    assert partition == {
        "partition_index": 0,
        "error_code": Code.NONE,
        "high_watermark": 4,
        "last_stable_offset": 4,
        "log_start_offset": 0 if version >= 5 else -1,
        "diverging_epoch": {"epoch": -1, "end_offset": -1},
        "current_leader": {"leader_id": -1, "leader_epoch": -1},
        "snapshot_id": {"end_offset": -1, "epoch": -1},
        "aborted_transactions": None,
        "preferred_read_replica": -1,
    }


def test_read_committed_gets_a_list_of_aborted_transactions(client, topic):
    client.append(topic, [b"a"])
    reply = client.call("Fetch", isolation_level=1, topics=[fetch_topic(topic, {0: 0})])
    (partition,) = fetched_partitions(reply)
    assert (base_offsets(partition), partition.aborted_transactions) == ([0], [])


def test_an_offset_inside_a_batch_returns_that_whole_batch(client, topic):
    for _ in range(60):  # Enough for several index entries.
        client.append(topic, [bytes(100)] * 3)
    for offset in range(180):
        assert base_offsets(client.fetch(topic, offset, partition_max_bytes=1)) == [offset // 3 * 3]


@pytest.mark.parametrize("version", [4, 12, 18])
def test_at_the_end_of_the_log_records_are_empty_and_watermarks_are_filled(client, topic, version):
    client.append(topic, [b"a", b"b"])
    result = client.fetch(topic, 2, version=version)
    assert (result.error_code, result.records) == (Code.NONE, b"")
    assert (result.high_watermark, result.last_stable_offset) == (2, 2)


@pytest.mark.parametrize("offset", [-1, 0, 4, 2**62])
def test_an_offset_outside_the_log_is_out_of_range(client, topic, offset):
    client.append(topic, [b"a", b"b", b"c"])
    client.delete_records(topic, 1)
    result = client.fetch(topic, offset)
    assert (result.error_code, result.records) == (Code.OFFSET_OUT_OF_RANGE, b"")
    assert (result.high_watermark, result.last_stable_offset, result.log_start_offset) == (-1,) * 3


@pytest.mark.parametrize("version", [4, 12, 13, 18])
def test_every_partition_asked_for_is_answered(client, topic, version):
    missing = Topic(unique_name(), uuid.uuid4())
    wanted = [fetch_topic(topic, {5: 0, 0: 0, -1: 0}), fetch_topic(missing, {3: 0})]
    found = fetched_partitions(client.call("Fetch", version, topics=wanted))
    no_topic = Code.UNKNOWN_TOPIC_ID if version >= 13 else Code.UNKNOWN_TOPIC_OR_PARTITION
    assert {p.partition_index: (p.error_code, p.high_watermark, p.records) for p in found} == {
        5: (Code.UNKNOWN_TOPIC_OR_PARTITION, -1, b""),
        0: (Code.NONE, 0, b""),
        -1: (Code.UNKNOWN_TOPIC_OR_PARTITION, -1, b""),
        3: (no_topic, -1, b""),
    }


def test_a_topic_id_does_not_reach_a_later_topic_of_the_same_name(client, topic):
    client.delete_topic(topic)
    successor = client.create_topic(name=topic.name)
    client.append(successor, [b"new"])
    assert client.fetch(topic).error_code == Code.UNKNOWN_TOPIC_ID
    assert client.produce(topic, build([b"old"])).error_code == Code.UNKNOWN_TOPIC_ID
    assert client.read_values(successor) == [b"new"]


@pytest.mark.parametrize("limit", [0, 1, BATCH_BYTES - 1])
def test_only_the_first_partition_with_data_may_exceed_the_limits(client, limit):
    topic = fill(client, partitions=3, batches_each=2)
    for max_bytes, partition_max_bytes in ((limit, 1 << 20), (1 << 20, limit), (limit, limit)):
        wanted = fetch_topic(topic, {1: 2, 2: 0, 0: 0}, partition_max_bytes=partition_max_bytes)
        found = fetched_partitions(client.call("Fetch", max_bytes=max_bytes, topics=[wanted]))
        assert [(p.partition_index, base_offsets(p), p.high_watermark) for p in found] == [
            (1, [], 2),
            (2, [0], 2),
            (0, [], 2),
        ]


def test_each_partition_stops_at_its_limit(client):
    topic = fill(client, partitions=2, batches_each=4)
    limit = BATCH_BYTES * 5 // 2
    wanted = fetch_topic(topic, {0: 0, 1: 1}, partition_max_bytes=limit)
    found = fetched_partitions(client.call("Fetch", topics=[wanted]))
    assert [base_offsets(partition) for partition in found] == [[0, 1], [1, 2]]
    assert max(len(partition.records) for partition in found) <= limit


def test_max_bytes_caps_the_whole_response(client):
    topic = fill(client, partitions=3, batches_each=2)
    wanted = fetch_topic(topic, {0: 0, 1: 0, 2: 0})
    found = fetched_partitions(client.call("Fetch", max_bytes=3 * BATCH_BYTES, topics=[wanted]))
    assert [base_offsets(partition) for partition in found] == [[0, 1], [0], []]
    assert sum(len(partition.records) for partition in found) == 3 * BATCH_BYTES


def test_large_and_small_ranges_mix_in_one_reply(client):
    sizes = [10, 900_000, 0, 3000, 200_000, 10, 70_000] * 3
    topic = client.create_topic(partitions=len(sizes))
    values = [bytes([index]) * size for index, size in enumerate(sizes)]
    for index, value in enumerate(values):
        client.append(topic, [value], index)
    wanted = fetch_topic(topic, dict.fromkeys(range(len(sizes)), 0))
    found = fetched_partitions(client.call("Fetch", topics=[wanted]))
    assert [partition.batches[0].records[0].value for partition in found] == values


def test_a_long_poll_ends_when_any_of_its_partitions_gets_data(broker, client):
    topic = client.create_topic(partitions=2)
    consumers = [broker.client() for _ in range(8)]
    for consumer in consumers:
        consumer.send("Fetch", topics=[fetch_topic(topic, {0: 0, 1: 0})], **FOREVER)
    assert not consumers[-1].has_reply(within_s=0.2)
    client.append(topic, [b"news"], partition=1)
    for consumer in consumers:
        assert [base_offsets(p) for p in fetched_partitions(consumer.receive())] == [[], [0]]


def test_no_wake_up_is_lost_when_a_fetch_and_a_produce_race(broker, client, topic):
    consumer = broker.client()
    for offset in range(300):
        consumer.send("Fetch", topics=[fetch_topic(topic, {0: offset})], **FOREVER)
        client.append(topic, [b"x"])
        assert base_offsets(fetched_partitions(consumer.receive())[0]) == [offset]


def test_a_long_poll_waits_for_min_bytes_across_partitions(broker, client):
    topic = client.create_topic(partitions=2)
    consumer = broker.client()
    wanted = fetch_topic(topic, {0: 0, 1: 0})
    consumer.send("Fetch", topics=[wanted], **(FOREVER | {"min_bytes": 2 * BATCH_BYTES}))
    client.append(topic, [VALUE], partition=0)
    assert not consumer.has_reply(within_s=0.2)
    client.append(topic, [VALUE], partition=1)
    assert [base_offsets(p) for p in fetched_partitions(consumer.receive())] == [[0], [0]]


def test_at_max_wait_a_long_poll_returns_what_there_is(client, topic):
    client.append(topic, [b"too little"])
    started = time.monotonic()
    reply = client.call(
        "Fetch", max_wait_ms=300, min_bytes=999, topics=[fetch_topic(topic, {0: 0})]
    )
    assert time.monotonic() - started >= 0.29
    assert base_offsets(fetched_partitions(reply)[0]) == [0]


def test_there_is_no_wait_when_min_bytes_is_0_or_nothing_is_asked_for(client, topic):
    reply = client.call(
        "Fetch", topics=[fetch_topic(topic, {0: 0})], **(FOREVER | {"min_bytes": 0})
    )
    assert fetched_partitions(reply)[0].records == b""
    assert client.call("Fetch", topics=[], **FOREVER).responses == []


def test_there_is_no_wait_when_a_partition_has_an_error(client):
    topic = client.create_topic(partitions=2)
    reply = client.call("Fetch", topics=[fetch_topic(topic, {0: 0, 1: 99})], **FOREVER)
    assert [p.error_code for p in fetched_partitions(reply)] == [
        Code.NONE,
        Code.OFFSET_OUT_OF_RANGE,
    ]


def test_there_is_no_wait_when_the_consumers_log_has_diverged(client, topic):
    client.append(topic, [b"a", b"b"])
    wanted = fetch_topic(topic, {0: 5}, current_leader_epoch=0, last_fetched_epoch=0)
    (result,) = fetched_partitions(client.call("Fetch", topics=[wanted], **FOREVER))
    assert (result.error_code, result.records, result.high_watermark) == (Code.NONE, b"", 2)
    assert result.diverging_epoch == {"epoch": 0, "end_offset": 2}


def test_deleting_a_topic_wakes_its_parked_fetches(broker, client, topic):
    consumer = broker.client()
    consumer.send("Fetch", 12, topics=[fetch_topic(topic, {0: 0})], **FOREVER)
    assert not consumer.has_reply(within_s=0.2)
    client.delete_topic(topic)
    (result,) = fetched_partitions(consumer.receive())
    assert result.error_code in (Code.UNKNOWN_TOPIC_OR_PARTITION, Code.NOT_LEADER_OR_FOLLOWER)


@pytest.mark.parametrize("version", [9, 18])
def test_a_leader_epoch_from_the_future_is_unknown(client, topic, version):
    assert client.fetch(topic, version=version, current_leader_epoch=0).error_code == Code.NONE
    result = client.fetch(topic, version=version, current_leader_epoch=1)
    assert (result.error_code, result.high_watermark) == (Code.UNKNOWN_LEADER_EPOCH, -1)


def test_a_broker_that_is_no_replica_cannot_fetch_as_one(client, topic):
    client.append(topic, [b"x"])
    reply = client.call("Fetch", 12, replica_id=7, topics=[fetch_topic(topic, {0: 0})])
    (result,) = fetched_partitions(reply)
    assert (result.error_code, result.records) == (Code.NOT_LEADER_OR_FOLLOWER, b"")
