"""Connect plug-ins as shared libraries: loading them, and what the worker does when they fail."""

import json
import re

import pytest

from harness import kafka
from harness.client import unique_name
from harness.connect import (
    JSON_CONVERTER,
    append_lines,
    connector_path,
    file_sink,
    file_source,
    lines_of,
    states,
)
from harness.placement import build_plugin
from harness.wait import wait_for_value, wait_until

pytestmark = pytest.mark.klamm_only("Kafka's plug-ins are Java's")

MOODY = "tests/plugins/moody_connectors.c"
ENV_PROVIDER = "org.apache.kafka.common.config.provider.EnvVarConfigProvider"


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    (folder / "counter").mkdir()
    build_plugin("examples/counter_connector.c", folder / "counter")
    build_plugin(MOODY, folder)
    return folder


@pytest.fixture
def worker_settings(plugins):
    return {
        "plugin.path": str(plugins),
        "config.providers": "env",
        "config.providers.env.class": ENV_PROVIDER,
    }


class Moody:
    """Makes settings for the plug-in's connectors, and holds their gate and diary."""

    def __init__(self, folder, topic):
        self.gate, self.diary = folder / "gate", folder / "diary"
        self.common = {"gate": self.gate, "diary": self.diary}
        self.topic = topic

    def source(self, **more):
        return self.settings("MoodySource", {"topic": self.topic.name, "count": 3} | more)

    def sink(self, **more):
        return self.settings("MoodySink", {"topics": self.topic.name} | more)

    def settings(self, name, more):
        dotted = {key.replace("_", "."): value for key, value in more.items()}
        return {"connector.class": name} | self.common | dotted

    def wait_for(self, lines):
        wait_for_value(lambda: lines_of(self.diary), lines)


@pytest.fixture
def moody(tmp_path, topic):
    return Moody(tmp_path, topic)


def traces(status):
    return [part.get("trace") for part in (status["connector"], *status["tasks"])]


def wait_for_trace(worker, name, trace):
    return worker.wait_for_status(name, lambda status: trace in traces(status), f"show {trace}")


def committed(worker, name):
    return [list(entry["offset"].values()) for entry in worker.offsets(name)]


def test_the_program_exports_every_function_of_the_public_headers(pytestconfig):
    headers = "".join(path.read_text() for path in (kafka.ROOT / "include/klamm").glob("*.h"))
    declared = set(re.findall(r"^KLAMM_(?:HOST_)?API\b[^;]*?\b(klamm_\w+)\(", headers, re.M))
    command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols"]
    symbols = kafka.run(*command, pytestconfig.getoption("klamm")).split()
    lent = set((kafka.ROOT / "tests/plugins/exports.txt").read_text().split())
    of_library = set((kafka.ROOT / "tests/libklamm/exports.txt").read_text().split())
    assert {name for name in symbols if name.startswith("klamm_")} == declared == lent | of_library


def test_the_example_divides_its_work_and_goes_on_after_a_restart(worker, client, topic):
    name = worker.create(
        {
            "connector.class": "CounterSource",
            "topic": topic.name,
            "counters": "a, b, c, d, e",
            "interval.ms": 5,
            "tasks.max": 3,
            "task.grouping": "round-robin",
            "value.converter": JSON_CONVERTER,
            "value.converter.schemas.enable": "false",
        },
        tasks=3,
    )
    assert [task["counters"] for task in worker.task_configs(name)] == ["a,d", "b,e", "c"]
    assert worker.status(name)["connector"]["version"] == "1.0"

    def counts():
        values = map(json.loads, client.read_values(topic))
        return [value["count"] for value in values if value["counter"] == "e"]

    wait_until(counts, "a count")
    worker.stop_connector(name)
    before = len(counts())
    worker.resume_connector(name, 3)
    after = wait_until(lambda: len(found := counts()) > before and found, "more counts")
    assert after == list(range(1, len(after) + 1))


def test_a_converter_transform_and_predicate_work_both_ways(worker, client, topic, tmp_path):
    append_lines(tmp_path / "in", ["one", "three"])
    shout = {
        "value.converter": "Reverse",
        "transforms": "t",
        "transforms.t.type": "com.example.Shout",
        "transforms.t.predicate": "p",
        "predicates": "p",
        "predicates.p.type": "IsLong",
    }
    worker.create(file_source(tmp_path / "in", topic.name) | shout)
    wait_for_value(lambda: client.read_values(topic), [b"eno", b"EERHT"])
    worker.create(file_sink(tmp_path / "out", topic.name) | shout | {"transforms.t.negate": "true"})
    wait_for_value(lambda: lines_of(tmp_path / "out"), ["ONE", "THREE"])


