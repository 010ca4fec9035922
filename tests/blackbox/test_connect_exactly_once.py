"""A worker with exactly.once.source.support: its transactions, fencing, settings and offsets."""

import json
import os

import pytest

from harness.batches import Record
from harness.client import succeeded, unique_name
from harness.connect import (
    FILE_SOURCE,
    Begins,
    append_lines,
    connector_path,
    file_source,
    stored,
    texts_of,
    wait_for_texts,
)
from harness.errors import Code
from harness.exactly_once import ENABLED, consumed, wait_for_committed
from harness.mirror import Flow
from harness.placement import build_plugin
from harness.postgresql import SOURCE as POSTGRESQL_SOURCE
from harness.transactions import Producer, last_stable_offset, marker_type, read_committed
from harness.wait import wait_for_value, wait_until

NOT_ENABLED = "This worker does not have exactly-once source support enabled."
UNSUPPORTED = Begins(
    "The connector does not support exactly-once semantics with the provided configuration."
)
UNDECLARED = Begins(
    "The connector does not implement the API required for preflight validation of exactly-once "
    "source support."
)
NO_BOUNDARIES = (
    "The connector does not support connector-defined transaction boundaries with the given "
    "configuration. Please reconfigure it to use a different transaction boundary definition."
)
REQUIRED = {"exactly.once.support": "required"}
FENCED = (Code.PRODUCER_FENCED, Code.INVALID_PRODUCER_EPOCH)
ONE_PARTITION = {"offset.storage.partitions": 1}
SOFTWARE = {"client_software_name": "test", "client_software_version": "1"}

has_own_plugin = pytest.mark.klamm_only("Kafka's plug-ins are Java's")
falls_back = pytest.mark.klamm_only("Kafka's task starts over when it is given such a topic")


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    build_plugin("tests/plugins/scripted_source.c", folder)
    return {"plugin.path": str(folder)}


@pytest.fixture
def worker(request, shared_workers, broker, plugins):
    settings = ENABLED | ONE_PARTITION | plugins
    with shared_workers.lend(request, broker, settings, distributed=True) as (worker,):
        yield worker


@pytest.fixture
def group(worker):
    return worker.settings["group.id"]


@pytest.fixture
def path(tmp_path):
    append_lines(tmp_path / "in", ["a", "b"])
    return tmp_path / "in"


def errors(worker, config, key):
    config = {"name": "n"} | {key: str(value) for key, value in config.items()}
    route = f"/connector-plugins/{config['connector.class']}/config/validate"
    values = (each["value"] for each in worker.ok("PUT", route, config)["configs"])
    return next(value["errors"] for value in values if value and value["name"] == key)


def committed_in(client, topic_name):
    records = read_committed(client, client.find_topic(topic_name))
    return [(record.key.decode(), record.value and json.loads(record.value)) for record in records]


def positions(worker, name):
    return [entry["offset"]["position"] for entry in worker.offsets(name)]


def set_position(worker, name, path, position):
    entry = {"partition": {"filename": str(path)}, "offset": {"position": position}}
    worker.ok("PATCH", connector_path(name, "offsets"), {"offsets": [entry]})


# Transactions and fencing


def test_a_task_commits_its_records_and_offsets_under_kafkas_id(
    worker, group, broker, client, topic, path
):
    name = worker.create(file_source(path, topic.name) | REQUIRED)
    wait_for_committed(broker, topic, ["a", "b"])
    worker.wait_for_position(name, path)
    task = Producer(broker, name=f"{group}-{name}-0").describe_transactions()
    offsets = client.find_topic(f"{group}-offsets")
    for written in (topic, offsets):
        assert client.fetch(written).batches[-1].producer_id == task.producer_id
    keys = [(key, value) for key, value in committed_in(client, f"{group}-configs") if name in key]
    assert keys[-2:] == [
        (f"commit-{name}", {"tasks": 1}),
        (f"tasks-fencing-{name}", {"task-count": 1}),
    ]


