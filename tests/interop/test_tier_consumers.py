"""Stock consumers read a tiered topic from offset 0, as if nothing had moved."""

import contextlib
import itertools

import pytest
from confluent_kafka import Consumer
from kafka import KafkaConsumer

from harness import kafka, tier
from harness.client import unique_name
from harness.wait import PATIENCE_S

pytestmark = pytest.mark.full

PARTITIONS, RECORDS = 3, 105
COUNT = PARTITIONS * RECORDS


@pytest.fixture(autouse=True)
def tiering(request, program, tmp_path_factory):
    settings = tier.folder_settings(program, tmp_path_factory.getbasetemp() / "tier")
    request.applymarker(pytest.mark.settings(settings))


def java(request, address, topic):
    options = ("--from-beginning", "--max-messages", str(COUNT))
    output = kafka.tool(
        "console-consumer", "--bootstrap-server", address, "--topic", topic, *options
    )
    return output.encode().splitlines()


def franz_go(request, address, topic):
    program = request.getfixturevalue("franz_go")
    output = kafka.run(program, address, "consume", topic, unique_name("group"), str(COUNT))
    return output.encode().splitlines()


def librdkafka(request, address, topic):
    settings = {
        "group.id": unique_name("group"),
        "auto.offset.reset": "earliest",
        "check.crcs": True,
    }
    with contextlib.closing(Consumer(settings | {"bootstrap.servers": address})) as consumer:
        consumer.subscribe([topic])
        return [message.value() for message in consumer.consume(COUNT, PATIENCE_S)]


def kafka_python(request, address, topic):
    options = {"auto_offset_reset": "earliest", "consumer_timeout_ms": PATIENCE_S * 1000}
    with contextlib.closing(KafkaConsumer(topic, bootstrap_servers=address, **options)) as consumer:
        return [message.value for message in itertools.islice(consumer, COUNT)]


@pytest.mark.parametrize("consume", [java, librdkafka, franz_go, kafka_python])
def test_every_partition_is_read_from_its_start(request, broker, client, consume):
    topic = client.create_topic(tier.TIERED, partitions=PARTITIONS)
    tags = [b"%d:" % partition for partition in range(PARTITIONS)]
    for partition, tag in enumerate(tags):
        tier.fill_tier(client, topic, RECORDS, partition, tag=tag)
    consumed = consume(request, broker.address, topic.name)
    for tag in tags:
        assert [each for each in consumed if each.startswith(tag)] == tier.values(0, RECORDS, tag)
