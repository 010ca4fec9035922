"""The group coordinator and its log: large decisions, slow commits and faults."""

import resource

import pytest

from harness import batches
from harness.client import TOPIC
from harness.errors import Code
from harness.groups import Group
from harness.wait import wait_for_value, wait_until

OFFSETS = "__consumer_offsets"
ONE_PARTITION = {"offsets.topic.num.partitions": 1}


def commit_all(group, topic, indexes, offset, metadata=""):
    entries = [
        {"partition_index": index, "committed_offset": offset, "committed_metadata": metadata}
        for index in indexes
    ]
    topics = [{"name": topic.name, "partitions": entries}]
    (result,) = group.client.call("OffsetCommit", 9, group_id=group.name, topics=topics).topics
    return {partition.error_code for partition in result.partitions}


def test_a_commit_must_fit_one_batch_but_a_deletion_is_split(new_node):
    node = new_node(ONE_PARTITION).start()
    group, client = Group(node), node.client()
    topic = client.create_topic(partitions=40)
    client.set_configs(TOPIC, OFFSETS, {"max.message.bytes": 1000})
    assert commit_all(group, topic, range(40), 1) == {Code.UNKNOWN_SERVER_ERROR}
    assert group.offsets() == {}
    for index in range(40):
        assert group.commit(topic, 2, index) == Code.NONE

    client.delete_topic(topic)
    offsets_topic = client.find_topic(OFFSETS)
    wait_for_value(lambda: client.read_values(offsets_topic).count(None), 40)
    deleting = [b for b in client.read_batches(offsets_topic) if b.records[0].value is None]
    assert len(deleting) >= 3  # A tombstone takes over 50 bytes.


def test_commits_that_wait_for_an_fsync_are_answered_and_kept(new_node):
    node = new_node(ONE_PARTITION | {"log.flush.interval.messages": 1}).start()
    topic = node.client().create_topic()
    groups = [Group(node) for _ in range(8)]
    for offset in range(20):
        topics = [{"name": topic.name, "partitions": [{"committed_offset": offset}]}]
        for group in groups:
            group.client.send("OffsetCommit", 9, group_id=group.name, topics=topics)
        for group in groups:
            assert group.client.receive().topics[0].partitions[0].error_code == Code.NONE
    node.restart("kill")
    for group in groups:
        group.reconnect()
        assert group.offsets() == {(topic.name, 0): 19}


def test_a_parked_join_does_not_hold_up_a_shutdown(new_node):
    node = new_node().start()
    group = Group(node)
    (leader,) = group.stable()
    group.member().send_join()
    group.wait_for_state("PreparingRebalance")
    node.restart()
    group.reconnect()
    assert group.member_ids() == {leader.id}


@pytest.mark.klamm_only("Kafka takes the whole data folder offline")
def test_a_commit_that_cannot_be_written_is_refused_and_forgotten(new_node):
    node = new_node(ONE_PARTITION).start()
    group = Group(node)
    topic = node.client().create_topic()
    for _ in range(30):  # So that no other file is near the limit below.
        assert group.commit(topic, 1, metadata="x" * 4000) == Code.NONE
    group.stable()
    parked = group.member()
    parked.send_join()
    group.wait_for_state("PreparingRebalance")

    outsider = Group(node)
    (segment,) = node.segments(OFFSETS)
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(node.pid, resource.RLIMIT_FSIZE, (segment.stat().st_size + 10, unlimited))
    assert outsider.commit(topic, 2) == Code.NOT_COORDINATOR
    assert parked.receive_join().error_code == Code.NOT_COORDINATOR
    resource.prlimit(node.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))

    outsider.reconnect()
    assert outsider.offsets() == {}
    assert (group.state(), group.offsets()) == ("Stable", {(topic.name, 0): 1})
    assert outsider.commit(topic, 3) == Code.NONE


@pytest.mark.klamm_only("it reads Klamm's report")
def test_an_unreadable_record_stops_its_partition_and_is_reported(new_node):
    node = new_node(ONE_PARTITION).start()
    group = Group(node)
    assert group.commit(node.client().create_topic(), 1) == Code.NONE
    node.kill()
    (segment,) = node.segments(OFFSETS)
    (record,) = batches.records_of(batches.read(segment.read_bytes()))
    unreadable = batches.build([batches.Record(value=b"\0\4", key=record.key)])
    with segment.open("ab") as log:
        log.write((1).to_bytes(8) + unreadable[8:12] + bytes(4) + unreadable[16:])

    group.client = node.start().client()
    wait_for_value(lambda: group.offset_fetch(None).error_code, Code.COORDINATOR_NOT_AVAILABLE)
    wait_until(lambda: f"{OFFSETS}-0: the record at offset 1" in node.log(), "the report")


@pytest.mark.klamm_only("the limit is Klamm's own")
def test_a_small_request_for_a_huge_answer_costs_only_its_connection(broker, topic):
    group = Group(broker)
    assert group.commit(topic, 1, metadata="x" * 4096) == Code.NONE
    client = broker.client()
    topics = [{"name": topic.name, "partition_indexes": [0] * 100_000}]
    client.send("OffsetFetch", 7, group_id=group.name, topics=topics)
    assert client.is_closed_without_reply()
    assert group.offsets() == {(topic.name, 0): 1}
