"""Reading and editing connectors' offsets, in both modes."""

from unittest.mock import ANY

import pytest

from harness.connect import (
    Begins,
    append_lines,
    connector_path,
    file_sink,
    file_source,
    send_lines,
    wait_for_lines,
    wait_for_texts,
)
from harness.groups import Group
from harness.wait import wait_for_value

ALTERED = {"message": "The offsets for this connector have been altered successfully"}
RESET = {"message": "The offsets for this connector have been reset successfully"}


def entry(partition, offset):
    return {"partition": partition, "offset": offset}


def sink_entry(topic, partition, offset):
    position = None if offset is None else {"kafka_offset": offset}
    return entry({"kafka_topic": topic.name, "kafka_partition": partition}, position)


def alter(worker, name, *entries):
    return worker.call("PATCH", connector_path(name, "offsets"), {"offsets": entries})


def reset(worker, name):
    return worker.call("DELETE", connector_path(name, "offsets"))


def stopped(worker, config):
    name = worker.submit(config, initial_state="STOPPED")
    worker.wait_for_states(name, "STOPPED", [])
    return name


@pytest.fixture
def path(tmp_path):
    append_lines(tmp_path / "in", ["a", "b", "c"])
    return tmp_path / "in"


@pytest.fixture
def drained_source(any_worker, path, topic):
    """It has sent the file, and is stopped."""
    name = any_worker.create(file_source(path, topic.name))
    any_worker.wait_for_position(name, path)
    any_worker.stop_connector(name)
    return name


@pytest.fixture
def drained_sink(any_worker, broker, client, topic, tmp_path):
    send_lines(client, topic, ["a", "b", "c"])
    name = any_worker.create(file_sink(tmp_path / "out", topic.name))
    wait_for_value(lambda: any_worker.offsets(name), [sink_entry(topic, 0, 3)])
    any_worker.stop_connector(name)
    Group(broker, f"connect-{name}").wait_for_state("Empty")
    return name


def test_a_source_resumes_from_an_edited_offset(any_worker, drained_source, client, topic, path):
    edited = entry({"filename": str(path)}, {"position": 2})
    reply = alter(any_worker, drained_source, edited)
    assert (reply.status, reply.json) == (200, ALTERED)
    assert any_worker.offsets(drained_source) == [edited]
    any_worker.resume_connector(drained_source)
    wait_for_texts(client, topic, [*"abc", *"bc"])


def test_a_source_starts_again_after_a_reset(any_worker, drained_source, client, topic):
    for _ in range(2):
        reply = reset(any_worker, drained_source)
        assert (reply.status, reply.json) == (200, RESET)
        assert any_worker.offsets(drained_source) == []
    any_worker.resume_connector(drained_source)
    wait_for_texts(client, topic, [*"abc", *"abc"])


def test_a_sources_offsets_outlive_it(any_worker, drained_source, client, topic, path):
    any_worker.delete(drained_source)
    wait_for_value(lambda: any_worker.status(drained_source), None)
    append_lines(path, ["d"])
    any_worker.create(file_source(path, topic.name), drained_source)
    wait_for_texts(client, topic, [*"abcd"])


def test_an_edit_touches_only_what_it_names(any_worker, path, topic):
    config = file_source(path, topic.name)
    name, other = stopped(any_worker, config), stopped(any_worker, config)
    first = entry({"filename": "a"}, {"position": (1 << 62) + 1})
    second = entry({"filename": 'b"é'}, {"position": 0})
    assert any_worker.offsets(name) == []
    for each in (name, other):
        assert alter(any_worker, each, first, second).json == ALTERED

    assert alter(any_worker, name, second | {"offset": None}).json == ALTERED
    assert any_worker.offsets(name) == [first]
    assert reset(any_worker, name).json == RESET
    assert any_worker.offsets(other) == [first, second]


def test_a_sink_resumes_from_an_edited_offset(any_worker, drained_sink, broker, topic, tmp_path):
    reply = alter(any_worker, drained_sink, sink_entry(topic, "0", "1"))  # Strings will do.
    assert (reply.status, reply.json) == (200, ALTERED)
    assert any_worker.offsets(drained_sink) == [sink_entry(topic, 0, 1)]
    assert Group(broker, f"connect-{drained_sink}").offsets() == {(topic.name, 0): 1}
    any_worker.resume_connector(drained_sink)
    wait_for_lines(tmp_path / "out", [*"abc", *"bc"])


def test_a_sink_starts_again_after_a_reset(any_worker, drained_sink, tmp_path):
    for _ in range(2):
        reply = reset(any_worker, drained_sink)
        assert (reply.status, reply.json) == (200, RESET)
        assert any_worker.offsets(drained_sink) == []
    any_worker.resume_connector(drained_sink)
    wait_for_lines(tmp_path / "out", [*"abc", *"abc"])


