"""Takes a standalone Connect worker through its rows. The brokers are Klamm, whichever it is."""

import contextlib
import dataclasses
import functools
import itertools
import random
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bench import machine
from bench.load import PROGRAMS
from bench.rounds import after_warming, timed
from bench.rows import GROUPINGS, SETTINGS, Plan, Round
from harness import processes
from harness.client import Client, Topic
from harness.connect import BYTE_ARRAY_CONVERTER, FILE_SOURCE, Worker, file_source
from harness.node import QUICK_SETTINGS, Node, Program, Settings

_KLAMM = Program(PROGRAMS / "klamm")
_RECORDS_A_ROUND = 3_000_000
_RECORDS_TO_GROUP = 3_000_000
_LINES_A_BLOCK = 1000
_PARTITIONS = 4
_PATIENCE_S = 600


@functools.cache
def _block() -> list[bytes]:
    """Lines of 100 bytes, without their ends."""
    rng = random.Random(1)
    lines = (
        f'{{"id":{rng.randrange(10**9)},"user":"{rng.randbytes(8).hex()}","event":"view","page":"'
        for _ in range(_LINES_A_BLOCK)
    )
    return [(line.ljust(98, "x") + '"}').encode() for line in lines]


def _append(path: Path, record_count: int) -> None:
    text = b"".join(line + b"\n" for line in _block())
    with path.open("ab") as file:
        for _ in range(record_count // _LINES_A_BLOCK):
            file.write(text)


@dataclasses.dataclass(frozen=True)
class _Rig:
    folder: Path
    stack: contextlib.ExitStack

    def node(self, name: str) -> Node:
        node = Node(_KLAMM, self.folder / name, {**QUICK_SETTINGS, **SETTINGS})
        return self.stack.enter_context(node).start()

    def worker(self, name: str, program: Program, node: Node) -> Worker:
        settings = {"offset.flush.interval.ms": None}  # Its default.
        worker = Worker(program, self.folder / name, node.address, settings)
        return self.stack.enter_context(worker).start()


@contextlib.contextmanager
def _rig(plan: Plan) -> Iterator[_Rig]:
    with tempfile.TemporaryDirectory(dir=plan.folder) as folder, contextlib.ExitStack() as stack:
        yield _Rig(Path(folder), stack)
    machine.await_write_back(plan.folder)


def _await_records(client: Client, topic: Topic, partitions: int, count: int) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while (total := sum(client.end_offset(topic, index) for index in range(partitions))) < count:
        if time.monotonic() > deadline:
            raise TimeoutError(f"{total} of {count} records arrived in {_PATIENCE_S} s")
        time.sleep(0.01)
    assert total == count, f"{total} records arrived; expected {count}"


def _check_tail(client: Client, topic: Topic) -> None:
    """The count is checked for all; this checks the contents of the last batch."""
    (batch,) = client.fetch(topic, client.end_offset(topic) - 1).batches
    assert {record.value for record in batch.records} <= set(_block()), "a record has changed"


def _time_rounds(
    worker: Worker, name: str, plan: Plan, add: Callable[[int], None], wait: Callable[[int], None]
) -> list[Round]:
    """Each round's records are all there before the connector is resumed."""
    count = _RECORDS_A_ROUND // plan.scale.divisor
    totals = itertools.count(count, count)

    def play(_: bool) -> Round:
        worker.pause_connector(name)
        add(count)
        machine.await_quiet([worker.pid], worker.folder)
        with timed(worker.pid, records=count) as played:
            worker.resume_connector(name)
            wait(next(totals))
        return played | {"memory_mb": processes.memory_bytes(worker.pid, "VmHWM") / 1e6}

    return after_warming(play, [worker.pid], plan.scale)


def _file_to_topic(program: Program, plan: Plan) -> list[Round]:
    with _rig(plan) as rig:
        node, path = rig.node("broker"), rig.folder / "lines"
        client = node.client()
        topic = client.create_topic()
        path.touch()
        worker = rig.worker("worker", program, node)
        name = worker.create(file_source(path, topic.name))
        wait = functools.partial(_await_records, client, topic, 1)
        rounds = _time_rounds(worker, name, plan, functools.partial(_append, path), wait)
        _check_tail(client, topic)
    return rounds


def _cluster_to_cluster(program: Program, plan: Plan) -> list[Round]:
    with _rig(plan) as rig:
        source, target, path = rig.node("source"), rig.node("target"), rig.folder / "lines"
        original = source.client().create_topic(partitions=_PARTITIONS)
        path.touch()
        rig.worker("feeder", _KLAMM, source).create(file_source(path, original.name))
        worker = rig.worker("worker", program, target)
        mirror: Settings = {
            "connector.class": "MirrorSourceConnector",
            "source.cluster.alias": "old",
            "source.cluster.bootstrap.servers": source.address,
            "target.cluster.bootstrap.servers": target.address,
            "topics": original.name,
            "replication.factor": 1,
            "offset-syncs.topic.replication.factor": 1,
            "sync.topic.acls.enabled": "false",
            **{f"{part}.converter": BYTE_ARRAY_CONVERTER for part in ("key", "value", "header")},
        }
        name = worker.create(mirror)
        feed, client = source.client(), target.client()
        copy = client.find_topic(f"old.{original.name}")

        def add(count: int) -> None:
            _append(path, count)
            total = path.stat().st_size // (len(_block()[0]) + 1)
            _await_records(feed, original, _PARTITIONS, total)

        wait = functools.partial(_await_records, client, copy, _PARTITIONS)
        rounds = _time_rounds(worker, name, plan, add, wait)
        _check_tail(client, copy)
    return rounds


def _read_files(worker: Worker, client: Client, files: Path, grouping: str) -> Round:
    """With gzip, what limits is each task's own core."""
    topic = client.create_topic(partitions=_PARTITIONS)
    sizes = {str(path): path.stat().st_size for path in files.iterdir()}
    config: Settings = {
        "connector.class": FILE_SOURCE,
        "files": f"{files}/*",
        "topic": topic.name,
        "tasks.max": 2,
        "task.grouping": grouping,
        "producer.override.compression.type": "gzip",
        "producer.override.compression.gzip.level": 9,
    }
    machine.await_quiet([worker.pid], worker.folder)
    start = time.monotonic()
    name = worker.create(config, tasks=2)
    _await_records(client, topic, _PARTITIONS, sum(sizes.values()) // (len(_block()[0]) + 1))
    seconds = time.monotonic() - start
    loads = [
        sum(map(sizes.__getitem__, task["files"].split(","))) for task in worker.task_configs(name)
    ]
    worker.delete(name)
    return {f"{grouping}_share": 100 * max(loads) / sum(loads), f"{grouping}_s": seconds}


def _groupings(weights: Sequence[float], program: Program, plan: Plan) -> list[Round]:
    """Kafka's file source has one task, so this is for Klamm alone."""
    if not program.is_klamm:
        return []
    with _rig(plan) as rig:
        node, files = rig.node("broker"), rig.folder / "files"
        files.mkdir()
        for index, weight in enumerate(weights):
            share = weight / sum(weights) / plan.scale.divisor
            _append(files / f"{index:02}", round(_RECORDS_TO_GROUP * share))
        worker, client = rig.worker("worker", program, node), node.client()
        return [
            {
                key: value
                for grouping in GROUPINGS
                for key, value in _read_files(worker, client, files, grouping).items()
            }
            for _ in range(plan.scale.rounds)
        ]


ROWS: dict[str, Callable[[Program, Plan], list[Round]]] = {
    "connect-file": _file_to_topic,
    "connect-mirror": _cluster_to_cluster,
    "grouping-falling": functools.partial(_groupings, [1 / n for n in range(1, 13)]),
    "grouping-striped": functools.partial(_groupings, [4, 1] * 6),
}
