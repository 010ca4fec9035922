"""`klamm groups`, and through it libklamm's calls about groups, on brokers in three racks."""

import json

import pytest

from harness.batches import Record
from harness.cli import Cli
from harness.client import succeeded, unique_name
from harness.groups import Group
from harness.racked_members import (
    ConsumerMember,
    ShareMember,
    StreamsMember,
    assignment,
    settle,
    subscription,
)
from harness.streams_groups import StreamsGroup, pairs, subtopology
from harness.wait import now_ms, wait_for_value

REPLICAS = [[1, 2], [2, 1], [1, 3], [2, 3]]
BROKER_IN = {"a": 1, "b": 2}
CONSUMER = pytest.param(ConsumerMember, "consumer", id="consumer")
SHARE = pytest.param(ShareMember, "share", id="share")
STREAMS = pytest.param(StreamsMember, "streams", id="streams")


@pytest.fixture(scope="module")
def shared_layout():
    settings = {
        "group.initial.rebalance.delay.ms": 0,
        "group.consumer.assignment.interval.ms": 0,
        "group.share.assignment.interval.ms": 0,
        "group.streams.assignment.interval.ms": 0,
        "group.streams.initial.rebalance.delay.ms": 0,
        "group.streams.num.standby.replicas": 1,
        "share.coordinator.state.topic.num.partitions": 2,
        "share.coordinator.state.topic.replication.factor": 1,
        "share.coordinator.state.topic.min.isr": 1,
    }
    return {"combined": 1, "brokers": 2, "racks": "abc", "settings": settings}


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster


@pytest.fixture
def cli(pytestconfig, cluster):
    return Cli(pytestconfig.getoption("klamm").resolve(), cluster[1].address)


@pytest.fixture
def topic(cluster):
    """Each partition has ten records."""
    topic = cluster.create_topic(assignment=REPLICAS)
    for partition in range(len(REPLICAS)):
        cluster.produce(topic, 10, partition=partition)
    cluster.settle()
    return topic


@pytest.fixture
def new_group(cluster):
    def make(name=None):
        name = name or unique_name("group")
        return Group(cluster.coordinator_of(name), name)

    return make


@pytest.fixture
def group(new_group):
    return new_group()


def form_classic(group, metadata, assignments, **options):
    members = [group.member(protocols={"range": each}, **options) for each in metadata]
    leader, *followers = members
    succeeded(leader.join())
    if followers:
        for count, follower in enumerate(followers, start=2):
            follower.send_join()
            wait_for_value(lambda: len(group.member_ids()), count)
        succeeded(leader.join())
        for follower in followers:
            succeeded(follower.receive_join())
    succeeded(leader.sync(dict(zip(members, assignments, strict=True))))
    return members


def describe(cli, group):
    return cli.json("groups", "describe", group.name)


def by_member(described, key):
    return {member["member_id"]: member[key] for member in described["members"]}


def locality(entry):
    return [entry[key] for key in ("assigned_partitions", "replica_in_rack", "leader_in_rack")]


def offsets_in(described):
    return {each["partition"]: each["offset"] for each in described["partitions"]}


def table(cli, *words):
    return [line.decode().split() for line in cli.lines("groups", *words)]


def test_a_classic_group_shows_racks_lag_and_locality(cli, group, topic):
    for partition, offset in [(0, 3), (1, 10), (2, 6)]:
        assert group.commit(topic, offset, partition) == 0
    metadata = [subscription(topic, rack) for rack in ("a", "a", None)]
    shares = [assignment(topic, partitions) for partitions in ([1, 0], [3], [2])]
    first, second, third = (member.id for member in form_classic(group, metadata, shares))

    described = describe(cli, group)
    assert (described["type"], described["state"], described["lag"]) == ("classic", "Stable", 11)
    assert described["coordinator"] == group.node.id
    assert by_member(described, "rack_id") == {first: "a", second: "a", third: None}
    assert by_member(described, "lag") == {first: 7, second: None, third: 4}
    assert set(by_member(described, "client_id").values()) == {"harness"}
    racks = [(rack["rack_id"], rack["members"], *locality(rack)) for rack in described["racks"]]
    assert racks == [("a", 2, 3, 2, 1), (None, 1, 1, 0, 0)]

    rows = table(cli, "describe", group.name, "--offsets")
    assert [first, "harness", "a", "/127.0.0.1", "7", f"{topic.name}:0,1"] in rows
    assert [third, "harness", "-", "/127.0.0.1", "4", f"{topic.name}:2"] in rows
    assert ["a", "2", "3", "2", "1"] in rows
    assert ["(all)", "3", "4", "2", "1"] in rows
    assert [topic.name, "3", "-", "10", "-"] in rows


