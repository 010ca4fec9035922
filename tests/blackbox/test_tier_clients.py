"""The metadata manager's three clients each get their own settings: in print, and on the wire."""

import json
import re
import subprocess

import pytest

from harness import batches, tier
from harness.catalog import ADMIN, COMMON, CONSUMER, MANAGER, PRODUCER, make_tiered, wait_for_log
from harness.kafka import ROOT
from harness.node import clean_environment
from harness.wait import wait_until
from harness.wiretap import Wiretap

pytestmark = pytest.mark.klamm_only("it is about Klamm's own command, clients and log")

ROLES = ("admin", "producer", "consumer")
ADMIN_ID, PRODUCER_ID, CONSUMER_ID = (f"__remote_log_metadata_client_1_{role}" for role in ROLES)
FILE = {
    "node.id": 7,
    "listeners": "PLAINTEXT://localhost:9092,INSIDE://[::1]:9094",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,INSIDE:PLAINTEXT",
    "offsets.topic.replication.factor": 1,
    tier.SWITCH: "true",
    "remote.log.storage.manager.class.name": "FileSystemRemoteStorageManager",
}


@pytest.fixture
def run(program, tmp_path):
    def call(settings, *options, status=0):
        path = tmp_path / "server.properties"
        path.write_text("".join(f"{key}={value}\n" for key, value in (FILE | settings).items()))
        command = [program.klamm, "tier", "clients", path, *options]
        done = subprocess.run(command, capture_output=True, text=True, env=clean_environment())
        assert done.returncode == status and "Sanitizer" not in done.stderr, done.stderr
        return done

    return call


@pytest.fixture
def clients(run):
    return lambda settings: json.loads(run(settings, "--json").stdout)


def of_each(clients, key):
    """The admin client's value and source, then the producer's and the consumer's."""
    return [tuple(clients[role][key].values()) if key in clients[role] else None for role in ROLES]


def test_a_clients_own_key_is_over_the_common_one_which_is_over_the_default(clients):
    found = clients(
        {
            COMMON + "request.timeout.ms": 1000,
            ADMIN + "request.timeout.ms": 2000,
            PRODUCER + "retry.backoff.ms": 30,
            CONSUMER + "fetch.max.wait.ms": 40,
        }
    )
    assert tuple(found) == ROLES
    assert found["admin"]["request.timeout.ms"] == {"value": "2000", "source": "admin"}
    assert of_each(found, "request.timeout.ms")[1:] == [("1000", "common")] * 2
    usual = ("100", "default")
    assert of_each(found, "retry.backoff.ms") == [usual, ("30", "producer"), usual]
    assert of_each(found, "fetch.max.wait.ms") == [None, None, ("40", "consumer")]


def test_a_file_with_only_common_keys_gives_them_to_all_three_without_a_warning(run):
    done = run({COMMON + "bootstrap.servers": "a:1,b:2", COMMON + "linger.ms": 9}, "--json")
    found = json.loads(done.stdout)
    assert of_each(found, "bootstrap.servers") == [("a:1,b:2", "common")] * 3
    assert found["producer"]["linger.ms"] == {"value": "9", "source": "common"}
    assert found["admin"]["linger.ms"] == {"value": "9", "source": "common", "ignored": True}
    assert done.stderr == ""


def test_clients_go_to_the_named_listener_or_else_to_that_between_brokers(clients):
    assert of_each(clients({}), "bootstrap.servers") == [("localhost:9092", "default")] * 3
    named = {"remote.log.metadata.manager.listener.name": "inside"}
    found = clients(named | {ADMIN + "bootstrap.servers": "a:1"})
    assert (
        of_each(found, "bootstrap.servers") == [("a:1", "admin")] + [("[::1]:9094", "common")] * 2
    )
    assert of_each(found, "security.protocol") == [("PLAINTEXT", "common")] * 3