def test_all_tasks_that_the_last_record_counts_are_fenced_before_new_ones_start(
    worker, group, broker, client, topic, path
):
    name = unique_name("connector")
    count = Record(b'{"task-count":3}', f"tasks-fencing-{name}".encode())
    client.append(client.find_topic(f"{group}-configs"), [count])
    zombies = [Producer(broker, name=f"{group}-{name}-{task}").init() for task in range(3)]
    for zombie in zombies:
        zombie.send(topic, [b"stale"])
    worker.create(file_source(path, topic.name), name)
    wait_for_committed(broker, topic, ["a", "b"])
    assert all(zombie.end_txn(True).error_code in FENCED for zombie in zombies)


@pytest.mark.parametrize(("commits", "expected"), [(True, ["b"]), (False, ["a", "b"])])
def test_a_task_waits_out_a_transaction_that_is_open_among_the_offsets(
    worker, group, broker, client, topic, path, commits, expected
):
    name, other = unique_name("connector"), Producer(broker).init()
    key = json.dumps([name, {"filename": str(path)}], separators=(",", ":")).encode()
    other.send(client.find_topic(f"{group}-offsets"), [Record(b'{"position":2}', key)])
    worker.submit(file_source(path, topic.name), name)
    task = Producer(broker, name=f"{group}-{name}-0")
    if worker.is_klamm:  # Kafka's waits before it has a task.
        wait_until(lambda: task.describe_transactions().error_code == Code.NONE, "its producer")
    other.end(commits)
    wait_for_committed(broker, topic, expected)


@pytest.mark.klamm_only("Kafka's task fails, and waits for an operator")
def test_a_task_that_is_fenced_but_still_wanted_goes_on_from_its_offsets(
    worker, group, broker, topic, path
):
    name = worker.create(file_source(path, topic.name))
    worker.wait_for_position(name, path)
    Producer(broker, name=f"{group}-{name}-0").init()
    append_lines(path, ["c"])
    wait_for_committed(broker, topic, ["a", "b", "c"])
    assert "another producer has taken transactional.id" in worker.log()
    worker.wait_until_running(name)


@pytest.mark.klamm_only("Kafka has one such id, which its leader holds")
@pytest.mark.parametrize("support", ["preparing", "enabled"])
def test_storing_tasks_fences_whoever_stored_them_before(
    new_worker, broker, client, topic, path, support
):
    group, name = unique_name("connect"), unique_name("connector")
    worker = new_worker(broker.address, {"exactly.once.source.support": support}, group=group)
    stale = Producer(broker, name=f"connect-cluster-{group}-{name}").init()
    worker.start().create(file_source(path, topic.name), name)
    assert stale.end_txn(False).error_code in FENCED
    batches = client.fetch(client.find_topic(f"{group}-configs")).batches
    of_tasks = [one for one in batches if one.records[0].key.startswith((b"task", b"commit"))]
    assert {batch.producer_id for batch in of_tasks} == {stale.id}
    wait_for_committed(broker, topic, ["a", "b"])
    assert client.end_offset(topic) == {"preparing": 2, "enabled": 3}[support]


# Boundaries


def test_an_interval_keeps_records_back_until_it_ends_or_the_task_does(
    worker, broker, client, topic, path
):
    interval = {"transaction.boundary": "interval", "transaction.boundary.interval.ms": 600_000}
    name = worker.create(file_source(path, topic.name) | interval)
    wait_for_value(lambda: client.end_offset(topic), 2)
    append_lines(path, ["c"])
    wait_for_value(lambda: client.end_offset(topic), 3)
    assert last_stable_offset(client, topic) == 0
    worker.ok("PATCH", connector_path(name, "config"), {"transaction.boundary.interval.ms": "50"})
    wait_for_committed(broker, topic, ["a", "b", "c"])
    append_lines(path, ["d"])
    wait_for_committed(broker, topic, ["a", "b", "c", "d"])
    assert consumed(broker, topic.name, committed=False) == ["a", "b", "c", "d"]


