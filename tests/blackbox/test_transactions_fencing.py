"""Who owns a transactional id, and for how long: InitProducerId, timeouts and expiry."""

import pytest

from harness import codec
from harness.errors import Code
from harness.groups import Group
from harness.transactions import (
    ABORT,
    COMMIT,
    PROTOCOLS,
    STATE_TOPIC,
    Producer,
    committed_values,
    last_stable_offset,
    marker_type,
)
from harness.wait import now_ms, wait_for_value, wait_until

MAX_TIMEOUT_MS = 900_000
LAST_EPOCH = 2**15 - 2  # The one above it is kept for a marker.

either_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


def granted(reply):
    return reply.error_code, reply.producer_id, reply.producer_epoch


def ask_for_bump(producer, version=None):
    fields = {"producer_id": producer.id, "producer_epoch": producer.epoch}
    return granted(producer.init_producer_id(version, **fields))


# InitProducerId


def test_an_id_keeps_its_producer_id_and_each_start_has_a_new_epoch(broker, client):
    producer = Producer(broker).init()
    assert producer.epoch == 0
    for epoch, version in enumerate(codec.versions("InitProducerId"), start=1):
        assert granted(producer.init_producer_id(version)) == (Code.NONE, producer.id, epoch)
    assert len({producer.id, Producer(broker).init().id, client.new_producer_id()}) == 3


def test_producers_that_start_at_the_same_moment_each_get_an_id(new_node):
    """Their answers wait for one commit, and each new id then goes back to the same coordinator."""
    node = new_node({"num.network.threads": 1, "transaction.state.log.num.partitions": 1}).start()
    names = [Producer(node).init().name if each % 4 == 0 else f"new-{each}" for each in range(16)]
    clients = [node.client() for _ in names]
    for client in clients:
        client.call("ApiVersions")
    node.pause()
    for client, name in zip(clients, names, strict=True):
        client.send("InitProducerId", transactional_id=name, transaction_timeout_ms=MAX_TIMEOUT_MS)
    node.resume()
    replies = [client.receive() for client in clients]
    assert {reply.error_code for reply in replies} == {Code.NONE}
    assert len({reply.producer_id for reply in replies}) == len(names)


@pytest.mark.parametrize("name", ["a b/c\n", "κλαμ 🏔", "x" * 32_767], ids=lambda name: name[:3])
def test_any_text_can_be_an_id(broker, topic, name):
    producer = Producer(broker, name=name).init()
    producer.send(topic, [b"value"])
    producer.commit()
    assert producer.describe_transactions().transactional_id == name


def test_the_timeout_is_checked_against_the_maximum_before_anyone_is_fenced(broker, topic):
    producer = Producer(broker, timeout_ms=MAX_TIMEOUT_MS).init()
    producer.send(topic, [b"value"])
    for timeout_ms in (-1, 0, MAX_TIMEOUT_MS + 1):
        reply = producer.init_producer_id(transaction_timeout_ms=timeout_ms)
        assert granted(reply) == (Code.INVALID_TRANSACTION_TIMEOUT, -1, -1)
    producer.commit()
    producer.init(transaction_timeout_ms=5000)
    assert producer.describe_transactions().transaction_timeout_ms == 5000


@either_protocol
def test_a_successor_aborts_what_is_open_and_is_told_to_try_again(broker, client, topic, protocol):
    old = Producer(broker, protocol).init()
    old.send(topic, [b"old"])
    new = old.successor()
    assert granted(new.init_producer_id()) == (Code.CONCURRENT_TRANSACTIONS, -1, -1)
    new.init()
    assert (new.id, new.epoch) == (old.id, 2)
    new.send(topic, [b"new"])
    new.commit()
    assert committed_values(broker, topic) == [b"new"]
    marker = client.read_batches(topic)[1]
    assert (marker_type(marker), marker.producer_epoch) == (ABORT, 1)


def test_a_fenced_producer_is_told_so_in_the_words_of_each_version(broker, client, topic):
    group = Group(broker).name
    old = Producer(broker, 1).init()
    old.send(topic, [b"old"])
    new = old.successor().init()
    batch = old.batch(topic, [b"zombie"])

    def told(api, ask):
        return {version: ask(version) for version in codec.versions(api)}

    def fenced_from(first, api):
        old_word, new_word = Code.INVALID_PRODUCER_EPOCH, Code.PRODUCER_FENCED
        return told(api, lambda version: new_word if version >= first else old_word)

    asks = {
        "AddPartitionsToTxn": (
            2,
            lambda v: old.add_partitions_to_txn({topic: [0]}, v).popitem()[1],
        ),
        "AddOffsetsToTxn": (2, lambda v: old.add_offsets_to_txn(group, v)),
        "EndTxn": (2, lambda v: old.end_txn(True, v).error_code),
        "Produce": (99, lambda v: old.produce(topic, batch, 0, v).error_code),
        "TxnOffsetCommit": (99, lambda v: old.txn_offset_commit(group, topic, 1, version=v)),
    }
    for api, (first, ask) in asks.items():
        assert told(api, ask) == fenced_from(first, api), api
    assert ask_for_bump(old, 3) == (Code.INVALID_PRODUCER_EPOCH, -1, -1)
    assert ask_for_bump(old, 4) == (Code.PRODUCER_FENCED, -1, -1)
    assert (new.state(), client.end_offset(topic)) == ("Empty", 2)


