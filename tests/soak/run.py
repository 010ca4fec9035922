"""Sets up the cluster and its clients, plays the rounds, and gathers the history."""

import bisect
import contextlib
import dataclasses
import random
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from harness.client import Topic
from harness.cluster import QUICK_CLUSTER_SETTINGS, Cluster
from harness.errors import Code
from harness.groups import Group
from harness.load import Load, value_of
from harness.node import NodeError, Program, Settings
from soak import checker, disk
from soak.checker import Entry, History, Stint, Violation
from soak.faults import FAULTS, Scene
from soak.network import Network
from soak.reader import Reader
from soak.transactions import TransactionLoad

RACKS = "abc"

_GROUP = "readers"
_READERS = 2
_SECOND_FAULT_CHANCE = 0.3


@dataclasses.dataclass(frozen=True)
class Plan:
    program: Program
    folder: Path
    seed: int
    rounds: int
    brokers: int
    faults: Sequence[str]
    timeout_ms: int


def _settings(timeout_ms: int) -> Settings:
    return {
        **QUICK_CLUSTER_SETTINGS,
        "min.insync.replicas": 2,
        "broker.session.timeout.ms": timeout_ms,
        "broker.heartbeat.interval.ms": timeout_ms // 10,
        "controller.quorum.fetch.timeout.ms": timeout_ms * 3 // 4,
        "replica.lag.time.max.ms": timeout_ms,
        "replica.socket.timeout.ms": timeout_ms,
        "replica.fetch.wait.max.ms": timeout_ms // 10,
        "replica.fetch.backoff.ms": timeout_ms // 20,
        "socket.connection.setup.timeout.ms": timeout_ms // 2,
        "leader.imbalance.check.interval.seconds": 5,
        # Replicas are compared byte for byte, and each would compact in its own time.
        "log.cleaner.min.compaction.lag.ms": 1 << 40,
        "log.retention.check.interval.ms": None,
    }


def _deal(plan: Plan) -> Iterator[str]:
    """Every fault once, in some order, and so again."""
    rng = random.Random(plan.seed)
    while True:
        yield from rng.sample(plan.faults, len(plan.faults))


def _assignment(cluster: Cluster) -> list[list[int]]:
    """Each broker leads one partition, which has a replica in every rack."""
    assignment = []
    for index, leader in enumerate(cluster.brokers):
        racks = (cluster.rack(RACKS[(index + step) % 3]) for step in (1, 2))
        assignment.append([leader.id, *(rack[index % len(rack)].id for rack in racks)])
    return assignment


def _create_topic(cluster: Cluster, name: str) -> Topic:
    """Its segments are small, so that truncation and recovery meet rolls and checkpoints."""
    config = {"internal.segment.bytes": 64 * 1024}
    return cluster.create_topic(config, assignment=_assignment(cluster), name=name)


