"""Share groups (KIP-932): membership, and an operator's view of their offsets."""

import pytest

from harness.client import Topic, succeeded, unique_name
from harness.codec import ZERO_UUID, versions
from harness.connection import CLIENT_ID
from harness.errors import Code
from harness.modern_groups import (
    ACCEPT,
    GROUP_SETTINGS,
    HEARTBEAT_MS,
    LEAVE,
    REJECT,
    RELEASE,
    SHORT_MS,
    ShareGroup,
    ShareSession,
    deliveries,
    grow_topic,
    list_groups,
    partitions,
    partitions_in,
    share_topics,
)
from harness.wait import wait_for_value

pytestmark = pytest.mark.settings(GROUP_SETTINGS)


@pytest.fixture
def group(broker):
    return ShareGroup(broker)


def consume(group, topic, count):
    """A session that has accepted the first `count` of ten records, and holds all but the last."""
    group.configure({"share.auto.offset.reset": "earliest"})
    group.client.append(topic, [b"x"] * 10)
    session = group.session(topic)
    session.acquire(10)
    assert session.acknowledge((0, count - 1, ACCEPT)) == Code.NONE
    assert session.acknowledge((9, 9, RELEASE)) == Code.NONE  # Only now does Kafka store the start.
    return session


def depart(session):
    """Kafka's leader keeps its view of a partition until the group's last connection closes."""
    succeeded(session.close())
    session.client.close()
    succeeded(session.member.leave())
    session.member.group.client.settle()


def start_offsets(group):
    return {
        (topic.topic_name, each.partition_index): succeeded(each).start_offset
        for topic in succeeded(group.describe_offsets()).topics
        for each in topic.partitions
    }


# Membership


@pytest.mark.parametrize(
    "fields",
    [
        {"group_id": ""},
        {"member_id": ""},
        {"rack_id": ""},
        {"member_epoch": -2},
        {"subscribed_topic_names": None},
        {"subscribed_topic_names": []},
    ],
    ids=str,
)
def test_a_malformed_join_is_refused_and_creates_no_group(group, fields):
    member = group.sharer(subscribed_topic_names=["any"])
    assert member.join(**fields).error_code == Code.INVALID_REQUEST
    assert group.describe().error_code == Code.GROUP_ID_NOT_FOUND


def test_a_member_joins_gets_every_partition_and_leaves(client, group):
    topic = client.create_topic(partitions=3)
    member = group.sharer(topic)
    chosen_id = member.id
    reply = succeeded(member.join())
    assert (reply.member_id, reply.heartbeat_interval_ms) == (chosen_id, HEARTBEAT_MS)
    assert reply.member_epoch > 0
    assert reply.assignment is not None
    group.settle(member, until=lambda: member.assigned == partitions(topic, range(3)))
    assert succeeded(member.heartbeat()).assignment is None
    assert succeeded(member.leave()).member_epoch == LEAVE
    assert (group.state(), group.members()) == ("Empty", {})


def test_strangers_and_wrong_epochs_are_refused(group, topic):
    stranger = group.sharer(topic)
    assert stranger.heartbeat(member_epoch=1).error_code == Code.GROUP_ID_NOT_FOUND
    member = group.session(topic).member
    assert stranger.heartbeat(member_epoch=1).error_code == Code.UNKNOWN_MEMBER_ID
    assert stranger.leave().error_code == Code.UNKNOWN_MEMBER_ID
    assert member.heartbeat(member_epoch=member.epoch + 9).error_code == Code.FENCED_MEMBER_EPOCH
    assert partitions_in(succeeded(member.join()).assignment) == partitions(topic, [0])


def test_the_previous_epoch_is_accepted_in_case_a_reply_was_lost(group, topic):
    member = group.session(topic).member
    group.settle(member)
    previous = member.epoch
    group.sharer(topic).joined()
    member.heartbeat_until(lambda: member.epoch > previous)
    current = member.epoch
    assert succeeded(member.heartbeat(member_epoch=previous)).member_epoch == current


