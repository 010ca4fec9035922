"""Workers in a group: their three topics, and how tasks move as workers come and go."""

import contextlib
import json
import random
import time
from collections import Counter
from unittest.mock import ANY

import pytest

from harness import processes
from harness.batches import Record
from harness.client import TOPIC, unique_name
from harness.connect import (
    QUICK_EVICTION,
    SECRET_PROVIDERS,
    Begins,
    Pipeline,
    append_lines,
    connector_path,
    file_sink,
    file_source,
    lines_of,
    stamping,
    states,
    stored,
    wait_for_task_members,
    wait_for_texts,
)
from harness.groups import Group
from harness.wait import wait_for_value, wait_until

COMPACT = {"cleanup.policy": "compact"}
DYNAMIC_TOPIC_CONFIG = 1
QUICK_HEARTBEATS = {"consumer.heartbeat.interval.ms": 100}


@pytest.fixture
def group():
    return unique_name("connect")


@pytest.fixture
def join(new_worker, broker, group):
    """Starts another worker in the test's group."""

    def start(settings=None, **options):
        settings = QUICK_HEARTBEATS | (settings or {})
        return new_worker(broker.address, settings, group=group).start(**options)

    return start


@pytest.fixture
def pair(request, shared_workers, broker):
    with shared_workers.lend(
        request, broker, QUICK_HEARTBEATS, distributed=True, count=2
    ) as workers:
        yield workers


@pytest.fixture
def sink(topic, tmp_path):
    return file_sink(tmp_path / "out", topic.name)


def latest(client, topic_name):
    """What compaction would leave."""
    return {key: value for key, value in dict(stored(client, topic_name)).items() if value}


def wait_for_owners(worker, names, is_wanted):
    """Each connector's tasks' workers, once all of them run and `is_wanted` takes them."""

    def owners():
        return {name: worker.task_owners(name) for name in names}

    def wanted():
        found = owners()
        return all(each and all(each) for each in found.values()) and is_wanted(found) and found

    try:
        return wait_until(wanted, "the tasks to settle")
    except TimeoutError as error:
        raise TimeoutError(f"{error}; have {owners()}") from None


def loads(owners):
    return Counter(worker for each in owners.values() for worker in each)


def wait_for_loads(names, expected):
    """`expected` has the count of tasks for each worker that runs any."""
    by_id = {worker.id: count for worker, count in expected.items()}
    return wait_for_owners(next(iter(expected)), names, lambda owners: loads(owners) == by_id)


# The three topics


def test_the_topics_are_created_compacted(join, client, group):
    join({"offset.storage.partitions": 3, "status.storage.segment.ms": 3_600_000})
    for kind, partitions, settings in (
        ("configs", 1, COMPACT),
        ("offsets", 3, COMPACT),
        ("status", 2, COMPACT | {"segment.ms": "3600000"}),
    ):
        name = f"{group}-{kind}"
        assert len(client.metadata(name).partitions) == partitions
        entries = client.configs(TOPIC, name).values()
        own = {e.name: e.value for e in entries if e.config_source == DYNAMIC_TOPIC_CONFIG}
        assert own == settings


@pytest.mark.full
@pytest.mark.parametrize(
    ("kind", "config", "partitions", "word"),
    [("configs", COMPACT, 2, "partition"), ("offsets", {}, 1, "cleanup.policy")],
    ids=["two-partitions", "not-compacted"],
)
def test_a_topic_that_would_lose_data_stops_the_worker(
    new_worker, broker, client, group, kind, config, partitions, word
):
    topic = client.create_topic(config, partitions=partitions, name=f"{group}-{kind}")
    worker = new_worker(broker.address, group=group)
    worker.launch()
    assert worker.wait_for_exit() == 1
    assert any(topic.name in line and word in line for line in worker.log().splitlines())


