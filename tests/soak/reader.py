"""A member of a consumer group, librdkafka, that reads in the background and keeps a history."""

import logging
import threading
from typing import Self

from confluent_kafka import Consumer, KafkaError, TopicPartition

from harness.load import IMPATIENT_CLIENT
from harness.wait import PATIENCE_S
from soak.checker import Entry, Stint


class Reader:
    """Appends a Stint to the list, which members share, each time that it is given a partition."""

    def __init__(self, bootstrap_servers: str, topic: str, group: str, stints: list[Stint]) -> None:
        self.errors: list[str] = []
        self._topic = topic
        self._stints = stints
        self._current: dict[int | None, Stint] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._consumer = Consumer(
            {
                "bootstrap.servers": bootstrap_servers,
                "group.id": group,
                "isolation.level": "read_committed",
                "auto.offset.reset": "earliest",
                "auto.commit.interval.ms": 200,
                "check.crcs": True,
                "session.timeout.ms": 6000,
                "heartbeat.interval.ms": 200,
                "coordinator.query.interval.ms": 500,
                "fetch.wait.max.ms": 100,
                "fetch.error.backoff.ms": 50,
                "logger": logging.getLogger("consumer"),
                **IMPATIENT_CLIENT,
            }
        )

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._stopping.set()
        self._thread.join(PATIENCE_S if failure is None else 1)

    def _assigned(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        for each in partitions:
            self._current[each.partition] = Stint(each.partition, [])
            self._stints.append(self._current[each.partition])

    def _run(self) -> None:
        try:
            self._consumer.subscribe([self._topic], on_assign=self._assigned)
            while not self._stopping.is_set():
                self._poll()
            self._consumer.close()
        except Exception as error:
            self.errors.append(repr(error))

    def _poll(self) -> None:
        # One at a time, or those from before a rebalance would be put down to the stint after it.
        if (message := self._consumer.poll(0.05)) is None:
            return
        if (error := message.error()) is None:
            entry = Entry(message.offset() or 0, message.value() or b"")
            self._current[message.partition()].entries.append(entry)
        elif error.fatal() or error.code() == KafkaError._BAD_MSG:
            self.errors.append(str(error))
        else:
            logging.getLogger("consumer").warning("%s", error)
