"""Many clients at once, and a node that is ended in their midst.

Each client's choices follow from the seed; their interleaving does not. The sanitizers watch the
node, and afterwards all that it acknowledged must be there, once.
"""

import collections
import concurrent.futures
import itertools
import random
import socket
import struct

import pytest

from harness.batches import Record, build
from harness.client import (
    BROKER,
    MAX_TIMESTAMP,
    TOPIC,
    Client,
    RefusedError,
    Topic,
    config_entries,
    fetch_topic,
    fetched_partitions,
    produce_body,
    produced_partition,
    succeeded,
)
from harness.errors import Code
from harness.groups import Group
from harness.wait import wait_until

pytestmark = pytest.mark.klamm_only("it counts on a change being served once it is acknowledged")

PARTITIONS = 3
ROUNDS = 3
STEPS_PER_ROUND = 25  # For every client, before the node is ended.
PASSING_NAMES = ["passing-a", "passing-b"]
SETTINGS = {
    "flush.messages": [1, 3, 2**63 - 1],
    "flush.ms": [0, 5, 2**63 - 1],
    "segment.ms": [20, 200, 2**63 - 1],
    "index.interval.bytes": [0, 4096],
    "compression.type": ["producer", "lz4"],
}
PASSING_SETTINGS = SETTINGS | {
    "cleanup.policy": ["delete", "compact", "compact,delete"],
    "retention.ms": [1, -1],
}


class World:
    """The topic that stays, and what the node has said about it."""

    def __init__(self, node):
        self.node = node
        self.topic = node.client().create_topic(partitions=PARTITIONS)
        self.values = {}  # By partition and offset.
        self.commits = {}  # By group.
        self.serials = itertools.count()

    def note(self, partition, offset, value):
        assert self.values.setdefault((partition, offset), value) == value

    def new_value(self, rng):
        return b"%d " % next(self.serials) + bytes(rng.choice([0, 100, 20_000]))


def passing_topic(client, rng):
    """It may be gone, or another of that name, by the time it is used."""
    name = rng.choice(PASSING_NAMES)
    return Topic(name, client.metadata(name, create=rng.random() < 0.2).topic_id)


def some_settings(rng, choices):
    return {key: rng.choice(choices[key]) for key in rng.sample(sorted(choices), 2)}


def producer(world, client, rng):
    """Pipelines idempotent batches, and sends each twice."""
    identity = {"producer_id": client.new_producer_id(), "producer_epoch": 0}
    sequences = collections.Counter()
    while True:
        sent = []
        for _ in range(rng.randint(1, 4)):
            partition, value = rng.randrange(PARTITIONS), world.new_value(rng)
            batch = build([value], base_sequence=sequences[partition], **identity)
            sequences[partition] += 1
            sent.append((partition, value, produce_body(world.topic, batch, partition)))
        client.send_all(*(client.encode("Produce", None, body) for *_, body in sent * 2))
        for partition, value, _ in sent * 2:
            offset = succeeded(produced_partition(client.receive())).base_offset
            world.note(partition, offset, value)
        yield


def consumer(world, client, rng):
    """Follows the topic in a fetch session."""
    offsets = dict.fromkeys(range(PARTITIONS), 0)
    moved, session_id = dict(offsets), 0
    for epoch in itertools.count():
        reply = client.call(
            "Fetch",
            session_id=session_id,
            session_epoch=epoch,
            min_bytes=rng.choice([1, 30_000]),
            max_wait_ms=rng.choice([1, 30]),
            topics=[fetch_topic(world.topic, moved, partition_max_bytes=100_000)],
        )
        moved, session_id = {}, reply.session_id
        for result in fetched_partitions(reply):
            index = succeeded(result).partition_index
            for batch in result.batches:
                assert batch.base_offset == offsets[index]
                world.note(index, batch.base_offset, batch.records[0].value)
                moved[index] = offsets[index] = batch.last_offset + 1
        yield


def committer(world, client, rng):
    name = f"group-{rng.randrange(10**9)}"
    for offset in itertools.count():
        partitions = [{"partition_index": 0, "committed_offset": offset}]
        topics = [
            {"topic_id": topic.id, "partitions": partitions}
            for topic in (world.topic, passing_topic(client, rng))
        ]
        reply = client.call("OffsetCommit", group_id=name, topics=topics)
        if reply.topics[0].partitions[0].error_code == Code.NONE:
            world.commits[name] = offset
        client.call("ListGroups")
        yield


