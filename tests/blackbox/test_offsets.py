"""Committed offsets: OffsetCommit, OffsetFetch, OffsetDelete and expiry."""

import time
import uuid

import pytest

from harness.client import Topic, unique_name
from harness.codec import versions
from harness.errors import Code
from harness.groups import Group, subscription
from harness.wait import wait_for_value

NOTHING = {"committed_offset": -1, "committed_leader_epoch": -1, "metadata": "", "error_code": 0}

# The sweep also removes an empty group whose first member is still pending, so the tests that
# hurry it use static members, which join in one step.
SWEEP_OFTEN = {"offsets.retention.check.interval.ms": 100}


@pytest.fixture
def group(broker):
    return Group(broker)


def partitions(result):
    assert result.error_code == Code.NONE
    return [partition for topic in result.topics for partition in topic.partitions]


@pytest.mark.parametrize("version", versions("OffsetCommit"))
def test_the_latest_commit_wins_even_if_it_goes_back(group, topic, version):
    (member,) = group.stable()
    assert member.commit(topic, 9, version=version) == Code.NONE
    assert member.commit(topic, 5, version=version, metadata="né", leader_epoch=3) == Code.NONE
    (found,) = partitions(group.offset_fetch({topic: [0]}))
    assert (found.committed_offset, found.metadata) == (5, "né")
    assert found.committed_leader_epoch == (3 if version >= 6 else -1)


@pytest.mark.parametrize("version", versions("OffsetFetch"))
def test_metadata_and_leader_epoch_come_back_on_every_path(client, group, version):
    topic = client.create_topic(partitions=2)
    group.commit(topic, 5, metadata="note", leader_epoch=3)
    committed = {
        "partition_index": 0,
        "committed_offset": 5,
        "committed_leader_epoch": 3 if version >= 5 else -1,
        "metadata": "note",
        "error_code": Code.NONE,
    }
    result = group.offset_fetch({topic: [1, 0]}, version)
    assert partitions(result) == [{"partition_index": 1} | NOTHING, committed]
    assert partitions(group.offset_fetch({}, version)) == []
    if version >= 2:
        result = group.offset_fetch(None, version)
        assert partitions(result) == [committed]
    (entry,) = result.topics
    assert entry.topic_id == topic.id if version >= 10 else entry.name == topic.name


@pytest.mark.parametrize("version", [1, 7, 9])
def test_an_unknown_group_or_topic_has_no_offsets_and_no_error(group, version):
    result = group.offset_fetch({Topic(unique_name(), uuid.uuid4()): [0]}, version)
    assert partitions(result) == [{"partition_index": 0} | NOTHING]


def test_an_unknown_topic_id_is_an_error(group):
    stranger = Topic("", uuid.uuid4())
    assert group.commit(stranger, 1, version=10) == Code.UNKNOWN_TOPIC_ID
    (found,) = partitions(group.offset_fetch({stranger: [0]}, version=10))
    assert (found.error_code, found.committed_offset) == (Code.UNKNOWN_TOPIC_ID, -1)


def test_each_partition_of_a_commit_has_its_own_outcome(client, group):
    topic, missing = client.create_topic(partitions=3), unique_name()
    notes = {0: "x" * 4096, 1: "x" * 4097, 2: None, 3: ""}
    entries = [
        {"partition_index": index, "committed_offset": 7, "committed_metadata": note}
        for index, note in notes.items()
    ]
    topics = [{"name": topic.name, "partitions": entries}, {"name": missing, "partitions": [{}]}]
    reply = client.call("OffsetCommit", 9, group_id=group.name, topics=topics)
    assert {
        (t.name, p.partition_index): p.error_code for t in reply.topics for p in t.partitions
    } == {
        (topic.name, 0): Code.NONE,
        (topic.name, 1): Code.OFFSET_METADATA_TOO_LARGE,
        (topic.name, 2): Code.NONE,
        (topic.name, 3): Code.UNKNOWN_TOPIC_OR_PARTITION,
        (missing, 0): Code.UNKNOWN_TOPIC_OR_PARTITION,
    }
    stored = {p.partition_index: p.metadata for p in partitions(group.offset_fetch(None))}
    assert stored == {0: notes[0], 2: ""}


def test_a_commit_from_outside_needs_an_empty_group(group, topic):
    assert group.commit(topic, 1) == Code.NONE
    described = group.describe()
    assert (described.group_state, described.protocol_type) == ("Empty", "")
    (member,) = group.stable()
    assert group.commit(topic, 2) == Code.UNKNOWN_MEMBER_ID
    member.leave()
    assert group.offsets() == {(topic.name, 0): 1}
    assert group.commit(topic, 3) == Code.NONE


def test_a_stale_member_cannot_commit(group, topic):
    (member,) = group.stable()
    assert member.commit(topic, 1, generation_id_or_member_epoch=0) == Code.ILLEGAL_GENERATION
    assert member.commit(topic, 1, member_id="stranger") == Code.UNKNOWN_MEMBER_ID
    assert group.offsets() == {}


