"""What a stock consumer, librdkafka, finds of a source's records."""

import logging
import time

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from harness.client import Topic, unique_name
from harness.node import Node
from harness.wait import PATIENCE_S, wait_for_value

ENABLED = {"exactly.once.source.support": "enabled"}


def consumed(node: Node, topic: str, partition: int = 0, *, committed: bool = True) -> list[str]:
    """The values in a partition, up to its first open transaction if only the committed count."""
    consumer = Consumer(
        {
            "bootstrap.servers": node.address,
            "group.id": unique_name("reader"),
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
            "isolation.level": "read_committed" if committed else "read_uncommitted",
            "logger": logging.getLogger(__name__),
        }
    )
    values: list[str] = []
    try:
        consumer.assign([TopicPartition(topic, partition, 0)])
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            if (message := consumer.poll(0.1)) is None:
                continue
            if (error := message.error()) is None:
                values.append((message.value() or b"").decode())
            elif error.code() == KafkaError._PARTITION_EOF:
                return values
            else:
                raise KafkaException(error)
    finally:
        consumer.close()
    raise TimeoutError(f"{topic}-{partition} has no end after {len(values)} records")


def wait_for_committed(node: Node, topic: Topic, expected: list[str]) -> None:
    wait_for_value(lambda: consumed(node, topic.name), expected)