def test_a_sinks_offsets_can_be_set_before_it_first_runs(any_worker, broker, client, tmp_path):
    topic = client.create_topic(partitions=2)
    send_lines(client, topic, ["a", "b"], 1)
    group = Group(broker)
    config = file_sink(tmp_path / "out", topic.name) | {"consumer.override.group.id": group.name}
    name = stopped(any_worker, config)
    assert any_worker.offsets(name) == []
    assert alter(any_worker, name, sink_entry(topic, 0, 5), sink_entry(topic, 1, 1)).json == ALTERED
    assert alter(any_worker, name, sink_entry(topic, 0, None)).json == ALTERED
    assert any_worker.offsets(name) == [sink_entry(topic, 1, 1)]
    assert group.offsets() == {(topic.name, 1): 1}
    any_worker.resume_connector(name)
    wait_for_lines(tmp_path / "out", ["b"])


def test_a_sinks_group_that_is_in_use_is_not_edited(any_worker, broker, topic, tmp_path):
    name = stopped(any_worker, file_sink(tmp_path / "out", topic.name))
    Group(broker, f"connect-{name}").stable()
    error = f"consumer group offsets for connector {name} either because its tasks haven't stopped"
    reply = alter(any_worker, name, sink_entry(topic, 0, 1))
    assert reply.error == (500, Begins(f"Failed to alter {error}"))
    assert reset(any_worker, name).error == (500, Begins(f"Failed to reset {error}"))


def test_only_a_stopped_connector_is_edited(any_worker, path, topic):
    name = any_worker.create(file_source(path, topic.name))
    error = Begins("Connectors must be in the STOPPED state before their offsets can be modified.")
    edit = entry({"filename": str(path)}, {"position": 0})
    assert alter(any_worker, name, edit).error == reset(any_worker, name).error == (400, error)
    any_worker.pause_connector(name)
    assert alter(any_worker, name, edit).error == reset(any_worker, name).error == (400, error)


def test_an_edit_of_the_wrong_shape_is_refused(any_worker, path, topic):
    route = connector_path(stopped(any_worker, file_source(path, topic.name)), "offsets")
    empty = Begins("Partitions / offsets need to be provided for an alter offsets request")
    for body in ({}, {"offsets": []}):
        assert any_worker.call("PATCH", route, body).error == (400, empty)
    status = 400 if any_worker.is_klamm else 500
    for body in (b"", [], {"offsets": {}}, {"offsets": [None]}, {"offsets": [{"partition": 1}]}):
        assert any_worker.call("PATCH", route, body).error == (status, ANY), body


def test_a_bad_source_offset_spoils_the_whole_edit(any_worker, path, topic):
    name = stopped(any_worker, file_source(path, topic.name))
    file, start = {"filename": "a"}, {"position": 0}
    value = "The value for the 'position' key in the offset"
    for partition, offset, error in (
        (None, start, "Partition objects cannot be null"),
        ({"x": 1}, start, "Partition objects should contain the key 'filename'"),
        (file, {}, "Offset objects should either be null or contain the key 'position'"),
        (file, {"position": "1"}, f"{value} is expected to be a Long value"),
        (file, {"position": 1.5}, f"{value} is expected to be a Long value"),
        (file, {"position": -1}, f"{value} should be a non-negative value"),
    ):
        reply = alter(any_worker, name, entry({"filename": "b"}, start), entry(partition, offset))
        assert reply.error in ((400, Begins(error)), (500, Begins(error)))
    assert any_worker.offsets(name) == []

    _, message = alter(any_worker, name, entry(file, start | {"x": {"y": 1}})).error
    assert message == Begins("Offsets may only contain primitive types as values")


def test_a_bad_sink_offset_spoils_the_whole_edit(any_worker, topic, tmp_path):
    name = stopped(any_worker, file_sink(tmp_path / "out", topic.name))
    good = sink_entry(topic, 0, 1)
    partition, offset = good["partition"], good["offset"]
    unparsed = "Failed to parse the following Kafka {} value in the provided offsets: '{}'."
    for bad, error in (
        (entry(None, offset), "The partition for a sink connector offset cannot be null"),
        (entry({}, offset), "The partition for a sink connector offset must contain the keys"),
        (entry(partition | {"kafka_topic": None}, offset), "Kafka topic names must be valid"),
        (sink_entry(topic, None, 1), "Kafka partitions must be valid numbers"),
        (sink_entry(topic, "x", 1), unparsed.format("partition", "x")),
        (sink_entry(topic, 1 << 32, 1), unparsed.format("partition", 1 << 32)),
        (sink_entry(topic, 1, "x"), unparsed.format("offset", "x")),
        (entry(partition, {"kafka_offset": None}), unparsed.format("offset", "null")),
        (entry(partition, {}), "The offset for a sink connector should either be null or contain"),
    ):
        assert alter(any_worker, name, good, bad).error == (400, Begins(error))
    assert alter(any_worker, name, sink_entry(topic, 0, -1)).error in ((400, ANY), (500, ANY))
    assert any_worker.offsets(name) == []
