"""Consumer groups (KIP-848): joining, reconciliation, eviction, subscriptions and assignors."""

import time

import pytest

from harness.client import Topic, succeeded, unique_name
from harness.codec import ZERO_UUID, versions
from harness.connection import CLIENT_ID
from harness.errors import Code
from harness.groups import Group
from harness.modern_groups import (
    GROUP_SETTINGS,
    HEARTBEAT_MS,
    JOIN,
    LEAVE,
    LEAVE_FOR_NOW,
    SHORT_MS,
    ConsumerGroup,
    ShareGroup,
    grow_topic,
    list_groups,
    partitions,
    partitions_in,
)

pytestmark = pytest.mark.settings(GROUP_SETTINGS)


@pytest.fixture
def group(broker):
    return ConsumerGroup(broker)


@pytest.fixture
def topic(client):
    return client.create_topic(partitions=4)


def whole(topic, count=4):
    return partitions(topic, range(count))


def sizes(members):
    return sorted(len(member.assigned) for member in members)


def ask_to_revoke(group, topic, **fields):
    """An owner that has been told to give up half of the topic, and the newcomer who waits."""
    (owner,) = group.consumers(1, topic, **fields)
    newcomer = group.consumer(topic).joined()
    owner.heartbeat_until(lambda: len(owner.assigned) == 2)
    return owner, newcomer


# Joining and leaving


@pytest.mark.parametrize(
    "fields",
    [
        {"group_id": ""},
        {"group_id": " "},
        {"member_id": ""},
        {"instance_id": ""},
        {"rack_id": ""},
        {"member_epoch": -3},
        {"member_epoch": LEAVE_FOR_NOW},
        {"rebalance_timeout_ms": -1},
        {"topic_partitions": None},
        {"topic_partitions": [{"topic_id": ZERO_UUID, "partitions": [0]}]},
        {"subscribed_topic_names": None},
    ],
    ids=str,
)
def test_a_malformed_join_is_refused_and_creates_no_group(group, fields):
    member = group.consumer(subscribed_topic_names=["any"])
    assert member.join(**fields).error_code == Code.INVALID_REQUEST
    assert group.describe().error_code == Code.GROUP_ID_NOT_FOUND


@pytest.mark.klamm_only("Kafka answers INVALID_REQUEST, which is fatal to librdkafka")
def test_a_member_that_carries_on_after_leaving_is_told_to_join_again(group, topic):
    member = group.consumer(topic, rack_id="a").joined()
    succeeded(member.leave())
    changes = {"subscribed_topic_names": [topic.name], "topic_partitions": None}
    assert member.heartbeat(member_epoch=JOIN, **changes).error_code == Code.UNKNOWN_MEMBER_ID
    assert group.members() == {}
    assert member.joined().assigned == whole(topic)
    assert group.racks() == {member.id: "a"}


@pytest.mark.parametrize("version", versions("ConsumerGroupHeartbeat"))
def test_the_first_member_gets_every_partition(group, topic, version):
    member = group.consumer(topic)
    chosen_id = member.id
    reply = member.join(version)
    assert (reply.error_code, reply.member_id) == (Code.NONE, chosen_id)
    assert reply.heartbeat_interval_ms == HEARTBEAT_MS
    assert reply.member_epoch > 0
    assert reply.assignment is not None
    group.settle(member)
    assert member.assigned == whole(topic)


def test_version_0_is_given_a_member_id(group, topic):
    reply = succeeded(group.consumer(topic, member_id="").join(0))
    assert reply.member_id
    assert group.member_ids() == {reply.member_id}


def test_the_assignment_is_repeated_only_to_a_full_request(group, topic):
    (member,) = group.consumers(1, topic)
    epoch = member.epoch
    assert succeeded(member.heartbeat()).assignment is None
    assert succeeded(member.heartbeat(topic_partitions=None)).assignment is None
    full = member.heartbeat(rebalance_timeout_ms=60_000, subscribed_topic_names=[topic.name])
    assert partitions_in(full.assignment) == whole(topic)
    assert member.epoch == epoch


@pytest.mark.parametrize("epoch", [1, LEAVE])
def test_strangers_are_told_what_is_unknown(group, topic, epoch):
    stranger = group.consumer(topic)
    assert stranger.heartbeat(member_epoch=epoch).error_code == Code.GROUP_ID_NOT_FOUND
    group.consumers(1, topic)
    assert stranger.heartbeat(member_epoch=epoch).error_code == Code.UNKNOWN_MEMBER_ID


