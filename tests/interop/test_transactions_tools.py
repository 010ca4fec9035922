"""Kafka's tools for transactions."""

import json
import re

import pytest

from harness import kafka
from harness.batches import Record
from harness.errors import Code
from harness.transactions import STATE_TOPIC, Producer, committed_values
from harness.wait import now_ms

# A node of their own, on which a transaction can be left hanging.
pytestmark = [
    pytest.mark.full,
    pytest.mark.settings(
        {
            "transaction.partition.verification.enable": "false",
            "transaction.state.log.num.partitions": 1,
        }
    ),
]


@pytest.fixture
def table(broker):
    """Runs the transactions tool, and gives each row as a dict."""

    def run(*arguments):
        output = kafka.tool("transactions", "--bootstrap-server", broker.address, *arguments)
        head, *rows = ([cell.strip() for cell in line.split("\t")] for line in output.split("\n"))
        return [dict(zip(head, row, strict=False)) for row in rows if any(row)]

    return run


def test_an_open_transaction_is_listed_described_and_terminated(broker, topic, table):
    producer = Producer(broker).init()
    producer.send(topic, [b"open"])
    own = {"ProducerId": str(producer.id)}
    named = own | {"TransactionalId": producer.name, "TransactionState": "Ongoing"}

    (row,) = table("list", "--transactional-id-pattern", producer.name)
    assert row.items() >= (named | {"Coordinator": "1"}).items()
    (row,) = table("describe", "--transactional-id", producer.name)
    assert row.items() >= (named | {"TopicPartitions": f"{topic.name}-0"}).items()
    (row,) = table("describe-producers", "--topic", topic.name, "--partition", "0")
    assert row.items() >= (own | {"CurrentTransactionStartOffset": "0"}).items()

    table("forceTerminateTransaction", "--transactionalId", producer.name)
    assert producer.end_txn(True).error_code == Code.PRODUCER_FENCED
    broker.client().append(topic, [b"after"])
    assert committed_values(broker, topic) == [b"after"]


def test_a_hanging_transaction_is_found_and_aborted(broker, client, topic, table):
    an_hour_ago = now_ms() - 3_600_000
    hanging, sound = Producer(broker, 1).init(), Producer(broker, 1).init()
    hanging.produce(topic, hanging.batch(topic, [Record(b"hanging", timestamp=an_hour_ago)]))
    sound.send(topic, [Record(b"sound", timestamp=an_hour_ago)])

    (row,) = table("find-hanging", "--topic", topic.name)
    assert (row["ProducerId"], row["StartOffset"]) == (str(hanging.id), "0")
    sound.commit()
    assert committed_values(broker, topic) == []
    table("abort", "--topic", topic.name, "--partition", "0", "--start-offset", "0")
    assert committed_values(broker, topic) == [b"sound"]


def test_dump_log_decodes_the_coordinator_s_log(broker, topic):
    producer = Producer(broker, timeout_ms=123_456).init()
    for producer.protocol, committed in ((2, True), (1, False)):
        producer.send(topic, [b"value"])
        producer.end(committed)
    (segment,) = broker.segments(STATE_TOPIC)
    output = kafka.tool("dump-log", "--transaction-log-decoder", "--files", segment)
    values = [
        json.loads(re.search(r"payload: (.*)", line)[1])["data"]
        for line in output.splitlines()
        if producer.name in line
    ]
    added = [{"topic": topic.name, "partitionIds": [0]}]
    assert [
        (each["transactionStatus"], each["producerEpoch"], each["transactionPartitions"] or [])
        for each in values
    ] == [
        ("Empty", 0, []),
        ("Ongoing", 0, added),
        ("PrepareCommit", 1, added),
        ("CompleteCommit", 1, []),
        ("Ongoing", 1, added),
        ("PrepareAbort", 1, added),
        ("CompleteAbort", 1, []),
    ]
    assert {(each["producerId"], each["transactionTimeoutMs"]) for each in values} == {
        (producer.id, 123_456)
    }
    assert [values[index].get("clientTransactionVersion", 0) for index in (2, 5)] == [2, 0]


def test_the_features_tool_reads_and_changes_the_protocol(broker, client):
    def features(*arguments):
        return kafka.tool("features", "--bootstrap-server", broker.address, *arguments)

    features("downgrade", "--feature", "transaction.version=1")
    client.settle()
    (line,) = (line for line in features("describe").splitlines() if "transaction.version" in line)
    assert line.split()[3:8:2] == ["0", "2", "1"]  # The least and most supported, and the level.
    features("upgrade", "--feature", "transaction.version=2")
    client.settle()
