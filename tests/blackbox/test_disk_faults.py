"""Writes and syncs that fail, by a limit on file size and by strace's fault injection."""

import os
import resource
import signal
import socket

import pytest

from harness.batches import build
from harness.client import produce_body, produced_partition
from harness.connection import ClosedError
from harness.errors import Code
from harness.groups import Group
from harness.wait import wait_for_value, wait_until

pytestmark = pytest.mark.klamm_only("Kafka stops at the first fault of its only disk")


def start_with_faulty_syncs(node, path, fault="error=EIO"):
    strace = ["strace", "-D", "-f", "-qq", "-o", "/dev/null", "-P", str(path), "-e", "fdatasync"]
    strace += ["-e", f"inject=fdatasync:{fault}"]
    return node.start(wrapper=strace, env={"ASAN_OPTIONS": "detect_leaks=0"})


def test_a_write_that_fails_part_way_leaves_nothing_and_the_log_goes_on_once_there_is_room(
    new_node,
):
    node = new_node().start()
    client = node.client()
    topic = client.create_topic()
    first = b"1" * 100_000
    client.append(topic, [first])
    unlimited = resource.prlimit(node.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(node.pid, resource.RLIMIT_FSIZE, (150_000, unlimited[1]))

    result = client.produce(topic, build([b"2" * 100_000]))
    assert (result.error_code, result.base_offset) == (Code.KAFKA_STORAGE_ERROR, -1)
    assert str(node.folder) not in result.error_message
    assert "File too large" in node.log()
    assert client.read_values(topic) == [first]

    resource.prlimit(node.pid, resource.RLIMIT_FSIZE, unlimited)
    assert client.append(topic, [b"3"]) == 1
    node.restart("kill")
    assert node.client().read_values(topic) == [first, b"3"]


def test_a_failed_sync_is_never_acknowledged_and_takes_only_its_partition_offline(new_node):
    node = new_node()
    start_with_faulty_syncs(node, node.log_dirs[0] / f"doomed-0/{0:020}.log")
    client = node.client()
    doomed = client.create_topic({"flush.messages": 1}, name="doomed")
    healthy = client.create_topic({"flush.messages": 1})
    for _ in range(2):
        assert client.produce(doomed, build([b"x"])).error_code == Code.KAFKA_STORAGE_ERROR
    assert client.fetch(doomed).error_code == Code.KAFKA_STORAGE_ERROR
    assert "Input/output error" in node.log()
    assert client.append(healthy, [b"x"]) == 0


def test_a_journal_that_cannot_be_synced_stops_the_node_before_it_answers(new_node):
    node = new_node()
    journal = node.log_dirs[0] / "__klamm_metadata/journal"
    start_with_faulty_syncs(node, journal, "error=EIO:when=9+")  # More than starting takes.
    client, created = node.client(), []
    with pytest.raises((ClosedError, ConnectionResetError)):
        created.extend(client.create_topic() for _ in range(9))
    assert node.wait_for_exit() == 1
    assert f"cannot append to the metadata journal {journal}" in node.log()
    client = node.start().client()
    assert [client.find_topic(topic.name) for topic in created] == created
    client.create_topic()


def test_a_record_that_waits_for_a_slow_sync_is_neither_acknowledged_nor_read(new_node):
    node = new_node()
    start_with_faulty_syncs(node, node.log_dirs[0] / f"slow-0/{0:020}.log", "delay_exit=3s:when=1")
    client = node.client()
    topic = client.create_topic({"flush.messages": 1}, name="slow")
    body = produce_body(topic, build([b"x"])) | {"timeout_ms": 1}
    result = produced_partition(client.call("Produce", **body))
    assert (result.error_code, result.base_offset) == (Code.REQUEST_TIMED_OUT, -1)
    assert client.fetch(topic).high_watermark == 0
    wait_for_value(lambda: client.read_values(topic), [b"x"])


def test_a_commit_that_waits_for_a_slow_sync_times_out_and_may_yet_take_effect(new_node):
    settings = {"offsets.topic.num.partitions": 1, "log.flush.interval.messages": 1}
    node = new_node(settings | {"offsets.commit.timeout.ms": 1})
    segment = node.log_dirs[0] / f"__consumer_offsets-0/{0:020}.log"
    start_with_faulty_syncs(node, segment, "delay_exit=3s:when=1")
    topic, group = node.client().create_topic(), Group(node)
    assert group.commit(topic, 7) == Code.COORDINATOR_NOT_AVAILABLE
    wait_for_value(lambda: group.offset_fetch(None).error_code, Code.NONE)
    assert group.offsets() == {(topic.name, 0): 7}


def test_a_retry_after_a_crash_is_not_acknowledged_on_the_word_of_the_page_cache(new_node):
    node = new_node()
    segment = node.log_dirs[0] / f"doomed-0/{0:020}.log"
    client = start_with_faulty_syncs(node, segment).client()
    topic = client.create_topic({"flush.messages": 1}, name="doomed")
    batch = build([b"x"], producer_id=client.new_producer_id(), producer_epoch=0, base_sequence=0)
    assert client.produce(topic, batch).error_code == Code.KAFKA_STORAGE_ERROR
    node.kill()

    client = start_with_faulty_syncs(node, segment).client()
    assert client.produce(topic, batch).error_code == Code.KAFKA_STORAGE_ERROR
    node.restart("kill")
    result = node.client().produce(topic, batch)
    assert (result.error_code, result.base_offset) == (Code.NONE, 0)
    assert node.client().read_values(topic) == [b"x"]


def produce_and_hang_up_while_flushes_fail(node, timeout_ms):
    """A flush that cannot open a file is tried again and again, unlike one whose fsync fails."""
    client = node.client()
    topic = client.create_topic({"flush.messages": 1})
    (node.partition_dir(topic.name) / "partition.metadata").unlink()
    body = produce_body(topic, build([b"x"]), acks=1) | {"timeout_ms": timeout_ms}
    client.send("Produce", **body)
    client.socket.shutdown(socket.SHUT_WR)
    wait_until(lambda: "No such file" in node.log(), "the flush to fail")
    return client


def test_a_producer_that_gave_up_on_a_flush_holds_its_connection_only_until_its_timeout(new_node):
    node = new_node().start()
    client = produce_and_hang_up_while_flushes_fail(node, timeout_ms=1)
    assert produced_partition(client.receive()).error_code == Code.REQUEST_TIMED_OUT
    assert client.is_closed_without_reply()
    node.kill()


def test_a_producer_that_gave_up_on_a_flush_does_not_hold_up_a_shutdown(new_node):
    node = new_node().start()
    client = produce_and_hang_up_while_flushes_fail(node, timeout_ms=2**31 - 1)
    assert not client.has_reply(within_s=0.1)
    os.kill(node.pid, signal.SIGTERM)
    assert node.wait_for_exit() == 1
    assert "the shutdown was not clean" in node.log()