def test_a_leavers_partitions_go_to_the_rest(group, topic):
    leaver, stayer = group.consumers(2, topic)
    epoch = stayer.epoch
    reply = leaver.leave()
    assert (reply.error_code, reply.member_id, reply.member_epoch) == (Code.NONE, leaver.id, LEAVE)
    assert group.member_ids() == {stayer.id}
    stayer.wait_for(whole(topic))
    assert stayer.epoch > epoch
    assert leaver.heartbeat(member_epoch=epoch).error_code == Code.UNKNOWN_MEMBER_ID
    succeeded(stayer.leave())
    assert (group.state(), group.members()) == ("Empty", {})


# Reconciliation


def test_a_partition_is_handed_over_only_after_its_owner_releases_it(group, topic):
    owner, newcomer = ask_to_revoke(group, topic)
    kept, old_epoch = owner.assigned, owner.epoch
    assert old_epoch < group.epoch()
    succeeded(owner.heartbeat(owned=whole(topic)))
    succeeded(owner.heartbeat(topic_partitions=None))
    succeeded(newcomer.heartbeat())
    assert (owner.epoch, newcomer.epoch, newcomer.assigned) == (old_epoch, group.epoch(), set())
    assert group.state() == "Reconciling"
    described = group.members()[newcomer.id]
    assert partitions_in(described.assignment) == set()
    assert partitions_in(described.target_assignment) == whole(topic) - kept

    succeeded(owner.heartbeat(owned=kept))
    succeeded(newcomer.heartbeat())
    assert (owner.epoch, owner.assigned) == (group.epoch(), kept)
    assert newcomer.assigned == whole(topic) - kept
    assert group.state() == "Stable"


def test_an_owner_that_leaves_has_released_everything(group, topic):
    owner, newcomer = ask_to_revoke(group, topic)
    succeeded(owner.leave())
    newcomer.wait_for(whole(topic))
    assert group.state() == "Stable"


def test_the_previous_epoch_is_accepted_only_with_a_subset_of_the_assignment(group, topic):
    owner, _ = ask_to_revoke(group, topic)
    previous = owner.epoch
    succeeded(owner.heartbeat())
    current = owner.epoch
    assert current > previous
    assert succeeded(owner.heartbeat(member_epoch=previous)).member_epoch == current
    assert succeeded(owner.heartbeat(member_epoch=previous, owned=set())).member_epoch == current
    for claim in ({"owned": whole(topic)}, {"topic_partitions": None}):
        reply = owner.heartbeat(member_epoch=previous, **claim)
        assert reply.error_code == Code.FENCED_MEMBER_EPOCH


def test_any_other_epoch_is_fenced_and_the_member_may_rejoin(group, topic):
    (member,) = group.consumers(1, topic)
    first = member.epoch
    group.settle(member, other := group.consumer(topic).joined())
    succeeded(other.leave())
    member.wait_for(whole(topic))
    for epoch in (first, member.epoch + 1):
        assert member.heartbeat(member_epoch=epoch).error_code == Code.FENCED_MEMBER_EPOCH
    assert group.member_ids() == {member.id}
    assert partitions_in(succeeded(member.join()).assignment) == whole(topic)


def test_a_member_that_does_not_release_in_time_is_evicted(group, topic):
    owner, newcomer = ask_to_revoke(group, topic, rebalance_timeout_ms=SHORT_MS)
    newcomer.heartbeat_until(lambda: owner.heartbeat(owned=whole(topic)).error_code != Code.NONE)
    assert owner.heartbeat().error_code == Code.UNKNOWN_MEMBER_ID
    newcomer.wait_for(whole(topic))


def test_a_silent_member_is_evicted_when_the_groups_own_session_ends(group, topic):
    group.configure({"consumer.session.timeout.ms": SHORT_MS})
    silent, lively = group.consumers(2, topic)
    last_heard = time.monotonic()
    succeeded(silent.heartbeat())
    lively.wait_for(whole(topic))
    assert time.monotonic() - last_heard > 0.9 * SHORT_MS / 1000
    assert silent.heartbeat().error_code == Code.UNKNOWN_MEMBER_ID


# Static members


