"""Consumer and share groups on three nodes in three racks: failover, and assignment by rack."""

import itertools

import pytest

from harness.client import Topic, succeeded, unique_name
from harness.errors import Code
from harness.modern_groups import (
    ACCEPT,
    GROUP,
    GROUP_SETTINGS,
    REJECT,
    RELEASE,
    ConsumerGroup,
    ShareGroup,
    ShareSession,
    deliveries,
    partitions,
    share_results,
)
from harness.steering import reassign, wait_until_reassigned

STATE_TOPIC = "__share_group_state"

rack_aware = pytest.mark.klamm_only(reason="Kafka's uniform assignor ignores racks")


@pytest.fixture(scope="module")
def shared_layout():
    return {"combined": 3, "racks": "abc", "settings": GROUP_SETTINGS}


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster


def new_group(cluster, kind, name=None):
    name = name or unique_name("group")
    return kind(cluster.coordinator_of(name), name)


def follow_coordinator(cluster, *groups):
    for group in groups:
        group.move_to(cluster.coordinator_of(group.name))


def test_members_and_their_racks_survive_the_coordinator(cluster):
    topic = cluster.create_topic(partitions=3)
    consumers = new_group(cluster, ConsumerGroup)
    candidates = (new_group(cluster, ShareGroup) for _ in itertools.count())
    sharers = next(group for group in candidates if group.node is consumers.node)
    members = {}
    for group, new_member in ((consumers, consumers.consumer), (sharers, sharers.sharer)):
        members[group] = [new_member(topic, rack_id=rack).joined() for rack in ("a", "c", None)]
        succeeded(members[group][1].heartbeat(rack_id="b"))
        group.settle(*members[group], until=lambda g=group: all(m.assigned for m in members[g]))
    epoch, held = consumers.epoch(), [member.assigned for member in members[consumers]]

    consumers.node.kill()
    follow_coordinator(cluster, consumers, sharers)
    assert consumers.epoch() == epoch
    for group, each in members.items():
        assert [group.racks()[member.id] for member in each] == ["a", "b", None]
        group.settle(*each)
    assert [member.assigned for member in members[consumers]] == held


def test_only_the_coordinator_answers_for_a_group(cluster):
    topic = cluster.create_topic()
    coordinator = cluster.coordinator_of(name := unique_name("group"))
    other = next(node for node in cluster.brokers if node is not coordinator)
    consumers, sharers = (kind(other, name, waits=False) for kind in (ConsumerGroup, ShareGroup))
    replies = [
        consumers.consumer(topic).join(),
        consumers.describe(),
        sharers.sharer(topic).join(),
        sharers.describe(),
        sharers.describe_offsets(),
        sharers.alter_offsets(topic, {0: 0}),
        sharers.delete_offsets(topic),
    ]
    assert [reply.error_code for reply in replies] == [Code.NOT_COORDINATOR] * len(replies)


# Share state


def half_consumed(cluster, replicas):
    """A session that has finished with 0, 1, 3 and 4, released 5, and holds 2, 6 and 7."""
    topic = cluster.create_topic(assignment=[replicas])
    group = new_group(cluster, ShareGroup)
    cluster.set_configs(GROUP, group.name, {"share.auto.offset.reset": "earliest"})
    cluster.produce(topic, count=8)
    session = group.session(topic, cluster.leader_of(topic))
    session.acquire(8)
    assert session.acknowledge((0, 1, ACCEPT)) == Code.NONE
    assert session.acknowledge((3, 5, ACCEPT, REJECT, RELEASE)) == Code.NONE
    return group, topic, session


def state_partition(cluster, group):
    """The internal topic, and the partition of it that has the group's share state."""
    found = cluster.client().metadata(STATE_TOPIC)
    state = Topic(STATE_TOPIC, found.topic_id)
    (index,) = (
        index
        for index in range(len(found.partitions))
        if any(group.name.encode() in record.key for record in cluster.records_of(state, index))
    )
    return state, index


def test_share_state_survives_the_partitions_leader(cluster):
    group, topic, session = half_consumed(cluster, [1, 2, 3])
    state = state_partition(cluster, group)
    cluster.leader_of(topic).kill()
    follow_coordinator(cluster, group)
    cluster.leader_of(*state)
    successor = ShareSession(session.member, topic, cluster.leader_of(topic))
    acquired = successor.acquire(4)
    assert (sorted(acquired), acquired[5]) == ([2, 5, 6, 7], 2)
    assert deliveries(successor.fetch()) == {}
    assert successor.acknowledge((2, 2, ACCEPT), (5, 7, ACCEPT)) == Code.NONE
    group.wait_for_lag(topic, 0)


@pytest.mark.klamm_only("Kafka mostly passes, but may fail to read the state for minutes")
def test_share_state_survives_its_coordinator(cluster):
    for replicas in itertools.cycle(([1, 2, 3], [2, 3, 1])):
        group, topic, session = half_consumed(cluster, replicas)
        state = state_partition(cluster, group)
        if (keeper := cluster.leader_of(*state)) is not cluster.leader_of(topic):
            break
    keeper.kill()
    follow_coordinator(cluster, group)
    cluster.leader_of(*state)
    cluster.wait_until(lambda: group.progress(topic) == (2, 4), "the state to be read")
    assert session.acknowledge((2, 2, ACCEPT)) == Code.NONE
    group.wait_for_lag(topic, 3)


