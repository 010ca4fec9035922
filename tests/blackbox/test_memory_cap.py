"""Clients that would have a broker hold or do a great deal, beside one that behaves.

The release build runs under a hard limit on its memory, so it dies if the cap does not hold.
"""

import contextlib
import random
import resource
import socket
import struct

import pytest

from harness.batches import build
from harness.client import fetch_topic, produce_body, produced_partition
from harness.connection import Connection, split_address
from harness.errors import Code
from harness.kafka import ROOT
from harness.node import Program
from harness.wait import wait_until

pytestmark = pytest.mark.klamm_only("Kafka's cap leaves out replies, and stops all reading")

MIB = 1 << 20
CAP_BYTES = 16 * MIB
SETTINGS = {"queued.max.request.bytes": CAP_BYTES, "socket.request.max.bytes": 8 * MIB}
LARGE = random.Random(1).randbytes(500_000)
PART_OF_A_REQUEST = struct.pack(">i", MIB) + bytes(60_000)


class Bystander:
    """Keeps one connection, which must be served throughout."""

    def __init__(self, node):
        self.client = node.client()
        self.topic = self.client.create_topic()

    def check(self):
        offset = self.client.append(self.topic, [LARGE])
        assert self.client.fetch(self.topic, offset).batches[0].records[0].value == LARGE


@pytest.fixture(params=["sanitized", pytest.param("limited", marks=pytest.mark.full)])
def node(request, new_node):
    if request.param == "sanitized":
        return new_node(SETTINGS).start()
    node = new_node(SETTINGS, program=Program(ROOT / "build/release/klamm")).start()
    Bystander(node).check()  # Threads' stacks count too, and they start when first needed.
    limit = node.memory_bytes("VmData") + 6 * CAP_BYTES
    resource.prlimit(node.pid, resource.RLIMIT_DATA, (limit, limit))
    return node


@pytest.fixture
def bystander(node):
    bystander = Bystander(node)
    yield bystander
    bystander.check()


@pytest.fixture
def crowd(node):
    """Opens plain sockets, which are closed after the test."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(socket.create_connection(split_address(node.address), 60))


def wait_for_evictions(node):
    wait_until(lambda: "of queued.max.request.bytes" in node.log(), "an eviction")


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_a_batch_that_decompresses_to_more_than_the_cap_is_refused(node, bystander, codec):
    bomb = build([bytes(4 * CAP_BYTES)], codec)
    reply = node.client().call("Produce", **produce_body(bystander.topic, bomb))
    assert produced_partition(reply).error_code == Code.MESSAGE_TOO_LARGE
    assert "decompress to more than" in produced_partition(reply).error_message


def test_one_request_decompresses_only_so_much_in_all(node, bystander):
    body = produce_body(bystander.topic, build([bytes(5 * MIB)], "zstd"))
    body["topic_data"][0]["partition_data"] *= 100
    (topic,) = node.client().call("Produce", **body).responses
    codes = [result.error_code for result in topic.partition_responses]
    assert codes == [Code.NONE] * 3 + [Code.MESSAGE_TOO_LARGE] * 97


def test_a_connection_that_keeps_sending_such_batches_is_slowed(node, bystander):
    sender = node.client()
    body = produce_body(bystander.topic, build([bytes(4 * CAP_BYTES)], "zstd"))
    sender.send_all(*(sender.encode("Produce", None, body) for _ in range(20)))
    bystander.check()
    assert any(sender.receive().throttle_time_ms > 0 for _ in range(20))


def test_a_huge_declared_size_or_count_allocates_nothing(node, bystander, crowd):
    for _ in range(100):
        crowd().sendall(struct.pack(">i", 8 * MIB))
    header = struct.pack(">hhih", 3, 1, 1, -1)  # Metadata v1.
    with Connection(node.address) as liar:
        liar.send_bytes(struct.pack(">i", len(header) + 4) + header + struct.pack(">i", 2**31 - 1))
        assert liar.is_closed_without_reply()
    assert "has a length of 2147483647" in node.log()
    bystander.check()
    assert "queued.max.request.bytes" not in node.log()


@pytest.mark.usefixtures("bystander")
def test_a_true_count_that_the_cap_has_no_room_for_is_refused(node):
    count = 3_000_000
    request = struct.pack(">hhihi", 3, 1, 1, -1, count) + bytes(2 * count)  # Of empty names.
    with Connection(node.address) as glutton:
        glutton.send_bytes(struct.pack(">i", len(request)) + request)
        assert glutton.is_closed_without_reply()
    assert "past the limit of 65536 array elements" in node.log()


@pytest.mark.parametrize("count", [500, pytest.param(10_000, marks=pytest.mark.full)])
def test_idle_connections_are_held_and_stalled_ones_closed(node, bystander, crowd, count):
    connections = []
    for index in range(count):
        connections.append(crowd())
        if index % 40 == 0:  # Which also keeps within the listener's backlog.
            with Connection(node.address) as newcomer:
                assert newcomer.call("ApiVersions", 0).api_keys
    bystander.check()
    idle = connections.pop()
    for index, connection in enumerate(connections):
        with contextlib.suppress(ConnectionError):
            connection.sendall(PART_OF_A_REQUEST)
        if index % 100 == 0:
            bystander.check()
    wait_for_evictions(node)
    idle.sendall(bystander.client.encode("ApiVersions", 0).frame)
    assert idle.recv(1)


def test_a_request_that_waits_for_the_broker_outlasts_later_ones_that_stall(node, bystander, crowd):
    connections = []
    for _ in range(400):
        connections.append(crowd())
        connections[-1].sendall(bystander.client.encode("ApiVersions", 0).frame)
        assert connections[-1].recv(MIB)
    # With all of this there at once, a loop takes in a part of the Produce, and then the others.
    body = produce_body(bystander.topic, build([LARGE * 2]))
    node.pause()
    bystander.client.send("Produce", **body)
    for connection in connections:
        connection.sendall(PART_OF_A_REQUEST)
    node.resume()
    assert produced_partition(bystander.client.receive()).error_code == Code.NONE
    wait_for_evictions(node)


def test_readers_that_never_read_are_held_and_then_closed(node, bystander, crowd):
    # So many small ranges are copied into the reply, where a large one would stay in its file.
    topic = bystander.client.create_topic()
    bystander.client.append(topic, [LARGE[:15_000]])
    wanted = fetch_topic(topic, {0: 0})
    wanted["partitions"] *= 200
    request = bystander.client.encode("Fetch", 12, {"topics": [wanted], "session_epoch": -1}).frame
    crowd().sendall(request * 10)
    bystander.check()
    assert "queued.max.request.bytes" not in node.log()
    for _ in range(40):
        crowd().sendall(request * 10)
        bystander.check()
    wait_for_evictions(node)
