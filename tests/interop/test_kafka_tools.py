"""Kafka's own command-line tools."""

import json

import pytest

from harness import kafka
from harness.batches import Record
from harness.client import BROKER, TOPIC, unique_name
from harness.groups import Group
from harness.wait import now_ms


@pytest.fixture
def tool(broker):
    def run(name, *args, stdin=""):
        return kafka.tool(name, "--bootstrap-server", broker.address, *args, stdin=stdin)

    return run


def rows(output):
    return [line.split() for line in output.splitlines() if line.strip()]


def test_console_producer_to_console_consumer_in_a_group_that_resumes(broker, client, tool):
    name, group = unique_name(), Group(broker)
    tool("console-producer", "--topic", name, stdin="one\ntwo\nthree\n")  # Creates the topic.
    consume = ("console-consumer", "--topic", name, "--group", group.name, "--from-beginning")
    assert tool(*consume, "--max-messages", "2") == "one\ntwo\n"
    assert tool(*consume, "--max-messages", "1") == "three\n"
    assert group.offsets() == {(name, 0): 3}


def test_topics_creates_and_describes(client, tool):
    name = unique_name()
    tool("topics", "--create", "--topic", name, "--partitions", "2", "--config", "segment.ms=9000")
    client.find_topic(name)
    summary, *partitions = rows(tool("topics", "--describe", "--topic", name))
    assert summary[4:8] == ["PartitionCount:", "2", "ReplicationFactor:", "1"]
    assert "segment.ms=9000" in summary[-1].split(",")
    assert [" ".join(row[2:10]) for row in partitions] == [
        f"Partition: {index} Leader: 1 Replicas: 1 Isr: 1" for index in (0, 1)
    ]


@pytest.mark.full
def test_topics_lists_grows_and_deletes(client, topic, tool):
    assert [topic.name] in rows(tool("topics", "--list"))
    tool("topics", "--alter", "--topic", topic.name, "--partitions", "3")
    client.wait_until_served(topic, partitions=3)
    with pytest.raises(RuntimeError, match="TopicExistsException"):
        tool("topics", "--create", "--topic", topic.name)
    tool("topics", "--delete", "--topic", topic.name)
    client.wait_until_gone(topic.name)


def test_configs_alters_and_describes_a_topic(client, tool):
    topic = client.create_topic({"segment.ms": 9000})
    change = ("--add-config", "cleanup.policy=[compact,delete]", "--delete-config", "segment.ms")
    tool("configs", "--alter", "--topic", topic.name, *change)
    client.settle()
    assert tool("configs", "--describe", "--topic", topic.name).splitlines()[1:] == [
        "  cleanup.policy=compact,delete sensitive=false synonyms={"
        "DYNAMIC_TOPIC_CONFIG:cleanup.policy=compact,delete, "
        "DEFAULT_CONFIG:log.cleanup.policy=delete}"
    ]


@pytest.mark.full
@pytest.mark.parametrize("entity", [("--broker", "1"), ("--broker-defaults",)], ids=str)
def test_configs_alters_and_describes_brokers(client, topic, tool, entity):
    try:
        tool("configs", "--alter", *entity, "--add-config", "log.retention.bytes=123456789012")
        client.settle()
        assert client.configs(TOPIC, topic.name)["retention.bytes"].value == "123456789012"
        assert "  log.retention.bytes=123456789012 " in tool("configs", "--describe", *entity)
        assert "  node.id=1 " in tool("configs", "--describe", "--broker", "1", "--all")
    finally:
        client.set_configs(BROKER, "".join(entity[1:]), {"log.retention.bytes": None})


def test_consumer_groups_shows_lag(broker, client, topic, tool):
    group = Group(broker)
    client.append(topic, [b"x"] * 5)
    group.commit(topic, 2)
    table = rows(tool("consumer-groups", "--describe", "--group", group.name))
    assert table[-1][:6] == [group.name, topic.name, "0", "2", "5", "3"]


@pytest.mark.full
def test_consumer_groups_lists_resets_and_deletes(broker, client, topic, tool):
    group, other = Group(broker), client.create_topic()
    client.append(topic, [b"x"] * 5)
    group.commit(topic, 2)
    group.commit(other, 0)
    assert [group.name, "Empty"] in rows(tool("consumer-groups", "--list", "--state"))
    on_group = ("consumer-groups", "--group", group.name)
    tool(*on_group, "--reset-offsets", "--to-latest", "--topic", topic.name, "--execute")
    tool(*on_group, "--delete-offsets", "--topic", other.name)
    assert group.offsets() == {(topic.name, 0): 5}
    tool(*on_group, "--delete")
    assert group.state() == "Dead"


@pytest.mark.full
def test_delete_records_and_get_offsets(client, topic, tool, tmp_path):
    time = now_ms() - 1000
    client.append(topic, [Record(b"x", timestamp=time + delta) for delta in (0, 1, 2, 9, 3)])
    plan = {"version": 1, "partitions": [{"topic": topic.name, "partition": 0, "offset": 1}]}
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    assert "low_watermark: 1" in tool(
        "delete-records", "--offset-json-file", tmp_path / "plan.json"
    )
    for when, offset in {"earliest": 1, "latest": 5, "max-timestamp": 3, str(time + 2): 2}.items():
        found = tool("get-offsets", "--topic", topic.name, "--time", when)
        assert found == f"{topic.name}:0:{offset}\n"


@pytest.mark.full
def test_log_dirs(broker, client, topic, tool):
    client.append(topic, [bytes(1000)])
    report = json.loads(tool("log-dirs", "--describe", "--topic-list", topic.name).splitlines()[-1])
    (log_dir,) = report["brokers"][0]["logDirs"]
    assert log_dir["logDir"] == str(broker.log_dirs[0])
    assert [(entry["partition"], entry["size"]) for entry in log_dir["partitions"]] == [
        (f"{topic.name}-0", broker.segments(topic.name)[0].stat().st_size)
    ]


@pytest.mark.full
def test_cluster_features_and_api_versions(broker, client, tool):
    address = ("--bootstrap-server", broker.address)
    cluster_id = client.call("Metadata").cluster_id
    assert kafka.tool("cluster", "cluster-id", *address) == f"Cluster ID: {cluster_id}\n"
    endpoints = rows(kafka.tool("cluster", "list-endpoints", *address))
    assert endpoints[1][:3] == ["1", *broker.address.split(":")]
    (feature,) = (row for row in rows(tool("features", "describe")) if "metadata.version" in row)
    assert feature[feature.index("FinalizedVersionLevel:") + 1].startswith("4.")
    assert "Produce(0): 0 to 13 [usable: 13]" in tool("broker-api-versions")
