"""Transactions across a restart of a single node."""

import os

import pytest

from harness import batches
from harness.client import TOPIC, succeeded, unique_name
from harness.errors import Code
from harness.transactions import (
    PROTOCOLS,
    STATE_TOPIC,
    Producer,
    committed_values,
    last_stable_offset,
    stable_offset,
)
from harness.wait import wait_for_value, wait_until

ONE_PARTITION = {"transaction.state.log.num.partitions": 1, "offsets.topic.num.partitions": 1}
STATES = ("Empty", "Ongoing", "CompleteCommit", "CompleteAbort")


def offset_of(node, producer, topic):
    """Each producer commits for a group of its own name."""
    found = stable_offset(node, producer.name, topic)
    return found.committed_offset if found.error_code == Code.NONE else found.error_code


def described(producer):
    found = succeeded(producer.describe_transactions())
    return found | {"topics": producer.partitions()}


def drop_last_batch(node, name):
    """As a loss of power may."""
    (segment,) = node.segments(name)
    os.truncate(segment, sum(len(each.data) for each in batches.read(segment.read_bytes())[:-1]))


@pytest.mark.parametrize("how", ["kill", pytest.param("stop", marks=pytest.mark.full)])
def test_every_state_is_as_it_was_and_an_open_transaction_goes_on(new_node, how):
    node = new_node().start()
    cases = [(protocol, state) for protocol in PROTOCOLS for state in STATES]
    topic = node.client().create_topic(partitions=len(cases))
    producers, saved = [], []
    for partition, (protocol, state) in enumerate(cases):
        producers.append(producer := Producer(node, protocol).init())
        if state != "Empty":
            producer.send(topic, [b"before"], partition)
            producer.send_offset(producer.name, topic, 7)
        saved.append(producer.copy())
        if state.startswith("Complete"):
            producer.end(state == "CompleteCommit")
    before = [described(producer) for producer in producers]

    node.restart(how)
    assert [described(producer) for producer in producers] == before
    assert Producer(node).init().id not in {producer.id for producer in producers}
    for partition, (producer, (_, state)) in enumerate(zip(producers, cases, strict=True)):
        offset = {"Ongoing": Code.UNSTABLE_OFFSET_COMMIT, "CompleteCommit": 7}.get(state, -1)
        assert offset_of(node, producer, topic) == offset
        if state.startswith("Complete"):
            succeeded(saved[partition].end_txn(state == "CompleteCommit"))
        if state == "Ongoing":
            assert last_stable_offset(node.client(), topic, partition) == 0
        producer.send(topic, [b"after"], partition)
        producer.commit()
        is_kept = state in ("Ongoing", "CompleteCommit")
        assert committed_values(node, topic, partition) == [b"before"] * is_kept + [b"after"]
        assert offset_of(node, producer, topic) == (7 if is_kept else -1)


@pytest.mark.klamm_only("as it starts, Kafka may complete such a transaction and write no marker")
@pytest.mark.parametrize(("protocol", "committed"), [(2, True), (1, False)])
def test_a_decision_is_carried_out_after_a_crash_between_its_markers(new_node, protocol, committed):
    node = new_node(ONE_PARTITION).start()
    marked, unmarked = (node.client().create_topic() for _ in range(2))
    producer = Producer(node, protocol).init()
    for topic in (marked, unmarked):
        producer.send(topic, [b"value"])
    producer.send_offset(producer.name, marked, 7)
    producer.end(committed)
    node.kill()
    for name in (STATE_TOPIC, unmarked.name, "__consumer_offsets"):
        drop_last_batch(node, name)

    node.start()
    producer.wait_for_state("CompleteCommit" if committed else "CompleteAbort")
    for topic in (marked, unmarked):
        assert committed_values(node, topic) == [b"value"] * committed
        assert last_stable_offset(node.client(), topic) == node.client().end_offset(topic)
    assert offset_of(node, producer, marked) == (7 if committed else -1)


@pytest.mark.klamm_only("Kafka may never write the marker of a timeout that falls in its start-up")
def test_a_transaction_times_out_and_a_zombie_stays_fenced_after_a_restart(new_node):
    node = new_node({"transaction.abort.timed.out.transaction.cleanup.interval.ms": 600_000})
    topic = node.start().client().create_topic()
    zombie = Producer(node).init()
    zombie.successor().init()
    forgotten = Producer(node, timeout_ms=500).init()
    forgotten.send(topic, [b"forgotten"])
    node.client().append(topic, [b"behind it"])
    node.settings["transaction.abort.timed.out.transaction.cleanup.interval.ms"] = 50
    node.restart("kill")
    wait_for_value(lambda: committed_values(node, topic), [b"behind it"])
    refused = zombie.produce(topic, zombie.batch(topic, [b"zombie"]))
    assert refused.error_code == Code.INVALID_PRODUCER_EPOCH


@pytest.mark.full
def test_state_and_offsets_are_loaded_from_compacted_logs(new_node):
    node = new_node(ONE_PARTITION).start()
    client = node.client()
    topic = client.create_topic()
    names = (STATE_TOPIC, "__consumer_offsets")
    committed, aborted, busy, left_open = (Producer(node).init() for _ in range(4))
    group = unique_name("group")
    committed.send_offset(group, topic, 1)
    committed.commit()
    aborted.send_offset(group, topic, 2)
    aborted.abort()
    for name in names:
        client.set_configs(TOPIC, name, {"segment.ms": 20, "min.cleanable.dirty.ratio": 0})
    logs = [client.find_topic(name) for name in names]

    def are_compacted():
        busy.send_offset(busy.name, topic, 3)
        busy.commit()
        return all(len(client.read_records(log)) < client.end_offset(log) * 0.7 for log in logs)

    wait_until(are_compacted, "both logs to be compacted")
    left_open.send_offset(left_open.name, topic, 4)
    producers = (committed, aborted, busy, left_open)
    before = [described(producer) for producer in producers]
    node.restart("kill")
    assert [described(producer) for producer in producers] == before
    assert stable_offset(node, group, topic).committed_offset == 1
    left_open.commit()
    assert [offset_of(node, each, topic) for each in (busy, left_open)] == [3, 4]


@pytest.mark.klamm_only("old clients took UNKNOWN_SERVER_ERROR for a commit, so Klamm avoids it")
def test_a_transaction_that_has_begun_can_end_whatever_the_size_of_its_record(new_node):
    node = new_node(ONE_PARTITION).start()
    client = node.client()
    topic = client.create_topic()
    producer = Producer(node).init()
    producer.send(topic, [b"value"])
    client.set_configs(TOPIC, STATE_TOPIC, {"max.message.bytes": 70})
    assert producer.end_txn(True).error_code == Code.NONE
    producer.wait_for_markers()
    assert committed_values(node, topic) == [b"value"]
