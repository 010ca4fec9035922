"""Consumer groups (KIP-848) and share groups with stock clients and Kafka's tools."""

import contextlib
from pathlib import Path

import pytest
from confluent_kafka import AcknowledgeType, Consumer, ShareConsumer

from harness import kafka
from harness.client import succeeded
from harness.dumps import dump, latest_by_type
from harness.errors import Code
from harness.modern_groups import (
    ACCEPT,
    GROUP_SETTINGS,
    REJECT,
    RELEASE,
    ConsumerGroup,
    ShareGroup,
)
from harness.wait import wait_for_value, wait_until

pytestmark = pytest.mark.settings(GROUP_SETTINGS)

SOURCE = Path(__file__).parent / "java" / "ModernGroups.java"


@pytest.fixture
def group(broker):
    return ConsumerGroup(broker)


@pytest.fixture
def share_group(broker):
    group = ShareGroup(broker)
    group.configure({"share.auto.offset.reset": "earliest"})
    return group


@pytest.fixture
def tool(broker):
    def run(name, *args):
        output = kafka.tool(name, "--bootstrap-server", broker.address, *args)
        return [line.split() for line in output.splitlines() if line.strip()]

    return run


# Java


def play(story, topic, group):
    output = kafka.tool("java", SOURCE, story, group.node.address, topic.name, group.name)
    return output.splitlines()


def descriptions_around_a_visit(client, group, protocol):
    """Checks that every record was read once and committed, and returns what Admin said."""
    *lines, last = play(protocol, client.create_topic(partitions=4), group)
    sent = int(last.removeprefix("sent "))
    read = [int(line.removeprefix("read ")) for line in lines if line.startswith("read ")]
    assert sorted(read) == list(range(sent))
    assert sum(group.offsets().values()) == sent
    return [line for line in lines if not line.startswith("read ")]


@pytest.mark.full
def test_java_consumers_rebalance_under_load_and_admin_shows_their_racks(client, group):
    assert descriptions_around_a_visit(client, group, "consumer") == [
        "Consumer {host=east}",
        "Consumer {guest=none, host=east}",
        "Consumer {host=east}",
    ]


def test_java_consumers_migrate_there_and_back_under_load(client, group):
    assert descriptions_around_a_visit(client, group, "classic") == [
        "Classic {host=none}",  # Admin does not decode a classic group's subscriptions.
        "Consumer {guest=none, host=east}",
        "Classic {host=none}",
    ]


def test_java_share_consumer_accepts_releases_rejects_and_renews(client, share_group, topic):
    client.append(topic, [b"ACCEPT", b"RELEASE", b"REJECT", b"RENEW"])
    *lines, offsets = play("share", topic, share_group)
    assert lines[:4] == ["ACCEPT 1", "RELEASE 1", "REJECT 1", "RENEW 1"]
    assert sorted(lines[4:]) == ["RELEASE 2", "RENEW 1"]
    assert offsets == "lag 0"


@pytest.mark.full
def test_java_admin_shows_share_consumers_racks(share_group, topic):
    succeeded(share_group.alter_offsets(topic, {0: 0}))  # So that there is a group to describe.
    assert play("share-racks", topic, share_group) == ["{a=east, b=none}"]


# librdkafka


def librdkafka(kind, group, subscription, settings):
    usual = {"bootstrap.servers": group.node.address, "group.id": group.name}
    member = kind(usual | {"fetch.wait.max.ms": 20} | settings)
    member.subscribe([subscription])
    return contextlib.closing(member)


def test_librdkafka_consumers_share_a_topic_and_commit(client, group):
    topic = client.create_topic(partitions=2)
    settings = {"group.protocol": "consumer", "auto.offset.reset": "earliest"}
    values = []

    def poll(*members):
        for member in members:
            values.extend(message.value() for message in member.consume(10, 0.01))
        return [len(member.assignment()) for member in members]

    with librdkafka(Consumer, group, topic.name, settings | {"client.rack": "east"}) as first:
        wait_for_value(lambda: poll(first), [2])
        with librdkafka(Consumer, group, f"^{topic.name}.*", settings) as second:
            wait_for_value(lambda: poll(first, second), [1, 1])
            assert set(group.racks().values()) == {"east", None}
            for partition in (0, 1):
                client.append(topic, [b"%d" % partition], partition)
            wait_until(lambda: poll(first, second) and len(values) >= 2, "both records")
        wait_for_value(lambda: poll(first), [2])
    assert sorted(values) == [b"0", b"1"]
    assert (group.state(), group.offsets()) == ("Empty", {(topic.name, 0): 1, (topic.name, 1): 1})


def test_librdkafka_share_consumer_accepts_releases_and_rejects(client, share_group, topic):
    client.append(topic, [b"ACCEPT", b"RELEASE", b"REJECT"])
    settings = {"share.acknowledgement.mode": "explicit"}
    seen = []
    with librdkafka(ShareConsumer, share_group, topic.name, settings) as member:

        def poll():
            for message in member.poll(0.05):
                name = message.value().decode()
                member.acknowledge(message, AcknowledgeType["ACCEPT" if name in seen else name])
                seen.append(name)
            assert not any(member.commit_sync().values())
            return seen

        wait_for_value(poll, ["ACCEPT", "RELEASE", "REJECT", "RELEASE"])
    share_group.wait_for_lag(topic, 0)
    share_group.wait_for_state("Empty")


# franz-go


def test_franz_go_consumes_in_a_group_that_resumes(franz_go, broker, client, group, topic):
    client.append(topic, [b"a", b"b", b"c"])
    consume = (franz_go, broker.address, "next", topic.name, group.name)
    assert kafka.run(*consume, "2") == "a\nb\n"
    assert kafka.run(*consume, "1") == "c\n"
    assert (group.state(), group.offsets()) == ("Empty", {(topic.name, 0): 3})


