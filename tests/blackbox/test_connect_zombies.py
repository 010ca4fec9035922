"""Klamm's sources, on either broker, while their workers are killed, frozen and cut off."""

import array
import contextlib
import fcntl
import itertools
import json
import os
import termios
import threading

import pytest

from harness.client import unique_name
from harness.connect import append_lines, connector_path, file_source, texts_of
from harness.errors import Code
from harness.exactly_once import ENABLED, consumed, wait_for_committed
from harness.mirror import Flow
from harness.node import Program
from harness.postgresql import Server
from harness.transactions import last_stable_offset, marker_type
from harness.wait import wait_for_value, wait_until

pytestmark = pytest.mark.full

STREAMS = 4  # Files, tables or partitions.
BURST = 25
SHORT_SESSION = {"session.timeout.ms": 1500}
NO_COMMITS = {"offset.flush.interval.ms": 600_000}


@pytest.fixture
def join(pytestconfig, new_worker):
    klamm, group = Program(pytestconfig.getoption("klamm").resolve()), unique_name("connect")

    def start(node, settings, group=group):
        settings = SHORT_SESSION | settings
        return new_worker(node.address, settings, group=group, program=klamm).start()

    return start


def wait_for_owners(worker, name, expected):
    wait_for_value(lambda: sorted(map(str, worker.task_owners(name))), sorted(expected))


# Each source has `config`, the `places` that its streams go to, and write() for their next numbers.


class Files:
    def __init__(self, broker, folder):
        self.paths = [folder / f"{index}.log" for index in range(STREAMS)]
        for path in self.paths:
            path.touch()
        topic = broker.client().create_topic().name
        self.places = [(topic, 0)]
        self.config = file_source(folder, topic) | {"file": None, "files": f"{folder}/*.log"}

    def write(self, numbers):
        for index, path in enumerate(self.paths):
            append_lines(path, [f"{index}:{number}" for number in numbers])

    @staticmethod
    def label(value):
        return value


class Tables:
    """Rows come in runs that share a timestamp, and are longer than a poll."""

    def __init__(self, broker, database, mode):
        self.database = database
        for index in range(STREAMS):
            database.run(
                f"CREATE TABLE t{index} (id bigserial PRIMARY KEY, at timestamptz NOT NULL,"
                " label text)"
            )
        names = [f"{database.prefix}t{index}" for index in range(STREAMS)]
        self.places = [(broker.client().create_topic(name=name).name, 0) for name in names]
        plain = {"batch.max.rows": 7, "value.converter.schemas.enable": "false"}
        self.config = database.source(mode, plain)

    def write(self, numbers):
        rows = (
            f"INSERT INTO t{index} (at, label) SELECT to_timestamp(n / {BURST}), '{index}:' || n"
            f" FROM generate_series({numbers[0]}, {numbers[-1]}) AS n;"
            for index in range(STREAMS)
        )
        self.database.run("".join(rows))

    @staticmethod
    def label(value):
        return json.loads(value)["label"]


class Partitions:
    def __init__(self, broker):
        flow = Flow(broker, broker)
        self.client = flow.source_client
        self.topic = self.client.create_topic(partitions=STREAMS)
        self.places = [(flow.copy_name(self.topic), index) for index in range(STREAMS)]
        settings = {"topics": self.topic.name, "consumer.isolation.level": "read_committed"}
        self.config = flow.connector("Source", settings)

    def write(self, numbers):
        for index in range(STREAMS):
            self.client.append(self.topic, [b"%d:%d" % (index, n) for n in numbers], index)

    @staticmethod
    def label(value):
        return value


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        yield server.start()


@pytest.fixture
def source(request, broker, tmp_path):
    if request.param == "files":
        return Files(broker, tmp_path)
    if request.param == "mirror":
        return Partitions(broker)
    return Tables(broker, request.getfixturevalue("server").create_database(), request.param)


