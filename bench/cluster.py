"""Takes a cluster of three, each node both broker and controller, through its rows."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import machine
from bench.load import Target, run_load
from bench.rows import SETTINGS, Load, Plan, Round, Row
from harness import processes
from harness.client import Topic
from harness.cluster import Cluster
from harness.connection import split_address
from harness.node import Node, Program

# So that a gap in the writes is the cluster's, and not the client's back-off.
_EAGER_CLIENT = {
    "topic.metadata.refresh.interval.ms": 20,
    "retry.backoff.ms": 10,
    "retry.backoff.max.ms": 10,
    "reconnect.backoff.ms": 10,
    "reconnect.backoff.max.ms": 10,
    "socket.timeout.ms": 60_000,
    "request.timeout.ms": 30_000,
    "log_level": 0,
}
_SEND_EVERY_S = 0.002
_WARM_UP_RECORDS = 200


def measure(program: Program, plan: Plan) -> Iterator[tuple[Row, list[Round]]]:
    settings = {**SETTINGS, "min.insync.replicas": 2}
    with (
        tempfile.TemporaryDirectory(dir=plan.folder) as folder,
        Cluster(program, Path(folder), combined=3, base_settings=settings) as cluster,
    ):
        cluster.start()
        for row in plan.rows:
            machine.await_quiet(_pids(cluster), cluster.folder)
            if row.load:
                yield row, _load(cluster, row.load, plan)
            else:
                yield row, _OTHERS[row.name](cluster, plan)
        cluster.kill()
    machine.await_write_back(plan.folder)


def _pids(cluster: Cluster) -> list[int]:
    return [pid for node in cluster.nodes for pid in (node.pid, *node.children())]


def _topic_led_by(cluster: Cluster, leaders: list[Node]) -> Topic:
    assignment = [[(leader.id + step - 1) % 3 + 1 for step in range(3)] for leader in leaders]
    return cluster.create_topic(assignment=assignment)


def _load(cluster: Cluster, load: Load, plan: Plan) -> list[Round]:
    topic = _topic_led_by(cluster, [cluster.nodes[i % 3] for i in range(load.connections)])
    machine.await_quiet(_pids(cluster), cluster.folder)
    ports = [split_address(node.address)[1] for node in cluster.nodes]
    target = Target(ports, _pids(cluster), cluster.folder, topic.id)
    rounds = run_load(load, target, plan)
    cluster.wait_until_in_sync()
    with machine.awaiting_removal(
        node.partition_dir(topic.name, index)
        for node in cluster.nodes
        for index in range(load.connections)
    ):
        cluster.client().delete_topic(topic)
    return rounds


def _memory(cluster: Cluster, _: Plan) -> list[Round]:
    return [{"memory_mb": sum(map(processes.memory_bytes, _pids(cluster))) / 1e6}]


def _longest_gap(cluster: Cluster, topic: Topic, event: Callable[[], None]) -> Round:
    with cluster.load(topic, pause_s=_SEND_EVERY_S, config=_EAGER_CLIENT) as load:
        load.wait_for_progress(_WARM_UP_RECORDS)
        before = [len(times) for times in load.times_s]
        event()
        load.wait_for_progress()
    cluster.assert_holds(topic, load)
    since = (times[count - 1 :] for times, count in zip(load.times_s, before, strict=True))
    return {"gap_s": max(b - a for times in since for a, b in itertools.pairwise(times))}


def _kill(cluster: Cluster, plan: Plan) -> list[Round]:
    """The worst case: a new controller must take over before there can be a new leader."""
    rounds = []
    for _ in range(plan.scale.rounds):
        victim = cluster.active_controller()
        rounds.append(_longest_gap(cluster, _topic_led_by(cluster, [victim]), victim.kill))
        cluster.heal()
        machine.await_quiet(_pids(cluster), cluster.folder)
    return rounds


def _roll(cluster: Cluster, _: Plan) -> list[Round]:
    """Run once. Each node leads a partition, and the next stops once the last is in sync again."""

    def restart_each() -> None:
        for node in cluster.nodes:
            node.stop()
            cluster.heal()

    return [_longest_gap(cluster, _topic_led_by(cluster, cluster.nodes), restart_each)]


_OTHERS = {"cluster-memory": _memory, "cluster-kill": _kill, "cluster-roll": _roll}