def test_a_classic_members_rack_is_absent_unless_a_whole_subscription_names_it(cli, group, topic):
    cases = [
        (subscription(topic, "null"), "null"),
        (subscription(topic, 'z\x1b[2J"ü'), 'z\x1b[2J"ü'),
        (subscription(topic, "later", version=9) + b"more", "later"),
        (subscription(topic, ""), None),
        (subscription(topic, "dropped", version=2), None),
        (subscription(topic, "cut")[:-1], None),
        (b"", None),
    ]
    members = form_classic(group, [metadata for metadata, _ in cases], [b"\0"] * len(cases))
    racks = by_member(describe(cli, group), "rack_id")
    assert [racks[member.id] for member in members] == [rack for _, rack in cases]
    assert b"\x1b" not in cli.run("groups", "describe", group.name).stdout


def test_another_protocols_metadata_is_not_read_as_a_subscription(cli, group, topic):
    metadata, share = subscription(topic, "a"), assignment(topic, [0])
    form_classic(group, [metadata], [share], protocol_type="connect")
    (member,) = describe(cli, group)["members"]
    assert (member["rack_id"], member["assignment"]) == (None, [])


@pytest.mark.parametrize(("make", "kind"), [CONSUMER, SHARE, STREAMS])
def test_members_show_their_racks_and_partitions(cli, group, topic, make, kind):
    members = [make(group, topic, rack) for rack in ("a", "b", None)]
    settle(members, len(REPLICAS))
    described = describe(cli, group)
    assert (described["type"], described["state"]) == (kind, "Stable")
    assert by_member(described, "rack_id") == {member.id: member.rack for member in members}
    assert by_member(described, "assignment") == {
        member.id: [{"topic": topic.name, "partition": index} for index in member.partitions]
        for member in members
    }
    for member, rack in zip(members, described["racks"], strict=True):
        near, held = BROKER_IN.get(member.rack), [REPLICAS[index] for index in member.partitions]
        assert (rack["rack_id"], rack["members"]) == (member.rack, 1)
        with_replica = sum(near in replicas for replicas in held)
        with_leader = sum(near == replicas[0] for replicas in held)
        assert locality(rack) == [len(held), with_replica, with_leader]
    assert [group.name, kind, "Stable", kind] in table(cli, "list", "--type", kind)
    assert "has members" in cli.error("groups", "delete", group.name)


@pytest.mark.parametrize(("make", "kind"), [CONSUMER, SHARE, STREAMS])
def test_a_group_whose_members_have_left_is_reset_and_deleted(cli, group, topic, make, kind):
    member = make(group, topic, "a")
    settle([member], len(REPLICAS))
    reset = ("groups", "reset-offsets", group.name, "-t", topic.name, "--to-offset=4", "--execute")
    assert "has members" in cli.error(*reset)
    member.leave()
    cli.run(*reset)
    described = describe(cli, group)
    assert (described["type"], described["members"], described["lag"]) == (kind, [], 24)
    assert offsets_in(described) == {0: 4, 1: 4, 2: 4, 3: 4}
    cli.run("groups", "delete", group.name, "--topic", topic.name)
    assert describe(cli, group)["partitions"] == []
    cli.run("groups", "delete", group.name)
    assert "does not exist" in cli.error("groups", "describe", group.name)