def administrator(world, client, rng):
    while True:
        name, settings = rng.choice(PASSING_NAMES), some_settings(rng, PASSING_SETTINGS)
        match rng.randrange(7):
            case 0 | 1:
                spec = {"name": name, "num_partitions": 2, "replication_factor": 1}
                client.call("CreateTopics", topics=[spec | {"configs": config_entries(settings)}])
            case 2:
                client.call("DeleteTopics", topics=[{"name": name}])
            case 3:
                growth = {"name": name, "count": rng.randint(2, 5), "assignments": None}
                client.call("CreatePartitions", topics=[growth])
            case 4:
                client.incremental_alter_configs(TOPIC, name, settings)
            case 5:
                settings = some_settings(rng, SETTINGS)
                succeeded(client.incremental_alter_configs(TOPIC, world.topic.name, settings))
            case 6:
                settings = {"log.flush.interval.messages": rng.choice(SETTINGS["flush.messages"])}
                succeeded(client.incremental_alter_configs(BROKER, "", settings))
        yield


def visitor(world, client, rng):
    """Uses topics that come and go, so any answer will do."""
    while True:
        topic = passing_topic(client, rng)
        client.produce(topic, build([Record(world.new_value(rng), key=b"key")]))
        client.fetch(topic, max(client.list_offsets(topic, MAX_TIMESTAMP).offset, 0))
        if rng.random() < 0.3:
            client.delete_records(topic, -1)
            client.call("DescribeLogDirs", topics=None)
        yield


def quitter(world, client, rng):
    """Leaves requests of each kind that parks behind, by a close or a reset."""
    while True:
        topic = passing_topic(client, rng)
        wanted = [fetch_topic(each, {0: 0}) for each in (world.topic, topic)]
        join = {
            "group_id": "quitters",
            "session_timeout_ms": 200,
            "rebalance_timeout_ms": 200,
            "protocol_type": "test",
            "protocols": [{"name": "any", "metadata": b""}],
        }
        choices = [
            ("Fetch", None, {"min_bytes": 10**8, "max_wait_ms": 10**9, "topics": wanted}),
            ("Fetch", None, {"topics": wanted}),
            ("Produce", None, produce_body(topic, build([Record(b"x", key=b"key")]))),
            ("JoinGroup", 3, join),
            ("InitProducerId", None, {"transactional_id": None}),
            ("DeleteTopics", None, {"topics": [{"name": "never-there"}]}),
        ]
        with Client(world.node.address) as leaving:
            leaving.send_all(*(leaving.encode(*rng.choice(choices)) for _ in range(3)))
            leaving.has_reply(within_s=rng.choice([0, 0.005]))
            linger = struct.pack("ii", rng.randrange(2), 0)
            leaving.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        yield


ROLES = [producer, consumer, committer, administrator, visitor, quitter] * 2


def run_until_ended(world, rng, end):
    steps = [0] * len(ROLES)

    def play(index, seed):
        with Client(world.node.address) as client:
            for _ in ROLES[index](world, client, random.Random(seed)):
                steps[index] += 1

    with concurrent.futures.ThreadPoolExecutor(len(ROLES)) as threads:
        plays = [threads.submit(play, index, rng.random()) for index in range(len(ROLES))]
        try:
            wait_until(
                lambda: min(steps) >= STEPS_PER_ROUND or any(each.done() for each in plays),
                "every client to make progress",
            )
            ended_early = [each.exception() for each in plays if each.done()]
        finally:
            end()
    assert ended_early == []
    assert [each.exception() for each in plays if not was_cut_off(each)] == []


def was_cut_off(play):
    """A node that stops may first answer what its controller had yet to decide."""
    error = play.exception()
    if isinstance(error, RefusedError):
        return getattr(error.args[0], "error_code", None) == Code.REQUEST_TIMED_OUT
    return isinstance(error, ConnectionError)


@pytest.mark.parametrize("seed", [1])
def test_what_was_acknowledged_under_load_is_there_once_after_each_restart(new_node, seed):
    node = new_node({"metadata.log.max.record.bytes.between.snapshots": 2000}).start()
    Group(node)
    world, rng = World(node), random.Random(seed)
    for end in itertools.islice(itertools.cycle([node.stop, node.kill]), ROUNDS):
        run_until_ended(world, rng, end)
        node.start()

    client = node.client()
    stored = {
        (partition, record.offset): record.value
        for partition in range(PARTITIONS)
        for record in client.read_records(world.topic, partition)
    }
    assert len(world.values) >= ROUNDS * STEPS_PER_ROUND
    assert [place for place, value in world.values.items() if stored.get(place) != value] == []
    assert len(set(stored.values())) == len(stored)
    assert world.commits
    for name, offset in world.commits.items():
        assert Group(node, name).offsets()[world.topic.name, 0] in (offset, offset + 1)