def test_libraries_that_cannot_work_are_left_out_with_the_reason(new_worker, broker, tmp_path):
    reasons = {
        "ABI_VERSION=2": "built for version 2 of the plug-in interface",
        "USES_LATER_CALLBACK": "test.IsLong has a callback that Klamm",
        "USES_LATER_FUNCTION": "undefined symbol: klamm_from_the_future",
        "LACKS_CALLBACK": "test.Hollow has no `put`",
    }
    for macro in reasons:
        (tmp_path / macro).mkdir()
        build_plugin(MOODY, tmp_path / macro, f"-D{macro}")
    (tmp_path / "text.so").write_text("not a library")
    (tmp_path / "connector.jar").touch()
    worker = new_worker(broker.address, {"plugin.path": f"{tmp_path},{tmp_path}/absent"}).start()
    for reason in [*reasons.values(), "text.so: file too short", "absent", "passing over 1 jars"]:
        assert reason in worker.log()
    body = {"name": "x", "config": {"connector.class": "MoodySource"}}
    reply = worker.request("POST", "/connectors", body)
    assert reply.status == 400
    assert "5 of the libraries on plugin.path did not load" in reply.json["message"]


@pytest.mark.parametrize("callback", ["connector", "plan", "start", "poll"])
def test_a_source_is_retried_and_shows_why_meanwhile(worker, client, moody, callback):
    name = worker.submit(moody.source(sulks=callback))
    status = wait_for_trace(worker, name, f"Still trying: {callback} is sulking")
    assert set(states(status)) == {"RUNNING"}
    moody.gate.touch()
    wait_for_value(lambda: client.read_values(moody.topic), [b"0", b"1", b"2"])
    wait_for_value(lambda: traces(worker.status(name)), [None, None])


@pytest.mark.parametrize("callback", ["start", "put", "flush"])
def test_a_sink_is_retried_and_commits_nothing_meanwhile(worker, client, moody, callback):
    client.append(moody.topic, [b"a", b"b"])
    name = worker.submit(moody.sink(sulks=callback))
    wait_for_trace(worker, name, f"Still trying: {callback} is sulking")
    worker.pause_connector(name)
    assert committed(worker, name) in ([], [[0]])
    moody.gate.touch()
    worker.resume_connector(name)
    wait_for_value(lambda: committed(worker, name), [[2]])
    assert lines_of(moody.diary) == ["a", "b"]


@pytest.mark.parametrize("callback", ["connector", "plan", "start", "poll"])
def test_a_failure_shows_its_cause_but_no_secret(worker, moody, callback):
    name = worker.submit(moody.source(fails=callback, password="${env:PATH}"))
    assert worker.wait_for_failure(name) == f"{callback} has failed with [hidden]"
    assert f"FAILED: {callback} has failed with [hidden]" in worker.log()


def test_a_sink_that_fails_commits_nothing_that_it_had_not_flushed(
    new_worker, broker, client, moody, worker_settings
):
    settings = worker_settings | {"offset.flush.interval.ms": 600_000}
    worker = new_worker(broker.address, settings | {"consumer.max.poll.records": 1}).start()
    client.append(moody.topic, [b"a", b"b", b"fatal"])
    name = worker.submit(moody.sink())
    assert worker.wait_for_failure(name) == "it is fatal"
    assert committed(worker, name) == []


def test_a_rejected_record_goes_to_the_dead_letter_topic(worker, client, moody):
    client.append(moody.topic, [b"a", b"bad", b"b"])
    letters = client.create_topic()
    errors = {
        "errors.tolerance": "all",
        "errors.deadletterqueue.topic.name": letters.name,
        "errors.deadletterqueue.context.headers.enable": "true",
    }
    name = worker.create(moody.sink() | errors)
    wait_for_value(lambda: committed(worker, name), [[3]])
    (letter,) = client.read_records(letters)
    headers = {key.decode().removeprefix("__connect.errors."): text for key, text in letter.headers}
    assert (letter.value, lines_of(moody.diary)) == (b"bad", ["a", "b"])
    assert [headers[key] for key in ("stage", "class.name", "offset", "exception.message")] == [
        b"TASK_PUT",
        b"test.MoodySinkConnector",
        b"1",
        b"it is bad",
    ]
    strict = worker.submit(moody.sink())
    assert f"offset 1 of {moody.topic.name}-0: it is bad" in worker.wait_for_failure(strict)


def flaky(moody, failures, timeout_ms):
    return {
        "transforms": "t",
        "transforms.t.type": "Flaky",
        "transforms.t.failures": failures,
        "transforms.t.diary": moody.diary.with_name("attempts"),
        "errors.retry.timeout": timeout_ms,
        "errors.retry.delay.max.ms": 1,
    }


@pytest.mark.parametrize("timeout_ms", [-1, 60_000])
def test_a_transform_is_retried_on_the_record_as_it_was(worker, client, moody, timeout_ms):
    worker.create(moody.source() | flaky(moody, 3, timeout_ms))
    wait_for_value(lambda: client.read_values(moody.topic), [b"0", b"1", b"2"])
    assert len(lines_of(moody.diary.with_name("attempts"))) == 9


