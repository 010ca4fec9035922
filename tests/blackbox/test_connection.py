"""Framing and ordering, and what a malformed request may cost: its own connection, no more."""

import contextlib
import random
import socket
import struct

import pytest

from harness import batches
from harness.client import fetch_topic, fetched_partitions, produce_body, produced_partition
from harness.codec import UNKNOWN_TAGS
from harness.connection import frame
from harness.errors import Code
from harness.wait import wait_for_value
from harness.wire import unsigned_varint

MIB = 1 << 20
REQUEST_MAX_BYTES = 100 * MIB  # The default of socket.request.max.bytes.
METADATA, PRODUCE, FETCH = 3, 0, 1


def header(api_key, version, *, flexible=False):
    return struct.pack(">hhih", api_key, version, 7, -1) + (b"\0" if flexible else b"")


def test_pipelined_requests_take_effect_and_are_answered_in_order(client, topic):
    values = [b"%d" % n for n in range(200)]
    requests = []
    for value in values:
        requests.append(client.encode("Produce", None, produce_body(topic, batches.build([value]))))
        requests.append(client.encode("Metadata"))
    client.send_all(*requests)
    for offset in range(len(values)):
        assert produced_partition(client.receive()).base_offset == offset
        assert client.receive().brokers
    assert client.read_values(topic) == values


def test_nothing_overtakes_a_parked_fetch(broker, client, topic):
    waker, behind = client.create_topic(), topic
    parked = broker.client()
    parked.send("Fetch", max_wait_ms=60_000, min_bytes=1, topics=[fetch_topic(waker, {0: 0})])
    parked.send("Produce", **produce_body(behind, batches.build([b"queued"])))
    assert not parked.has_reply(within_s=0.3)
    assert client.end_offset(behind) == 0

    client.append(waker, [b"wake"])
    assert fetched_partitions(parked.receive())[0].high_watermark == 1
    assert produced_partition(parked.receive()).base_offset == 0


def test_a_fetch_behind_a_produce_that_waits_for_the_disk_sees_its_records(client):
    topic = client.create_topic({"flush.messages": 1})
    produce = client.encode("Produce", None, produce_body(topic, batches.build([b"first"])))
    client.send_all(produce, client.encode("Fetch", None, {"topics": [fetch_topic(topic, {0: 0})]}))
    assert produced_partition(client.receive()).base_offset == 0
    assert fetched_partitions(client.receive())[0].batches[0].records[0].value == b"first"


def test_a_request_may_arrive_a_byte_at_a_time(client, topic):
    request = client.encode("Produce", None, produce_body(topic, batches.build([b"slow"])))
    for byte in request.frame:
        client.send_bytes(bytes([byte]))
    assert produced_partition(client.receive(request)).base_offset == 0


def test_a_client_that_does_not_read_holds_up_no_one_and_loses_nothing(broker, client, topic):
    value = random.Random(1).randbytes(900_000)
    client.append(topic, [value])
    sluggards = [broker.client() for _ in range(4)]  # One for each network thread.
    for sluggard in sluggards:
        for _ in range(16):
            sluggard.send("Fetch", topics=[fetch_topic(topic, {0: 0})])
    assert client.end_offset(topic) == 1
    for sluggard in sluggards:
        for _ in range(16):
            assert fetched_partitions(sluggard.receive())[0].batches[0].records[0].value == value


def test_a_client_may_vanish_while_its_request_is_parked_or_half_answered(broker, client, topic):
    client.append(topic, [bytes(900_000)])
    for offset in (0, 1) * 4:
        with broker.client() as gone:
            for _ in range(8):
                wanted = fetch_topic(topic, {0: offset})
                gone.send("Fetch", max_wait_ms=60_000, min_bytes=1, topics=[wanted])
            assert client.end_offset(topic) == 1
    assert client.append(topic, [b"wakes those that are gone"]) == 1


