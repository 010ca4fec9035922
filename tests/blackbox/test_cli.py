"""The command line itself, `klamm topics` and `klamm configs`."""

import re
import subprocess

import pytest

from harness import kafka
from harness.cli import Cli
from harness.client import TOPIC, unique_name
from harness.node import Port


@pytest.fixture
def klamm(pytestconfig):
    return pytestconfig.getoption("klamm").resolve()


@pytest.fixture
def cli(klamm, broker):
    return Cli(klamm, broker.address)


@pytest.fixture
def offline(klamm):
    port = Port()
    yield Cli(klamm, port.address)
    port.release()


def table(done):
    return [line.split() for line in done.stdout.decode().splitlines()]


def test_every_command_has_help(klamm):
    def visit(*words):
        text = kafka.run(klamm, *words, "--help")
        assert text.startswith(" ".join(["Usage: klamm", *words]))
        verbs = re.findall(r"^  ([a-z-]+)  ", text.partition("Commands:")[2], re.MULTILINE)
        return [" ".join(words), *(name for verb in verbs for name in visit(*words, verb))]

    assert {"serve", "produce", "topics add-partitions", "configs unset"} <= set(visit())
    assert re.fullmatch(r"klamm \d+\.\d+\.\d+\n", kafka.run(klamm, "--version"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("topic", "expected one of serve, dev, connect, cluster"),
        ("topics --list", "expected one of list, describe"),
        ("topics create", "needs TOPIC"),
        ("topics create a b", "the extra word 'b'"),
        ("topics create a --partitions 0", "from 1 to 2147483647"),
        ("topics create a --config x", "expected KEY=VALUE"),
        ("topics add-partitions a", "needs --total N"),
        ("topics list --json=yes", "takes no value"),
        ("produce a --topic a", "has no option --topic"),
        ("consume a --offset 1", "needs --partition"),
        ("configs describe", "needs one of --topic"),
        ("configs set --topic a --cluster k=v", "needs one of --topic"),
        ("configs unset --topic a k=v", "a key with no value"),
    ],
)
def test_wrong_usage_exits_with_2(offline, words, message):
    assert message in offline.error(*words.split(), status=2)


@pytest.mark.parametrize("words", ["topics list", "produce a", "consume a -g g"])
def test_an_address_where_nothing_listens_is_named(offline, words):
    (line,) = offline.error(*words.split()).splitlines()
    assert line.startswith(f"klamm: {offline.address}: cannot connect")
    assert "check that a broker listens" in line


def test_a_login_that_cannot_be_read_is_refused_and_not_quoted(offline, tmp_path):
    file = tmp_path / "client.properties"
    file.write_text("sasl.jaas.config=hunter2\nsecurity.protocol = SASL_SSL\nsasl.mechanism=PLAIN")
    message = offline.error("topics", "list", "--command-config", file)
    assert message.startswith(f"klamm: {file}:1: sasl.jaas.config: line 1: expected")
    assert "hunter2" not in message


def test_a_topic_is_created_shown_grown_and_deleted(cli, client):
    name = unique_name()
    created = cli.json("topics", "create", name, "-p2", "--config", "retention.ms=5000")
    assert created == {"topic": name, "result": "created"}
    client.find_topic(name)
    assert client.configs(TOPIC, name)["retention.ms"].value == "5000"
    assert [name, "2", "1"] in table(cli.run("topics", "list"))

    cli.run("topics", "add-partitions", name, "--total", 3)
    client.settle()
    assert table(cli.run("topics", "describe", name)) == [
        ["TOPIC", "PARTITION", "LEADER", "REPLICAS", "IN-SYNC"],
        *([name, str(index), "1", "1", "1"] for index in range(3)),
    ]
    (described,) = cli.json("topics", "describe", name, name)
    state = {"leader": 1, "leader_epoch": 0, "replicas": [1], "in_sync_replicas": [1]}
    assert described.pop("partitions") == [{"partition": index, **state} for index in range(3)]
    assert described in cli.json("topics", "list")
    assert len(described.pop("id")) == 22
    expected = {"name": name, "internal": False, "partition_count": 3, "replication_factor": 1}
    assert described == expected

    cli.run("topics", "delete", name)
    client.wait_until_gone(name)


def test_topic_errors_say_what_is_wrong(cli, topic):
    assert "TOPIC_ALREADY_EXISTS" in cli.error("topics", "create", topic.name)
    assert cli.json("topics", "create", topic.name, "--if-not-exists")["result"] == "unchanged"
    assert "INVALID_REPLICATION_FACTOR" in cli.error("topics", "create", unique_name(), "-r", 2)
    assert "INVALID_PARTITIONS" in cli.error("topics", "add-partitions", topic.name, "--total=1")
    assert "1 to 249 letters" in cli.error("topics", "describe", "no spaces")
    for words in ("describe", "delete", "add-partitions --total=2"):
        assert "topic 'absent' does not exist" in cli.error("topics", *words.split(), "absent")
    assert cli.json("topics", "delete", "absent", "--if-exists")["result"] == "unchanged"


def test_internal_topics_are_listed_on_request(cli, topic):
    cli.run("consume", topic.name, "--group", unique_name(), "--until-end")
    assert b"__consumer_offsets" not in cli.run("topics", "list").stdout
    assert b"__consumer_offsets" in cli.run("topics", "list", "--internal").stdout


def test_a_topics_settings_are_set_shown_and_unset(cli, client, topic):
    subject = ("--topic", topic.name)
    cli.run("configs", "set", *subject, "cleanup.policy=compact,delete", "retention.ms=7")
    cli.run("configs", "unset", *subject, "retention.ms")
    client.settle()
    rows = table(cli.run("configs", "describe", *subject))
    assert [row for row in rows if row[1] in ("topic", "default")] == [
        ["cleanup.policy", "topic", "compact,delete"]
    ]
    assert len(cli.json("configs", "describe", *subject, "--all")) > 30
    assert cli.json("configs", "describe", *subject, "retention.ms") == [
        {
            "key": "retention.ms",
            "value": "604800000",
            "source": "default",
            "read_only": False,
            "sensitive": False,
        }
    ]
    assert "INVALID_CONFIG" in cli.error("configs", "set", *subject, "retention.ms=soon")
    assert "no setting retension.ms" in cli.error("configs", "unset", *subject, "retension.ms")
    assert "does not exist" in cli.error("configs", "describe", "--topic", "absent")


def test_a_brokers_setting_lies_over_the_clusters(cli, client):
    key = "log.retention.bytes"

    def change(*words):
        cli.run("configs", *words)
        client.settle()
        return table(cli.run("configs", "describe", "--broker", 1, key))[1][1:]

    assert change("set", "--cluster", f"{key}=7000000000") == ["cluster", "7000000000"]
    assert change("set", "--broker=1", f"{key}=8000000000") == ["broker", "8000000000"]
    assert [key, "cluster", "7000000000"] in table(cli.run("configs", "describe", "--cluster"))
    assert change("unset", "--cluster", key) == ["broker", "8000000000"]
    assert change("unset", "--broker=1", key) == ["default", "-1"]
    assert b"(hidden)" in cli.run("configs", "describe", "--broker=1", "ssl.key.password").stdout
    assert "no broker 9; those running are: 1" in cli.error("configs", "describe", "--broker=9")


def test_output_that_cannot_be_written_is_a_failure(cli):
    with open("/dev/full", "wb") as full:
        done = subprocess.run(cli.command("topics", "list"), stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, b"No space left" in done.stderr) == (1, True)
