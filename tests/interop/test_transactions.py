"""Each stock client consumes, transforms and produces in transactions.

All play one story, on a source that holds a and b. The first instance commits A, aborts B, and is
fenced while it tries B again. The second starts from the group's offset, and commits B.
"""

import contextlib
from pathlib import Path

import confluent_kafka
import kafka as kafka_python
import pytest

from harness import kafka
from harness.groups import Group
from harness.transactions import (
    ABORT,
    COMMIT,
    Producer,
    committed_values,
    marker_type,
    stable_offset,
)
from harness.wait import PATIENCE_S, wait_until

JAVA_SOURCE = Path(__file__).parent / "java" / "Transactions.java"
TOLD = ["committed a", "aborted b", "fenced b", "committed b", "read A@0 B@6"]


@pytest.fixture
def play(broker, client):
    """Takes a function of the broker's address, the two topics, and one name for the group and the
    transactional id. Returns the protocol version that the client turned out to speak."""
    source, sink = client.create_topic(), client.create_topic()
    client.append(source, [b"a", b"b"])
    name = Group(broker).name
    observer = Producer(broker, name=name)
    observer.coordinator()

    def run(story):
        assert story(broker.address, source.name, sink.name, name) == TOLD
        observer.wait_for_markers()
        assert committed_values(broker, sink) == [b"A", b"B"]
        assert stable_offset(broker, name, source).committed_offset == 2
        log = client.read_batches(sink)
        assert [marker_type(batch) for batch in log[1::2]] == [COMMIT, ABORT, ABORT, COMMIT]
        return 1 + log[1].producer_epoch - log[0].producer_epoch

    return run


@pytest.mark.full
@pytest.mark.parametrize("group_protocol", ["classic", "consumer"])
def test_java(play, group_protocol):
    def story(*arguments):
        return kafka.tool("java", JAVA_SOURCE, *arguments, group_protocol).splitlines()

    assert play(story) == 2


@pytest.mark.full
def test_franz_go(play, franz_go):
    def story(address, *names):
        return kafka.run(franz_go, address, "transact", *names).splitlines()

    assert play(story) == 2


class Librdkafka:
    def __init__(self, address, name):
        self.consumer = confluent_kafka.Consumer(
            {
                "bootstrap.servers": address,
                "group.id": name,
                "auto.offset.reset": "earliest",
                "enable.auto.commit": False,
                "isolation.level": "read_committed",
                "fetch.wait.max.ms": 20,
            }
        )
        self.producer = confluent_kafka.Producer(
            {"bootstrap.servers": address, "transactional.id": name, "retry.backoff.ms": 10}
        )
        self.producer.init_transactions(PATIENCE_S)

    def close(self):
        self.consumer.close()

    def next(self):
        message = wait_until(lambda: self.consumer.poll(0.05), "a record")
        assert message.error() is None
        return message.offset(), message.value()

    def send(self, sink, value, source, offset):
        self.producer.produce(sink, value)
        self.producer.flush(PATIENCE_S)
        self.producer.send_offsets_to_transaction(
            [confluent_kafka.TopicPartition(source, 0, offset)],
            self.consumer.consumer_group_metadata(),
        )

    def seek(self, source, offset):
        self.consumer.seek(confluent_kafka.TopicPartition(source, 0, offset))

    def expect_to_be_fenced(self):
        with pytest.raises(confluent_kafka.KafkaException, match="_FENCED"):
            self.producer.commit_transaction()


class KafkaPython:
    def __init__(self, address, name):
        self.consumer = kafka_python.KafkaConsumer(
            bootstrap_servers=address,
            group_id=name,
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            isolation_level="read_committed",
            fetch_max_wait_ms=20,
        )
        self.producer = kafka_python.KafkaProducer(
            bootstrap_servers=address, transactional_id=name, retry_backoff_ms=10
        )
        self.producer.init_transactions()

    def close(self):
        self.consumer.close()
        self.producer.close()

    def next(self):
        # If a poll runs out during a rejoin, this client never takes up the result.
        polled = self.consumer.poll(PATIENCE_S * 1000, max_records=1)
        ((record,),) = polled.values()
        return record.offset, record.value

    def send(self, sink, value, source, offset):
        self.producer.send(sink, value).get(PATIENCE_S)
        position = kafka_python.OffsetAndMetadata(offset, "", -1)
        self.producer.send_offsets_to_transaction(
            {kafka_python.TopicPartition(source, 0): position}, self.consumer.group_metadata()
        )

    def seek(self, source, offset):
        self.consumer.seek(kafka_python.TopicPartition(source, 0), offset)

    def expect_to_be_fenced(self):
        with pytest.raises(kafka_python.errors.ProducerFencedError):
            self.producer.commit_transaction()


@pytest.mark.full
@pytest.mark.parametrize("kind", [Librdkafka, KafkaPython])
def test_python_s_clients(play, kind):
    def story(address, source, sink, name):
        def start(topic):
            instance = kind(address, name)
            instance.consumer.subscribe([topic])
            return contextlib.closing(instance)

        def transform(instance):
            offset, value = instance.next()
            instance.producer.begin_transaction()
            instance.send(sink, value.upper(), source, offset + 1)
            return value.decode()

        told = []
        with start(source) as first:
            told.append(f"committed {transform(first)}")
            first.producer.commit_transaction()
            told.append(f"aborted {transform(first)}")
            first.producer.abort_transaction()
            first.seek(source, 1)
            told.append(f"fenced {transform(first)}")
            kind(address, name).close()
            first.expect_to_be_fenced()
        with start(source) as second:
            told.append(f"committed {transform(second)}")
            second.producer.commit_transaction()
        with start(sink) as reader:
            read = (reader.next() for _ in range(2))
            return [*told, "read " + " ".join(f"{value.decode()}@{at}" for at, value in read)]

    play(story)
