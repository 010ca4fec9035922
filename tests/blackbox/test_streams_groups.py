"""The members of streams groups (KIP-1071): their tasks, their offsets and their descriptions."""

import pytest

from harness.client import succeeded
from harness.errors import Code
from harness.groups import Group
from harness.modern_groups import (
    GROUP,
    HEARTBEAT_MS,
    LEAVE_FOR_NOW,
    SHORT_MS,
    ConsumerGroup,
    list_groups,
)
from harness.steering import SAFE_DOWNGRADE, UPGRADE
from harness.streams_groups import (
    STREAMS_SETTINGS,
    Status,
    StreamsGroup,
    pairs,
    subtopology,
    tasks,
    tasks_in,
)
from harness.transactions import Producer
from harness.wait import wait_for_value

pytestmark = pytest.mark.settings(STREAMS_SETTINGS)

ALL = tasks("0", range(4))
UNSTATED = {"active_tasks": None, "standby_tasks": None, "warmup_tasks": None}


@pytest.fixture
def group(broker):
    return StreamsGroup(broker)


@pytest.fixture
def source(client):
    return client.create_topic(partitions=4)


@pytest.fixture
def stateless(source):
    return subtopology("0", source)


@pytest.fixture
def stateful(group, source):
    return subtopology("0", source, stores=[group.internal("changelog")])


def configure(group, config):
    group.configure({f"streams.{key}": value for key, value in config.items()})


@pytest.mark.parametrize("version", [0, 1])
def test_a_first_member_gets_every_task_and_hears_of_them_once(group, stateless, version):
    member = group.thread(stateless)
    reply = succeeded(member.join(version))
    assert (reply.member_id, reply.member_epoch, reply.status) == (member.id, 2, [])
    assert (member.active, reply.standby_tasks, reply.warmup_tasks) == (ALL, [], [])
    assert (reply.heartbeat_interval_ms, reply.task_offset_interval_ms) == (HEARTBEAT_MS, 60_000)
    assert reply.partitions_by_user_endpoint is None
    if version >= 1:
        assert (reply.acceptable_recovery_lag, reply.topology_description_required) == (
            10_000,
            False,
        )
    for fields in ({}, UNSTATED):
        assert succeeded(member.heartbeat(version, **fields)).active_tasks is None
    assert group.state() == "Stable"


@pytest.mark.parametrize(
    "flaw",
    [
        {"member_id": ""},
        {"rack_id": ""},
        {"instance_id": ""},
        {"rebalance_timeout_ms": -1},
        {"topology": None},
        {"active_tasks": None},
        {"standby_tasks": [{"subtopology_id": "0", "partitions": [0]}]},
        {"member_epoch": -3},
        {"member_epoch": LEAVE_FOR_NOW, "topology": None},
        {"member_epoch": 1},
    ],
)
def test_a_malformed_heartbeat_is_refused(group, topic, flaw):
    assert group.thread(subtopology("0", topic)).join(**flaw).error_code == Code.INVALID_REQUEST


def test_strangers_wrong_epochs_and_invented_tasks_are_refused(group, stateless):
    stranger = group.thread(stateless)
    assert stranger.heartbeat(member_epoch=1).error_code == Code.GROUP_ID_NOT_FOUND
    (member,) = group.threads(1, stateless)
    assert stranger.heartbeat(member_epoch=1).error_code == Code.UNKNOWN_MEMBER_ID
    assert stranger.leave().error_code == Code.UNKNOWN_MEMBER_ID
    for epoch in (member.epoch - 1, member.epoch + 1):
        assert member.heartbeat(member_epoch=epoch).error_code == Code.FENCED_MEMBER_EPOCH
    for invented in (("0", 4), ("1", 0)):
        assert member.heartbeat(owned={invented}).error_code == Code.INVALID_REQUEST
    assert member.heartbeat(standby_tasks=None).error_code == Code.INVALID_REQUEST


def test_a_task_moves_only_once_its_owner_has_given_it_up(group, stateless):
    (first,) = group.threads(1, stateless)
    old_epoch = first.epoch
    second = group.thread(stateless).joined()
    for fields in ({"owned": ALL}, UNSTATED):
        succeeded(first.heartbeat(**fields))
        succeeded(second.heartbeat())
        assert (len(first.active), first.epoch, second.active) == (2, old_epoch, set())
    assert group.state() == "Reconciling"
    assert tasks_in(second.described().target_assignment.active_tasks) == ALL - first.active

    succeeded(first.heartbeat())
    succeeded(second.heartbeat())
    assert (second.active, first.epoch, group.state()) == (
        ALL - first.active,
        second.epoch,
        "Stable",
    )
    assert succeeded(first.heartbeat(member_epoch=old_epoch)).member_epoch == second.epoch

    succeeded(second.leave())
    first.heartbeat_until(lambda: first.active == ALL)