def test_an_instance_id_in_use_is_not_given_to_another(group, topic):
    (holder,) = group.consumers(1, topic, instance_id="a")
    rival = group.consumer(topic, instance_id="a")
    assert rival.join().error_code == Code.UNRELEASED_INSTANCE_ID
    for epoch in (holder.epoch, LEAVE, LEAVE_FOR_NOW):
        assert rival.heartbeat(member_epoch=epoch).error_code == Code.FENCED_INSTANCE_ID
    assert holder.heartbeat(instance_id="b").error_code == Code.UNKNOWN_MEMBER_ID
    assert holder.heartbeat().error_code == Code.NONE


def test_a_static_member_returns_to_its_partitions_without_a_new_epoch(group, topic):
    first, other = group.consumer(topic, instance_id="a").joined(), group.consumer(topic).joined()
    group.settle(first, other)
    epoch, held = group.epoch(), first.assigned
    assert succeeded(first.leave(LEAVE_FOR_NOW)).member_epoch == LEAVE_FOR_NOW
    away = group.members()[first.id]
    assert (away.member_epoch, partitions_in(away.assignment)) == (LEAVE_FOR_NOW, held)
    succeeded(other.heartbeat())
    assert other.assigned == whole(topic) - held

    second = group.consumer(topic, instance_id="a").joined()
    assert (second.epoch, second.assigned, group.epoch()) == (epoch, held, epoch)
    assert group.member_ids() == {second.id, other.id}
    assert first.heartbeat(member_epoch=epoch).error_code == Code.FENCED_INSTANCE_ID


def test_a_static_member_that_returns_with_other_topics_is_reassigned(client, group, topic):
    (first,) = group.consumers(1, topic, instance_id="a")
    epoch, other_topic = group.epoch(), client.create_topic()
    succeeded(first.leave(LEAVE_FOR_NOW))
    second = group.consumer(other_topic, instance_id="a").joined()
    second.wait_for(whole(other_topic, 1))
    assert group.epoch() > epoch


def test_a_static_member_may_leave_for_good(group, topic):
    (member,) = group.consumers(1, topic, instance_id="a")
    assert succeeded(member.leave()).member_epoch == LEAVE
    assert group.state() == "Empty"


def test_a_static_member_that_stays_away_is_evicted(group, topic):
    group.configure({"consumer.session.timeout.ms": SHORT_MS})
    away, other = group.consumer(topic, instance_id="a").joined(), group.consumer(topic).joined()
    group.settle(away, other)
    succeeded(away.leave(LEAVE_FOR_NOW))
    other.wait_for(whole(topic))
    assert group.member_ids() == {other.id}


def test_an_operator_removes_a_static_member_with_leave_group(group, topic):
    group.consumers(1, topic, instance_id="a")
    leavers = [{"member_id": "", "group_instance_id": name} for name in ("a", "b")]
    reply = succeeded(group.client.call("LeaveGroup", group_id=group.name, members=leavers))
    assert [each.error_code for each in reply.members] == [Code.NONE, Code.UNKNOWN_MEMBER_ID]
    assert group.state() == "Empty"


# Subscriptions


def test_a_new_subscription_replaces_the_old(client, group, topic):
    (member,) = group.consumers(1, topic)
    other = client.create_topic()
    succeeded(member.heartbeat(subscribed_topic_names=[other.name]))
    member.wait_for(whole(other, 1))
    succeeded(member.heartbeat(subscribed_topic_names=[]))
    member.wait_for(set())
    assert group.members()[member.id].subscribed_topic_names == []


def test_the_assignment_follows_a_topic_that_is_created_grown_deleted_and_made_again(client, group):
    name = unique_name()
    (member,) = group.consumers(1, Topic(name, ZERO_UUID))
    assert member.assigned == set()
    topic = client.create_topic(name=name)
    member.wait_for(whole(topic, 1))
    grow_topic(client, topic, 3)
    member.wait_for(whole(topic, 3))
    client.delete_topic(topic)
    member.wait_for(set())
    member.wait_for(whole(client.create_topic(name=name), 1))


def test_another_topics_changes_leave_the_epoch_alone(client, group, topic):
    (member,) = group.consumers(1, topic)
    epoch = group.epoch()
    client.settle()
    group.settle(member)
    assert group.epoch() == epoch


