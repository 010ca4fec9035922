"""Transactions whose coordinator, partitions and group are on different brokers, and move."""

import pytest

from harness.client import TOPIC, produce_body, produced_partition, succeeded
from harness.errors import Code
from harness.steering import reassign, wait_until_reassigned
from harness.transactions import (
    PROTOCOLS,
    STATE_TOPIC,
    Producer,
    committed_values,
    marker_coordinator_epoch,
    partition_codes,
    stable_offset,
)
from harness.wait import wait_for_value

# One coordinator has every id, and can serve with one replica left.
SETTINGS = {
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.min.isr": 1,
    "offsets.topic.num.partitions": 1,
    "add.partitions.to.txn.retry.backoff.max.ms": 5000,
}
EACH_LEADS_ONE = [[1, 2, 3], [2, 3, 1], [3, 1, 2]]
BUSY = Code.CONCURRENT_TRANSACTIONS

either_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


@pytest.fixture(scope="module")
def shared_layout():
    return {"controllers": 1, "brokers": 3, "settings": SETTINGS}


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster


def state_topic(cluster):
    return Producer(cluster).init().coordinator().client().find_topic(STATE_TOPIC)


def others(cluster, node):
    return [each for each in cluster.serving_brokers if each is not node]


def send_everywhere(producer, topic, value):
    for partition in range(3):
        producer.send(topic, [value], partition)


def values_everywhere(cluster, topic):
    first, *rest = (committed_values(cluster, topic, partition) for partition in range(3))
    assert rest == [first, first]
    return first


def offset_of(cluster, producer, topic):
    """Each producer commits for a group of its own name."""
    found = stable_offset(cluster, producer.name, topic)
    return found.committed_offset if found.error_code == Code.NONE else found.error_code


@either_protocol
def test_a_transaction_spans_brokers_and_so_does_fencing(cluster, protocol):
    topic = cluster.create_topic(assignment=EACH_LEADS_ONE)
    producer = Producer(cluster, protocol).init()
    for offset, (value, committed) in enumerate(((b"kept", True), (b"dropped", False))):
        send_everywhere(producer, topic, value)
        producer.send_offset(producer.name, topic, offset)
        producer.end(committed)
    assert (values_everywhere(cluster, topic), offset_of(cluster, producer, topic)) == (
        [b"kept"],
        0,
    )

    producer.successor().init()
    for partition in range(3):
        refused = producer.produce(topic, producer.batch(topic, [b"zombie"], partition), partition)
        assert refused.error_code == Code.INVALID_PRODUCER_EPOCH


def test_every_leader_asks_the_coordinator_whether_its_partition_was_added(cluster):
    topic = cluster.create_topic(assignment=EACH_LEADS_ONE)
    producer = Producer(cluster, 1).init()
    for partition in range(3):
        batch = producer.batch(topic, [b"value"], partition)
        codes = [producer.produce(topic, batch, partition, v).error_code for v in (10, 11)]
        assert codes == [Code.INVALID_TXN_STATE, Code.TRANSACTION_ABORTABLE]


def test_only_the_coordinator_answers_for_an_id_and_only_a_leader_takes_a_marker(cluster):
    producer = Producer(cluster, 1).init()
    coordinator = producer.coordinator()
    topic = cluster.create_topic(assignment=[[coordinator.id, others(cluster, coordinator)[0].id]])
    call = others(cluster, coordinator)[0].client().call
    identity, name = producer.identity(), producer.name
    adding = identity | {"topics": [{"name": topic.name, "partitions": [0]}]}
    (added,) = call("AddPartitionsToTxn", transactions=[adding]).results_by_transaction
    assert {
        call("InitProducerId", transactional_id=name, transaction_timeout_ms=1000).error_code,
        partition_codes(added.topic_results)[topic.name, 0],
        call("AddOffsetsToTxn", group_id="group", **identity).error_code,
        call("EndTxn", **identity).error_code,
        call("DescribeTransactions", transactional_ids=[name]).transaction_states[0].error_code,
    } == {Code.NOT_COORDINATOR}
    assert succeeded(call("ListTransactions")).transaction_states == []
    marker = {
        "producer_id": producer.id,
        "topics": [{"name": topic.name, "partition_indexes": [0]}],
    }
    (result,) = call("WriteTxnMarkers", markers=[marker]).markers
    assert result.topics[0].partitions[0].error_code == Code.NOT_LEADER_OR_FOLLOWER


