"""A group's offsets in a transaction: AddOffsetsToTxn, TxnOffsetCommit and a stable OffsetFetch."""

import uuid

import pytest

from harness import codec
from harness.client import Topic, succeeded
from harness.errors import Code
from harness.groups import Group
from harness.modern_groups import ConsumerGroup
from harness.transactions import PROTOCOLS, Producer, committed_values, stable_offset
from harness.wait import wait_for_value

UNSTABLE = (Code.UNSTABLE_OFFSET_COMMIT, -1)

either_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
versions_with_members = pytest.mark.parametrize("version", codec.versions("TxnOffsetCommit", 3))


@pytest.fixture
def group(broker):
    return Group(broker)


def stable(group, topic, partition=0):
    found = stable_offset(group.node, group.name, topic, partition)
    return found.error_code, found.committed_offset


def ready_for(version, group):
    """A producer that may send this version of TxnOffsetCommit."""
    producer = Producer(group.node, 1 if version < 5 else 2).init()
    if producer.protocol == 1:
        producer.add_group(group.name)
    return producer


@either_protocol
def test_offsets_and_records_are_committed_or_aborted_together(broker, group, topic, protocol):
    producer = Producer(broker, protocol).init()
    for offset, committed in ((1, True), (2, False)):
        producer.send(topic, [b"%d" % offset])
        producer.send_offset(group.name, topic, offset)
        assert {name for name, _ in producer.partitions()} == {topic.name, "__consumer_offsets"}
        producer.end(committed)
        assert (stable(group, topic), committed_values(broker, topic)) == ((Code.NONE, 1), [b"1"])


@either_protocol
@pytest.mark.parametrize(("ending", "offset"), [("commit", 9), ("abort", 5), ("init", 5)])
def test_a_transaction_of_offsets_alone_is_pending_until_it_ends(
    broker, client, group, protocol, ending, offset
):
    topic = client.create_topic(partitions=2)
    for partition in (0, 1):
        assert group.commit(topic, 5, partition) == Code.NONE
    producer = Producer(broker, protocol).init()
    producer.send_offset(group.name, topic, 8)
    producer.send_offset(group.name, topic, 9)
    assert (stable(group, topic, 0), stable(group, topic, 1)) == (UNSTABLE, (Code.NONE, 5))
    assert group.offsets() == {(topic.name, 0): 5, (topic.name, 1): 5}
    getattr(producer, ending)()
    assert stable(group, topic) == (Code.NONE, offset)


def test_a_transaction_of_offsets_alone_times_out(broker, group, topic):
    producer = Producer(broker, timeout_ms=400).init()
    producer.send_offset(group.name, topic, 9)
    producer.wait_for_state("CompleteAbort")
    assert stable(group, topic) == (Code.NONE, -1)
    assert producer.txn_offset_commit(group.name, topic, 9) == Code.INVALID_PRODUCER_EPOCH


def test_every_form_of_offset_fetch_can_require_stable_offsets(broker, client, group, topic):
    assert group.commit(topic, 5) == Code.NONE
    Producer(broker).init().send_offset(group.name, topic, 9)
    for version in codec.versions("OffsetFetch", since=7):
        named = {"name": topic.name, "partition_indexes": [0]}
        for topics in ([named | ({"topic_id": topic.id} if version >= 8 else {})], None):
            wanted = {"group_id": group.name, "topics": topics}
            body = wanted if version < 8 else {"groups": [wanted]}
            reply = client.call("OffsetFetch", version, require_stable=True, **body)
            (found,) = succeeded(reply if version < 8 else reply.groups[0]).topics[0].partitions
            assert (found.error_code, found.committed_offset) == UNSTABLE, (version, topics)


@pytest.mark.parametrize("version", codec.versions("TxnOffsetCommit"))
def test_each_version_keeps_metadata_and_leader_epoch_and_names_what_is_wrong(
    group, topic, version
):
    producer = ready_for(version, group)

    def commit(*arguments, **fields):
        return producer.txn_offset_commit(group.name, *arguments, version=version, **fields)

    assert commit(topic, 7, metadata="note", leader_epoch=3) == Code.NONE
    assert commit(topic, 8, metadata="x" * 4097) == Code.OFFSET_METADATA_TOO_LARGE
    assert commit(topic, 8, 1) == Code.UNKNOWN_TOPIC_OR_PARTITION
    unknown = Code.UNKNOWN_TOPIC_ID if version >= 6 else Code.UNKNOWN_TOPIC_OR_PARTITION
    assert commit(Topic("absent", uuid.uuid4()), 8) == unknown
    assert commit(topic, 8, producer_id=1 << 40) == Code.INVALID_PRODUCER_ID_MAPPING
    producer.commit()
    found = stable_offset(group.node, group.name, topic)
    assert (found.committed_offset, found.metadata) == (7, "note")
    assert found.committed_leader_epoch == (3 if version >= 2 else -1)


def test_a_group_that_was_not_added_is_refused_up_to_version_4(broker, group, topic):
    producer = Producer(broker).init()
    codes = [producer.txn_offset_commit(group.name, topic, 1, version=v) for v in range(5)]
    assert codes == [Code.INVALID_TXN_STATE] * 4 + [Code.TRANSACTION_ABORTABLE]
    assert (stable(group, topic), producer.state()) == ((Code.NONE, -1), "Empty")


def test_every_version_of_add_offsets_to_txn_adds_the_group(broker, group, topic):
    producer = Producer(broker, 1).init()
    for version in codec.versions("AddOffsetsToTxn"):
        assert producer.add_offsets_to_txn(group.name, version) == Code.NONE
        assert producer.txn_offset_commit(group.name, topic, version) == Code.NONE
        producer.commit()
        assert stable(group, topic) == (Code.NONE, version)


