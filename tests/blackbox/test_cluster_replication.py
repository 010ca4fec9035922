"""What is acknowledged, what is shown, and what each replica holds as followers lag and leaders go.

Sessions and the lag limit are long here, so a paused follower stays in sync until it is resumed.
"""

import re
import uuid

import pytest

from harness import batches
from harness.batches import Record, build
from harness.client import (
    LATEST,
    TOPIC,
    Topic,
    fetch_topic,
    fetched_partitions,
    produce_body,
    produced_partition,
    succeeded,
)
from harness.errors import Code
from harness.groups import Group
from harness.wait import now_ms, wait_for_value, wait_until

HOUR_MS = 3_600_000
PATIENT = {"broker.session.timeout.ms": 60_000, "replica.lag.time.max.ms": 60_000}
MIN_TWO = {"min.insync.replicas": 2}


@pytest.fixture(scope="module")
def shared_layout():
    return {"brokers": 3, "controllers": 1, "settings": PATIENT}


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster


def stored(node, topic):
    """The batches in a replica's files."""
    try:
        return batches.read(b"".join(path.read_bytes() for path in node.segments(topic.name)))
    except FileNotFoundError:  # It is being cut.
        return stored(node, topic)


def stored_values(node, topic):
    return [record.value for record in batches.records_of(stored(node, topic))]


def wait_until_stored(node, topic, values):
    wait_for_value(lambda: stored_values(node, topic), values)


def write_unreplicated(client, topic, value):
    succeeded(client.produce(topic, build([value]), acks=1))


def start_writing(node, topic, value, timeout_ms=60_000):
    """An acks=all Produce that the leader has appended. Returns the client that waits."""
    client = node.client()
    client.send("Produce", **produce_body(topic, build([value])) | {"timeout_ms": timeout_ms})
    wait_until(lambda: value in stored_values(node, topic), "the leader to append")
    return client


def test_an_acknowledged_batch_is_on_every_replica_as_the_leader_stamped_it(cluster):
    topic = cluster.create_topic(assignment=[[1, 2, 3]])
    client = cluster[1].client()
    for encoding in batches.ENCODINGS:
        client.append(topic, [encoding.encode() * 10_000] * 3, encoding=encoding)
        assert stored(cluster[2], topic) == stored(cluster[3], topic) == stored(cluster[1], topic)
    assert len(stored(cluster[2], topic)) == len(batches.ENCODINGS)


def test_a_write_is_neither_acknowledged_nor_shown_until_every_in_sync_replica_has_it(cluster):
    topic = cluster.create_topic(MIN_TWO, assignment=[[1, 2, 3]])
    client = cluster[1].client()
    cluster[3].pause()
    write_unreplicated(client, topic, b"a")
    impatient = start_writing(cluster[1], topic, b"b", timeout_ms=100)
    patient = start_writing(cluster[1], topic, b"c")
    wait_until_stored(cluster[2], topic, [b"a", b"b", b"c"])

    assert produced_partition(impatient.receive()).error_code == Code.REQUEST_TIMED_OUT
    assert not patient.has_reply()
    hidden = succeeded(client.fetch(topic))
    assert (hidden.high_watermark, hidden.batches, client.end_offset(topic)) == (0, [], 0)

    cluster[3].resume()
    assert succeeded(produced_partition(patient.receive())).base_offset == 2
    assert client.read_values(topic) == [b"a", b"b", b"c"]


def test_below_the_minimum_acks_all_is_refused_and_the_high_watermark_stands_still(cluster):
    topic = cluster.create_topic(MIN_TWO, assignment=[[1, 2]])
    client = cluster[1].client()
    client.append(topic, [b"a"])
    cluster[2].stop()
    cluster.wait_for_isr(topic, [1])

    refused = client.produce(topic, build([b"refused"]))
    assert (refused.error_code, refused.base_offset) == (Code.NOT_ENOUGH_REPLICAS, -1)
    write_unreplicated(client, topic, b"b")
    assert client.read_values(topic) == [b"a"]

    cluster.start()
    wait_for_value(lambda: client.read_values(topic), [b"a", b"b"])