def test_forced_keys_stay_forced_and_the_attempt_is_reported(run):
    attempts = {
        COMMON + "client.id": "mine",
        PRODUCER + "acks": 1,
        PRODUCER + "enable.idempotence": "false",
        CONSUMER + "auto.offset.reset": "latest",
        CONSUMER + "enable.auto.commit": "true",
    }
    done = run(attempts, "--json")
    found = json.loads(done.stdout)
    ids = [(f"__remote_log_metadata_client_7_{role}", "forced") for role in ROLES]
    assert of_each(found, "client.id") == ids
    assert of_each(found, "acks") == [None, ("all", "forced"), None]
    assert of_each(found, "enable.idempotence") == [None, ("true", "forced"), None]
    assert of_each(found, "auto.offset.reset") == [None, None, ("earliest", "forced")]
    assert of_each(found, "enable.auto.commit") == [None, None, ("false", "forced")]
    for key in attempts:
        assert f"ignoring {key}: its value is forced" in done.stderr


def test_each_key_that_does_nothing_is_reported_by_name(run):
    reasons = {
        "remote.log.metadata.admin.request.timeout.ms": "it lacks the prefix rlmm.config.",
        "remote.log.metadata.topic.num.partitions": "it lacks the prefix rlmm.config.",
        "rlmm.config.bootstrap.servers": f"a client's key goes after {COMMON}",
        ADMIN + "linger.ms": "it is for another of the three clients",
        ADMIN + "request.timout.ms": "there is no such setting; is request.timeout.ms meant?",
        CONSUMER + "group.id": "the remote log metadata manager's clients cannot honour it",
        COMMON + "sasl.mechanism": "security.protocol is PLAINTEXT",
        MANAGER + "topic.num.partition": f"there is no such setting; is {MANAGER}topic.num.part",
    }
    done = run(dict.fromkeys(reasons, 5), "--json")
    for key, reason in reasons.items():
        assert f"ignoring {key}: {reason}" in done.stderr
    assert of_each(json.loads(done.stdout), "request.timeout.ms") == [("30000", "default")] * 3


@pytest.mark.parametrize(
    ("key", "value", "complaint"),
    [
        (ADMIN + "security.protocol", "SASL_SSL", "admin client: sasl.mechanism: expected"),
        (COMMON + "bootstrap.servers", "SSL://a:1", "security.protocol that asks for TLS"),
        (CONSUMER + "bootstrap.servers", "nowhere", "consumer client: "),
        (PRODUCER + "linger.ms", "soon", f"{PRODUCER}linger.ms is 'soon'"),
        (PRODUCER + "retries", 0, "retries is above 0"),
        (MANAGER + "topic.num.partitions", 0, "from 1 to 10000"),
        (MANAGER + "topic.retention.ms", 0, "-1, or a whole number above 0"),
    ],
)
def test_a_value_that_cannot_work_is_refused(run, key, value, complaint):
    done = run({key: value}, status=1)
    assert complaint in done.stderr and done.stdout == ""


@pytest.mark.parametrize("options", [(), ("--json",)])
def test_secrets_are_hidden(run, tmp_path, options):
    (tmp_path / "vault").write_text("servers=hunter2:1\n")
    settings = {
        COMMON + "ssl.truststore.password": "hunter2",
        ADMIN + "sasl.jaas.config": 'Plain required password="hunter2";',
        PRODUCER + "of.my.own": "hunter2",
        CONSUMER + "bootstrap.servers": f"${{file:{tmp_path / 'vault'}:servers}}",
        "config.providers": "file",
        "config.providers.file.class": "org.apache.kafka.common.config.provider.FileConfigProvider",
    }
    done = run(settings, *options)
    assert "hunter2" not in done.stdout + done.stderr
    assert done.stdout.count("[hidden]") == 6


def test_the_table_follows_another_prefix_and_overrides(run):
    settings = {"remote.log.metadata.manager.impl.prefix": "m.", ADMIN + "retry.backoff.ms": 1}
    done = run(settings, "--override", "m.remote.log.metadata.admin.request.timeout.ms=5")
    rows = [line.split() for line in done.stdout.splitlines()]
    assert rows[0] == ["CLIENT", "KEY", "SOURCE", "VALUE"]
    assert ["admin", "request.timeout.ms", "admin", "5"] in rows
    assert ["admin", "retry.backoff.ms", "default", "100"] in rows


