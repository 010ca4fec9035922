"""Static members (KIP-345), which may restart without a rebalance."""

import pytest

from harness.errors import Code
from harness.groups import Group, subscription
from harness.wait import wait_for_value


@pytest.fixture
def group(broker):
    return Group(broker)


@pytest.fixture
def pair(group):
    return group.form(group.member(instance_id="leader"), group.member(instance_id="follower"))


def test_a_static_member_needs_no_second_join(group):
    reply = group.member(instance_id="one").join_once()
    assert (reply.error_code, reply.generation_id) == (Code.NONE, 1)
    assert reply.member_id.startswith("one-")
    assert reply.members[0].group_instance_id == "one"


def test_a_restarted_follower_gets_a_new_id_and_its_old_assignment(group, pair):
    leader, old = pair
    new = group.member(instance_id="follower")
    reply = new.join()
    assert (reply.generation_id, reply.leader, reply.members) == (old.generation, leader.id, [])
    assert new.id != old.id
    assert new.sync().assignment == old.id.encode()
    assert leader.heartbeat() == Code.NONE
    assert group.member_ids() == {leader.id, new.id}


def test_the_old_id_is_fenced_in_every_request(group, pair, topic):
    _, old = pair
    group.member(instance_id="follower").join()
    assert old.heartbeat() == Code.FENCED_INSTANCE_ID
    assert old.sync().error_code == Code.FENCED_INSTANCE_ID
    assert old.commit(topic, 1) == Code.FENCED_INSTANCE_ID
    assert old.leave().members[0].error_code == Code.FENCED_INSTANCE_ID
    assert old.join().error_code == Code.FENCED_INSTANCE_ID


def test_a_parked_join_is_fenced_by_its_successor(group, pair):
    leader, _ = pair
    leader.send_join()
    group.wait_for_state("PreparingRebalance")
    group.member(instance_id="leader").send_join()
    assert leader.receive_join().error_code == Code.FENCED_INSTANCE_ID


def test_from_v9_a_restarted_leader_is_told_to_skip_assignment(group, pair):
    old, follower = pair
    new = group.member(instance_id="leader")
    reply = new.join(version=9)
    assert (reply.generation_id, reply.leader, reply.skip_assignment) == (2, new.id, True)
    assert {member.group_instance_id for member in reply.members} == {"leader", "follower"}
    assert new.sync().assignment == old.id.encode()
    assert follower.heartbeat() == Code.NONE


def test_before_v9_a_restarted_leader_is_not_told_that_it_leads(group, pair):
    old, _ = pair
    reply = group.member(instance_id="leader").join(version=8)
    assert (reply.generation_id, reply.leader, reply.members) == (2, old.id, [])
    assert group.state() == "Stable"


def test_a_restart_rebalances_only_if_the_groups_protocol_would_change(group):
    both = {"range": subscription(), "sticky": subscription()}
    group.stable(instance_id="one", protocols=both)
    new_metadata = both | {"range": subscription(user_data=b"new")}
    assert group.member(instance_id="one", protocols=new_metadata).join().generation_id == 1
    reply = group.member(instance_id="one", protocols={"sticky": subscription()}).join()
    assert (reply.generation_id, reply.protocol_name) == (2, "sticky")


def test_a_restarted_members_new_session_timeout_applies(group, pair):
    leader, _ = pair
    new = group.member(instance_id="follower", session_timeout_ms=1000)
    new.join()
    new.heartbeat()
    wait_for_value(group.member_ids, {leader.id})


def test_a_static_member_that_misses_a_rebalance_keeps_its_place(group):
    quick = {"rebalance_timeout_ms": 1000}
    (absent,) = group.stable(instance_id="absent", **quick)
    newcomer = group.member(**quick)
    reply = newcomer.join()
    assert reply.leader == newcomer.id
    assert {member.member_id for member in reply.members} == {absent.id, newcomer.id}


def test_an_operator_removes_members_by_instance_id(group, pair):
    leader, _ = pair
    members = [{"group_instance_id": name} for name in ("follower", "stranger")]
    reply = group.client.call("LeaveGroup", group_id=group.name, members=members)
    assert reply.error_code == Code.NONE
    assert [(member.group_instance_id, member.error_code) for member in reply.members] == [
        ("follower", Code.NONE),
        ("stranger", Code.UNKNOWN_MEMBER_ID),
    ]
    assert group.member_ids() == {leader.id}
    assert leader.heartbeat() == Code.REBALANCE_IN_PROGRESS
