"""What becomes of a record that a task cannot handle: failure, retries, skipping, dead letters."""

import pytest

from harness.batches import Record
from harness.client import unique_name
from harness.connect import (
    JSON_CONVERTER,
    Begins,
    Pipeline,
    append_lines,
    build_reluctant_transform,
    connector_path,
    file_sink,
    file_source,
    lines_of,
    reluctance,
    send_lines,
    states,
    texts_of,
    wait_for_lines,
    wait_for_texts,
)
from harness.wait import now_ms, wait_for_value, wait_until

READS_JSON = {"value.converter": JSON_CONVERTER, "value.converter.schemas.enable": "false"}
TOLERANT = {"errors.tolerance": "all"}
EXTRACT_FIELD = "org.apache.kafka.connect.transforms.ExtractField$Value"
# It fails on any value but a map or a struct.
EXTRACTS = {"transforms": "t", "transforms.t.type": EXTRACT_FIELD, "transforms.t.field": "a"}
FOREVER = (1 << 31) - 1


@pytest.fixture(scope="module")
def worker_settings(program, tmp_path_factory):
    return build_reluctant_transform(program, tmp_path_factory.mktemp("plugins"))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def sink(out, topic):
    return file_sink(out, topic.name)


class DeadLetters:
    def __init__(self, client):
        self.client, self.name = client, unique_name("dead")
        self.settings = TOLERANT | {
            "errors.deadletterqueue.topic.name": self.name,
            "errors.deadletterqueue.topic.replication.factor": 1,
            "errors.deadletterqueue.context.headers.enable": "true",
        }

    def wait_for(self, count):
        topic = self.client.find_topic(self.name)
        wait_for_value(lambda: self.client.end_offset(topic), count)
        return self.client.read_records(topic)


@pytest.fixture
def dead_letters(client):
    return DeadLetters(client)


def context_of(record):
    prefix = b"__connect.errors."
    return {
        key.removeprefix(prefix).decode(): value.decode()
        for key, value in record.headers
        if key.startswith(prefix)
    }


def not_json(worker):
    return "not JSON: " if worker.is_klamm else "Converting byte[] to Kafka Connect data failed"


def committed(worker, name):
    return [entry["offset"]["kafka_offset"] for entry in worker.offsets(name)]


# Failure


def test_a_failed_task_shows_its_cause_and_leaves_the_others_running(any_worker, client, tmp_path):
    bystander = Pipeline(client, tmp_path).create(any_worker)
    topic, out = client.create_topic(partitions=2), tmp_path / "out"
    name = any_worker.create(file_sink(out, topic.name) | READS_JSON | {"tasks.max": 2}, tasks=2)
    send_lines(client, topic, ["{"], 0)
    assert not_json(any_worker) in any_worker.wait_for_failure(name)

    # The failed task's partition, and so its record, may pass to its sibling.
    status = any_worker.status(name)
    assert status["connector"]["state"] == "RUNNING"
    failed = next(task for task in status["tasks"] if task["state"] == "FAILED")
    assert any_worker.get(connector_path(name, "tasks", failed["id"], "status")) == failed
    bystander.write()
    bystander.wait_until_copied()
    assert any_worker.get("/health")["status"] == "healthy"


def test_a_failed_sink_commits_nothing_past_the_bad_record(worker, client, topic, sink, out):
    send_lines(client, topic, ["1", "{", "2"])
    name = worker.submit(sink | READS_JSON)
    worker.wait_for_failure(name)
    worker.stop_connector(name)
    assert committed(worker, name) in ([], [0], [1])
    assert "2" not in lines_of(out)

    worker.reconfigure(name, sink)
    worker.resume_connector(name)
    wait_until(lambda: lines_of(out)[-3:] == ["1", "{", "2"], "every record")


def test_a_failed_source_stores_nothing_past_the_bad_record(worker, client, topic, tmp_path):
    append_lines(tmp_path / "in", ["a", "b"])
    source = file_source(tmp_path / "in", topic.name)
    name = worker.submit(source | EXTRACTS)
    assert "struct" in worker.wait_for_failure(name).lower()
    worker.reconfigure(name, source)
    wait_for_texts(client, topic, ["a", "b"])


