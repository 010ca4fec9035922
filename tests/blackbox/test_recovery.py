"""Crashes under load, and files that a crash or a failing disk has damaged."""

import concurrent.futures
import itertools
import os
import random
import threading
from functools import partial

import pytest

from harness import batches
from harness.batches import Record, build
from harness.client import RefusedError, succeeded, unique_name
from harness.damage import add, overwrite
from harness.errors import Code
from harness.groups import Group
from harness.wait import now_ms, wait_until

HOUR_MS = 3_600_000
MIB = 1 << 20


class Writer:
    """An idempotent producer that, as real ones do, resends the batch that was in doubt."""

    def __init__(self, client, topic, partition):
        self.topic, self.partition = topic, partition
        self.producer_id = client.new_producer_id()
        self.offsets = []

    def value(self, sequence):
        return b"%d/%d/" % (self.producer_id, sequence) + bytes(sequence % 7 * 5000)

    def step(self, client):
        sequence = len(self.offsets)
        options = {"producer_id": self.producer_id, "producer_epoch": 0, "base_sequence": sequence}
        if self.producer_id % 2:  # The others write enough bytes to roll segments.
            options["encoding"] = batches.ENCODINGS[sequence % len(batches.ENCODINGS)]
        self.offsets.append(
            client.append(self.topic, [self.value(sequence)], self.partition, **options)
        )

    def acknowledged(self):
        return {offset: self.value(sequence) for sequence, offset in enumerate(self.offsets)}


def repeat(step, ending_began):
    try:
        while True:
            step()
    except (OSError, RefusedError):
        if not ending_began.is_set():
            raise


def run_until(steps, far_enough, ending):
    """Repeats each step on a thread of its own, and ends the broker under them."""
    ending_began = threading.Event()
    with concurrent.futures.ThreadPoolExecutor(len(steps)) as threads:
        loads = [threads.submit(repeat, step, ending_began) for step in steps]
        try:
            wait_until(lambda: far_enough() or any(load.done() for load in loads), "the load")
        finally:
            ending_began.set()
            ending()
    for load in loads:
        load.result()


def interrupt_a_load(node, endings):
    client = node.client()
    topic = client.create_topic({"segment.bytes": MIB}, partitions=2)
    writers = [Writer(client, topic, partition) for partition in (0, 0, 1, 1)]
    group, commits, attempts, created = Group(node), [], itertools.count(), []

    def commit():
        offset = next(attempts)
        if group.commit(topic, offset) == Code.NONE:
            commits.append(offset)

    def create(client):
        wanted = {"name": unique_name(), "num_partitions": 1, "replication_factor": 1}
        (result,) = client.call("CreateTopics", topics=[wanted]).topics
        if result.error_code == Code.NONE:
            created.append(result.name)

    def progress():
        return [len(each) for each in (commits, created, *(w.offsets for w in writers))]

    def has_reached(goals):
        return all(done >= goal for done, goal in zip(progress(), goals, strict=True))

    for ending in endings:
        goals = [done + more for done, more in zip(progress(), (20, 3, *[100] * 4), strict=True)]
        steps = [commit, partial(create, node.client())]
        steps += [partial(writer.step, node.client()) for writer in writers]
        run_until(steps, partial(has_reached, goals), ending)

        client = node.start().client()
        client.wait_until_served(topic, partitions=2)
        group.reconnect()
        assert commits[-1] <= group.offsets()[topic.name, 0] < next(attempts)
        assert {t.name for t in client.call("Metadata", topics=None).topics} >= set(created)
        expected = [{}, {}]
        for writer in writers:
            writer.step(client)
            expected[writer.partition] |= writer.acknowledged()
        for partition in (0, 1):
            stored = {r.offset: r.value for r in client.read_records(topic, partition)}
            assert stored == expected[partition]
        assert sum(map(len, expected)) == sum(len(writer.offsets) for writer in writers)


def test_a_restart_under_load_loses_nothing_acknowledged_and_duplicates_nothing(new_node):
    node = new_node().start()
    interrupt_a_load(node, [node.kill, node.stop, node.kill])


@pytest.mark.full
@pytest.mark.klamm_only("Kafka takes ten seconds to come back from each kill")
def test_many_kills_under_load(new_node):
    node = new_node().start()
    interrupt_a_load(node, [node.kill] * 15)


def cut(path, size_bytes):
    os.truncate(path, path.stat().st_size - size_bytes)


LAST = build([bytes(200)])
# Each takes a segment whose last batch is LAST. The number is of whole batches lost.
TORN_TAILS = {
    "one byte short": (lambda path: cut(path, 1), 1),
    "half a header": (lambda path: cut(path, len(LAST) - 30), 1),
    "half a length": (lambda path: cut(path, len(LAST) - 10), 1),
    "last bytes never written": (lambda p: overwrite(p, p.stat().st_size - 50, b"\xff" * 50), 1),
    "zeros follow": (lambda path: add(path, bytes(8192)), 0),
    "noise follows": (lambda path: add(path, random.Random(1).randbytes(500)), 0),
}