def test_the_config_topic_has_kafkas_records(join, client, group, sink):
    worker = join()
    name = worker.create(sink | {"tasks.max": 2}, tasks=2)
    worker.pause_connector(name, 2)
    worker.stop_connector(name)
    worker.delete(name)

    config = sink | {"tasks.max": "2", "name": name}
    task = config | {"task.class": "org.apache.kafka.connect.file.FileStreamSinkTask"}
    records = [record for record in stored(client, f"{group}-configs") if name in record[0]]
    assert all(value is None for _, value in records[9:])  # Klamm clears more keys.
    assert records[:9] == [
        (f"connector-{name}", {"properties": config}),
        (f"task-{name}-0", {"properties": task}),
        (f"task-{name}-1", {"properties": task}),
        (f"commit-{name}", {"tasks": 2}),
        (f"target-state-{name}", {"state": "PAUSED", "state.v2": "PAUSED"}),
        (f"commit-{name}", {"tasks": 0}),
        (f"target-state-{name}", {"state": "PAUSED", "state.v2": "STOPPED"}),
        (f"connector-{name}", None),
        (f"target-state-{name}", None),
    ]


@pytest.mark.full
def test_the_offset_and_status_topics_have_kafkas_records(join, client, group, topic, tmp_path):
    path = tmp_path / "in"
    append_lines(path, ["a"])
    worker = join()
    name = worker.create(file_source(path, topic.name))
    worker.wait_for_position(name, path)
    ((key, offset),) = latest(client, f"{group}-offsets").items()
    assert (key, offset["position"]) == (f'["{name}",{{"filename":"{path}"}}]', 2)

    running = {"state": "RUNNING", "trace": None, "worker_id": worker.id}
    running |= {"generation": ANY, "version": Begins("")}
    use = {"name": topic.name, "connector": name, "task": 0, "discoverTimestamp": ANY}
    expected = {
        f"status-connector-{name}": running,
        f"status-task-{name}-0": running,
        f"status-topic-{topic.name}:connector-{name}": {"topic": use},
    }
    wait_for_value(lambda: latest(client, f"{group}-status"), expected)

    worker.stop_connector(name)
    worker.ok("DELETE", connector_path(name, "offsets"))
    assert stored(client, f"{group}-offsets")[-1] == (key, None)
    worker.delete(name)
    wait_for_value(lambda: latest(client, f"{group}-status"), {})


def test_keys_go_to_the_partitions_that_kafka_gives_them(join, client, group):
    """Else a key that both kinds of worker have written would have two latest values."""
    worker = join({"offset.storage.partitions": 5})
    worker.submit(file_source("a", "t"), "s", initial_state="STOPPED")
    worker.wait_for_states("s", "STOPPED", [])
    entries = [{"partition": {"filename": file}, "offset": {"position": 1}} for file in "abcdef"]
    worker.ok("PATCH", "/connectors/s/offsets", {"offsets": entries})
    topic = client.find_topic(f"{group}-offsets")
    files = [
        sorted(
            json.loads(record.key)[1]["filename"] for record in client.read_records(topic, index)
        )
        for index in range(5)
    ]
    assert files == [["c", "e"], [], ["a", "d"], ["b"], ["f"]]


@pytest.mark.full
def test_secrets_stay_out_of_the_topics(join, client, group, topic, tmp_path):
    worker = join(SECRET_PROVIDERS, env={"WORD": "hunter-two"})
    append_lines(tmp_path / "in", ["a"])
    name = worker.create(file_source(tmp_path / "in", topic.name) | stamping("${env:WORD}"))
    wait_for_texts(client, topic, ['{"line":"a","stamp":"hunter-two"}'])
    configs = latest(client, f"{group}-configs")
    for key in (f"connector-{name}", f"task-{name}-0"):
        assert configs[key]["properties"]["transforms.stamp.static.value"] == "${env:WORD}"
    records = [stored(client, f"{group}-{kind}") for kind in ("configs", "offsets", "status")]
    assert "hunter-two" not in json.dumps(records) + worker.log()


def seed(client, group, kind, records):
    topic = client.create_topic(COMPACT, name=f"{group}-{kind}")
    encoded = [Record(value and json.dumps(value).encode(), key.encode()) for key, value in records]
    client.append(topic, encoded)


