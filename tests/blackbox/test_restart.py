"""What was acknowledged survives a restart, whether by SIGTERM or by kill -9.

Each story is a generator: it prepares, yields while the node restarts, and then checks. All the
stories share one restart of each kind.
"""

import contextlib

import pytest

from harness import batches
from harness.batches import Record, build
from harness.client import BROKER, MAX_TIMESTAMP, TIMEOUT_MS, TOPIC, succeeded
from harness.errors import Code
from harness.groups import Group
from harness.node import NODE_ID, QUICK_SETTINGS, Node
from harness.wait import now_ms, wait_for_value

HOUR_MS = 3_600_000
STORIES = []


def story(function):
    STORIES.append(function)
    return function


@pytest.fixture(scope="module", params=["stop", "kill"])
def restarted(request, program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("restart")
    settings = QUICK_SETTINGS | {"log.dirs": f"{folder / 'one'},{folder / 'two'}"}
    # Metadata then comes back from a snapshot and from the records after it.
    settings["metadata.log.max.record.bytes.between.snapshots"] = 2000
    if not program.is_klamm:
        settings["log.flush.start.offset.checkpoint.interval.ms"] = 200
    with Node(program, folder, settings) as node:
        node.start()
        paused = {function: function(node) for function in STORIES}
        for function, generator in paused.items():
            try:
                next(generator)
            except Exception as error:  # It fails its own test, and no other.
                paused[function] = error
        node.restart(request.param)
        yield node, paused


def reconnect(node, *topics):
    client = node.client()
    for topic in topics:
        client.wait_until_served(topic)
    return client


@story
def records_keep_their_bytes_and_offsets_and_can_be_found_by_time(node):
    client = node.client()
    topic = client.create_topic({"segment.bytes": 1 << 20, "index.interval.bytes": 100})
    first_ms = now_ms() - HOUR_MS
    for n in range(60):
        records = [Record(bytes([n]) * 100_000, timestamp=first_ms + 2 * n + i) for i in (0, 1)]
        client.append(topic, records, encoding=batches.ENCODINGS[n % len(batches.ENCODINGS)])
    before = [batch.data for batch in client.read_batches(topic)]
    yield
    client = reconnect(node, topic)
    assert [batch.data for batch in client.read_batches(topic)] == before
    for offset in range(0, 120, 7):
        assert client.list_offsets(topic, first_ms + offset).offset == offset
    assert client.list_offsets(topic, MAX_TIMESTAMP).offset == 119
    assert client.append(topic, [b"next"]) == 120


@story
def the_cluster_and_its_topics_keep_their_ids_and_sizes(node):
    client = node.client()
    cluster_id, topic = client.call("Metadata").cluster_id, client.create_topic()
    grown = [{"name": topic.name, "count": 3, "assignments": None}]
    succeeded(client.call("CreatePartitions", topics=grown, timeout_ms=TIMEOUT_MS).results[0])
    yield
    client = node.client()
    assert client.call("Metadata").cluster_id == cluster_id
    assert client.find_topic(topic.name) == topic
    assert [client.append(topic, [b"x"], partition) for partition in range(3)] == [0, 0, 0]


@story
def partitions_are_spread_over_the_log_dirs_and_stay_where_they_are(node):
    client = node.client()
    topic = client.create_topic(partitions=8)

    def homes():
        wanted = [{"topic": topic.name, "partitions": list(range(8))}]
        return {
            partition.partition_index: result.log_dir
            for result in client.call("DescribeLogDirs", topics=wanted).results
            for entry in result.topics
            for partition in entry.partitions
        }

    for partition in range(8):
        client.append(topic, [b"%d" % partition], partition)
    before = homes()
    assert before == {p: str(node.partition_dir(topic.name, p).parent) for p in range(8)}
    assert set(before.values()) == {str(log_dir) for log_dir in node.log_dirs}
    yield
    client = node.client()
    client.wait_until_served(topic, partitions=8)
    assert homes() == before
    assert [client.read_values(topic, p) for p in range(8)] == [[b"%d" % p] for p in range(8)]


@story
def topic_and_broker_settings_stay_in_force(node):
    client = node.client()
    topic = client.create_topic({"retention.ms": HOUR_MS, "segment.ms": HOUR_MS})
    client.set_configs(TOPIC, topic.name, {"max.message.bytes": 500, "segment.ms": None})
    client.set_configs(BROKER, "", {"log.retention.bytes": 1 << 40})
    client.set_configs(BROKER, str(NODE_ID), {"log.index.size.max.bytes": 1 << 20})
    before = client.configs(TOPIC, topic.name)
    yield
    client = reconnect(node, topic)
    assert client.configs(TOPIC, topic.name) == before
    assert client.produce(topic, build([bytes(500)])).error_code == Code.MESSAGE_TOO_LARGE


@story
def a_deleted_topic_stays_deleted_and_its_successor_stays_apart(node):
    client = node.client()
    gone, replaced = client.create_topic(), client.create_topic()
    for topic in (gone, replaced):
        client.append(topic, [b"old", b"old"])
        client.delete_topic(topic)
    successor = client.create_topic(name=replaced.name)
    client.append(successor, [b"new"])
    yield
    client = reconnect(node, successor)
    assert client.metadata(gone.name).error_code == Code.UNKNOWN_TOPIC_OR_PARTITION
    assert client.read_values(successor) == [b"new"]
    assert client.end_offset(client.create_topic(name=gone.name)) == 0


@story
def the_log_start_holds_and_an_emptied_log_keeps_its_end(node):
    client = node.client()
    trimmed, expired = client.create_topic(), client.create_topic({"retention.ms": HOUR_MS})
    client.append(trimmed, [b"a", b"b", b"c"])
    succeeded(client.delete_records(trimmed, 2))
    client.append(expired, [Record(b"old", timestamp=now_ms() - 2 * HOUR_MS)] * 3)
    wait_for_value(lambda: client.start_offset(expired), 3)
    if not node.is_klamm:  # Kafka writes log starts down only now and then.
        checkpoint = node.partition_dir(trimmed.name).parent / "log-start-offset-checkpoint"
        wait_for_value(lambda: f"{trimmed.name} 0 2" in checkpoint.read_text(), True)
    yield
    client = reconnect(node, trimmed, expired)
    assert client.fetch(trimmed, 1).error_code == Code.OFFSET_OUT_OF_RANGE
    assert client.read_values(trimmed) == [b"c"]
    assert (client.start_offset(expired), client.append(expired, [b"new"])) == (3, 3)


@story
def an_idempotent_producers_retry_is_still_recognised(node):
    client = node.client()
    topic = client.create_topic({"segment.bytes": 1 << 20})
    producer = {"producer_id": client.new_producer_id(), "producer_epoch": 1}
    client.append(topic, [b"first", b"second"], base_sequence=0, **producer)
    for _ in range(3):  # The producer's batch is now some segments back.
        client.append(topic, [bytes(600_000)])
    client.append(topic, [b"third"], base_sequence=2, **producer)
    yield
    client = reconnect(node, topic)
    assert client.append(topic, [b"third"], base_sequence=2, **producer) == 5
    gap = client.produce(topic, build([b"gap"], base_sequence=4, **producer))
    assert gap.error_code == Code.OUT_OF_ORDER_SEQUENCE_NUMBER
    fenced = client.produce(
        topic, build([b"x"], base_sequence=3, **producer | {"producer_epoch": 0})
    )
    assert fenced.error_code == Code.INVALID_PRODUCER_EPOCH
    assert client.append(topic, [b"fourth"], base_sequence=3, **producer) == 6


@story
def producer_ids_are_never_given_twice(node):
    before = node.client().new_producer_id()
    yield
    assert node.client().new_producer_id() > before


@story
def leader_epochs_tell_old_records_from_new(node):
    client = node.client()
    topic = client.create_topic()
    client.append(topic, [b"a", b"b"])
    yield
    client = reconnect(node, topic)
    epoch = client.metadata(topic.name).partitions[0].leader_epoch
    client.append(topic, [b"c"])
    assert epoch > 0
    assert [batch.leader_epoch for batch in client.read_batches(topic)] == [0, epoch]
    ends = [client.offset_for_leader_epoch(topic, asked) for asked in (0, epoch)]
    assert [(end.leader_epoch, end.end_offset) for end in ends] == [(0, 2), (epoch, 3)]
    stale = {"current_leader_epoch": 0}
    assert client.list_offsets(topic, -1, **stale).error_code == Code.FENCED_LEADER_EPOCH
    assert client.offset_for_leader_epoch(topic, 0, **stale).error_code == Code.FENCED_LEADER_EPOCH
    fenced = client.fetch(topic, **stale)
    assert fenced.error_code == Code.FENCED_LEADER_EPOCH
    assert fenced.current_leader == {"leader_id": NODE_ID, "leader_epoch": epoch}


@story
def a_compacted_log_reads_the_same_and_is_cleaned_again(node):
    client = node.client()
    topic = client.create_topic(
        {"cleanup.policy": "compact", "segment.ms": HOUR_MS, "min.cleanable.dirty.ratio": 0}
    )

    def write(hours_ago, *keys):
        client.append(topic, [Record(b"v", key, now_ms() - hours_ago * HOUR_MS) for key in keys])

    def offsets():
        return [record.offset for record in client.read_records(topic)]

    write(9, b"a", b"b", b"a")
    write(6, b"b")
    wait_for_value(offsets, [1, 2, 3])
    yield
    client = reconnect(node, topic)
    assert offsets() == [1, 2, 3]
    write(3, b"c")
    wait_for_value(offsets, [2, 3, 4])


@story
def committed_offsets_and_their_deletions_hold(node):
    client = node.client()
    topic, doomed = client.create_topic(partitions=2), client.create_topic()
    kept, deleted = Group(node), Group(node)
    for group in (kept, deleted):
        assert group.commit(topic, 1) == group.commit(topic, 9, partition=1) == Code.NONE
        assert group.commit(topic, 5, metadata="note", leader_epoch=0) == Code.NONE
    assert kept.commit(doomed, 3) == Code.NONE
    client.delete_topic(doomed)
    succeeded(kept.offset_delete(topic, 1))
    assert deleted.delete() == Code.NONE
    wait_for_value(kept.offsets, {(topic.name, 0): 5})
    before = kept.offset_fetch(None)
    yield
    kept.reconnect()
    deleted.reconnect()
    assert kept.offset_fetch(None) == before
    assert (deleted.offsets(), deleted.state()) == ({}, "Dead")


@story
def a_stable_group_carries_on_without_a_rebalance(node):
    group = Group(node)
    leader, static = group.form(group.member(), group.member(instance_id="static"))

    def described():
        found = group.describe()
        return found | {"members": sorted(found.members, key=lambda member: member.member_id)}

    before = described()
    yield
    group.reconnect()
    leader.reconnect()
    assert described() == before
    assert leader.heartbeat() == Code.NONE
    successor = group.member(instance_id="static")
    assert successor.join().generation_id == static.generation
    assert successor.sync().assignment == static.id.encode()


@story
def a_member_that_does_not_come_back_is_evicted(node):
    group = Group(node)
    stays, _ = group.form(group.member(), group.member(session_timeout_ms=3000))
    yield
    group.reconnect()
    wait_for_value(group.member_ids, {stays.id})


@pytest.mark.parametrize("function", STORIES, ids=lambda function: function.__name__)
def test_after_a_restart(restarted, function):
    node, paused = restarted
    if isinstance(paused[function], Exception):
        raise paused[function]
    with contextlib.suppress(StopIteration):
        next(paused[function])
    node.check()
