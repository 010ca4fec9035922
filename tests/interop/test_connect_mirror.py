"""Mirrors between Apache Kafka and Klamm. The worker is the program under test, unless a test
says otherwise."""

import contextlib
import json
import re
from pathlib import Path

import pytest
from confluent_kafka import Consumer, Producer

from harness import kafka
from harness.client import TOPIC, succeeded, unique_name
from harness.connect import KAFKA, connector_path, write_properties
from harness.errors import Code
from harness.groups import Group
from harness.mirror import Flow, records_in
from harness.node import QUICK_SETTINGS, Node, Program
from harness.wait import PATIENCE_S, wait_for_value, wait_until

pytestmark = pytest.mark.full

GUIDE = kafka.ROOT / "docs/migrating.md"
READER = Path(__file__).parent / "java" / "ReadCheckpoints.java"
PARTITIONS = (0, 1)


@pytest.fixture(scope="module")
def klamm(pytestconfig):
    return Program(pytestconfig.getoption("klamm").resolve())


@pytest.fixture(scope="module")
def nodes(klamm, tmp_path_factory):
    settings = QUICK_SETTINGS | {"transaction.state.log.num.partitions": 1}
    with (
        Node(KAFKA, tmp_path_factory.mktemp("kafka"), settings) as kafka_node,
        Node(klamm, tmp_path_factory.mktemp("klamm"), QUICK_SETTINGS) as klamm_node,
    ):
        yield {"kafka": kafka_node.start(), "klamm": klamm_node.start()}


def files_of_guide(nodes, old, new, topic):
    """The guide's files, for these one-broker clusters and a hurried test."""
    files = {}
    for name, text in re.findall(r"```properties\n# (\w+)\S*\n(.*?)```", GUIDE.read_text(), re.S):
        words = {"kafka": old, "klamm": new}
        words |= {f"{side}:9092": nodes[alias].address for side, alias in words.items()}
        settings = dict(line.split("=", 1) for line in text.splitlines())
        for key, value in settings.items():
            settings[key] = words.get(value, value)
            if key.endswith(("replication.factor", ".seconds")):
                settings[key] = "1"
        files[name] = settings | ({"topics": topic} if "topics" in settings else {})
    files["worker"]["offset.flush.interval.ms"] = "100"
    return files


