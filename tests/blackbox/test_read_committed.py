"""What a read_committed consumer is shown of transactions, on one broker."""

import pytest

from harness import batches
from harness.batches import Record
from harness.client import MAX_TIMESTAMP, TOPIC, fetch_topic, fetched_partitions, succeeded
from harness.codec import versions
from harness.modern_groups import (
    ACCEPT,
    GAP,
    GROUP_SETTINGS,
    ShareGroup,
    deliveries,
    share_results,
)
from harness.transactions import (
    ABORT,
    COMMIT,
    READ_COMMITTED,
    Producer,
    committed_values,
    fetch_committed,
    last_stable_offset,
    marker_type,
    read_committed,
    visible_records,
)
from harness.wait import now_ms, wait_for_value, wait_until

pytestmark = pytest.mark.settings(GROUP_SETTINGS)

HOUR_MS = 3_600_000
PARKED_S = 0.2  # Long enough for a fetch that does not wait to have been answered.
PADDING = b"." * 600
ONE_BATCH_A_SEGMENT = {"internal.segment.bytes": 1000}
EAGER = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": 0} | ONE_BATCH_A_SEGMENT


def listed(result):
    return [(each.producer_id, each.first_offset) for each in result.aborted_transactions]


def names(records):
    return " ".join(record.value.rstrip(b".").decode() for record in records)


def big(name, key=None):
    """A batch that shares its segment with markers alone."""
    return [Record(name + PADDING, key)]


def interleave(node, topic):
    """Returns the two producers. The first's transaction at offset 9 is left open.

    offset    0  1  2      3  4       5      6      7  8       9  10
    producer  1  2  2      2  2       none   1      1  1       1  none
              a  b  ABORT  c  COMMIT  plain  ABORT  d  COMMIT  e  later
    """
    first, second = Producer(node, 1).init(), Producer(node, 2).init()
    first.send(topic, big(b"a"))
    second.send(topic, big(b"b"))
    second.abort()
    second.send(topic, big(b"c"))
    second.commit()
    node.client().append(topic, big(b"plain"))
    first.abort()
    first.send(topic, big(b"d"))
    first.commit()
    first.send(topic, big(b"e"))
    node.client().append(topic, big(b"later"))
    return first, second


def assert_interleaved(client, topic):
    wait_for_value(lambda: fetch_committed(client, topic).last_stable_offset, 9)
    for max_bytes in (1, 1 << 20):
        for offset, expected in ((0, "c plain d"), (1, "c plain d"), (4, "plain d"), (6, "d")):
            found = read_committed(client, topic, offset=offset, partition_max_bytes=max_bytes)
            assert names(found) == expected


def test_aborted_transactions_are_listed_by_first_offset_at_every_version(broker, client, topic):
    first, second = interleave(broker, topic)
    for version in versions("Fetch"):
        result = fetch_committed(client, topic, version=version)
        assert (result.last_stable_offset, result.high_watermark) == (9, 11)
        if not broker.is_klamm:  # Kafka lists them in their markers' order.
            result.aborted_transactions.reverse()
        assert listed(result) == [(first.id, 0), (second.id, 1)]
        assert result.batches[-1].last_offset == 8
        assert names(visible_records(result)) == "c plain d"
    assert listed(fetch_committed(client, topic, 3)) == [(first.id, 0)]
    assert listed(fetch_committed(client, topic, 7)) == []
    for offset in (9, 10, 11):
        result = succeeded(fetch_committed(client, topic, offset))
        assert (result.batches, listed(result), result.last_stable_offset) == ([], [], 9)


def test_read_uncommitted_gets_every_record_and_no_list(broker, client, topic):
    interleave(broker, topic)
    result = client.fetch(topic)
    assert (result.aborted_transactions, result.last_stable_offset) == (None, 9)
    data = [batch for batch in result.batches if marker_type(batch) is None]
    assert names(batches.records_of(data)) == "a b c plain d e later"