@either_protocol
def test_a_fenced_producer_cannot_write_where_no_marker_has_told_of_it(
    broker, client, topic, protocol
):
    old = Producer(broker, protocol).init()
    old.successor().init()
    result = old.produce(topic, old.batch(topic, [b"zombie"]))
    assert (result.error_code, client.end_offset(topic)) == (Code.INVALID_PRODUCER_EPOCH, 0)


def test_a_producer_may_ask_for_its_own_next_epoch_and_repeat_the_request(broker):
    producer = Producer(broker).init()
    for _ in range(2):
        assert ask_for_bump(producer) == (Code.NONE, producer.id, 1)
    producer.successor().init()
    for producer.epoch in (0, 1, 3):
        assert ask_for_bump(producer)[0] == Code.PRODUCER_FENCED
    producer.id, producer.epoch = producer.id + 1000, 2
    assert ask_for_bump(producer)[0] == Code.PRODUCER_FENCED


@either_protocol
def test_asking_for_the_next_epoch_aborts_one_s_own_transaction(broker, topic, protocol):
    producer = Producer(broker, protocol).init()
    producer.send(topic, [b"dropped"])
    assert ask_for_bump(producer)[0] == Code.CONCURRENT_TRANSACTIONS
    assert producer.bump_epoch().epoch == 1
    producer.send(topic, [b"kept"])
    producer.commit()
    assert committed_values(broker, topic) == [b"kept"]


@pytest.mark.klamm_only("Kafka aborts the open transaction before it looks at the epoch")
def test_a_fenced_producer_cannot_abort_its_successor_by_asking_for_an_epoch(broker, topic):
    old = Producer(broker).init()
    new = old.successor().init().init()
    new.send(topic, [b"kept"])
    assert ask_for_bump(old)[0] == Code.PRODUCER_FENCED
    new.commit()
    assert committed_values(broker, topic) == [b"kept"]


def test_a_producer_whose_id_is_forgotten_starts_afresh(broker):
    producer = Producer(broker).init(producer_id=1 << 40, producer_epoch=7)
    assert (producer.id < 1 << 40, producer.epoch) == (True, 0)


# Timeouts


@pytest.mark.parametrize(
    ("protocol", "code"), [(1, Code.PRODUCER_FENCED), (2, Code.INVALID_TXN_STATE)]
)
def test_a_transaction_that_times_out_is_aborted_and_its_producer_can_go_on(
    broker, client, topic, protocol, code
):
    producer = Producer(broker, protocol, timeout_ms=100).init()
    began_ms = now_ms()
    producer.add(topic)
    producer.wait_for_state("CompleteAbort")
    (marker,) = client.read_batches(topic)
    assert (marker_type(marker), marker.producer_epoch) == (ABORT, 1)
    assert marker.max_timestamp >= began_ms + 100
    late = producer.produce(topic, producer.batch(topic, [b"late"]))
    assert late.error_code == Code.INVALID_PRODUCER_EPOCH
    assert producer.end_txn(True).error_code == code

    producer.timeout_ms = MAX_TIMEOUT_MS
    assert producer.bump_epoch().epoch == 1
    producer.send(topic, [b"kept"])
    producer.commit()
    assert committed_values(broker, topic) == [b"kept"]


def test_adding_to_a_transaction_does_not_put_off_its_timeout(broker, client):
    topic = client.create_topic(partitions=2)
    producer = Producer(broker, 1).init()
    producer.add(topic, 0)
    started_ms = producer.describe_transactions().transaction_start_time_ms
    wait_until(lambda: now_ms() > started_ms + 1, "the clock to move")
    producer.add(topic, 1)
    assert producer.describe_transactions().transaction_start_time_ms == started_ms


def test_only_an_open_transaction_times_out(broker, topic):
    idle = Producer(broker, timeout_ms=1).init()
    later = Producer(broker, 1, timeout_ms=50).init()
    later.add(topic)
    later.wait_for_state("CompleteAbort")
    described = idle.describe_transactions()
    assert (described.transaction_state, described.producer_epoch) == ("Empty", 0)


