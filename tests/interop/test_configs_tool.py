"""Kafka's configs tool on quotas and SCRAM credentials, checked by Klamm's commands."""

import pytest

from harness import kafka
from harness.cli import Cli
from harness.wait import wait_for_value

# Apart from other tests' nodes, since a default is for everyone.
pytestmark = [pytest.mark.full, pytest.mark.settings({"quota.window.num": 12})]


@pytest.fixture
def cli(pytestconfig, broker):
    return Cli(pytestconfig.getoption("klamm").resolve(), broker.address)


@pytest.fixture
def configs(broker):
    return lambda words: kafka.tool("configs", "--bootstrap-server", broker.address, *words.split())


@pytest.mark.parametrize(
    ("words", "entity", "key"),
    [
        (
            "--user dave --client-defaults",
            {"user": "dave", "client_id": None},
            "request_percentage",
        ),
        ("--ip 192.0.2.7", {"ip": "192.0.2.7"}, "connection_creation_rate"),
    ],
)
def test_quotas_are_added_described_and_deleted(cli, configs, words, entity, key):
    configs(f"{words} --alter --add-config {key}=50")
    quota = {"entity": entity, "key": key, "value": 50}
    wait_for_value(lambda: cli.json("quotas", "list"), [quota])
    assert f"{key}=50" in configs(f"{words} --describe")
    configs(f"{words} --alter --delete-config {key}")
    wait_for_value(lambda: cli.json("quotas", "list"), [])


def test_a_user_is_described_with_both_its_credential_and_its_quota(cli, configs):
    cli.run("quotas", "set", "-u", "erin", "consumer_byte_rate=1024")
    configs("--user erin --alter --add-config SCRAM-SHA-512=[iterations=8192,password=pw]")
    credential = {"user": "erin", "mechanism": "SCRAM-SHA-512", "iterations": 8192}
    wait_for_value(lambda: cli.json("users", "list"), [credential])
    described = configs("--user erin --describe")
    assert "SCRAM-SHA-512=iterations=8192" in described
    assert "consumer_byte_rate=1024" in described
    configs("--user erin --alter --delete-config SCRAM-SHA-512")
    wait_for_value(lambda: cli.json("users", "list"), [])
    cli.run("quotas", "delete", "-u", "erin")
    wait_for_value(lambda: cli.json("quotas", "list"), [])
