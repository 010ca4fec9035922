"""Rolling segments, and removing them by time and by size."""

import pytest

from harness.batches import Record
from harness.client import TOPIC, fetch_topic, fetched_partitions
from harness.errors import Code
from harness.wait import now_ms, wait_for_value

MIB = 1 << 20
HOUR_MS = 3_600_000


def aged(hours, value=b"v", key=b"k"):
    return Record(value, key, timestamp=now_ms() - int(hours * HOUR_MS))


def base_offsets(broker, topic):
    return [int(path.stem) for path in broker.segments(topic.name)]


def wait_for_a_retention_pass(client):
    """Three topics emptied one after another span a whole pass over every log."""
    for _ in range(3):
        witness = client.create_topic({"retention.ms": 1})
        client.append(witness, [aged(1)])
        wait_for_value(lambda topic=witness: client.start_offset(topic), 1)


def test_a_segment_rolls_before_it_would_outgrow_segment_bytes(broker, client):
    topic = client.create_topic({"segment.bytes": MIB})
    values = [bytes([n]) * 400_000 for n in range(5)]
    for value in values:
        client.append(topic, [value])
    assert base_offsets(broker, topic) == [0, 2, 4]
    assert client.read_values(topic) == values


def test_a_segment_rolls_when_its_records_span_more_than_segment_ms(broker, client):
    topic = client.create_topic({"segment.ms": HOUR_MS})
    for hours in (5, 4.5, 3.5, 3, 0):
        client.append(topic, [aged(hours)])
    assert base_offsets(broker, topic) == [0, 2, 4]


def test_a_segment_goes_when_its_newest_record_is_older_than_retention_ms(broker, client):
    topic = client.create_topic({"segment.ms": HOUR_MS, "retention.ms": -1})
    for hours in (9, 7, 5.5, 4.6, 0):
        client.append(topic, [aged(hours)])
    client.set_configs(TOPIC, topic.name, {"retention.ms": 5 * HOUR_MS})
    wait_for_value(lambda: client.start_offset(topic), 2)
    wait_for_a_retention_pass(client)
    assert [record.offset for record in client.read_records(topic)] == [2, 3, 4]
    assert client.fetch(topic, 1).error_code == Code.OFFSET_OUT_OF_RANGE
    assert base_offsets(broker, topic) == [2, 4]


def test_an_old_segment_stays_while_a_younger_one_is_ahead_of_it(client):
    topic = client.create_topic({"segment.bytes": MIB, "retention.ms": HOUR_MS})
    for hours in (0, 9, 0):
        client.append(topic, [aged(hours, bytes(600_000))])
    wait_for_a_retention_pass(client)
    assert [record.offset for record in client.read_records(topic)] == [0, 1, 2]


def test_when_everything_has_expired_the_log_is_empty_and_offsets_go_on(client):
    topic = client.create_topic({"retention.ms": HOUR_MS})
    client.append(topic, [aged(2), aged(2)])
    wait_for_value(lambda: client.start_offset(topic), 2)
    assert client.fetch(topic, 2).records == b""
    assert client.append(topic, [b"new"]) == 2
    assert client.read_values(topic) == [b"new"]


def test_retention_bytes_keeps_at_least_that_much(client):
    topic = client.create_topic({"segment.bytes": MIB, "retention.bytes": 1_500_000})
    for _ in range(6):
        client.append(topic, [bytes(600_000)])
    wait_for_value(lambda: client.start_offset(topic), 3)
    wait_for_a_retention_pass(client)
    assert [record.offset for record in client.read_records(topic)] == [3, 4, 5]


def test_segments_below_the_log_start_leave_the_disk(broker, client):
    topic = client.create_topic({"segment.ms": HOUR_MS, "file.delete.delay.ms": 0})
    for hours in (6, 4, 2):
        client.append(topic, [aged(hours), aged(hours)])
    client.delete_records(topic, 3)
    wait_for_value(lambda: base_offsets(broker, topic), [2, 4])
    folder = broker.partition_dir(topic.name)
    wait_for_value(lambda: [path.name for path in folder.glob(f"{0:020}.*")], [])
    assert client.start_offset(topic) == 3


@pytest.mark.parametrize(
    ("policy", "start"), [("compact", 0), ("", 0), ("compact,delete", 1), ("delete", 1)]
)
def test_retention_applies_only_under_the_delete_policy(client, policy, start):
    topic = client.create_topic({"cleanup.policy": policy, "retention.ms": HOUR_MS})
    client.append(topic, [aged(2)])
    wait_for_a_retention_pass(client)
    wait_for_value(lambda: client.start_offset(topic), start)


def test_a_reply_under_way_outlives_the_removal_of_its_segment(broker, client):
    config = {"segment.bytes": MIB, "file.delete.delay.ms": 600_000}
    topic = client.create_topic(config)
    value = bytes(range(256)) * 3500
    client.append(topic, [value])
    client.append(topic, [value])
    slow = broker.client()
    for _ in range(20):  # More than the sockets' buffers hold.
        slow.send("Fetch", topics=[fetch_topic(topic, {0: 0})])
    assert slow.has_reply(within_s=60)
    client.delete_records(topic, 1)
    wait_for_value(lambda: base_offsets(broker, topic), [1])
    results = [fetched_partitions(slow.receive())[0] for _ in range(20)]
    assert results[0].error_code == Code.NONE
    for result in results:
        if result.error_code != Code.OFFSET_OUT_OF_RANGE:
            assert result.batches[0].records[0].value == value