@pytest.mark.klamm_only("Kafka says that they are out of order")
def test_batches_behind_one_that_was_turned_away_get_the_same_answer(cluster):
    topic = cluster.create_topic(MIN_TWO, assignment=[[1, 2]])
    client = cluster[1].client()
    producer = {"producer_id": client.new_producer_id(), "producer_epoch": 0}

    def write(sequence):
        batch = build([b"%d" % sequence], base_sequence=sequence, **producer)
        return client.produce(topic, batch).error_code

    assert write(0) == Code.NONE
    cluster[2].stop()
    cluster.wait_for_isr(topic, [1])
    assert write(1) == Code.NOT_ENOUGH_REPLICAS
    cluster.set_configs(TOPIC, topic.name, {"min.insync.replicas": 1})
    codes = [write(sequence) for sequence in range(2, 7)]
    assert codes == [Code.NOT_ENOUGH_REPLICAS] * 4 + [Code.OUT_OF_ORDER_SEQUENCE_NUMBER]
    assert [write(1), write(3)] == [Code.NONE, Code.OUT_OF_ORDER_SEQUENCE_NUMBER]


def test_lowering_the_minimum_lets_the_high_watermark_move_again(cluster):
    topic = cluster.create_topic(MIN_TWO, assignment=[[1, 2]])
    client = cluster[1].client()
    cluster[2].stop()
    cluster.wait_for_isr(topic, [1])
    write_unreplicated(client, topic, b"a")
    cluster.set_configs(TOPIC, topic.name, {"min.insync.replicas": 1})
    client.append(topic, [b"b"])
    assert client.read_values(topic) == [b"a", b"b"]


@pytest.mark.klamm_only("Kafka notices no kill for a session, and then lets the write time out")
def test_a_waiting_write_fails_when_the_in_sync_set_falls_below_the_minimum(cluster):
    topic = cluster.create_topic(MIN_TWO, assignment=[[1, 2]])
    cluster[2].pause()
    writer = start_writing(cluster[1], topic, b"a")
    cluster[2].kill()
    result = produced_partition(writer.receive())
    assert (result.error_code, result.base_offset) == (Code.NOT_ENOUGH_REPLICAS_AFTER_APPEND, -1)


@pytest.mark.klamm_only("Kafka notices no kill for a session")
def test_a_waiting_write_succeeds_when_enough_replicas_remain(cluster):
    topic = cluster.create_topic(MIN_TWO, assignment=[[1, 2, 3]])
    cluster[3].pause()
    writer = start_writing(cluster[1], topic, b"a")
    cluster[3].kill()
    assert succeeded(produced_partition(writer.receive())).base_offset == 0


def test_a_deposed_leader_drops_what_it_alone_had_and_a_consumer_can_find_out(cluster):
    topic = cluster.create_topic(assignment=[[1, 2]])
    client = cluster[1].client()
    client.append(topic, [b"committed"])
    old_epoch = cluster.partition(topic).leader_epoch
    cluster[2].pause()
    # The first may reach the follower, in the reply to the fetch that it had already sent.
    succeeded(client.produce(topic, build([bytes(1_048_000)]), acks=1))
    for _ in range(3):
        write_unreplicated(client, topic, b"lost" * 1000)
    cluster[1].stop()
    cluster[2].resume()

    new = cluster.produce(topic, 5)
    values = cluster.consume_all(topic)
    assert [value for value in values if value != bytes(1_048_000)] == [b"committed", *new]
    cluster.start()
    cluster.wait_for_isr(topic, [1, 2])
    assert stored(cluster[1], topic) == stored(cluster[2], topic)

    client = cluster[2].client()
    old_end = len(values) - len(new)
    found = client.offset_for_leader_epoch(topic, old_epoch)
    assert (found.leader_epoch, found.end_offset) == (old_epoch, old_end)
    current = client.offset_for_leader_epoch(topic, cluster.partition(topic).leader_epoch)
    assert current.end_offset == len(values)
    diverging = client.fetch(topic, 5, last_fetched_epoch=old_epoch).diverging_epoch
    assert (diverging.epoch, diverging.end_offset) == (old_epoch, old_end)


@pytest.mark.klamm_only("Kafka does not stop a broker until the paused one has been fenced")
def test_a_follower_that_had_to_cut_its_log_learns_how_an_idle_partition_stands(cluster):
    topic = cluster.create_topic(assignment=[[1, 2]])
    cluster.produce(topic, 10)
    client = cluster[1].client()
    cluster[2].pause()
    succeeded(client.produce(topic, build([bytes(1_048_000)]), acks=1))
    write_unreplicated(client, topic, b"lost" * 1000)
    cluster[1].stop()
    cluster[2].resume()
    succeeded(cluster.leader_of(topic).client().delete_records(topic, 5))
    cluster.start()
    cluster.wait_for_isr(topic, [1, 2])
    assert succeeded(cluster[1].client().fetch(topic, 5)).log_start_offset == 5


