"""Classic groups: finding the coordinator, joining, syncing, heartbeats, leaving and eviction."""

import pytest

from harness.client import unique_name
from harness.codec import versions
from harness.connection import CLIENT_ID, split_address
from harness.errors import Code
from harness.groups import Group, subscription
from harness.node import NODE_ID
from harness.wait import wait_for_value

SHORT_MS = 1000  # A timeout that a test waits out, yet long enough to act within on a busy machine.


@pytest.fixture
def group(broker):
    return Group(broker)


def start_rebalance(group, **options):
    """A newcomer, parked in JoinGroup."""
    newcomer = group.member(**options)
    newcomer.send_join()
    group.wait_for_state("PreparingRebalance")
    return newcomer


@pytest.mark.parametrize("version", versions("FindCoordinator"))
def test_find_coordinator(broker, group, version):
    keys = [group.name, "another"]
    reply = group.client.call("FindCoordinator", version, key=group.name, coordinator_keys=keys)
    if version >= 4:
        assert [found.key for found in reply.coordinators] == keys
    for found in reply.coordinators if version >= 4 else [reply]:
        assert (found.error_code, found.node_id) == (Code.NONE, NODE_ID)
        assert (found.host, found.port) == split_address(broker.address)


@pytest.mark.parametrize("version", [3, 6])
def test_an_unknown_kind_of_coordinator_is_an_invalid_request(client, version):
    reply = client.call("FindCoordinator", version, key_type=9, key="k", coordinator_keys=["k"])
    (found,) = reply.coordinators if version >= 4 else [reply]
    assert (found.error_code, found.node_id) == (Code.INVALID_REQUEST, -1)


@pytest.mark.parametrize("version", versions("JoinGroup"))
def test_the_first_member_leads_generation_1(group, version):
    member = group.member(protocols={"range": subscription(user_data=b"mine")})
    reply = member.join_once(version)
    if version >= 4:
        assert (reply.error_code, reply.generation_id) == (Code.MEMBER_ID_REQUIRED, -1)
        assert (reply.leader, reply.members) == ("", [])
        assert group.member_ids() == set()
        reply = member.join_once(version)
    assert member.id.startswith(f"{CLIENT_ID}-")
    assert reply == {
        "throttle_time_ms": 0,
        "error_code": Code.NONE,
        "generation_id": 1,
        "protocol_type": "consumer" if version >= 7 else None,
        "protocol_name": "range",
        "leader": member.id,
        "skip_assignment": False,
        "member_id": member.id,
        "members": [
            {
                "member_id": member.id,
                "group_instance_id": None,
                "metadata": member.protocols["range"],
            }
        ],
    }


def test_a_pending_member_holds_up_a_rebalance_until_it_joins(group):
    (leader,) = group.stable()
    pending = group.member()
    assert pending.join_once().error_code == Code.MEMBER_ID_REQUIRED
    assert leader.heartbeat() == Code.NONE
    leader.send_join()
    assert not leader.client.has_reply(within_s=0.2)
    assert pending.join().generation_id == 2
    assert len(leader.receive_join().members) == 2


def test_a_pending_id_lapses_with_its_session_or_when_it_leaves(group):
    (leader,) = group.stable()
    lapses, leaves = group.member(session_timeout_ms=SHORT_MS), group.member()
    for pending in (lapses, leaves):
        assert pending.join_once().error_code == Code.MEMBER_ID_REQUIRED
    assert leaves.leave().members[0].error_code == Code.NONE
    assert len(leader.join().members) == 1
    for pending in (lapses, leaves):
        assert pending.join_once().error_code == Code.UNKNOWN_MEMBER_ID


BAD_JOINS = {
    "no group id": ({"group_id": ""}, Code.INVALID_GROUP_ID),
    "session too short": ({"session_timeout_ms": 99}, Code.INVALID_SESSION_TIMEOUT),
    "session too long": ({"session_timeout_ms": 1_800_001}, Code.INVALID_SESSION_TIMEOUT),
    "made-up member id": ({"member_id": "stranger"}, Code.UNKNOWN_MEMBER_ID),
    "no protocol type": ({"protocol_type": ""}, Code.INCONSISTENT_GROUP_PROTOCOL),
    "no protocols": ({"protocols": []}, Code.INCONSISTENT_GROUP_PROTOCOL),
}


