"""A group changes between the classic and the consumer protocol while its members carry on."""

import pytest

from harness import codec
from harness.client import succeeded
from harness.errors import Code
from harness.groups import Group, Member
from harness.modern_groups import (
    GROUP_SETTINGS,
    SHORT_MS,
    ConsumerGroup,
    list_groups,
    partitions,
    partitions_in,
)
from harness.wait import wait_for_value

pytestmark = pytest.mark.settings(GROUP_SETTINGS)

ALL = {0, 1, 2, 3}
CLASSIC, CONSUMER = 0, 1  # Member types.


def encode(name, **fields):
    return b"\0\3" + codec.message(f"ConsumerProtocol{name}").encode(3, fields)


def assignment(topic, indexes, user_data=None):
    assigned = [{"topic": topic.name, "partitions": sorted(indexes)}]
    return encode("Assignment", assigned_partitions=assigned, user_data=user_data)


def assigned_by(sync_reply):
    data = succeeded(sync_reply).assignment
    found = codec.message("ConsumerProtocolAssignment").decode(int.from_bytes(data[:2]), data[2:])
    return {index for topic in found.assigned_partitions for index in topic.partitions}


class ClassicConsumer(Member):
    def __init__(self, group, topic, rack=None, **options):
        super().__init__(Group(group.node, group.name), **options)
        self.topic, self.rack = topic, rack
        self.claim(set())

    def claim(self, indexes):
        """Sets what its next JoinGroup says that it owns."""
        owned = [{"topic": self.topic.name, "partitions": sorted(indexes)}] if indexes else []
        fields = {"topics": [self.topic.name], "owned_partitions": owned, "rack_id": self.rack}
        self.protocols = {"range": encode("Subscription", **fields)}

    def lead(self, user_data=None):
        """Forms a classic group of one, and takes everything."""
        assert succeeded(self.join()).leader == self.id
        assert assigned_by(self.sync({self: assignment(self.topic, ALL, user_data)})) == ALL
        return self

    def rejoin(self, owned=()):
        """In a consumer group, where the coordinator leads. Returns its assignment."""
        self.claim(owned)
        reply = succeeded(self.join())
        assert (reply.leader, reply.members, reply.protocol_name) == ("", [], "range")
        return assigned_by(self.sync())

    def wait_for_rebalance(self):
        wait_for_value(self.heartbeat, Code.REBALANCE_IN_PROGRESS)


@pytest.fixture
def group(broker):
    return ConsumerGroup(broker)


@pytest.fixture
def topic(client):
    return client.create_topic(partitions=4)


def kind_of(group):
    return list_groups(group.client)[group.name].group_type


def mix(group, topic, **options):
    """A classic member and a new one, with half of the topic each."""
    old = ClassicConsumer(group, topic, **options).lead()
    new = group.consumer(topic).joined()
    old.wait_for_rebalance()
    new.wait_for(partitions(topic, ALL - old.rejoin()))
    return old, new


def test_a_new_member_upgrades_the_group_and_waits_for_the_classic_owner(group, topic):
    old = ClassicConsumer(group, topic).lead()
    assert old.commit(topic, 7) == Code.NONE
    new = group.consumer(topic).joined()
    assert (kind_of(group), new.assigned) == ("consumer", set())
    described = group.members()[old.id]
    assert described.member_epoch == old.generation
    assert partitions_in(described.assignment) == partitions(topic, ALL)
    assert old.group.describe().error_code == Code.GROUP_ID_NOT_FOUND

    old.wait_for_rebalance()
    assert old.commit(topic, 8, 1, version=8) == Code.NONE
    kept = old.rejoin()
    assert len(kept) == 2
    new.wait_for(partitions(topic, ALL - kept))
    assert (old.heartbeat(), old.generation, group.state()) == (Code.NONE, new.epoch, "Stable")
    assert group.offsets() == {(topic.name, 0): 7, (topic.name, 1): 8}


def test_a_cooperative_member_releases_in_a_second_round(group, topic):
    old = ClassicConsumer(group, topic).lead()
    new = group.consumer(topic).joined()
    old.wait_for_rebalance()
    kept = old.rejoin(owned=ALL)
    succeeded(new.heartbeat())
    assert (len(kept), new.assigned) == (2, set())
    assert old.rejoin(owned=kept) == kept
    new.wait_for(partitions(topic, ALL - kept))