def test_tasks_that_compaction_left_incomplete_are_made_again(join, client, group, sink):
    config = sink | {"name": "a-1", "tasks.max": "2"}
    task = config | {"task.class": "org.apache.kafka.connect.file.FileStreamSinkTask"}
    records = [
        ("from-a-later-version", {"a": 1}),
        ("connector-gone", None),
        ("commit-gone", {"tasks": 1}),
        ("connector-a-1", {"properties": config}),
        ("task-a-1-1", {"properties": task}),
        ("commit-a-1", {"tasks": 2}),
    ]
    seed(client, group, "configs", records)
    worker = join()
    worker.wait_until_running("a-1", 2)
    assert worker.get("/connectors") == ["a-1"]


@pytest.mark.klamm_only("the message is about Kafka's worker")
def test_an_unknown_connector_is_left_untouched(join, client, group, tmp_path):
    config = {"connector.class": "com.example.LedgerSourceConnector", "name": "java", "a": "b"}
    configs = [
        ("connector-java", {"properties": config}),
        ("task-java-0", {"properties": {"task.class": "com.example.LedgerTask", "shard": "1"}}),
        ("commit-java", {"tasks": 1}),
    ]
    offsets = [('["java",{"shard":1}]', {"lsn": 1 << 60, "snapshot": False})]
    seed(client, group, "configs", configs)
    seed(client, group, "offsets", offsets)

    worker = join()
    assert "Kafka's own worker" in worker.wait_for_failure("java")
    pipeline = Pipeline(client, tmp_path).create(worker)
    pipeline.write()
    pipeline.wait_until_committed(worker)
    worker.restart()
    worker.wait_for_states("java", "FAILED", ["FAILED"])
    assert worker.get("/connectors/java/config") == config
    worker.stop()

    for kind, records in (("configs", configs), ("offsets", offsets)):
        assert [each for each in stored(client, f"{group}-{kind}") if "java" in each[0]] == records


# Coming and going


def test_a_restarted_group_has_its_connectors_and_their_states(join, client, sink, tmp_path):
    worker = join()
    pipeline = Pipeline(client, tmp_path).create(worker)
    paused, stopped = worker.create(sink), worker.create(sink)
    worker.pause_connector(paused)
    worker.stop_connector(stopped)
    pipeline.write()
    pipeline.wait_until_copied()
    worker.stop()

    pipeline.write()
    worker = join()
    pipeline.wait_until_copied()
    assert lines_of(pipeline.output) == pipeline.lines
    worker.wait_for_states(paused, "PAUSED", ["PAUSED"])
    worker.wait_for_states(stopped, "STOPPED", [])


def test_tasks_that_need_not_move_are_not_restarted(join, broker, sink):
    def members(names):
        return {name: wait_for_task_members(broker, name) for name in names}

    first = join()
    names = [first.create(sink) for _ in range(4)]
    before = members(names)

    second = join()
    owners = wait_for_loads(names, {first: 2, second: 2})
    kept = {name: before[name] for name in names if owners[name] == [first.id]}
    assert members(kept) == kept

    before = members(names)
    extra = first.create(sink)
    first.reconfigure(extra, sink | {"errors.tolerance": "all"})
    first.delete(extra)
    wait_for_loads(names, {first: 2, second: 2})
    assert members(names) == before

    second.stop()
    wait_for_loads(names, {first: 4})
    assert members(kept) == kept


@pytest.mark.full
@pytest.mark.parametrize("victim", [0, 1], ids=["leader", "follower"])
def test_a_killed_workers_tasks_resume_elsewhere(join, client, tmp_path, victim):
    workers = [join(QUICK_EVICTION | {"session.timeout.ms": 3000}) for _ in range(2)]
    pipelines = [Pipeline(client, tmp_path) for _ in range(2)]
    for each in pipelines:
        workers[0].create(file_source(each.input, each.topic.name), each.source)
    for each in pipelines:
        workers[0].create(file_sink(each.output, each.topic.name), each.sink)
    names = [name for each in pipelines for name in (each.source, each.sink)]
    wait_for_loads(names, dict.fromkeys(workers, 2))
    for each in pipelines:
        each.write(100)
        each.wait_until_committed(workers[0])

    for each in pipelines:
        each.write(5000)
    wait_until(lambda: all(len(lines_of(each.output)) > 100 for each in pipelines), "more lines")
    workers.pop(victim).kill()
    for each in pipelines:
        each.write(100)
    wait_for_loads(names, {workers[0]: 4})
    for each in pipelines:
        each.wait_until_copied()
        assert lines_of(each.output).count(each.lines[99]) == 1


