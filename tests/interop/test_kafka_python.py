"""kafka-python, which guesses a broker's release from the API versions that it advertises."""

import contextlib
import itertools

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType

from harness import batches
from harness.client import unique_name
from harness.groups import Group
from harness.wait import PATIENCE_S


@pytest.fixture
def admin(broker):
    with contextlib.closing(KafkaAdminClient(bootstrap_servers=broker.address)) as admin:
        yield admin


@pytest.mark.parametrize("codec", batches.CODECS)
def test_produce_and_consume_in_a_group(broker, client, topic, codec):
    sent = [(b"%d" % n, b"compressible " * 20) for n in range(200)]
    compression = None if codec == "none" else codec
    producer = KafkaProducer(bootstrap_servers=broker.address, compression_type=compression)
    with contextlib.closing(producer):
        sends = [producer.send(topic.name, value, key) for key, value in sent]
        assert [send.get(PATIENCE_S).offset for send in sends] == list(range(200))
    assert {batch.codec for batch in client.read_batches(topic)} == {codec}

    group = Group(broker)
    consumer = KafkaConsumer(
        topic.name,
        bootstrap_servers=broker.address,
        group_id=group.name,
        auto_offset_reset="earliest",
        consumer_timeout_ms=PATIENCE_S * 1000,
        fetch_max_wait_ms=20,
    )
    with contextlib.closing(consumer):
        assert [(record.key, record.value) for record in itertools.islice(consumer, 200)] == sent
        consumer.commit()
    assert group.offsets() == {(topic.name, 0): 200}


def test_admin_of_topics(client, admin):
    name = unique_name()
    admin.create_topics({name: {"num_partitions": 1, "replication_factor": 1}})
    admin.create_partitions({name: 2})
    client.settle()
    admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, name, {"segment.ms": "9000"})])
    client.settle()
    assert len(admin.describe_topics([name])[0]["partitions"]) == 2
    described = admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, name)])
    assert described["topic"][name]["segment.ms"]["value"] == "9000"
    assert admin.describe_cluster()["cluster_id"] == client.call("Metadata").cluster_id
    admin.delete_topics([name])
    client.wait_until_gone(name)


def test_admin_of_groups(broker, topic, admin):
    group = Group(broker)
    group.commit(topic, 3)
    assert group.name in {entry["group_id"] for entry in admin.list_groups()}
    assert admin.describe_groups([group.name])[group.name]["group_state"] == "Empty"
    offsets = admin.list_group_offsets(group.name)[group.name]
    assert offsets[TopicPartition(topic.name, 0)].offset == 3
    admin.delete_groups([group.name])
    assert group.state() == "Dead"
