"""Tiered storage on a MinIO server, for Klamm alone: Kafka comes with no store."""

import contextlib
import dataclasses
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench import machine
from bench.load import LoadError, generator, run_once, target_on
from bench.rows import BACKLOG, BACKLOG_READ, LATENCY, SETTINGS, Load, Plan, Round
from harness import tier
from harness.client import TOPIC, Topic
from harness.metrics import metric
from harness.minio import Bucket, Minio
from harness.node import Node, Program
from harness.wait import wait_for_value, wait_until

_SEGMENT_BYTES = 256 * 2**20
_PART_BYTES = 32 * 2**20
_PATIENCE_S = 600


@dataclasses.dataclass(frozen=True)
class _Rig:
    plan: Plan
    node: Node
    bucket: Bucket

    def run(self, load: Load, topic: Topic) -> Round:
        return run_once(self.plan.scale.apply(load), target_on(self.node, topic), self.plan)

    def filled_topic(self) -> Topic:
        size = _SEGMENT_BYTES // self.plan.scale.divisor
        topic = self.node.client().create_topic(config={"segment.bytes": size})
        self.run(BACKLOG, topic)
        return topic

    def configure(self, topic: Topic, settings: dict[str, str]) -> None:
        self.node.client().set_configs(TOPIC, topic.name, settings)

    def await_quiet(self) -> None:
        machine.await_quiet([self.node.pid], self.node.folder)


@contextlib.contextmanager
def _rig(program: Program, plan: Plan, *, store_policy: int = os.SCHED_OTHER) -> Iterator[_Rig]:
    with (
        tempfile.TemporaryDirectory(dir=plan.folder) as folder,
        Minio(Path(folder, "minio")) as minio,
    ):
        for thread in Path(f"/proc/{minio.pid}/task").iterdir():
            os.sched_setscheduler(int(thread.name), store_policy, os.sched_param(0))
        bucket = minio.new_bucket()
        settings = {**SETTINGS, **tier.quick_settings(), **bucket.settings()}
        settings["http.listener"] = "127.0.0.1:0"
        with Node(program, Path(folder, "broker"), settings) as node:
            yield _Rig(plan, node.start(), bucket)
    machine.await_write_back(plan.folder)


def _download_mb_a_second(bucket: Bucket) -> float:
    keys = [key for key in bucket.keys() if key.endswith(".log")]  # noqa: SIM118
    room, size = bytearray(2**20), 0
    start = time.monotonic()
    for key in keys:
        with bucket.server.respond("GET", f"/{bucket.name}/{key}") as response:
            while count := response.readinto(room):
                size += count
    return size / (time.monotonic() - start) / 1e6


def _measure_reading(program: Program, plan: Plan) -> list[Round]:
    if not program.is_klamm:
        return []
    rounds: list[Round] = []
    with _rig(program, plan) as rig:
        topic = rig.filled_topic()
        rig.configure(topic, {"remote.storage.enable": "true", "local.retention.bytes": "0"})
        wait_until(
            lambda: rig.node.client().end_offset(topic) in tier.local_starts(rig.node, topic)[:1],
            "all of the topic to move to the tier",
            _PATIENCE_S,
        )
        for _ in range(1 + plan.scale.rounds):
            rig.node.restart()
            wait_for_value(lambda: metric(rig.node, "klamm_tier_metadata_ready"), 1.0)
            rig.await_quiet()
            plain = _download_mb_a_second(rig.bucket)
            read = rig.run(BACKLOG_READ, topic)
            rate = read["bytes"] / read["wall_s"] / 1e6
            rounds.append({"plain_mb": plain, "fetch_mb": rate, "share": 100 * rate / plain})
    return rounds[1:]


def _measure_uploading(program: Program, plan: Plan) -> list[Round]:
    """MinIO gets only idle processors, since a real store is on another machine."""
    if not program.is_klamm:
        return []
    rounds: list[Round] = []
    with _rig(program, plan, store_policy=os.SCHED_IDLE) as rig, contextlib.ExitStack() as stack:
        live = target_on(rig.node, rig.node.client().create_topic())
        relay = stack.enter_context(generator(plan.scale.apply(LATENCY), live, plan))
        part = os.urandom(_PART_BYTES)

        def p99_us() -> float:
            return relay(True)["p99_us"]

        def backlog() -> float:
            return metric(rig.node, "klamm_tier_backlog_bytes")

        topic = rig.filled_topic()
        relay(False)
        for _ in range(plan.scale.rounds):
            rig.await_quiet()
            alone = p99_us()
            # As busy a MinIO shows what it costs merely to share a machine with it.
            with machine.meanwhile(lambda: rig.bucket.write("other", part)):
                other = p99_us()
            rig.configure(topic, {"remote.storage.enable": "true"})
            wait_until(backlog, "uploads to begin")
            beside = p99_us()
            if plan.scale.divisor == 1 and backlog() == 0:
                raise LoadError("the uploads ended before the round did")
            rounds.append({"alone_us": alone, "beside_us": beside, "other_us": other})
            rig.configure(
                topic, {"remote.storage.enable": "false", "remote.log.delete.on.disable": "true"}
            )
            wait_until(
                lambda: backlog() + metric(rig.node, "klamm_tier_segments") == 0,
                "the tier to be emptied",
                _PATIENCE_S,
            )
    return rounds


ROWS = {"tier-read": _measure_reading, "tier-upload": _measure_uploading}
