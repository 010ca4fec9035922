"""Writing in a transaction and ending it: AddPartitionsToTxn, Produce and EndTxn."""

import pytest

from harness import batches, codec
from harness.client import Topic, succeeded
from harness.errors import Code
from harness.transactions import (
    ABORT,
    COMMIT,
    PROTOCOLS,
    STATE_TOPIC,
    Producer,
    committed_values,
    last_stable_offset,
    marker_type,
    partition_codes,
)

either_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


def producer_in(state, broker, topic, protocol):
    """Its epoch is the coordinator's, and has lower ones below it."""
    producer = Producer(broker, protocol).init().init().init()
    if state != "Empty":
        producer.send(topic, [b"value"])
    if state.startswith("Complete"):
        producer.end(state == "CompleteCommit")
    return producer


def standing(producer):
    described = succeeded(producer.describe_transactions())
    return described.transaction_state, described.producer_epoch


# The everyday


@either_protocol
def test_a_transaction_is_seen_in_all_of_its_partitions_or_in_none(broker, client, topic, protocol):
    wide = client.create_topic(partitions=3)
    places = [(topic, 0), (wide, 0), (wide, 2)]
    producer = Producer(broker, protocol).init()
    for value, committed in ((b"first", True), (b"dropped", False), (b"last", True)):
        before = [committed_values(broker, *place) for place in places]
        for each, partition in places:
            producer.send(each, [value], partition)
        assert producer.partitions() == {(each.name, partition) for each, partition in places}
        assert [committed_values(broker, *place) for place in places] == before
        producer.end(committed)
    for place in places:
        assert committed_values(broker, *place) == [b"first", b"last"]
        markers = [marker_type(batch) for batch in client.read_batches(*place)]
        assert markers == [None, COMMIT, None, ABORT, None, COMMIT]
    assert client.end_offset(wide, 1) == 0


@pytest.mark.parametrize(("protocol", "epochs"), [(1, [0, 0, 0, 0]), (2, [0, 1, 1, 2])])
def test_only_protocol_2_has_a_new_epoch_from_each_marker_on(
    broker, client, topic, protocol, epochs
):
    producer = Producer(broker, protocol).init()
    for committed in (True, False):
        producer.send(topic, [b"value"])
        producer.end(committed)
    log = client.read_batches(topic)
    assert [batch.producer_epoch for batch in log] == epochs
    assert standing(producer) == ("CompleteAbort", epochs[-1])
    marker = log[1]
    assert marker.attributes == batches.TRANSACTIONAL | batches.CONTROL
    assert (marker.producer_id, marker.base_sequence) == (producer.id, -1)
    assert [(each.key, len(each.value)) for each in marker.records] == [(b"\0\0\0\1", 6)]


@either_protocol
def test_transactions_follow_one_another_without_waiting_for_markers(broker, topic, protocol):
    producer = Producer(broker, protocol).init()
    for number in range(20):
        producer.send(topic, [b"%d" % number])
        producer.end(number % 3 > 0, waits=False)
    producer.wait_for_markers()
    assert committed_values(broker, topic) == [b"%d" % n for n in range(20) if n % 3]


def test_a_producer_may_change_protocol_between_transactions(broker, topic):
    producer = Producer(broker).init()
    for protocol in (1, 2, 1, 2):
        producer.protocol = protocol
        producer.send(topic, [b"%d" % protocol])
        producer.commit()
    assert committed_values(broker, topic) == [b"1", b"2", b"1", b"2"]


@either_protocol
def test_a_transaction_ends_although_one_of_its_topics_has_gone(broker, client, topic, protocol):
    doomed = client.create_topic()
    producer = Producer(broker, protocol).init()
    producer.send(doomed, [b"gone"])
    producer.send(topic, [b"kept"])
    client.delete_topic(doomed)
    producer.commit()
    assert committed_values(broker, topic) == [b"kept"]


# AddPartitionsToTxn