@pytest.mark.klamm_only("Kafka does not repeat an assignment")
def test_a_member_that_missed_an_answer_is_told_its_tasks_again(group, stateless):
    (member,) = group.threads(1, stateless)
    assert tasks_in(succeeded(member.heartbeat(owned=set())).active_tasks) == ALL


@pytest.mark.full
def test_silent_and_stubborn_members_are_removed(group, stateless):
    (stubborn,) = group.threads(1, stateless, rebalance_timeout_ms=SHORT_MS // 4)
    silent = group.thread(stateless).joined()
    succeeded(stubborn.heartbeat(owned=ALL))
    silent.heartbeat_until(lambda: silent.active == ALL)
    assert stubborn.heartbeat().error_code == Code.UNKNOWN_MEMBER_ID

    configure(group, {"session.timeout.ms": SHORT_MS})
    succeeded(silent.heartbeat())
    group.wait_for_state("Empty")


def test_a_static_member_takes_its_place_back_with_no_rebalance(group, stateless):
    static = {"instance_id": "static", "process_id": "p"}
    first, other = group.thread(stateless, **static).joined(), group.thread(stateless).joined()
    group.settle(first, other)
    had, epoch = first.active, group.epoch()
    second = group.thread(stateless, **static)
    assert second.join().error_code == Code.UNRELEASED_INSTANCE_ID
    assert succeeded(first.leave(LEAVE_FOR_NOW)).member_epoch == LEAVE_FOR_NOW
    assert (second.joined().active, second.epoch, group.epoch()) == (had, epoch, epoch)
    assert first.heartbeat(member_epoch=epoch).error_code == Code.FENCED_INSTANCE_ID


@pytest.mark.parametrize("setting", ["initial.rebalance.delay.ms", "assignment.interval.ms"])
def test_a_member_is_told_that_its_assignment_is_delayed(group, stateless, setting):
    configure(group, {setting: 15_000})
    if setting == "assignment.interval.ms":
        group.thread(stateless).joined()
    member = group.thread(stateless).joined()
    assert (set(member.statuses), member.active) == ({Status.ASSIGNMENT_DELAYED}, set())
    assert group.state() == "Assigning"


def test_members_that_come_during_the_initial_delay_share_the_first_assignment(group, stateless):
    configure(group, {"initial.rebalance.delay.ms": 300})
    members = group.threads(2, stateless)
    assert [(len(member.active), member.statuses) for member in members] == [(2, {}), (2, {})]


def test_one_member_can_have_all_shut_down_until_the_group_is_empty(group, stateless):
    failing, other = group.threads(2, stateless)
    succeeded(failing.leave(shutdown_application=True))
    assert failing.id in other.wait_for_status(Status.SHUTDOWN_APPLICATION)
    succeeded(other.leave())
    assert group.thread(stateless).joined().statuses == {}


def test_standbys_are_in_other_processes_and_take_over(group, source, stateful, client):
    configure(group, {"num.standby.replicas": 1})
    topology = [stateful, subtopology("1", client.create_topic(partitions=2))]
    lone = group.threads(2, *topology, process_id="a")
    assert [member.standby for member in lone] == [set(), set()]

    others = [group.thread(*topology, process_id="b").joined() for _ in range(2)]
    group.settle(*lone, *others)
    for own, other in ((lone, others), (others, lone)):
        assert own[0].standby | own[1].standby == (other[0].active | other[1].active) & ALL
    for member in lone:
        succeeded(member.leave())
    group.settle(*others)
    assert [(len(member.active), member.standby) for member in others] == [(3, set()), (3, set())]


def test_a_change_of_the_standby_count_is_acted_on(group, stateful):
    members = group.threads(3, stateful)
    for count in (2, 0):
        configure(group, {"num.standby.replicas": count})
        group.settle(*members, until=lambda n=count: sum(len(m.standby) for m in members) == 4 * n)


@pytest.mark.klamm_only("Kafka's assignor pays no heed to racks")
@pytest.mark.parametrize("by", ["rack", "tag"])
def test_a_standby_is_in_another_rack_than_its_task(group, stateful, by):
    configure(group, {"num.standby.replicas": 1, "rack.aware.assignment.tags": "zone"})
    places = ["east", "east", "east", "west"]
    members = [
        group.thread(stateful, rack_id=place).joined()
        if by == "rack"
        else group.thread(stateful, client_tags=pairs({"zone": place})).joined()
        for place in places
    ]
    group.settle(*members)
    *east, west = members
    assert [len(member.active) for member in members] == [1, 1, 1, 1]
    assert west.standby == ALL - west.active
    assert set().union(*(member.standby for member in east)) == west.active


def test_a_member_that_lacks_a_rack_aware_tag_is_told_so_from_version_1(group, stateless):
    configure(group, {"rack.aware.assignment.tags": "zone,cluster"})
    member = group.thread(stateless, client_tags=pairs({"zone": "a"})).joined()
    detail = member.statuses[Status.MISSING_CLIENT_TAGS]
    assert ("cluster" in detail, "zone" in detail) == (True, False)
    assert succeeded(member.heartbeat(0)).status == []


@pytest.mark.klamm_only("the choice is the assignor's")
def test_tasks_go_back_to_the_processes_that_have_their_state(group, stateful):
    def restarted(indexes):
        offsets = [{"subtopology_id": "0", "partition": i, "offset": 5} for i in indexes]
        return group.thread(stateful, task_offsets=offsets).joined()

    configure(group, {"initial.rebalance.delay.ms": 300})
    members = [restarted([0, 3]), restarted([1, 2])]
    group.settle(*members)
    assert [member.active for member in members] == [tasks("0", [0, 3]), tasks("0", [1, 2])]


def test_members_learn_which_endpoint_has_which_partitions(client, group, source):
    def known(member):
        def flat(topics):
            return {(topic.topic, index) for topic in topics for index in topic.partitions}

        return {
            host.user_endpoint.port: (flat(host.active_partitions), flat(host.standby_partitions))
            for host in member.endpoints
        }

    def read_by(owned):
        return {(source.name, i) for _, i in owned} | {(small.name, i) for _, i in owned if i == 0}

    configure(group, {"num.standby.replicas": 1})
    small = client.create_topic()
    part = subtopology("0", source, small, stores=[group.internal("changelog")])
    members = {
        port: group.thread(part, user_endpoint={"host": "app", "port": port}).joined()
        for port in (1, 65535)
    }
    group.settle(*members.values())
    expected = {port: (read_by(m.active), read_by(m.standby)) for port, m in members.items()}
    for member in members.values():
        member.heartbeat_until(lambda member=member: known(member) == expected)
        assert succeeded(member.heartbeat()).partitions_by_user_endpoint is None

    succeeded(members[1].leave())
    last = members[65535]
    last.heartbeat_until(lambda: known(last) == {65535: (read_by(ALL), set())})


def test_a_description_has_all_that_a_member_said(group, stateless):
    said = {
        "rack_id": "r1",
        "instance_id": "static",
        "process_id": "p",
        "user_endpoint": {"host": "app", "port": 8080},
        "client_tags": pairs({"zone": "a"}),
        "task_offsets": [{"subtopology_id": "0", "partition": 1, "offset": 5}],
        "task_end_offsets": [{"subtopology_id": "0", "partition": 1, "offset": 9}],
    }
    (member,) = group.threads(1, stateless, **said)
    succeeded(member.heartbeat(**said))  # Kafka drops the offsets that come with a new group.
    described = member.described()
    assert {key: described[key] for key in said} == said
    assert (described.client_host, described.member_epoch) == ("/127.0.0.1", member.epoch)
    assert (tasks_in(described.assignment.active_tasks), described.is_classic) == (ALL, False)

    whole = group.describe(include_authorized_operations=True, include_topology_description=True)
    assert (whole.group_epoch, whole.assignment_epoch, whole.assignor_name) == (2, 2, "sticky")
    assert whole.authorized_operations > 0
    assert (whole.topology_description, whole.topology_description_status) == (None, 1)
    assert group.describe().topology_description_status == 0
    assert group.describe(0).members == whole.members


def test_a_group_is_listed_by_its_type_and_state(client, group):
    group.thread(subtopology("0", "missing")).joined()
    listed = list_groups(client, types_filter=["streams"])[group.name]
    assert (listed.group_type, listed.protocol_type) == ("streams", "streams")
    assert listed.group_state == "NotReady"
    assert group.name not in list_groups(client, states_filter=["Stable"])
    assert group.name not in list_groups(client, types_filter=["consumer"])


def test_an_earlier_epoch_may_commit_only_for_tasks_held_since(group, source, stateless):
    (first,) = group.threads(1, stateless)
    old_epoch = first.epoch
    second = group.thread(stateless).joined()
    group.settle(first, second)
    kept, lost = min(first.active)[1], min(second.active)[1]
    assert first.commit(source, 1, kept, epoch=old_epoch) == Code.NONE
    assert first.commit(source, 2, lost, epoch=old_epoch) == Code.STALE_MEMBER_EPOCH
    assert second.commit(source, 3, lost, epoch=old_epoch) == Code.STALE_MEMBER_EPOCH
    assert second.commit(source, 4, lost) == Code.NONE
    assert second.commit(source, 5, lost, epoch=second.epoch + 1) == Code.STALE_MEMBER_EPOCH
    assert second.commit(source, 6, lost, version=8) == Code.UNSUPPORTED_VERSION
    assert group.commit(source, 7, lost) == Code.UNKNOWN_MEMBER_ID
    assert group.offsets() == {(source.name, kept): 1, (source.name, lost): 4}

    def fetch(epoch):
        asked = {"group_id": group.name, "member_id": first.id, "member_epoch": epoch}
        return group.client.call("OffsetFetch", groups=[asked]).groups[0].error_code

    assert (fetch(first.epoch), fetch(old_epoch)) == (Code.NONE, Code.STALE_MEMBER_EPOCH)


def test_a_transaction_cannot_commit_for_a_task_that_has_moved(broker, group, source, stateless):
    def commit(partition, member_id, epoch):
        identity = {"member_id": member_id, "generation_id_or_member_epoch": epoch}
        return producer.txn_offset_commit(group.name, source, 7, partition, **identity)

    (first,) = group.threads(1, stateless)
    old_epoch = first.epoch
    second = group.thread(stateless).joined()
    group.settle(first, second)
    kept, lost = min(first.active)[1], min(second.active)[1]
    producer = Producer(broker, protocol=1).init()
    producer.add_group(group.name)
    assert commit(lost, first.id, old_epoch) == Code.ILLEGAL_GENERATION
    assert commit(lost, "stranger", first.epoch) == Code.UNKNOWN_MEMBER_ID
    assert commit(kept, first.id, old_epoch) == Code.NONE
    producer.commit()
    wait_for_value(group.offsets, {(source.name, kept): 7})


def test_offsets_and_the_group_can_be_deleted_once_it_is_empty(group, source, stateless, topic):
    def delete_offset(of):
        return succeeded(group.offset_delete(of)).topics[0].partitions[0].error_code

    (member,) = group.threads(1, stateless)
    assert (member.commit(source, 1), member.commit(topic, 2)) == (Code.NONE, Code.NONE)
    assert (delete_offset(source), delete_offset(topic)) == (Code.GROUP_SUBSCRIBED_TO_TOPIC, 0)
    assert group.delete() == Code.NON_EMPTY_GROUP

    succeeded(member.leave())
    assert (delete_offset(source), group.commit(source, 3, 1)) == (Code.NONE, Code.NONE)
    assert (group.offsets(), group.state()) == ({(source.name, 1): 3}, "Empty")
    assert group.delete() == Code.NONE
    assert (group.offsets(), group.describe().error_code) == ({}, Code.GROUP_ID_NOT_FOUND)


def test_an_empty_group_changes_its_protocol_and_keeps_its_offsets(
    broker, group, source, stateless
):
    classic = Group(broker, group.name)
    assert classic.commit(source, 5) == Code.NONE
    for _ in range(2):
        (thread,) = group.threads(1, stateless)
        assert classic.describe().error_code == Code.GROUP_ID_NOT_FOUND
        assert classic.member().join_once().error_code == Code.INCONSISTENT_GROUP_PROTOCOL
        succeeded(thread.leave())

        (member,) = classic.stable()
        assert group.thread(stateless).join().error_code == Code.GROUP_ID_NOT_FOUND
        assert group.describe().error_code == Code.GROUP_ID_NOT_FOUND
        succeeded(member.leave())
        assert group.offsets() == {(source.name, 0): 5}


def test_a_streams_group_and_a_consumer_group_cannot_share_an_id(broker, group, source, stateless):
    succeeded(group.threads(1, stateless)[0].leave())
    consumer = ConsumerGroup(broker, group.name).consumer(source)
    assert consumer.join().error_code == Code.GROUP_ID_NOT_FOUND
    assert group.delete() == Code.NONE
    succeeded(consumer.joined().leave())
    assert group.thread(stateless).join().error_code == Code.GROUP_ID_NOT_FOUND


def test_a_group_lists_its_settings(client, group):
    entries = client.configs(GROUP, group.name)
    assert {name: e.value for name, e in entries.items() if name.startswith("streams.")} == {
        "streams.assignment.interval.ms": "0",
        "streams.assignor.name": "sticky",
        "streams.heartbeat.interval.ms": "100",
        "streams.initial.rebalance.delay.ms": "0",
        "streams.num.standby.replicas": "0",
        "streams.rack.aware.assignment.tags": "",
        "streams.session.timeout.ms": str(STREAMS_SETTINGS["group.streams.session.timeout.ms"]),
    }


@pytest.mark.parametrize(
    ("key", "good", "bad"),
    [
        ("num.standby.replicas", 2, 3),
        ("heartbeat.interval.ms", 15_000, 15_001),
        ("session.timeout.ms", SHORT_MS, SHORT_MS - 1),
        ("task.offset.interval.ms", 15_000, 14_999),
        ("initial.rebalance.delay.ms", 0, -1),
        ("rack.aware.assignment.tags", "a,b", "a,a"),
        ("assignor.name", "sticky", "other"),
    ],
)
def test_a_groups_settings_are_checked(client, group, key, good, bad):
    codes = [
        client.incremental_alter_configs(GROUP, group.name, {f"streams.{key}": value}).error_code
        for value in (good, bad)
    ]
    assert codes == [Code.NONE, Code.INVALID_CONFIG]


@pytest.mark.full
def test_a_group_goes_on_after_its_coordinator_is_killed(new_node):
    node = new_node({**STREAMS_SETTINGS, "group.streams.max.size": 2}).start()
    group = StreamsGroup(node)
    configure(group, {"num.standby.replicas": 1})
    part = subtopology("0", group.client.create_topic(partitions=4), stores=["changelog"])
    members = group.threads(2, part, rack_id="r", user_endpoint={"host": "app", "port": 1})
    assert group.thread(part).join().error_code == Code.GROUP_MAX_SIZE_REACHED
    before = group.members()
    node.kill()
    node.start()
    group.reconnect()
    assert group.members() == before
    group.settle(*members)
    assert group.members() == before
    assert len(members[0].endpoints) == 2


@pytest.mark.full
def test_the_protocol_can_be_switched_off(new_node):
    node = new_node({"group.coordinator.rebalance.protocols": "classic,consumer"}).start()
    group = StreamsGroup(node, waits=False)
    assert group.thread(subtopology("0", "t")).join().error_code == Code.UNSUPPORTED_VERSION
    assert group.describe().error_code == Code.UNSUPPORTED_VERSION


def announced_level(client):
    features = client.call("ApiVersions", client_software_name="t", client_software_version="1")
    levels = {each.name: each.max_version_level for each in features.finalized_features}
    return levels.get("streams.version", 0)


def test_the_feature_is_announced(client):
    assert announced_level(client) == 1


@pytest.mark.klamm_only("klamm.version is Klamm's own")
def test_streams_groups_wait_for_the_level_that_has_them(new_node):
    def set_level(level, upgrade_type):
        update = {
            "feature": "klamm.version",
            "max_version_level": level,
            "upgrade_type": upgrade_type,
        }
        succeeded(group.client.call("UpdateFeatures", feature_updates=[update]))

    group = StreamsGroup(new_node().start())
    member = group.thread(subtopology("0", "t"))
    set_level(2, SAFE_DOWNGRADE)
    assert announced_level(group.client) == 0
    for reply in (member.join(), group.describe()):
        assert reply.error_code == Code.UNSUPPORTED_VERSION
        assert "klamm.version 3" in reply.error_message
    set_level(3, UPGRADE)
    assert (announced_level(group.client), member.join().error_code) == (1, Code.NONE)