@pytest.mark.parametrize("step", ["add", "implied add", "end"])
def test_nothing_is_acknowledged_or_done_before_the_coordinator_s_record_is_replicated(
    cluster, step
):
    producer = Producer(cluster, 1 if step == "add" else 2).init()
    coordinator = producer.coordinator()
    topic = cluster.create_topic(assignment=[[coordinator.id]])
    if step == "end":
        producer.send(topic, [b"value"])
    client, observer = coordinator.client(), coordinator.client()
    end_offset = observer.end_offset(topic)
    followers = others(cluster, coordinator)
    for follower in followers:
        follower.pause()
    if step == "add":
        topics = [{"name": topic.name, "partitions": [0]}]
        client.send("AddPartitionsToTxn", transactions=[producer.identity() | {"topics": topics}])
    elif step == "implied add":
        body = produce_body(topic, producer.batch(topic, [b"value"]))
        client.send("Produce", transactional_id=producer.name, **body)
    else:
        client.send("EndTxn", committed=True, **producer.identity())
    assert not client.has_reply(within_s=0.1)
    assert observer.end_offset(topic) == end_offset
    for follower in followers:
        follower.resume()
    client.receive()
    producer.wait_for_state("CompleteCommit" if step == "end" else "Ongoing")


def test_a_coordinator_that_hands_over_and_takes_back_has_the_latest_state(cluster):
    topic = cluster.create_topic(assignment=EACH_LEADS_ONE)
    state = state_topic(cluster)
    producer = Producer(cluster).init()
    first = producer.coordinator()
    second = others(cluster, first)[0]
    send_everywhere(producer, topic, b"0")
    for number, node in enumerate((second, first), start=1):
        assert reassign(cluster, state, [node.id]) == Code.NONE
        wait_until_reassigned(cluster, state)
        cluster.wait_for_leader(state, node)
        producer.commit()
        send_everywhere(producer, topic, b"%d" % number)
    assert (
        reassign(cluster, state, [first.id, *(n.id for n in others(cluster, first))]) == Code.NONE
    )
    assert values_everywhere(cluster, topic) == [b"0", b"1"]
    _, earlier, _, later, _ = cluster.leader_of(topic).client().read_batches(topic)
    assert marker_coordinator_epoch(earlier) < marker_coordinator_epoch(later)


def test_open_transactions_survive_the_death_of_their_coordinator_and_a_leader(cluster):
    """Another process commits each from its saved id and epoch, as Flink does."""
    topic = cluster.create_topic({"min.insync.replicas": 2}, assignment=EACH_LEADS_ONE)
    producers = [Producer(cluster, protocol).init() for protocol in PROTOCOLS]
    victim = producers[0].coordinator()
    led = victim.id - 1
    retries = []
    for producer in producers:
        retries.append(producer.batch(topic, [producer.name.encode()], led))
        send_everywhere(producer, topic, producer.name.encode())
        producer.send_offset(producer.name, topic, 7)
    victim.kill()

    for offset, (producer, retry) in enumerate(zip(producers, retries, strict=True)):
        assert succeeded(producer.produce(topic, retry, led)).base_offset == offset
        assert offset_of(cluster, producer, topic) == Code.UNSTABLE_OFFSET_COMMIT
    for producer in producers:
        for _ in range(2):
            producer.copy().commit()
        assert offset_of(cluster, producer, topic) == 7
    assert values_everywhere(cluster, topic) == [each.name.encode() for each in producers]


@pytest.mark.full
def test_each_state_survives_failover_and_decisions_are_carried_out(cluster):
    """With a broker down, `strict` takes no marker, and so holds transactions in Prepare."""
    states = (
        "Empty",
        "Ongoing",
        "PrepareCommit",
        "PrepareAbort",
        "CompleteCommit",
        "CompleteAbort",
    )
    cases = [(protocol, state) for protocol in PROTOCOLS for state in states]
    strict = cluster.create_topic({"min.insync.replicas": 3}, partitions=len(cases))
    free = cluster.create_topic(partitions=len(cases))
    producers, saved = [], []
    for partition, (protocol, state) in enumerate(cases):
        producers.append(producer := Producer(cluster, protocol).init())
        if state != "Empty":
            for topic in (strict, free):
                producer.send(topic, [b"before"], partition)
            producer.send_offset(producer.name, free, 7)
        saved.append(producer.copy())
        if state.startswith("Complete"):
            producer.end(state.endswith("Commit"))
    rows = list(zip(producers, saved, (state for _, state in cases), strict=True))
    forgotten = Producer(cluster, timeout_ms=1500).init()
    forgotten.add(cluster.create_topic())

    producers[0].coordinator().kill()
    for partition, (producer, _, state) in enumerate(rows):
        if state.startswith("Prepare"):
            cluster.wait_for_isr(strict, cluster.serving_brokers, partition)
            producer.end(state.endswith("Commit"), waits=False)
    producers[0].coordinator().kill()

    for producer, before, state in rows:
        assert producer.state() == state
        if state.startswith("Prepare"):
            committed = state.endswith("Commit")
            assert before.end_txn(committed).error_code == BUSY
            assert before.end_txn(not committed).error_code in (BUSY, Code.INVALID_TXN_STATE)
            assert producer.init_producer_id().error_code == BUSY
            codes = producer.add_partitions_to_txn({free: [0]}, 5, verify_only=True)
            assert codes == {(free.name, 0): BUSY}
    assert producers[states.index("PrepareCommit")].add_offsets_to_txn("group") == BUSY

    cluster.set_configs(TOPIC, strict.name, {"min.insync.replicas": 1})
    for partition, (producer, before, state) in enumerate(rows):
        if state.endswith(("Commit", "Abort")):
            before.end(state.endswith("Commit"))
        producer.send(strict, [b"after"], partition)
        producer.commit()
        is_kept = state == "Ongoing" or state.endswith("Commit")
        assert committed_values(cluster, strict, partition) == [b"before"] * is_kept + [b"after"]
        assert committed_values(cluster, free, partition) == [b"before"] * is_kept
        assert offset_of(cluster, producer, free) == (7 if is_kept else -1)
    forgotten.wait_for_state("CompleteAbort")