class Soak:
    def __init__(self, plan: Plan, network: Network, cluster: Cluster) -> None:
        self.plan = plan
        self.network = network
        self.cluster = cluster
        self.topic = topic = _create_topic(cluster, "soak")
        self.transactions = TransactionLoad(
            cluster, _create_topic(cluster, "transactions"), plan.seed, plan.timeout_ms / 1000
        )
        self.partitions = range(plan.brokers)
        self.load: Load = cluster.load(topic, pause_s=0.01, config={"socket.timeout.ms": 1000})
        self.stints: list[Stint] = []
        self.readers = [
            Reader(cluster.bootstrap_servers, topic.name, _GROUP, self.stints)
            for _ in range(_READERS)
        ]
        self.commits: dict[str, int] = {}
        self.sent_before_round: list[list[int]] = []

    def play(self) -> None:
        with contextlib.ExitStack() as stack:
            for reader in self.readers:
                stack.enter_context(reader)
            with self.load, self.transactions:
                self._wait_for_progress()
                for number, name in zip(
                    range(1, self.plan.rounds + 1), _deal(self.plan), strict=False
                ):
                    self._play_round(number, name)
            self._wait_for_readers()

    def judge(self) -> list[str]:
        """Stops the cluster, and returns what is wrong."""
        self.cluster.wait_until_in_sync()
        found = {name: self._committed(name) for name in self.commits}
        problems = self._describe("commits", checker.check_commits(self.commits, found))
        for partition in self.partitions:
            violations = checker.check_history(self._history(partition))
            problems += self._describe(f"{self.topic.name}-{partition}", violations, partition)
        problems += self._describe("transactions", self.transactions.judge())
        replicas = {
            (topic.name, each.partition_index): each.replica_nodes
            for topic in self.cluster.call("Metadata", topics=None).topics
            for each in topic.partitions
        }
        # A write that timed out may still be on its way to a follower.
        with contextlib.suppress(TimeoutError):
            self.cluster.wait_until(lambda: not self._divergence(replicas), "replicas to agree")
        self.cluster.stop()
        return problems + self._divergence(replicas)

    def _play_round(self, number: int, name: str) -> None:
        start = time.monotonic()
        print(f"{time.strftime('%T')} round {number}: {name}", end=" ", flush=True)
        rng = random.Random(f"{self.plan.seed} {number}")
        has_second, is_outlasted = rng.random() < _SECOND_FAULT_CHANCE, rng.random() < 0.5
        self.sent_before_round.append(list(self.load.sent))
        self.transactions.begin_round(number)
        scene = self._set_scene(rng)
        self._commit(f"round-{number}", number)
        self.load.wait_for_progress(rng.randint(3, 20))

        print(FAULTS[name].inflict(scene), end="", flush=True)
        followers = [each for each in self.plan.faults if FAULTS[each].may_follow]
        if has_second and followers:
            time.sleep(rng.uniform(0, scene.timeout_s))
            second = rng.choice(followers)
            print(f", then {second} {FAULTS[second].inflict(scene)}", end="", flush=True)
        if is_outlasted and FAULTS[name].is_survivable and not (has_second and followers):
            print("; writes go on", end="", flush=True)
            self.load.wait_for_progress()
            self.transactions.wait_for_commits()
        else:  # The heal comes before, during or after the cluster's answer to the fault.
            time.sleep(rng.uniform(0, 2 * scene.timeout_s))

        print(f"; heal at {time.monotonic() - start:.1f} s", end="", flush=True)
        self.network.heal()
        self.cluster.heal()
        print(f", in sync at {time.monotonic() - start:.1f} s", end="", flush=True)
        self._wait_for_progress()
        print(f", done at {time.monotonic() - start:.1f} s", flush=True)

    def _set_scene(self, rng: random.Random) -> Scene:
        cluster = self.cluster
        replicas = []
        for partition in self.partitions:
            leader = cluster.leader_of(self.topic, partition)
            nodes = cluster.replicas_of(self.topic, partition)
            replicas.append([leader, *(node for node in nodes if node is not leader)])
        return Scene(
            cluster,
            self.network,
            rng,
            cluster.active_controller(),
            rng.choice([cluster.coordinator_of(_GROUP), self.transactions.some_coordinator(rng)]),
            replicas,
            {node: disk.observe(node.log_dirs) for node in cluster.nodes},
            self.plan.timeout_ms / 1000,
        )

    def _commit(self, name: str, offset: int) -> None:
        """Each group commits one offset only, so that no late retry can stand in for a lost one."""

        def attempt() -> bool:
            group = Group(self.cluster.coordinator_of(name), name, waits=False)
            with group.client:
                return group.commit(self.topic, offset) == Code.NONE

        self.cluster.wait_until(attempt, f"{name} to commit")
        self.commits[name] = offset

    def _committed(self, name: str) -> int | None:
        def attempt() -> list[int | None]:
            group = Group(self.cluster.coordinator_of(name), name, waits=False)
            with group.client:
                reply = group.offset_fetch({self.topic: [0]}, version=9)
            if reply.error_code != Code.NONE:
                return []
            offset = reply.topics[0].partitions[0].committed_offset
            return [offset if offset >= 0 else None]

        return self.cluster.wait_until(attempt, f"the offsets of {name}")[0]

    def _wait_for_progress(self) -> None:
        self.load.wait_for_progress(2)
        self.transactions.wait_for_commits()
        self._wait_for_readers()
        self.transactions.wait_for_reader()

    def _wait_for_readers(self) -> None:
        """Until each partition's last acknowledged value, or a later one, has been consumed."""
        goals = [len(values) - 1 for values in self.load.acknowledged]

        def have_caught_up() -> bool:
            if errors := [error for reader in self.readers for error in reader.errors]:
                raise AssertionError(f"a consumer failed: {errors[:3]}")
            reached = {
                stint.partition
                for stint in list(self.stints)
                if stint.entries
                and int(stint.entries[-1].value.partition(b":")[2]) >= goals[stint.partition]
            }
            return len(reached) == len(goals)

        self.cluster.wait_until(have_caught_up, "the consumers to catch up")

    def _history(self, partition: int) -> History:
        load = self.load
        return History(
            sent=[value_of(partition, number) for number in range(load.sent[partition])],
            acknowledged=dict(
                zip(load.acknowledged[partition], load.offsets[partition], strict=True)
            ),
            stints=[stint.entries for stint in self.stints if stint.partition == partition],
            log=[
                Entry(record.offset or 0, record.value or b"")
                for record in self.cluster.records_of(self.topic, partition)
            ],
        )

    def _divergence(self, replicas: dict[tuple[str, int], list[int]]) -> list[str]:
        problems = []
        for (name, partition), broker_ids in replicas.items():
            logs = {
                each: b"".join(map(Path.read_bytes, self.cluster[each].segments(name, partition)))
                for each in broker_ids
            }
            problems += self._describe(f"{name}-{partition}", checker.check_replicas(logs))
        return problems

    def _describe(
        self, subject: str, violations: Iterable[Violation], partition: int = 0
    ) -> list[str]:
        lines = []
        for first, count in checker.firsts(violations):
            line = f"{subject}: {count} {first.kind}; {first.detail}"
            if first.value is not None and (number := first.value.partition(b":")[2]).isdigit():
                starts = [sent[partition] for sent in self.sent_before_round]
                line += f" (sent in round {bisect.bisect(starts, int(number))})"
            lines.append(line)
        return lines


def soak(plan: Plan) -> list[str]:
    """Returns the checker's findings. A crash or a lack of progress is an exception."""
    with (
        Network() as network,
        Cluster(
            plan.program,
            plan.folder,
            combined=3,
            brokers=plan.brokers - 3,
            racks=RACKS,
            base_settings=_settings(plan.timeout_ms),
            place=network.place,
        ) as cluster,
    ):
        cluster.start()
        run = Soak(plan, network, cluster)
        try:
            run.play()
            problems = run.judge()
        except BaseException:
            print(flush=True)
            with contextlib.suppress(NodeError):  # So as not to hide the first failure.
                cluster.kill()  # Leaves the disks as they were at the failure.
            raise
    records = sum(map(len, run.load.acknowledged))
    print(run.transactions.summary())
    print(f"{plan.rounds} rounds, {records} records acknowledged, {len(problems)} problems")
    return problems