def scripted(topic, steps, **more):
    return {"connector.class": "ScriptedSource", "topic": topic.name, "steps": steps} | more


def abort_halfway(worker, node, topic, folder, before, after):
    """Between those steps, the record c reaches the broker and is aborted."""
    config = scripted(topic, f"{before},c,wait,abort,{after}", gate=folder / "gate")
    name = worker.create(config | {"transaction.boundary": "connector"})
    wait_until(lambda: "c" in consumed(node, topic.name, committed=False), "the record")
    (folder / "gate").touch()
    return name


@has_own_plugin
def test_a_source_commits_and_aborts_its_own_transactions(worker, broker, client, topic, tmp_path):
    name = abort_halfway(worker, broker, topic, tmp_path, "a,b,commit", "d,commit,e,abort,f")
    wait_until(lambda: "f" in consumed(broker, topic.name, committed=False), "the last step")
    assert consumed(broker, topic.name) == ["a", "b", "d"]
    assert [entry["offset"] for entry in worker.offsets(name)] == [{"next": 9}]

    worker.pause_connector(name)
    wait_for_value(lambda: last_stable_offset(client, topic) == client.end_offset(topic), True)
    worker.resume_connector(name)
    wait_for_value(lambda: consumed(broker, topic.name, committed=False).count("f"), 2)
    assert consumed(broker, topic.name) == ["a", "b", "d"]


@has_own_plugin
@pytest.mark.full
def test_it_does_so_too_in_a_cluster_with_the_first_protocol(
    new_node, new_worker, plugins, tmp_path
):
    node = new_node().start()
    client = node.client()
    update = {"feature": "transaction.version", "max_version_level": 1, "upgrade_type": 2}
    succeeded(client.call("UpdateFeatures", feature_updates=[update]))

    def has_fallen():
        features = client.call("ApiVersions", 3, **SOFTWARE).finalized_features
        return ("transaction.version", 1) in ((f.name, f.max_version_level) for f in features)

    wait_until(has_fallen, "the feature's level to fall")
    worker = new_worker(node.address, ENABLED | plugins, group=unique_name("connect")).start()
    topic = client.create_topic()
    abort_halfway(worker, node, topic, tmp_path, "a,commit,b,commit", "d,commit")
    wait_for_committed(node, topic, ["a", "b", "d"])
    data = (batch for batch in client.fetch(topic).batches if marker_type(batch) is None)
    epochs = {batch.records[0].value: batch.producer_epoch for batch in data}
    assert epochs[b"a"] == epochs[b"b"] == epochs[b"d"] - 1  # Only an abort takes a new one.


@has_own_plugin
def test_a_source_may_end_transactions_only_if_they_are_its_own(worker, topic):
    name = worker.submit(scripted(topic, "a,abort"))
    assert "transaction.boundary=connector" in worker.wait_for_failure(name)


@has_own_plugin
def test_records_are_committed_only_with_a_mark_that_covers_them(worker, broker, topic, tmp_path):
    name = worker.create(scripted(topic, "a,~b,stumble,c,~d", gate=tmp_path / "gate"))
    wait_until(lambda: "~d" in consumed(broker, topic.name, committed=False), "the last step")
    worker.stop_connector(name)
    assert consumed(broker, topic.name) == ["a", "~b", "c"]
    assert [entry["offset"] for entry in worker.offsets(name)] == [{"next": 4}]


@has_own_plugin
def test_a_source_built_before_transactions_runs_in_them_and_promises_nothing(
    worker, broker, topic
):
    config = scripted(topic, "a,~b") | {"connector.class": "OldSource"}
    assert errors(worker, config | REQUIRED, "exactly.once.support") == [UNDECLARED]
    worker.create(config)
    wait_for_committed(broker, topic, ["a", "~b"])


