"""A transactional producer that works in the background, unreliably, and keeps a history.

It is a raw client, since no stock one can be made to deliver a request late. It takes the
precautions that stock ones take: under protocol 1 it gets a new epoch after any doubt.
"""

import contextlib
import logging
import random
import threading
import time
from collections.abc import Callable
from typing import Any

from harness.client import Client, RefusedError, Topic
from harness.cluster import Cluster
from harness.codec import Struct
from harness.errors import Code
from harness.node import Node
from harness.transactions import PASSING, TRANSACTION_KEY, Producer, Routes
from soak.checker import Outcome, Transaction

_SHORT_TIMEOUT_MS = 300
_TIMEOUTS_MS = (_SHORT_TIMEOUT_MS, 1000, 60_000)
_PAUSE_S = 0.1  # At most, between transactions.
_RETRY_PAUSE_S = 0.02
_GIVE_UP_CHANCE = 0.03  # After each failure.
_LATE_CHANCE = (
    0.25  # That a copy of an EndTxn is kept, to be delivered during the next transaction.
)

# How a transaction's producer means to end it, with weights.
_ENDINGS = {"commit": 12, "abort": 4, "commit unheard": 2, "commit delayed": 1, "dawdle": 2}

_RETRIED = (
    *PASSING,
    Code.NETWORK_EXCEPTION,
    Code.KAFKA_STORAGE_ERROR,
    Code.UNKNOWN_TOPIC_OR_PARTITION,
    Code.UNKNOWN_TOPIC_ID,
)
# What follows a timeout or a late request. Any other error fails the run.
_ENDED = (
    Code.PRODUCER_FENCED,
    Code.INVALID_PRODUCER_EPOCH,
    Code.INVALID_TXN_STATE,
    Code.TRANSACTION_ABORTABLE,
)

_log = logging.getLogger("transactor")


class _GaveUpError(Exception):
    pass


class _ImpatientRoutes(Routes):
    """Knows only what brokers tell it, and believes that until told to forget."""

    def __init__(self, cluster: Cluster, rng: random.Random, timeout_s: float) -> None:
        super().__init__(cluster)
        self._nodes = {node.id: node for node in cluster.brokers}
        self._rng = rng
        self._timeout_s = timeout_s
        self._leaders: dict[int, int] = {}
        self._coordinators: dict[int, tuple[str, int]] = {}  # By key type, the last key and node.
        self._informant = rng.choice(cluster.brokers)

    def forget(self) -> None:
        self._leaders.clear()
        self._coordinators.clear()
        self._informant = self._rng.choice(list(self._nodes.values()))
        while self._clients:
            self._clients.popitem()[1].close()

    def client(self, node: Node) -> Client:
        if node not in self._clients:
            self._clients[node] = Client(node.address, self._timeout_s)
        return self._clients[node]

    def leader(self, topic: Topic, partition: int = 0) -> Node:
        if not self._leaders:
            found = self.client(self._informant).metadata(topic.name).partitions
            self._leaders = {each.partition_index: each.leader_id for each in found}
        return self._node(self._leaders.get(partition, -1))

    def coordinator(self, key: str, key_type: int = TRANSACTION_KEY) -> Node:
        if self._coordinators.get(key_type, ("", -1))[0] != key:
            call = self.client(self._informant).call
            reply = call("FindCoordinator", key_type=key_type, coordinator_keys=[key])
            self._coordinators[key_type] = key, reply.coordinators[0].node_id
        return self._node(self._coordinators[key_type][1])

    def _node(self, node_id: int) -> Node:
        if node_id not in self._nodes:
            raise ConnectionError("no broker is named")
        return self._nodes[node_id]