@pytest.mark.parametrize("version", codec.versions("AddPartitionsToTxn"))
def test_partitions_are_added_together_or_not_at_all(broker, client, version):
    topic = client.create_topic(partitions=3)
    absent = Topic("absent", topic.id)
    producer = Producer(broker, 1).init()
    assert producer.add_partitions_to_txn({topic: [0, 3], absent: [0]}, version) == {
        (topic.name, 0): Code.OPERATION_NOT_ATTEMPTED,
        (topic.name, 3): Code.UNKNOWN_TOPIC_OR_PARTITION,
        ("absent", 0): Code.UNKNOWN_TOPIC_OR_PARTITION,
    }
    assert producer.state() == "Empty"
    for wanted in ([0, 1], [0, 1], [1, 2]):
        codes = producer.add_partitions_to_txn({topic: wanted}, version)
        assert codes == {(topic.name, index): Code.NONE for index in wanted}
    assert producer.partitions() == {(topic.name, index) for index in range(3)}
    producer.commit()
    assert [marker_type(batch) for batch in client.read_batches(topic, 2)] == [COMMIT]


@pytest.mark.parametrize("version", codec.versions("AddPartitionsToTxn", since=4))
def test_a_broker_may_ask_about_several_transactions_and_only_verify(broker, client, version):
    topic = client.create_topic(partitions=2)
    adding, verifying, fenced = (Producer(broker, 1).init() for _ in range(3))
    verifying.add(topic, 0)
    fenced.successor().init()
    both = {"topics": [{"name": topic.name, "partitions": [0, 1]}]}
    reply = client.call(
        "AddPartitionsToTxn",
        version,
        transactions=[
            each.identity() | both | {"verify_only": each is not adding}
            for each in (adding, verifying, fenced)
        ],
    )
    codes = {
        result.transactional_id: [code for _, code in sorted(found.items())]
        for result in succeeded(reply).results_by_transaction
        for found in [partition_codes(result.topic_results)]
    }
    assert codes == {
        adding.name: [Code.NONE, Code.NONE],
        verifying.name: [Code.NONE, Code.TRANSACTION_ABORTABLE],
        fenced.name: [Code.PRODUCER_FENCED, Code.PRODUCER_FENCED],
    }
    assert verifying.partitions() == {(topic.name, 0)}


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"transactional_id": ""}, Code.INVALID_REQUEST),
        ({"transactional_id": "unheard-of"}, Code.INVALID_PRODUCER_ID_MAPPING),
        ({"producer_id": 1 << 40}, Code.INVALID_PRODUCER_ID_MAPPING),
        ({"producer_epoch": 1}, Code.PRODUCER_FENCED),
    ],
    ids=str,
)
def test_a_stranger_can_neither_add_to_a_transaction_nor_end_it(broker, topic, fields, code):
    producer = Producer(broker, 1).init()
    producer.add(topic)
    assert producer.add_partitions_to_txn({topic: [0]}, **fields) == {(topic.name, 0): code}
    assert producer.add_offsets_to_txn("group", **fields) == code
    for version in (4, 5):
        reply = producer.end_txn(False, version, **fields)
        assert (reply.error_code, reply.producer_id, reply.producer_epoch) == (code, -1, -1)
    assert (producer.state(), producer.partitions()) == ("Ongoing", {(topic.name, 0)})


# Produce


def test_a_write_to_a_partition_that_was_not_added_is_refused_up_to_version_11(
    broker, client, topic
):
    producer = Producer(broker).init()
    batch = producer.batch(topic, [b"value"])
    for version in range(3, 12):
        result = producer.produce(topic, batch, version=version)
        code = Code.TRANSACTION_ABORTABLE if version == 11 else Code.INVALID_TXN_STATE
        assert (result.error_code, result.base_offset) == (code, -1), version
    assert (client.end_offset(topic), producer.state()) == (0, "Empty")


def test_every_version_of_produce_writes_in_a_transaction(broker, topic):
    versions = codec.versions("Produce")
    for version in versions:
        producer = Producer(broker, 1 if version < 12 else 2).init()
        if producer.protocol == 1:
            producer.add(topic)
        succeeded(producer.produce(topic, producer.batch(topic, [b"%d" % version]), 0, version))
        assert producer.partitions() == {(topic.name, 0)}
        producer.commit()
    assert committed_values(broker, topic) == [b"%d" % version for version in versions]


@either_protocol
def test_one_request_has_an_answer_for_each_partition(broker, client, protocol):
    topic = client.create_topic(partitions=3)
    producer = Producer(broker, protocol).init()
    producer.send(topic, [b"before"], 0)
    if protocol == 1:
        producer.add(topic, 1)
    data = [{"index": n, "records": producer.batch(topic, [b"value"], n)} for n in range(4)]
    (result,) = client.call(
        "Produce",
        producer.version("Produce"),
        transactional_id=producer.name,
        acks=-1,
        timeout_ms=30_000,
        topic_data=[{"name": topic.name, "topic_id": topic.id, "partition_data": data}],
    ).responses
    assert {each.index: each.error_code for each in result.partition_responses} == {
        0: Code.NONE,
        1: Code.NONE,
        2: Code.TRANSACTION_ABORTABLE if protocol == 1 else Code.NONE,
        3: Code.UNKNOWN_TOPIC_OR_PARTITION,
    }


