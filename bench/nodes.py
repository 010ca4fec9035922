"""A node for some rows, and what those rows do with it."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench import machine
from bench.load import run_load, run_once, target_on
from bench.rows import SETTINGS, Load, Plan, Round
from harness.client import Topic, succeeded
from harness.groups import Group
from harness.node import Node, Program, Settings

# What each of a great many partitions is given, so that it has files and state.
_FEW_BATCHES = Load("produce", requests=2, records=2)
FEW_RECORDS = _FEW_BATCHES.requests * _FEW_BATCHES.records


@contextlib.contextmanager
def own_node(program: Program, plan: Plan, settings: Settings | None = None) -> Iterator[Node]:
    """Not started yet. Its data goes with it."""
    with (
        tempfile.TemporaryDirectory(dir=plan.folder) as folder,
        Node(program, Path(folder), {**SETTINGS, **(settings or {})}) as node,
    ):
        yield node
        node.kill()
        machine.remove_all(path for folder in node.log_dirs for path in folder.glob("*-*/"))
    machine.await_write_back(plan.folder)


def load_node(node: Node, load: Load, plan: Plan) -> list[Round]:
    """On a topic of its own, which the broker has removed by the end."""
    client, count = node.client(), load.partition_count
    topic = client.create_topic(partitions=count)
    if load.kind == "commit":
        for index in range(load.connections):
            Group(node, f"bench-{index}").client.close()
    machine.await_quiet([node.pid], node.folder)
    rounds = run_load(load, target_on(node, topic), plan)
    with machine.awaiting_removal(node.partition_dir(topic.name, index) for index in range(count)):
        client.delete_topic(topic)
    return rounds


def many_name(number: int) -> str:
    return f"many-{number}"


def create_many(node: Node, numbers: range, plan: Plan) -> list[Topic]:
    """One a request, since Kafka limits the partitions that one may create."""
    client = node.client()
    topics = []
    for number in numbers:
        spec = {
            "name": many_name(number),
            "num_partitions": plan.scale.partitions_a_topic,
            "replication_factor": 1,
        }
        (result,) = client.call("CreateTopics", topics=[spec]).topics
        topics.append(Topic(result.name, succeeded(result).topic_id))
    return topics


def visit_many(kind: str, node: Node, topics: list[Topic], plan: Plan) -> None:
    """Has the load generator "produce" a few records to each partition, or "check" them."""
    load = dataclasses.replace(_FEW_BATCHES, kind=kind, partitions=plan.scale.partitions_a_topic)
    for topic in topics:
        run_once(load, target_on(node, topic), plan)
