"""`klamm configs check`, held to what start-up does with the same file."""

import json
import socket
import subprocess

import pytest

from harness.cli import LocalCli
from harness.kafka import ROOT

pytestmark = pytest.mark.klamm_only("it is Klamm's command")

SECRET = "s3cr3tW0rd"
PROVIDERS = "org.apache.kafka.common.config.provider."
ENV = f"config.providers=env\nconfig.providers.env.class={PROVIDERS}EnvVarConfigProvider\n"
TIER = (
    "remote.log.storage.system.enable=true\nremote.log.metadata.manager.listener.name=PLAINTEXT\n"
)
TO_FOLDER = TIER + "remote.log.storage.manager.class.name=FileSystemRemoteStorageManager\n"
VOTERS = (
    "listeners=PLAINTEXT://127.0.0.1:0,CONTROLLER://127.0.0.1:1\n"
    "controller.listener.names=CONTROLLER\n"
    "controller.quorum.voters=1@127.0.0.1:1,2@127.0.0.1:2,3@127.0.0.1:3\n"
)
WORKER = (
    "bootstrap.servers=127.0.0.1:1\nlisteners=http://127.0.0.1:0\n"
    "key.converter=StringConverter\nvalue.converter=StringConverter\n"
)
STANDALONE = WORKER + "offset.storage.file.filename=offsets\n"


@pytest.fixture
def check(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *words, status=0, **environment):
        (tmp_path / "file").write_text(text)
        cli = LocalCli(program.klamm, environment)
        done = cli.run("configs", "check", "file", "--json", *words, status=status)
        assert SECRET.encode() not in done.stdout + done.stderr
        return json.loads(done.stdout)

    return run


def statuses(report):
    return {each["key"]: each["status"] for each in report["keys"]}


def test_each_key_is_judged_with_its_source_and_no_value_is_shown(check):
    lines = ["num.partitions=3", "num.io.threads=8", "log.retention.hour=1", "retention.ms=5"]
    lines += [f"ssl.keystore.password={SECRET}", SECRET, "broker.rack=${env:ZONE}", ENV]
    report = check("\n".join(lines), "--override=node.id=7", KAFKA_LOG_DIRS="d", ZONE=SECRET)
    assert (report["kind"], report["would_start"], report["error"]) == ("node", True, None)
    assert [(each["key"], each["status"], each["source"]) for each in report["keys"]] == [
        ("broker.rack", "honoured", "file:7"),
        ("config.providers", "honoured", "file:8"),
        ("config.providers.env.class", "honoured", "file:9"),
        ("log.dirs", "honoured", "environment variable KAFKA_LOG_DIRS"),
        ("node.id", "honoured", "--override"),
        ("num.partitions", "honoured", "file:1"),
        ("num.io.threads", "ignored", "file:2"),
        ("ssl.keystore.password", "ignored", "file:5"),
        ("log.retention.hour", "unknown", "file:3"),
        ("retention.ms", "unknown", "file:4"),
        (None, "unknown", "file:6"),
    ]
    reasons = {each["key"]: each["reason"] for each in report["keys"]}
    assert reasons["log.retention.hour"] == "Did you mean log.retention.hours?"
    assert reasons["ssl.keystore.password"] == "No listener has TLS or SASL."
    assert "log.retention.ms" in reasons["retention.ms"]


def test_every_refused_key_is_listed_where_start_up_names_the_first(check, program):
    text = "num.partitions=many\ncreate.topic.policy.class.name=x.Y\nnode.id=1\n"
    assert statuses(check(text, status=1)) == {
        "node.id": "honoured",
        "create.topic.policy.class.name": "refused",
        "num.partitions": "refused",
    }
    lines = LocalCli(program.klamm).run("configs", "check", "file", status=1).stdout.splitlines()
    assert (
        lines[3].split()[:6] == b"num.partitions refused file:1 num.partitions is 'many';".split()
    )
    assert lines[-1] == b"A node would not start: 1 honoured, 0 ignored, 0 unknown, 2 refused."