@pytest.mark.parametrize("case", BAD_JOINS)
@pytest.mark.parametrize("version", [0, 9])
def test_a_bad_join_is_refused(group, case, version):
    fields, code = BAD_JOINS[case]
    reply = group.member().join_once(version, **fields)
    assert (reply.error_code, reply.generation_id, reply.members) == (code, -1, [])


def test_a_newcomer_must_share_the_groups_protocol(group):
    group.stable()
    for options in ({"protocol_type": "connect"}, {"protocols": {"other": subscription()}}):
        assert group.member(**options).join_once().error_code == Code.INCONSISTENT_GROUP_PROTOCOL
    assert group.state() == "Stable"


def test_members_vote_among_the_protocols_that_all_support(group):
    def member(*names):
        return group.member(protocols={name: name.encode() for name in names}, protocol_type="own")

    group.form(member("x", "a", "b"), member("x", "b", "a"), member("b", "a"))
    described = group.describe()
    assert described.protocol_data == "b"
    assert [member.member_metadata for member in described.members] == [b"b"] * 3


@pytest.mark.parametrize("version", versions("SyncGroup"))
def test_a_rebalance_from_start_to_finish(group, version):
    (leader,) = group.stable()
    newcomer = start_rebalance(group)
    assert leader.heartbeat() == Code.REBALANCE_IN_PROGRESS
    assert leader.sync(version=version).error_code == Code.REBALANCE_IN_PROGRESS

    led, followed = leader.join(), newcomer.receive_join()
    assert {member.member_id for member in led.members} == {leader.id, newcomer.id}
    assert (followed.generation_id, followed.leader, followed.members) == (2, leader.id, [])
    assert group.state() == "CompletingRebalance"
    assert newcomer.heartbeat() == Code.NONE

    newcomer.send_sync(version=version)
    assert not newcomer.client.has_reply(within_s=0.1)
    assert leader.sync({leader: b"left", newcomer: b"right"}, version) == {
        "throttle_time_ms": 0,
        "error_code": Code.NONE,
        "protocol_type": "consumer" if version >= 5 else None,
        "protocol_name": "range" if version >= 5 else None,
        "assignment": b"left",
    }
    assert newcomer.client.receive().assignment == b"right"
    assert newcomer.sync(version=version).assignment == b"right"
    assert group.state() == "Stable"


def test_a_member_that_the_leader_leaves_out_gets_an_empty_assignment(group):
    leader, follower = group.stable(2)
    leader.send_join()
    group.wait_for_state("PreparingRebalance")
    follower.join()
    leader.receive_join()
    leader.sync({leader: b"all"})
    reply = follower.sync()
    assert (reply.error_code, reply.assignment) == (Code.NONE, b"")


def test_a_new_rebalance_releases_members_parked_in_sync(group):
    (leader,) = group.stable()
    follower = start_rebalance(group)
    leader.join()
    follower.receive_join()
    follower.send_sync()
    start_rebalance(group)
    assert follower.client.receive().error_code == Code.REBALANCE_IN_PROGRESS


def test_a_followers_rejoin_starts_a_rebalance_only_if_its_metadata_changed(group):
    leader, follower = group.stable(2)
    assert follower.join().generation_id == leader.generation
    assert group.state() == "Stable"
    follower.protocols = {"range": subscription(user_data=b"gave up a partition")}
    follower.send_join()
    group.wait_for_state("PreparingRebalance")
    metadata = {member.member_id: member.metadata for member in leader.join().members}
    assert metadata[follower.id] == follower.protocols["range"]