@pytest.mark.parametrize(
    ("protocol", "code"), [(1, Code.TRANSACTION_ABORTABLE), (2, Code.INVALID_PRODUCER_EPOCH)]
)
def test_offsets_that_arrive_after_the_marker_are_not_left_pending(
    broker, group, topic, protocol, code
):
    producer = Producer(broker, protocol).init()
    producer.send_offset(group.name, topic, 1)
    late = producer.copy()
    producer.commit()
    assert late.txn_offset_commit(group.name, topic, 2) == code
    assert stable(group, topic) == (Code.NONE, 1)


@either_protocol
def test_one_transaction_commits_for_many_groups(broker, topic, protocol):
    groups = [Group(broker) for _ in range(6)]  # More than __consumer_offsets has partitions.
    producer = Producer(broker, protocol).init()
    for offset, group in enumerate(groups):
        producer.send_offset(group.name, topic, offset)
    producer.commit()
    assert [stable(group, topic) for group in groups] == [(Code.NONE, n) for n in range(6)]


def test_of_two_commits_the_one_written_later_wins_whichever_ends_later(broker, group, topic):
    first, second = Producer(broker).init(), Producer(broker).init()
    first.send_offset(group.name, topic, 1)
    second.send_offset(group.name, topic, 2)
    second.commit()
    assert stable(group, topic) == UNSTABLE
    first.commit()
    assert stable(group, topic) == (Code.NONE, 2)

    first.send_offset(group.name, topic, 3)
    assert group.commit(topic, 4) == Code.NONE
    first.commit()
    assert stable(group, topic) == (Code.NONE, 4)


@pytest.mark.parametrize("deleted", ["offset", "group", "topic"])
def test_a_deletion_takes_pending_offsets_too(broker, client, group, topic, deleted):
    assert group.commit(topic, 1) == Code.NONE
    producer = Producer(broker).init()
    producer.send_offset(group.name, topic, 2)
    if deleted == "offset":
        succeeded(group.offset_delete(topic))
    elif deleted == "group":
        assert group.delete() == Code.NONE
    else:
        client.delete_topic(topic)
    wait_for_value(group.offsets, {})
    producer.commit()
    assert group.offsets() == {}


# Members


def commit_as(producer, group, topic, version, member_id, generation, instance_id=None):
    return producer.txn_offset_commit(
        group.name,
        topic,
        1,
        version=version,
        member_id=member_id,
        generation_id_or_member_epoch=generation,
        group_instance_id=instance_id,
    )


@versions_with_members
def test_a_classic_group_fences_by_member_generation_and_instance(group, topic, version):
    producer = ready_for(version, group)

    def commit(*identity):
        return commit_as(producer, group, topic, version, *identity)

    absent = Code.GROUP_ID_NOT_FOUND if version >= 6 else Code.ILLEGAL_GENERATION
    assert commit("anyone", 1) == absent
    (member,) = group.stable(instance_id="instance")
    assert commit(member.id, member.generation + 1) == Code.ILLEGAL_GENERATION
    assert commit(member.id, -1) == Code.ILLEGAL_GENERATION
    assert commit("stranger", member.generation) == Code.UNKNOWN_MEMBER_ID
    assert commit("stranger", member.generation, "instance") == Code.FENCED_INSTANCE_ID
    assert stable(group, topic) == (Code.NONE, -1)
    assert commit(member.id, member.generation, "instance") == Code.NONE
    assert commit("", -1) == Code.NONE  # Producers from before KIP-447 name no member.


def test_a_classic_group_takes_offsets_all_through_a_rebalance(group, topic):
    producer = Producer(group.node).init()
    (member,) = group.stable()
    old_generation = member.generation
    joining = group.member()
    joining.send_join()
    group.wait_for_state("PreparingRebalance")
    assert commit_as(producer, group, topic, None, member.id, old_generation) == Code.NONE
    succeeded(member.join())
    assert group.state() == "CompletingRebalance"
    assert commit_as(producer, group, topic, None, member.id, member.generation) == Code.NONE
    stale = commit_as(producer, group, topic, None, member.id, old_generation)
    assert stale == Code.ILLEGAL_GENERATION


@versions_with_members
def test_a_consumer_group_fences_by_member_and_epoch(broker, topic, version):
    group = ConsumerGroup(broker)
    (member,) = group.consumers(1, topic)
    producer = ready_for(version, group)

    def commit(*identity):
        return commit_as(producer, group, topic, version, *identity)

    stale = Code.STALE_MEMBER_EPOCH if version >= 6 else Code.ILLEGAL_GENERATION
    assert [commit(member.id, epoch) for epoch in (-1, 0, member.epoch + 1)] == [stale] * 3
    assert commit("stranger", member.epoch) == Code.UNKNOWN_MEMBER_ID
    assert stable(group, topic) == (Code.NONE, -1)
    assert commit(member.id, member.epoch) == Code.NONE
    assert commit("", -1) == Code.NONE


def test_a_consumer_may_use_an_older_epoch_for_a_partition_that_it_has_held_since(broker, client):
    """KIP-1251: a producer learns of its consumer's new epoch late, and need not abort for that."""
    topic = client.create_topic(partitions=2)
    group = ConsumerGroup(broker)
    (member,) = group.consumers(1, topic)
    old_epoch = member.epoch
    group.settle(member, group.consumer(topic).joined(), until=lambda: len(member.assigned) == 1)
    ((_, kept),) = member.assigned
    producer = Producer(broker).init()
    identity = {"member_id": member.id, "generation_id_or_member_epoch": old_epoch}
    codes = [
        producer.txn_offset_commit(group.name, topic, 1, partition, **identity)
        for partition in (kept, 1 - kept)
    ]
    assert codes == [Code.NONE, Code.STALE_MEMBER_EPOCH]