NODE = "listeners=PLAINTEXT://127.0.0.1:0\nlog.dirs=data\noffsets.topic.replication.factor=1\n"
SASL = "listeners=SASL_PLAINTEXT://127.0.0.1:0\nsasl.enabled.mechanisms=PLAIN\n"
# Each is refused by another step of start-up, for the key that is named, if it names one.
REFUSED = {
    "syntax": (NODE + "a=\\u12", None),
    "a provider's variable": (NODE + ENV + "broker.rack=${env:NOT_SET}", None),
    "a provider's value": (NODE + ENV + "num.partitions=${env:WORD}", "num.partitions"),
    "two keys": (NODE + "node.id=1\nbroker.id=2", "broker.id"),
    "a listener": (NODE + "advertised.listeners=OTHER://x:1", "advertised.listeners"),
    "a key store": (
        NODE + f"listeners=SSL://127.0.0.1:0\nssl.keystore.password={SECRET}\n"
        "ssl.keystore.location=absent.p12",
        "ssl.keystore.location",
    ),
    "a login": (
        NODE + SASL + f'listener.name.sasl_plaintext.plain.sasl.jaas.config=x required a="{SECRET}',
        None,
    ),
    "first users": (
        NODE + f"sasl.scram.initial.users=SCRAM-SHA-1=[name=a,password={SECRET}]",
        "sasl.scram.initial.users",
    ),
    "a placer": (NODE + "replica.placer.class.name=./absent.so", None),
    "a store": (NODE + TO_FOLDER, None),
    "a store's prefix": (
        NODE + TO_FOLDER + "rsm.config.storage.root=tier\nrsm.config.key.prefix=../",
        "rsm.config.key.prefix",
    ),
    "etcd's program": (NODE + VOTERS + "metadata.etcd.program=./absent", None),
    "etcd's address": (NODE + f"metadata.etcd.endpoints=http://a:{SECRET}@127.0.0.1:1", None),
    "the users of HTTP": (NODE + "http.listener=127.0.0.1:0\nhttp.basic.auth.file=absent", None),
    "a worker's mode": (WORKER + "group.id=g", None),
    "a worker's converter": (STANDALONE + "key.converter=Absent", None),
    "a worker's client": (STANDALONE + "request.timeout.ms=soon", "request.timeout.ms"),
    "a worker's producer": (STANDALONE + "producer.acks=7", "producer.acks"),
    "a worker's key store": (STANDALONE + "listeners=https://127.0.0.1:0", None),
}


@pytest.mark.parametrize("case", REFUSED)
def test_it_fails_with_the_words_that_start_up_fails_with(check, program, case):
    text, key = REFUSED[case]
    report = check(text, status=1, WORD=SECRET)
    command = "connect" if case.startswith("a worker's") else "serve"
    assert report["kind"] == {"connect": "worker", "serve": "node"}[command]
    message = LocalCli(program.klamm, {"WORD": SECRET}).error(command, "file")
    assert message.splitlines()[-1] == f"klamm: {report['error']}"
    if key:
        assert [name for name, status in statuses(report).items() if status == "refused"] == [key]


def test_it_needs_neither_the_port_nor_the_folders(check, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        text = (
            NODE + VOTERS + TO_FOLDER + f"http.listener={address}\nrsm.config.storage.root=tier\n"
        )
        report = check(text + "rsm.config.storage.roof=x\nrlmm.config.nonsense.key=1")
        check(STANDALONE + f"listeners=http://{address}")
    assert [key for key, status in statuses(report).items() if status != "honoured"] == [
        "rlmm.config.nonsense.key",
        "rsm.config.storage.roof",
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_workers_file_is_judged_as_a_worker_would(check, program):
    text = STANDALONE + "producer.acks=1\nplugin.pth=x\nplugin.discovery=hybrid_warn"
    report = check(text, KAFKA_NUM_PARTITIONS="many")
    assert report["kind"] == "worker"
    assert {key: status for key, status in statuses(report).items() if status != "honoured"} == {
        "plugin.discovery": "ignored",
        "plugin.pth": "unknown",
    }
    assert statuses(check(text, "--as=node", status=1))["key.converter"] == "unknown"
    with open("file", "w") as file:
        file.write("name=a\nconnector.class=FileStreamSource")
    assert "is a connector's file" in LocalCli(program.klamm).error("configs", "check", "file")


def test_a_file_that_comes_through_a_pipe_is_read_once(program):
    cli = LocalCli(program.klamm)
    report = cli.json("configs", "check", "/dev/stdin", stdin=NODE.encode())
    assert set(statuses(report).values()) == {"honoured"}


def test_every_sample_file_is_honoured_in_full(program):
    samples = [*ROOT.glob("config/**/*.properties"), *ROOT.glob("packaging/**/*.properties")]
    assert len(samples) >= 10
    for sample in samples:
        command = LocalCli(program.klamm).command("configs", "check", sample, "--json")
        report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        assert set(statuses(report).values()) == {"honoured"}, sample
