"""Stock clients under quotas: they are slowed, and lose and repeat nothing."""

import time

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from harness import kafka
from harness.client import unique_name
from harness.quotas import set_quota
from harness.wait import PATIENCE_S

pytestmark = pytest.mark.full

RATE = 100_000
LINES = [f"{n:0999}\n" for n in range(600)]
# Six seconds' worth, less what may be saved up and what the last requests may overshoot by.
LEAST_S = 2


@pytest.fixture
def node(new_node):
    node = new_node({"quota.window.num": 2}).start()
    set_quota(node.client(), {"user": None}, producer_byte_rate=RATE, consumer_byte_rate=RATE)
    return node


def test_librdkafka_is_told_of_its_waits(node):
    topic, waits = node.client().create_topic(), []
    common = {"bootstrap.servers": node.address, "throttle_cb": waits.append}
    producer = Producer(common | {"batch.size": 20_000, "enable.idempotence": True})
    start = time.monotonic()
    for line in LINES:
        producer.produce(topic.name, line)
    assert producer.flush(PATIENCE_S) == 0
    assert time.monotonic() - start > LEAST_S
    assert any(wait.throttle_time > 0 for wait in waits)

    consumer = Consumer(common | {"group.id": unique_name(), "max.partition.fetch.bytes": 30_000})
    consumer.assign([TopicPartition(topic.name, 0, 0)])
    start = time.monotonic()
    assert [record.value().decode() for record in consumer.consume(600, PATIENCE_S)] == LINES
    assert time.monotonic() - start > LEAST_S
    consumer.close()


def test_java_goes_on_through_its_waits(node):
    topic = node.client().create_topic()
    where = ("--bootstrap-server", node.address, "--topic", topic.name)
    kafka.tool("console-producer", *where, stdin="".join(LINES))
    read = kafka.tool("console-consumer", *where, "--from-beginning", "--max-messages", "600")
    assert read == "".join(LINES)


def test_franz_go_goes_on_through_its_waits(franz_go, node):
    topic = node.client().create_topic()
    for first in range(0, len(LINES), 30):  # Kafka never serves a batch larger than a burst.
        lines = "".join(LINES[first : first + 30])
        kafka.run(franz_go, node.address, "produce", topic.name, "none", stdin=lines)
    read = kafka.run(franz_go, node.address, "consume", topic.name, unique_name(), "600")
    assert read == "".join(LINES)