class Feed:
    """Writes to a source without a break, until the `with` block ends."""

    def __init__(self, source, broker):
        self.source, self.broker, self.client, self.count = source, broker, broker.client(), 0
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        self._thread.join()

    def _run(self):
        while not self._ending.wait(0.03):
            self.source.write(range(self.count, self.count + BURST))
            self.count += BURST

    def streams(self):
        found = [[] for _ in range(STREAMS)]
        for topic, partition in self.source.places:
            if self.client.metadata(topic).error_code != Code.NONE:
                continue
            for value in consumed(self.broker, topic, partition):
                index, number = self.source.label(value).split(":")
                found[int(index)].append(int(number))
        return found

    def wait_for(self, number):
        def has_come():
            return all(number in stream for stream in self.streams())

        wait_until(has_come, f"number {number} in every stream")

    def wait_for_progress(self):
        self.wait_for(self.count)


def torment(join, broker, source, worker_settings, more):
    """Kills a worker, and then freezes each until the other has taken over. The second time, the
    work is dealt out anew among fewer tasks."""
    first, second = (join(broker, worker_settings) for _ in range(2))
    shared = [first.id, second.id] * 2
    with Feed(source, broker) as feed:
        name = first.submit(source.config | {"tasks.max": 4} | more)
        wait_for_owners(first, name, shared)
        feed.wait_for_progress()
        first.kill()
        wait_for_owners(second, name, [second.id] * 4)
        feed.wait_for_progress()
        first.start()
        for zombie, other, count in ((second, first, 4), (first, second, 2)):
            wait_for_owners(other, name, shared)
            feed.wait_for_progress()
            zombie.pause()
            wait_for_owners(other, name, [other.id] * 4)
            other.ok("PATCH", connector_path(name, "config"), {"tasks.max": str(count)})
            wait_for_owners(other, name, [other.id] * count)
            feed.wait_for_progress()
            zombie.resume()
        wait_for_owners(first, name, shared[:2])
        feed.wait_for_progress()
    feed.wait_for(feed.count - 1)
    first.stop_connector(name)
    return feed


INTERVAL = {"transaction.boundary": "interval", "transaction.boundary.interval.ms": 300}


@pytest.mark.parametrize(
    ("source", "boundary"),
    [("files", INTERVAL), ("incrementing", INTERVAL), ("timestamp", {}), ("mirror", {})],
    indirect=["source"],
    ids=["files", "postgresql by id", "postgresql by time", "mirror"],
)
def test_every_record_comes_once_as_workers_are_killed_and_frozen(join, broker, source, boundary):
    feed = torment(join, broker, source, ENABLED, {"exactly.once.support": "required"} | boundary)
    streams = feed.streams()
    if source.config.get("mode") == "timestamp":  # Rows of one timestamp have no order.
        streams = [sorted(stream) for stream in streams]
    assert streams == [list(range(feed.count))] * STREAMS


@pytest.mark.parametrize("source", ["files"], indirect=True)
def test_the_same_faults_repeat_records_without_transactions(join, broker, source):
    feed = torment(join, broker, source, NO_COMMITS, {})
    streams = feed.streams()
    assert [set(stream) for stream in streams] == [set(range(feed.count))] * STREAMS
    assert max(map(len, streams)) > feed.count


@pytest.mark.parametrize(
    ("source", "sizes"),
    [("incrementing", [7] * 7 + [1]), ("timestamp", [BURST] * 2)],
    indirect=["source"],
)
def test_a_transaction_of_rows_ends_where_its_offset_does(join, broker, client, source, sizes):
    source.write(range(2 * BURST))
    worker = join(broker, ENABLED | {"offset.storage.partitions": 1})
    worker.create(source.config | {"table.whitelist": "t0"})
    topic = client.find_topic(source.places[0][0])
    wait_for_value(lambda: len(consumed(broker, topic.name)), 2 * BURST)
    found, count = [], 0
    for batch in client.fetch(topic).batches:
        if marker_type(batch) is None:
            count += len(batch.records)
        else:
            found, count = [*found, count], 0
    assert found == sizes

    def offsets():
        values = consumed(broker, worker.settings["offset.storage.topic"])
        return [json.loads(value).get(source.config["mode"]) for value in values]

    by_id = source.config["mode"] == "incrementing"
    wait_for_value(offsets, list(itertools.accumulate(sizes)) if by_id else [0, 1000])