def test_a_pattern_matches_whole_names_and_adds_to_the_named_topics(client, group, topic):
    stem = unique_name()
    matching = client.create_topic(name=f"{stem}-1")
    client.create_topic(name=f"{stem}-1x")
    client.create_topic(name=f"x{stem}-1")
    pattern = rf"(?i){stem.upper()}-\d+"
    member = group.consumer(topic, subscribed_topic_regex=pattern).joined()
    member.wait_for(whole(topic) | whole(matching, 1))
    described = group.members()[member.id]
    assert described.subscribed_topic_regex == pattern
    assert described.subscribed_topic_names == [topic.name]
    succeeded(member.heartbeat(subscribed_topic_regex=""))
    member.wait_for(whole(topic))


def test_a_first_member_gets_its_named_topics_before_those_of_its_pattern(client, group, topic):
    matching = client.create_topic()
    member = group.consumer(topic, subscribed_topic_regex=matching.name).joined()
    if not member.assigned:
        member.heartbeat_until(lambda: member.assigned)
    assert member.assigned == whole(topic)
    member.wait_for(whole(topic) | whole(matching, 1))


@pytest.mark.klamm_only("Kafka waits for the assignment interval")
def test_a_first_members_pattern_is_assigned_by_its_next_heartbeat(client, group, topic):
    group.configure({"consumer.assignment.interval.ms": 15000})
    matching = client.create_topic()
    member = group.consumer(topic, subscribed_topic_regex=matching.name).joined()
    succeeded(member.heartbeat())
    assert member.assigned == whole(topic) | whole(matching, 1)


@pytest.mark.klamm_only("Kafka answers before it has matched or assigned")
def test_a_heartbeat_without_other_news_brings_the_result_of_its_match(client, group, topic):
    member = group.consumer(subscribed_topic_regex=topic.name).joined()
    assert member.assigned == whole(topic)
    other = client.create_topic()
    wider = f"{topic.name}|{other.name}"
    succeeded(member.heartbeat(subscribed_topic_regex=wider, topic_partitions=None))
    assert member.assigned == whole(topic) | whole(other, 1)


def test_the_heartbeat_interval_is_not_shortened_while_a_pattern_is_matched(group, topic):
    """librdkafka drops its connection if a heartbeat takes longer than the interval."""
    group.configure({"consumer.heartbeat.interval.ms": 5000})
    group.client.settle()
    reply = succeeded(group.consumer(topic, subscribed_topic_regex="none").join())
    assert reply.heartbeat_interval_ms == 5000


@pytest.mark.full  # Kafka resolves a group's patterns at most every ten seconds.
def test_a_pattern_picks_up_new_topics(client, group):
    stem = unique_name()
    first = client.create_topic(name=f"{stem}-1")
    member = group.consumer(subscribed_topic_names=None, subscribed_topic_regex=f"{stem}.*")
    member.joined().wait_for(whole(first, 1))
    second = client.create_topic(name=f"{stem}-2")
    member.wait_for(whole(first, 1) | whole(second, 1))
    client.delete_topic(first)
    member.wait_for(whole(second, 1))


@pytest.mark.parametrize("pattern", ["[", "a(?=b)", r"(a)\1"])
def test_a_pattern_that_is_not_re2_is_refused(group, topic, pattern):
    refused = Code.INVALID_REGULAR_EXPRESSION
    assert group.consumer(subscribed_topic_regex=pattern).join().error_code == refused
    (member,) = group.consumers(1, topic)
    assert member.heartbeat(subscribed_topic_regex=pattern).error_code == refused
    assert group.member_ids() == {member.id}
    assert group.epoch() == member.epoch


# Assignors


def test_uniform_is_the_default_and_balances_across_topics(client, group):
    topics = [client.create_topic() for _ in range(3)]
    members = group.consumers(3, *topics)
    assert group.describe().assignor_name == "uniform"
    assert sizes(members) == [1, 1, 1]
    assert set().union(*(m.assigned for m in members)) == {(topic.id, 0) for topic in topics}


def test_uniform_moves_only_what_a_newcomer_needs(client, group):
    members = group.consumers(2, topic := client.create_topic(partitions=6))
    before = [member.assigned for member in members]
    group.settle(*members, newcomer := group.consumer(topic).joined())
    assert sizes([*members, newcomer]) == [2, 2, 2]
    assert all(member.assigned < held for member, held in zip(members, before, strict=True))