def test_a_record_that_the_broker_refuses_fails_its_source(worker, client, tmp_path):
    topic = client.create_topic({"max.message.bytes": 1000})
    append_lines(tmp_path / "in", ["x" * 2000])
    name = worker.submit(file_source(tmp_path / "in", topic.name))
    assert "large" in worker.wait_for_failure(name).lower()
    assert worker.offsets(name) == []


@pytest.mark.parametrize("route", ["tasks/0/restart", "restart?includeTasks=true&onlyFailed=true"])
def test_a_failed_task_runs_once_it_is_mended_and_restarted(
    any_worker, client, topic, tmp_path, route
):
    out = tmp_path / "missing" / "out"
    send_lines(client, topic, ["a"])
    name = any_worker.submit(file_sink(out, topic.name))
    assert str(out) in any_worker.wait_for_failure(name)

    out.parent.mkdir()
    restarting = any_worker.ok("POST", connector_path(name, route))
    assert restarting is None or states(restarting) == ["RUNNING", "RESTARTING"]
    status = any_worker.wait_for_states(name, "RUNNING", ["RUNNING"])
    assert "trace" not in status["tasks"][0]
    wait_for_lines(out, ["a"])


# Tolerance


def test_a_tolerant_sink_skips_bad_records_and_commits_past_them(worker, client, topic, sink, out):
    send_lines(client, topic, ["{", "1", "}", "2", "["])
    name = worker.create(sink | READS_JSON | TOLERANT)
    wait_for_lines(out, ["1", "2"])
    wait_for_value(lambda: committed(worker, name), [5])


def test_a_tolerant_source_skips_bad_records(worker, client, topic, tmp_path):
    append_lines(tmp_path / "in", ["1", "x", "2"])
    cast = "org.apache.kafka.connect.transforms.Cast$Value"
    casts = {"transforms": "t", "transforms.t.type": cast, "transforms.t.spec": "int32"}
    worker.create(file_source(tmp_path / "in", topic.name) | casts | TOLERANT)
    wait_for_texts(client, topic, ["1", "2"])


@pytest.mark.klamm_only("Kafka's worker stores only the offsets of records that it has sent")
def test_a_source_stores_its_offset_past_skipped_records(worker, client, topic, tmp_path):
    append_lines(tmp_path / "in", ["a", "b"])
    name = worker.create(file_source(tmp_path / "in", topic.name) | EXTRACTS | TOLERANT)
    worker.wait_for_position(name, tmp_path / "in")
    assert texts_of(client, topic) == []


def test_a_tolerant_source_skips_a_record_too_large_to_send(worker, client, topic, tmp_path):
    append_lines(tmp_path / "in", ["a", "x" * 2000, "b"])
    limit = {"producer.override.max.request.size": 1000}
    name = worker.create(file_source(tmp_path / "in", topic.name) | limit | TOLERANT)
    worker.wait_for_position(name, tmp_path / "in")
    assert texts_of(client, topic) == ["a", "b"]


@pytest.mark.full
def test_skipped_records_are_logged_only_when_asked(worker, client, topic, sink):
    send_lines(client, topic, ["{"])

    def log_of(settings):
        start = len(worker.log())
        name = worker.create(sink | READS_JSON | TOLERANT | settings)
        wait_for_value(lambda: committed(worker, name), [1])
        return worker.log()[start:]

    assert not_json(worker) not in log_of({})
    assert not_json(worker) in log_of({"errors.log.enable": "true"})
    detailed = log_of({"errors.log.enable": "true", "errors.log.include.messages": "true"})
    assert any(topic.name in line and "VALUE_CONVERTER" in line for line in detailed.splitlines())


# Dead letters


def test_a_dead_letter_is_the_record_with_its_context(worker, client, out, dead_letters):
    topic = client.create_topic(partitions=2)
    bad = Record(b"{\xff", b"key", now_ms() - 60_000, ((b"own", b"header"),))
    client.append(topic, [b"1", bad, b"2"], 1)
    name = worker.create(file_sink(out, topic.name) | READS_JSON | dead_letters.settings)
    wait_for_lines(out, ["1", "2"])

    (letter,) = dead_letters.wait_for(1)
    assert (letter.key, letter.value, letter.timestamp) == (bad.key, bad.value, bad.timestamp)
    assert letter.headers[0] == (b"own", b"header")
    assert context_of(letter) == {
        "topic": topic.name,
        "partition": "1",
        "offset": "1",
        "connector.name": name,
        "task.id": "0",
        "stage": "VALUE_CONVERTER",
        "class.name": JSON_CONVERTER,
        "exception.class.name": "org.apache.kafka.connect.errors.DataException",
        "exception.message": Begins(not_json(worker)),
        "exception.stacktrace": Begins(""),
    }
    assert not_json(worker) in context_of(letter)["exception.stacktrace"]
    assert len(client.metadata(dead_letters.name).partitions) == 1


