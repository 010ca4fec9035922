"""What a streams group makes of a topology: its checks, its statuses and its internal topics."""

import pytest

from harness.client import TOPIC, succeeded, unique_name
from harness.errors import Code
from harness.modern_groups import grow_topic
from harness.streams_groups import (
    STREAMS_SETTINGS,
    Status,
    StreamsGroup,
    pairs,
    subtopology,
    tasks,
)

pytestmark = pytest.mark.settings(STREAMS_SETTINGS)


@pytest.fixture
def group(broker):
    return StreamsGroup(broker)


def size_of(client, name):
    return len(succeeded(client.metadata(name)).partitions)


def test_nothing_runs_until_the_source_topics_exist(client, group):
    name = unique_name()
    member = group.thread(subtopology("0", name)).joined()
    assert member.statuses == {Status.MISSING_SOURCE_TOPICS: f"Source topics {name} are missing."}
    assert (member.active, group.state()) == (set(), "NotReady")
    assert client.metadata(name).error_code == Code.UNKNOWN_TOPIC_OR_PARTITION

    source = client.create_topic(name=name, partitions=2)
    group.settle(member)
    assert (member.active, member.statuses) == (tasks("0", [0, 1]), {})

    grow_topic(client, source, 3)
    member.heartbeat_until(lambda: member.active == tasks("0", range(3)))
    client.delete_topic(source)
    member.wait_for_status(Status.MISSING_SOURCE_TOPICS)
    assert (member.active, group.state()) == (set(), "NotReady")


def test_internal_topics_are_created_with_the_sizes_that_the_sources_imply(client, group):
    wide, narrow = client.create_topic(partitions=3), client.create_topic(partitions=2)
    chained, joined, fixed, store, table = map(group.internal, "abcde")
    compacted = {"name": store, "topic_configs": pairs({"cleanup.policy": "compact"})}
    member = group.thread(
        subtopology("0", wide, writes=[chained]),
        subtopology("1", reads=[chained], writes=[joined, fixed], stores=[compacted]),
        subtopology("2", narrow, reads=[joined], stores=[table], joins=True),
        subtopology("3", reads=[{"name": fixed, "partitions": 1, "replication_factor": 1}]),
    ).joined()
    assert set(member.statuses) == {Status.MISSING_INTERNAL_TOPICS}
    assert "Creation failed" not in member.statuses[Status.MISSING_INTERNAL_TOPICS]

    group.settle(member)
    sizes = {chained: 3, joined: 2, fixed: 1, store: 3, table: 2}
    assert {name: size_of(client, name) for name in sizes} == sizes
    assert client.configs(TOPIC, store)["cleanup.policy"].value == "compact"
    counts = {"0": 3, "1": 3, "2": 2, "3": 1}
    assert member.active == {(name, i) for name, count in counts.items() for i in range(count)}

    parts = group.describe().topology.subtopologies
    internal = [t for p in parts for t in p.state_changelog_topics + p.repartition_source_topics]
    assert {topic.name: topic.partitions for topic in internal} == sizes
    assert [part.source_topics for part in parts] == [[wide.name], [], [narrow.name], []]
    assert parts[1].state_changelog_topics[0].topic_configs == compacted["topic_configs"]


def test_repartition_topics_that_are_only_joined_to_each_other_follow_the_largest(client, group):
    wide, narrow = client.create_topic(partitions=3), client.create_topic()
    left, right = map(group.internal, "ab")
    group.threads(
        1,
        subtopology("0", narrow, writes=[left]),
        subtopology("1", wide, writes=[right]),
        subtopology("2", reads=[left, right], joins=True),
    )
    assert (size_of(client, left), size_of(client, right)) == (3, 3)


def test_a_deleted_internal_topic_is_created_again(client, group, topic):
    name = group.internal("changelog")
    (member,) = group.threads(1, subtopology("0", topic, stores=[name]))
    first = client.find_topic(name)
    client.delete_topic(first)
    member.wait_for_status(Status.MISSING_INTERNAL_TOPICS)
    group.settle(member)
    assert client.find_topic(name).id != first.id


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [({"replication_factor": 7}, "7"), ({"topic_configs": pairs({"no.such": "x"})}, "no.such")],
)
def test_a_member_is_told_why_a_topic_cannot_be_created(group, topic, flaw, reason):
    name = group.internal("changelog")
    member = group.thread(subtopology("0", topic, stores=[{"name": name} | flaw])).joined()
    detail = member.wait_for_status(Status.MISSING_INTERNAL_TOPICS, "Creation failed")
    start = f"Internal topics are missing: {name}; Creation failed: {name} ("
    assert detail.startswith(start)
    assert reason in detail.removeprefix(start)
    assert (member.active, group.state()) == (set(), "NotReady")