@pytest.mark.settings({"transaction.abort.timed.out.transaction.cleanup.interval.ms": 1})
@either_protocol
def test_a_commit_that_races_its_timeout_is_kept_exactly_if_it_was_acknowledged(
    broker, topic, protocol
):
    """The timeout grows after each loss and shrinks after each win, so it stays near the race."""
    producer = Producer(broker, protocol, timeout_ms=1)
    acknowledged = []
    for number in range(40):
        producer.init()
        if protocol == 1:
            producer.add(topic)
        result = producer.produce(topic, producer.batch(topic, [b"%d" % number]))
        if result.error_code == Code.NONE and producer.end_txn(True).error_code == Code.NONE:
            acknowledged.append(b"%d" % number)
            producer.timeout_ms = max(1, producer.timeout_ms // 2)
        else:
            producer.timeout_ms *= 2
    producer.init()
    assert committed_values(broker, topic) == acknowledged != []


# Expiry


@pytest.mark.settings(
    {
        "transactional.id.expiration.ms": 500,
        "transaction.remove.expired.transaction.cleanup.interval.ms": 50,
        "transaction.state.log.num.partitions": 1,
        "producer.id.expiration.ms": 100,
        "producer.id.expiration.check.interval.ms": 50,
    }
)
def test_an_idle_id_expires_but_an_open_transaction_does_not(broker, client, topic):
    busy = Producer(broker).init()
    busy.send(topic, [b"busy"])
    finished = Producer(broker).init()
    finished.send(topic, [b"finished"])
    finished.commit(waits=False)
    unused = Producer(broker).init()
    for producer in (finished, unused):
        wait_for_value(
            lambda p=producer: p.describe_transactions().error_code, Code.TRANSACTIONAL_ID_NOT_FOUND
        )
    records = client.read_records(client.find_topic(STATE_TOPIC))
    deleted = {record.key[4:].decode() for record in records if record.value is None}
    assert deleted == {finished.name, unused.name}
    wait_for_value(
        lambda: [each.producer_id for each in client.describe_producers(topic).active_producers],
        [busy.id],
    )
    assert last_stable_offset(client, topic) == 0

    refused = finished.produce(topic, finished.batch(topic, [b"late"]))
    assert refused.error_code == Code.INVALID_PRODUCER_ID_MAPPING
    again = finished.copy().bump_epoch()
    assert (again.id != finished.id, again.epoch) == (True, 0)
    busy.commit(waits=False)
    wait_for_value(lambda: committed_values(broker, topic), [b"busy", b"finished"])


# The last epoch


def use_up_epochs(broker, producers):
    """Each has a connection of its own, with a thousand requests in flight."""
    clients = [broker.client() for _ in producers]
    for first in range(1, LAST_EPOCH, 1000):
        count = min(1000, LAST_EPOCH - first)
        for client, producer in zip(clients, producers, strict=True):
            body = {"transactional_id": producer.name, "transaction_timeout_ms": MAX_TIMEOUT_MS}
            client.send_bytes(client.encode("InitProducerId", None, body).frame * count)
        for client in clients * count:
            client.receive_payload()
    for producer in producers:
        assert producer.init().epoch == LAST_EPOCH


@pytest.mark.full
def test_after_the_last_epoch_comes_a_new_producer_id(new_node):
    broker = new_node().start()
    client = broker.client()
    topic = client.create_topic(partitions=4)
    producers = [Producer(broker, protocol).init() for protocol in (2, 2, 1, 2)]
    bumping, committing, fenced, timing_out = producers
    timing_out.timeout_ms = 100
    use_up_epochs(broker, producers)
    old_ids = [producer.id for producer in producers]

    first = ask_for_bump(bumping)
    assert first == (Code.NONE, bumping.bump_epoch().id, 0)  # The second is a retry.

    committing.send(topic, [b"last"], 1)
    saved = committing.copy()
    committing.commit()
    marker = client.read_batches(topic, 1)[-1]
    assert marker_type(marker) == COMMIT
    assert (marker.producer_id, marker.producer_epoch) == (saved.id, LAST_EPOCH + 1)

    fenced.send(topic, [b"dropped"], 2)
    fenced.init()

    timing_out.add(topic, 3)
    timing_out.wait_for_state("CompleteAbort")
    timing_out.timeout_ms = MAX_TIMEOUT_MS
    timing_out.bump_epoch()

    broker.restart("kill")
    assert granted(saved.end_txn(True)) == (Code.NONE, committing.id, 0)
    for partition, producer in enumerate(producers):
        assert producer.id not in old_ids
        assert producer.epoch <= 1
        producer.send(topic, [b"anew"], partition)
        producer.commit()
    found = [committed_values(broker, topic, partition) for partition in range(4)]
    assert found == [[b"anew"], [b"last", b"anew"], [b"anew"], [b"anew"]]