@pytest.mark.full
def test_a_frozen_worker_gives_up_the_tasks_that_it_lost(join, broker, sink):
    first, second = (join({"session.timeout.ms": 3000}) for _ in range(2))
    name = first.submit(sink | {"tasks.max": 2})
    wait_for_loads([name], {first: 1, second: 1})
    with frozen(first):
        wait_for_loads([name], {second: 2})
    wait_for_loads([name], {second: 1, first: 1})
    wait_for_task_members(broker, name, 2)


@contextlib.contextmanager
def frozen(worker):
    processes.freeze(worker.pid)
    try:
        yield
    finally:
        processes.thaw(worker.pid)


@pytest.mark.full
def test_a_lost_workers_tasks_wait_for_the_delay(join, sink):
    delay_s = 3
    first, second = (join({"scheduled.rebalance.max.delay.ms": delay_s * 1000}) for _ in range(2))
    name = first.submit(sink | {"tasks.max": 2})
    wait_for_loads([name], {first: 1, second: 1})
    began = time.monotonic()
    second.stop()
    wait_for_loads([name], {first: 2})
    assert time.monotonic() - began >= delay_s


@pytest.mark.full
def test_a_worker_that_returns_within_the_delay_gets_its_tasks_back(join, broker, sink):
    first, second = (join({"scheduled.rebalance.max.delay.ms": 20_000}) for _ in range(2))
    names = [first.create(sink) for _ in range(4)]
    before = wait_for_loads(names, {first: 2, second: 2})
    kept = [name for name in names if before[name] == [first.id]]
    members = [wait_for_task_members(broker, name) for name in kept]

    second.stop()
    lost = next(name for name in names if name not in kept)
    first.wait_for_status(lost, lambda status: states(status)[1] == "UNASSIGNED", "lose its task")
    second.start()
    assert wait_for_loads(names, {first: 2, second: 2}) == before
    assert [wait_for_task_members(broker, name) for name in kept] == members


@pytest.mark.full
@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_group_outlasts_a_restart_of_the_broker(new_node, new_worker, group, tmp_path, how):
    node = new_node().start()
    workers = [new_worker(node.address, QUICK_EVICTION, group=group).start() for _ in range(2)]
    pipeline = Pipeline(node.client(), tmp_path).create(workers[0])
    pipeline.write()
    pipeline.wait_until_committed(workers[0])
    getattr(node, how)()
    pipeline.write()
    node.start()

    later = Pipeline(node.client(), tmp_path).create(workers[1])
    for each in (pipeline, later):
        each.write()
        each.wait_until_committed(workers[1])


# Balance


def wait_until_even(workers, tasks):
    """`tasks` has each connector's count of them."""

    def is_even(owners):
        counts = [owners.count(worker.id) for worker in workers]
        return sum(counts) == len(owners) and max(counts) - min(counts) <= 1

    def is_wanted(owners):
        is_whole = {name: len(each) for name, each in owners.items()} == tasks
        return is_whole and all(map(is_even, [*owners.values(), list(loads(owners).elements())]))

    return wait_for_owners(workers[0], tasks, is_wanted)


@pytest.mark.full
@pytest.mark.klamm_only("Kafka bunches a connector's tasks: KAFKA-17049")
def test_a_new_worker_takes_a_share_of_each_connector(join, broker, sink):
    workers = [join()]
    tasks = {workers[0].create(sink | {"tasks.max": 3}, tasks=3): 3 for _ in range(2)}
    before = {name: wait_for_task_members(broker, name, 3) for name in tasks}
    workers += [join(), join()]
    wait_until_even(workers, tasks)
    assert [len(before[name] & wait_for_task_members(broker, name, 3)) for name in tasks] == [1, 1]


