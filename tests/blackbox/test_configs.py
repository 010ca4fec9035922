"""DescribeConfigs, AlterConfigs, IncrementalAlterConfigs and ListConfigResources."""

import pytest

from harness.batches import build
from harness.client import APPEND, BROKER, DELETE, SUBTRACT, TOPIC, config_entries, unique_name
from harness.codec import versions
from harness.errors import Code
from harness.node import NODE_ID

# Where a value comes from, strongest first.
DYNAMIC_TOPIC, DYNAMIC_BROKER, CLUSTER_DEFAULT, STATIC, DEFAULT = range(1, 6)
BOOLEAN, STRING, INT, SHORT, LONG, DOUBLE, LIST, CLASS, PASSWORD = range(1, 10)

THIS_BROKER, ALL_BROKERS = str(NODE_ID), ""

TOPIC_DEFAULTS = {
    "cleanup.policy": ("delete", LIST),
    "compression.gzip.level": ("-1", INT),
    "compression.lz4.level": ("9", INT),
    "compression.type": ("producer", STRING),
    "compression.zstd.level": ("3", INT),
    "delete.retention.ms": ("86400000", LONG),
    "file.delete.delay.ms": ("60000", LONG),
    "flush.messages": ("9223372036854775807", LONG),
    "flush.ms": ("9223372036854775807", LONG),
    "follower.replication.throttled.replicas": ("", LIST),
    "index.interval.bytes": ("4096", INT),
    "leader.replication.throttled.replicas": ("", LIST),
    "local.retention.bytes": ("-2", LONG),
    "local.retention.ms": ("-2", LONG),
    "max.compaction.lag.ms": ("9223372036854775807", LONG),
    "max.message.bytes": ("1048588", INT),
    "message.timestamp.after.max.ms": ("3600000", LONG),
    "message.timestamp.before.max.ms": ("9223372036854775807", LONG),
    "message.timestamp.type": ("CreateTime", STRING),
    "min.cleanable.dirty.ratio": ("0.5", DOUBLE),
    "min.compaction.lag.ms": ("0", LONG),
    "min.insync.replicas": ("1", INT),
    "preallocate": ("false", BOOLEAN),
    "remote.log.copy.disable": ("false", BOOLEAN),
    "remote.log.delete.on.disable": ("false", BOOLEAN),
    "remote.storage.enable": ("false", BOOLEAN),
    "retention.bytes": ("-1", LONG),
    "retention.ms": ("604800000", LONG),
    "segment.bytes": ("1073741824", INT),
    "segment.index.bytes": ("10485760", INT),
    "segment.jitter.ms": ("0", LONG),
    "segment.ms": ("604800000", LONG),
    "unclean.leader.election.enable": ("false", BOOLEAN),
}


def overrides(client, topic):
    client.settle()
    entries = client.configs(TOPIC, topic.name).values()
    return {entry.name: entry.value for entry in entries if entry.config_source == DYNAMIC_TOPIC}


def alter_configs(client, kind, name, config, version=None, **fields):
    resource = {"resource_type": kind, "resource_name": name, "configs": config_entries(config)}
    (result,) = client.call("AlterConfigs", version, resources=[resource], **fields).responses
    assert (result.resource_type, result.resource_name) == (kind, name)
    return result.error_code


def chain(entry):
    return [(synonym.name, synonym.value, synonym.source) for synonym in entry.synonyms]


@pytest.fixture
def set_broker_configs(client):
    """Undoes its changes, since the broker is shared."""
    changed = []

    def set_configs(name, config):
        changed.append((name, dict.fromkeys(config)))
        client.set_configs(BROKER, name, config)

    yield set_configs
    for name, deletions in changed:
        client.set_configs(BROKER, name, deletions)


def test_a_topic_lists_every_setting_with_its_default_and_type(client, topic):
    entries = client.configs(TOPIC, topic.name)
    assert {name: (entries[name].value, entries[name].config_type) for name in TOPIC_DEFAULTS} == (
        TOPIC_DEFAULTS
    )
    assert not any(entry.read_only or entry.is_sensitive for entry in entries.values())


def test_what_is_described_is_accepted_when_written_back(client, topic):
    described = {name: entry.value for name, entry in client.configs(TOPIC, topic.name).items()}
    assert overrides(client, client.create_topic(described)) == described
    assert alter_configs(client, TOPIC, topic.name, described) == Code.NONE
    assert overrides(client, topic) == described


