"""A consumer or share group's own settings, as the config resource GROUP."""

import pytest

from harness.client import APPEND, config_entries, succeeded
from harness.errors import Code
from harness.groups import LONG_MS
from harness.modern_groups import (
    GROUP,
    GROUP_SETTINGS,
    HEARTBEAT_MS,
    SHORT_MS,
    ConsumerGroup,
    ShareGroup,
    partitions,
)

pytestmark = pytest.mark.settings(GROUP_SETTINGS)

STATIC, DEFAULT, DYNAMIC_GROUP = 4, 5, 8
BOOLEAN, STRING, INT = 1, 2, 3


@pytest.fixture
def group(broker):
    return ConsumerGroup(broker)


def overrides(group):
    group.client.settle()
    entries = group.client.configs(GROUP, group.name).values()
    return {entry.name: entry.value for entry in entries if entry.config_source == DYNAMIC_GROUP}


def chain(entry):
    return [(synonym.name, synonym.value, synonym.source) for synonym in entry.synonyms]


def test_any_group_id_lists_every_setting_with_its_type_and_source(client, group):
    entries = client.configs(GROUP, group.name)
    assert {
        name: (entry.value, entry.config_type, entry.config_source)
        for name, entry in entries.items()
        if name.startswith(("consumer.", "share."))
    } == {
        "consumer.assignment.interval.ms": ("0", INT, STATIC),
        "consumer.heartbeat.interval.ms": (str(HEARTBEAT_MS), INT, STATIC),
        "consumer.session.timeout.ms": (str(LONG_MS), INT, STATIC),
        "share.assignment.interval.ms": ("0", INT, STATIC),
        "share.auto.offset.reset": ("latest", STRING, DEFAULT),
        "share.delivery.count.limit": ("5", INT, DEFAULT),
        "share.heartbeat.interval.ms": (str(HEARTBEAT_MS), INT, STATIC),
        "share.isolation.level": ("read_uncommitted", STRING, DEFAULT),
        "share.partition.max.record.locks": ("2000", INT, DEFAULT),
        "share.record.lock.duration.ms": (str(LONG_MS), INT, STATIC),
        "share.renew.acknowledge.enable": ("true", BOOLEAN, DEFAULT),
        "share.session.timeout.ms": (str(LONG_MS), INT, STATIC),
    }
    assert not any(entry.read_only or entry.is_sensitive for entry in entries.values())


def test_synonyms_lead_from_the_group_to_the_brokers_default(client, group):
    key = "consumer.session.timeout.ms"
    inherited = [(f"group.{key}", str(LONG_MS), STATIC), (f"group.{key}", "45000", DEFAULT)]
    group.configure({key: 50_000})
    entry = client.configs(GROUP, group.name)[key]
    assert (entry.value, entry.config_source) == ("50000", DYNAMIC_GROUP)
    assert chain(entry) == [(key, "50000", DYNAMIC_GROUP), *inherited]
    group.configure({key: None})
    assert chain(client.configs(GROUP, group.name)[key]) == inherited


@pytest.mark.parametrize(
    ("key", "lowest", "highest"),
    [
        ("consumer.assignment.interval.ms", 0, 15_000),
        ("consumer.heartbeat.interval.ms", HEARTBEAT_MS, 15_000),
        ("consumer.session.timeout.ms", SHORT_MS, LONG_MS),
        ("share.assignment.interval.ms", 0, 15_000),
        ("share.delivery.count.limit", 2, 10),
        ("share.heartbeat.interval.ms", HEARTBEAT_MS, 15_000),
        ("share.partition.max.record.locks", 100, 4000),
        ("share.record.lock.duration.ms", SHORT_MS, LONG_MS),
        ("share.session.timeout.ms", SHORT_MS, LONG_MS),
    ],
)
def test_the_brokers_settings_bound_a_groups(client, group, key, lowest, highest):
    codes = [
        client.incremental_alter_configs(GROUP, group.name, {key: value}).error_code
        for value in (lowest - 1, lowest, highest, highest + 1)
    ]
    assert codes == [Code.INVALID_CONFIG, Code.NONE, Code.NONE, Code.INVALID_CONFIG]
    assert overrides(group) == {key: str(highest)}


