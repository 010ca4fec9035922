"""A standalone worker: its files, its offsets, secrets, and the clients that it gives to tasks."""

import json
import os
import socket
from pathlib import Path

import pytest

from harness.client import TOPIC, unique_name
from harness.connect import (
    JSON_CONVERTER,
    QUICK_EVICTION,
    SECRET_PROVIDERS,
    Pipeline,
    append_lines,
    connector_path,
    file_sink,
    file_source,
    lines_of,
    send_lines,
    stamping,
    texts_of,
    wait_for_lines,
    wait_for_task_members,
    wait_for_texts,
    write_properties,
)
from harness.errors import Code
from harness.groups import Group
from harness.wait import wait_for_value, wait_until

SECRET = "hunter-two"
TOPIC_DEFAULTS = {
    "topic.creation.default.partitions": 3,
    "topic.creation.default.replication.factor": 1,
}


@pytest.fixture
def path(tmp_path):
    append_lines(tmp_path / "in", ["a"])
    return tmp_path / "in"


def refusal_of(worker, *args):
    """What a worker says as it refuses to start."""
    worker.launch(args)
    status = worker.wait_for_exit()
    assert status == 1 if worker.is_klamm else status != 0
    return worker.log()


# Files


def test_connectors_come_from_properties_and_json_files(new_worker, broker, topic, path, tmp_path):
    def sink(name):
        return file_sink(tmp_path / name, topic.name)

    def write_json(name, value):
        (tmp_path / name).write_text(json.dumps(value, indent=2))
        return tmp_path / name

    flat, request, idle = (unique_name() for _ in range(3))
    files = [
        write_properties(tmp_path / "a.properties", file_source(path, topic.name) | {"name": "a"}),
        write_json("flat.json", sink(flat) | {"name": flat, "tasks.max": 1}),
        write_json("request.json", {"name": request, "config": sink(request)}),
        write_json("idle.json", {"name": idle, "config": sink(idle), "initial_state": "STOPPED"}),
    ]
    worker = new_worker(broker.address).start(files)
    wait_for_lines(tmp_path / flat, ["a"])
    wait_for_lines(tmp_path / request, ["a"])
    worker.wait_for_states(idle, "STOPPED", [])
    assert sorted(worker.get("/connectors")) == sorted(["a", flat, request, idle])


@pytest.mark.klamm_only("Kafka's worker takes a BOM for part of the first key")
def test_connector_files_may_come_from_windows(new_worker, broker, topic, path, tmp_path):
    source = file_source(path, topic.name) | {"name": "a"}
    sink = file_sink(tmp_path / "out", topic.name) | {"name": unique_name()}
    texts = {
        tmp_path / "a.properties": "".join(f"{key} = {value} \n" for key, value in source.items()),
        tmp_path / "b.json": json.dumps(sink, indent=2),
    }
    for file, text in texts.items():
        file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    worker = new_worker(broker.address).start(list(texts))
    wait_for_lines(tmp_path / "out", ["a"])
    assert sorted(worker.get("/connectors")) == ["a", sink["name"]]


def test_a_bad_connector_file_stops_the_worker(new_worker, broker, path, tmp_path):
    config = file_source(path, "t") | {"name": "a", "topic": None}
    file = write_properties(tmp_path / "a.properties", config)
    worker = new_worker(broker.address)
    log = refusal_of(worker, file)
    assert str(file) in log
    assert 'Missing required configuration "topic"' in log
    assert "nowhere.properties" in refusal_of(worker, tmp_path / "nowhere.properties")


@pytest.mark.full
@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("key.converter", None),
        ("value.converter", "Nope"),
        ("offset.storage.file.filename", None),
        ("offset.flush.interval.ms", "soon"),
    ],
)
def test_a_bad_worker_setting_is_named(new_worker, broker, key, value):
    assert key in refusal_of(new_worker(broker.address, {key: value}))


@pytest.mark.full
def test_a_port_in_use_is_named(new_worker, broker):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert address in refusal_of(new_worker(broker.address, {"listeners": f"http://{address}"}))