@pytest.mark.parametrize("version", versions("DescribeConfigs"))
def test_describe_configs_gives_the_keys_asked_for(client, version):
    topic = client.create_topic({"retention.ms": 5000})
    result = client.describe_configs(
        TOPIC, topic.name, ["retention.ms", "no.such"], version=version
    )
    assert (result.error_code, result.resource_type, result.resource_name) == (0, TOPIC, topic.name)
    assert result.configs == [
        {
            "name": "retention.ms",
            "value": "5000",
            "read_only": False,
            "config_source": DYNAMIC_TOPIC,
            "is_sensitive": False,
            "synonyms": [],
            "config_type": LONG if version >= 3 else 0,
            "documentation": None if version >= 3 else "",
        }
    ]


def test_an_empty_list_of_keys_means_all_and_documentation_comes_on_request(client, topic):
    result = client.describe_configs(TOPIC, topic.name, [], include_documentation=True)
    assert {entry.name for entry in result.configs if entry.documentation} >= TOPIC_DEFAULTS.keys()


@pytest.mark.parametrize(
    ("kind", "name", "code"),
    [
        (TOPIC, "missing", Code.UNKNOWN_TOPIC_OR_PARTITION),
        (TOPIC, "bad name", Code.INVALID_TOPIC_EXCEPTION),
        (BROKER, "99", Code.INVALID_REQUEST),
        (BROKER, "one", Code.INVALID_REQUEST),
        (99, "x", Code.INVALID_REQUEST),
    ],
)
def test_describing_a_resource_that_is_not_here(client, kind, name, code):
    result = client.describe_configs(kind, name)
    assert (result.error_code, result.resource_name, result.configs) == (code, name, [])


def test_a_broker_shows_its_file_its_defaults_and_no_secrets(broker, client):
    entries = client.configs(BROKER, THIS_BROKER)

    def facts(name):
        entry = entries[name]
        return entry.value, entry.config_source, entry.read_only, entry.is_sensitive

    assert facts("node.id") == (THIS_BROKER, STATIC, True, False)
    assert facts("log.dirs") == (broker.settings["log.dirs"], STATIC, True, False)
    assert facts("log.cleaner.backoff.ms") == ("100", STATIC, False, False)
    assert facts("auto.create.topics.enable") == ("true", DEFAULT, True, False)
    assert facts("message.max.bytes") == ("1048588", DEFAULT, False, False)
    assert facts("log.retention.hours") == ("168", DEFAULT, True, False)
    assert facts("log.retention.ms") == (None, DEFAULT, False, False)
    assert facts("delegation.token.secret.key") == (None, DEFAULT, True, True)
    assert chain(entries["log.cleaner.backoff.ms"]) == [
        ("log.cleaner.backoff.ms", "100", STATIC),
        ("log.cleaner.backoff.ms", "15000", DEFAULT),
    ]


@pytest.mark.settings({"message.max.bytes": 5000, "log.retention.minutes": 90})
class TestWithStaticValues:
    def test_each_level_overrides_the_next_and_shows_as_a_synonym(
        self, client, topic, set_broker_configs
    ):
        def check(expected):
            _, limit, source = expected[0]
            entry = client.configs(TOPIC, topic.name)["max.message.bytes"]
            assert (entry.value, entry.config_source, chain(entry)) == (limit, source, expected)
            fits, too_large = build([bytes(int(limit) - 100)]), build([bytes(int(limit))])
            assert client.produce(topic, fits).error_code == Code.NONE
            assert client.produce(topic, too_large).error_code == Code.MESSAGE_TOO_LARGE

        key = "message.max.bytes"
        levels = [
            ("max.message.bytes", "2000", DYNAMIC_TOPIC),
            (key, "3000", DYNAMIC_BROKER),
            (key, "4000", CLUSTER_DEFAULT),
            (key, "5000", STATIC),
            (key, "1048588", DEFAULT),
        ]
        check(levels[3:])
        set_broker_configs(ALL_BROKERS, {key: 4000})
        check(levels[2:])
        set_broker_configs(THIS_BROKER, {key: 3000})
        check(levels[1:])
        client.set_configs(TOPIC, topic.name, {"max.message.bytes": 2000})
        check(levels)
        assert chain(client.configs(BROKER, THIS_BROKER)[key]) == levels[1:]
        assert chain(client.configs(BROKER, ALL_BROKERS)[key]) == levels[2:3]

        set_broker_configs(THIS_BROKER, {key: None})
        client.set_configs(TOPIC, topic.name, {"max.message.bytes": None})
        check(levels[2:])

    def test_a_synonym_in_other_units_is_converted(self, client, topic):
        entry = client.configs(TOPIC, topic.name)["retention.ms"]
        assert entry.value == "5400000"
        # Kafka reports this one as a default, with no synonyms, though the value is the file's.
        assert entry.config_source in (STATIC, DEFAULT)


