"""Times the start of the remote log metadata manager, with its snapshot and without."""

import subprocess
import tempfile
from pathlib import Path

from bench import machine
from bench.load import PROGRAMS, LoadError
from bench.rows import SETTINGS, Plan, Round
from harness.node import DIE_WITH_PARENT, Node, Program

_SEGMENTS = 1_000_000


def _start(node: Node, folder: Path, count: int, *, fills: bool = False) -> tuple[float, float]:
    """Seconds until it is ready, and MB resident at most. It must come to know `count` segments."""
    command = [*DIE_WITH_PARENT, str(PROGRAMS / "bench_catalog"), node.address, str(folder)]
    done = subprocess.run(command + [str(count)] * fills, capture_output=True, text=True)
    if done.returncode != 0:
        raise LoadError(f"bench_catalog: {done.stderr.strip()}")
    seconds, known, memory_mb = done.stdout.split()
    if int(known) != count:
        raise LoadError(f"the metadata has {known} segments, not {count}")
    return float(seconds), float(memory_mb)


def measure(program: Program, plan: Plan) -> list[Round]:
    """For Klamm alone: Kafka's manager keeps no snapshot."""
    if not program.is_klamm:
        return []
    count = _SEGMENTS // plan.scale.divisor
    rounds: list[Round] = []
    with (
        tempfile.TemporaryDirectory(dir=plan.folder) as folder,
        Node(program, Path(folder, "broker"), SETTINGS) as node,
    ):
        _start(node.start(), Path(folder, "saved"), count, fills=True)
        for index in range(plan.scale.rounds):
            machine.await_quiet([node.pid], node.folder)
            snapshot_s, memory_mb = _start(node, Path(folder, "saved"), count)
            replay_s, _ = _start(node, Path(folder, f"empty-{index}"), count)
            rounds.append({"snapshot_s": snapshot_s, "replay_s": replay_s, "memory_mb": memory_mb})
    machine.await_write_back(plan.folder)
    return rounds