@pytest.mark.parametrize("timeout_ms", [0, 20])
def test_retries_end_with_their_timeout(worker, moody, timeout_ms):
    name = worker.submit(moody.source() | flaky(moody, -1, timeout_ms))
    assert worker.wait_for_failure(name).endswith(": not yet")
    assert timeout_ms or lines_of(moody.diary.with_name("attempts")) == ["attempt 1"]


def test_a_stop_in_the_middle_of_retries_does_not_skip_the_record(worker, client, moody):
    client.append(moody.topic, [b"a"])
    name = worker.create(moody.sink(errors_tolerance="all") | flaky(moody, -1, -1))
    wait_until(lambda: lines_of(moody.diary.with_name("attempts")), "an attempt")
    worker.stop_connector(name)
    assert committed(worker, name) in ([], [[0]])


def test_no_mark_counts_after_a_record_that_was_not_sent(worker, client, moody):
    name = worker.submit(moody.source(count=5, odd_every=3, odd_bytes=2_000_000))
    assert "max.request.size" in worker.wait_for_failure(name)
    assert (client.read_values(moody.topic), committed(worker, name)) == ([b"0", b"1"], [[2]])


@pytest.mark.parametrize(
    ("settings", "odd_bytes"),
    [({"max.message.bytes": 1000}, 2000), ({"cleanup.policy": "compact"}, 0), ({}, 1_100_000)],
    ids=["too large for the topic", "without a key", "too large for the producer"],
)
def test_a_tolerant_source_drops_only_the_records_that_are_refused(
    worker, client, moody, settings, odd_bytes
):
    moody.topic = client.create_topic(settings)
    config = moody.source(count=200, odd_every=40, odd_bytes=odd_bytes, errors_tolerance="all")
    name = worker.create(config | {"producer.override.batch.size": 300})
    wait_for_value(lambda: committed(worker, name), [[200]])
    kept = [number for number in range(200) if number % 40 != 39]
    assert [int(value) for value in client.read_values(moody.topic)] == kept
    moody.wait_for([f"{number} at {offset}" for offset, number in enumerate(kept)])


def test_receipts_follow_their_records_when_a_batch_is_split(worker, client, moody):
    moody.topic = client.create_topic({"max.message.bytes": 200})
    worker.create(moody.source(count=100))
    moody.wait_for([f"{number} at {number}" for number in range(100)])


def test_a_source_waits_for_a_topic_that_is_not_there_yet(new_node, new_worker, moody, plugins):
    node = new_node({"auto.create.topics.enable": "false"}).start()
    worker = new_worker(node.address, {"plugin.path": str(plugins)}).start()
    waiting, stopped = unique_name(), unique_name()
    worker.create(moody.source(topic=waiting))
    worker.stop_connector(worker.create(moody.source(topic=stopped)))
    topic = node.client().create_topic(name=waiting)
    wait_for_value(lambda: node.client().read_values(topic), [b"0", b"1", b"2"])


def test_a_plan_is_held_to_its_limits(worker, moody):
    def cause(config):
        return worker.wait_for_failure(worker.submit(config))

    assert "made 2 tasks, but tasks.max is 1" in cause(moody.source(extra_tasks=1))
    assert "at most 1000 tasks" in cause(moody.sink(tasks_max=2_000_000_000))
    assert "reads as a reference to a secret" in cause(moody.source(planned="a reference"))
    worker.create(moody.source(extra_tasks=1, tasks_max_enforce="false"), tasks=2)


def test_a_task_that_will_not_stop_is_left_behind(new_worker, broker, client, moody, plugins):
    limits = {"task.shutdown.graceful.timeout.ms": 50, "offset.flush.timeout.ms": 50}
    worker = new_worker(broker.address, {"plugin.path": str(plugins)} | limits).start()
    name = worker.create(moody.source(hangs="poll"))
    moody.wait_for(["hanging"])
    worker.reconfigure(name, moody.source(count=1))
    wait_for_value(lambda: client.read_values(moody.topic), [b"0"])
    assert f"task {name}-0 has not stopped" in worker.log()
    worker.stop()  # With the task still there.


def test_a_worker_refuses_more_tasks_than_it_has_descriptors_for(
    new_worker, broker, moody, plugins
):
    worker = new_worker(broker.address, {"plugin.path": str(plugins)})
    worker.start(wrapper=["prlimit", "--nofile=128:128"])
    name = worker.submit(moody.source(tasks_max=4))
    status = worker.wait_for_states(name, "RUNNING", ["RUNNING"] * 3 + ["FAILED"])
    assert "ulimit -n" in status["tasks"][3]["trace"]
    assert worker.request("POST", connector_path(name, "tasks", 0, "restart")).status == 204