@pytest.mark.klamm_only("Kafka takes a failed acknowledgement back, after a long wait")
def test_a_repeated_acknowledgement_fails_for_as_long_as_it_cannot_be_stored(new_cluster):
    settings = {
        "share.coordinator.state.topic.replication.factor": 2,
        "share.coordinator.state.topic.min.isr": 2,
        "share.coordinator.write.timeout.ms": 500,
    }
    cluster = new_cluster(combined=1, brokers=1, settings=GROUP_SETTINGS | settings).start()
    first, second = cluster.brokers
    group, topic, session = half_consumed(cluster, [first.id])
    second.stop()
    codes = [session.acknowledge((2, 2, ACCEPT)) for _ in range(2)]
    assert codes == [Code.COORDINATOR_NOT_AVAILABLE] * 2
    cluster.heal()
    follow_coordinator(cluster, group)
    cluster.wait_until(lambda: group.progress(topic) == (5, 3), "the state to be stored")


def test_a_former_leader_points_a_share_session_to_the_new_one(cluster):
    _, topic, session = half_consumed(cluster, [1, 2])
    assert reassign(cluster, topic, [2, 3]) == Code.NONE
    wait_until_reassigned(cluster, topic)
    leader = cluster.leader_of(topic)
    reply = session.fetch()
    result = share_results(reply)[0]
    assert result.error_code == Code.NOT_LEADER_OR_FOLLOWER
    assert result.current_leader.leader_id == leader.id
    assert [f"{each.host}:{each.port}" for each in reply.node_endpoints] == [leader.address]
    assert ShareSession(session.member, topic, leader).acquire(4).keys() == {2, 5, 6, 7}


# Assignment by rack. The brokers 1, 2 and 3 are in the racks a, b and c.


def racked_members(cluster, topic, racks):
    group = new_group(cluster, ConsumerGroup)
    members = [group.consumer(topic, rack_id=rack).joined() for rack in racks]
    group.settle(*members)
    return group, members


def holdings(members):
    return [sorted(index for _, index in member.assigned) for member in members]


@rack_aware
def test_uniform_gives_each_partition_to_a_member_in_a_rack_with_a_replica(cluster):
    topic = cluster.create_topic(assignment=[[3], [1], [2], [2], [3], [1]])
    _, members = racked_members(cluster, topic, "abc")
    assert holdings(members) == [[1, 5], [2, 3], [0, 4]]


@rack_aware
def test_a_follower_in_the_rack_counts_as_much_as_the_leader(cluster):
    topic = cluster.create_topic(assignment=[[3, 2], [3, 1], [3, 1], [3, 2]])
    _, members = racked_members(cluster, topic, "ab")
    assert holdings(members) == [[1, 2], [0, 3]]


@rack_aware
def test_balance_comes_before_racks(cluster):
    topic = cluster.create_topic(assignment=[[1], [2], [1], [1], [1], [1]])
    _, members = racked_members(cluster, topic, "ab")
    in_a, in_b = holdings(members)
    assert (len(in_a), len(in_b)) == (3, 3)
    assert 1 in in_b


@rack_aware
def test_uniform_runs_again_when_a_members_rack_changes(cluster):
    topic = cluster.create_topic(assignment=[[1], [2], [1], [2]])
    group, members = racked_members(cluster, topic, "ab")
    assert holdings(members) == [[0, 2], [1, 3]]
    for member, rack in zip(members, "ba", strict=True):
        succeeded(member.heartbeat(rack_id=rack))
    group.settle(*members)
    assert holdings(members) == [[1, 3], [0, 2]]


@rack_aware
def test_uniform_runs_again_when_a_partitions_racks_change(cluster):
    topic = cluster.create_topic(assignment=[[1], [2], [1], [2]])
    group, members = racked_members(cluster, topic, "ab")
    assert holdings(members) == [[0, 2], [1, 3]]
    assert reassign(cluster, topic, [2], 0) == reassign(cluster, topic, [1], 1) == Code.NONE
    wait_until_reassigned(cluster, topic)
    group.settle(*members, until=lambda: holdings(members) == [[1, 2], [0, 3]])


def test_a_brokers_restart_does_not_change_the_group_epoch(cluster):
    topic = cluster.create_topic(assignment=[[1, 2], [2, 3], [3, 1]])
    group, members = racked_members(cluster, topic, "abc")
    before = group.epoch(), holdings(members)
    assert set().union(*(member.assigned for member in members)) == partitions(topic, range(3))
    bystander = next(node for node in cluster.brokers if node is not group.node)
    for step in (bystander.stop, cluster.heal):
        step()
        cluster.settle()
        follow_coordinator(cluster, group)
        group.settle(*members)
        assert (group.epoch(), holdings(members)) == before
