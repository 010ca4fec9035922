"""Stock clients and Kafka's tools against a cluster of three."""

import contextlib
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from confluent_kafka import Consumer, TopicPartition

from harness import kafka
from harness.client import unique_name
from harness.groups import Group
from harness.node import DIE_WITH_PARENT

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def shared_layout():
    selector = "org.apache.kafka.common.replica.RackAwareReplicaSelector"
    settings = {"min.insync.replicas": 2, "replica.selector.class": selector}
    return {"combined": 3, "racks": "abc", "settings": settings}


@pytest.fixture(params=["java", "librdkafka", "franz-go", "kafka-python"])
def stream_command(request, shared_cluster):
    """A program that takes a topic and a group. It produces 0, 1, 2 and so on until its input ends,
    and prints each value that it consumes. Once it has had all, it commits and prints "sent N"."""
    brokers = shared_cluster.bootstrap_servers
    match request.param:
        case "java":
            return [kafka.SCRIPT, "java", HERE / "java/Clients.java", "stream", brokers]
        case "franz-go":
            return [request.getfixturevalue("franz_go"), brokers, "stream"]
    return [sys.executable, HERE / "python/stream.py", request.param, brokers]


def test_a_client_streams_through_the_kill_of_its_leader_and_coordinator(
    shared_cluster, stream_command, tmp_path
):
    cluster, group = shared_cluster, unique_name("group")
    victim = cluster.coordinator_of(group)
    heirs = [node.id for node in cluster.nodes if node is not victim]
    topic = cluster.create_topic(assignment=[[victim.id, *heirs]])
    output = tmp_path / "output"

    def wait_for_lines(count):
        def enough():
            assert client.poll() is None
            return output.read_bytes().count(b"\n") >= count

        cluster.wait_until(enough, f"{count} records to be consumed")

    command = [*DIE_WITH_PARENT, *stream_command, topic.name, group]
    with (
        output.open("wb") as stdout,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout) as client,
        contextlib.ExitStack() as stack,
    ):
        stack.callback(client.kill)
        wait_for_lines(100)
        victim.kill()
        wait_for_lines(cluster.leader_of(topic).client().end_offset(topic) + 100)
        client.stdin.close()
        assert client.wait(120) == 0

    *consumed, last = output.read_bytes().splitlines()
    sent = [b"%d" % number for number in range(int(last.removeprefix(b"sent ")))]
    assert consumed == sent
    assert cluster.consume_all(topic) == sent
    assert Group(cluster.coordinator_of(group), group).offsets() == {(topic.name, 0): len(sent)}


@pytest.mark.parametrize(("rack", "source_id"), [("c", 3), ("elsewhere", 1)])
def test_a_consumer_fetches_from_the_replica_in_its_rack(shared_cluster, rack, source_id):
    cluster = shared_cluster
    topic = cluster.create_topic(assignment=[[1, 2, 3]])
    acknowledged = cluster.produce(topic, count=2000)
    statistics, consumed = [], []
    settings = {
        "bootstrap.servers": cluster.bootstrap_servers,
        "group.id": unique_name("group"),
        "client.rack": rack,
        "statistics.interval.ms": 50,
        "stats_cb": lambda text: statistics.append(json.loads(text)),
    }
    with contextlib.closing(Consumer(settings)) as consumer:
        consumer.assign([TopicPartition(topic.name, 0, 0)])

        def poll():
            consumed.extend(message.value() for message in consumer.consume(2000, 0.05))

        cluster.wait_until(lambda: poll() or len(consumed) >= len(acknowledged), "all records")
        seen = len(statistics)
        cluster.wait_until(lambda: poll() or len(statistics) > seen + 1, "new statistics")
    assert consumed == acknowledged
    size = sum(map(len, acknowledged))
    brokers = statistics[-1]["brokers"].values()
    assert [each["nodeid"] for each in brokers if each["rxbytes"] > size] == [source_id]


@pytest.mark.parametrize(
    "option", ["--bootstrap-server", pytest.param("--bootstrap-controller", marks=pytest.mark.full)]
)
def test_the_metadata_quorum_tool_describes_the_voters(shared_cluster, option):
    cluster = shared_cluster
    active = cluster.active_controller()
    node = next(node for node in cluster.nodes if node is not active)
    address = node.address if option == "--bootstrap-server" else node.controller_address

    def describe(what):
        return kafka.tool("metadata-quorum", option, address, "describe", what)

    status = dict(re.findall(r"^(\w+):\s+(.*)$", describe("--status"), re.MULTILINE))
    assert status["ClusterId"] == cluster.call("Metadata", topics=[]).cluster_id
    assert status["LeaderId"] == str(active.id)
    assert {voter["id"]: voter["endpoints"] for voter in json.loads(status["CurrentVoters"])} == {
        voter.id: [f"CONTROLLER://{voter.controller_address}"] for voter in cluster.voters
    }
    rows = [line.split() for line in describe("--replication").splitlines()[1:]]
    assert {int(row[0]): row[-1] for row in rows} == {
        voter.id: "Leader" if voter is active else "Follower" for voter in cluster.voters
    }
