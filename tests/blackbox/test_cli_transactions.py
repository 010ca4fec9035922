"""klamm produce with a transactional.id, and klamm consume under read_committed."""

import contextlib
import random
import signal
import subprocess

import pytest

from harness import batches
from harness.cli import Cli, properties
from harness.client import unique_name
from harness.errors import Code
from harness.scripted_cluster import TOPIC, HangUp, ScriptedCluster, produced
from harness.transactions import PROTOCOLS, Producer, committed_values, last_stable_offset
from harness.wait import PATIENCE_S, wait_for_value, wait_until

LINES = [b"%d" % number for number in range(300)]
COMMITTED = properties({"isolation.level": "read_committed"})


@pytest.fixture
def klamm(pytestconfig):
    return pytestconfig.getoption("klamm").resolve()


@pytest.fixture
def cli(klamm, broker):
    return Cli(klamm, broker.address)


def transactional(name=None, **more):
    settings = {key.replace("_", "."): value for key, value in more.items()}
    return properties({"transactional.id": name or unique_name("txn"), **settings})


@contextlib.contextmanager
def halfway(cli, client, topic, *words):
    """A producer whose first line is in the log."""
    command, pipe = cli.command("produce", topic.name, *words), subprocess.PIPE
    with subprocess.Popen(command, bufsize=0, stdin=pipe, stderr=pipe) as process:
        try:
            process.stdin.write(b"early\n")
            wait_until(lambda: client.end_offset(topic) > 0, "the first line")
            yield process
        finally:
            process.kill()


def failure_of(process, more=b""):
    message = process.communicate(more, PATIENCE_S)[1].decode()
    assert process.returncode == 1 and "Sanitizer" not in message, message
    return message


def test_all_lines_are_committed_together(cli, broker, client):
    topic = client.create_topic(partitions=3)
    words = ("produce", topic.name, *transactional(batch_size=100))
    assert cli.json(*words, stdin=b"\n".join(LINES))["records"] == len(LINES)

    def committed():
        return sorted(value for i in range(3) for value in committed_values(broker, topic, i))

    wait_for_value(committed, sorted(LINES))
    assert cli.json(*words)["records"] == 0


def test_a_bad_line_aborts_those_before_it(cli, broker, client):
    topic = client.create_topic(config={"max.message.bytes": 200})
    with halfway(cli, client, topic, *transactional()) as process:
        message = failure_of(process, b"x" * 300)
    assert "max.message.bytes" in message and "no record is committed" in message
    wait_for_value(lambda: last_stable_offset(client, topic), 2)
    assert committed_values(broker, topic) == []


def test_a_signal_aborts(cli, broker, client, topic):
    with halfway(cli, client, topic, *transactional()) as process:
        process.send_signal(signal.SIGINT)
        process.wait(PATIENCE_S)
        assert "interrupted; no record is committed" in failure_of(process)
    wait_for_value(lambda: last_stable_offset(client, topic), 2)
    assert committed_values(broker, topic) == []


@pytest.mark.parametrize("more", [b"", b"late\n"], ids=["commit", "write"])
def test_a_second_producer_fences_the_first(cli, broker, client, topic, more):
    words = transactional()
    with halfway(cli, client, topic, *words) as process:
        cli.run("produce", topic.name, *words, stdin=b"second")
        message = failure_of(process, more)
    assert "another producer has taken" in message and "no record is committed" in message
    wait_for_value(lambda: committed_values(broker, topic), [b"second"])


def test_settings_that_cannot_work_are_named(cli, topic):
    assert "acks is all" in cli.error("produce", topic.name, *transactional(acks=1))
    too_long = transactional(transaction_timeout_ms=10**9)
    assert "transaction.max.timeout.ms" in cli.error("produce", topic.name, *too_long)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_consumer_gets_what_is_committed_up_to_the_first_open_transaction(
    cli, broker, client, topic, protocol
):
    one, other = Producer(broker, protocol).init(), Producer(broker, protocol).init()
    one.send(topic, [b"aborted"])
    other.send(topic, [b"first"])
    one.abort()
    one.send(topic, [b"second"])
    other.commit()
    one.commit()
    other.send(topic, [b"open"])
    client.append(topic, [b"plain"])
    for limit in (1, 1 << 20):
        words = (*COMMITTED, *properties({"max.partition.fetch.bytes": limit}))
        assert cli.lines("consume", topic.name, "-e", *words) == [b"first", b"second"]
    other.abort()
    words = ("consume", topic.name, "-e", "-p0", "--offset=3", *COMMITTED)
    assert cli.lines(*words) == [b"second", b"plain"]