@pytest.mark.parametrize(("count", "each"), [(2, 2), (4, 1), (8, 1)])
def test_partitions_are_spread_evenly_and_shared_when_too_few(client, group, count, each):
    topic = client.create_topic(partitions=4)
    members = [group.sharer(topic).joined() for _ in range(count)]
    group.settle(*members, until=lambda: all(member.assigned for member in members))
    assert [len(member.assigned) for member in members] == [each] * count
    held = sorted(index for member in members for _, index in member.assigned)
    assert held == sorted([0, 1, 2, 3] * (count * each // 4))


@pytest.mark.klamm_only("Kafka's newcomer is idle until the next assignment")
@pytest.mark.parametrize(("partition_count", "stopgap_count"), [(4, 4), (33, 32)])
def test_a_newcomer_has_work_until_the_next_assignment(
    client, group, partition_count, stopgap_count
):
    topic = client.create_topic(partitions=partition_count)
    everything = partitions(topic, range(partition_count))
    group.configure({"share.assignment.interval.ms": 15000})
    first, second = group.sharer(topic).joined(), group.sharer(topic).joined()
    assert first.assigned == everything
    assert second.assigned <= everything
    assert len(second.assigned) == stopgap_count

    group.configure({"share.assignment.interval.ms": 0})
    group.settle(first, second)
    assert second.assigned == everything - first.assigned
    assert abs(len(first.assigned) - len(second.assigned)) <= 1


def test_the_assignment_follows_topics_and_subscriptions(client, group, topic):
    name = unique_name()
    member = group.sharer(Topic(name, ZERO_UUID)).joined()
    assert member.assigned == set()
    late = client.create_topic(name=name)
    member.wait_for(partitions(late, [0]))
    grow_topic(client, late, 2)
    member.wait_for(partitions(late, [0, 1]))
    succeeded(member.heartbeat(subscribed_topic_names=[name, topic.name]))
    member.wait_for(partitions(late, [0, 1]) | partitions(topic, [0]))
    client.delete_topic(late)
    member.wait_for(partitions(topic, [0]))


def test_a_silent_member_is_evicted_when_the_groups_own_session_ends(group, topic):
    group.configure({"share.session.timeout.ms": SHORT_MS})
    silent, lively = group.sharer(topic).joined(), group.sharer(topic).joined()
    lively.heartbeat_until(lambda: group.member_ids() == {lively.id})
    assert silent.heartbeat().error_code == Code.UNKNOWN_MEMBER_ID


def test_describe_shows_a_member_in_full(group, topic):
    member = group.sharer(topic, rack_id="east").joined()
    group.settle(member, until=lambda: member.assigned)
    described = group.describe()
    assert (described.group_id, described.assignor_name) == (group.name, "simple")
    assert (described.group_epoch, described.assignment_epoch) == (member.epoch, member.epoch)
    assigned = {"topic_id": topic.id, "topic_name": topic.name, "partitions": [0]}
    assert described.members == [
        {
            "member_id": member.id,
            "rack_id": "east",
            "member_epoch": member.epoch,
            "client_id": CLIENT_ID,
            "client_host": "/127.0.0.1",
            "subscribed_topic_names": [topic.name],
            "assignment": {"topic_partitions": [assigned]},
        }
    ]


def test_a_rack_stays_until_another_is_named(group, topic):
    racked, bare = group.sharer(topic, rack_id="east").joined(), group.sharer(topic).joined()
    group.settle(racked, bare)
    assert racked.heartbeat(rack_id="").error_code == Code.INVALID_REQUEST
    assert group.racks() == {racked.id: "east", bare.id: None}
    succeeded(racked.heartbeat(rack_id="west"))
    assert group.racks() == {racked.id: "west", bare.id: None}


# Offsets


@pytest.mark.parametrize("version", versions("DescribeShareGroupOffsets"))
def test_describe_offsets_gives_the_start_and_the_lag(group, topic, version):
    consume(group, topic, 4)
    wait_for_value(lambda: group.progress(topic), (4, 6))
    for wanted in (None, {topic: [0]}):
        result = succeeded(group.describe_offsets(wanted, version))
        (found,) = result.topics
        assert (result.group_id, found.topic_name) == (group.name, topic.name)
        assert found.topic_id == topic.id
        assert [(p.partition_index, p.start_offset, p.lag) for p in found.partitions] == [
            (0, 4, 6 if version >= 1 else -1)
        ]


def test_lag_leaves_out_what_is_finished_beyond_the_start(client, group, topic):
    session = consume(group, topic, 2)
    assert session.acknowledge((4, 5, ACCEPT), (6, 6, REJECT), (7, 7, RELEASE)) == Code.NONE
    wait_for_value(lambda: group.progress(topic), (2, 5))
    client.append(topic, [b"x"] * 3)
    assert group.progress(topic) == (2, 8)


def test_what_was_never_consumed_has_no_start_offset(client, group, topic):
    assert start_offsets(group) == {}
    assert group.progress(topic) == (-1, -1)
    consume(group, topic, 1)
    assert group.progress(client.create_topic()) == (-1, -1)
    assert group.progress(Topic(unique_name(), ZERO_UUID)) == (-1, -1)


def test_offsets_are_changed_only_while_the_group_is_empty(group, topic):
    consume(group, topic, 4)
    assert group.alter_offsets(topic, {0: 0}).error_code == Code.NON_EMPTY_GROUP
    assert group.delete_offsets(topic).error_code == Code.NON_EMPTY_GROUP
    assert group.delete() == Code.NON_EMPTY_GROUP
    wait_for_value(lambda: group.progress(topic), (4, 6))


@pytest.mark.parametrize("start", [1, 7])
def test_altering_an_offset_starts_delivery_afresh_from_there(group, topic, start):
    depart(consume(group, topic, 4))
    (altered,) = succeeded(group.alter_offsets(topic, {0: start})).responses
    assert (altered.topic_name, altered.topic_id) == (topic.name, topic.id)
    assert [(p.partition_index, p.error_code) for p in altered.partitions] == [(0, Code.NONE)]
    assert group.progress(topic) == (start, 10 - start)
    assert group.session(topic).acquire(10 - start) == dict.fromkeys(range(start, 10), 1)


@pytest.mark.klamm_only(reason="Kafka's leader goes on from the old offset")
def test_an_altered_offset_holds_though_an_old_connection_is_still_open(group, topic):
    session = consume(group, topic, 4)
    succeeded(session.close())
    succeeded(session.member.leave())
    succeeded(group.alter_offsets(topic, {0: 1}))
    assert group.session(topic).acquire(9) == dict.fromkeys(range(1, 10), 1)


def test_altering_offsets_creates_the_group(client, group, topic):
    client.append(topic, [b"x"] * 3)
    succeeded(group.alter_offsets(topic, {0: 1}))
    assert group.state() == "Empty"
    assert start_offsets(group) == {(topic.name, 0): 1}
    assert group.session(topic).acquire(2) == {1: 1, 2: 1}


def test_offsets_of_unknown_partitions_cannot_be_altered(group, topic):
    def codes(topic, offsets):
        (result,) = succeeded(group.alter_offsets(topic, offsets)).responses
        return {each.partition_index: each.error_code for each in result.partitions}

    unknown = Code.UNKNOWN_TOPIC_OR_PARTITION
    assert codes(topic, {0: 0, 1: 0}) == {0: Code.NONE, 1: unknown}
    assert codes(Topic(unique_name(), ZERO_UUID), {0: 0}) == {0: unknown}


def test_deleting_a_topics_offsets_starts_it_again(client, group, topic):
    depart(consume(group, topic, 4))
    other = client.create_topic()
    succeeded(group.alter_offsets(other, {0: 0}))
    wait_for_value(lambda: start_offsets(group).get((other.name, 0)), 0)  # Kafka lists it late.
    (deleted,) = succeeded(group.delete_offsets(topic)).responses
    assert (deleted.topic_name, deleted.topic_id) == (topic.name, topic.id)
    assert deleted.error_code == Code.NONE
    assert start_offsets(group) == {(other.name, 0): 0}
    assert group.session(topic).acquire(10) == dict.fromkeys(range(10), 1)


def test_offsets_that_do_not_exist_cannot_be_deleted(client, group, topic):
    assert group.delete_offsets(topic).error_code == Code.GROUP_ID_NOT_FOUND
    succeeded(group.alter_offsets(topic, {0: 0}))
    for absent in (client.create_topic(), Topic(unique_name(), ZERO_UUID)):
        (result,) = succeeded(group.delete_offsets(absent)).responses
        assert result.error_code == Code.UNKNOWN_TOPIC_OR_PARTITION


def test_another_kind_of_group_has_no_share_offsets_to_change(group, topic):
    assert group.commit(topic, 0) == Code.NONE
    assert group.alter_offsets(topic, {0: 0}).error_code == Code.GROUP_ID_NOT_FOUND
    assert group.delete_offsets(topic).error_code == Code.GROUP_ID_NOT_FOUND


def test_a_deleted_topics_offsets_go_with_it(client, group, topic):
    depart(consume(group, topic, 4))
    client.delete_topic(topic)
    wait_for_value(lambda: group.describe_offsets().topics, [])


def test_a_deleted_group_forgets_what_it_consumed(client, group, topic):
    depart(consume(group, topic, 4))
    assert group.delete() == Code.NONE
    assert group.describe().error_code == Code.GROUP_ID_NOT_FOUND
    assert group.name not in list_groups(client)
    assert group.progress(topic) == (-1, -1)
    assert group.session(topic).acquire(10) == dict.fromkeys(range(10), 1)


def test_members_and_acknowledgements_survive_a_crash(new_node):
    node = new_node(GROUP_SETTINGS).start()
    group, topic = ShareGroup(node), node.client().create_topic()
    session = consume(group, topic, 2)
    member = session.member
    succeeded(member.heartbeat(rack_id="east"))
    assert session.acknowledge((3, 4, ACCEPT), (5, 5, REJECT), (6, 6, RELEASE)) == Code.NONE

    node.restart("kill")
    group.reconnect()
    assert group.racks() == {member.id: "east"}
    succeeded(member.heartbeat())
    session.client = node.client()
    assert session.fetch().error_code == Code.SHARE_SESSION_NOT_FOUND
    successor = group.session(topic)
    acquired = successor.acquire(5)
    assert (sorted(acquired), acquired[6]) == ([2, 6, 7, 8, 9], 2)
    assert deliveries(successor.fetch()) == {}
    assert group.progress(topic) == (2, 5)


@pytest.mark.klamm_only("Kafka keeps one of the mentions")
def test_a_partition_that_is_named_twice_is_refused(group, topic):
    session = consume(group, topic, 2)
    twice = share_topics(topic, {0: []}) * 2
    assert session.fetch(topics=twice).error_code == Code.INVALID_REQUEST
    depart(session)
    topics = [{"topic_name": topic.name}] * 2
    reply = group.client.call("DeleteShareGroupOffsets", group_id=group.name, topics=topics)
    assert reply.error_code == Code.INVALID_REQUEST


@pytest.mark.klamm_only("Kafka makes no state for a fetch without a group")
def test_what_a_late_fetch_leaves_can_be_deleted(broker, group, topic):
    session = consume(group, topic, 2)
    depart(session)
    assert group.delete() == Code.NONE
    assert min(ShareSession(session.member, topic, broker).acquire(1)) == 0
    assert group.delete() == Code.GROUP_ID_NOT_FOUND
    assert group.progress(topic) == (-1, -1)
