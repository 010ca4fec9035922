"""The settings of tiered storage: what is refused, the quotas, and `klamm tier status`."""

import pytest

from harness import tier
from harness.cli import Cli
from harness.client import (
    BROKER,
    DELETE,
    LATEST_TIERED,
    TOPIC,
    config_entries,
    succeeded,
    unique_name,
)
from harness.errors import Code
from harness.refusal import refusal
from harness.steering import SAFE_DOWNGRADE, update_features
from harness.tier import COPIED, TIERED, values
from harness.wait import wait_until

ON = {"remote.storage.enable": "true"}
HELD_S = 1.5  # Without a quota, the work would be done many times over.


@pytest.fixture(autouse=True)
def tiering(request, program, tmp_path_factory):
    settings = tier.folder_settings(program, tmp_path_factory.getbasetemp() / "tier")
    request.applymarker(pytest.mark.settings(settings))
    return settings


@pytest.fixture
def klamm(pytestconfig):
    return pytestconfig.getoption("klamm").resolve()


def creation(client, config):
    spec = {"name": unique_name(), "num_partitions": 1, "replication_factor": 1}
    reply = client.call("CreateTopics", topics=[spec | {"configs": config_entries(config)}])
    return reply.topics[0]


@pytest.mark.parametrize(
    "bad",
    [
        {"cleanup.policy": "compact"},
        {"cleanup.policy": "delete,compact"},
        {"retention.ms": 9, "local.retention.ms": 10},
        {"retention.bytes": 9, "local.retention.bytes": 10},
        {"local.retention.ms": -1},
        {"retention.bytes": 9, "local.retention.bytes": -1},
        {"local.retention.ms": 9, "remote.copy.lag.ms": 10},
        {"retention.bytes": 9, "remote.copy.lag.bytes": 10},
        {"local.retention.ms": 9, "remote.log.copy.disable": "true"},
        {"local.retention.bytes": 9, "remote.log.copy.disable": "true"},
    ],
    ids=str,
)
def test_settings_that_clash_are_refused_only_on_a_tiered_topic(client, bad):
    assert creation(client, ON | bad).error_code == Code.INVALID_CONFIG
    for has, gets in ((ON, bad), (bad, ON)):
        name = client.create_topic(has).name
        assert client.incremental_alter_configs(TOPIC, name, gets).error_code == Code.INVALID_CONFIG


def test_settings_at_the_edge_are_accepted(client):
    for good in (
        {"cleanup.policy": ""},
        {"retention.ms": 9, "local.retention.ms": 9, "remote.copy.lag.ms": 9},
        {"retention.ms": -1, "local.retention.ms": -1, "remote.copy.lag.ms": 10**12},
        {"retention.bytes": 9, "local.retention.bytes": 9, "remote.log.copy.disable": "true"},
    ):
        assert creation(client, ON | good).error_code == Code.NONE, good


def test_no_way_of_switching_off_gets_past_delete_on_disable(client):
    name = client.create_topic(ON).name
    resource = {"resource_type": TOPIC, "resource_name": name, "configs": []}
    for result in (
        client.incremental_alter_configs(TOPIC, name, {"remote.storage.enable": "false"}),
        client.incremental_alter_configs(TOPIC, name, {"remote.storage.enable": None}, DELETE),
        client.call("AlterConfigs", resources=[resource]).responses[0],
    ):
        assert result.error_code == Code.INVALID_CONFIG
        assert "remote.log.delete.on.disable=true" in result.error_message


@pytest.mark.klamm_only("Kafka logs an error and runs on")
def test_a_broker_with_tiered_topics_does_not_start_with_the_switch_off(new_node, tiering):
    node = new_node(tiering).start()
    topic = node.client().create_topic(TIERED)
    tier.fill_tier(node.client(), topic, 15)
    node.stop()
    node.settings[tier.SWITCH] = "false"
    node.launch()
    assert node.wait_for_exit() == 1
    assert "remote.storage.enable" in node.log()
    node.settings[tier.SWITCH] = "true"
    assert tier.read(node.start().client(), topic) == values(0, 15)


@pytest.mark.klamm_only("the messages are Klamm's")
@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("remote.log.storage.manager.class.name", None, "must be S3RemoteStorageManager"),
        ("remote.log.storage.manager.class.name", "com.example.Store", "com.example.Store"),
        ("rsm.config.storage.root", None, "rsm.config.storage.root"),
    ],
)
def test_a_store_that_cannot_work_stops_start_up(new_node, tiering, key, value, words):
    assert words in refusal(new_node(tiering | {key: value}))


def test_secrets_are_neither_described_nor_logged(new_node, tiering):
    keys = (
        "rsm.config.storage.aws.secret.access.key",
        "rlmm.config.remote.log.metadata.common.client.ssl.key.password",
    )
    node = new_node(tiering | dict.fromkeys(keys, "hunter2")).start()
    tier.fill_tier(node.client(), node.client().create_topic(TIERED), 15)
    assert "hunter2" not in str(node.client().configs(BROKER, "1")) + node.log()


