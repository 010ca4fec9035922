"""Runs the load generator."""

import base64
import dataclasses
import json
import subprocess
import uuid
from collections.abc import Sequence
from pathlib import Path

from bench.rows import Load, Round, Scale
from harness.kafka import ROOT
from harness.node import DIE_WITH_PARENT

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


def run_load(load: Load, scale: Scale, target: Target, timestamp_ms: int) -> list[Round]:
    """The same load and timestamp give the same bytes, whatever the broker."""
    options = dataclasses.asdict(load) | {"folder": target.folder}
    options["topic_id"] = base64.urlsafe_b64encode(target.topic_id.bytes).decode().rstrip("=")
    options |= {
        "warm_up_rounds": scale.warm_up_rounds,
        "rounds": scale.rounds,
        "timestamp_ms": timestamp_ms,
    }
    command = [*DIE_WITH_PARENT, str(PROGRAMS / "bench_load"), options.pop("kind")]
    repeated = [("port", port) for port in target.ports] + [("pid", pid) for pid in target.pids]
    command += [str(word) for option in (*options.items(), *repeated) for word in option]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise LoadError(done.stderr.strip() or f"bench_load ended with status {done.returncode}")
    return [json.loads(line) for line in done.stdout.splitlines()]
