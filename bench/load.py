"""Runs the load generators."""

import base64
import contextlib
import dataclasses
import json
import subprocess
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bench import machine
from bench.rounds import after_warming
from bench.rows import Load, Plan, Round
from harness.client import Topic
from harness.connection import split_address
from harness.kafka import ROOT
from harness.node import DIE_WITH_PARENT, Node

PROGRAMS = ROOT / "build" / "release"


class LoadError(Exception):
    """The broker refused a request, or did not return what was written."""


@dataclasses.dataclass(frozen=True)
class Target:
    """A topic on loopback. The ports' brokers take turns at leading its partitions."""

    ports: Sequence[int]
    pids: Sequence[int]  # Of every process whose CPU time counts.
    folder: Path
    topic_id: uuid.UUID
    has_tls: bool = False


def target_on(node: Node, topic: Topic) -> Target:
    port = split_address(node.address)[1]
    return Target([port], [node.pid], node.folder, topic.id, node.login is not None)


@contextlib.contextmanager
def conversation(command: Sequence[str | Path]) -> Iterator[Callable[[str], str]]:
    """With a program that answers each line with one, and ends well when its input does."""
    with subprocess.Popen(
        [*DIE_WITH_PARENT, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def failure() -> LoadError:
            return LoadError(f"its load ended with status {process.wait()}")

        def ask(line: str) -> str:
            assert process.stdin is not None and process.stdout is not None
            with contextlib.suppress(BrokenPipeError):
                print(line, file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise failure()
            return answer

        try:
            yield ask
            process.communicate()
        finally:
            process.kill()
        if process.returncode != 0:
            raise failure()


@contextlib.contextmanager
def generator(load: Load, target: Target, plan: Plan) -> Iterator[Callable[[bool], Round]]:
    """Plays a round at each call, measured or not, and then checks all that it wrote.

    The same load and plan give the same bytes, whatever the broker.
    """
    options: dict[str, object] = dataclasses.asdict(load) | {
        "topic_id": base64.urlsafe_b64encode(target.topic_id.bytes).decode().rstrip("="),
        "timestamp_ms": plan.timestamp_ms,
        "has_tls": int(target.has_tls),
    }
    command = [str(PROGRAMS / "bench_load"), str(options.pop("kind"))]
    repeated = [("port", port) for port in target.ports] + [("pid", pid) for pid in target.pids]
    command += [str(word) for option in (*options.items(), *repeated) for word in option]
    with conversation(command) as ask:

        def play(is_measured: bool) -> Round:
            played: Round = json.loads(ask("measure" if is_measured else "warm"))
            return played

        yield play


def run_load(load: Load, target: Target, plan: Plan) -> list[Round]:
    """The measured rounds, at the plan's scale."""
    load = plan.scale.apply(load)
    with generator(load, target, plan) as play:

        def play_afresh(is_measured: bool) -> Round:
            if not is_measured:
                return play(False)
            machine.await_write_back(target.folder)
            with machine.warm_memory(load.written_bytes * len(target.ports)):  # Each has a copy.
                return play(True)

        return after_warming(play_afresh, target.pids, plan.scale)


def run_once(load: Load, target: Target, plan: Plan) -> Round:
    with generator(load, target, plan) as play:
        return play(True)