def test_a_streams_group_shows_its_topology_and_where_its_standbys_are(cli, group, topic):
    group = StreamsGroup(group.node, group.name)
    part = subtopology("0", topic, stores=[group.internal("changelog")])
    said = {"client_tags": pairs({"zone": "z"}), "user_endpoint": {"host": "app", "port": 80}}
    first = group.thread(part, rack_id="a", process_id="p", **said).joined()
    second = group.thread(part, rack_id="b", process_id="q").joined()
    group.settle(first, second)
    described = describe(cli, group)
    assert described["subtopologies"] == [
        {
            "id": "0",
            "sources": [topic.name],
            "repartition_sources": [],
            "repartition_sinks": [],
            "changelogs": [group.internal("changelog")],
        }
    ]
    assert by_member(described, "process_id") == {first.id: "p", second.id: "q"}
    assert by_member(described, "endpoint") == {first.id: "app:80", second.id: None}
    assert by_member(described, "tags") == {first.id: said["client_tags"], second.id: []}
    own, other = (",".join(str(i) for _, i in sorted(m.active)) for m in (first, second))
    row = [first.id, "p", "a", "zone=z", f"0:{own}", f"0:{other}"]
    assert row in table(cli, "describe", group.name)


def test_classic_and_new_members_of_one_consumer_group_show_their_racks(cli, group, topic):
    metadata = [subscription(topic, rack) for rack in ("a", "")]
    shares = [assignment(topic, partitions) for partitions in ([0, 1], [2, 3])]
    racked, rackless = form_classic(group, metadata, shares)
    new = ConsumerMember(group, topic, "b")
    new.heartbeat()
    described = describe(cli, group)
    assert described["type"] == "consumer"
    assert by_member(described, "rack_id") == {racked.id: "a", rackless.id: None, new.id: "b"}
    assert by_member(described, "classic") == {racked.id: True, rackless.id: True, new.id: False}


def test_a_share_group_is_given_offsets_before_its_first_member(cli, group, topic):
    words = ("--share", "--topic", f"{topic.name}:1", "--to-earliest", "--execute")
    cli.run("groups", "reset-offsets", group.name, *words)
    described = describe(cli, group)
    assert (described["type"], offsets_in(described), described["lag"]) == ("share", {1: 0}, 10)


def test_offsets_go_where_they_are_told_but_stay_within_the_log(cli, cluster, group, topic):
    def reset(*words):
        plan = cli.json("groups", "reset-offsets", group.name, *words)
        return [each["new_offset"] for each in plan["partitions"]]

    succeeded(cluster[1].client().delete_records(topic, 2, partition=2))
    assert reset("-t", topic.name, "--to-earliest") == [0, 0, 2, 0]
    assert reset("-t", f"{topic.name}:3,0", "-t", f"{topic.name}:3", "--to-offset=99") == [10, 10]
    assert group.offsets() == {}
    assert reset("-t", f"{topic.name}:1,2", "--to-offset=5", "--execute") == [5, 5]
    assert reset("--all-topics", "--shift-by", "-4", "--execute") == [1, 2]
    assert reset("--all-topics", "--shift-by", 2**63 - 1, "--dry-run") == [10, 10]
    assert group.offsets() == {(topic.name, 1): 1, (topic.name, 2): 2}
    rows = table(cli, "reset-offsets", group.name, "--all-topics", "--to-latest")
    assert rows[1:] == [[topic.name, "1", "1", "10"], [topic.name, "2", "2", "10"]]

    for selection, target, message in [
        (topic.name, "--shift-by=1", f"no offset for {topic.name}-0"),
        (f"{topic.name}:4", "--to-latest", "last partition is 3"),
        ("absent", "--to-latest", "topic 'absent' does not exist"),
    ]:
        assert message in cli.error("groups", "reset-offsets", group.name, "-t", selection, target)


