"""`klamm quotas`, and through it libklamm's calls."""

import pytest

from harness.cli import Cli
from harness.wait import wait_for_value

# Apart from other tests' nodes, since a default is for everyone.
pytestmark = [pytest.mark.full, pytest.mark.settings({"quota.window.num": 12})]

RATE = "producer_byte_rate"
# In the order of a listing.
ENTITIES = [
    ("--default-client-id", {"client_id": None}),
    ("-c app", {"client_id": "app"}),
    ("--default-user", {"user": None}),
    ("--default-user --default-client-id", {"user": None, "client_id": None}),
    ("-u alice", {"user": "alice"}),
    ("-u alice -c app", {"user": "alice", "client_id": "app"}),
    ("--default-ip", {"ip": None}),
    ("--ip 192.0.2.1", {"ip": "192.0.2.1"}),
]


@pytest.fixture
def cli(pytestconfig, broker):
    return Cli(pytestconfig.getoption("klamm").resolve(), broker.address)


def test_each_kind_of_entity_is_set_listed_and_deleted(cli):
    quotas = []
    for value, (words, entity) in enumerate(ENTITIES, 10**6):
        key = "connection_creation_rate" if "ip" in entity else RATE
        quotas.append({"entity": entity, "key": key, "value": value})
        assert cli.json("quotas", "set", *words.split(), f"{key}={value}") == quotas[-1:]
    wait_for_value(lambda: cli.json("quotas", "list"), quotas)
    assert cli.json("quotas", "list", "-u", "alice") == quotas[4:6]
    assert cli.json("quotas", "describe", "-u", "alice") == quotas[4:5]
    assert cli.json("quotas", "list", "--default-client-id") == [quotas[0], quotas[3]]
    assert [
        line.decode().split() for line in cli.lines("quotas", "describe", "--default-user")
    ] == [
        ["USER", "CLIENT-ID", "IP", "KEY", "VALUE"],
        ["(default)", "-", "-", RATE, "1000002"],
    ]
    for (words, _), quota in zip(ENTITIES, quotas, strict=True):
        assert cli.json("quotas", "delete", *words.split()) == [quota]
    wait_for_value(lambda: cli.json("quotas", "list"), [])


def test_other_keys_stay_as_they_are(cli):
    def values():
        return {each["key"]: each["value"] for each in cli.json("quotas", "describe", "-u", "bob")}

    cli.run("quotas", "set", "-u", "bob", f"{RATE}=1e3", "request_percentage= 12.5")
    cli.run("quotas", "set", "-u", "bob", "controller_mutation_rate=0.1")
    others = {"request_percentage": 12.5, "controller_mutation_rate": 0.1}
    wait_for_value(values, others | {RATE: 1000})
    assert [each["key"] for each in cli.json("quotas", "delete", "-u", "bob", RATE)] == [RATE]
    wait_for_value(values, others)
    assert b"no quota matched" in cli.run("quotas", "delete", "-u", "bob", RATE).stderr
    cli.run("quotas", "delete", "-u", "bob")
    wait_for_value(values, {})


def test_mistakes_are_named(cli):
    assert "producer_rate" in cli.error("quotas", "set", "-u", "carol", "producer_rate=1")
    for words, problem in [
        (f"set {RATE}=1", "needs --user"),
        (f"set -u carol {RATE}=10MB", "with no unit"),
        (f"set -u carol {RATE}=nan", "above 0"),
        (f"set -u carol {RATE}=", "above 0"),
        ("describe -u carol --default-user", "not both"),
        ("list -u carol --default-ip", "goes with no user"),
    ]:
        assert problem in cli.error("quotas", *words.split(), status=2)
    assert cli.json("quotas", "list", "-u", "carol") == []
