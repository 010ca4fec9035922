"""The current librdkafka, through confluent-kafka."""

import contextlib

import pytest
from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, Producer, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
)

from harness import batches
from harness.client import unique_name
from harness.groups import Group
from harness.wait import PATIENCE_S, wait_for_value, wait_until


def consumer(group, topic, settings=None, **callbacks):
    member = Consumer(
        {
            "bootstrap.servers": group.node.address,
            "group.id": group.name,
            "auto.offset.reset": "earliest",
            "heartbeat.interval.ms": 100,
            "fetch.wait.max.ms": 20,
        }
        | (settings or {})
    )
    member.subscribe([topic.name], **callbacks)
    return contextlib.closing(member)


def result(futures):
    (future,) = futures.values()
    return future.result(PATIENCE_S)


@pytest.mark.parametrize("codec", batches.CODECS)
def test_produce_and_consume_in_a_group(broker, client, topic, codec):
    producer = Producer(
        {"bootstrap.servers": broker.address, "compression.type": codec, "enable.idempotence": True}
    )
    sent = [(b"%d" % n, b"compressible " * 20, [("n", b"%d" % n)]) for n in range(200)]
    for key, value, headers in sent:
        producer.produce(topic.name, value, key, headers=headers)
    assert producer.flush(PATIENCE_S) == 0
    assert {batch.codec for batch in client.read_batches(topic)} == {codec}

    group = Group(broker)
    with consumer(group, topic) as member:
        received = member.consume(len(sent), PATIENCE_S)
    assert [(message.key(), message.value(), message.headers()) for message in received] == sent
    assert (group.offsets(), group.state()) == ({(topic.name, 0): 200}, "Empty")


def test_cooperative_rebalancing_moves_only_what_it_must(broker, client):
    group, topic, revoked = Group(broker), client.create_topic(partitions=4), []
    cooperative = {"partition.assignment.strategy": "cooperative-sticky"}

    def holdings(*members):
        assert [member.poll(0.01) for member in members] == [None] * len(members)
        return [len(member.assignment()) for member in members]

    with consumer(group, topic, cooperative, on_revoke=lambda _, ps: revoked.extend(ps)) as first:
        wait_for_value(lambda: holdings(first), [4])
        with consumer(group, topic, cooperative) as second:
            wait_for_value(lambda: holdings(first, second), [2, 2])
        wait_for_value(lambda: holdings(first), [4])
        assert len(revoked) == 2


def test_admin_of_topics(broker, client):
    admin, name = AdminClient({"bootstrap.servers": broker.address}), unique_name()
    assert result(admin.create_topics([NewTopic(name, 1, config={"segment.ms": "9000"})])) is None
    result(admin.create_partitions([NewPartitions(name, 2)]))
    change = ConfigEntry("retention.ms", "7200000", incremental_operation=AlterConfigOpType.SET)
    result(
        admin.incremental_alter_configs(
            [ConfigResource("topic", name, incremental_configs=[change])]
        )
    )
    client.settle()
    configs = result(admin.describe_configs([ConfigResource("topic", name)]))
    assert (configs["segment.ms"].value, configs["retention.ms"].value) == ("9000", "7200000")
    assert (configs["retention.ms"].is_default, configs["retention.bytes"].is_default) == (
        False,
        True,
    )

    client.append(client.find_topic(name), [b"x"] * 3, partition=1)
    assert result(admin.delete_records([TopicPartition(name, 1, 2)])).low_watermark == 2
    assert result(admin.list_offsets({TopicPartition(name, 1): OffsetSpec.latest()})).offset == 3
    cluster = admin.describe_cluster().result(PATIENCE_S)
    assert cluster.cluster_id == client.call("Metadata").cluster_id
    result(admin.delete_topics([name]))
    client.wait_until_gone(name)


def test_admin_of_groups(broker, topic):
    admin, group = AdminClient({"bootstrap.servers": broker.address}), Group(broker)
    offsets = ConsumerGroupTopicPartitions(group.name, [TopicPartition(topic.name, 0, 0)])
    result(admin.alter_consumer_group_offsets([offsets]))
    with consumer(group, topic) as member:
        wait_until(lambda: member.poll(0.01) or member.assignment(), "an assignment")
        (described,) = result(admin.describe_consumer_groups([group.name])).members
        assert described.assignment.topic_partitions == [TopicPartition(topic.name, 0)]
        listed = admin.list_consumer_groups().result(PATIENCE_S).valid
        assert [g.state.name for g in listed if g.group_id == group.name] == ["STABLE"]
    found = result(admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group.name)]))
    assert [(p.topic, p.offset) for p in found.topic_partitions] == [(topic.name, 0)]
    result(admin.delete_consumer_groups([group.name]))
    assert group.state() == "Dead"
