"""What a consumer that reads old data from the disk does to a live partition's latency."""

import os
from collections.abc import Sequence
from pathlib import Path

from bench import machine
from bench.load import generator, run_once, target_on
from bench.nodes import own_node
from bench.rounds import after_warming
from bench.rows import BACKLOG, BACKLOG_READ, LATENCY, Plan, Round
from harness.node import Program


def _evict(files: Sequence[Path]) -> None:
    for path in files:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _read_directly(files: Sequence[Path]) -> None:
    room = bytearray(BACKLOG_READ.fetch_bytes)
    for path in files:
        with path.open("rb", buffering=0) as file:
            while file.readinto(room):
                continue


def measure(program: Program, plan: Plan) -> list[Round]:
    with own_node(program, plan) as node:
        old = node.start().client().create_topic()
        run_once(plan.scale.apply(BACKLOG), target_on(node, old), plan)
        node.restart()
        files, live = node.segments(old.name), node.client().create_topic()
        rates: list[float] = []

        def consume() -> None:
            _evict(files)
            read = run_once(plan.scale.apply(BACKLOG_READ), target_on(node, old), plan)
            rates.append(read["bytes"] / read["wall_s"] / 1e6)

        def read_directly() -> None:
            _evict(files)
            _read_directly(files)

        with generator(plan.scale.apply(LATENCY), target_on(node, live), plan) as relay:

            def play(is_measured: bool) -> Round:
                if not is_measured:
                    return relay(False)
                machine.await_quiet([node.pid], node.folder)
                alone = relay(True)
                with machine.meanwhile(read_directly):
                    other = relay(True)
                with machine.meanwhile(consume):
                    beside = relay(True)
                return {
                    "alone_us": alone["p99_us"],
                    "other_us": other["p99_us"],
                    "beside_us": beside["p99_us"],
                    "read_mb": rates[-1],
                }

            consume()
            return after_warming(play, [node.pid], plan.scale)