def listening_addresses(pid):
    """As /proc/net spells them."""
    sockets = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        sockets.add(os.path.realpath(descriptor).rpartition("/")[2])
    tables = Path(f"/proc/{pid}/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return {row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}


@pytest.mark.full  # It needs port 8083.
@pytest.mark.klamm_only("Kafka's worker listens on every interface")
def test_it_listens_on_loopback_by_default(new_worker, broker):
    worker = new_worker(broker.address, {"listeners": None}).start()
    ipv4, ipv6 = f"0100007F:{8083:X}", f"{'0' * 24}01000000:{8083:X}"
    assert listening_addresses(worker.pid) - {ipv6} == {ipv4}


# Offsets


@pytest.mark.parametrize("how", ["stop", pytest.param("kill", marks=pytest.mark.full)])
def test_a_restarted_worker_goes_on_from_its_offsets(new_worker, broker, client, tmp_path, how):
    """A stop stores offsets however recent. After a kill, only those already stored count."""
    flush_ms = {"stop": 600_000, "kill": 100}[how]
    settings = {"offset.flush.interval.ms": flush_ms, **QUICK_EVICTION}
    worker = new_worker(broker.address, settings).start()
    pipeline = Pipeline(client, tmp_path).create(worker)
    pipeline.write()
    pipeline.wait_until_copied()
    if how == "kill":
        pipeline.wait_until_committed(worker)
        size = str(pipeline.input.stat().st_size).encode()
        wait_until(lambda: b'"position":' + size in offsets_file(worker), "the offsets file")
    worker.restart(how)
    assert worker.get("/connectors") == []

    pipeline.write()
    pipeline.create(worker)
    pipeline.wait_until_copied()
    assert lines_of(pipeline.output) == pipeline.lines


def offsets_file(worker):
    path = worker.folder / "offsets"
    return path.read_bytes() if path.exists() else b""


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(b"not an offsets file", id="foreign"),
        pytest.param(
            b"\xac\xed\x00\x05sr\x00\x11java.util",
            id="cut",
            marks=pytest.mark.klamm_only("Kafka's worker takes it for an empty one"),
        ),
    ],
)
def test_a_damaged_offsets_file_is_left_alone(new_worker, broker, content):
    worker = new_worker(broker.address)
    (worker.folder / "offsets").write_bytes(content)
    log = refusal_of(worker)
    assert str(worker.folder / "offsets") in log or not worker.is_klamm
    assert offsets_file(worker) == content


@pytest.mark.full
@pytest.mark.parametrize("how", ["stop", "kill"])
def test_tasks_outlast_a_restart_of_the_broker(new_node, new_worker, tmp_path, how):
    node = new_node().start()
    worker = new_worker(node.address).start()
    pipeline = Pipeline(node.client(), tmp_path).create(worker)
    pipeline.write()
    pipeline.wait_until_committed(worker)
    getattr(node, how)()
    pipeline.write()
    node.start()
    pipeline.write()
    pipeline.wait_until_committed(worker)
    worker.wait_until_running(pipeline.source)
    worker.wait_until_running(pipeline.sink)


# Secrets


def test_secrets_are_filled_in_for_tasks_alone(new_worker, broker, client, topic, path, tmp_path):
    secrets = write_properties(tmp_path / "secrets", {"word": SECRET, "servers": broker.address})
    worker = new_worker(f"${{file:{secrets}:servers}}", SECRET_PROVIDERS)
    worker.start(env={"WORD": SECRET.upper()})
    reference = f"${{file:{secrets}:word}} and ${{env:WORD}}"
    config = file_source(path, topic.name) | stamping(reference)
    name = worker.create(config)
    wait_for_texts(client, topic, [f'{{"line":"a","stamp":"{SECRET} and {SECRET.upper()}"}}'])

    assert worker.get(connector_path(name, "config")) == config | {"name": name}
    assert worker.task_configs(name)[0].items() >= config.items()
    replies = [worker.get("/connectors?expand=info&expand=status"), worker.task_configs(name)]
    assert SECRET not in (json.dumps(replies) + worker.log()).lower()


@pytest.mark.full
def test_a_restart_reads_secrets_afresh(new_worker, broker, client, topic, path, tmp_path):
    secrets = write_properties(tmp_path / "secrets", {"word": "old"})
    worker = new_worker(broker.address, SECRET_PROVIDERS).start()
    name = worker.create(file_source(path, topic.name) | stamping(f"${{file:{secrets}:word}}"))
    worker.wait_for_position(name, path)
    write_properties(secrets, {"word": "new"})
    worker.ok("POST", connector_path(name, "tasks", 0, "restart"))
    append_lines(path, ["b"])
    wait_for_value(
        lambda: [json.loads(t)["stamp"] for t in texts_of(client, topic)], ["old", "new"]
    )

    config = file_source(path, topic.name) | stamping(f"${{file:{tmp_path}/nowhere:word}}")
    status, message = worker.call("PUT", "/connectors/a/config", config).error
    assert status in (400, 500)
    assert f"{tmp_path}/nowhere" in message