def test_no_lookup_by_time_reaches_the_last_stable_offset(broker, client, topic):
    first_ms = now_ms() - HOUR_MS
    client.append(topic, [Record(b"plain", timestamp=first_ms)])
    producer = Producer(broker).init()
    producer.send(topic, [Record(b"open", timestamp=first_ms + 10)])
    assert last_stable_offset(client, topic) == 1
    for time, expected in ((first_ms, 0), (first_ms + 1, -1)):
        assert client.list_offsets(topic, time, isolation_level=READ_COMMITTED).offset == expected
    assert client.list_offsets(topic, first_ms + 1).offset == 1
    assert client.list_offsets(topic, MAX_TIMESTAMP, isolation_level=READ_COMMITTED).offset < 1
    producer.commit()
    assert client.list_offsets(topic, first_ms + 1, isolation_level=READ_COMMITTED).offset == 1


def test_a_parked_session_is_woken_by_the_marker_and_not_by_the_records(broker, client, topic):
    waiting = {"isolation_level": READ_COMMITTED, "max_wait_ms": 600_000, "min_bytes": 1}
    opened = client.call(
        "Fetch",
        session_epoch=0,
        isolation_level=READ_COMMITTED,
        topics=[fetch_topic(topic, {0: 0})],
    )
    client.send("Fetch", session_id=opened.session_id, session_epoch=1, **waiting)
    producer = Producer(broker).init()
    producer.send(topic, [b"a"])
    assert not client.has_reply(PARKED_S)
    producer.abort()
    (result,) = fetched_partitions(client.receive())
    assert (result.last_stable_offset, listed(result)) == (2, [(producer.id, 0)])


def test_deleted_records_leave_the_rest_of_their_transaction_hidden(broker, client):
    topic = client.create_topic(ONE_BATCH_A_SEGMENT | {"file.delete.delay.ms": 0})
    producer = Producer(broker).init()
    for name in (b"a", b"b", b"c"):
        producer.send(topic, big(name))
    succeeded(client.delete_records(topic, 2))
    wait_for_value(lambda: len(broker.segments(topic.name)), 1)
    assert last_stable_offset(client, topic) == 2
    producer.abort()
    client.append(topic, big(b"plain"))
    assert names(read_committed(client, topic)) == "plain"


@pytest.mark.full
def test_it_all_outlasts_restarts_a_move_and_the_loss_of_the_indexes(new_node):
    node = new_node()
    node.settings["log.dirs"] = ",".join(f"{node.log_dirs[0]}-{name}" for name in "ab")
    topic = node.start().client().create_topic(ONE_BATCH_A_SEGMENT)
    first, _ = interleave(node, topic)

    def check():
        client = node.client()
        client.wait_until_served(topic)
        assert_interleaved(client, topic)

    check()
    for how in ("kill", "stop"):
        node.restart(how)
        check()
    source = node.partition_dir(topic.name)
    (target,) = set(node.log_dirs) - {source.parent}
    dirs = [{"path": str(target), "topics": [{"name": topic.name, "partitions": [0]}]}]
    succeeded(node.client().call("AlterReplicaLogDirs", dirs=dirs).results[0].partitions[0])
    wait_until(lambda: (target / source.name).exists() and not source.exists(), "the move")
    check()
    node.stop()
    indexes = sorted((target / source.name).glob("*.txnindex"))
    assert [(int(path.stem), path.stat().st_size) for path in indexes] == [(1, 34), (5, 34)]
    if node.is_klamm:  # Kafka does not miss them, and shows the aborted records.
        for path in indexes:
            path.unlink()
    node.start()
    check()
    first.abort()
    assert names(read_committed(node.client(), topic)) == "c plain d later"


# Compaction


def shape(client, topic):
    """Each batch as its offset and its values, or the type of its marker."""
    return [
        (batch.base_offset, names(batch.records) if marker is None else marker)
        for batch in client.read_batches(topic)
        for marker in [marker_type(batch)]
        if batch.records
    ]


def test_compaction_stops_at_an_open_transaction_whose_abort_then_cancels_nothing(broker, client):
    topic = client.create_topic(EAGER)
    producer = Producer(broker).init()
    client.append(topic, big(b"old", b"k"))
    client.append(topic, big(b"kept", b"k"))
    producer.send(topic, big(b"aborted", b"k"))
    for name in (b"x1", b"x2", b"roll"):
        client.append(topic, big(name, name[:1]))
    rest = [(4, "x2"), (5, "roll")]
    wait_for_value(lambda: shape(client, topic), [(1, "kept"), (2, "aborted"), (3, "x1"), *rest])
    producer.abort()
    assert names(read_committed(client, topic)) in ("kept x1 x2 roll", "kept x2 roll")
    wait_for_value(lambda: shape(client, topic), [(1, "kept"), *rest, (6, ABORT)])
    assert names(read_committed(client, topic, partition_max_bytes=1)) == "kept x2 roll"