def test_franz_go_releases_and_accepts_shared_records(franz_go, broker, client, share_group, topic):
    client.append(topic, [b"a", b"b"])
    output = kafka.run(franz_go, broker.address, "share", topic.name, share_group.name, "4")
    assert sorted(output.splitlines()) == ["a 1", "a 2", "b 1", "b 2"]
    share_group.wait_for_lag(topic, 0)


# Kafka's tools


@pytest.mark.full
def test_consumer_groups_describes_a_consumer_group(client, group, topic, tool):
    client.append(topic, [b"x"] * 5)
    (member,) = group.consumers(1, topic)
    assert member.commit(topic, 2) == Code.NONE
    describe = ("consumer-groups", "--describe", "--group", group.name)
    assert tool(*describe)[-1][:7] == [group.name, topic.name, "0", "2", "5", "3", member.id]
    epoch, held = str(member.epoch), f"{topic.name}:0"
    assert tool(*describe, "--members", "--verbose")[-1][-4:] == [epoch, held, epoch, held]
    assert tool(*describe, "--state")[-1][-3:] == ["uniform", "Stable", "1"]


@pytest.mark.full
def test_groups_lists_every_kind(broker, group, share_group, topic, tool):
    classic = ConsumerGroup(broker)
    assert classic.commit(topic, 0) == Code.NONE
    group.consumers(1, topic)
    share_group.session(topic)
    listed = tool("groups", "--list")
    assert [classic.name, "Classic"] in listed
    assert [group.name, "Consumer", "consumer"] in listed
    assert [share_group.name, "Share", "share"] in listed


@pytest.mark.full
def test_configs_alters_and_describes_a_group(group, tool):
    setting = "share.delivery.count.limit=3"
    tool("configs", "--alter", "--group", group.name, "--add-config", setting)
    group.client.settle()
    assert [row[0] for row in tool("configs", "--describe", "--group", group.name)[1:]] == [setting]


@pytest.mark.full
def test_console_share_consumer_accepts_what_it_prints(client, share_group, topic, tool):
    consume = ("console-share-consumer", "--topic", topic.name, "--group", share_group.name)
    client.append(topic, [b"one", b"two"])
    assert tool(*consume, "--max-messages", "2") == [["one"], ["two"]]
    client.append(topic, [b"three"])
    assert tool(*consume, "--max-messages", "1") == [["three"]]
    share_group.wait_for_lag(topic, 0)


@pytest.mark.full
def test_share_groups_describes_resets_and_deletes(client, share_group, topic, tool):
    name = share_group.name
    client.append(topic, [b"x"] * 5)
    session = share_group.session(topic)
    session.acquire(5)
    assert session.acknowledge((0, 1, ACCEPT)) == session.acknowledge((2, 2, RELEASE)) == Code.NONE
    on_group = ("share-groups", "--group", name)
    assert [name, "Stable"] in tool("share-groups", "--list", "--state")
    assert tool(*on_group, "--describe")[-1] == [name, topic.name, "0", "2", "3"]
    members = tool(*on_group, "--describe", "--members")
    assert (members[-1][1], members[-1][-1]) == (session.member.id, f"{topic.name}:0")

    succeeded(session.close())
    succeeded(session.member.leave())
    tool(*on_group, "--reset-offsets", "--to-latest", "--topic", topic.name, "--execute")
    assert share_group.progress(topic) == (5, 0)
    tool(*on_group, "--delete-offsets", "--topic", topic.name)
    assert share_group.describe_offsets().topics == []
    tool(*on_group, "--delete")
    assert share_group.describe().error_code == Code.GROUP_ID_NOT_FOUND


@pytest.mark.full
def test_dump_log_decodes_the_groups_records(broker, group, share_group, topic):
    member = group.consumer(topic, rack_id="east", subscribed_topic_regex=topic.name).joined()
    group.settle(member, until=lambda: member.assigned)
    sharer = share_group.sharer(topic, rack_id="west").joined()
    share_group.settle(sharer, until=lambda: sharer.assigned)

    records = dump(broker, "__consumer_offsets", "--offsets-decoder")
    for found, each, rack, (metadata, described, target, current) in (
        (latest_by_type(records, group), member, "east", (3, 5, 7, 8)),
        (latest_by_type(records, share_group), sharer, "west", (11, 10, 13, 14)),
    ):
        assert found[metadata]["epoch"] == found[current]["memberEpoch"] == each.epoch
        assert found[described]["rackId"] == rack
        assert found[described]["subscribedTopicNames"] == [topic.name]
        assert found[target]["topicPartitions"][0]["partitions"] == [0]
        assert found[current]["assignedPartitions"][0]["partitions"] == [0]


@pytest.mark.full
def test_dump_log_decodes_share_state(broker, client, share_group, topic):
    client.append(topic, [b"x"] * 5)
    session = share_group.session(topic)
    session.acquire(5)
    assert session.acknowledge((0, 4, ACCEPT, RELEASE, ACCEPT, REJECT, RELEASE)) == Code.NONE
    records = dump(broker, "__share_group_state", "--share-group-state-decoder")
    *_, last = (value for _, key, value in records if key["groupId"] == share_group.name)
    states = {
        offset: batch["deliveryState"]
        for batch in last["stateBatches"]
        for offset in range(batch["firstOffset"], batch["lastOffset"] + 1)
    }
    available, acknowledged, archived = 0, 2, 4
    assert [states[offset] for offset in (1, 2, 3)] == [available, acknowledged, archived]