def test_logs_that_diverged_over_several_epochs_are_made_equal(cluster):
    """Each broker leads while the other is down, so neither has the other's epochs (KIP-279)."""
    topic = cluster.create_topic({"unclean.leader.election.enable": "true"}, assignment=[[1, 2]])
    shared = cluster.produce(topic, 2)
    cluster[2].stop()
    written = {1: [], 2: []}
    for leader, successor in [(1, 2), (2, 1), (1, 2), (2, None)]:
        written[leader] += cluster.produce(topic, 3)
        if successor:
            cluster[leader].stop()
            cluster.start(cluster[successor])
            cluster.call("ElectLeaders", election_type=1, topic_partitions=only(topic))
    cluster.start()
    cluster.wait_for_isr(topic, [1, 2])
    assert stored_values(cluster[1], topic) == shared + written[2]
    assert stored(cluster[1], topic) == stored(cluster[2], topic)


def only(topic):
    return [{"topic": topic.name, "partitions": [0]}]


def test_the_fetch_of_a_follower_that_has_diverged_is_not_progress(cluster):
    topic = cluster.create_topic(assignment=[[3, 1, 2]])
    first_epoch = cluster.partition(topic).leader_epoch
    cluster.produce(topic, 1)
    cluster[3].stop()
    client = cluster.leader_of(topic).client()
    cluster[2].pause()
    write_unreplicated(client, topic, b"a")

    wanted = fetch_topic(
        topic,
        {0: 2},
        current_leader_epoch=cluster.partition(topic).leader_epoch,
        last_fetched_epoch=first_epoch,
    )
    follower = {"replica_id": 2, "replica_epoch": 1 << 40}
    (result,) = fetched_partitions(client.call("Fetch", replica_state=follower, topics=[wanted]))
    assert (result.diverging_epoch.end_offset, result.batches) == (1, [])
    assert client.end_offset(topic) == 1


def fetch_as(cluster, follower_id, leader, **body):
    """With the broker epoch of that follower's present run."""
    pattern = rf"broker {follower_id} at \S+ registers in epoch (\d+)"
    epochs = re.findall(pattern, cluster[101].log()) or [0]
    state = {"replica_id": follower_id, "replica_epoch": int(epochs[-1])}
    return leader.call("Fetch", replica_state=state, **body)


@pytest.mark.klamm_only("it reads a broker's epoch from the controller's log")
def test_a_late_fetch_from_a_followers_old_connection_stalls_nothing(cluster):
    topic = cluster.create_topic(assignment=[[1, 2, 3]])
    cluster[3].pause()
    writer = start_writing(cluster[1], topic, b"a")
    wait_until_stored(cluster[2], topic, [b"a"])
    cluster.produce(cluster.create_topic(assignment=[[1, 2]]))  # So it has fetched since.
    wanted = fetch_topic(topic, {0: 0}, current_leader_epoch=cluster.partition(topic).leader_epoch)
    (late,) = fetched_partitions(fetch_as(cluster, 2, cluster[1].client(), topics=[wanted]))
    assert len(late.batches) == 1
    cluster[3].resume()
    assert succeeded(produced_partition(writer.receive())).base_offset == 0