def test_a_classic_member_joins_a_consumer_group(group, topic):
    (new,) = group.consumers(1, topic)
    old = ClassicConsumer(group, topic)
    assert old.rejoin() == set()
    new.heartbeat_until(lambda: len(new.assigned) == 2)
    succeeded(new.heartbeat())
    old.wait_for_rebalance()
    assert partitions(topic, old.rejoin()) == partitions(topic, ALL) - new.assigned
    succeeded(old.leave())
    new.wait_for(partitions(topic, ALL))


def test_describe_shows_a_classic_members_rack_and_type(group, topic):
    converted, new = mix(group, topic, rack="east")
    joiner, bare = ClassicConsumer(group, topic, "west"), ClassicConsumer(group, topic)
    joiner.rejoin()
    bare.rejoin()
    assert {key: (each.rack_id, each.member_type) for key, each in group.members().items()} == {
        converted.id: ("east", CLASSIC),
        joiner.id: ("west", CLASSIC),
        bare.id: (None, CLASSIC),
        new.id: (None, CONSUMER),
    }


def test_the_upgrade_itself_carries_the_rack_over(group, topic):
    old = ClassicConsumer(group, topic, "east").lead()
    new = group.consumer(topic, rack_id="west").joined()
    assert group.racks() == {old.id: "east", new.id: "west"}


def test_classic_requests_are_checked_as_in_a_classic_group(group, topic):
    old, new = mix(group, topic)
    ahead = old.generation + 1
    assert old.heartbeat(generation_id=ahead) == Code.ILLEGAL_GENERATION
    assert old.sync(generation_id=ahead).error_code == Code.ILLEGAL_GENERATION
    assert old.commit(topic, 1, generation_id_or_member_epoch=ahead) == Code.ILLEGAL_GENERATION
    assert old.sync(protocol_name="other").error_code == Code.INCONSISTENT_GROUP_PROTOCOL
    for member_id in ("stranger", new.id):
        assert old.heartbeat(member_id=member_id) == Code.UNKNOWN_MEMBER_ID
    for misfit in ({"protocol_type": "connect"}, {"protocols": {"other": old.protocols["range"]}}):
        assert old.group.member(**misfit).join().error_code == Code.INCONSISTENT_GROUP_PROTOCOL


def test_a_classic_member_keeps_its_own_session_timeout(group, topic):
    _, new = mix(group, topic, session_timeout_ms=SHORT_MS)
    new.wait_for(partitions(topic, ALL))
    assert group.member_ids() == {new.id}


def test_a_classic_member_that_does_not_rejoin_in_time_is_evicted(group, topic):
    old = ClassicConsumer(group, topic, rebalance_timeout_ms=SHORT_MS).lead()
    new = group.consumer(topic).joined()
    wait_for_value(old.heartbeat, Code.UNKNOWN_MEMBER_ID)
    new.wait_for(partitions(topic, ALL))


@pytest.mark.parametrize("how", ["leaves", "falls silent"])
def test_the_group_is_classic_again_once_the_last_new_member_goes(group, topic, how):
    old, new = mix(group, topic)
    assert old.commit(topic, 7) == Code.NONE
    if how == "leaves":
        succeeded(new.leave())
    else:
        group.configure({"consumer.session.timeout.ms": SHORT_MS})
        succeeded(new.heartbeat())
    wait_for_value(lambda: kind_of(group), "classic")
    assert group.describe().error_code == Code.GROUP_ID_NOT_FOUND
    assert old.group.member_ids() == {old.id}
    generation = old.generation
    old.wait_for_rebalance()
    old.lead()
    assert old.generation > generation
    assert (old.group.state(), group.offsets()) == ("Stable", {(topic.name, 0): 7})


