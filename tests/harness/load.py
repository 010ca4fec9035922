"""A stock idempotent producer, librdkafka, that writes in the background and keeps a history."""

import logging
import threading
import time
from collections.abc import Mapping
from typing import Any, Self

from confluent_kafka import KafkaError, Message, Producer

from harness.wait import PATIENCE_S, wait_until

# With these, a client soon gives up on a broker that is silent and finds the new leader.
IMPATIENT_CLIENT: Mapping[str, Any] = {
    "socket.timeout.ms": 2000,
    "socket.connection.setup.timeout.ms": 1000,
    "topic.metadata.refresh.interval.ms": 500,
    "reconnect.backoff.ms": 20,
    "reconnect.backoff.max.ms": 200,
    "retry.backoff.ms": 20,
    "retry.backoff.max.ms": 200,
}

_MAX_UNANSWERED = 200  # Records of one partition.


def value_of(partition: int, number: int) -> bytes:
    return b"%d:%d" % (partition, number)


class Load:
    """Writes value_of(partition, 0), (partition, 1) and so on with acks=all, and never gives up.

    Leaving the `with` block waits for every answer, and raises if one was an error.
    """

    def __init__(
        self,
        bootstrap_servers: str,
        topic: str,
        partitions: int,
        *,
        pause_s: float = 0.005,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        self.topic = topic
        # Each of these is by partition. `offsets` and `times_s` go with `acknowledged`.
        self.sent = [0] * partitions
        self.acknowledged: list[list[bytes]] = [[] for _ in range(partitions)]
        self.offsets: list[list[int | None]] = [[] for _ in range(partitions)]
        self.times_s: list[list[float]] = [[] for _ in range(partitions)]  # Monotonic.
        self.errors: list[str] = []
        self._pause_s = pause_s
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._producer = Producer(
            {
                "bootstrap.servers": bootstrap_servers,
                "enable.idempotence": True,
                "linger.ms": 1,
                "message.timeout.ms": 0,
                "request.timeout.ms": 2000,
                "logger": logging.getLogger("producer"),
                **IMPATIENT_CLIENT,
                **(config or {}),
            }
        )

    def __enter__(self) -> Self:
        self._thread.start()
        try:
            self.wait_for_progress()
        except BaseException:
            self.abandon()
            raise
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                self.finish()
        finally:
            self.abandon()

    def wait_for_progress(self, count: int = 10, timeout_s: float = PATIENCE_S) -> None:
        """Until each partition has acknowledged so many records that are sent after this call."""
        goals = [sent + count for sent in self.sent]

        def behind() -> list[int]:
            self._check()
            return [p for p, goal in enumerate(goals) if len(self.acknowledged[p]) < goal]

        try:
            wait_until(lambda: not behind(), "writes to be acknowledged", timeout_s)
        except TimeoutError as error:
            raise TimeoutError(f"{error} in the partitions {behind()} of {self.topic}") from None

    def finish(self) -> None:
        self._stopping.set()
        self._thread.join()
        if unanswered := self._producer.flush(PATIENCE_S):
            raise TimeoutError(f"{unanswered} records are unanswered after {PATIENCE_S:g} s")
        self._check()

    def abandon(self) -> None:
        self._stopping.set()
        self._thread.join()
        self._producer.purge(blocking=False)
        self._producer.poll(0)

    def _check(self) -> None:
        if self.errors:
            raise AssertionError(f"the producer failed: {self.errors[:3]}")

    def _run(self) -> None:
        try:
            while not self._stopping.is_set():
                for partition, number in enumerate(self.sent):
                    if number - len(self.acknowledged[partition]) < _MAX_UNANSWERED:
                        value = value_of(partition, number)
                        self._producer.produce(
                            self.topic, value, partition=partition, on_delivery=self._answered
                        )
                        self.sent[partition] += 1
                time.sleep(self._pause_s)
                self._producer.poll(0)
        except Exception as error:
            self.errors.append(repr(error))

    def _answered(self, error: KafkaError | None, message: Message) -> None:
        partition, value, offset = message.partition(), message.value(), message.offset()
        if error is not None or partition is None or value is None:
            self.errors.append(f"{value!r}: {error}")
            return
        # A broker may acknowledge a retry without saying where the first copy is.
        self.offsets[partition].append(offset if offset is not None and offset >= 0 else None)
        self.times_s[partition].append(time.monotonic())
        self.acknowledged[partition].append(value)