@pytest.mark.klamm_only("it reads a broker's epoch from the controller's log")
def test_a_followers_session_refuses_what_is_wrong_and_goes_on(cluster):
    topic = cluster.create_topic(assignment=[[1, 2], [2, 1], [1, 3], [3, 2]])
    epoch = cluster.partition(topic).leader_epoch
    client = cluster[1].client()
    wanted = [
        fetch_topic(topic, dict.fromkeys([0, 1, 2, 3, 4, -1], 0), current_leader_epoch=epoch),
        fetch_topic(Topic("", uuid.uuid4()), {0: 0}),
    ]
    opened = fetch_as(cluster, 2, client, session_epoch=0, topics=wanted)
    assert [result.error_code for result in fetched_partitions(opened)] == [
        Code.NONE,
        Code.NOT_LEADER_OR_FOLLOWER,
        Code.UNKNOWN_LEADER_EPOCH,
        Code.NOT_LEADER_OR_FOLLOWER,
        Code.UNKNOWN_TOPIC_OR_PARTITION,
        Code.UNKNOWN_TOPIC_OR_PARTITION,
        Code.UNKNOWN_TOPIC_ID,
    ]

    def go_on(follower_id, session_epoch, **body):
        session = {"session_id": opened.session_id, "session_epoch": session_epoch}
        return fetch_as(cluster, follower_id, client, **session, **body)

    assert go_on(3, 1).error_code == Code.FETCH_SESSION_ID_NOT_FOUND
    assert go_on(2, 2).error_code == Code.INVALID_FETCH_SESSION_EPOCH
    assert fetched_partitions(go_on(2, 1)) == []
    cluster.produce(topic)
    for session_epoch in (2, 3):  # It is sent again until the follower has moved on.
        (result,) = fetched_partitions(go_on(2, session_epoch))
        assert (result.partition_index, len(result.batches)) == (0, 1)
    forgotten = [{"topic_id": topic.id, "partitions": [0, 9]}]
    assert fetched_partitions(go_on(2, 4, forgotten_topics_data=forgotten)) == []


@pytest.mark.klamm_only("Kafka does not stop a broker until the paused one has been fenced")
def test_a_new_leader_gives_no_latest_offset_until_its_high_watermark_has_caught_up(cluster):
    topic = cluster.create_topic(assignment=[[1, 2, 3]])
    cluster[3].pause()
    for value in (b"a", b"b"):
        write_unreplicated(cluster[1].client(), topic, value)
    wait_until_stored(cluster[2], topic, [b"a", b"b"])
    cluster[1].stop()

    client = cluster[2].client()
    wait_for_value(lambda: client.list_offsets(topic, LATEST).error_code, Code.OFFSET_NOT_AVAILABLE)
    assert client.list_offsets(topic, LATEST, version=4).error_code == Code.LEADER_NOT_AVAILABLE
    assert client.list_offsets(topic, 0).error_code == Code.OFFSET_NOT_AVAILABLE
    assert client.start_offset(topic) == 0
    cluster[3].resume()
    wait_for_value(lambda: client.list_offsets(topic, LATEST).offset, 2)


def test_a_retry_after_a_failover_gets_the_original_offset(cluster):
    topic = cluster.create_topic(assignment=[[1, 2, 3]])
    sent = [
        build([b"%d" % number], producer_id=7, producer_epoch=0, base_sequence=number)
        for number in range(5)
    ]
    for batch in sent:
        succeeded(cluster[1].client().produce(topic, batch))
    cluster[1].stop()
    client = cluster.leader_of(topic).client()
    assert [succeeded(client.produce(topic, batch)).base_offset for batch in sent] == [*range(5)]
    assert client.end_offset(topic) == 5


def test_what_is_parked_on_a_leader_that_is_deposed_is_sent_to_its_successor(cluster):
    topic = cluster.create_topic(assignment=[[1, 2, 3]])
    cluster[1].stop()
    cluster.start()
    cluster.wait_for_isr(topic, [1, 2, 3])
    cluster.wait_for_leader(topic, cluster[2])
    epoch = cluster.partition(topic).leader_epoch
    cluster[3].pause()
    writer = start_writing(cluster[2], topic, b"a")
    reader = cluster[2].client()
    wanted = fetch_topic(topic, {0: 0}, current_leader_epoch=epoch)
    reader.send("Fetch", max_wait_ms=600_000, min_bytes=1, topics=[wanted])
    cluster.call("ElectLeaders", election_type=0, topic_partitions=only(topic))

    assert produced_partition(writer.receive()).error_code == Code.NOT_LEADER_OR_FOLLOWER
    (fetched,) = fetched_partitions(reader.receive())
    assert fetched.error_code == Code.FENCED_LEADER_EPOCH

    cluster.wait_for_leader(topic, cluster[1])
    reply = writer.call("Produce", **produce_body(topic, build([b"b"])))
    fetch_reply = reader.call("Fetch", topics=[wanted])
    for result, endpoints in [
        (produced_partition(reply), reply.node_endpoints),
        (*fetched_partitions(fetch_reply), fetch_reply.node_endpoints),
    ]:
        hint = result.current_leader
        assert (hint.leader_id, hint.leader_epoch) == (1, epoch + 1)
        assert [(e.node_id, f"{e.host}:{e.port}") for e in endpoints] == [(1, cluster[1].address)]