class Application:
    """A producer of numbered records and a consumer, which move from cluster to cluster."""

    def __init__(self, node):
        self.topic, self.group = unique_name("orders"), unique_name("billing")
        self.written = {partition: [] for partition in PARTITIONS}
        self.read = {partition: [] for partition in PARTITIONS}
        client = node.client()
        topic = client.create_topic(partitions=len(PARTITIONS), name=self.topic)
        for partition in PARTITIONS:  # So that no offset is the same on both sides.
            client.append(topic, [b"expired"] * (1000 + partition), partition)
            succeeded(client.delete_records(topic, 1000 + partition, partition))

    def write(self, node, count):
        """On Kafka in transactions, with an aborted one before each."""
        settings = {} if node.is_klamm else {"transactional.id": unique_name()}
        producer = Producer({"bootstrap.servers": node.address} | settings)
        if settings:
            producer.init_transactions(PATIENCE_S)
        for _ in range(count // 50):
            if settings:
                producer.begin_transaction()
                producer.produce(self.topic, b"aborted", partition=0)
                assert producer.flush(PATIENCE_S) == 0
                producer.abort_transaction(PATIENCE_S)
                producer.begin_transaction()
            for partition, values in self.written.items():
                for _ in range(50):
                    values.append(b"%d" % len(values))
                    producer.produce(self.topic, values[-1], partition=partition)
            assert producer.flush(PATIENCE_S) == 0
            if settings:
                producer.commit_transaction(PATIENCE_S)

    def consume(self, node, up_to, *, reset="error"):
        """Reads until each partition has given so many different records, and commits there."""
        settings = {
            "bootstrap.servers": node.address,
            "group.id": self.group,
            "auto.offset.reset": reset,
            "enable.auto.offset.store": False,
            "fetch.wait.max.ms": 20,
        }
        with contextlib.closing(Consumer(settings)) as consumer:
            consumer.subscribe([self.topic])
            while any(len(set(values)) < up_to for values in self.read.values()):
                message = consumer.poll(PATIENCE_S)
                assert message is not None and message.error() is None
                if len(set(self.read[message.partition()])) < up_to:
                    self.read[message.partition()].append(message.value())
                    consumer.store_offsets(message)

    def wait_for_copies(self, node):
        client = node.client()
        for partition, values in self.written.items():
            wait_for_value(
                lambda p=partition: [
                    record.value
                    for record in committed_records(client, self.topic, p)
                    if record.value != b"aborted"
                ],
                values,
            )

    def wait_for_offsets(self, node, *, is_exact):
        """Until the group is at its next record, or, if not exact, has offsets at all."""
        client, group = node.client(), Group(node, self.group)
        expected = {}
        for partition, values in self.read.items():
            records = committed_records(client, self.topic, partition)
            (offset,) = (one.offset for one in records if one.value == b"%d" % len(set(values)))
            expected[self.topic, partition] = offset
        if is_exact:
            wait_for_value(group.offsets, expected)
        else:
            wait_for_value(lambda: group.offsets().keys(), expected.keys())

    def assert_no_gap(self, *, is_exact):
        once_each = {key: list(dict.fromkeys(values)) for key, values in self.read.items()}
        assert (self.read if is_exact else once_each) == self.written


def committed_records(client, name, partition):
    """Without transactions' markers, which alone have keys here."""
    return [record for record in records_in(client, name, partition) if record.key is None]


def start_mirror(new_worker, files, *connectors):
    worker = new_worker(files["worker"]["bootstrap.servers"], files["worker"])
    paths = [write_properties(worker.folder / f"{n}.properties", files[n]) for n in connectors]
    return worker.start(paths)


def move(application, nodes, old, new, worker):
    """The guide's steps 2 to 4, while the group is well behind."""
    is_exact = worker.is_klamm
    application.wait_for_copies(nodes[new])
    application.consume(nodes[old], len(application.written[0]) - 130)
    application.write(nodes[old], 100)
    application.wait_for_copies(nodes[new])
    application.wait_for_offsets(nodes[new], is_exact=is_exact)
    application.consume(nodes[new], len(application.written[0]) - 20)
    application.write(nodes[old], 50)
    application.wait_for_copies(nodes[new])
    worker.stop()


def ends_of(klamm, node, topic):
    words = ["groups", "reset-offsets", "nobody", "--topic", topic, "--to-latest", "--dry-run"]
    plan = json.loads(kafka.run(klamm.klamm, *words, "--json", "-b", node.address))
    return {entry["partition"]: entry["new_offset"] for entry in plan["partitions"]}


@pytest.mark.parametrize(("old", "new"), [("kafka", "klamm"), ("klamm", "kafka")])
def test_the_guide_moves_an_application_and_moves_it_back(nodes, klamm, new_worker, old, new):
    application = Application(nodes[old])
    application.write(nodes[old], 300)
    application.consume(nodes[old], 40, reset="earliest")

    files = files_of_guide(nodes, old, new, application.topic)
    worker = start_mirror(new_worker, files, "records", "groups")
    move(application, nodes, old, new, worker)
    ends = ends_of(klamm, nodes[new], application.topic)
    assert ends == dict.fromkeys(PARTITIONS, 450)
    application.write(nodes[new], 300)

    files = files_of_guide(nodes, new, old, application.topic)
    worker = start_mirror(new_worker, files, "groups")
    worker.submit(files["records"], "records", initial_state="STOPPED")
    worker.wait_for_states("records", "STOPPED", [])
    offsets = [
        {
            "partition": {"cluster": new, "topic": application.topic, "partition": partition},
            "offset": {"offset": end - 1},
        }
        for partition, end in ends.items()
    ]
    worker.ok("PATCH", connector_path("records", "offsets"), {"offsets": offsets})
    worker.resume_connector("records", tasks=2)
    move(application, nodes, new, old, worker)
    application.write(nodes[old], 50)
    application.consume(nodes[old], len(application.written[0]))
    application.assert_no_gap(is_exact=worker.is_klamm)


@pytest.fixture
def flow(nodes):
    return Flow(nodes["kafka"], nodes["klamm"])


@pytest.fixture
def trimmed(flow):
    """Its offsets are 20 more than its copy's."""
    topic = flow.source_client.create_topic()
    flow.source_client.append(topic, [b"expired"] * 20)
    succeeded(flow.source_client.delete_records(topic, 20))
    return topic


def test_kafkas_reader_finds_the_checkpoints(flow, trimmed, new_worker):
    flow.source_client.append(trimmed, [b"x"] * 7)
    group = Group(flow.source)
    assert group.commit(trimmed, 27, metadata="note") == Code.NONE
    worker = new_worker(flow.target.address).start()
    for kind in ("Source", "Checkpoint"):
        worker.create(flow.connector(kind, {"topics": trimmed.name}))
    wait_for_value(lambda: flow.translated(group.name), {(flow.copy_name(trimmed), 0): 7})

    java = ["java", "-XX:TieredStopAtLevel=1", "-cp", kafka.tool("connect-classpath").strip()]
    found = kafka.run(*java, READER, flow.target.address, flow.source_alias, group.name)
    assert found == f"{flow.copy_name(trimmed)}-0 7 note\n"


@pytest.mark.klamm_only("it runs both kinds of worker")
def test_kafkas_worker_and_klamms_take_over_from_each_other(flow, trimmed, klamm, new_worker):
    """Each goes on from the other's offsets, and translates a new group with the other's syncs."""
    workers, sent, key = unique_name("connect"), [], (flow.copy_name(trimmed), 0)
    for turn, program in enumerate([KAFKA, klamm, KAFKA]):
        group = Group(flow.source)
        assert group.commit(trimmed, 20 + len(sent)) == Code.NONE
        worker = new_worker(flow.target.address, group=workers, program=program).start()
        if turn == 0:
            for kind in ("Source", "Checkpoint"):
                worker.create(flow.connector(kind, {"topics": trimmed.name}), kind)
        else:
            wait_for_value(lambda name=group.name: flow.translated(name), {key: len(sent)})
        batch = [b"%d" % (len(sent) + n) for n in range(30)]
        flow.source_client.append(trimmed, batch)
        sent += batch
        flow.wait_for_sync(trimmed, 20 + len(sent) - 1, len(sent) - 1)
        wait_for_value(
            lambda worker=worker: [one["offset"]["offset"] for one in worker.offsets("Source")],
            [20 + len(sent) - 1],
        )
        worker.stop()
        assert flow.wait_for_copy(trimmed, len(sent)) == sent


@pytest.mark.klamm_only("Kafka's connector does not make the topic")
def test_a_setting_that_the_target_refuses_is_left_out(nodes, new_worker):
    flow = Flow(nodes["klamm"], nodes["kafka"])
    settings = {"leader.preferred.racks": "a", "retention.bytes": 5_000_000}
    topic = flow.source_client.create_topic(settings)
    worker = new_worker(flow.target.address).start()
    worker.create(flow.connector("Source", {"topics": topic.name}))
    copy = flow.target_client.find_topic(flow.copy_name(topic))

    def retention():
        return flow.target_client.configs(TOPIC, copy.name)["retention.bytes"].value

    wait_for_value(retention, "5000000")
    wait_until(lambda: "without the source's leader.preferred.racks" in worker.log(), "a warning")
    flow.source_client.set_configs(TOPIC, topic.name, {"retention.bytes": 6_000_000})
    wait_for_value(retention, "6000000")