@pytest.mark.full
@pytest.mark.klamm_only("Kafka completes the transaction without that marker")
def test_a_marker_waits_for_its_partition_to_have_a_leader_again(cluster):
    producer = Producer(cluster).init()
    down, other = others(cluster, producer.coordinator())
    held, topic = (cluster.create_topic(assignment=[[node.id]]) for node in (down, other))
    for each in (held, topic):
        producer.send(each, [b"value"])
    down.kill()
    cluster.wait_for_leader(held, None)
    producer.commit(waits=False)
    wait_for_value(lambda: committed_values(cluster, topic), [b"value"])
    assert producer.state() == "PrepareCommit"
    cluster.start(down)
    producer.wait_for_markers()
    assert committed_values(cluster, held) == [b"value"]


@pytest.mark.full
def test_under_protocol_2_the_broker_holds_a_write_until_the_last_markers_are_written(cluster):
    producer = Producer(cluster).init()
    down, other = others(cluster, producer.coordinator())
    strict = cluster.create_topic({"min.insync.replicas": 3})
    topic = cluster.create_topic(assignment=[[other.id]])
    producer.send(strict, [b"first"])
    down.stop()
    cluster.wait_for_isr(strict, cluster.serving_brokers)
    producer.commit(waits=False)
    client = other.client()
    body = produce_body(topic, producer.batch(topic, [b"second"]))
    client.send("Produce", transactional_id=producer.name, **body)
    assert not client.has_reply(within_s=0.3)
    assert producer.state() == "PrepareCommit"
    other.client().alter_configs_or_fail(TOPIC, strict.name, {"min.insync.replicas": 2})
    succeeded(produced_partition(client.receive()))
    producer.commit()
    assert [committed_values(cluster, each) for each in (strict, topic)] == [
        [b"first"],
        [b"second"],
    ]


@pytest.mark.full
def test_a_coordinator_short_of_replicas_says_to_retry_and_writes_no_marker(cluster):
    state = state_topic(cluster)
    producer, idle, writer = (Producer(cluster).init() for _ in range(3))
    coordinator = producer.coordinator()
    topic = cluster.create_topic(assignment=[[coordinator.id]])
    producer.send(topic, [b"value"])
    others(cluster, coordinator)[0].stop()
    cluster.wait_for_isr(state, cluster.serving_brokers)
    cluster.set_configs(TOPIC, STATE_TOPIC, {"min.insync.replicas": 3})
    assert producer.end_txn(True).error_code == Code.COORDINATOR_NOT_AVAILABLE
    body = {"transactional_id": idle.name, "transaction_timeout_ms": 1000}
    reply = coordinator.client().call("InitProducerId", **body)
    assert reply.error_code == Code.COORDINATOR_NOT_AVAILABLE
    # Clients know no coordinator's error in a reply to Produce.
    assert writer.produce(topic, writer.batch(topic, [b"x"])).error_code == Code.NOT_ENOUGH_REPLICAS
    assert committed_values(cluster, topic) == []

    cluster.set_configs(TOPIC, STATE_TOPIC, {"min.insync.replicas": 1})
    producer.commit()
    assert committed_values(cluster, topic) == [b"value"]


@pytest.mark.full
def test_a_coordinator_that_wakes_up_deposed_does_not_time_out_its_old_transaction(cluster):
    producer = Producer(cluster, 1, timeout_ms=2000).init()
    sleeper = producer.coordinator()
    topic = cluster.create_topic(assignment=[[others(cluster, sleeper)[0].id]])
    producer.send(topic, [b"dropped"])
    sleeper.pause()
    successor = producer.successor()
    successor.timeout_ms = 600_000
    successor.init().send(topic, [b"kept"])
    sleeper.resume()
    cluster.wait_for_brokers(cluster.brokers)
    cluster.wait_until_in_sync()
    successor.commit()
    assert committed_values(cluster, topic) == [b"kept"]