def test_a_bad_sync_is_refused(group):
    (member,) = group.stable()
    assert member.sync(generation_id=9).error_code == Code.ILLEGAL_GENERATION
    assert member.sync(member_id="stranger").error_code == Code.UNKNOWN_MEMBER_ID
    assert member.sync(group_id=unique_name()).error_code == Code.UNKNOWN_MEMBER_ID
    assert member.sync(group_id="").error_code == Code.INVALID_GROUP_ID
    for fields in ({"protocol_name": "other"}, {"protocol_type": "other"}, {"protocol_name": None}):
        assert member.sync(**fields).error_code == Code.INCONSISTENT_GROUP_PROTOCOL


@pytest.mark.parametrize("version", versions("Heartbeat"))
def test_heartbeat(group, version):
    (member,) = group.stable()
    assert member.heartbeat(version) == Code.NONE
    assert member.heartbeat(version, generation_id=0) == Code.ILLEGAL_GENERATION
    assert member.heartbeat(version, member_id="stranger") == Code.UNKNOWN_MEMBER_ID
    assert member.heartbeat(version, group_id=unique_name()) == Code.UNKNOWN_MEMBER_ID
    assert member.heartbeat(version, group_id="") == Code.INVALID_GROUP_ID


@pytest.mark.parametrize("version", versions("LeaveGroup"))
def test_when_the_leader_leaves_another_takes_over(group, version):
    leader, follower = group.stable(2)
    left = {"member_id": leader.id, "group_instance_id": None}
    reply = leader.leave(version)
    assert reply.error_code == Code.NONE
    assert reply.members == ([left | {"error_code": Code.NONE}] if version >= 3 else [])
    assert follower.heartbeat() == Code.REBALANCE_IN_PROGRESS
    assert follower.join().leader == follower.id

    again = leader.leave(version)
    assert (again.members[0] if version >= 3 else again).error_code == Code.UNKNOWN_MEMBER_ID


def test_when_the_last_member_leaves_the_group_is_empty_and_a_generation_passes(group):
    (member,) = group.stable()
    member.leave()
    assert group.state() == "Empty"
    assert member.heartbeat() == Code.UNKNOWN_MEMBER_ID
    assert group.member().join().generation_id == 3


def test_a_silent_member_is_evicted_while_one_that_heartbeats_stays(group):
    options = {"session_timeout_ms": 2 * SHORT_MS}
    lively, silent = group.form(group.member(**options), group.member(**options))
    silent.heartbeat()
    wait_for_value(lively.heartbeat, Code.REBALANCE_IN_PROGRESS)
    assert group.member_ids() == {lively.id}
    assert silent.heartbeat() == Code.UNKNOWN_MEMBER_ID


def test_a_member_that_does_not_rejoin_is_dropped_at_the_rebalance_timeout(group):
    (laggard,) = group.stable(rebalance_timeout_ms=SHORT_MS)
    newcomer = group.member(rebalance_timeout_ms=SHORT_MS)
    reply = newcomer.join()
    assert [member.member_id for member in reply.members] == [newcomer.id]
    assert laggard.heartbeat() == Code.UNKNOWN_MEMBER_ID


def test_a_member_that_joins_and_heartbeats_but_never_syncs_is_evicted(group):
    member = group.member(rebalance_timeout_ms=SHORT_MS)
    assert member.join().error_code == Code.NONE
    wait_for_value(member.heartbeat, Code.UNKNOWN_MEMBER_ID)


def test_a_member_parked_in_join_or_sync_outlives_its_session(group):
    leader, patient = group.stable(2)
    patient.session_timeout_ms = SHORT_MS
    patient.protocols = {"range": subscription(user_data=b"changed")}
    patient.send_join()
    assert not patient.client.has_reply(within_s=1.5 * SHORT_MS / 1000)
    assert len(leader.join().members) == 2
    patient.receive_join()

    patient.send_sync()
    assert not patient.client.has_reply(within_s=1.5 * SHORT_MS / 1000)
    leader.sync({patient: b"worth the wait"})
    assert patient.client.receive().assignment == b"worth the wait"


def test_a_member_stays_when_its_connection_drops(group):
    (leader,) = group.stable()
    newcomer = start_rebalance(group)
    newcomer.client.close()
    assert len(leader.join().members) == 2
    newcomer.reconnect()
    assert newcomer.join().generation_id == leader.generation


