"""Workers under strain: busy tasks that are stopped, topics that change, and brokers that fail."""

import concurrent.futures
import contextlib
import threading

import pytest

from harness import batches
from harness.client import TIMEOUT_MS, succeeded, unique_name
from harness.connect import (
    QUICK_EVICTION,
    Pipeline,
    append_lines,
    connector_path,
    file_sink,
    file_source,
    lines_of,
    numbered,
    send_lines,
    wait_for_lines,
)
from harness.wait import wait_for_value, wait_until

pytestmark = pytest.mark.full


@pytest.fixture
def worker_settings():
    return {"consumer.heartbeat.interval.ms": 100, "consumer.metadata.max.age.ms": 100}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@contextlib.contextmanager
def writing(*pipelines):
    """Adds lines for as long as the block lasts, up to a limit."""
    is_done = threading.Event()

    def write():
        for _ in range(20_000):
            for pipeline in pipelines:
                pipeline.write(10)
            if is_done.wait(0.01):
                return

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            is_done.set()
        writer.result()


def wait_for_progress(pipeline):
    size = pipeline.output.stat().st_size
    wait_until(lambda: pipeline.output.stat().st_size > size, "more lines")


# Busy tasks


def test_a_source_stopped_in_full_flow_repeats_nothing(any_worker, client, topic, tmp_path):
    path, count = tmp_path / "in", 400_000
    append_lines(path, numbered("x" * 60, count))
    small_buffer = {"producer.override.buffer.memory": 1 << 20}
    name = any_worker.create(file_source(path, topic.name) | small_buffer)
    for _ in range(3):
        any_worker.stop_connector(name)
        any_worker.resume_connector(name)
    any_worker.wait_for_position(name, path)
    assert client.end_offset(topic) == count


def test_pauses_restarts_and_stops_repeat_nothing(any_worker, client, tmp_path):
    pipeline = Pipeline(client, tmp_path).create(any_worker)
    with writing(pipeline):
        for name in (pipeline.source, pipeline.sink) * 2:
            wait_for_progress(pipeline)
            any_worker.pause_connector(name)
            any_worker.resume_connector(name)
            wait_for_progress(pipeline)
            any_worker.ok("POST", connector_path(name, "tasks", 0, "restart"))
            wait_for_progress(pipeline)
            any_worker.stop_connector(name)
            any_worker.resume_connector(name)
    pipeline.wait_until_copied()
    assert lines_of(pipeline.output) == pipeline.lines


# Requests at the same time


def at_once(requests):
    with concurrent.futures.ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(lambda request: request[0].call(*request[1:]), requests))


@pytest.mark.klamm_only("Kafka's worker sometimes lets several win")
def test_of_rival_creations_one_wins(any_worker, topic, out):
    name, config = unique_name(), file_sink(out, topic.name)
    bodies = [{"name": name, "config": config | {"by": str(index)}} for index in range(8)]
    statuses = [r.status for r in at_once([(any_worker, "POST", "/connectors", b) for b in bodies])]
    assert sorted(statuses) == [201] + [409] * 7
    assert any_worker.get(connector_path(name, "config"))["by"] == str(statuses.index(201))


@pytest.mark.klamm_only("Kafka's worker loses some of them")
def test_rival_patches_are_all_kept(any_worker, topic, out):
    name = any_worker.create(file_sink(out, topic.name))
    changes = {f"key-{index}": "set" for index in range(8)}
    route = connector_path(name, "config")
    replies = at_once([(any_worker, "PATCH", route, {key: "set"}) for key in changes])
    assert {reply.status for reply in replies} == {200}
    assert any_worker.get(route).items() >= changes.items()
    wait_until(lambda: any_worker.task_configs(name)[0].items() >= changes.items(), "the last task")
    any_worker.wait_until_running(name)


def test_a_connector_made_again_at_once_has_only_its_new_settings(any_worker, client, tmp_path):
    name = unique_name()
    for turn in range(5):
        topic, out = client.create_topic(), tmp_path / str(turn)
        send_lines(client, topic, [str(turn)])
        any_worker.submit(file_sink(out, topic.name) | {"tasks.max": 1 + turn % 2}, name)
        wait_for_lines(out, [str(turn)])
        any_worker.wait_until_running(name, 1 + turn % 2)
        any_worker.ok("DELETE", connector_path(name))
    wait_for_value(lambda: any_worker.status(name), None)


# Topics that change


