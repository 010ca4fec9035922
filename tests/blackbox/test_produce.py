"""Produce: what is stored, and what is refused without a trace."""

import dataclasses
import random
import uuid

import pytest
import zstandard

from harness import batches
from harness.batches import Record, build
from harness.client import TIMEOUT_MS, Topic, produce_body, produced_partition, unique_name
from harness.codec import versions
from harness.errors import Code
from harness.groups import Group
from harness.wait import now_ms
from harness.wire import varint

HOUR_MS = 3_600_000
KEEP = {"retention.ms": -1}  # For records stamped in 1970.


@pytest.fixture
def topic(client):
    return client.create_topic(KEEP)


def outcome(result):
    return result.error_code, result.base_offset


@pytest.mark.parametrize("version", versions("Produce"))
@pytest.mark.parametrize("acks", [1, -1])
def test_batches_get_consecutive_offsets(client, topic, version, acks):
    client.append(topic, [b"a", b"b"])
    assert client.produce(topic, build([b"c"]), version=version, acks=acks) == {
        "index": 0,
        "error_code": Code.NONE,
        "base_offset": 2,
        "log_append_time_ms": -1,
        "log_start_offset": 0 if version >= 5 else -1,
        "record_errors": [],
        "error_message": None,
        "current_leader": {"leader_id": -1, "leader_epoch": -1},
    }
    assert client.read_values(topic) == [b"a", b"b", b"c"]


@pytest.mark.parametrize("encoding", batches.ENCODINGS)
def test_a_batch_is_stored_as_sent_but_for_its_offset_and_leader_epoch(client, topic, encoding):
    rng = random.Random(1)
    sent = build([rng.randbytes(50) * 20 for _ in range(200)], encoding)  # Several blocks.
    client.append(topic, [b"before"])
    assert outcome(client.produce(topic, sent)) == (Code.NONE, 1)
    stored = client.read_batches(topic)[1]
    assert (stored.base_offset, stored.last_offset, stored.leader_epoch) == (1, 200, 0)
    assert stored.data[16:] == sent[16:]


@pytest.mark.parametrize("codec", ["producer", "gzip"])
def test_null_and_empty_stay_distinct(client, codec):
    topic = client.create_topic(KEEP | {"compression.type": codec})
    headers = ((b"twice", b"1"), (b"twice", b""), (b"null", None), (b"", b"no name"))
    sent = [
        Record(None, None, 5, (), 0),
        Record(b"", b"", 5, (), 1),
        Record(None, b"", 5, headers, 2),
        Record(b"", None, 5, (), 3),
    ]
    client.append(topic, sent)
    assert client.read_records(topic) == sent


@pytest.mark.parametrize("version", [3, 9, 12, 13])
def test_each_partition_of_a_request_has_its_own_outcome(client, version):
    topic = client.create_topic(partitions=3)
    missing = Topic(unique_name(), uuid.uuid4())
    good, bad = build([b"good"]), build([b"bad"], crc=1)
    parts = {topic: {2: good, 7: good, 0: bad, 1: good, -1: good}, missing: {0: good}}
    topic_data = [
        {
            "name": each.name,
            "topic_id": each.id,
            "partition_data": [{"index": i, "records": data} for i, data in partitions.items()],
        }
        for each, partitions in parts.items()
    ]
    reply = client.call("Produce", version, acks=-1, timeout_ms=TIMEOUT_MS, topic_data=topic_data)
    by_label = {label: each for each in parts for label in (each.name, each.id)}
    assert {
        (by_label[entry.name or entry.topic_id], partition.index): outcome(partition)
        for entry in reply.responses
        for partition in entry.partition_responses
    } == {
        (topic, 2): (Code.NONE, 0),
        (topic, 7): (Code.UNKNOWN_TOPIC_OR_PARTITION, -1),
        (topic, 0): (Code.CORRUPT_MESSAGE, -1),
        (topic, 1): (Code.NONE, 0),
        (topic, -1): (Code.UNKNOWN_TOPIC_OR_PARTITION, -1),
        (missing, 0): (
            Code.UNKNOWN_TOPIC_ID if version >= 13 else Code.UNKNOWN_TOPIC_OR_PARTITION,
            -1,
        ),
    }


def test_a_request_that_names_nothing_is_answered(client):
    assert client.call("Produce", acks=-1, timeout_ms=TIMEOUT_MS, topic_data=[]).responses == []


@pytest.mark.parametrize("acks", [2, -2])
def test_acks_must_be_0_1_or_all(client, topic, acks):
    result = client.produce(topic, build([b"x"]), acks=acks)
    assert outcome(result) == (Code.INVALID_REQUIRED_ACKS, -1)
    assert client.end_offset(topic) == 0