# Faults that a real coordinator cannot be made to show at will


class Coordinator:
    """Plays one on a scripted cluster. `fault(api)` says what befalls each request."""

    def __init__(self, cluster, protocol, fault=lambda api: None):
        self.cluster, self.protocol, self.fault = cluster, protocol, fault
        self.home, self.has_partition, self.ends = 0, False, []
        cluster.features = {"transaction.version": protocol}
        handlers = {
            "InitProducerId": lambda _: None,
            "AddPartitionsToTxn": self.add,
            "EndTxn": lambda request: self.ends.append(request.committed),
        }
        cluster.script |= {api: self.served(api, act) for api, act in handlers.items()}
        cluster.script["FindCoordinator"] = lambda *_: cluster.brokers()[self.home]
        cluster.script["Produce"] = self.produce

    def add(self, _):
        self.has_partition = True

    def produce(self, broker, request):
        (batch,) = batches.read(request.topic_data[0].partition_data[0].records)
        is_known = self.has_partition or self.protocol == 2
        if not (is_known and request.transactional_id and batch.attributes & batches.TRANSACTIONAL):
            return produced(Code.INVALID_TXN_STATE)
        return self.cluster.produce(broker, request)

    def served(self, api, act):
        def serve(broker, request):
            fault = self.fault(api)
            if fault == "lose request":
                raise HangUp
            if fault == "move":
                self.home = 1 - self.home
            code = fault if isinstance(fault, Code) else Code.NONE
            code = code if broker == self.home else Code.NOT_COORDINATOR
            if code == Code.NONE:
                act(request)
            if fault == "lose reply":
                raise HangUp
            if api != "AddPartitionsToTxn":
                return {"error_code": code, "producer_id": 7, "producer_epoch": 1}
            result = {"name": TOPIC, "results_by_partition": [{"partition_error_code": code}]}
            return {"results_by_topic_v3_and_below": [result]}

        return serve


@pytest.fixture
def scripted():
    with ScriptedCluster() as cluster:
        yield cluster


def quickly(**more):
    pauses = {"retry_backoff_ms": 1, "retry_backoff_max_ms": 5}
    return ("produce", TOPIC, *transactional(**pauses, batch_size=200, **more))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_commit_gets_through_every_passing_fault(klamm, scripted, protocol):
    faults = ["lose request", "lose reply", "move"]
    faults += [Code.CONCURRENT_TRANSACTIONS, Code.COORDINATOR_LOAD_IN_PROGRESS]
    rng, left = random.Random(protocol), {}

    def fault(api):
        coming = left.setdefault(api, rng.sample(faults, len(faults)))
        return coming.pop() if coming else None

    coordinator = Coordinator(scripted, protocol, fault)
    Cli(klamm, scripted.address).run(*quickly(), stdin=b"\n".join(LINES))
    assert scripted.values() == LINES and set(coordinator.ends) == {True}
    assert not any(left.values())
    versions = [scripted.versions.get(api) for api in ("AddPartitionsToTxn", "Produce", "EndTxn")]
    assert versions == {1: [3, 11, 4], 2: [None, 12, 5]}[protocol]


@pytest.mark.full
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_commit_that_is_never_answered_is_not_turned_into_an_abort(klamm, scripted, protocol):
    coordinator = Coordinator(scripted, protocol, {"EndTxn": "lose reply"}.get)
    message = Cli(klamm, scripted.address).error(*quickly(max_block_ms=1000), stdin=b"one")
    assert "either all records are committed, or none" in message
    assert set(coordinator.ends) == {True}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_commit_that_is_refused_as_abortable_is_aborted(klamm, scripted, protocol):
    once = {"EndTxn": Code.TRANSACTION_ABORTABLE}
    coordinator = Coordinator(scripted, protocol, lambda api: once.pop(api, None))
    assert "no record is committed" in Cli(klamm, scripted.address).error(*quickly(), stdin=b"one")
    assert coordinator.ends == [False]