@pytest.mark.klamm_only("Kafka's worker quotes the value that it has filled in")
def test_errors_do_not_quote_secrets(new_worker, broker, topic, path):
    worker = new_worker(broker.address, SECRET_PROVIDERS).start(env={"WORD": SECRET})
    config = file_source(path, topic.name) | {"name": "a", "errors.tolerance": "${env:WORD}"}
    refused = worker.call("PUT", "/connectors/a/config", config)
    assert "errors.tolerance" in refused.error[1]
    route = f"/connector-plugins/{config['connector.class']}/config/validate"
    validated = worker.ok("PUT", route, config)
    assert validated["error_count"] == 1
    classless = worker.call("PUT", "/connectors/a/config", {"password": SECRET})
    trace = worker.wait_for_failure(worker.submit(file_sink("${env:WORD}/out", topic.name)))

    for text in (refused.error[1], json.dumps(validated), classless.error[1], trace, worker.log()):
        assert SECRET not in text


# Clients


def test_a_connector_overrides_the_workers_clients(new_worker, broker, client, tmp_path):
    settings = {"producer.compression.type": "gzip", "consumer.client.id": "the-workers"}
    worker = new_worker(broker.address, settings).start()
    append_lines(tmp_path / "in", ["a" * 1000])

    def codec_with(overrides):
        topic = client.create_topic()
        worker.create(file_source(tmp_path / "in", topic.name) | overrides)
        return wait_until(lambda: client.read_batches(topic), "a batch")[0].codec

    def client_id_with(overrides):
        name = worker.create(file_sink(tmp_path / "out", client.create_topic().name) | overrides)
        wait_for_task_members(broker, name)
        return Group(broker, f"connect-{name}").describe().members[0].client_id

    assert codec_with({}) == "gzip"
    assert codec_with({"producer.override.compression.type": "lz4"}) == "lz4"
    assert client_id_with({}) == "the-workers"
    assert client_id_with({"consumer.override.client.id": "its-own"}) == "its-own"


def test_a_sink_has_kafkas_names_in_its_group(worker, broker, topic, tmp_path):
    name = worker.create(file_sink(tmp_path / "out", topic.name) | {"tasks.max": 2}, tasks=2)
    wait_for_task_members(broker, name, 2)
    members = Group(broker, f"connect-{name}").describe().members
    assert {member.client_id for member in members} == {
        f"connector-consumer-{name}-{task}" for task in (0, 1)
    }


def test_a_sink_may_start_at_the_end(worker, client, topic, tmp_path):
    send_lines(client, topic, ["old"])
    latest = {"consumer.override.auto.offset.reset": "latest"}
    worker.create(file_sink(tmp_path / "out", topic.name) | latest)

    def first_line():
        send_lines(client, topic, ["new"])
        return lines_of(tmp_path / "out")[:1]

    assert wait_until(first_line, "a line") == ["new"]


@pytest.mark.full
def test_clients_may_be_sent_to_another_cluster(new_node, new_worker, broker, client, path):
    other = new_node().start()
    clients = ("producer", "admin")
    settings = {f"{each}.bootstrap.servers": other.address for each in clients}
    worker = new_worker(broker.address, settings).start()
    back = {f"{each}.override.bootstrap.servers": broker.address for each in clients}
    for overrides, there, not_there in (
        ({}, other.client(), client),
        (back, client, other.client()),
    ):
        name = unique_name()
        worker.create(file_source(path, name) | TOPIC_DEFAULTS | overrides)
        topic = there.find_topic(name)
        assert len(there.metadata(name).partitions) == 3
        wait_for_value(lambda c=there, t=topic: sum(c.end_offset(t, p) for p in range(3)), 1)
        assert not_there.metadata(name).error_code == Code.UNKNOWN_TOPIC_OR_PARTITION


@pytest.mark.parametrize(
    ("policy", "allowed"),
    [("None", None), ("Principal", "security.protocol"), ("Allowlist", "client.id")],
)
def test_the_policy_limits_overrides(new_worker, broker, topic, path, policy, allowed):
    settings = {"connector.client.config.override.policy": policy}
    if policy == "Allowlist":
        settings["connector.client.config.override.allowlist"] = allowed
    worker = new_worker(broker.address, settings).start()
    source, sink = file_source(path, topic.name), file_sink(path.with_name("out"), topic.name)
    for config, client in (
        (source, "producer"),
        (sink, "consumer"),
        (source | TOPIC_DEFAULTS, "admin"),
    ):
        for key, value in (("client.id", "a"), ("security.protocol", "PLAINTEXT")):
            overridden = config | {f"{client}.override.{key}": value}
            reply = worker.call("PUT", connector_path(unique_name(), "config"), overridden)
            if key == allowed:
                assert reply.status == 201
            else:
                status, message = reply.error
                assert status == 400
                assert f"The '{policy}' policy does not allow '{key}' to be overridden" in message