@pytest.mark.klamm_only("Kafka's task fails whatever it is told to tolerate")
@pytest.mark.parametrize("tolerance", ["none", "all"])
def test_a_record_that_a_broker_refuses_is_dropped_or_aborts_its_transaction(
    worker, broker, client, path, tolerance
):
    topic = client.create_topic({"max.message.bytes": 200})
    append_lines(path, ["x" * 300, "c"])
    name = worker.submit(file_source(path, topic.name) | {"errors.tolerance": tolerance})
    if tolerance == "all":
        wait_for_committed(broker, topic, ["a", "b", "c"])
        worker.wait_for_position(name, path)
    else:
        assert "max.message.bytes" in worker.wait_for_failure(name)
        wait_for_value(lambda: last_stable_offset(client, topic), 3)
        assert (consumed(broker, topic.name), worker.offsets(name)) == ([], [])


# Offsets


def test_an_edit_of_offsets_fences_the_tasks_and_is_obeyed(worker, group, broker, topic, path):
    name = worker.create(file_source(path, topic.name))
    worker.wait_for_position(name, path)
    worker.stop_connector(name)
    zombie = Producer(broker, name=f"{group}-{name}-0").init()
    zombie.send(topic, [b"stale"])
    set_position(worker, name, path, 2)
    assert zombie.end_txn(True).error_code in FENCED
    assert positions(worker, name) == [2]
    worker.resume_connector(name)
    wait_for_committed(broker, topic, ["a", "b", "b"])

    worker.stop_connector(name)
    worker.ok("DELETE", connector_path(name, "offsets"))
    assert worker.offsets(name) == []
    worker.resume_connector(name)
    wait_for_committed(broker, topic, ["a", "b", "b", "a", "b"])


def move_to_own_topic_and_back(worker, client, topic, path, wait_for):
    own = unique_name("offsets")
    name = worker.create(file_source(path, topic.name))
    worker.wait_for_position(name, path)

    def move(offsets_topic, line):
        worker.stop_connector(name)
        config = file_source(path, topic.name) | {"offsets.storage.topic": offsets_topic}
        worker.reconfigure(name, config)
        append_lines(path, [line])
        worker.resume_connector(name)
        worker.wait_for_position(name, path)

    move(own, "c")
    wait_for(["a", "b", "c"])
    move(None, "d")
    wait_for(["a", "b", "c", "d"])
    worker.stop_connector(name)
    worker.reconfigure(name, file_source(path, topic.name) | {"offsets.storage.topic": own})
    assert positions(worker, name) == [6]
    worker.ok("DELETE", connector_path(name, "offsets"))
    assert worker.offsets(name) == []
    return own


@falls_back
def test_a_connector_keeps_its_place_when_it_gets_or_loses_a_topic_for_offsets(
    worker, broker, client, topic, path
):
    own = move_to_own_topic_and_back(
        worker, client, topic, path, lambda lines: wait_for_committed(broker, topic, lines)
    )
    assert [value and value["position"] for _, value in committed_in(client, own)] == [6, None]


@falls_back
@pytest.mark.full
def test_such_a_topic_needs_no_transactions(any_worker, client, topic, path):
    own = move_to_own_topic_and_back(
        any_worker, client, topic, path, lambda lines: wait_for_texts(client, topic, lines)
    )
    assert [value and value["position"] for _, value in stored(client, own)][-2:] == [6, None]
    assert texts_of(client, topic) == ["a", "b", "c", "d"]


@pytest.mark.full
def test_a_source_that_writes_to_another_cluster_keeps_its_offsets_there(
    worker, group, new_node, path
):
    other = new_node().start()
    topic = other.client().create_topic()
    roles = ("producer", "consumer", "admin")
    elsewhere = {f"{role}.override.bootstrap.servers": other.address for role in roles}
    name = worker.create(file_source(path, topic.name) | elsewhere)
    wait_for_committed(other, topic, ["a", "b"])
    worker.wait_for_position(name, path)
    assert committed_in(other.client(), f"{group}-offsets")[-1][1]["position"] == 4
    worker.stop_connector(name)