def test_acks_0_gets_no_response(client, topic):
    silent = client.encode("Produce", None, produce_body(topic, batches.build([b"x"]), acks=0))
    client.send_bytes(silent.frame)
    assert client.call("Metadata").brokers  # The first reply has this request's correlation id.
    wait_for_value(lambda: client.read_values(topic), [b"x"])


def test_acks_0_reports_an_error_by_closing_the_socket(client, topic):
    client.send("Produce", **produce_body(topic, batches.build([b"x"]), partition=9, acks=0))
    assert client.is_closed_without_reply()


def test_unknown_tags_are_skipped_at_every_level(client, topic):
    tags = {UNKNOWN_TAGS: {77: b"new", 1000: b"", 70_000: bytes(300)}}
    body = produce_body(topic, batches.build([b"tagged"])) | tags
    body["topic_data"][0] |= tags
    body["topic_data"][0]["partition_data"][0] |= tags
    client.send_all(client.encode("Produce", None, body, header=tags))
    assert produced_partition(client.receive()).base_offset == 0


@pytest.mark.parametrize("version", [8, 9])
@pytest.mark.parametrize("client_id", [None, "", "ü" * 200], ids=["null", "empty", "long"])
def test_the_client_id_keeps_its_int16_length_in_a_flexible_header(client, version, client_id):
    client.send_all(client.encode("Metadata", version, header={"client_id": client_id}))
    assert len(client.receive().brokers) == 1


def test_bytes_after_the_end_of_a_request_are_ignored(client):
    request = client.encode("Metadata", 12)
    client.send_bytes(frame(request.payload + b"\0\0\0"))
    assert len(client.receive(request).brokers) == 1


MALFORMED = {
    "negative size": struct.pack(">i", -1),
    "size above the limit": struct.pack(">i", REQUEST_MAX_BYTES + 1),
    "largest size": struct.pack(">i", 2**31 - 1),
    "http": b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "tls": bytes.fromhex("160301020001 0001fc0303") + bytes(64),
    "empty frame": frame(b""),
    "half a header": frame(b"\0\3\0"),
    "client id past the end": frame(struct.pack(">hhih", METADATA, 1, 7, 500)),
    "unknown api": frame(header(9999, 0)),
    "negative api": frame(header(-1, 0)),
    "api of the controller": frame(header(63, 0, flexible=True) + bytes(23)),
    "version too new": frame(header(METADATA, 99, flexible=True) + b"\0\0\0\0"),
    "negative version": frame(header(METADATA, -1) + bytes(4)),
    "fetch v3": frame(header(FETCH, 3) + struct.pack(">iiiii", -1, 0, 0, 1000, 0)),
    "produce v2": frame(header(PRODUCE, 2) + struct.pack(">hii", 1, 1000, 0)),
    "no body": frame(header(METADATA, 1)),
    "huge array": frame(header(METADATA, 1) + struct.pack(">i", 2**31 - 1)),
    "huge compact array": frame(header(METADATA, 9, flexible=True) + unsigned_varint(2**31 - 1)),
    "null where none is allowed": frame(header(METADATA, 1) + struct.pack(">ih", 1, -1)),
    "string past the end": frame(header(METADATA, 1) + struct.pack(">ih", 1, 500) + b"short"),
    "endless varint": frame(header(METADATA, 9, flexible=True) + b"\xff" * 20),
    "huge tag count": frame(header(METADATA, 9) + unsigned_varint(2**31 - 1)),
    "tag past the end": frame(header(METADATA, 9) + b"\1\5" + unsigned_varint(MIB)),
    "records past the end": frame(
        header(PRODUCE, 3) + struct.pack(">hhiihciii", -1, 1, 1000, 1, 1, b"t", 1, 0, 2**31 - 1)
    ),
}