class Transactor(Producer):
    def __init__(
        self, cluster: Cluster, topic: Topic, protocol: int, name: str, seed: int, timeout_s: float
    ) -> None:
        super().__init__(cluster, protocol, name=name)
        self._rng = random.Random(f"{seed} {name}")
        self.routes: _ImpatientRoutes = _ImpatientRoutes(cluster, self._rng, timeout_s)
        self.round = 0  # It goes into the names of transactions.
        self.history: list[Transaction] = []
        self.last_committed = -1  # Its index in the history.
        self.committed_offsets: dict[int, int] = {}  # The latest record's, by partition.
        self.errors: list[str] = []
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.finishing = threading.Event()
        self.abandoned = threading.Event()
        self._topic = topic
        self._partitions = range(len(cluster.brokers))
        self._doubts = 0  # Requests that may or may not have taken effect, or may yet.
        self._late: dict[str, Any] | None = None  # The fields of an EndTxn that is on its way.

    def insist(self, attempt: Callable[[], Struct], what: str) -> Struct:
        while not self.abandoned.is_set():
            try:
                code = (result := attempt()).error_code
            except OSError as error:
                _log.warning("%s: %s: %r", self.name, what, error)
                code = Code.NETWORK_EXCEPTION
            if code == Code.NONE:
                return result
            if code != Code.CONCURRENT_TRANSACTIONS:
                _log.warning("%s at epoch %d: %s: %r", self.name, self.epoch, what, code)
                if code in _ENDED:
                    raise RefusedError(code)
                if code not in _RETRIED:
                    raise AssertionError(f"{self.name}: {what} was answered with {code!r}")
                self._doubts += 1
                self.routes.forget()
                if self._rng.random() < _GIVE_UP_CHANCE:
                    break
            time.sleep(_RETRY_PAUSE_S)
        raise _GaveUpError

    def _run(self) -> None:
        try:
            self._start_over()
            while not self.finishing.is_set():
                if not self._transact():
                    self._start_over()
                time.sleep(self._rng.choice([0, self._rng.uniform(0, _PAUSE_S)]))
            self._start_over()
        except Exception as error:
            self.errors.append(repr(error))
        finally:
            self.routes.forget()

    def _start_over(self) -> None:
        """Ends whatever is open, as a producer that recovers does or as a new process does."""
        self.timeout_ms = self._rng.choice(_TIMEOUTS_MS)
        while not self.abandoned.is_set():
            with contextlib.suppress(RefusedError, _GaveUpError):
                (self.bump_epoch if self.id >= 0 and self._rng.random() < 0.5 else self.init)()
                return

    def _transact(self) -> bool:
        """Returns whether the next transaction can follow at once."""
        name = f"{self.name}/round-{self.round}/{len(self.history)}"
        self.history.append(transaction := Transaction(name, self.protocol))
        self._doubts = 0
        try:
            offsets = self._write(transaction)
            is_ended = self._end(transaction)
        except (RefusedError, _GaveUpError):
            return False
        is_exposed = transaction.is_exposed
        if transaction.outcome is Outcome.COMMITTED and not is_exposed:
            self.committed_offsets = self.committed_offsets | offsets
            self.last_committed = len(self.history) - 1
        return is_ended and not is_exposed and (self.protocol == 2 or self._doubts == 0)

    def _write(self, transaction: Transaction) -> dict[int, int]:
        partitions = self._rng.choices(self._partitions, k=self._rng.randint(2, 4))
        late_at = self._rng.randrange(len(partitions))
        offsets = {}
        for step, partition in enumerate(partitions):
            if step == late_at:
                self._deliver_late_end(transaction, is_open=step > 0)
            transaction.values.append(value := f"{transaction.name}/{step}".encode())
            offsets[partition] = self.send(self._topic, [value], partition)
        if self._rng.random() < 0.5:
            transaction.has_offset = True
            self.send_offset(transaction.name, self._topic, 1)
        return offsets

    def _end(self, transaction: Transaction) -> bool:
        """Returns whether the producer saw it end."""
        (ending,) = self._rng.choices(list(_ENDINGS), list(_ENDINGS.values()))
        if ending == "commit delayed" or self._rng.random() < _LATE_CHANCE:
            self._late = self.identity() | {"committed": ending != "abort"}
        if ending == "commit delayed":  # Until its producer has a new epoch.
            return False
        if ending == "abort":
            self.abort(waits=False)
            return True
        if ending == "dawdle" and self.timeout_ms == _SHORT_TIMEOUT_MS:
            time.sleep(self._rng.uniform(0.8, 1.4) * self.timeout_ms / 1000)

        transaction.outcome = Outcome.UNKNOWN
        if ending == "commit unheard":  # It races the request for a new epoch.
            body = self.identity() | {"committed": True}
            with contextlib.suppress(OSError):
                self.routes.client(self.coordinator()).send(
                    "EndTxn", self.version("EndTxn"), **body
                )
            self.routes.forget()
            return False
        doubts = self._doubts
        try:
            self.commit(waits=False)
        except RefusedError:
            if self._doubts == doubts:
                transaction.outcome = Outcome.ABORTED
            raise
        transaction.outcome = Outcome.COMMITTED
        return True

    def _deliver_late_end(self, transaction: Transaction, *, is_open: bool) -> None:
        fields, self._late = self._late, None
        if fields is None:
            return
        transaction.late_end_age = self.epoch - fields["producer_epoch"]
        try:
            transaction.took_late_end = self.end_txn(**fields).error_code == Code.NONE and is_open
        except OSError:
            self.routes.forget()