def test_delete_records_waits_for_the_followers_and_outlasts_the_leader(cluster):
    topic = cluster.create_topic(assignment=[[1, 2, 3]])
    values = cluster.produce(topic, 10)
    cluster[2].pause()
    client = cluster[1].client()
    wanted = [{"name": topic.name, "partitions": [{"partition_index": 0, "offset": 4}]}]
    reply = client.call("DeleteRecords", topics=wanted, timeout_ms=200)
    assert reply.topics[0].partitions[0].error_code == Code.REQUEST_TIMED_OUT

    cluster[2].resume()
    assert succeeded(client.delete_records(topic, 4)).low_watermark == 4
    cluster[1].stop()
    assert cluster.consume_all(topic) == values[4:]


@pytest.mark.klamm_only("Kafka answers at once, and the records return with that replica")
def test_delete_records_waits_for_a_replica_that_is_eligible_to_lead(cluster):
    topic = cluster.create_topic(MIN_TWO, assignment=[[1, 2]])
    cluster.produce(topic, 10)
    cluster[2].stop()
    cluster.wait_for_isr(topic, [1])
    wanted = [{"name": topic.name, "partitions": [{"partition_index": 0, "offset": 4}]}]
    reply = cluster[1].client().call("DeleteRecords", topics=wanted, timeout_ms=200)
    assert reply.topics[0].partitions[0].error_code == Code.REQUEST_TIMED_OUT


@pytest.mark.parametrize("start", [200, 250, 300], ids=["between batches", "within one", "at end"])
def test_a_follower_that_is_behind_the_leaders_start_begins_there(cluster, start):
    topic = cluster.create_topic(assignment=[[1, 2]])
    values = cluster.produce(topic, 100)
    cluster[2].stop()
    values += cluster.produce(topic, 200)
    succeeded(cluster[1].client().delete_records(topic, start))
    cluster.start()
    cluster.wait_for_isr(topic, [1, 2])
    values += cluster.produce(topic, 1)
    cluster[1].stop()
    assert cluster.consume_all(topic) == values[start:]


def test_a_follower_copies_a_compacted_log_with_its_gaps(cluster):
    eager = {"cleanup.policy": "compact", "segment.ms": HOUR_MS, "min.cleanable.dirty.ratio": 0}
    topic = cluster.create_topic(eager, assignment=[[1, 2]])
    cluster[2].stop()
    cluster.wait_for_isr(topic, [1])
    client = cluster[1].client()
    for hours_ago, key in [(9, b"a"), (9, b"b"), (9, b"a"), (7, b"b"), (7, b"b"), (1, b"c")]:
        client.append(topic, [Record(b"v", key, now_ms() - hours_ago * HOUR_MS)])
    wait_for_value(lambda: [record.offset for record in client.read_records(topic)], [2, 4, 5])
    expected = client.read_records(topic)
    cluster.start()
    cluster.wait_for_isr(topic, [1, 2])
    cluster[1].stop()
    assert cluster.leader_of(topic).client().read_records(topic) == expected


def test_a_follower_that_lags_leaves_the_in_sync_set_and_returns_once_level(new_cluster):
    settings = PATIENT | {"replica.lag.time.max.ms": 2000}
    cluster = new_cluster(controllers=1, brokers=2, settings=settings).start()
    busy, idle = (cluster.create_topic(assignment=[[1, 2]]) for _ in range(2))
    cluster.produce(idle)
    cluster[2].pause()
    values = cluster.produce(busy, 300)
    assert (cluster.isr_of(busy), cluster.isr_of(idle)) == ({1}, {1, 2})
    with cluster.load(busy) as load:
        cluster[2].resume()
        cluster.wait_for_isr(busy, [1, 2])
    wait_until_stored(cluster[2], busy, values + load.acknowledged[0])


@pytest.mark.klamm_only("a follower of Kafka's waits out the fetch that it has sent")
@pytest.mark.parametrize("fetchers", [1, 3])
def test_nothing_waits_for_a_followers_long_fetch_to_end(new_cluster, fetchers):
    settings = {"replica.fetch.wait.max.ms": HOUR_MS, "num.replica.fetchers": fetchers}
    cluster = new_cluster(controllers=1, brokers=3, settings=PATIENT | settings).start()
    assignment = [[1, 2, 3], [2, 3, 1]] * 3
    for _ in range(2):
        topic = cluster.create_topic(MIN_TWO, assignment=assignment)
        with cluster.load(topic) as load:
            load.wait_for_progress()
    cluster[1].kill()
    for partition in range(len(assignment)):
        cluster.produce(topic, partition=partition)
    succeeded(cluster[2].client().delete_records(topic, 1))
    cluster.start()
    cluster.wait_until_in_sync()


