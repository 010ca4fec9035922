"""ListOffsets and OffsetForLeaderEpoch."""

import random
import uuid

import pytest

from harness import batches
from harness.batches import Record
from harness.client import (
    EARLIEST,
    EARLIEST_LOCAL,
    EARLIEST_PENDING_UPLOAD,
    LATEST,
    LATEST_TIERED,
    MAX_TIMESTAMP,
    Topic,
    unique_name,
)
from harness.codec import versions
from harness.errors import Code

NO_MATCH = (Code.NONE, -1, -1, -1)


@pytest.fixture
def topic(client):
    """These tests' timestamps are from 1970, which retention would soon remove."""
    return client.create_topic({"retention.ms": -1})


def stamped(*times):
    return [Record(b"v", timestamp=time) for time in times]


def look_up(client, topic, timestamp, **options):
    result = client.list_offsets(topic, timestamp, **options)
    return result.error_code, result.offset, result.timestamp, result.leader_epoch


@pytest.mark.parametrize("version", versions("ListOffsets"))
@pytest.mark.parametrize("isolation_level", [0, 1])
def test_earliest_latest_and_by_time(client, topic, version, isolation_level):
    client.append(topic, stamped(100, 200, 300))
    client.delete_records(topic, 1)
    options = {"version": version, "isolation_level": isolation_level}
    epoch = 0 if version >= 4 else -1
    assert look_up(client, topic, EARLIEST, **options) == (Code.NONE, 1, -1, epoch)
    assert look_up(client, topic, LATEST, **options) == (Code.NONE, 3, -1, epoch)
    assert look_up(client, topic, 250, **options) == (Code.NONE, 2, 300, epoch)
    assert look_up(client, topic, 301, **options) == NO_MATCH


def test_an_empty_log(client, topic):
    assert look_up(client, topic, EARLIEST) == (Code.NONE, 0, -1, 0)
    assert look_up(client, topic, LATEST) == (Code.NONE, 0, -1, 0)
    assert look_up(client, topic, MAX_TIMESTAMP) == NO_MATCH
    assert look_up(client, topic, 0) == NO_MATCH


@pytest.mark.parametrize(
    ("timestamp", "since", "expected"),
    [
        (MAX_TIMESTAMP, 7, (Code.NONE, 1, 300, 0)),
        (EARLIEST_LOCAL, 8, (Code.NONE, 0, -1, 0)),
        (LATEST_TIERED, 9, NO_MATCH),
        (EARLIEST_PENDING_UPLOAD, 11, NO_MATCH),
    ],
)
def test_each_special_timestamp_has_a_first_version(client, topic, timestamp, since, expected):
    client.append(topic, stamped(100, 300, 200))
    assert look_up(client, topic, timestamp, version=since) == expected
    too_old = look_up(client, topic, timestamp, version=since - 1)
    assert too_old == (Code.UNSUPPORTED_VERSION, -1, -1, -1)


def test_other_negative_timestamps_are_unsupported(client, topic):
    assert look_up(client, topic, -7) == (Code.UNSUPPORTED_VERSION, -1, -1, -1)


@pytest.mark.parametrize("encoding", batches.ENCODINGS)
def test_a_time_lookup_searches_inside_batches_in_offset_order(client, topic, encoding):
    client.append(topic, stamped(100, 400, 200), encoding=encoding)
    client.append(topic, stamped(300, 500, 600, 600), encoding=encoding)
    client.append(topic, stamped(600, 50), encoding=encoding)
    found = {time: look_up(client, topic, time)[1:3] for time in (0, 101, 300, 400, 401, 600)}
    assert found == {
        0: (0, 100),
        101: (1, 400),
        300: (1, 400),
        400: (1, 400),
        401: (4, 500),
        600: (5, 600),
    }
    assert look_up(client, topic, MAX_TIMESTAMP)[1:3] == (5, 600)


def test_time_lookups_agree_with_a_scan_across_segments_and_index_entries(client):
    config = {"retention.ms": -1, "segment.ms": 1000, "index.interval.bytes": 200}
    topic = client.create_topic(config)
    rng = random.Random(1)
    times = [1000 + 20 * n + rng.randrange(-400, 400) for n in range(300)]
    for start in range(0, len(times), 3):
        client.append(topic, stamped(*times[start : start + 3]))
    for wanted in rng.sample(range(max(times)), 100):
        first = next((offset, time) for offset, time in enumerate(times) if time >= wanted)
        assert look_up(client, topic, wanted)[1:3] == first
    assert look_up(client, topic, MAX_TIMESTAMP)[1:3] == (times.index(max(times)), max(times))


def test_a_time_lookup_never_goes_below_the_log_start(client, topic):
    client.append(topic, stamped(500, 100, 200, 300))
    client.delete_records(topic, 2)
    assert look_up(client, topic, 0)[1:3] == (2, 200)
    assert look_up(client, topic, 400) == NO_MATCH


def test_under_log_append_time_lookups_use_the_brokers_clock(client):
    topic = client.create_topic({"message.timestamp.type": "LogAppendTime"})
    time = client.produce(topic, batches.build(stamped(100, 300, 200))).log_append_time_ms
    assert look_up(client, topic, 250)[1:3] == (0, time)
    assert look_up(client, topic, MAX_TIMESTAMP)[1:3] == (0, time)


def test_errors_carry_no_offset(client, topic):
    missing = Topic(unique_name(), uuid.uuid4())
    unknown = (Code.UNKNOWN_TOPIC_OR_PARTITION, -1, -1, -1)
    assert look_up(client, missing, LATEST) == unknown
    assert look_up(client, topic, LATEST, partition=1) == unknown
    future = look_up(client, topic, LATEST, current_leader_epoch=1)
    assert future == (Code.UNKNOWN_LEADER_EPOCH, -1, -1, -1)


def test_a_partition_named_twice_is_an_invalid_request(client):
    topic = client.create_topic(partitions=2)
    partitions = [{"partition_index": index, "timestamp": LATEST} for index in (0, 1, 0)]
    topics = [{"name": topic.name, "partitions": partitions}]
    (result,) = client.call("ListOffsets", replica_id=-1, topics=topics).topics
    assert {(p.partition_index, p.error_code, p.offset) for p in result.partitions} == {
        (0, Code.INVALID_REQUEST, -1),
        (1, Code.NONE, 0),
    }


@pytest.mark.parametrize("version", versions("OffsetForLeaderEpoch"))
def test_the_current_epoch_ends_at_the_end_of_the_log(client, topic, version):
    def end_of(epoch, **fields):
        result = client.offset_for_leader_epoch(topic, epoch, version=version, **fields)
        return result.error_code, result.leader_epoch, result.end_offset

    assert end_of(0) == (Code.NONE, 0, 0)
    client.append(topic, [b"a", b"b"])
    assert end_of(0, current_leader_epoch=0) == (Code.NONE, 0, 2)
    assert end_of(1) == (Code.NONE, -1, -1)
    assert end_of(-1) == (Code.NONE, -1, -1)
    assert end_of(0, current_leader_epoch=1) == (Code.UNKNOWN_LEADER_EPOCH, -1, -1)
    assert end_of(0, partition=4) == (Code.UNKNOWN_TOPIC_OR_PARTITION, -1, -1)