@pytest.mark.full
@pytest.mark.klamm_only("Kafka bunches a connector's tasks: KAFKA-17049")
@pytest.mark.parametrize("story", range(3))
def test_tasks_stay_even_as_workers_and_connectors_come_and_go(join, sink, story):
    generator = random.Random(story)
    workers, tasks = [join()], {}
    for _ in range(25):
        event = generator.choice(["join", "leave", "create", "create", "resize", "delete"])
        asked, count = generator.choice(workers), generator.randint(1, 7)
        if event == "join" and len(workers) < 4:
            workers.append(join())
        elif event == "leave" and len(workers) > 1:
            workers.remove(asked)
            asked.stop()
        elif event == "resize" and tasks:
            name = generator.choice(list(tasks))
            asked.reconfigure(name, sink | {"tasks.max": count})
            tasks[name] = count
        elif event == "delete" and len(tasks) > 1:
            name = generator.choice(list(tasks))
            asked.delete(name)
            del tasks[name]
        else:
            tasks[asked.submit(sink | {"tasks.max": count})] = count
        if tasks:
            wait_until_even(workers, tasks)


# Two workers. One of them is not the leader.


@pytest.mark.parametrize("turn", [1, -1], ids=["first", "second"])
def test_either_worker_takes_any_request(pair, broker, client, topic, sink, turn):
    asked, other = pair[::turn]
    name = unique_name("a b")
    created = asked.call("POST", "/connectors", {"name": name, "config": sink | {"tasks.max": 2}})
    assert created.status == 201
    assert created.headers["location"].endswith(connector_path(name))
    wait_for_loads([name], {other: 1, asked: 1})
    again = asked.call("POST", "/connectors", {"name": name, "config": sink})
    assert again.error == (409, Begins(f"Connector {name} already exists"))
    assert asked.call("PUT", connector_path(name, "config"), sink | {"tasks.max": 0}).status == 400

    members = wait_for_task_members(broker, name, 2)
    for task in (0, 1):
        assert asked.call("POST", connector_path(name, "tasks", task, "restart")).status == 204
    wait_until(lambda: not members & wait_for_task_members(broker, name, 2), "both to restart")
    other.wait_until_running(name, 2)
    assert asked.call("POST", connector_path(name, "restart")).status == 204

    asked.ok("PUT", connector_path(name, "pause"))
    other.wait_for_states(name, "PAUSED", ["PAUSED"] * 2)
    asked.ok("PUT", connector_path(name, "stop"))
    other.wait_for_states(name, "STOPPED", [])
    Group(broker, f"connect-{name}").wait_for_state("Empty")
    partition = {"kafka_topic": topic.name, "kafka_partition": 0}
    offsets = [{"partition": partition, "offset": {"kafka_offset": 0}}]
    asked.ok("PATCH", connector_path(name, "offsets"), {"offsets": offsets})
    assert other.offsets(name) == offsets
    asked.ok("DELETE", connector_path(name, "offsets"))
    asked.ok("PATCH", connector_path(name, "config"), {"tasks.max": "4"})
    asked.ok("PUT", connector_path(name, "resume"))
    wait_for_loads([name], {other: 2, asked: 2})

    asked.ok("DELETE", connector_path(name))
    wait_for_value(lambda: other.get("/connectors"), [])


@pytest.mark.full
def test_one_restart_reaches_the_tasks_of_every_worker(pair, broker, sink):
    name = pair[0].submit(sink | {"tasks.max": 2})
    wait_for_loads([name], dict.fromkeys(pair, 1))
    for worker in pair:
        members = wait_for_task_members(broker, name, 2)
        reply = worker.call("POST", connector_path(name, "restart?includeTasks=true"))
        assert (reply.status, states(reply.json)) == (202, ["RESTARTING"] * 3)
        wait_until(lambda m=members: not m & wait_for_task_members(broker, name, 2), "restarts")
        for each in pair:
            each.wait_until_running(name, 2)


@pytest.mark.full
def test_a_log_level_can_be_set_for_the_whole_group(pair):
    route = "/admin/loggers/root"
    for level in ("FATAL", pair[0].get(route)["level"]):
        pair[1].ok("PUT", f"{route}?scope=cluster", {"level": level})
        wait_for_value(lambda: [worker.get(route)["level"] for worker in pair], [level] * 2)