@pytest.mark.parametrize(
    "config",
    [
        {"no.such.key": 1},
        {"retention.ms": 1},
        {"consumer.session.timeout.ms": "soon"},
        {"consumer.session.timeout.ms": 2000, "consumer.heartbeat.interval.ms": 2000},
        {"share.session.timeout.ms": 2000, "share.heartbeat.interval.ms": 2000},
        {"share.auto.offset.reset": "none"},
        {"share.auto.offset.reset": "by_duration"},
        {"share.auto.offset.reset": "by_duration:1h"},
        {"share.auto.offset.reset": "by_duration:-PT1H"},
        {"share.isolation.level": "serializable"},
        {"share.renew.acknowledge.enable": "maybe"},
    ],
    ids=str,
)
def test_a_bad_setting_is_refused_with_all_beside_it(client, group, config):
    sound = {"share.delivery.count.limit": 3}
    result = client.incremental_alter_configs(GROUP, group.name, sound | config)
    assert result.error_code == Code.INVALID_CONFIG
    assert overrides(group) == {}


def test_only_lists_can_be_appended_to(client, group):
    change = {"share.auto.offset.reset": "earliest"}
    result = client.incremental_alter_configs(GROUP, group.name, change, APPEND)
    assert result.error_code == Code.INVALID_CONFIG


def test_a_group_needs_a_name(client):
    result = client.incremental_alter_configs(GROUP, "", {"share.delivery.count.limit": 3})
    assert result.error_code == Code.INVALID_REQUEST
    assert client.describe_configs(GROUP, "").error_code == Code.INVALID_REQUEST


def test_validating_changes_nothing(client, group):
    change = {"share.delivery.count.limit": 3}
    succeeded(client.incremental_alter_configs(GROUP, group.name, change, validate_only=True))
    assert overrides(group) == {}


def test_alter_configs_replaces_all_of_a_groups_settings(client, group):
    group.configure({"share.delivery.count.limit": 3})
    config = {"share.auto.offset.reset": "by_duration:P1DT2H3M4.5S"}
    resource = {"resource_type": GROUP, "resource_name": group.name}
    reply = client.call("AlterConfigs", resources=[resource | {"configs": config_entries(config)}])
    succeeded(reply.responses[0])
    assert overrides(group) == config


def test_list_config_resources_has_the_groups_with_settings(client, group):
    def listed(*kinds):
        reply = succeeded(client.call("ListConfigResources", resource_types=kinds))
        return {(entry.resource_type, entry.resource_name) for entry in reply.config_resources}

    assert (GROUP, group.name) not in listed(GROUP)
    group.configure({"share.delivery.count.limit": 3})
    assert (GROUP, group.name) in listed(GROUP) & listed()
    group.configure({"share.delivery.count.limit": None})
    assert (GROUP, group.name) not in listed(GROUP)


def test_members_are_told_their_groups_heartbeat_interval(broker, group, topic):
    members = {"consumer": group.consumer(topic), "share": ShareGroup(broker).sharer(topic)}
    for kind, member in members.items():
        member.joined().group.configure({f"{kind}.heartbeat.interval.ms": 777})
        assert member.heartbeat().heartbeat_interval_ms == 777
        member.group.configure({f"{kind}.heartbeat.interval.ms": None})
        assert member.heartbeat().heartbeat_interval_ms == HEARTBEAT_MS


def test_the_assignment_interval_holds_back_the_next_assignment(group, topic):
    group.configure({"consumer.assignment.interval.ms": 15_000})
    (first,) = group.consumers(1, topic)
    second = group.consumer(topic).joined()
    succeeded(first.leave())
    succeeded(second.heartbeat())
    described = group.describe()
    assert (described.group_state, second.assigned) == ("Assigning", set())
    assert described.assignment_epoch < described.group_epoch
    group.configure({"consumer.assignment.interval.ms": None})
    second.wait_for(partitions(topic, [0]))
