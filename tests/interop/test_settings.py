"""Holds our tables of settings, and what DescribeConfigs says of them, against Kafka 4.4's."""

import re
from pathlib import Path

import pytest

from harness import kafka
from harness.client import BROKER, TOPIC
from harness.node import Program

# Kafka's authorizer reads these, which its table of settings does not have.
OF_THE_AUTHORIZER = {"allow.everyone.if.no.acl.found", "super.users"}
OUR_OWN = {
    "cluster.id",
    "http.basic.auth.file",
    "http.listener",
    "logger.format",
    "logger.level",
    "remote.log.copy.verify",
    "remote.log.reader.cache.bytes",
    "java.security.auth.login.config",
    "sasl.scram.initial.users",
    *(f"http.console.{key}" for key in ("enable", "hosts", "listener.name", "session.timeout.ms")),
    *(f"metadata.etcd.{key}" for key in ("endpoints", "prefix", "program", "peer.port")),
    *(f"replica.placer.{key}" for key in ("class.name", "priority", "timeout.ms")),
    *(f"auto.replica.rebalance.{key}" for key in ("enable", "delay.ms", "max.moves")),
}
# Kafka keeps these in a table apart, and describes them only when they are set.
THROTTLES = {
    "leader.replication.throttled.rate",
    "follower.replication.throttled.rate",
    "replica.alter.log.dirs.io.max.bytes.per.second",
}
# Kafka requires these; we give them defaults.
OPTIONAL_HERE = {"node.id", "process.roles", "controller.listener.names"}

ROW = re.compile(
    r'^(?:SETTING|CHOICE|NO_FIELD)\((\w+),[\w\s,]*"([^"]+)",\s+(NULL|NEVER|"[^"]*")(.*?)\)$',
    re.MULTILINE | re.DOTALL,
)


def our_table(*files):
    text = "".join((kafka.ROOT / "src/config" / name).read_text() for name in files)
    defaults = {"NULL": "null", "NEVER": str(2**63 - 1)}
    return {
        name: (kind, "is_internal" in options, defaults.get(default, default.strip('"')))
        for kind, name, default, options in ROW.findall(text)
    }


@pytest.fixture(scope="module")
def kafka_tables():
    program = Path(__file__).with_name("SettingsTables.java")
    tables = {"broker": {}, "topic": {}}
    for line in kafka.run("java", "-cp", kafka.classpath(), program).splitlines():
        table, name, kind, is_internal, default = line.split("\t")
        tables[table][name] = (kind, is_internal == "true", default)
    return tables


def test_every_broker_key_has_a_row_with_kafkas_type_and_default(kafka_tables):
    ours = our_table("broker.def", "broker_unused.def", "security.def", "security_node.def")
    for name in OUR_OWN | THROTTLES | OF_THE_AUTHORIZER:
        del ours[name]
    for name in OPTIONAL_HERE:
        ours[name] = (*ours[name][:2], "required")
    assert ours == kafka_tables["broker"]


def test_every_topic_key_has_a_row_with_kafkas_type_and_default(kafka_tables):
    ours = our_table("topic.def")
    del ours["leader.preferred.racks"]
    assert ours == kafka_tables["topic"]


@pytest.mark.full
@pytest.mark.klamm_only("it starts both brokers")
def test_values_sources_and_synonyms_are_described_as_kafka_describes_them(new_node):
    static = {
        "log.retention.hours": 5,
        "log.retention.minutes": 90,
        "log.roll.hours": 3,
        "log.roll.jitter.ms": 7,
        "log.cleanup.policy": "compact, delete",
        "log.cleaner.min.cleanable.ratio": "1e-4",
        "delete.topic.enable": "TRUE",
        "ssl.key.password": "secret",
    }
    holding_ports_or_paths = {"listeners", "controller.quorum.voters", "log.dirs"}

    def describe(node):
        client = node.start().client()
        cluster = {"log.roll.ms": 5000, "message.max.bytes": 9000, "min.insync.replicas": 1}
        client.set_configs(BROKER, "", cluster)
        client.set_configs(BROKER, "1", {"log.roll.ms": 4000, "log.flush.interval.ms": 6})
        client.set_configs(BROKER, "1", dict.fromkeys(THROTTLES, 1000))
        topic = client.create_topic({"segment.ms": " 3000", "min.cleanable.dirty.ratio": ".25"})
        return {
            (label, key): entry
            for label, kind, name in [
                ("topic", TOPIC, topic.name),
                ("broker", BROKER, "1"),
                ("cluster", BROKER, ""),
            ]
            for key, entry in client.configs(kind, name).items()
            if key not in OUR_OWN | OPTIONAL_HERE | OF_THE_AUTHORIZER | holding_ports_or_paths
        }

    theirs = describe(new_node(static, program=Program(None)))
    ours = describe(new_node(static))
    for (label, key), entry in ours.items():
        if label == "broker" and entry.read_only:  # Fewer keys are dynamic here.
            theirs[label, key]["read_only"] = True
    # Once log.roll.ms is set dynamically, Kafka gives this key's default, as if from the file.
    assert theirs["broker", "log.roll.hours"].value == "168"
    theirs["broker", "log.roll.hours"]["value"] = "3"
    assert ours == theirs
