"""Three nodes that are each broker and controller lose one of them, and clients carry on."""

import pytest

from harness.client import succeeded
from harness.groups import Group
from harness.node import Node
from harness.wait import wait_for_value

full = pytest.mark.full


@pytest.fixture(scope="module")
def shared_layout():
    return {"combined": 3, "racks": "abc", "settings": {"min.insync.replicas": 2}}


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster


def led_by_each(cluster):
    return cluster.create_topic(assignment=[[1, 2, 3], [2, 3, 1], [3, 1, 2]])


def others(cluster, node):
    return [other for other in cluster.nodes if other is not node]


def test_acknowledged_records_survive_a_leader_crash(cluster):
    topic = cluster.create_topic(replicas=3)
    acknowledged = cluster.produce(topic, count=1000, acks="all")
    cluster.leader_of(topic).kill()
    assert cluster.consume_all(topic) == acknowledged


@pytest.mark.parametrize(
    ("fault", "role"),
    [
        (Node.kill, "active"),
        (Node.pause, "active"),
        pytest.param(Node.stop, "active", marks=full),
        pytest.param(Node.kill, "standby", marks=full),
        pytest.param(Node.pause, "standby", marks=full),
        pytest.param(Node.stop, "standby", marks=full),
    ],
)
def test_writes_go_on_without_any_one_node_and_it_catches_up(cluster, fault, role):
    topic = led_by_each(cluster)
    active = cluster.active_controller()
    victim = active if role == "active" else others(cluster, active)[0]
    with cluster.load(topic) as load:
        fault(victim)
        load.wait_for_progress()
        cluster.wait_for_brokers(others(cluster, victim))
        assert cluster.active_controller() is not victim
        cluster.heal()
        load.wait_for_progress()
    cluster.assert_holds(topic, load)


@full
def test_each_replica_in_turn_has_everything_after_a_rolling_restart(cluster):
    topic = led_by_each(cluster)
    with cluster.load(topic) as load:
        for node in cluster.nodes:
            node.restart()
            cluster.heal()
            load.wait_for_progress()
    for node in cluster.nodes:
        node.stop()
        cluster.assert_holds(topic, load)
        cluster.heal()


@full
@pytest.mark.parametrize("how", ["stop", "kill"])
def test_the_whole_cluster_comes_back_with_everything(cluster, how):
    topic = led_by_each(cluster)
    cluster_id = cluster.call("Metadata", topics=[]).cluster_id
    with cluster.load(topic) as load:
        getattr(cluster, how)()
        cluster.heal()
        load.wait_for_progress()
    cluster.assert_holds(topic, load)
    assert cluster.call("Metadata", topics=[]).cluster_id == cluster_id


def offsets_after_a_move(cluster, group):
    group.node = cluster.coordinator_of(group.name)
    group.reconnect()
    if not cluster.is_klamm:  # Kafka's new coordinator says "none" until its watermark is up.
        cluster.wait_until(group.offsets, "offsets")
    return group.offsets()


def test_a_group_and_its_offsets_move_with_their_partition(cluster):
    topic = cluster.create_topic()
    first = cluster.coordinator_of("movers")
    group = Group(first, "movers")
    (member,) = group.stable()
    assert member.commit(topic, 42) == 0
    first.kill()

    assert offsets_after_a_move(cluster, group) == {(topic.name, 0): 42}
    member.reconnect()
    assert member.heartbeat() == 0
    assert member.commit(topic, 43) == 0

    cluster.heal()
    group.node.stop()
    assert offsets_after_a_move(cluster, group) == {(topic.name, 0): 43}


@full
def test_a_coordinator_that_was_paused_does_not_keep_its_groups(cluster):
    topic = cluster.create_topic()
    first = cluster.coordinator_of("sleepers")
    stale = Group(first, "sleepers")
    assert stale.commit(topic, 1) == 0
    first.pause()
    group = Group(cluster.coordinator_of("sleepers"), "sleepers")
    assert group.commit(topic, 2) == 0
    first.resume()
    assert stale.commit(topic, 3) != 0
    wait_for_value(lambda: stale.offset_fetch(None, version=9).error_code.name, "NOT_COORDINATOR")
    assert group.offsets() == {(topic.name, 0): 2}


def test_every_broker_describes_the_quorum(cluster):
    active = cluster.active_controller()
    for node in cluster.nodes:
        for version in (0, 1, 2):
            quorum = succeeded(cluster.describe_quorum(node, version))
            assert quorum.leader_id == active.id
            assert quorum.high_watermark > 0
            assert sorted(voter.replica_id for voter in quorum.current_voters) == [1, 2, 3]
            assert quorum.observers == []


@full
def test_the_quorums_epoch_rises_with_each_new_controller(cluster):
    before = succeeded(cluster.describe_quorum())
    cluster[before.leader_id].kill()
    cluster.active_controller()
    after = succeeded(cluster.describe_quorum())
    assert after.leader_epoch > before.leader_epoch
    assert len(after.current_voters) == 3
    cluster.wait_until(
        lambda: cluster.describe_quorum().high_watermark > before.high_watermark, "new metadata"
    )