def test_a_dead_letter_names_its_stage(worker, client, topic, sink, out, dead_letters):
    client.append(topic, [Record(b'{"a":1}', b"{"), b"{", b"2", b'{"a":3}'])
    keys = {"key.converter": JSON_CONVERTER, "key.converter.schemas.enable": "false"}
    worker.create(sink | READS_JSON | keys | EXTRACTS | dead_letters.settings)
    wait_for_lines(out, ["3"])
    contexts = map(context_of, dead_letters.wait_for(3))
    assert [(each["offset"], each["stage"], each["class.name"]) for each in contexts] == [
        ("0", "KEY_CONVERTER", JSON_CONVERTER),
        ("1", "VALUE_CONVERTER", JSON_CONVERTER),
        ("2", "TRANSFORMATION", EXTRACT_FIELD),
    ]


def test_dead_letters_have_no_context_by_default(worker, client, topic, sink, dead_letters):
    client.create_topic(name=dead_letters.name)
    send_lines(client, topic, ["{"])
    default = {"errors.deadletterqueue.context.headers.enable": None}
    worker.create(sink | READS_JSON | dead_letters.settings | default)
    (letter,) = dead_letters.wait_for(1)
    assert (letter.key, letter.value, letter.headers) == (None, b"{", ())


def test_a_dead_letter_topic_that_cannot_be_made_fails_the_task(worker, sink, dead_letters):
    three_replicas = {"errors.deadletterqueue.topic.replication.factor": None}
    name = worker.submit(sink | dead_letters.settings | three_replicas)
    trace = worker.wait_for_failure(name)
    assert dead_letters.name in trace
    assert "replica" in trace.lower()


# Retries


@pytest.mark.full
def test_there_are_no_retries_by_default(worker, client, topic, sink):
    send_lines(client, topic, ["a"])
    assert "not just yet" in worker.wait_for_failure(worker.submit(sink | reluctance(1)))


@pytest.mark.full
@pytest.mark.parametrize("timeout_ms", [-1, 60_000])
def test_a_retriable_error_is_retried_in_order(worker, client, topic, sink, tmp_path, timeout_ms):
    retries = reluctance(3) | {"errors.retry.timeout": timeout_ms}
    append_lines(tmp_path / "in", [*"abc"])
    worker.create(file_source(tmp_path / "in", topic.name) | retries)
    worker.create(sink | retries)
    wait_for_lines(tmp_path / "out", [*"abc"])


@pytest.mark.full
def test_retries_end_in_failure_or_a_dead_letter(worker, client, topic, sink, dead_letters):
    send_lines(client, topic, ["a"])
    config = sink | reluctance(FOREVER) | {"errors.retry.timeout": 50}
    assert "not just yet" in worker.wait_for_failure(worker.submit(config))
    worker.create(config | dead_letters.settings)
    (letter,) = dead_letters.wait_for(1)
    assert context_of(letter)["exception.message"] == Begins("not just yet")


def test_a_lasting_error_is_not_retried(worker, client, topic, sink):
    send_lines(client, topic, ["{"])
    name = worker.submit(sink | READS_JSON | {"errors.retry.timeout": -1})
    assert not_json(worker) in worker.wait_for_failure(name)


@pytest.mark.full
def test_a_task_stopped_while_retrying_keeps_its_record(worker, broker, client, topic, sink, out):
    send_lines(client, topic, ["a"])
    name = worker.create(sink | reluctance(FOREVER) | TOLERANT | {"errors.retry.timeout": -1})
    witness = worker.create(file_sink(out.with_name("witness"), topic.name))
    wait_for_value(lambda: committed(worker, witness), [1])
    worker.reconfigure(name, sink)
    wait_for_lines(out, ["a"])
