"""A node with more partitions, or more clients, than it may open files."""

import contextlib
import resource
from pathlib import Path

import pytest

from harness.batches import build
from harness.client import TOPIC, Client, fetch_topic, fetched_partitions, produce_body, succeeded
from harness.errors import Code
from harness.wait import wait_for_value, wait_until

pytestmark = pytest.mark.klamm_only("Kafka keeps every segment open, and stops when it cannot")

FILE_LIMIT = 256
LIMITED = ["prlimit", f"--nofile={FILE_LIMIT}"]


def test_a_fetch_of_more_partitions_than_there_are_descriptors_takes_a_few_replies(new_node):
    client = new_node().start(wrapper=LIMITED).client()
    topic = client.create_topic(partitions=2 * FILE_LIMIT)
    unread = dict.fromkeys(range(2 * FILE_LIMIT), 0)
    body = produce_body(topic, None)
    data = [{"index": index, "records": build([b"x"])} for index in unread]
    body["topic_data"][0]["partition_data"] = data
    (produced,) = client.call("Produce", **body).responses
    assert {result.error_code for result in produced.partition_responses} == {Code.NONE}

    while unread:
        results = fetched_partitions(client.call("Fetch", topics=[fetch_topic(topic, unread)]))
        assert {result.error_code for result in results} == {Code.NONE}
        assert results[0].batches
        unread = {result.partition_index: 0 for result in results if not result.batches}


def test_a_crowd_of_connections_leaves_descriptors_for_the_logs(new_node):
    node = new_node({"socket.listen.backlog.size": FILE_LIMIT}).start(wrapper=LIMITED)
    client = node.client()
    client.call("ApiVersions", 0)
    with contextlib.ExitStack() as crowd:
        for _ in range(FILE_LIMIT):
            last = crowd.enter_context(Client(node.address))
        wait_until(lambda: "open files" in node.log(), "the warning")
        topic = client.create_topic({"flush.messages": 1})
        assert client.append(topic, [b"x"]) == 0
        assert last.is_closed_without_reply()


def test_the_journal_needs_no_new_descriptor_after_a_snapshot(new_node):
    node = new_node({"metadata.log.max.record.bytes.between.snapshots": 1}).start()
    client = node.client()
    topic = client.create_topic()
    journal = node.log_dirs[0] / "__klamm_metadata/journal"
    wait_for_value(lambda: topic.name.encode() in snapshot_of(journal), True)
    wait_until(lambda: journal in open_files(node), "the new journal to be opened")
    limits = resource.prlimit(node.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(node.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    succeeded(client.incremental_alter_configs(TOPIC, topic.name, {"retention.ms": 12345}))
    resource.prlimit(node.pid, resource.RLIMIT_NOFILE, limits)
    node.restart("kill")
    assert node.client().configs(TOPIC, topic.name)["retention.ms"].value == "12345"


def snapshot_of(journal):
    """The records of its first frame."""
    data = journal.read_bytes()
    return data[33 : 33 + int.from_bytes(data[25:29], "big")]


def open_files(node):
    with contextlib.suppress(FileNotFoundError):  # One was closed meanwhile.
        return {link.readlink() for link in Path(f"/proc/{node.pid}/fd").iterdir()}
    return set()