def test_uniform_leaves_a_member_its_lowest_partitions(client, group):
    members = group.consumers(1, topic := client.create_topic(partitions=6))
    for expected in ([[0, 1, 2], [3, 4, 5]], [[0, 1], [3, 4], [2, 5]]):
        members.append(group.consumer(topic).joined())
        group.settle(*members)
        assert [member.assigned for member in members] == [
            partitions(topic, indexes) for indexes in expected
        ]


def test_uniform_balances_members_with_different_subscriptions(client, group, topic):
    small = client.create_topic(partitions=2)
    both, one = group.consumer(topic, small).joined(), group.consumer(topic).joined()
    group.settle(both, one)
    assert sizes([both, one]) == [3, 3]
    assert both.assigned | one.assigned == whole(topic) | whole(small, 2)
    assert one.assigned < whole(topic)


def test_members_beyond_the_partitions_get_nothing(client, group):
    assert sizes(group.consumers(3, client.create_topic(partitions=2))) == [0, 1, 1]


def test_range_gives_each_member_the_same_run_of_every_topic(client, group):
    left, right = (client.create_topic(partitions=5) for _ in range(2))
    members = group.consumers(2, left, right, server_assignor="range")
    assert group.describe().assignor_name == "range"
    assert {frozenset(member.assigned) for member in members} == {
        frozenset(partitions(left, run) | partitions(right, run)) for run in ([0, 1, 2], [3, 4])
    }


def test_the_assignor_is_the_one_that_most_members_name(group, topic):
    names = ("uniform", "range", "range", None, None, None)
    group.settle(*(group.consumer(topic, server_assignor=name).joined() for name in names))
    assert group.describe().assignor_name == "range"


def test_an_unknown_assignor_is_refused(group, topic):
    reply = group.consumer(topic, server_assignor="sticky").join()
    assert reply.error_code == Code.UNSUPPORTED_ASSIGNOR


# Describing and listing


@pytest.mark.parametrize("version", versions("ConsumerGroupDescribe"))
def test_describe_shows_a_member_in_full(group, topic, version):
    (member,) = group.consumers(1, topic, instance_id="a", rack_id="east")
    described = group.describe(version)
    assert (described.error_code, described.group_id) == (Code.NONE, group.name)
    assert (described.group_epoch, described.assignment_epoch) == (member.epoch, member.epoch)
    (found,) = described.members
    for assignment in (found.pop("assignment"), found.pop("target_assignment")):
        (entry,) = assignment.topic_partitions
        assert (entry.topic_id, entry.topic_name) == (topic.id, topic.name)
        assert sorted(entry.partitions) == [0, 1, 2, 3]
    assert not found.pop("subscribed_topic_regex")
    assert found == {
        "member_id": member.id,
        "instance_id": "a",
        "rack_id": "east",
        "member_epoch": member.epoch,
        "client_id": CLIENT_ID,
        "client_host": "/127.0.0.1",
        "subscribed_topic_names": [topic.name],
        "member_type": 1 if version >= 1 else -1,
    }


def test_a_rack_stays_until_another_is_named(group, topic):
    racked, bare = group.consumer(topic, rack_id="east").joined(), group.consumer(topic).joined()
    group.settle(racked, bare)
    assert racked.heartbeat(rack_id="").error_code == Code.INVALID_REQUEST
    assert group.racks() == {racked.id: "east", bare.id: None}
    succeeded(racked.heartbeat(rack_id="west"))
    succeeded(bare.heartbeat(rack_id="north"))
    assert group.racks() == {racked.id: "west", bare.id: "north"}


def test_describe_answers_for_each_group_on_its_own(group, topic):
    group.consumers(1, topic)
    names = [group.name, unique_name("group"), ""]
    reply = group.client.call("ConsumerGroupDescribe", group_ids=names)
    assert {each.group_id: each.error_code for each in reply.groups} == dict(
        zip(names, [Code.NONE, Code.GROUP_ID_NOT_FOUND, Code.INVALID_GROUP_ID], strict=True)
    )


def test_describe_gives_authorized_operations_when_asked(group, topic):
    group.consumers(1, topic)
    classic = Group(group.node)
    classic.stable()
    asked = {"include_authorized_operations": True}
    operations = classic.describe(**asked).authorized_operations
    assert group.describe(**asked).authorized_operations == operations
    assert group.describe().authorized_operations == -(2**31)