def test_a_static_member_changes_protocol_and_keeps_its_partitions(group, topic):
    ClassicConsumer(group, topic, instance_id="a").lead()
    new = group.consumer(topic, instance_id="a").joined()
    assert (group.member_ids(), new.assigned) == ({new.id}, partitions(topic, ALL))

    old = ClassicConsumer(group, topic, instance_id="a")
    succeeded(old.join())
    assert (kind_of(group), old.group.member_ids()) == ("classic", {old.id})
    if group.node.is_klamm:  # It elects a leader, whatever protocol the member was told.
        assert old.sync(protocol_name="other").error_code == Code.REBALANCE_IN_PROGRESS
        old.lead()
    else:
        assert assigned_by(old.sync()) == ALL


@pytest.mark.klamm_only("Kafka takes a partition to be free once it is no longer assigned")
def test_an_upgrade_waits_for_what_a_cooperative_member_has_yet_to_give_up(group, topic):
    old = ClassicConsumer(group, topic).lead()
    old.claim(ALL)
    succeeded(old.join())
    assert assigned_by(old.sync({old: assignment(topic, {0, 1})})) == {0, 1}
    new = group.consumer(topic).joined()
    succeeded(new.heartbeat())
    assert new.assigned == set()
    old.wait_for_rebalance()
    assert old.rejoin({0, 1}) == {0, 1}
    new.wait_for(partitions(topic, {2, 3}))


@pytest.mark.klamm_only("Kafka upgrades the group first")
@pytest.mark.settings(GROUP_SETTINGS | {"group.consumer.max.size": 1})
def test_a_joiner_without_room_leaves_the_group_classic(group, topic):
    ClassicConsumer(group, topic).lead()
    assert group.consumer(topic).join().error_code == Code.GROUP_ID_NOT_FOUND
    assert kind_of(group) == "classic"


@pytest.mark.parametrize(
    "options",
    [{"protocol_type": "connect"}, {"protocols": {"range": b"\0"}}],
    ids=["not consumers", "damaged subscription"],
)
def test_a_group_that_the_coordinator_cannot_read_is_not_upgraded(broker, group, topic, options):
    classic = Group(broker, group.name)
    member = classic.member(**options)
    succeeded(member.join())
    succeeded(member.sync({member: assignment(topic, ALL)}))
    assert group.consumer(topic).join().error_code == Code.GROUP_ID_NOT_FOUND
    assert (classic.state(), member.heartbeat()) == ("Stable", Code.NONE)


def test_a_group_whose_assignor_keeps_data_of_its_own_is_not_upgraded(group, topic):
    old = ClassicConsumer(group, topic).lead(user_data=b"custom")
    assert group.consumer(topic).join().error_code == Code.GROUP_ID_NOT_FOUND
    assert old.heartbeat() == Code.NONE


def under_policy(name):
    return pytest.mark.settings(GROUP_SETTINGS | {"group.consumer.migration.policy": name})


@under_policy("upgrade")
def test_the_policy_upgrade_never_goes_back(group, topic):
    old, new = mix(group, topic)
    succeeded(new.leave())
    assert (old.rejoin(), kind_of(group)) == (ALL, "consumer")


@under_policy("upgrade")
@pytest.mark.klamm_only(reason="Kafka does not tell the classic member, so partitions go unread")
def test_a_classic_member_left_alone_is_called_to_take_over(group, topic):
    old, new = mix(group, topic)
    succeeded(new.leave())
    old.wait_for_rebalance()
    assert old.rejoin() == ALL


@under_policy("downgrade")
def test_the_policy_downgrade_only_goes_back(group, topic):
    (new,) = group.consumers(1, topic)
    ClassicConsumer(group, topic).rejoin()
    succeeded(new.leave())
    assert kind_of(group) == "classic"
    assert group.consumer(topic).join().error_code == Code.GROUP_ID_NOT_FOUND


@under_policy("disabled")
def test_with_migration_disabled_only_an_empty_group_changes_kind(group, topic):
    old = ClassicConsumer(group, topic).lead()
    assert old.commit(topic, 7) == Code.NONE
    assert group.consumer(topic).join().error_code == Code.GROUP_ID_NOT_FOUND
    succeeded(old.leave())
    (new,) = group.consumers(1, topic)
    assert ClassicConsumer(group, topic).join().error_code == Code.INCONSISTENT_GROUP_PROTOCOL
    succeeded(new.leave())
    ClassicConsumer(group, topic).lead()
    assert (kind_of(group), group.offsets()) == ("classic", {(topic.name, 0): 7})