def test_the_cluster_default_lists_only_what_was_set(client, set_broker_configs):
    before = client.configs(BROKER, ALL_BROKERS).keys()
    assert before <= {"min.insync.replicas"}  # Kafka sets this one when it forms a cluster.
    set_broker_configs(ALL_BROKERS, {"log.retention.bytes": 1 << 40})
    after = client.configs(BROKER, ALL_BROKERS)
    assert after.keys() - before == {"log.retention.bytes"}
    entry = after["log.retention.bytes"]
    assert (entry.value, entry.config_source) == (str(1 << 40), CLUSTER_DEFAULT)


@pytest.mark.parametrize("version", versions("AlterConfigs"))
def test_alter_configs_replaces_the_whole_set(client, version):
    topic = client.create_topic({"retention.ms": 5000, "segment.ms": 6000})
    assert alter_configs(client, TOPIC, topic.name, {"segment.ms": 7000}, version) == Code.NONE
    assert overrides(client, topic) == {"segment.ms": "7000"}
    assert alter_configs(client, TOPIC, topic.name, {}, version) == Code.NONE
    assert overrides(client, topic) == {}


@pytest.mark.parametrize("version", versions("IncrementalAlterConfigs"))
def test_incremental_alter_configs_touches_only_what_it_names(client, version):
    topic = client.create_topic({"retention.ms": 5000, "segment.ms": 6000})

    def alter(*change):
        result = client.incremental_alter_configs(TOPIC, topic.name, *change, version=version)
        assert (result.error_code, result.resource_name) == (Code.NONE, topic.name)

    alter({"flush.ms": 7000})
    alter({"segment.ms": None, "segment.bytes": None}, DELETE)
    assert overrides(client, topic) == {"retention.ms": "5000", "flush.ms": "7000"}


def test_append_and_subtract_edit_a_list_starting_from_its_default(client, topic):
    def policy_after(operation, value):
        change = {"cleanup.policy": value}
        assert (
            client.incremental_alter_configs(TOPIC, topic.name, change, operation).error_code == 0
        )
        return overrides(client, topic)["cleanup.policy"]

    assert policy_after(APPEND, "compact") == "delete,compact"
    assert policy_after(APPEND, "compact") == "delete,compact"
    assert policy_after(SUBTRACT, "delete") == "compact"
    assert policy_after(SUBTRACT, "compact") == ""
    result = client.incremental_alter_configs(TOPIC, topic.name, {"retention.ms": 1}, APPEND)
    assert result.error_code == Code.INVALID_CONFIG


def test_values_are_described_in_their_plain_form(client):
    topic = client.create_topic(
        {"retention.ms": " 5000 ", "preallocate": "FALSE", "cleanup.policy": "compact, delete"}
    )
    assert overrides(client, topic) == {
        "retention.ms": "5000",
        "preallocate": "false",
        "cleanup.policy": "compact,delete",
    }


@pytest.mark.parametrize(
    "bad",
    [
        {"no.such": 1},
        {"log.retention.ms": 1},
        {"retention.ms": "soon"},
        {"retention.ms": ""},
        {"retention.ms": -2},
        {"retention.ms": 2**63},
        {"max.message.bytes": 2**31},
        {"segment.bytes": (1 << 20) - 1},
        {"segment.ms": 0},
        {"flush.messages": 0},
        {"min.insync.replicas": 0},
        {"min.cleanable.dirty.ratio": "1.5"},
        {"cleanup.policy": "shred"},
        {"compression.type": "GZIP"},
        {"message.timestamp.type": "Now"},
        {"preallocate": "yes"},
        {"min.compaction.lag.ms": 2, "max.compaction.lag.ms": 1},
        {"remote.storage.enable": "true"},
    ],
    ids=str,
)
def test_one_bad_value_refuses_the_whole_change(client, topic, bad):
    change = {"delete.retention.ms": 1} | bad
    result = client.incremental_alter_configs(TOPIC, topic.name, change)
    assert result.error_code == Code.INVALID_CONFIG
    assert result.error_message
    assert alter_configs(client, TOPIC, topic.name, change) == Code.INVALID_CONFIG
    assert overrides(client, topic) == {}


