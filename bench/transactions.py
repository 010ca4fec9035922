"""The transaction row: franz-go's producers, run by transact/, on a node of their own."""

import subprocess
import tempfile
import time
from pathlib import Path

from bench import machine
from bench.load import PROGRAMS, LoadError
from bench.rows import SETTINGS, Plan, Round
from harness import processes
from harness.client import Topic
from harness.node import DIE_WITH_PARENT, Node, Program
from harness.transactions import Producer, committed_values

_PRODUCERS = 8
_RECORD_BYTES = 100
_TRANSACTIONS = 1500  # Of each producer in a round.


def measure(program: Program, plan: Plan) -> list[Round]:
    count = _TRANSACTIONS // plan.scale.divisor
    with (
        tempfile.TemporaryDirectory(dir=plan.folder) as folder,
        Node(program, Path(folder), SETTINGS) as node,
    ):
        topic = node.start().client().create_topic(partitions=_PRODUCERS)
        producers = [Producer(node, name=f"bench-{index}") for index in range(_PRODUCERS)]
        for producer in producers:
            producer.coordinator()
        machine.await_quiet([node.pid], node.folder)
        rounds = _play(node, topic, count, plan.scale.warm_up_rounds + plan.scale.rounds)

        expected = [b"%0*d" % (_RECORD_BYTES, number) for number in range(count * len(rounds))]
        for partition, producer in enumerate(producers):
            producer.wait_for_markers()
            if committed_values(node, topic, partition) != expected:
                raise LoadError(f"partition {partition} does not hold what was committed")
        node.kill()
    machine.await_write_back(plan.folder)
    return rounds[plan.scale.warm_up_rounds :]


def _play(node: Node, topic: Topic, count: int, round_count: int) -> list[Round]:
    arguments = [node.address, topic.name, str(_PRODUCERS), str(_RECORD_BYTES)]
    command = [*DIE_WITH_PARENT, str(PROGRAMS / "bench_transact"), *arguments]
    rounds: list[Round] = []
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as load:
        assert load.stdin is not None and load.stdout is not None
        try:
            for _ in range(round_count):
                cpu_s, start = processes.cpu_seconds(node.pid), time.monotonic()
                print(count, file=load.stdin, flush=True)
                if not load.stdout.readline():
                    raise LoadError(f"bench_transact ended with status {load.wait()}")
                rounds.append(
                    {
                        "requests": count * _PRODUCERS,
                        "wall_s": time.monotonic() - start,
                        "cpu_s": max(processes.cpu_seconds(node.pid) - cpu_s, 0.01),  # One tick.
                    }
                )
        finally:
            load.kill()
    return rounds
