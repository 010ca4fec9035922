"""What a small write costs, and what a node holds, as it gets more partitions or connections."""

import contextlib
from collections.abc import Mapping

from bench import machine
from bench.load import LoadError
from bench.nodes import create_many, load_node, own_node, visit_many
from bench.rows import CONNECTION_COUNTS, PARTITION_COUNTS, SMALL, Plan, Round
from harness.client import fetch_topic
from harness.connection import Connection
from harness.node import Node, Program

_LONG_WAIT_MS = 9 * 60 * 1000


def _measure(node: Node, plan: Plan) -> list[Round]:
    machine.await_quiet([node.pid], node.folder)
    memory_mb = node.memory_bytes() / 1e6
    return [
        {"cpu_us": 1e6 * played["cpu_s"] / played["requests"], "memory_mb": memory_mb}
        for played in load_node(node, SMALL, plan)
    ]


def _side_by_side(by_count: Mapping[int, list[Round]]) -> list[Round]:
    return [
        {
            f"{name}_{count}": value
            for count, played in zip(by_count, rounds, strict=True)
            for name, value in played.items()
        }
        for rounds in zip(*by_count.values(), strict=True)
    ]


def _partitions(program: Program, plan: Plan) -> list[Round]:
    """Klamm's alone: Kafka takes 15 s to create a tenth as many."""
    if not program.is_klamm:
        return []
    by_count, topic_count = {}, 0
    with own_node(program, plan) as node:
        node.start()
        for count in PARTITION_COUNTS:
            numbers = range(
                topic_count, count // plan.scale.divisor // plan.scale.partitions_a_topic
            )
            visit_many("produce", node, create_many(node, numbers, plan), plan)
            by_count[count], topic_count = _measure(node, plan), numbers.stop
    return _side_by_side(by_count)


def _connections(program: Program, plan: Plan) -> list[Round]:
    """Each is a consumer that waits for a record."""
    by_count = {}
    waiting: list[Connection] = []
    with own_node(program, plan) as node, contextlib.ExitStack() as stack:
        wanted = [fetch_topic(node.start().client().create_topic(), {0: 0})]
        for count in CONNECTION_COUNTS:
            while len(waiting) < count // plan.scale.divisor:
                waiting.append(stack.enter_context(Connection(node.address)))
                waiting[-1].call("ApiVersions", 0)  # Lest the listener's backlog overflow.
                waiting[-1].send("Fetch", max_wait_ms=_LONG_WAIT_MS, min_bytes=1, topics=wanted)
            by_count[count] = _measure(node, plan)
        if any(connection.has_reply() for connection in waiting):
            raise LoadError("a connection that should be waiting was answered or closed")
    return _side_by_side(by_count)


ROWS = {"growth-partitions": _partitions, "growth-connections": _connections}