def test_validate_only_changes_nothing(client, topic):
    change = {"retention.ms": 5000}
    assert client.incremental_alter_configs(TOPIC, topic.name, change, validate_only=True) == {
        "error_code": Code.NONE,
        "error_message": None,
        "resource_type": TOPIC,
        "resource_name": topic.name,
    }
    assert alter_configs(client, TOPIC, topic.name, change, validate_only=True) == Code.NONE
    assert overrides(client, topic) == {}


def test_a_malformed_change_is_an_invalid_request(client, topic):
    def codes(*entry_lists):
        resources = [
            {"resource_type": TOPIC, "resource_name": topic.name, "configs": entries}
            for entries in entry_lists
        ]
        reply = client.call("IncrementalAlterConfigs", resources=resources)
        return {result.error_code for result in reply.responses}

    entry = {"name": "retention.ms", "value": "5000"}
    assert codes([entry, entry]) == {Code.INVALID_REQUEST}
    assert codes([entry], [entry]) == {Code.INVALID_REQUEST}
    assert codes([entry | {"value": None}]) == {Code.INVALID_REQUEST}
    assert alter_configs(client, TOPIC, topic.name, {"retention.ms": None}) == Code.INVALID_REQUEST
    assert overrides(client, topic) == {}


@pytest.mark.parametrize(
    ("kind", "name", "change", "code"),
    [
        (TOPIC, "missing", {"retention.ms": 1}, Code.UNKNOWN_TOPIC_OR_PARTITION),
        (BROKER, "99", {"log.retention.ms": 1}, Code.INVALID_REQUEST),
        (BROKER, "one", {"log.retention.ms": 1}, Code.INVALID_REQUEST),
        (BROKER, THIS_BROKER, {"log.dirs": "elsewhere"}, Code.INVALID_REQUEST),
        (BROKER, ALL_BROKERS, {"auto.create.topics.enable": "false"}, Code.INVALID_REQUEST),
        (BROKER, ALL_BROKERS, {"message.max.bytes": "large"}, Code.INVALID_REQUEST),
        (99, "x", {"retention.ms": 1}, Code.INVALID_REQUEST),
    ],
    ids=str,
)
def test_altering_what_cannot_be_altered(client, kind, name, change, code):
    assert client.incremental_alter_configs(kind, name, change).error_code == code
    assert alter_configs(client, kind, name, change) == code


def test_alter_configs_replaces_a_brokers_dynamic_settings(client, set_broker_configs):
    set_broker_configs(THIS_BROKER, {"log.retention.bytes": 1 << 40, "log.roll.ms": None})
    assert alter_configs(client, BROKER, THIS_BROKER, {"log.roll.ms": 1 << 30}) == Code.NONE
    client.settle()
    entries = client.configs(BROKER, THIS_BROKER).values()
    assert [e.name for e in entries if e.config_source == DYNAMIC_BROKER] == ["log.roll.ms"]


def test_a_broker_without_kerberos_keeps_its_tuning(client, set_broker_configs):
    key = "sasl.kerberos.min.time.before.relogin"
    set_broker_configs(THIS_BROKER, {key: 58000})
    entry = client.configs(BROKER, THIS_BROKER)[key]
    assert (entry.value, entry.config_source) == ("58000", DYNAMIC_BROKER)


def test_one_request_may_alter_many_resources_with_their_own_outcomes(client, topic):
    missing = unique_name()
    resources = [
        {"resource_type": TOPIC, "resource_name": name, "configs": config_entries({"flush.ms": 9})}
        for name in (missing, topic.name)
    ]
    reply = client.call("IncrementalAlterConfigs", resources=resources)
    assert [(result.resource_name, result.error_code) for result in reply.responses] == [
        (missing, Code.UNKNOWN_TOPIC_OR_PARTITION),
        (topic.name, Code.NONE),
    ]
    assert overrides(client, topic) == {"flush.ms": "9"}


def test_list_config_resources(client, topic):
    def listed(*kinds, version=1):
        reply = client.call("ListConfigResources", version, resource_types=kinds)
        assert reply.error_code == Code.NONE
        return {(entry.resource_type, entry.resource_name) for entry in reply.config_resources}

    assert listed(BROKER) == {(BROKER, THIS_BROKER)}
    assert listed(TOPIC) == {(TOPIC, t.name) for t in client.call("Metadata", topics=None).topics}
    assert listed() >= {(TOPIC, topic.name), (BROKER, THIS_BROKER)}
    assert listed(version=0) == set()  # v0 lists client metrics subscriptions alone.
    reply = client.call("ListConfigResources", resource_types=[99])
    assert (reply.error_code, reply.config_resources) == (Code.UNSUPPORTED_VERSION, [])