def test_a_marker_goes_only_after_its_records_and_its_horizon(broker, client):
    topic = client.create_topic(EAGER | {"delete.retention.ms": 0})
    producer = Producer(broker, 1).init()
    producer.send(topic, big(b"aborted", b"a"))
    producer.abort()
    producer.send(topic, big(b"replaced", b"k"))
    producer.commit()
    producer.send(topic, big(b"kept", b"k"))
    producer.commit()

    def after_another_pass():
        client.append(topic, big(b"filler", b"f"))
        assert names(read_committed(client, topic)).split(" filler")[0] in ("replaced kept", "kept")
        return [batch for batch in shape(client, topic) if batch[1] != "filler"]

    wait_for_value(after_another_pass, [(4, "kept"), (5, COMMIT)])
    assert listed(fetch_committed(client, topic)) == []


def test_a_marker_stays_until_its_horizon(broker, client):
    topic = client.create_topic(EAGER | {"cleanup.policy": "delete"})
    producer = Producer(broker).init()
    producer.send(topic, big(b"aborted", b"a"))
    producer.abort()
    producer.send(topic, big(b"kept", b"k"))
    producer.commit()
    client.append(topic, big(b"roll", b"r"))
    client.set_configs(TOPIC, topic.name, {"cleanup.policy": "compact"})
    wait_for_value(
        lambda: shape(client, topic), [(1, ABORT), (2, "kept"), (3, COMMIT), (4, "roll")]
    )
    assert names(read_committed(client, topic)) == "kept roll"


# Share groups


def share(broker, topic, isolation):
    group = ShareGroup(broker)
    group.configure({"share.auto.offset.reset": "earliest", "share.isolation.level": isolation})
    return group, group.session(topic)


def take(session, last_name):
    """Accepts records up to that one, as a client does. Kafka also hands out markers' offsets."""
    taken = []
    while not names(taken).endswith(last_name):
        reply = session.fetch_some()
        found = batches.read(share_results(reply)[0].records)
        data = batches.records_of([b for b in found if not b.attributes & batches.CONTROL])
        offsets = deliveries(reply)
        taken += [record for record in data if record.offset in offsets]
        is_data = {record.offset for record in data}
        acks = [(at, at, ACCEPT if at in is_data else GAP) for at in offsets]
        assert session.acknowledge(*acks) == 0
    return names(taken)


def test_a_share_group_gets_what_its_isolation_level_says(broker, topic):
    first, _ = interleave(broker, topic)
    _, uncommitted = share(broker, topic, "read_uncommitted")
    assert take(uncommitted, "later") == "a b c plain d e later"
    _, committed = share(broker, topic, "read_committed")
    assert take(committed, " d") == "c plain d"
    assert deliveries(committed.fetch()).keys() <= {8}
    first.abort()
    assert take(committed, "later") == "later"


@pytest.mark.klamm_only("Kafka hands out markers' offsets, for the client to report as gaps")
def test_a_share_group_steps_over_markers_and_aborted_records_by_itself(broker, client, topic):
    group, session = share(broker, topic, "read_committed")
    producer = Producer(broker).init()
    producer.send(topic, [b"aborted"] * 3000)  # More than may be in flight.
    producer.abort()
    assert deliveries(session.fetch()) == {}
    wait_for_value(lambda: (session.fetch(), group.progress(topic))[1], (3001, 0))
    session.send_fetch(max_wait_ms=600_000)
    producer.send(topic, [b"kept"])
    assert not session.client.has_reply(PARKED_S)
    producer.commit()
    assert deliveries(session.receive()) == {3001: 1}
    assert session.acknowledge((3001, 3001, ACCEPT)) == 0
    group.wait_for_lag(topic, 0)
    assert committed_values(broker, topic) == [b"kept"]