def test_offsets_go_to_a_time(cli, cluster, group):
    topic = cluster.create_topic({"retention.ms": -1}, assignment=[[1]])
    noon = 1_577_880_000_000  # Of 1 January 2020.
    times = [noon - 1, noon, noon + 1, now_ms() - 60_000]
    cluster[1].client().append(topic, [Record(b"x", timestamp=time) for time in times])
    for target, offset in [
        ("--to-datetime=2020-01-01T14:00:00+02:00", 1),
        (f"--to-datetime={noon + 1}", 2),
        ("--to-datetime=2999-01-01", 4),
        ("--by-duration=PT1H", 3),
    ]:
        plan = cli.json("groups", "reset-offsets", group.name, "-t", topic.name, target)
        assert [each["new_offset"] for each in plan["partitions"]] == [offset]


def test_groups_are_listed_from_every_broker_and_deleted_one_by_one(cli, new_group, topic):
    prefix = unique_name("group")
    groups = [new_group(f"{prefix}-{index}") for index in range(4)]
    assert {group.node.id for group in groups} == {1, 2, 3}
    for group in groups:
        assert group.commit(topic, 1) == 0
    groups[0].stable()

    def listed(*words):
        names = [each["group_id"] for each in cli.json("groups", "list", *words)]
        return [name for name in names if name.startswith(prefix)]

    names = [group.name for group in groups]
    assert listed() == names
    assert listed("--state=stable", "--type=classic") == names[:1]
    done = cli.run("groups", "delete", "absent", *names, "--json", status=1)
    results = json.loads(done.stdout)
    assert [each["result"] for each in results] == ["failed"] * 2 + ["deleted"] * 3
    assert "GROUP_ID_NOT_FOUND" in results[0]["error"]
    assert "NON_EMPTY_GROUP" in results[1]["error"]
    assert listed() == names[:1]
    assert "group 'absent' does not exist" in cli.error("groups", "describe", "absent")


def test_one_topics_offsets_are_deleted(cli, cluster, group, topic):
    other = cluster.create_topic(assignment=[[1, 2]])
    cluster.settle()
    assert (group.commit(topic, 1), group.commit(other, 0)) == (0, 0)
    cli.run("groups", "delete", group.name, "--topic", topic.name)
    assert group.offsets() == {(other.name, 0): 0}
    assert "no offsets for" in cli.error("groups", "delete", group.name, "--topic", topic.name)


def test_a_groups_settings_are_set_and_unset(cli, cluster):
    subject, key = ("--group", unique_name("group")), "consumer.session.timeout.ms"

    def change(*words):
        cli.run("configs", *words, *subject)
        cluster.settle()
        (setting,) = cli.json("configs", "describe", *subject, key)
        return setting["value"], setting["source"]

    assert change("set", f"{key}=50000") == ("50000", "group")
    assert change("unset", key) == ("45000", "default")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("list --type=old", "expected classic, consumer, share or streams"),
        ("reset-offsets g --to-latest", "either --topic TOPIC or --all-topics"),
        ("reset-offsets g -t a", "needs one of --to-earliest"),
        ("reset-offsets g -t a --to-latest --shift-by=1", "needs one of --to-earliest"),
        ("reset-offsets g -t a:1, --to-latest", "expected TOPIC, or TOPIC:0,1,2"),
        ("reset-offsets g -t a --to-datetime=2026-02-30", "expected a time such as"),
        ("reset-offsets g -t a --by-duration=1h", "expected one such as PT30M"),
        ("reset-offsets g -t a --to-latest --dry-run --execute", "at most one"),
    ],
)
def test_wrong_usage_is_explained(cli, words, message):
    assert message in cli.error("groups", *words.split(), status=2)


@pytest.mark.full
def test_a_group_is_described_while_its_coordinator_and_a_leader_fail_over(
    cli, cluster, new_group, topic
):
    prefix = unique_name("group")
    group = next(g for g in (new_group(f"{prefix}-{i}") for i in range(4)) if g.node.id == 2)
    cluster.wait_until_in_sync()
    assert group.commit(topic, 4, partition=1) == 0
    cluster[2].kill()
    described = describe(cli, group)
    assert described["coordinator"] in (1, 3)
    assert (offsets_in(described), described["lag"]) == ({1: 4}, 6)
