"""The rows whose load is a whole client: franz-go's, run by clients/, or Kafka's own tools."""

import contextlib
from collections.abc import Callable, Iterator

from bench import machine
from bench.load import PROGRAMS, LoadError, conversation
from bench.nodes import own_node
from bench.rounds import after_warming, timed
from bench.rows import Plan, Round
from harness import kafka
from harness.client import Topic
from harness.modern_groups import ConsumerGroup, ModernGroup, ShareGroup, partitions_in
from harness.node import Node, Program
from harness.transactions import Producer, committed_values
from harness.wait import wait_until

_RECORD_BYTES = 100
_PRODUCERS = 8
_TRANSACTIONS = 1500  # Of each producer in a round.
_MEMBERS = 4
_CONSUMED, _SHARED = 500_000, 100_000  # Records of each partition in a round.
_TOOLS_RECORDS = 2_000_000


@contextlib.contextmanager
def _clients(kind: str, node: Node, topic: Topic, count: int) -> Iterator[Callable[[str], str]]:
    arguments = [kind, node.address, topic.name, str(count), str(_RECORD_BYTES)]
    with conversation([PROGRAMS / "bench_clients", *arguments]) as ask:
        yield ask


def _transactions(program: Program, plan: Plan) -> list[Round]:
    count, total = _TRANSACTIONS // plan.scale.divisor, 0
    with own_node(program, plan) as node:
        topic = node.start().client().create_topic(partitions=_PRODUCERS)
        producers = [Producer(node, name=f"bench-{index}") for index in range(_PRODUCERS)]
        for producer in producers:
            producer.coordinator()
        machine.await_quiet([node.pid], node.folder)
        with _clients("transact", node, topic, _PRODUCERS) as ask:

            def play(_: bool) -> Round:
                nonlocal total
                with timed(node.pid, requests=count * _PRODUCERS) as played:
                    ask(f"write {count}")
                total += count
                return played

            rounds = after_warming(play, [node.pid], plan.scale)

        expected = [b"%0*d" % (_RECORD_BYTES, number) for number in range(total)]
        for partition, producer in enumerate(producers):
            producer.wait_for_markers()
            if committed_values(node, topic, partition) != expected:
                raise LoadError(f"partition {partition} does not hold what was committed")
    return rounds


def _consume(kind: str, node: Node, group: ModernGroup, count: int, plan: Plan) -> list[Round]:
    """A round's records are all there before it begins, and writing them does not count."""
    count //= plan.scale.divisor
    topic = node.client().create_topic(partitions=_MEMBERS)

    def each_has_one() -> bool:
        members = group.describe().members
        return [len(partitions_in(member.assignment)) for member in members] == [1] * _MEMBERS

    with _clients(kind, node, topic, _MEMBERS) as ask:

        def play(_: bool) -> Round:
            ask(f"write {count}")
            machine.await_write_back(node.folder)
            with timed(node.pid, records=count * _MEMBERS) as played:
                ask(f"read {count}")
            return played

        wait_until(each_has_one, "each member to have a partition")
        return after_warming(play, [node.pid], plan.scale)


def _consumer_group(program: Program, plan: Plan) -> list[Round]:
    with own_node(program, plan) as node:
        return _consume("consumer", node, ConsumerGroup(node.start(), "bench"), _CONSUMED, plan)


def _share_group(program: Program, plan: Plan) -> list[Round]:
    with own_node(program, plan) as node:
        group = ShareGroup(node.start(), "bench")
        group.configure({"share.auto.offset.reset": "earliest"})
        return _consume("share", node, group, _SHARED, plan)


def _kafkas_tools(program: Program, plan: Plan) -> list[Round]:
    count = _TOOLS_RECORDS // plan.scale.divisor
    with own_node(program, plan) as node:
        client = node.start().client()

        def play(_: bool) -> Round:
            topic = client.create_topic(partitions=_MEMBERS)
            common = ["--bootstrap-server", node.address, "--topic", topic.name]
            common += ["--num-records", str(count)]
            machine.await_quiet([node.pid], node.folder)
            with machine.warm_memory(count * _RECORD_BYTES), timed(node.pid) as writing:
                sizes = ["--record-size", str(_RECORD_BYTES), "--throughput", "-1"]
                kafka.tool("producer-perf-test", *common, *sizes)
            with timed(node.pid) as reading:
                table = kafka.tool("consumer-perf-test", *common).splitlines()
            headings, figures = (line.split(", ") for line in table[-2:])
            if (read := int(figures[headings.index("data.consumed.in.nMsg")])) != count:
                raise LoadError(f"{count} records were written, but {read} were read")
            return {
                "records": count,
                "producer_cpu_s": writing["cpu_s"],
                "consumer_cpu_s": reading["cpu_s"],
            }

        return after_warming(play, [node.pid], plan.scale)


ROWS = {
    "transaction": _transactions,
    "consumer-group": _consumer_group,
    "share-group": _share_group,
    "tools": _kafkas_tools,
}