def test_a_sink_reads_every_codec(worker, client, topic, out):
    for encoding in batches.ENCODINGS:
        client.append(topic, [line.encode() for line in numbered(encoding)], encoding=encoding)
    worker.create(file_sink(out, topic.name))
    wait_for_lines(out, [line for encoding in batches.ENCODINGS for line in numbered(encoding)])


def test_a_sink_waits_for_its_topic_and_finds_new_partitions(worker, client, out):
    name = unique_name()
    worker.create(file_sink(out, name) | {"consumer.override.allow.auto.create.topics": "false"})
    topic = client.create_topic(name=name)
    send_lines(client, topic, ["a"])
    wait_for_lines(out, ["a"])
    more = [{"name": name, "count": 2, "assignments": None}]
    succeeded(client.call("CreatePartitions", topics=more, timeout_ms=TIMEOUT_MS).results[0])
    client.wait_until_served(topic, 2)
    send_lines(client, topic, ["b"], 1)
    wait_for_lines(out, ["a", "b"])


def test_a_sink_goes_on_past_records_that_were_deleted(worker, client, topic, out):
    send_lines(client, topic, ["a"])
    name = worker.create(file_sink(out, topic.name))
    wait_until(lambda: worker.offsets(name), "a commit")
    worker.stop_connector(name)
    send_lines(client, topic, ["b", "c"])
    succeeded(client.delete_records(topic, 2))
    worker.resume_connector(name)
    wait_for_lines(out, ["a", "c"])


def test_tasks_go_on_when_their_topic_is_made_again(worker, client, tmp_path):
    pipeline = Pipeline(client, tmp_path)
    waits = {"consumer.override.allow.auto.create.topics": "false"}
    worker.create(file_source(pipeline.input, pipeline.topic.name), pipeline.source)
    worker.create(file_sink(pipeline.output, pipeline.topic.name) | waits, pipeline.sink)
    pipeline.write(10)
    pipeline.wait_until_committed(worker)
    worker.pause_connector(pipeline.source)
    client.delete_topic(pipeline.topic)
    pipeline.write(2)
    worker.resume_connector(pipeline.source)  # Its producer has the broker create the topic.
    pipeline.wait_until_copied()


# Brokers that fail


def test_a_worker_waits_for_its_broker(new_node, new_worker, tmp_path):
    node = new_node()
    worker = new_worker(node.address, group=unique_name("connect"))
    worker.launch()
    node.start()
    worker.wait_until_ready()
    pipeline = Pipeline(node.client(), tmp_path).create(worker)
    pipeline.write()
    pipeline.wait_until_copied()


@pytest.mark.klamm_only("Kafka's worker takes minutes to stop without its broker")
@pytest.mark.parametrize("how", ["kill", "pause"])
@pytest.mark.parametrize("mode", ["standalone", "distributed"])
def test_a_worker_stopped_without_its_broker_loses_nothing(
    new_node, new_worker, tmp_path, mode, how
):
    node = new_node().start()
    group = unique_name("connect") if mode == "distributed" else None
    settings = QUICK_EVICTION | {"offset.flush.timeout.ms": 500, "worker.sync.timeout.ms": 500}
    worker = new_worker(node.address, settings, group=group).start()
    pipeline = Pipeline(node.client(), tmp_path).create(worker)
    with writing(pipeline):
        wait_for_progress(pipeline)
        getattr(node, how)()
        count = len(pipeline.lines)
        wait_until(lambda: len(pipeline.lines) > count + 300, "lines that cannot be sent")
        worker.stop()
    node.start() if how == "kill" else node.resume()
    worker.start()
    if not group:
        pipeline.create(worker)
    pipeline.wait_until_copied()


@pytest.mark.klamm_only("it takes three workers, and many starts")
def test_a_group_loses_nothing_as_workers_are_stopped_and_killed(
    new_worker, broker, client, tmp_path
):
    group, settings = unique_name("connect"), QUICK_EVICTION | {"session.timeout.ms": 3000}
    workers = [new_worker(broker.address, settings, group=group).start() for _ in range(3)]
    pipelines = [Pipeline(client, tmp_path).create(workers[0]) for _ in range(3)]
    for how in ("stop", "kill"):
        with writing(*pipelines):
            for worker in workers:
                worker.restart(how)
                for pipeline in pipelines:
                    wait_for_progress(pipeline)
        for pipeline in pipelines:
            pipeline.wait_until_copied()
            assert how == "kill" or lines_of(pipeline.output) == pipeline.lines