def test_an_override_that_does_not_parse_is_refused(worker, path):
    config = file_source(path, "t") | {"producer.override.linger.ms": "soon"}
    status, message = worker.call("PUT", "/connectors/a/config", config).error
    assert status in (400, 500)
    assert "linger.ms" in message
    assert worker.get("/connectors") == []


@pytest.mark.full
def test_a_connector_overrides_the_workers_converter(new_worker, broker, client, path):
    """It then takes none of the worker's settings for it."""
    settings = {"value.converter": JSON_CONVERTER, "value.converter.schemas.enable": "false"}
    worker = new_worker(broker.address, settings).start()
    plain, enveloped = client.create_topic(), client.create_topic()
    worker.create(file_source(path, plain.name))
    worker.create(file_source(path, enveloped.name) | {"value.converter": JSON_CONVERTER})
    wait_for_texts(client, plain, ['"a"'])
    wait_for_texts(
        client, enveloped, ['{"schema":{"type":"string","optional":false},"payload":"a"}']
    )


# Topics


@pytest.mark.full
@pytest.mark.parametrize(
    ("prefix", "partitions", "retention_ms"),
    [
        ("other", 3, "111000"),
        ("wide", 5, "604800000"),
        ("wide-not", 2, "222000"),
        ("xwide", 3, "111000"),
    ],
)
def test_a_source_creates_its_topic_by_the_first_group_that_matches(
    worker, client, path, prefix, partitions, retention_ms
):
    """A group inherits the default's partitions and replication, but not its other settings."""
    groups = TOPIC_DEFAULTS | {
        "topic.creation.default.retention.ms": 111_000,
        "topic.creation.groups": "first, second",
        "topic.creation.first.include": "nothing, wide.*",
        "topic.creation.first.exclude": "wide-not.*",
        "topic.creation.first.partitions": 5,
        "topic.creation.second.include": "wide.*",
        "topic.creation.second.partitions": 2,
        "topic.creation.second.retention.ms": 222_000,
    }
    name = unique_name(prefix)
    worker.wait_for_position(worker.create(file_source(path, name) | groups), path)
    assert len(client.metadata(name).partitions) == partitions
    assert client.configs(TOPIC, name)["retention.ms"].value == retention_ms


def test_a_topic_that_exists_is_left_as_it_is(worker, client, topic, path):
    worker.create(file_source(path, topic.name) | TOPIC_DEFAULTS)
    wait_for_texts(client, topic, ["a"])
    assert len(client.metadata(topic.name).partitions) == 1


def test_a_topic_that_cannot_be_created_fails_the_task(worker, path):
    too_many = TOPIC_DEFAULTS | {"topic.creation.default.replication.factor": 3}
    name = worker.submit(file_source(path, unique_name()) | too_many)
    assert "replica" in worker.wait_for_failure(name).lower()


def test_without_creation_settings_the_broker_creates_the_topic(worker, client, path):
    name = unique_name()
    worker.create(file_source(path, name))
    wait_for_texts(client, client.find_topic(name), ["a"])


@pytest.mark.full
def test_a_worker_may_forbid_topic_creation(new_worker, broker, client, path):
    worker = new_worker(broker.address, {"topic.creation.enable": "false"}).start()
    name = unique_name()
    worker.wait_for_position(worker.create(file_source(path, name) | TOPIC_DEFAULTS), path)
    assert len(client.metadata(name).partitions) == 1


@pytest.mark.full
def test_a_pattern_picks_up_new_topics(worker, client, tmp_path):
    stem, out = unique_name(), tmp_path / "out"
    send_lines(client, client.create_topic(name=f"{stem}-1"), ["first"])
    send_lines(client, client.create_topic(name=f"{stem}-1x"), ["only a part matches"])
    pattern = {"topics": None, "topics.regex": rf"{stem}-\d"}
    name = worker.create(
        file_sink(out, "")
        | pattern
        | {
            "consumer.override.metadata.max.age.ms": 100,
            "consumer.override.heartbeat.interval.ms": 100,
        }
    )
    wait_for_lines(out, ["first"])
    send_lines(client, client.create_topic(name=f"{stem}-2"), ["second"])
    wait_for_lines(out, ["first", "second"])
    route = connector_path(name, "topics")
    wait_for_value(lambda: sorted(worker.get(route)[name]["topics"]), [f"{stem}-1", f"{stem}-2"])