def test_clients_cannot_write_to_the_offsets_topic(broker, client):
    Group(broker)
    result = client.produce(client.find_topic("__consumer_offsets"), build([Record(b"v", b"k")]))
    assert outcome(result) == (Code.INVALID_TOPIC_EXCEPTION, -1)


def test_zstd_needs_v7(client, topic):
    batch = build([b"x"], "zstd")
    assert outcome(client.produce(topic, batch, version=6)) == (
        Code.UNSUPPORTED_COMPRESSION_TYPE,
        -1,
    )
    assert outcome(client.produce(topic, batch, version=7)) == (Code.NONE, 0)


ONE = batches.encode_record(Record(b"value"))
TWO = [b"one", b"two"]
REFUSED = {
    "no batch": (b"", Code.INVALID_RECORD),
    "two batches": (build(TWO) + build(TWO), Code.INVALID_RECORD),
    "cut short": (build(TWO)[:-1], Code.INVALID_RECORD),
    "length below a header": (build(TWO, length=5), Code.CORRUPT_MESSAGE),
    "negative length": (build(TWO, length=-1), Code.CORRUPT_MESSAGE),
    "magic 1": (build(TWO, magic=1), Code.INVALID_RECORD),
    "magic 3": (build(TWO, magic=3), Code.CORRUPT_MESSAGE),
    "bad crc": (build(TWO, crc=1), Code.CORRUPT_MESSAGE),
    "bad crc, compressed": (build(TWO, "lz4", crc=1), Code.CORRUPT_MESSAGE),
    "base offset not 0": (build(TWO, base_offset=5), Code.INVALID_RECORD),
    "no records": (build([]), Code.INVALID_RECORD),
    "count above the range": (build(TWO, count=3), Code.INVALID_RECORD),
    "count below the range": (build(TWO, last_offset_delta=5), Code.INVALID_RECORD),
    "negative count": (build(TWO, count=-1, last_offset_delta=-2), Code.INVALID_RECORD),
    "records missing": (build(TWO, count=3, last_offset_delta=2), Code.INVALID_RECORD),
    "records missing, compressed": (
        build(TWO, "gzip", count=3, last_offset_delta=2),
        Code.INVALID_RECORD,
    ),
    "two billion records": (
        build(TWO, count=2**31 - 1, last_offset_delta=2**31 - 2),
        Code.INVALID_RECORD,
    ),
    "records to spare": (build(TWO, count=1, last_offset_delta=0), Code.INVALID_RECORD),
    "records to spare, compressed": (
        build(TWO, "zstd", count=1, last_offset_delta=0),
        Code.INVALID_RECORD,
    ),
    "record past the end": (build([b""], payload=ONE[:-2]), Code.INVALID_RECORD),
    "record with slack": (
        build([b""], payload=varint(len(ONE)) + ONE[1:] + b"\0"),
        Code.INVALID_RECORD,
    ),
    "negative header count": (build([b""], payload=ONE[:-1] + varint(-1)), Code.INVALID_RECORD),
    "control batch": (
        build([Record(bytes(6), b"\0\0\0\1")], flags=batches.CONTROL),
        Code.INVALID_RECORD,
    ),
    "transactional without an id": (
        build(TWO, producer_id=1, producer_epoch=0, base_sequence=0, flags=batches.TRANSACTIONAL),
        Code.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    ),
    "negative sequence": (
        build(TWO, producer_id=1, producer_epoch=0, base_sequence=-1),
        Code.INVALID_RECORD,
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_broken_batch_is_refused_and_the_connection_lives_on(client, topic, case):
    batch, code = REFUSED[case]
    assert outcome(client.produce(topic, batch)) == (code, -1)
    assert client.append(topic, [b"sound"]) == 0


@pytest.mark.klamm_only("Kafka never answers this request")
def test_null_records_are_refused(client, topic):
    assert outcome(client.produce(topic, None)) == (Code.INVALID_RECORD, -1)


# Kafka's code for these depends on which Java exception the codec happens to throw.
UNREADABLE = (Code.CORRUPT_MESSAGE, Code.INVALID_RECORD, Code.UNKNOWN_SERVER_ERROR)


@pytest.mark.parametrize("encoding", batches.ENCODINGS[1:])
def test_a_payload_that_does_not_decompress_is_refused(client, topic, encoding):
    sound = batches.compress(encoding, batches.encode_record(Record(bytes(range(256)))))
    for payload in (b"", b"not compressed at all", sound[: len(sound) // 2]):
        result = client.produce(topic, build([b""], encoding, payload=payload))
        assert (result.error_code in UNREADABLE, result.base_offset) == (True, -1), result
    assert client.append(topic, [b"sound"]) == 0


@pytest.mark.parametrize(
    "encoding",
    ["gzip", pytest.param("none", marks=pytest.mark.klamm_only("Kafka stores these as they are"))],
)
@pytest.mark.parametrize("deltas", [(0, 0, 0), (0, 5, 9), (2, 1, 0)], ids=str)
def test_wrong_offsets_inside_a_batch_are_refused(client, topic, encoding, deltas):
    result = client.produce(topic, build([Record(b"v", offset=d) for d in deltas], encoding))
    assert result.error_code in UNREADABLE
    assert client.end_offset(topic) == 0


def test_a_small_batch_that_inflates_to_gigabytes_is_refused_in_bounded_memory(new_node):
    node = new_node().start()
    client = node.client()
    topic = client.create_topic()
    deflater = zstandard.ZstdCompressor(level=1).compressobj()
    megabyte = bytes(1 << 20)
    payload = b"".join(deflater.compress(megabyte) for _ in range(3000)) + deflater.flush()
    before = node.memory_bytes("VmHWM")
    result = client.produce(topic, build([b""], "zstd", payload=payload))
    assert result.error_code in (*UNREADABLE, Code.MESSAGE_TOO_LARGE)
    # ThreadSanitizer's shadow makes five times as much of the 256 MiB that a batch may inflate to.
    assert node.memory_bytes("VmHWM") - before < 3 << 29
    assert client.append(topic, [b"sound"]) == 0


def test_zstd_with_a_window_that_java_consumers_cannot_read_is_refused(client, topic):
    def frame(window_byte, data):  # Of one raw block. The byte 136 is 128 MiB.
        block = (len(data) << 3 | 1).to_bytes(3, "little") + data
        return zstandard.FRAME_HEADER + bytes([0, window_byte]) + block

    def code(payload):
        return client.produce(topic, build([b""], "zstd", payload=payload)).error_code

    record = batches.encode_record(Record(b"a value", offset=0))
    assert code(frame(136, record[:5]) + frame(136, record[5:])) == Code.NONE
    assert code(frame(137, record)) in UNREADABLE
    assert code(frame(136, record[:5]) + frame(137, record[5:])) in UNREADABLE


def test_an_unknown_codec_is_refused(client, topic):
    result = client.produce(topic, build(TWO, flags=5))
    assert result.error_code in (*UNREADABLE, Code.UNSUPPORTED_COMPRESSION_TYPE)
    assert client.append(topic, [b"sound"]) == 0


def test_max_message_bytes_counts_the_whole_batch_as_sent(client):
    batch = build([bytes(1000)])
    topic = client.create_topic({"max.message.bytes": len(batch)})
    assert outcome(client.produce(topic, build([bytes(1001)]))) == (Code.MESSAGE_TOO_LARGE, -1)
    assert outcome(client.produce(topic, batch)) == (Code.NONE, 0)
    assert outcome(client.produce(topic, build([bytes(100_000)], "gzip"))) == (Code.NONE, 1)


def test_max_message_bytes_applies_again_after_recompression(client):
    topic = client.create_topic({"max.message.bytes": 1000, "compression.type": "uncompressed"})
    result = client.produce(topic, build([bytes(5000)], "gzip"))
    assert outcome(result) == (Code.MESSAGE_TOO_LARGE, -1)


def test_a_batch_must_fit_in_a_segment(client):
    topic = client.create_topic({"max.message.bytes": 4 << 20, "segment.bytes": 1 << 20})
    result = client.produce(topic, build([bytes(1 << 20)]))
    assert outcome(result) == (Code.RECORD_LIST_TOO_LARGE, -1)


def test_a_batch_of_many_megabytes_comes_back_whole(client):
    topic = client.create_topic({"max.message.bytes": 20 << 20})
    value = random.Random(1).randbytes(12 << 20)
    client.append(topic, [value])
    assert client.read_values(topic) == [value]


@pytest.mark.parametrize("encoding", ["none", "zstd"])
def test_a_compacted_topic_refuses_keyless_records_and_names_them(client, encoding):
    topic = client.create_topic({"cleanup.policy": "compact"})
    records = [Record(b"v", b"k"), Record(b"v"), Record(b"v", b""), Record(b"v")]
    result = client.produce(topic, build(records, encoding))
    assert outcome(result) == (Code.INVALID_RECORD, -1)
    assert [error.batch_index for error in result.record_errors] == [1, 3]
    assert client.end_offset(topic) == 0


@pytest.mark.parametrize("target", ["uncompressed", "gzip", "snappy", "lz4", "zstd"])
def test_a_topics_compression_type_is_applied_to_whatever_arrives(client, target):
    topic = client.create_topic(KEEP | {"compression.type": target})
    producer = {"producer_id": client.new_producer_id(), "producer_epoch": 0}
    expected = []
    for encoding in batches.ENCODINGS:
        records = [Record(b"v" * 20_000, b"k", time, ((b"h", b"1"),)) for time in (20, 30, 10)]
        base = client.append(
            topic, records, encoding=encoding, base_sequence=len(expected), **producer
        )
        expected += [dataclasses.replace(r, offset=base + i) for i, r in enumerate(records)]
    stored = client.read_batches(topic)
    assert batches.records_of(stored) == expected
    assert {batch.codec for batch in stored} == {"none" if target == "uncompressed" else target}
    assert [(b.producer_id, b.base_sequence, b.max_timestamp) for b in stored] == [
        (producer["producer_id"], sequence, 30) for sequence in range(0, len(expected), 3)
    ]


@pytest.mark.parametrize("encoding", batches.ENCODINGS)
@pytest.mark.parametrize("claimed", [-1, 999])
def test_the_broker_works_out_the_max_timestamp_itself(client, topic, encoding, claimed):
    records = [Record(b"v", timestamp=time) for time in (100, 300, 200)]
    client.append(topic, records, encoding=encoding, max_timestamp=claimed)
    (stored,) = client.read_batches(topic)
    assert stored.max_timestamp == 300
    assert [record.timestamp for record in stored.records] == [100, 300, 200]


@pytest.mark.parametrize("encoding", ["none", "gzip"])
def test_log_append_time_overwrites_the_producers_clock(client, encoding):
    topic = client.create_topic({"message.timestamp.type": "LogAppendTime"})
    records = [Record(b"past", timestamp=1), Record(b"future", timestamp=now_ms() + 9 * HOUR_MS)]
    before = now_ms()
    result = client.produce(topic, build(records, encoding))
    assert before <= result.log_append_time_ms <= now_ms()
    (stored,) = client.read_batches(topic)
    assert stored.attributes & batches.LOG_APPEND_TIME
    assert (stored.max_timestamp, stored.codec) == (result.log_append_time_ms, encoding)


def test_a_producers_claim_of_log_append_time_is_dropped(client, topic):
    client.append(topic, [Record(b"x", timestamp=5)], flags=batches.LOG_APPEND_TIME)
    (stored,) = client.read_batches(topic)
    assert (stored.attributes, stored.max_timestamp) == (0, 5)


@pytest.mark.parametrize("encoding", ["none", "lz4"])
def test_timestamps_outside_the_topics_bounds_are_refused(client, encoding):
    topic = client.create_topic(
        {"message.timestamp.before.max.ms": HOUR_MS, "message.timestamp.after.max.ms": 3 * HOUR_MS}
    )
    hours = [0, -2, 2, 4, -0.5]
    records = [Record(b"v", timestamp=now_ms() + int(h * HOUR_MS)) for h in hours]
    result = client.produce(topic, build(records, encoding))
    assert outcome(result) == (Code.INVALID_TIMESTAMP, -1)
    assert [error.batch_index for error in result.record_errors] == [1, 3]
    assert client.append(topic, records[::2], encoding=encoding) == 0
    assert client.append(topic, [Record(b"no timestamp", timestamp=-1)], encoding=encoding) == 3


def test_by_default_a_timestamp_may_be_at_most_an_hour_ahead(client, topic):
    result = client.produce(topic, build([Record(b"v", timestamp=now_ms() + 2 * HOUR_MS)]))
    assert outcome(result) == (Code.INVALID_TIMESTAMP, -1)
    assert client.append(topic, [Record(b"v", timestamp=now_ms() + HOUR_MS // 2)]) == 0


def test_min_insync_replicas_is_capped_at_the_replication_factor(client):
    topic = client.create_topic({"min.insync.replicas": 2})
    assert outcome(client.produce(topic, build([b"x"]), acks=-1)) == (Code.NONE, 0)


@pytest.mark.parametrize("config", [{}, {"flush.messages": 1}, {"flush.ms": 1}], ids=str)
def test_concurrent_producers_each_get_their_own_offsets_in_order(broker, client, config):
    topic = client.create_topic(config)
    producers = [broker.client() for _ in range(8)]
    for turn in range(25):
        for number, producer in enumerate(producers):
            producer.send("Produce", **produce_body(topic, build([b"%d/%d" % (number, turn)])))
    acknowledged = {}
    for number, producer in enumerate(producers):
        offsets = [produced_partition(producer.receive()).base_offset for _ in range(25)]
        assert offsets == sorted(offsets)
        acknowledged |= {offset: b"%d/%d" % (number, turn) for turn, offset in enumerate(offsets)}
    assert len(acknowledged) == 200
    assert {record.offset: record.value for record in client.read_records(topic)} == acknowledged


def test_a_compressed_record_may_be_limited_by_its_plain_size(client):
    topic = client.create_topic(KEEP | {"max.decompressed.message.bytes": 5000})
    assert outcome(client.produce(topic, build([b"x" * 4000] * 3, encoding="zstd"))) == (0, 0)
    result = client.produce(topic, build([b"x" * 6000], encoding="zstd"))
    assert outcome(result) == (Code.INVALID_RECORD, -1)