def test_writes_behind_one_that_awaits_the_coordinator_keep_their_order(broker, client, topic):
    producer = Producer(broker).init()
    requests = []
    for sequence in range(5):
        data = [{"records": producer.batch(topic, [b"%d" % sequence], base_sequence=sequence)}]
        body = {"transactional_id": producer.name, "acks": -1, "timeout_ms": 30_000}
        body["topic_data"] = [{"topic_id": topic.id, "partition_data": data}]
        requests.append(client.encode("Produce", None, body))
    client.send_all(*requests)
    results = [client.receive().responses[0].partition_responses[0] for _ in requests]
    assert [succeeded(result).base_offset for result in results] == list(range(5))


@either_protocol
def test_a_retry_is_given_the_first_offset_and_is_not_written_again(broker, topic, protocol):
    producer = Producer(broker, protocol).init()
    sent = []
    for number in range(5):
        sent.append(producer.batch(topic, [b"%d" % number]))
        producer.send(topic, [b"%d" % number])
    offsets = [succeeded(producer.produce(topic, batch)).base_offset for batch in sent]
    producer.commit()
    assert offsets == list(range(5))
    assert committed_values(broker, topic) == [b"%d" % number for number in range(5)]


@pytest.mark.parametrize(
    ("protocol", "code"), [(1, Code.TRANSACTION_ABORTABLE), (2, Code.INVALID_PRODUCER_EPOCH)]
)
def test_a_write_that_arrives_after_the_marker_cannot_leave_a_transaction_hanging(
    broker, client, topic, protocol, code
):
    producer = Producer(broker, protocol).init()
    producer.send(topic, [b"in time"])
    late = producer.batch(topic, [b"late"])
    producer.abort()
    assert producer.produce(topic, late).error_code == code
    assert last_stable_offset(client, topic) == client.end_offset(topic) == 2


def test_under_protocol_2_a_late_write_cannot_join_the_next_transaction(broker, topic):
    producer = Producer(broker).init()
    late = producer.batch(topic, [b"late"])
    producer.abort()
    producer.send(topic, [b"next"])
    assert producer.produce(topic, late).error_code == Code.INVALID_PRODUCER_EPOCH
    producer.commit()
    assert committed_values(broker, topic) == [b"next"]


@pytest.mark.parametrize(
    ("protocol", "code"), [(1, Code.NONE), (2, Code.OUT_OF_ORDER_SEQUENCE_NUMBER)]
)
def test_only_protocol_2_must_begin_a_new_partition_at_sequence_0(broker, topic, protocol, code):
    producer = Producer(broker, protocol).init()
    if protocol == 1:
        producer.add(topic)
    batch = producer.batch(topic, [b"value"], base_sequence=5)
    assert producer.produce(topic, batch).error_code == code


@either_protocol
def test_an_open_transaction_takes_only_its_own_next_batch(broker, client, topic, protocol):
    producer = Producer(broker, protocol).init()
    producer.send(topic, [b"first"])

    def answer(**options):
        return producer.produce(topic, producer.batch(topic, [b"odd"], **options)).error_code

    assert answer(flags=0) == Code.INVALID_TXN_STATE
    assert answer(flags=batches.TRANSACTIONAL | batches.CONTROL) == Code.INVALID_RECORD
    assert answer(base_sequence=2) == Code.OUT_OF_ORDER_SEQUENCE_NUMBER
    assert answer(producer_epoch=1, base_sequence=0) == Code.INVALID_PRODUCER_EPOCH
    assert answer(producer_id=1 << 40, base_sequence=0) == Code.INVALID_PRODUCER_ID_MAPPING
    assert client.end_offset(topic) == 1


@pytest.mark.settings({"transaction.partition.verification.enable": "false"})
def test_without_verification_protocol_1_is_believed_and_protocol_2_still_adds(broker, topic):
    believed, added = Producer(broker, 1).init(), Producer(broker, 2).init()
    for producer in (believed, added):
        succeeded(producer.produce(topic, producer.batch(topic, [b"value"])))
    assert (believed.state(), added.state()) == ("Empty", "Ongoing")