def test_a_zombie_whose_task_is_gone_cannot_commit_what_it_has_written(
    join, broker, client, tmp_path
):
    files = Files(broker, tmp_path)
    topic = client.find_topic(files.places[0][0])
    leader, zombie = (join(broker, ENABLED) for _ in range(2))
    for_ever = INTERVAL | {"transaction.boundary.interval.ms": 600_000, "tasks.max": 4}
    name = leader.submit(files.config | for_ever)
    wait_for_owners(leader, name, [leader.id, zombie.id] * 2)
    files.write([0])
    wait_for_value(lambda: client.end_offset(topic), STREAMS)
    zombie.pause()
    leader.reconfigure(name, files.config)
    lines = [f"{index}:0" for index in range(STREAMS)]
    wait_for_value(lambda: sorted(consumed(broker, topic.name)), lines)
    zombie.resume()
    zombie.stop()
    wait_for_value(lambda: last_stable_offset(client, topic) == client.end_offset(topic), True)
    assert sorted(consumed(broker, topic.name)) == lines
    assert len(consumed(broker, topic.name, committed=False)) >= STREAMS + 2


@pytest.mark.klamm_only("a cluster of Kafka takes minutes over it")
def test_a_source_comes_through_the_deaths_of_brokers_with_each_line_once(
    join, new_cluster, tmp_path
):
    cluster = new_cluster(controllers=1, brokers=3).start()
    topic, path, lines = cluster.create_topic({"min.insync.replicas": 2}), tmp_path / "in", []
    settings = {f"{kind}.storage.replication.factor": 3 for kind in ("config", "offset", "status")}
    settings |= ENABLED | {"bootstrap.servers": cluster.bootstrap_servers}
    path.touch()
    brokers = list(cluster.serving_brokers)
    worker = join(brokers[0], settings | {"session.timeout.ms": 6000})
    worker.create(file_source(path, topic.name))

    def write():
        more = [f"{len(lines) + index:0100}" for index in range(20_000)]
        end = cluster.leader_of(topic).client().end_offset(topic)
        append_lines(path, more)
        lines.extend(more)
        wait_until(lambda: cluster.leader_of(topic).client().end_offset(topic) > end, "a write")

    for victim in brokers:
        write()
        victim.kill()
        cluster.heal()
    write()
    wait_for_committed(brokers[0], topic, lines)


def test_an_evicted_source_does_not_move_its_offset_back(join, broker, client, topic, tmp_path):
    path = tmp_path / "in"
    append_lines(path, ["a"])
    zombie = join(broker, NO_COMMITS)
    name = zombie.create(file_source(path, topic.name))
    wait_for_value(lambda: texts_of(client, topic), ["a"])
    zombie.pause()
    successor = join(broker, {})
    append_lines(path, ["b"])
    successor.wait_for_position(name, path)
    successor.stop_connector(name)
    # The zombie could still read the file to its end, but no further.
    ahead = [{"partition": {"filename": str(path)}, "offset": {"position": 100}}]
    successor.ok("PATCH", connector_path(name, "offsets"), {"offsets": ahead})
    zombie.resume()
    zombie.stop()
    assert successor.offsets(name) == ahead


@contextlib.contextmanager
def pipe_at(path):
    os.mkfifo(path)
    with open(os.open(path, os.O_RDWR), "r+b", buffering=0) as pipe:
        yield pipe


def unread_bytes(pipe):
    count = array.array("i", [0])
    fcntl.ioctl(pipe, termios.FIONREAD, count)
    return count[0]


def test_a_worker_that_cannot_reach_its_group_reads_nothing_until_it_can(join, new_node, tmp_path):
    node = new_node().start()
    client = node.client()
    topic, unused = client.create_topic(), client.create_topic()
    member, loner = join(node, NO_COMMITS), join(node, NO_COMMITS, group=None)
    with pipe_at(tmp_path / "held") as held, pipe_at(tmp_path / "free") as free:
        name = member.create(file_source(tmp_path / "held", topic.name))
        loner.create(file_source(tmp_path / "free", unused.name))
        for pipe, written in ((held, topic), (free, unused)):
            pipe.write(b"before\n")
            wait_for_value(lambda t=written: texts_of(client, t), ["before"])
        node.pause()
        wait_until(lambda: f"task {name}-0: held" in member.log(), "the task to be held")
        held.write(b"after\n")
        for _ in range(20):  # A worker in no group shows how soon that would be read.
            free.write(b"after\n")
            wait_for_value(lambda: unread_bytes(free), 0)
        assert unread_bytes(held) == len(b"after\n")
        node.resume()
        wait_for_value(lambda: texts_of(client, topic), ["before", "after"])