def test_a_coordinator_commits_no_offset_with_too_few_replicas(new_cluster):
    settings = MIN_TWO | {"offsets.commit.timeout.ms": 1000}
    cluster = new_cluster(controllers=1, brokers=2, settings=settings).start()
    topic = cluster.create_topic(replicas=2)
    coordinator = cluster.coordinator_of("group")
    group = Group(coordinator, "group")
    wait_for_value(lambda: group.commit(topic, 1), Code.NONE)
    (other,) = (node for node in cluster.brokers if node is not coordinator)
    other.stop()
    cluster.wait_for_brokers([coordinator])
    assert group.commit(topic, 2) == Code.COORDINATOR_NOT_AVAILABLE
    cluster.start()
    wait_for_value(lambda: group.commit(topic, 3), Code.NONE)
    assert group.offsets() == {(topic.name, 0): 3}


@pytest.mark.klamm_only("Kafka does not stop a broker until the paused one has been fenced")
def test_a_new_coordinator_shows_no_offset_that_is_not_yet_committed(new_cluster):
    settings = PATIENT | {"offsets.topic.num.partitions": 1, "offsets.commit.timeout.ms": 500}
    cluster = new_cluster(controllers=1, brokers=3, settings=settings).start()
    topic = cluster.create_topic()
    group = Group(cluster.coordinator_of("group"), "group")
    offsets = Topic("__consumer_offsets", uuid.UUID(int=0))
    first, second, third = cluster.replicas_of(offsets)
    wait_for_value(lambda: group.commit(topic, 1), Code.NONE)
    third.pause()
    assert group.commit(topic, 2) != Code.NONE
    wait_for_value(lambda: stored(second, offsets), stored(first, offsets))
    first.stop()
    cluster.wait_for_leader(offsets, second)

    group = Group(second, "group", waits=False)

    def fetched():
        reply = group.offset_fetch(None, version=9)
        if reply.error_code in (Code.NOT_COORDINATOR, Code.COORDINATOR_LOAD_IN_PROGRESS):
            return None
        return {"offsets": [each.committed_offset for t in reply.topics for each in t.partitions]}

    assert 2 not in wait_until(fetched, "the new coordinator to load")["offsets"]
    third.resume()
    wait_for_value(fetched, {"offsets": [2]})


def test_with_flush_messages_a_follower_syncs_before_the_write_is_acknowledged(new_cluster):
    cluster = new_cluster(controllers=1, brokers=2, settings=PATIENT)
    cluster.start(cluster[101], cluster[1])
    trace = cluster.folder / "trace"
    # -D leaves the broker as our own child. LeakSanitizer cannot run under a tracer.
    strace = ["strace", "-D", "-f", "-y", "-qq", "--seccomp-bpf", "-o", str(trace), "-e"]
    strace += ["trace=fsync,fdatasync", "-e", "inject=fsync,fdatasync:delay_enter=20ms"]
    cluster[2].start(wrapper=strace, env={"ASAN_OPTIONS": "detect_leaks=0"})
    cluster.wait_for_brokers([1, 2])
    topic = cluster.create_topic({"flush.messages": 1}, assignment=[[1, 2]])
    for count in range(1, 6):
        cluster[1].client().append(topic, [b"x"])
        assert trace.read_text().count(f"{topic.name}-0/{0:020}.log>") == count


def test_the_last_to_leave_is_elected_before_a_leader_that_may_have_lost_writes(cluster):
    """The last replica standing loses its unsynced writes, as with the power (KIP-966)."""
    topic = cluster.create_topic(MIN_TWO, assignment=[[1, 2, 3]])
    values = cluster.produce(topic, 10)
    cluster[2].stop()
    values += cluster.produce(topic, 10)
    cluster[3].stop()
    cluster.wait_for_isr(topic, [1])
    cluster[1].kill()
    (segment,) = cluster[1].segments(topic.name)
    segment.write_bytes(b"")

    cluster.start(cluster[1], cluster[2])
    cluster.wait_for_leader(topic, None)
    cluster.start(cluster[3])
    cluster.wait_for_isr(topic, [1, 2, 3])
    assert cluster.consume_all(topic) == values == stored_values(cluster[1], topic)