@pytest.mark.parametrize(
    ("version", "code"), [(8, Code.ILLEGAL_GENERATION), (9, Code.GROUP_ID_NOT_FOUND)]
)
def test_a_member_of_an_unknown_group_cannot_commit(group, topic, version, code):
    fields = {"member_id": "stranger", "generation_id_or_member_epoch": 1}
    assert group.commit(topic, 1, version=version, **fields) == code


def test_a_member_may_commit_while_joins_are_collected_but_not_while_sync_is_awaited(group, topic):
    (leader,) = group.stable()
    group.member().send_join()
    group.wait_for_state("PreparingRebalance")
    assert leader.commit(topic, 1) == Code.NONE
    leader.join()
    assert leader.commit(topic, 2) == Code.REBALANCE_IN_PROGRESS
    assert group.offsets() == {(topic.name, 0): 1}
    leader.sync()
    assert leader.commit(topic, 3) == Code.NONE


def test_the_empty_group_id_can_hold_offsets(broker, topic):
    group = Group(broker, "")
    assert group.commit(topic, 4) == Code.NONE
    assert group.offsets()[topic.name, 0] == 4


def test_deleting_a_topic_deletes_its_offsets(client, group, topic):
    other = client.create_topic()
    group.commit(topic, 1)
    group.commit(other, 2)
    client.delete_topic(topic)
    client.create_topic(name=topic.name)
    wait_for_value(group.offsets, {(other.name, 0): 2})


def delete_code(group, topic, partition=0):
    reply = group.offset_delete(topic, partition)
    return reply.error_code or reply.topics[0].partitions[0].error_code


def test_offset_delete_spares_topics_that_the_group_reads(client, group, topic):
    assert delete_code(group, topic) == Code.GROUP_ID_NOT_FOUND
    abandoned = client.create_topic(partitions=2)
    (member,) = group.stable(protocols={"range": subscription(topic)})
    member.commit(topic, 1)
    member.commit(abandoned, 2, partition=0)
    member.commit(abandoned, 3, partition=1)
    assert delete_code(group, topic) == Code.GROUP_SUBSCRIBED_TO_TOPIC
    assert delete_code(group, abandoned) == Code.NONE
    assert delete_code(group, abandoned) == Code.NONE
    assert delete_code(group, abandoned, 2) == Code.UNKNOWN_TOPIC_OR_PARTITION
    assert group.offsets() == {(topic.name, 0): 1, (abandoned.name, 1): 3}
    member.leave()
    assert delete_code(group, topic) == Code.NONE
    assert group.offsets() == {(abandoned.name, 1): 3}


def test_offset_delete_cannot_know_what_another_kind_of_group_reads(group, topic):
    group.stable(protocol_type="connect")
    assert group.offset_delete(topic).error_code == Code.NON_EMPTY_GROUP


@pytest.mark.settings(SWEEP_OFTEN)
def test_a_commits_own_retention_time_expires_it_and_then_its_group(group, topic):
    assert group.commit(topic, 1, version=4, retention_time_ms=300) == Code.NONE
    wait_for_value(group.offsets, {})
    group.wait_for_state("Dead")


@pytest.mark.settings(SWEEP_OFTEN)
def test_an_offset_does_not_expire_while_its_topic_is_subscribed(client, group, topic):
    abandoned = client.create_topic()
    (member,) = group.stable(instance_id="one", protocols={"range": subscription(topic)})
    for each in (topic, abandoned):
        assert member.commit(each, 1, version=4, retention_time_ms=1) == Code.NONE
    wait_for_value(group.offsets, {(topic.name, 0): 1})


@pytest.mark.full
@pytest.mark.settings(SWEEP_OFTEN | {"offsets.retention.minutes": 1})
def test_retention_counts_from_the_commit_or_from_when_the_group_became_empty(
    broker, client, topic
):
    abandoned = client.create_topic()
    standalone, active, emptied, pacer = (Group(broker) for _ in range(4))
    options = {"protocols": {"range": subscription(topic)}, "session_timeout_ms": 600_000}
    options["instance_id"] = "one"
    (stays,), (leaves,) = active.stable(**options), emptied.stable(**options)
    started = time.monotonic()
    leaves.commit(topic, 1)
    stays.commit(topic, 1)
    stays.commit(abandoned, 1)
    standalone.commit(topic, 1)
    pacer.commit(topic, 1, version=4, retention_time_ms=20_000)
    wait_for_value(pacer.offsets, {})
    leaves.leave()

    wait_for_value(standalone.offsets, {}, timeout_s=120)
    assert time.monotonic() - started >= 59
    wait_for_value(active.offsets, {(topic.name, 0): 1})
    assert emptied.offsets() == {(topic.name, 0): 1}

    emptied.wait_for_state("Dead")
    assert time.monotonic() - started >= 79
    assert active.offsets() == {(topic.name, 0): 1}