def test_list_groups_filters_by_type_and_state(broker, client, group, topic):
    classic, share, busy = Group(broker), ShareGroup(broker), ConsumerGroup(broker)
    classic.stable()
    group.consumers(1, topic)
    succeeded(share.sharer(topic).joined().leave())
    ask_to_revoke(busy, topic)
    ours = {each.name: each for each in (classic, share, busy, group)}

    def listed(**filters):
        return {
            ours[name]: (each.group_type, each.protocol_type, each.group_state)
            for name, each in list_groups(client, **filters).items()
            if name in ours
        }

    assert listed() == {
        classic: ("classic", "consumer", "Stable"),
        group: ("consumer", "consumer", "Stable"),
        busy: ("consumer", "consumer", "Reconciling"),
        share: ("share", "share", "Empty"),
    }
    assert listed(types_filter=["Consumer"]).keys() == {group, busy}
    assert listed(types_filter=["classic", "share"]).keys() == {classic, share}
    assert listed(states_filter=["reconciling", "Empty"]).keys() == {busy, share}
    assert listed(types_filter=["consumer"], states_filter=["Stable"]).keys() == {group}
    assert listed(types_filter=["no-such-type"]) == {}


# Groups of another kind


def test_a_consumer_group_is_not_found_by_the_other_kinds_requests(broker, group, topic):
    group.consumers(1, topic)
    classic, share = Group(broker, group.name), ShareGroup(broker, group.name)
    assert classic.describe().error_code == Code.GROUP_ID_NOT_FOUND
    assert (classic.describe(5).error_code, classic.describe(5).group_state) == (Code.NONE, "Dead")
    assert share.describe().error_code == Code.GROUP_ID_NOT_FOUND
    assert share.sharer(topic).join().error_code == Code.GROUP_ID_NOT_FOUND


def test_a_classic_group_is_not_found_by_the_other_kinds_requests(broker, group, topic):
    Group(broker, group.name).stable()
    share = ShareGroup(broker, group.name)
    assert group.describe().error_code == Code.GROUP_ID_NOT_FOUND
    assert group.consumer(topic).heartbeat(member_epoch=1).error_code == Code.GROUP_ID_NOT_FOUND
    assert share.describe().error_code == Code.GROUP_ID_NOT_FOUND
    assert share.sharer(topic).join().error_code == Code.GROUP_ID_NOT_FOUND


def test_a_share_group_keeps_its_id_even_when_empty(broker, group, topic):
    succeeded(ShareGroup(broker, group.name).sharer(topic).joined().leave())
    classic = Group(broker, group.name)
    assert group.describe().error_code == Code.GROUP_ID_NOT_FOUND
    assert group.consumer(topic).join().error_code == Code.GROUP_ID_NOT_FOUND
    assert classic.describe().error_code == Code.GROUP_ID_NOT_FOUND
    assert classic.member().join_once().error_code == Code.INCONSISTENT_GROUP_PROTOCOL
    assert classic.commit(topic, 1) == Code.GROUP_ID_NOT_FOUND


# Offsets


def test_a_member_commits_and_fetches_with_its_epoch(group, topic):
    (member,) = group.consumers(1, topic)
    assert member.commit(topic, 7) == Code.NONE
    assert member.commit(topic, 8, epoch=member.epoch + 1) == Code.STALE_MEMBER_EPOCH
    assert member.commit(topic, 8, member_id="stranger") == Code.UNKNOWN_MEMBER_ID
    assert member.commit(topic, 8, version=8) == Code.UNSUPPORTED_VERSION
    assert succeeded(member.offset_fetch()).topics[0].partitions[0].committed_offset == 7
    assert member.offset_fetch(member_epoch=member.epoch + 1).error_code == Code.STALE_MEMBER_EPOCH
    assert member.offset_fetch(member_id="stranger").error_code == Code.UNKNOWN_MEMBER_ID
    assert group.offsets() == {(topic.name, 0): 7}


def test_a_member_commits_what_it_is_giving_up(group, topic):
    owner, _ = ask_to_revoke(group, topic)
    _, revoked = min(whole(topic) - owner.assigned)
    assert owner.commit(topic, 7, revoked) == Code.NONE


