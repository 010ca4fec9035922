"""The transactional load: producers of both protocols, and a read_committed consumer."""

import collections
import contextlib
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Self, TypeVar

from harness.client import Client, RefusedError, Topic
from harness.cluster import Cluster
from harness.codec import Struct
from harness.errors import Code
from harness.node import Node
from harness.transactions import PROTOCOLS, STATE_TOPIC, last_stable_offset, read_committed
from soak import checker
from soak.checker import Entry, Outcome, Stint, Transaction, Violation
from soak.reader import Reader
from soak.transactor import Transactor

T = TypeVar("T")

_PRODUCERS_A_PROTOCOL = 2
_GROUPS_A_REQUEST = 1000


class TransactionLoad:
    """Runs during a `with` block, at the end of which no transaction is open."""

    def __init__(self, cluster: Cluster, topic: Topic, seed: int, timeout_s: float) -> None:
        self._cluster = cluster
        self._topic = topic
        self._partitions = range(len(cluster.brokers))
        self._producers = [
            Transactor(cluster, topic, protocol, f"v{protocol}-{index}", seed, timeout_s)
            for protocol in PROTOCOLS
            for index in range(_PRODUCERS_A_PROTOCOL)
        ]
        self._stints: list[Stint] = []
        self._reader = Reader(cluster.bootstrap_servers, topic.name, topic.name, self._stints)
        self._log: dict[int, list[Entry]] = {}

    def __enter__(self) -> Self:
        self._reader.__enter__()
        for producer in self._producers:
            producer.thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        for producer in self._producers:
            producer.finishing.set()
        try:
            if failure is None:
                self._finish()
        finally:
            for producer in self._producers:
                producer.abandoned.set()
            self._reader.__exit__(failure)

    def begin_round(self, number: int) -> None:
        for producer in self._producers:
            producer.round = number

    def some_coordinator(self, rng: random.Random) -> Node:
        with self._cluster.client() as client:
            found = client.metadata(STATE_TOPIC)
        partition = rng.randrange(len(found.partitions))
        return self._cluster.leader_of(Topic(STATE_TOPIC, found.topic_id), partition)

    def wait_for_commits(self) -> None:
        """Until each producer has committed a transaction that it begins after this call."""
        goals = {each: len(each.history) for each in self._producers}
        for producer, goal in goals.items():
            self._wait_until(
                lambda producer=producer, goal=goal: producer.last_committed >= goal,
                f"{producer.name} to commit a transaction",
            )

    def wait_for_reader(self) -> None:
        """Until it has passed all that is known to be committed, so nothing hangs before that."""
        for producer in self._producers:
            self._wait_for_reader_at(producer.committed_offsets)

    def judge(self) -> Iterator[Violation]:
        transactions = self._transactions()
        offsets = self._offsets([each.name for each in transactions if each.has_offset])
        pending = [group for group, found in offsets.items() if found.error_code != Code.NONE]
        yield from checker.check_settled(self._ends(), pending)
        yield from checker.check_transactions(
            transactions,
            (entry.value for entries in self._log.values() for entry in entries),
            {group for group, found in offsets.items() if found.committed_offset >= 0},
            {entry.value for stint in self._stints for entry in stint.entries},
        )

    def summary(self) -> str:
        lines = []
        for protocol in PROTOCOLS:
            own = [each for each in self._transactions() if each.protocol == protocol]
            counts = collections.Counter(each.outcome for each in own)
            outcomes = ", ".join(f"{counts[outcome]} {outcome.value}" for outcome in Outcome)
            late = sum(each.late_end_age is not None for each in own)
            lines.append(
                f"transactions of protocol {protocol}: {outcomes}; {late} met a late EndTxn,"
                f" which ended {sum(each.took_late_end for each in own)}"
            )
        return "\n".join(lines)

    def _transactions(self) -> list[Transaction]:
        return [each for producer in self._producers for each in producer.history]

    def _finish(self) -> None:
        """Each producer's last act is to get a new epoch, which is granted after the markers."""
        threads = [producer.thread for producer in self._producers]
        self._wait_until(lambda: not any(t.is_alive() for t in threads), "the producers to finish")
        for partition in self._partitions:
            self._log[partition] = self._ask_leader(partition, self._read)
        with contextlib.suppress(TimeoutError):  # The checker says what was not read.
            self._wait_for_reader_at({p: log[-1].offset for p, log in self._log.items() if log})

    def _read(self, client: Client, partition: int) -> list[Entry]:
        records = read_committed(client, self._topic, partition)
        return [Entry(record.offset or 0, record.value or b"") for record in records]

    def _ends(self) -> dict[int, tuple[int, int]]:
        def ends(client: Client, partition: int) -> tuple[int, int]:
            stable = last_stable_offset(client, self._topic, partition)
            return stable, client.end_offset(self._topic, partition)

        return {partition: self._ask_leader(partition, ends) for partition in self._partitions}

    def _ask_leader(self, partition: int, question: Callable[[Client, int], T]) -> T:
        """Starts again if leadership moves meanwhile."""
        while True:
            leader = self._cluster.leader_of(self._topic, partition)
            try:
                with Client(leader.address) as client:
                    return question(client, partition)
            except RefusedError:
                if self._cluster.leader_of(self._topic, partition) is leader:
                    raise

    def _offsets(self, groups: list[str]) -> dict[str, Struct]:
        """Every broker is asked about each group that no other has answered for."""
        found: dict[str, Struct] = {}
        topics = [{"name": self._topic.name, "partition_indexes": [0]}]

        def are_all_found() -> bool:
            for node in self._cluster.brokers:
                wanted = [
                    {"group_id": each, "topics": topics} for each in groups if each not in found
                ]
                for first in range(0, len(wanted), _GROUPS_A_REQUEST):
                    some = wanted[first : first + _GROUPS_A_REQUEST]
                    with Client(node.address) as client:
                        reply = client.call("OffsetFetch", 9, groups=some, require_stable=True)
                    for group in reply.groups:
                        if group.error_code == Code.NONE:
                            found[group.group_id] = group.topics[0].partitions[0]
            return len(found) == len(groups)

        self._wait_until(are_all_found, "the offsets of the transactions")
        return found

    def _wait_for_reader_at(self, goals: Mapping[int, int]) -> None:
        def has_caught_up() -> bool:
            reached = {
                stint.partition
                for stint in list(self._stints)
                if stint.entries and stint.entries[-1].offset >= goals.get(stint.partition, 0)
            }
            return reached >= goals.keys()

        self._wait_until(has_caught_up, f"the read_committed consumer to reach {goals}")

    def _wait_until(self, probe: Callable[..., bool], what: str) -> None:
        def checked() -> bool:
            holds = probe()
            errors = [error for producer in self._producers for error in producer.errors]
            if errors := errors + self._reader.errors:
                raise AssertionError(f"a transactional client failed: {errors[:3]}")
            return holds

        self._cluster.wait_until(checked, what)
