"""Idempotent producers: InitProducerId, sequences, epochs and DescribeProducers."""

import uuid

import pytest

from harness.batches import Record, build
from harness.client import Topic, unique_name
from harness.codec import versions
from harness.errors import Code
from harness.wait import now_ms

INT32_MAX = 2**31 - 1
OUT_OF_ORDER = (Code.OUT_OF_ORDER_SEQUENCE_NUMBER, -1)


@pytest.fixture
def send(client, topic):
    """Sends `count` records as one new producer, and returns the error code and base offset."""
    producer_id = client.new_producer_id()

    def send(sequence, count=1, epoch=0):
        batch = build(
            [b"x"] * count, producer_id=producer_id, producer_epoch=epoch, base_sequence=sequence
        )
        result = client.produce(topic, batch)
        return result.error_code, result.base_offset

    return send


@pytest.mark.parametrize("version", versions("InitProducerId"))
def test_each_producer_gets_a_new_id_at_epoch_0(client, version):
    earlier = client.new_producer_id()
    reply = client.call("InitProducerId", version, transactional_id=None)
    assert (reply.error_code, reply.producer_epoch) == (Code.NONE, 0)
    assert reply.producer_id > earlier >= 0


def test_a_producer_that_presents_its_id_gets_a_new_one(client):
    old = client.new_producer_id()
    reply = client.call("InitProducerId", transactional_id=None, producer_id=old, producer_epoch=3)
    assert (reply.error_code, reply.producer_epoch) == (Code.NONE, 0)
    assert reply.producer_id > old


def test_ids_stay_unique_across_allocation_blocks(client):
    assert len({client.new_producer_id() for _ in range(1200)}) == 1200


@pytest.mark.parametrize(
    "fields", [{"transactional_id": ""}, {"producer_id": 5}, {"producer_epoch": 0}], ids=str
)
def test_a_malformed_init_is_refused(client, fields):
    reply = client.call("InitProducerId", **({"transactional_id": None} | fields))
    assert (reply.error_code, reply.producer_id, reply.producer_epoch) == (
        Code.INVALID_REQUEST,
        -1,
        -1,
    )


def test_a_retry_of_any_of_the_last_five_batches_gets_its_original_offset(client, topic, send):
    client.append(topic, [b"from someone else"])
    for batch in range(6):
        assert send(2 * batch, count=2) == (Code.NONE, 1 + 2 * batch)
    for batch in (3, 1, 5, 2, 4):
        assert send(2 * batch, count=2) == (Code.NONE, 1 + 2 * batch)
    assert send(0, count=2) == OUT_OF_ORDER
    assert client.end_offset(topic) == 13


def test_a_retry_must_match_the_whole_range(send):
    assert send(0, count=3) == (Code.NONE, 0)
    assert send(0, count=2) == OUT_OF_ORDER
    assert send(1, count=2) == OUT_OF_ORDER
    assert send(2, count=2) == OUT_OF_ORDER


def test_a_gap_is_refused_until_it_is_filled(send):
    assert send(0) == (Code.NONE, 0)
    assert send(2) == OUT_OF_ORDER
    assert send(1) == (Code.NONE, 1)
    assert send(2) == (Code.NONE, 2)


def test_an_unknown_producer_may_start_at_any_sequence(send):
    assert send(41, epoch=3) == (Code.NONE, 0)
    assert send(42, epoch=3) == (Code.NONE, 1)


def test_a_producer_may_raise_its_own_epoch_but_must_start_again_at_0(send):
    assert send(0) == (Code.NONE, 0)
    assert send(1, epoch=1) == OUT_OF_ORDER
    assert send(0, epoch=1) == (Code.NONE, 1)
    assert send(1, epoch=0) == (Code.INVALID_PRODUCER_EPOCH, -1)
    assert send(0, epoch=0) == (Code.INVALID_PRODUCER_EPOCH, -1)


def test_after_int32_max_comes_0(client, topic, send):
    client.append(topic, [b"from someone else"])
    assert send(INT32_MAX - 1, count=2) == (Code.NONE, 1)
    assert send(1) == OUT_OF_ORDER
    assert send(0) == (Code.NONE, 3)


def test_a_sequence_may_wrap_inside_a_batch(client, topic, send):
    client.append(topic, [b"from someone else"])
    assert send(INT32_MAX - 1, count=4) == (Code.NONE, 1)
    assert send(INT32_MAX - 1, count=4) == (Code.NONE, 1)
    assert send(2) == (Code.NONE, 5)


def test_sequences_count_per_producer_and_partition(client):
    topic = client.create_topic(partitions=2)
    first = {"producer_epoch": 0, "base_sequence": 0}
    for offset, producer_id in enumerate([client.new_producer_id(), client.new_producer_id()]):
        for partition in (0, 1):
            assert (
                client.append(topic, [b"x"], partition, producer_id=producer_id, **first) == offset
            )


def test_a_refused_batch_uses_up_no_sequence(client):
    topic = client.create_topic({"cleanup.policy": "compact"})
    producer = {"producer_id": client.new_producer_id(), "producer_epoch": 0}
    client.append(topic, [Record(b"v", b"k")], base_sequence=0, **producer)
    keyless = client.produce(topic, build([b"v"], base_sequence=1, **producer))
    assert keyless.error_code == Code.INVALID_RECORD
    assert client.append(topic, [Record(b"v", b"k")], base_sequence=1, **producer) == 1
    assert client.end_offset(topic) == 2


def test_a_retry_under_log_append_time_gets_its_original_time(client):
    topic = client.create_topic({"message.timestamp.type": "LogAppendTime"})
    batch = build([b"x"], producer_id=client.new_producer_id(), producer_epoch=0, base_sequence=0)
    first = client.produce(topic, batch)
    client.settle()
    assert client.produce(topic, batch) == first


def test_describe_producers_shows_where_each_one_stands(client, topic):
    assert client.describe_producers(topic).active_producers == []
    producer_id, time = client.new_producer_id(), now_ms() - 5
    records = [Record(b"x", timestamp=time)] * 3
    client.append(topic, records, producer_id=producer_id, producer_epoch=2, base_sequence=0)
    client.append(topic, [b"not idempotent"])
    result = client.describe_producers(topic)
    assert result.error_code == Code.NONE
    assert result.active_producers == [
        {
            "producer_id": producer_id,
            "producer_epoch": 2,
            "last_sequence": 2,
            "last_timestamp": time,
            "coordinator_epoch": -1,
            "current_txn_start_offset": -1,
        }
    ]


def test_describe_producers_of_what_does_not_exist(client, topic):
    def code(name, partition=0):
        return client.describe_producers(Topic(name, uuid.uuid4()), partition).error_code

    assert code(topic.name, 5) == Code.UNKNOWN_TOPIC_OR_PARTITION
    assert code(unique_name()) == Code.UNKNOWN_TOPIC_OR_PARTITION
    assert code("bad name") == Code.INVALID_TOPIC_EXCEPTION