def test_the_manual_names_every_key_of_the_clients(clients):
    named = set(re.findall(r"`([a-z0-9.]+)`", (ROOT / "docs/tiering-metadata.md").read_text()))
    assert {key for client in clients({}).values() for key in client} - named == set()


# On the wire


@pytest.fixture
def taps(new_node):
    """Three ways to a cluster: the common one, the admin client's, and the one it advertises."""
    home = new_node()
    with (
        Wiretap(home.address) as common,
        Wiretap(home.address) as admin,
        Wiretap(home.address) as advertised,
    ):
        home.settings["advertised.listeners"] = f"PLAINTEXT://{advertised.address}"
        home.start()
        yield common, admin, advertised


def tier_some(node):
    client = node.client()
    topic = client.create_topic(tier.TIERED)
    tier.fill_tier(client, topic, 25)
    assert tier.read(client, topic) == tier.values(0, 25)


def test_the_admin_client_goes_its_own_way_while_the_others_keep_the_common_one(new_node, taps):
    common, admin, advertised = taps
    settings = {
        COMMON + "request.timeout.ms": 21000,
        ADMIN + "bootstrap.servers": admin.address,
        ADMIN + "request.timeout.ms": 17000,
        CONSUMER + "fetch.max.wait.ms": 321,
        COMMON + "client.id": "mine",
        PRODUCER + "acks": 1,
        PRODUCER + "enable.idempotence": "false",
    }
    tier_some(make_tiered(new_node(), settings, common.address).start())

    assert admin.client_ids() == {ADMIN_ID}
    assert {request.body.timeout_ms for request in admin.seen("CreateTopics")} == {17000}
    assert common.client_ids() == advertised.client_ids() == {PRODUCER_ID, CONSUMER_ID}
    produces, fetches = advertised.seen("Produce"), advertised.seen("Fetch")
    assert {(r.client_id, r.body.timeout_ms, r.body.acks) for r in produces} == {
        (PRODUCER_ID, 21000, -1)
    }
    (batch,) = batches.read(produces[0].body.topic_data[0].partition_data[0].records)
    assert batch.producer_id >= 0
    assert {(r.client_id, r.body.max_wait_ms) for r in fetches} == {(CONSUMER_ID, 321)}
    assert not any(request.body.allow_auto_topic_creation for request in common.seen("Metadata"))


def test_with_only_common_keys_all_three_use_them(new_node, taps):
    common, _, advertised = taps
    node = make_tiered(new_node(), {COMMON + "request.timeout.ms": 21000}, common.address)
    tier_some(node.start())
    assert common.client_ids() == {ADMIN_ID, PRODUCER_ID, CONSUMER_ID}
    requests = common.seen("CreateTopics") + advertised.seen("Produce")
    assert {(r.api, r.body.timeout_ms) for r in requests} == {
        ("CreateTopics", 21000),
        ("Produce", 21000),
    }
    assert node.client().metadata(tier.METADATA_TOPIC).partitions == []


@pytest.mark.parametrize("key", ["request.timeout.ms", "default.api.timeout.ms"])
def test_the_admin_client_gives_up_on_silence_after_its_own_timeout(new_node, taps, key):
    common, admin, _ = taps
    admin.is_mute = True
    settings = {
        COMMON + key: 600_000,
        ADMIN + key: 200,
        ADMIN + "bootstrap.servers": admin.address,
        MANAGER + "initialization.retry.max.timeout.ms": 0,
    }
    node = make_tiered(new_node(), settings, common.address).start()
    wait_until(lambda: len(admin.seen()) >= 2, "a second attempt", timeout_s=9)
    wait_for_log(node, "is not ready after")
    assert common.seen() == []


def test_a_broker_reports_idle_keys_and_will_not_start_on_one_that_cannot_work(new_node):
    node = make_tiered(new_node(), {"remote.log.metadata.admin.retries": 1}).start()
    assert "ignoring remote.log.metadata.admin.retries: it lacks the prefix" in node.log()
    node.stop()
    node.settings[COMMON + "security.protocol"] = "TLS"
    node.launch()
    assert node.wait_for_exit() == 1
    assert COMMON + "security.protocol" in node.log()
