"""Kafka's tools for steering a cluster."""

import json

import pytest

from harness import kafka
from harness.cli import Cli
from harness.client import BROKER, TOPIC
from harness.errors import Code
from harness.steering import reassign, reassignments, wait_until_reassigned
from harness.wait import wait_for_value

pytestmark = pytest.mark.full


def tool(cluster, name, *args):
    return kafka.tool(name, *args, "--bootstrap-server", cluster[1].address)


def write_plan(tmp_path, topic, replicas):
    path = tmp_path / "plan.json"
    partitions = [{"topic": topic.name, "partition": 0, "replicas": replicas}]
    path.write_text(json.dumps({"version": 1, "partitions": partitions}))
    return ("--reassignment-json-file", path)


def test_reassign_partitions_generates_executes_throttles_and_verifies(shared_cluster, tmp_path):
    cluster = shared_cluster
    topic = cluster.create_topic(assignment=[[1, 2]])
    acknowledged = cluster.produce(topic, count=100)
    topics = tmp_path / "topics.json"
    topics.write_text(json.dumps({"version": 1, "topics": [{"topic": topic.name}]}))
    generate = ("--generate", "--topics-to-move-json-file", topics, "--broker-list", "2,3")
    proposal = json.loads(tool(cluster, "reassign-partitions", *generate).splitlines()[-1])
    plan = write_plan(tmp_path, topic, proposal["partitions"][0]["replicas"])

    def throttles():
        client = cluster[3].client()
        rate = client.configs(BROKER, "3").get("follower.replication.throttled.rate")
        replicas = client.configs(TOPIC, topic.name)["follower.replication.throttled.replicas"]
        return (rate is not None and rate.value == "1000000", replicas.value)

    tool(cluster, "reassign-partitions", "--execute", *plan, "--throttle", "1000000")
    wait_for_value(throttles, (True, "0:3"))
    wait_until_reassigned(cluster, topic)
    assert f"{topic.name}-0 is completed" in tool(cluster, "reassign-partitions", "--verify", *plan)
    wait_for_value(throttles, (False, ""))
    assert cluster.isr_of(topic) == {2, 3}
    assert cluster.consume_all(topic) == acknowledged


def test_reassign_partitions_lists_and_cancels(shared_cluster, tmp_path):
    cluster = shared_cluster
    topic = cluster.create_topic(assignment=[[1]])
    cluster[3].stop()
    assert reassign(cluster, topic, [3]) == Code.NONE
    listing = tool(cluster, "reassign-partitions", "--list")
    assert f"{topic.name}-0: replicas: 3,1. adding: 3. removing: 1." in listing
    plan = write_plan(tmp_path, topic, [3])
    tool(cluster, "reassign-partitions", "--cancel", *plan, "--preserve-throttles")
    assert reassignments(cluster, topic) == {}


def test_leader_election_elects_preferred_replicas(shared_cluster):
    cluster = shared_cluster
    topic = cluster.create_topic(assignment=[[2, 1]])
    assert reassign(cluster, topic, [1, 2]) == Code.NONE
    args = ("leader-election", "--election-type", "preferred")
    assert f"{topic.name}-0" in tool(cluster, *args, "--all-topic-partitions")
    cluster.wait_for_leader(topic, cluster[1])
    again = tool(cluster, *args, "--topic", topic.name, "--partition", "0")
    assert "Valid replica already elected" in again


def test_cluster_gives_the_id_lists_endpoints_and_unregisters(shared_cluster):
    cluster = shared_cluster
    assert cluster.call("DescribeCluster").cluster_id in tool(cluster, "cluster", "cluster-id")
    cluster[3].stop()
    cluster.wait_for_brokers([1, 2])

    def states():
        listing = tool(cluster, "cluster", "list-endpoints", "--include-fenced-brokers")
        return {int(row.split()[0]): row.split()[-2] for row in listing.splitlines()[1:]}

    assert states() == {1: "unfenced", 2: "unfenced", 3: "fenced"}
    assert "no longer registered" in tool(cluster, "cluster", "unregister", "--id", "3")
    assert states() == {1: "unfenced", 2: "unfenced"}


@pytest.mark.klamm_only("klamm.version is Klamm's own")
def test_features_describes_raises_and_lowers_the_level(new_node):
    node = new_node({"unstable.feature.versions.enable": "true"}).start()

    def features(*args):
        return kafka.tool("features", "--bootstrap-server", node.address, *args)

    def level():
        (row,) = [line for line in features("describe").splitlines() if "klamm.version" in line]
        words = row.split()
        return int(words[words.index("FinalizedVersionLevel:") + 1])

    assert "was upgraded to 6" in features("upgrade", "--feature", "klamm.version=6")
    assert level() == 6
    assert "was downgraded to 4" in features("downgrade", "--feature", "klamm.version=4")
    assert level() == 4


def test_reassign_partitions_runs_a_plan_of_klamms(shared_cluster, pytestconfig, tmp_path):
    cluster, path = shared_cluster, tmp_path / "plan.json"
    topic = cluster.create_topic(assignment=[[1]] * 3)
    cli = Cli(pytestconfig.getoption("klamm").resolve(), cluster[1].address)
    path.write_bytes(cli.run("placement", "plan", "--drain=1", "--topic", topic.name).stdout)
    tool(cluster, "reassign-partitions", "--execute", "--reassignment-json-file", path)
    wait_until_reassigned(cluster, topic)
    assert all(cluster.replicas_of(topic, index) != [cluster[1]] for index in range(3))


def test_configs_shows_and_changes_a_loggers_level(new_node):
    node = new_node().start()
    subject = ["--bootstrap-server", node.address, "--entity-type", "broker-loggers"]
    subject += ["--entity-name", str(node.id)]
    kafka.tool("configs", *subject, "--alter", "--add-config", "root=WARN")
    assert "root=WARN" in kafka.tool("configs", *subject, "--describe")