def test_clients_cannot_write_to_the_coordinator_s_log(broker, client):
    Producer(broker).init()
    result = client.produce(client.find_topic(STATE_TOPIC), batches.build([b"value"]))
    assert result.error_code == Code.INVALID_TOPIC_EXCEPTION
    assert client.metadata(STATE_TOPIC).is_internal


# EndTxn

REFUSED, FENCED = Code.INVALID_TXN_STATE, Code.PRODUCER_FENCED

# By protocol, state and how far the request's epoch is behind: the answers to a commit and to an
# abort. Each is an error, or the state that follows with how far the epoch moves.
END_TXN = {
    (1, "Empty", 0): (REFUSED, REFUSED),
    (1, "Ongoing", 0): (("CompleteCommit", 0), ("CompleteAbort", 0)),
    (1, "CompleteCommit", 0): (("CompleteCommit", 0), REFUSED),
    (1, "CompleteAbort", 0): (REFUSED, ("CompleteAbort", 0)),
    (1, "Ongoing", 1): (FENCED, FENCED),
    (1, "CompleteCommit", 1): (FENCED, FENCED),
    (2, "Empty", 0): (REFUSED, ("CompleteAbort", 1)),
    (2, "Ongoing", 0): (("CompleteCommit", 1), ("CompleteAbort", 1)),
    (2, "CompleteCommit", 0): (REFUSED, ("CompleteAbort", 1)),
    (2, "CompleteAbort", 0): (REFUSED, ("CompleteAbort", 1)),
    (2, "Empty", 1): (FENCED, FENCED),
    (2, "Ongoing", 1): (FENCED, FENCED),
    (2, "CompleteCommit", 1): (("CompleteCommit", 0), REFUSED),
    (2, "CompleteAbort", 1): (REFUSED, ("CompleteAbort", 0)),
    (2, "CompleteCommit", 2): (FENCED, FENCED),
    (2, "CompleteAbort", 2): (FENCED, FENCED),
}


@pytest.mark.parametrize(("protocol", "state", "behind"), END_TXN)
def test_end_txn_in_each_state(broker, topic, protocol, state, behind):
    for committed, expected in zip((True, False), END_TXN[protocol, state, behind], strict=True):
        producer = producer_in(state, broker, topic, protocol)
        reply = producer.end_txn(committed, producer_epoch=producer.epoch - behind)
        if isinstance(expected, Code):
            assert (reply.error_code, standing(producer)) == (expected, (state, producer.epoch))
            continue
        succeeded(reply)
        producer.wait_for_markers()
        assert standing(producer) == (expected[0], producer.epoch + expected[1])
        if protocol == 2:
            assert (reply.producer_id, reply.producer_epoch) == (producer.id, standing(producer)[1])


@pytest.mark.parametrize("version", codec.versions("EndTxn"))
def test_a_repeated_commit_succeeds_and_writes_no_second_marker(broker, client, topic, version):
    producer = Producer(broker, 1 if version < 5 else 2).init()
    producer.send(topic, [b"value"])
    first = succeeded(producer.end_txn(True, version))
    producer.wait_for_markers()
    assert producer.end_txn(True, version) == first
    assert [marker_type(batch) for batch in client.read_batches(topic)] == [None, COMMIT]


@pytest.mark.parametrize("committed", [True, False])
def test_under_protocol_2_a_late_end_txn_cannot_end_the_next_transaction(broker, topic, committed):
    """KAFKA-17754."""
    producer = Producer(broker).init()
    producer.send(topic, [b"first"])
    late = producer.copy()
    producer.end(committed)
    succeeded(late.end_txn(committed))
    producer.send(topic, [b"second"])
    assert late.end_txn(committed).error_code == Code.PRODUCER_FENCED
    producer.send(topic, [b"third"])
    producer.end(not committed)
    assert late.end_txn(committed).error_code == Code.PRODUCER_FENCED
    assert committed_values(broker, topic) == ([b"first"] if committed else [b"second", b"third"])


@either_protocol
def test_another_process_commits_with_a_saved_id_and_epoch(broker, topic, protocol):
    """As Flink does on recovery, perhaps more than once."""
    first = Producer(broker, protocol).init()
    first.send(topic, [b"value"])
    saved = first.copy()
    broker.close_clients()
    for _ in range(2):
        saved.copy().commit()
    assert committed_values(broker, topic) == [b"value"]