@pytest.mark.parametrize("case", MALFORMED)
def test_a_malformed_request_costs_only_its_own_connection(broker, client, case):
    offender = broker.client()
    offender.send_bytes(MALFORMED[case])
    assert offender.is_closed_without_reply()
    assert client.call("Metadata").brokers


def test_requests_ahead_of_a_malformed_one_are_answered(client, topic):
    request = client.encode("Produce", None, produce_body(topic, batches.build([b"kept"])))
    client.send_bytes(request.frame + MALFORMED["unknown api"])
    assert produced_partition(client.receive(request)).base_offset == 0
    assert client.is_closed_without_reply()


def test_a_request_cut_short_anywhere_has_no_effect(broker, client, topic):
    request = client.encode("Produce", None, produce_body(topic, batches.build([b"never"])))
    for size in range(len(request.payload)):
        with broker.client() as honest_length, broker.client() as hangs_up:
            honest_length.send_bytes(frame(request.payload[:size]))
            hangs_up.send_bytes(request.frame[:size])
            hangs_up.socket.shutdown(socket.SHUT_WR)
            assert honest_length.is_closed_without_reply(), size
            assert hangs_up.is_closed_without_reply(), size
    assert client.end_offset(topic) == 0


def test_a_request_with_a_damaged_byte_is_answered_or_dropped(broker, client, topic):
    client.append(topic, [b"still here"])
    named = {"name": topic.name}
    requests = [
        client.encode("Metadata", 12, {"topics": [named], "allow_auto_topic_creation": False}),
        client.encode("ListOffsets", 7, {"topics": [named | {"partitions": [{"timestamp": -1}]}]}),
        client.encode("DescribeTopicPartitions", 0, {"topics": [named]}),
        client.encode("DescribeConfigs", 1, {"resources": [{"resource_type": 2}]}),
        client.encode("DescribeLogDirs", 1, {"topics": [{"topic": topic.name, "partitions": [0]}]}),
    ]
    rng = random.Random(1)
    for _ in range(200):
        request = rng.choice(requests)
        damaged = bytearray(request.payload)
        damaged[rng.randrange(8, len(damaged))] = rng.choice([0, 2, 0x7F, 0x80, 0xFF])
        with broker.client() as offender:
            offender.send_bytes(frame(bytes(damaged)))
            if not offender.is_closed_without_reply():
                assert offender.receive_payload()[:4] == request.payload[4:8]
    assert client.read_values(topic) == [b"still here"]


@pytest.mark.klamm_only("Kafka allocates the whole announced size, and runs out of heap")
def test_a_length_field_alone_allocates_nothing(new_node):
    node = new_node().start()

    def visit_every_loop():
        assert all(node.client().call("Metadata").brokers for _ in range(16))

    visit_every_loop()
    before = {field: node.memory_bytes(field) for field in ("VmRSS", "VmSize")}
    for _ in range(64):
        node.client().send_bytes(struct.pack(">i", REQUEST_MAX_BYTES) + header(PRODUCE, 3))
    visit_every_loop()
    # 6,400 MiB were announced. The allowance for address space covers malloc's per-thread arenas.
    assert node.memory_bytes("VmRSS") - before["VmRSS"] < 48 * MIB
    assert node.memory_bytes("VmSize") - before["VmSize"] < 512 * MIB


@pytest.mark.settings({"socket.request.max.bytes": 100_000, "connections.max.idle.ms": 2000})
class TestWithTightLimits:
    def test_an_oversized_request_closes_the_connection(self, broker, client, topic):
        assert client.append(topic, [bytes(99_000)]) == 0
        with contextlib.suppress(ConnectionError):
            client.send("Produce", **produce_body(topic, batches.build([bytes(100_000)])))
        assert client.is_closed_without_reply()
        assert broker.client().list_offsets(topic, -1).offset == 1

    def test_an_idle_connection_is_closed(self, client):
        assert client.call("ApiVersions", 0).error_code == Code.NONE
        assert client.is_closed_without_reply()