def test_an_old_epoch_commits_only_partitions_held_since_then(group, topic):
    """KIP-1251."""
    member, other = ask_to_revoke(group, topic)
    old = member.epoch
    group.settle(member, other)
    (_, kept), (_, moved) = min(member.assigned), min(other.assigned)
    assert member.commit(topic, 1, kept, epoch=old) == Code.NONE
    assert member.commit(topic, 1, moved, epoch=old) == Code.STALE_MEMBER_EPOCH
    assert member.offset_fetch(member_epoch=old).error_code == Code.STALE_MEMBER_EPOCH

    succeeded(other.leave())
    member.wait_for(whole(topic))
    assert member.commit(topic, 2, kept, epoch=old) == Code.NONE
    assert member.commit(topic, 2, moved, epoch=old) == Code.STALE_MEMBER_EPOCH
    assert member.commit(topic, 3, moved) == Code.NONE
    assert group.offsets() == {(topic.name, kept): 2, (topic.name, moved): 3}


def test_an_outsider_commits_only_to_an_empty_group(group, topic):
    (member,) = group.consumers(1, topic)
    assert group.commit(topic, 1) == Code.UNKNOWN_MEMBER_ID
    succeeded(member.leave())
    assert group.commit(topic, 2) == Code.NONE
    assert (group.state(), group.offsets()) == ("Empty", {(topic.name, 0): 2})


@pytest.mark.parametrize("by_pattern", [False, True])
def test_offsets_of_a_subscribed_topic_cannot_be_deleted(client, group, topic, by_pattern):
    other = client.create_topic()
    member = (
        group.consumer(subscribed_topic_regex=topic.name) if by_pattern else group.consumer(topic)
    )
    member.joined().wait_for(whole(topic))
    assert member.commit(topic, 1) == member.commit(other, 2) == Code.NONE
    codes = [group.offset_delete(t).topics[0].partitions[0].error_code for t in (topic, other)]
    assert codes == [Code.GROUP_SUBSCRIBED_TO_TOPIC, Code.NONE]
    assert group.offsets() == {(topic.name, 0): 1}


def test_only_an_empty_group_is_deleted_and_its_offsets_go_with_it(client, group, topic):
    (member,) = group.consumers(1, topic)
    assert member.commit(topic, 1) == Code.NONE
    assert group.delete() == Code.NON_EMPTY_GROUP
    succeeded(member.leave())
    assert group.delete() == Code.NONE
    assert group.describe().error_code == Code.GROUP_ID_NOT_FOUND
    assert group.offsets() == {}
    assert group.name not in list_groups(client)


# Brokers of their own


def test_a_full_group_refuses_newcomers(new_node):
    limits = {"group.consumer.max.size": 2, "group.share.max.size": 2}
    node = new_node(GROUP_SETTINGS | limits).start()
    topic = node.client().create_topic()
    for new_member in (ConsumerGroup(node).consumer, ShareGroup(node).sharer):
        first, second = new_member(topic).joined(), new_member(topic).joined()
        assert new_member(topic).join().error_code == Code.GROUP_MAX_SIZE_REACHED
        assert first.join().error_code == Code.NONE
        succeeded(second.leave())
        assert new_member(topic).join().error_code == Code.NONE


def test_groups_carry_on_where_they_were_after_a_crash(new_node):
    node = new_node(GROUP_SETTINGS).start()
    topic = node.client().create_topic(partitions=4)
    stable, busy, deleted, abandoned = groups = [ConsumerGroup(node) for _ in range(4)]
    static = stable.consumer(topic, instance_id="a", rack_id="east").joined()
    by_pattern = stable.consumer(subscribed_topic_regex=topic.name).joined()
    stable.settle(static, by_pattern, until=lambda: by_pattern.assigned)
    assert static.commit(topic, 7) == Code.NONE
    owner, newcomer = ask_to_revoke(busy, topic)
    succeeded(deleted.consumer(topic).joined().leave())
    assert deleted.delete() == Code.NONE
    abandoned.consumers(1, topic)
    abandoned.configure({"consumer.session.timeout.ms": SHORT_MS})
    before = stable.epoch(), stable.members(), busy.members()

    node.restart("kill")
    for group in groups:
        group.reconnect()
    assert (stable.epoch(), stable.members(), busy.members()) == before
    stable.settle(static, by_pattern)
    assert sizes([static, by_pattern]) == [2, 2]
    assert stable.offsets() == {(topic.name, 0): 7}
    succeeded(newcomer.heartbeat())
    assert newcomer.assigned == set()
    busy.settle(owner, newcomer)
    assert newcomer.assigned == whole(topic) - owner.assigned
    assert deleted.describe().error_code == Code.GROUP_ID_NOT_FOUND
    abandoned.wait_for_state("Empty")