def test_a_torn_tail_is_cut_and_the_log_carries_on(new_node):
    node = new_node().start()
    client = node.client()
    topics = {case: client.create_topic() for case in TORN_TAILS}
    for topic in topics.values():
        client.append(topic, [b"a", b"b"])
        succeeded(client.produce(topic, LAST))
    node.kill()
    for case, (damage, _) in TORN_TAILS.items():
        damage(node.segments(topics[case].name)[-1])

    client = node.start().client()
    for case, (_, lost) in TORN_TAILS.items():
        topic = topics[case]
        client.wait_until_served(topic)
        assert client.append(topic, [b"after"]) == 3 - lost, case
        assert client.read_values(topic) == [b"a", b"b", *[bytes(200)] * (1 - lost), b"after"], case
        (segment,) = node.segments(topic.name)
        data = segment.read_bytes()
        assert b"".join(batch.data for batch in batches.read(data)) == data, case
        assert f"{topic.name}-0" in node.log(), case


BAD_INDEXES = {
    "missing": lambda path: path.unlink(missing_ok=True),
    "empty": lambda path: path.write_bytes(b""),
    "odd size": lambda path: path.write_bytes(bytes(range(1, 6))),
    "noise": lambda path: path.write_bytes(random.Random(1).randbytes(240)),
}


def damage_indexes_and_look_up(node, ending, cases, segments):
    client = node.client()
    topics = {case: client.create_topic({"segment.bytes": MIB}) for case in cases}
    first_ms = now_ms() - HOUR_MS
    for topic in topics.values():
        for offset in range(10 * segments):
            client.append(topic, [Record(bytes(100_000), timestamp=first_ms + offset)])
    ending()
    for case, topic in topics.items():
        for segment, suffix in itertools.product(
            node.segments(topic.name), (".index", ".timeindex")
        ):
            BAD_INDEXES[case](segment.with_suffix(suffix))

    client = node.start().client()
    for case, topic in topics.items():
        client.wait_until_served(topic)
        for offset in reversed(range(10 * segments)):
            found = succeeded(client.fetch(topic, offset, partition_max_bytes=1))
            assert found.batches[0].base_offset == offset, case
            assert client.list_offsets(topic, first_ms + offset).offset == offset, case


def test_after_a_crash_the_active_segments_indexes_are_rebuilt(new_node):
    node = new_node().start()
    damage_indexes_and_look_up(node, node.kill, BAD_INDEXES, segments=1)


def test_missing_indexes_are_rebuilt_after_a_clean_stop(new_node):
    node = new_node().start()
    damage_indexes_and_look_up(node, node.stop, ["missing"], segments=3)


@pytest.mark.klamm_only("after a clean stop, Kafka trusts whatever index files it finds")
def test_bad_indexes_are_rebuilt_after_a_clean_stop(new_node):
    node = new_node().start()
    damage_indexes_and_look_up(node, node.stop, BAD_INDEXES, segments=3)


@pytest.mark.klamm_only("Kafka serves damage that it takes for flushed, and cuts at any other")
@pytest.mark.parametrize("ending", ["stop", "kill"])
@pytest.mark.parametrize("field", ["records", "length"])
@pytest.mark.parametrize("damaged", [4, 14], ids=["closed segment", "active segment"])
def test_damage_amid_flushed_data_is_reported_never_served_never_cut(
    new_node, ending, field, damaged
):
    node = new_node().start()
    client = node.client()
    topic = client.create_topic({"segment.bytes": MIB, "flush.messages": 1})
    bystander = client.create_topic()
    client.append(bystander, [b"unharmed"])
    values = [bytes([offset]) * 100_000 for offset in range(20)]
    for value in values:
        client.append(topic, [value])
    getattr(node, ending)()
    segment = node.segments(topic.name)[damaged // 10]
    position = damaged % 10 * len(build(values[:1])) + {"records": 5000, "length": 8}[field]
    overwrite(segment, position, b"\x7f\xff")
    on_disk = {path: path.read_bytes() for path in node.segments(topic.name)}

    client = node.start().client()
    assert client.read_values(bystander) == [b"unharmed"]
    for offset in range(20):
        result = client.fetch(topic, offset)  # Reading a reply checks every CRC in it.
        assert result.error_code in (Code.NONE, Code.CORRUPT_MESSAGE, Code.KAFKA_STORAGE_ERROR)
        served = batches.records_of(result.batches)
        assert all(record.value == values[record.offset] for record in served)
        assert [record.offset for record in served] == list(range(offset, offset + len(served)))
        assert result.error_code != Code.NONE or served, offset
        assert result.error_code != Code.NONE or offset != damaged
    # The partition may refuse writes, but must not give out an offset a second time.
    assert client.produce(topic, build([b"new"])).base_offset in (-1, 20)
    node.stop()
    assert f"{topic.name}-0" in node.log()
    for path, data in on_disk.items():
        assert path.read_bytes().startswith(data)