def test_many_members_settle_into_one_generation(group):
    members = group.stable(30)
    assert {member.generation for member in members} == {2}
    assert [member.sync().assignment for member in members] == [m.id.encode() for m in members]


@pytest.mark.parametrize("version", versions("DescribeGroups"))
def test_describe_groups(group, topic, version):
    (member,) = group.stable(instance_id="one", protocols={"range": subscription(topic)})
    assert group.describe(version, include_authorized_operations=True) == {
        "error_code": Code.NONE,
        "error_message": None,
        "group_id": group.name,
        "group_state": "Stable",
        "protocol_type": "consumer",
        "protocol_data": "range",
        "members": [
            {
                "member_id": member.id,
                "group_instance_id": "one" if version >= 4 else None,
                "client_id": CLIENT_ID,
                "client_host": "/127.0.0.1",
                "member_metadata": subscription(topic),
                "member_assignment": member.id.encode(),
            }
        ],
        # Read, delete, describe, describe configs and alter configs.
        "authorized_operations": sum(1 << b for b in (3, 6, 8, 10, 11))
        if version >= 3
        else -(2**31),
    }


def test_during_a_rebalance_members_are_described_without_metadata(group):
    (leader,) = group.stable()
    newcomer = start_rebalance(group)
    described = group.describe()
    assert described.protocol_data == ""
    assert {m.member_id: (m.member_metadata, m.member_assignment) for m in described.members} == {
        leader.id: (b"", leader.id.encode()),
        newcomer.id: (b"", b""),
    }


@pytest.mark.parametrize(("version", "code"), [(5, Code.NONE), (6, Code.GROUP_ID_NOT_FOUND)])
def test_an_unknown_group_is_described_as_dead(group, version, code):
    described = group.describe(version)
    assert (described.error_code, described.group_state, described.members) == (code, "Dead", [])


def listed(group, version=None, **filters):
    reply = group.client.call("ListGroups", version, **filters)
    assert reply.error_code == Code.NONE
    return [entry for entry in reply.groups if entry.group_id == group.name]


@pytest.mark.parametrize("version", versions("ListGroups"))
def test_list_groups(group, version):
    group.stable()
    assert listed(group, version) == [
        {
            "group_id": group.name,
            "protocol_type": "consumer",
            "group_state": "Stable" if version >= 4 else "",
            "group_type": "classic" if version >= 5 else "",
        }
    ]


def test_list_groups_filters_by_state_and_type_in_any_case(group):
    group.stable()
    assert listed(group, states_filter=["Empty", "STABLE"], types_filter=["Classic"])
    assert not listed(group, states_filter=["Empty"])
    assert not listed(group, states_filter=["no such state"])
    assert not listed(group, types_filter=["consumer"])


@pytest.mark.parametrize("version", versions("DeleteGroups"))
def test_only_an_empty_group_can_be_deleted(group, topic, version):
    assert group.delete(version) == Code.GROUP_ID_NOT_FOUND
    (member,) = group.stable()
    member.commit(topic, 5)
    assert group.delete(version) == Code.NON_EMPTY_GROUP
    member.leave()
    assert group.delete(version) == Code.NONE
    assert (group.offsets(), listed(group), group.state()) == ({}, [], "Dead")


def test_one_request_may_span_many_coordinator_partitions(broker, client, topic):
    groups = [Group(broker) for _ in range(12)]
    for offset, group in enumerate(groups):
        group.commit(topic, offset)
    names = [group.name for group in groups]
    described = client.call("DescribeGroups", groups=names).groups
    assert {g.group_id: g.group_state for g in described} == dict.fromkeys(names, "Empty")
    wanted = [{"group_id": name, "topics": None} for name in names]
    fetched = client.call("OffsetFetch", groups=wanted).groups
    assert [(g.group_id, g.topics[0].partitions[0].committed_offset) for g in fetched] == [
        (name, offset) for offset, name in enumerate(names)
    ]
    results = client.call("DeleteGroups", groups_names=names).results
    assert {r.group_id: r.error_code for r in results} == dict.fromkeys(names, Code.NONE)
