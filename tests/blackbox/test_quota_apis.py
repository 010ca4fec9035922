"""AlterClientQuotas and DescribeClientQuotas."""

import math

import pytest

from harness.codec import versions
from harness.errors import Code
from harness.quotas import (
    ANY_NAME,
    DEFAULT,
    EXACT,
    ask_for_quotas,
    clear_quotas,
    describe_quotas,
    key_of,
    quota_entry,
    set_quota,
)

ALICE = {"user": "alice"}
PLENTY = 10**12


@pytest.fixture
def admin(client):
    yield client
    clear_quotas(client)


def alter(client, *entries, version=None, **fields):
    reply = client.call("AlterClientQuotas", version, entries=entries, **fields)
    return [result.error_code for result in reply.entries]


@pytest.mark.parametrize("version", versions("AlterClientQuotas"))
def test_rates_are_set_and_removed_one_by_one(admin, version):
    entity = {"user": "CN=é,O=x/y", "client-id": "a b"}
    rates = {
        "producer_byte_rate": 1024,
        "consumer_byte_rate": 2**40,
        "request_percentage": 0.5,
        "controller_mutation_rate": 1.25,
    }
    assert alter(admin, quota_entry(entity, **rates), version=version) == [Code.NONE]
    set_quota(admin, entity, request_percentage=None, producer_byte_rate=7)
    del rates["request_percentage"]
    assert describe_quotas(admin, version=version) == {
        key_of(entity): rates | {"producer_byte_rate": 7}
    }
    set_quota(admin, entity, **dict.fromkeys(rates))
    assert describe_quotas(admin, version=version) == {}


def test_filters(admin):
    entities = alice, pair, anyone, app, any_app, address, any_address = [
        ALICE,
        {"user": "alice", "client-id": "app"},
        {"user": None},
        {"client-id": "app"},
        {"client-id": None},
        {"ip": "192.0.2.1"},
        {"ip": None},
    ]
    for entity in entities:
        key = "connection_creation_rate" if "ip" in entity else "producer_byte_rate"
        assert alter(admin, quota_entry(entity, **{key: 10**9})) == [Code.NONE]
    admin.settle()
    for components, strict, expected in [
        ([], False, entities),
        ([], True, []),
        ([("user", EXACT, "alice")], False, [alice, pair]),
        ([("user", EXACT, "alice")], True, [alice]),
        ([("user", EXACT, "")], False, []),
        ([("user", DEFAULT, None)], False, [anyone]),
        ([("user", ANY_NAME, None)], True, [alice, anyone]),
        ([("client-id", ANY_NAME, None)], False, [pair, app, any_app]),
        ([("user", ANY_NAME, None), ("client-id", EXACT, "app")], True, [pair]),
        ([("ip", EXACT, "192.0.2.1")], False, [address]),
        ([("ip", ANY_NAME, None)], False, [address, any_address]),
    ]:
        found = describe_quotas(admin, *components, strict=strict)
        assert set(found) == {key_of(entity) for entity in expected}, (components, strict)


@pytest.mark.parametrize(
    ("components", "code"),
    [
        ([("team", ANY_NAME, None)], Code.UNSUPPORTED_VERSION),
        ([("", ANY_NAME, None)], Code.INVALID_REQUEST),
        ([("user", EXACT, None)], Code.INVALID_REQUEST),
        ([("user", DEFAULT, "alice")], Code.INVALID_REQUEST),
        ([("user", 3, None)], Code.INVALID_REQUEST),
        ([("user", ANY_NAME, None)] * 2, Code.INVALID_REQUEST),
        ([("user", ANY_NAME, None), ("ip", ANY_NAME, None)], Code.INVALID_REQUEST),
    ],
)
def test_wrong_filters(client, components, code):
    assert ask_for_quotas(client, components, strict=False).error_code == code


@pytest.mark.parametrize(
    "entry",
    [
        quota_entry({}, producer_byte_rate=1),
        quota_entry({"team": "a"}, producer_byte_rate=1),
        quota_entry({"user": ""}, producer_byte_rate=1),
        quota_entry({"user": "a", "ip": "192.0.2.1"}, connection_creation_rate=1),
        quota_entry({"ip": "192.0.2.1"}, producer_byte_rate=1),
        quota_entry({"ip": "192.0.2.1"}, connection_creation_rate=2**31),
        quota_entry({"ip": "::x"}, connection_creation_rate=1),
        quota_entry(ALICE, connection_creation_rate=1),
        quota_entry(ALICE, speed=1),
        quota_entry(ALICE, producer_byte_rate=0),
        quota_entry(ALICE, producer_byte_rate=-1),
        quota_entry(ALICE, producer_byte_rate=1.5),
        quota_entry(ALICE, producer_byte_rate=math.inf),
        quota_entry(ALICE) | {"ops": [{"key": "producer_byte_rate", "value": 1}] * 2},
        pytest.param(
            quota_entry(ALICE, request_percentage=math.nan),
            marks=pytest.mark.klamm_only("Kafka stores it"),
        ),
        pytest.param(
            quota_entry({"user": "x" * 1025}, producer_byte_rate=1),
            marks=pytest.mark.klamm_only("the limit is Klamm's"),
        ),
    ],
)
def test_a_wrong_entry_is_refused_alone(admin, entry):
    good = {"user": "bob"}
    codes = alter(admin, entry, quota_entry(good, producer_byte_rate=PLENTY))
    assert sorted(codes) == [Code.NONE, Code.INVALID_REQUEST]
    admin.settle()
    assert set(describe_quotas(admin)) == {key_of(good)}


def test_a_validation_changes_nothing(admin):
    assert alter(admin, quota_entry(ALICE, producer_byte_rate=1), validate_only=True) == [Code.NONE]
    admin.settle()
    assert describe_quotas(admin) == {}


@pytest.mark.klamm_only("Kafka keeps each spelling apart")
def test_an_address_is_the_same_however_it_is_spelt(admin):
    set_quota(admin, {"ip": "2001:DB8:0::1"}, connection_creation_rate=5)
    set_quota(admin, {"ip": "[2001:db8::1]"}, connection_creation_rate=6)
    assert describe_quotas(admin, ("ip", EXACT, "2001:db8:0:0:0:0:0:1")) == {
        key_of({"ip": "2001:db8::1"}): {"connection_creation_rate": 6}
    }


@pytest.mark.parametrize("snapshot_bytes", [1, 20 << 20])
def test_quotas_survive_a_restart(new_node, snapshot_bytes):
    node = new_node({"metadata.log.max.record.bytes.between.snapshots": snapshot_bytes}).start()
    set_quota(node.client(), {"user": None, "client-id": "app"}, request_percentage=12.5)
    set_quota(node.client(), {"ip": "192.0.2.1"}, connection_creation_rate=3)
    before = describe_quotas(node.client())
    node.restart()
    assert len(before) == 2
    assert describe_quotas(node.client()) == before


@pytest.mark.klamm_only("the feature is Klamm's")
def test_quotas_keep_a_cluster_at_their_level(new_node):
    client = new_node().start().client()

    def lower():
        update = {"feature": "klamm.version", "max_version_level": 3, "upgrade_type": 2}
        return client.call("UpdateFeatures", feature_updates=[update])

    set_quota(client, ALICE, producer_byte_rate=1)
    assert "has no quotas" in lower().error_message
    clear_quotas(client)
    assert lower().error_code == Code.NONE
    assert alter(client, quota_entry(ALICE, producer_byte_rate=1)) == [Code.UNSUPPORTED_VERSION]
