"""Takes one broker through the rows."""

import dataclasses
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import (
    assignors,
    catalog,
    clients,
    cluster,
    cold,
    connect,
    growth,
    loops,
    machine,
    placers,
    tier,
)
from bench.load import PROGRAMS, Target, run_load
from bench.nodes import FEW_RECORDS, create_many, load_node, many_name, own_node, visit_many
from bench.rows import Load, Plan, Round, Row
from harness.client import LATEST, Client
from harness.connection import Request
from harness.errors import Code
from harness.node import DIE_WITH_PARENT, Node, Program
from harness.security import Security

_PATIENCE_S = 600
# Rows that call an algorithm directly, with no broker.
_CALLED = {"placer": placers.measure, "assignor": assignors.measure}
# Rows that start what they need. One that is not for a broker gives no rounds.
_SELF_CONTAINED = {
    **clients.ROWS,
    **growth.ROWS,
    "cold": cold.measure,
    **connect.ROWS,
    **tier.ROWS,
    "tier-catalog": catalog.measure,
}


def measure(broker: str, plan: Plan) -> Iterator[tuple[Row, list[Round]]]:
    """Yields each row's measured rounds as it has them."""
    if broker == "bare":
        for row in plan.rows:
            if row.load is not None and row.has_bare_loop:
                yield row, _load_bare_loop(row.load, plan)
        return
    program = Program(PROGRAMS / "klamm" if broker == "klamm" else None)
    for rig, measure_on in _RIGS.items():
        rows = [row for row in plan.rows if row.rig == rig]
        if rows := [row for row in rows if row.name not in {*_CALLED, *_SELF_CONTAINED}]:
            yield from measure_on(program, dataclasses.replace(plan, rows=rows))
    for row in plan.rows:
        if row.name in _CALLED:
            yield row, _CALLED[row.name](broker, plan.scale)
        elif row.name in _SELF_CONTAINED and (rounds := _SELF_CONTAINED[row.name](program, plan)):
            yield row, rounds


def _measure_node(program: Program, plan: Plan) -> Iterator[tuple[Row, list[Round]]]:
    with own_node(program, plan) as node:
        if plan.rows[0].rig == "tls":
            Security(node.folder).secure(node, "SSL")
            node.settings["listener.name.client.ssl.client.auth"] = "none"
        node.start()
        for row in plan.rows:
            node.close_clients()
            machine.await_quiet([node.pid], node.folder)
            rounds = load_node(node, row.load, plan) if row.load else _OTHERS[row.name](node, plan)
            yield row, rounds


def _load_bare_loop(load: Load, plan: Plan) -> list[Round]:
    with (
        tempfile.TemporaryDirectory(dir=plan.folder) as folder,
        subprocess.Popen(
            [*DIE_WITH_PARENT, PROGRAMS / "bench_bare", folder], stdout=subprocess.PIPE
        ) as process,
    ):
        try:
            assert process.stdout is not None
            target = Target(
                [int(process.stdout.readline())], [process.pid], Path(folder), uuid.uuid4()
            )
            rounds = run_load(load, target, plan)
        finally:
            process.kill()
    machine.await_write_back(plan.folder)
    return rounds


def _seconds_until(is_ready: Callable[[], bool], node: Node, start: float) -> float:
    """Asks less often as time passes: to within 2%, and without taking a core from the broker."""
    while not is_ready():
        node.check()
        elapsed = time.monotonic() - start
        if elapsed > _PATIENCE_S:
            raise TimeoutError(f"the broker was not ready after {_PATIENCE_S} s")
        time.sleep(max(elapsed / 50, 0.0002))
    return time.monotonic() - start


def _answers_metadata(node: Node) -> bool:
    try:
        with Client(node.address) as client:
            return bool(client.call("Metadata", topics=[]).brokers)
    except OSError:
        return False


def _restart(node: Node, plan: Plan) -> list[Round]:
    """The node's first start has warmed the page cache."""
    _answers_metadata(node)  # The harness reads a message's definition at its first use.
    rounds: list[Round] = []
    for _ in range(plan.scale.rounds):
        node.stop()
        machine.await_write_back(node.folder)
        start = time.monotonic()
        node.launch()
        rounds.append({"time_s": _seconds_until(lambda: _answers_metadata(node), node, start)})
        node.wait_until_ready()
    return rounds


def _memory_mb(node: Node) -> float:
    return node.memory_bytes() / 1e6


def _memory(node: Node, _: Plan) -> list[Round]:
    return [{"memory_mb": _memory_mb(node)}]


def _end_questions(node: Node, plan: Plan) -> list[Request]:
    """A ListOffsets for each of the topics."""
    count, client = plan.scale.partitions_a_topic, node.client()
    wanted = [{"partition_index": index, "timestamp": LATEST} for index in range(count)]
    topics = ([{"name": many_name(n), "partitions": wanted}] for n in range(plan.scale.topics))
    return [client.encode("ListOffsets", None, {"replica_id": -1, "topics": t}) for t in topics]


def _seconds_until_served(node: Node, questions: list[Request], offset: int, start: float) -> float:
    """Until the replies have come which show that all partitions are served, and are that long."""
    came_at = 0.0

    def is_whole(question: Request, payload: bytes) -> bool:
        (topic,) = Client.decode(question, payload).topics
        return all(p.error_code == Code.NONE and p.offset == offset for p in topic.partitions)

    def all_are_served() -> bool:
        nonlocal came_at
        try:
            with Client(node.address) as client:
                payloads = []
                for question in questions:
                    client.send_bytes(question.frame)
                    payloads.append((question, client.receive_payload()))
                came_at = time.monotonic()
        except OSError:
            return False
        return all(is_whole(*each) for each in reversed(payloads))

    _seconds_until(lambda: _answers_metadata(node), node, start)
    _seconds_until(all_are_served, node, start)
    return came_at - start


def _partitions(node: Node, plan: Plan) -> list[Round]:
    """Run once: it takes Kafka over a minute."""
    questions = _end_questions(node, plan)
    start = time.monotonic()
    topics = create_many(node, range(plan.scale.topics), plan)
    create_s = _seconds_until_served(node, questions, 0, start)
    visit_many("produce", node, topics, plan)
    node.kill()
    machine.await_write_back(node.folder)

    start = time.monotonic()
    node.launch()
    recover_s = _seconds_until_served(node, questions, FEW_RECORDS, start)
    machine.await_quiet([node.pid], node.folder)
    memory_mb = _memory_mb(node)
    visit_many("check", node, topics, plan)
    return [{"create_s": create_s, "recover_s": recover_s, "memory_mb": memory_mb}]


_OTHERS = {"restart": _restart, "idle": _memory, "memory": _memory, "partitions": _partitions}
_RIGS = {
    "node": _measure_node,
    "tls": _measure_node,
    "loops": loops.measure,
    "cluster": cluster.measure,
}