@pytest.mark.klamm_only("Kafka needs a file")
def test_with_no_file_three_overrides_are_enough(new_node, tmp_path):
    node = new_node()
    settings = [
        f"{tier.SWITCH}=true",
        "remote.log.storage.manager.class.name=FileSystemRemoteStorageManager",
        f"rsm.config.storage.root={tmp_path}/tier",
        f"listeners=PLAINTEXT://{node.address}",
        "remote.log.manager.task.interval.ms=50",
    ]
    client = node.start([f"--override={each}" for each in settings]).client()
    topic = client.create_topic(COPIED)
    tier.fill(client, topic, 15)
    tier.wait_until_copied(client, topic, 10)
    assert "ignoring" not in node.log()


@pytest.mark.klamm_only("klamm.version is Klamm's own")
def test_tiered_topics_and_level_1_exclude_each_other(new_cluster, tiering):
    cluster = new_cluster(combined=1, settings=tiering).start()
    client = cluster.client()
    topic = client.create_topic(ON)
    assert (
        topic.name in update_features(cluster, {"klamm.version": 1}, SAFE_DOWNGRADE).error_message
    )
    client.delete_topic(topic)
    succeeded(update_features(cluster, {"klamm.version": 1}, SAFE_DOWNGRADE))
    assert "upgrade --feature klamm.version=2" in creation(client, ON).error_message
    succeeded(update_features(cluster, {"klamm.version": 2}))
    succeeded(creation(client, ON))


# Quotas


def limited(new_node, tiering, kind):
    """A client of a broker that allows a byte a second, and a function that lifts the limit."""
    key = f"remote.log.manager.{kind}.max.bytes.per.second"
    window = {f"remote.log.manager.{kind}.quota.window.num": 100}
    client = new_node(tiering | window | {key: 1}).start().client()
    return client, lambda: client.set_configs(BROKER, "1", {key: 10**9})


@pytest.mark.full
def test_the_copy_quota_holds_back_copies_and_with_them_local_deletion(new_node, tiering):
    client, lift = limited(new_node, tiering, "copy")
    topic = client.create_topic(TIERED)
    tier.fill(client, topic, 55)
    tier.wait_until_moved(client, topic, 10)
    with pytest.raises(TimeoutError):
        wait_until(lambda: client.list_offsets(topic, LATEST_TIERED).offset > 9, "more", HELD_S)
    assert tier.read(client, topic) == values(0, 55)
    lift()
    tier.wait_until_moved(client, topic, 50)


@pytest.mark.full
def test_the_fetch_quota_holds_back_only_reads_from_the_tier(new_node, tiering):
    client, lift = limited(new_node, tiering, "fetch")
    first, second = client.create_topic(TIERED), client.create_topic(TIERED)
    for topic in (first, second):
        tier.fill_tier(client, topic, 15)
    tier.fetch_some(client, first, 0)
    with pytest.raises(TimeoutError):
        wait_until(lambda: succeeded(client.fetch(second, 0)).batches, "records", HELD_S)
    assert tier.read(client, second, 10) == values(10, 15)
    lift()
    assert tier.read(client, second) == values(0, 15)


# klamm tier status


def test_status_shows_the_ranges_and_the_backlog_of_tiered_topics(klamm, broker, client):
    cli = Cli(klamm, broker.address)
    plain, topic = client.create_topic(), client.create_topic(COPIED, partitions=3)
    tier.fill(client, topic, 35)
    tier.fill(client, topic, 5, partition=1)
    tier.wait_until_copied(client, topic, 30)
    succeeded(client.delete_records(topic, 3))
    usual = {"topic": topic.name, "tiered": None, "copying": True, "error": None}
    assert [
        row for row in cli.json("tier", "status") if row["topic"] in (topic.name, plain.name)
    ] == [
        usual
        | {"partition": 0, "tiered": {"first": 3, "last": 29}}
        | {"local": {"first": 3, "last": 34}, "backlog": 5},
        usual | {"partition": 1, "local": {"first": 0, "last": 4}, "backlog": 5},
        usual | {"partition": 2, "local": None, "backlog": 0},
    ]

    client.set_configs(TOPIC, topic.name, {"local.retention.bytes": 1})
    tier.wait_until_moved(client, topic, 30)
    paused = {"remote.log.copy.disable": "true", "local.retention.bytes": -2}
    client.set_configs(TOPIC, topic.name, paused)
    tier.fill(client, topic, 55)
    assert [line.decode().split()[1:] for line in cli.lines("tier", "status", topic.name)] == [
        ["PARTITION", "TIERED", "LOCAL", "BACKLOG", "COPYING"],
        ["0", "3-29", "30-54", "25", "no"],
        ["1", "-", "0-4", "5", "no"],
        ["2", "-", "-", "0", "no"],
    ]
    assert "is not tiered" in cli.error("tier", "status", plain.name)
    assert "nowhere" in cli.error("tier", "status", "nowhere")