@pytest.mark.parametrize("misfit", ["source", "repartition", "changelog"])
def test_topics_of_the_wrong_size_stop_the_group(client, group, misfit):
    source, other = client.create_topic(partitions=2), client.create_topic()
    name = group.internal("fixed") if misfit == "repartition" else other.name
    part = {
        "source": subtopology("0", source, other, joins=True),
        "repartition": subtopology(
            "0", source, reads=[{"name": name, "partitions": 3}], joins=True
        ),
        "changelog": subtopology("0", source, stores=[name]),
    }[misfit]
    member = group.thread(part).joined()
    assert set(member.statuses) == {Status.INCORRECTLY_PARTITIONED_TOPICS}
    assert name in member.statuses[Status.INCORRECTLY_PARTITIONED_TOPICS]
    assert (member.active, group.state()) == (set(), "NotReady")


@pytest.mark.parametrize(
    "flaw",
    [
        {"source_topics": ["__consumer_offsets"]},
        {"repartition_sink_topics": ["not a name"]},
        {"state_changelog_topics": [{"name": "sized", "partitions": 1}]},
        {"repartition_source_topics": [{"name": "unwritten"}]},
        {"source_topics": []},
        {
            "source_topics": [],
            "repartition_source_topics": [{"name": "loop"}],
            "repartition_sink_topics": ["loop"],
        },
        pytest.param(
            {"copartition_groups": [{"source_topics": [1]}]},
            marks=pytest.mark.klamm_only("Kafka answers UNKNOWN_SERVER_ERROR"),
        ),
    ],
)
def test_an_unsound_topology_is_refused_and_makes_no_group(group, topic, flaw):
    reply = group.thread(subtopology("0", topic) | flaw).join()
    assert reply.error_code == Code.STREAMS_INVALID_TOPOLOGY
    assert group.describe().error_code == Code.GROUP_ID_NOT_FOUND


def test_patterns_are_refused(group, topic):
    reply = group.thread(subtopology("0", topic) | {"source_topic_regex": ["a.*"]}).join()
    assert reply.error_code == Code.INVALID_REQUEST
    assert "Regular expressions" in reply.error_message


@pytest.mark.klamm_only("the limits are Klamm's")
def test_a_topology_has_limits(group, topic):
    reply = group.thread(*(subtopology(str(i), topic) for i in range(2001))).join()
    assert reply.error_code == Code.STREAMS_INVALID_TOPOLOGY
    assert "the limit is 2000" in reply.error_message

    huge = {"name": group.internal("huge"), "partitions": 100_001}
    member = group.thread(subtopology("0", reads=[huge])).joined()
    assert "the limit is 100000" in member.statuses[Status.INCORRECTLY_PARTITIONED_TOPICS]


def test_a_group_keeps_its_topology_until_it_is_deleted(client, group, topic):
    old = [subtopology("0", topic), subtopology("1", client.create_topic())]
    (member,) = group.threads(1, *old)
    assert succeeded(group.thread(*reversed(old)).joined().leave())
    for offered in ({"subtopologies": old[:1]}, {"epoch": 1, "subtopologies": old}):
        assert group.thread(topology=offered).join().error_code == Code.INVALID_REQUEST

    succeeded(member.leave())
    assert group.thread(old[0]).join().error_code == Code.INVALID_REQUEST
    assert group.delete() == Code.NONE
    assert group.threads(1, old[0])[0].active == tasks("0", [0])


def test_a_member_with_an_earlier_topology_is_told_so(group, topic):
    parts = [subtopology("0", topic)]
    current = group.thread(topology={"epoch": 2, "subtopologies": parts}).joined()
    stale = group.thread(topology={"epoch": 1, "subtopologies": parts}).joined()
    assert (current.statuses, set(stale.statuses)) == ({}, {Status.STALE_TOPOLOGY})
    assert (group.describe().topology.epoch, stale.described().topology_epoch) == (2, 1)