# Settings


def test_what_a_source_cannot_do_is_refused_in_kafkas_words(worker, broker, path):
    support, boundary = "exactly.once.support", "transaction.boundary"
    config, flow = file_source(path, "t"), Flow(broker, broker)
    assert errors(worker, config | {support: "REQUIRED"}, support) == []
    stdin = {"connector.class": FILE_SOURCE, "topic": "t"}
    assert errors(worker, stdin | REQUIRED, support) == [UNSUPPORTED]
    assert errors(worker, stdin, support) == []
    assert errors(worker, config | {boundary: "connector"}, boundary) == [NO_BOUNDARIES]
    assert errors(worker, flow.connector("Heartbeat", REQUIRED), support) == [UNDECLARED]
    (refusal,) = errors(worker, flow.connector("Source", REQUIRED), support)
    assert "read_committed" in refusal
    isolated = REQUIRED | {"source.consumer.isolation.level": "read_committed"}
    assert errors(worker, flow.connector("Source", isolated), support) == []
    for key, value, fault in (
        (support, "always", "String must be one of"),
        (boundary, "never", "String must be one of"),
        ("transaction.boundary.interval.ms", -1, "Value must be at least 0"),
        ("offsets.storage.topic", "", "String must be non-empty"),
    ):
        expected = Begins(f"Invalid value {value} for configuration {key}: {fault}")
        assert errors(worker, config | {key: value}, key) == [expected]


def test_exactly_once_cannot_be_required_of_a_worker_without_it(
    request, shared_workers, broker, path
):
    with shared_workers.lend(request, broker, {}, distributed=True) as (plain,):
        config = file_source(path, "t") | REQUIRED
        assert errors(plain, config, "exactly.once.support") == [NOT_ENABLED]


@pytest.mark.klamm_only("these are Klamm's connectors and checks")
def test_only_what_can_be_read_again_is_promised(worker, group, tmp_path, path):
    def refusals(config):
        return errors(worker, config | REQUIRED, "exactly.once.support")

    os.mkfifo(tmp_path / "pipe")
    assert refusals(file_source(tmp_path / "pipe", "t")) == [UNSUPPORTED]
    table = {"connector.class": POSTGRESQL_SOURCE, "connection.url": "postgresql://127.0.0.1:1/d"}
    table |= {"timestamp.column.name": "at"}
    assert refusals(table | {"mode": "bulk"}) == [UNSUPPORTED]
    assert refusals(table | {"mode": "timestamp"}) == []
    assert refusals(table | {"mode": "timestamp", "db.timezone": "Europe/Oslo"}) == [UNSUPPORTED]
    assert refusals(table | {"mode": "incrementing", "db.timezone": "Europe/Oslo"}) == []
    for key, value, advice in (
        ("producer.override.acks", "1", "needs acks=all"),
        ("producer.override.transactional.id", "mine", "names its own transactions"),
        ("offsets.storage.topic", f"{group}-configs", "expected another"),
    ):
        (message,) = errors(worker, file_source(path, "t") | {key: value}, key)
        assert advice in message


@pytest.mark.klamm_only("Kafka's standalone worker passes over the setting")
@pytest.mark.parametrize(
    ("group_id", "settings", "advice"),
    [
        (None, ENABLED, "Only a distributed worker"),
        ("g", {"exactly.once.source.support": "true"}, "disabled, preparing or enabled"),
        ("g", {"exactly.once.source.support": ""}, "a value, or no such line"),
        ("g", ENABLED | {"producer.acks": 1}, "needs acks=all"),
    ],
)
def test_a_worker_that_could_not_keep_the_promise_does_not_start(
    new_worker, broker, group_id, settings, advice
):
    worker = new_worker(broker.address, settings, group=group_id)
    worker.launch()
    assert worker.wait_for_exit() == 1 and advice in worker.log()
