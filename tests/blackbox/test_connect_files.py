"""FileStreamSource and FileStreamSink."""

import os
import random
import shutil

import pytest

from harness.batches import Record
from harness.connect import (
    FILE_SINK,
    FILE_SOURCE,
    JSON_CONVERTER,
    append_lines,
    as_strings,
    connector_path,
    file_sink,
    file_source,
    lines_of,
    numbered,
    send_lines,
    texts_of,
    wait_for_lines,
    wait_for_texts,
)
from harness.wait import wait_for_value, wait_until

one_file = pytest.mark.klamm_only("Kafka's file source reads one file")
never_rotates = pytest.mark.klamm_only("Kafka's file source follows neither renames nor truncation")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def append_bytes(path, data):
    with path.open("ab") as file:
        file.write(data)


@pytest.mark.parametrize(
    ("source", "sink"),
    [
        (FILE_SOURCE, FILE_SINK),
        ("FileStreamSourceConnector", "FileStreamSinkConnector"),
        ("FileStreamSource", "FileStreamSink"),
    ],
    ids=["full", "simple", "short"],
)
def test_a_file_is_copied_under_each_class_name(worker, topic, path, out, source, sink):
    lines = ["a", "", " b\t", "é€😀"]
    append_lines(path, lines)
    worker.create(file_source(path, topic.name) | {"connector.class": source})
    worker.create(file_sink(out, topic.name) | {"connector.class": sink})
    wait_for_lines(out, lines)


# The source


def test_each_line_is_a_record_without_a_key(worker, client, topic, path):
    append_lines(path, ["a", "bc"])
    name = worker.create(file_source(path, topic.name) | {"tasks.max": 3})
    worker.wait_for_position(name, path)
    records = client.read_records(topic)
    assert [(r.key, r.value, r.headers) for r in records] == [(None, b"a", ()), (None, b"bc", ())]
    (entry,) = worker.offsets(name)
    assert (entry["partition"], entry["offset"]["position"]) == ({"filename": str(path)}, 5)
    assert len(worker.task_configs(name)) == 1


@pytest.mark.full
def test_a_line_is_held_back_until_it_ends(worker, client, topic, path):
    append_bytes(path, b"a\nb")
    name = worker.create(file_source(path, topic.name))
    wait_for_value(lambda: [entry["offset"]["position"] for entry in worker.offsets(name)], [2])
    append_bytes(path, b"c\n")
    wait_for_texts(client, topic, ["a", "bc"])


def test_a_missing_file_is_waited_for(worker, client, topic, path):
    worker.create(file_source(path, topic.name))
    append_lines(path, ["a"])
    wait_for_texts(client, topic, ["a"])


def test_many_lines_and_long_ones_arrive_in_order(worker, topic, path, out):
    generator = random.Random(1)
    lines = [f"{index}:" + "x" * generator.randrange(200) for index in range(5000)]
    lines[-100] = "y" * 300_000
    append_lines(path, lines)
    worker.create(file_source(path, topic.name))
    worker.create(file_sink(out, topic.name))
    wait_until(lambda: out.exists() and out.stat().st_size >= path.stat().st_size, "the copy")
    assert lines_of(out) == lines


def test_crlf_ends_a_line_even_when_it_comes_in_two_parts(worker, client, topic, path):
    append_bytes(path, b"a\r\n\r\nb\r")
    name = worker.create(file_source(path, topic.name))
    wait_for_texts(client, topic, ["a", ""])
    append_bytes(path, b"\nc\n")
    worker.wait_for_position(name, path)
    assert texts_of(client, topic) == ["a", "", "b", "c"]


def test_bytes_that_are_not_utf8_are_replaced(worker, client, topic, path):
    append_bytes(path, b"a\xffb\nc\0d\n")
    worker.create(file_source(path, topic.name))
    wait_for_texts(client, topic, ["a\ufffdb", "c\0d"])


@pytest.mark.full
def test_a_source_without_a_file_reads_standard_input(new_worker, broker, client, topic, path):
    append_lines(path, ["a", "b"])
    worker = new_worker(broker.address).start(wrapper=["sh", "-c", 'exec "$@" <"$0"', str(path)])
    worker.create(file_source(path, topic.name) | {"file": None})
    wait_for_texts(client, topic, ["a", "b"])


@pytest.mark.klamm_only("Kafka's file source keeps a BOM, and counts characters but skips bytes")
def test_a_bom_is_dropped_and_positions_count_bytes(worker, client, topic, path):
    append_bytes(path, "\ufeffé€\r\n".encode())
    name = worker.create(file_source(path, topic.name))
    worker.wait_for_position(name, path)
    worker.stop_connector(name)
    append_bytes(path, "\ufeffb\r\n".encode())
    worker.resume_connector(name)
    wait_for_texts(client, topic, ["é€", "\ufeffb"])


# Rotation


@pytest.fixture
def follower(worker, topic, path):
    """A source that has sent the file's two lines."""
    append_lines(path, ["old-0", "old-1"])
    name = worker.create(file_source(path, topic.name))
    worker.wait_for_position(name, path)
    return name


@never_rotates
def test_a_renamed_file_is_drained_before_the_new_one(worker, follower, client, topic, path):
    worker.pause_connector(follower)
    append_lines(path, numbered("late", 5000))
    path.rename(path.with_name("in.1"))
    append_lines(path, numbered("new"))
    worker.resume_connector(follower)
    worker.wait_for_position(follower, path)
    assert texts_of(client, topic) == numbered("old", 2) + numbered("late", 5000) + numbered("new")


@pytest.mark.full
@never_rotates
def test_a_renamed_file_is_followed_until_there_is_a_new_one(follower, client, topic, path):
    append_lines(path.rename(path.with_name("in.1")), ["late"])
    wait_for_texts(client, topic, ["old-0", "old-1", "late"])
    append_lines(path, ["new"])
    wait_for_texts(client, topic, ["old-0", "old-1", "late", "new"])


@pytest.mark.full
@never_rotates
def test_the_unended_last_line_of_a_rotated_file_is_sent(follower, client, topic, path):
    append_bytes(path, b"last")
    path.rename(path.with_name("in.1"))
    append_lines(path, ["new"])
    wait_for_texts(client, topic, ["old-0", "old-1", "last", "new"])


@pytest.mark.full
@never_rotates
@pytest.mark.parametrize("count", [1, 5], ids=["shorter", "longer"])
def test_a_truncated_file_is_read_from_its_start(worker, follower, client, topic, path, count):
    worker.pause_connector(follower)
    os.truncate(path, 0)
    append_lines(path, numbered("new", count))
    worker.resume_connector(follower)
    wait_for_texts(client, topic, numbered("old", 2) + numbered("new", count))


@pytest.mark.full
@never_rotates
@pytest.mark.parametrize("how", ["rename", "remove", "truncate"])
@pytest.mark.parametrize("count", [1, 5], ids=["shorter", "longer"])
def test_a_file_rotated_while_the_worker_is_down_is_read_from_its_start(
    new_worker, broker, client, topic, path, how, count
):
    append_lines(path, numbered("old", 2))
    worker = new_worker(broker.address).start()
    name = worker.create(file_source(path, topic.name))
    worker.wait_for_position(name, path)
    worker.stop()

    late = []
    if how == "rename":
        late = ["late"]
        append_lines(path.rename(path.with_name("in.1")), late)
    elif how == "remove":
        path.unlink()
    else:
        os.truncate(path, 0)
    append_lines(path, numbered("new", count))
    worker.start().create(file_source(path, topic.name), name)
    wait_for_texts(client, topic, numbered("old", 2) + late + numbered("new", count))


@pytest.mark.full
@never_rotates
def test_a_copied_and_truncated_file_is_finished_from_its_copy(
    worker, follower, client, topic, path
):
    worker.pause_connector(follower)
    append_lines(path, ["late"])
    shutil.copy(path, path.with_name("in.1"))
    os.truncate(path, 0)
    append_lines(path, ["new"])
    worker.resume_connector(follower)
    wait_for_texts(client, topic, ["old-0", "old-1", "late", "new"])


# Several files


def files_source(files, topic, **settings):
    dotted = {key.replace("_", "."): value for key, value in settings.items()}
    return {"connector.class": FILE_SOURCE, "files": files, "topic": topic.name} | dotted


def shares(worker, name):
    """Each task's files, by the last parts of their names."""
    return [
        [os.path.basename(file) for file in config["files"].split(",")]
        for config in worker.task_configs(name)
    ]


@one_file
@pytest.mark.parametrize(
    ("grouping", "expected"),
    [
        (None, ["ab", "cd", "e"]),
        ("contiguous", ["ab", "cd", "e"]),
        ("round-robin", ["ad", "be", "c"]),
        ("weighted", ["b", "ae", "cd"]),
    ],
)
def test_files_are_grouped_into_tasks(worker, client, topic, tmp_path, grouping, expected):
    lines = {
        name: numbered(name, size) for name, size in zip("abcde", (5, 9, 4, 3, 1), strict=True)
    }
    for name, each in lines.items():
        append_lines(tmp_path / name, each)
    config = files_source(f"{tmp_path}/?", topic, tasks_max=3, task_grouping=grouping)
    name = worker.create(config, tasks=3)
    assert ["".join(share) for share in shares(worker, name)] == expected

    for file in lines:
        worker.wait_for_position(name, tmp_path / file)
    assert sorted(texts_of(client, topic), key=lambda line: line[0]) == [
        line for each in lines.values() for line in each
    ]


@one_file
def test_files_keep_their_order_and_each_comes_once(any_worker, topic, tmp_path):
    for name in ("z", "b.log", "a.log", "c.log", "other"):
        (tmp_path / name).touch()
    (tmp_path / "folder.log").mkdir()
    files = f"{tmp_path}/z, {tmp_path}/c.log ,{tmp_path}/*.log,{tmp_path}/later"
    name = any_worker.create(files_source(files, topic))
    assert shares(any_worker, name) == [["z", "c.log", "a.log", "b.log", "later"]]


@one_file
def test_a_new_match_gets_a_task_and_nothing_is_sent_twice(any_worker, client, topic, tmp_path):
    config = files_source(f"{tmp_path}/*.log", topic, tasks_max=4, files_refresh_interval_ms=20)
    name = any_worker.create(config, tasks=0)
    for count, word in enumerate("bac", start=1):
        append_lines(tmp_path / f"{word}.log", [word])
        any_worker.wait_until_running(name, count)
        any_worker.wait_for_position(name, tmp_path / f"{word}.log")
    assert shares(any_worker, name) == [["a.log"], ["b.log"], ["c.log"]]
    assert texts_of(client, topic) == [*"bac"]

    (tmp_path / "b.log").unlink()
    wait_for_value(lambda: shares(any_worker, name), [["a.log"], ["c.log"]])


@one_file
def test_a_matched_name_is_not_a_pattern(worker, client, topic, tmp_path):
    append_lines(tmp_path / "a[1]*.log", ["odd"])
    append_lines(tmp_path / "a1.log", ["plain"])
    name = worker.create(files_source(f"{tmp_path}/*.log", topic, tasks_max=2), tasks=2)
    for file in tmp_path.iterdir():
        worker.wait_for_position(name, file)
    assert sorted(texts_of(client, topic)) == ["odd", "plain"]


@one_file
@pytest.mark.parametrize(
    ("key", "value"),
    [("file", "a"), ("task.grouping", "random"), ("files.refresh.interval.ms", "soon")],
)
def test_a_bad_setting_for_files_is_named(worker, topic, key, value):
    config = as_strings(files_source("a,b", topic) | {key: value})
    status, message = worker.call("PUT", connector_path("a", "config"), config).error
    assert status == 400
    assert key in message


# The sink


def test_a_sink_appends_values_alone(worker, client, topic, out):
    append_lines(out, ["before"])
    client.append(topic, [Record(b"a", b"key", headers=((b"h", b"v"),)), Record(None), Record(b"")])
    worker.create(file_sink(out, topic.name))
    wait_for_lines(out, ["before", "a", "null", ""])


def test_a_sink_prints_data_as_java_does(worker, client, topic, out):
    struct = (
        '{"type":"struct","fields":[{"field":"a","type":"int32"},{"field":"b","type":"string"}]}'
    )
    values = [
        f'{{"schema":{struct},"payload":{{"a":1,"b":"x"}}}}',
        '{"schema":null,"payload":{"a":[1,2.5,true,null]}}',
    ]
    send_lines(client, topic, values)
    worker.create(file_sink(out, topic.name) | {"value.converter": JSON_CONVERTER})
    wait_for_lines(out, ["Struct{a=1,b=x}", "{a=[1, 2.5, true, null]}"])


def test_tasks_share_a_file_without_tearing_lines(worker, client, out):
    first, second = client.create_topic(partitions=3), client.create_topic()
    config = file_sink(out, f"{first.name}, {second.name}") | {"tasks.max": 3}
    name = worker.create(config | {"consumer.override.heartbeat.interval.ms": 100}, tasks=3)
    sent = {}
    for word, place in zip("abcd", [(first, 0), (first, 1), (first, 2), (second, 0)], strict=True):
        sent[word] = numbered(word, 100)
        send_lines(client, place[0], sent[word], place[1])
    wait_for_value(lambda: [e["offset"]["kafka_offset"] for e in worker.offsets(name)], [100] * 4)
    assert sorted(lines_of(out), key=lambda line: line[0]) == [
        line for each in sent.values() for line in each
    ]


def test_a_sink_without_a_file_prints(worker, client, topic, out):
    send_lines(client, topic, [f"printed from {topic.name}"])
    worker.create(file_sink(out, topic.name) | {"file": None})
    wait_until(lambda: f"printed from {topic.name}\n" in worker.log(), "the line")


@pytest.mark.klamm_only("Kafka's file sink takes no notice of a write that fails")
def test_a_sink_that_cannot_write_fails_and_commits_nothing(worker, client, topic):
    send_lines(client, topic, ["a"])
    name = worker.submit(file_sink("/dev/full", topic.name))
    assert "No space left on device" in worker.wait_for_failure(name)
    assert [entry["offset"]["kafka_offset"] for entry in worker.offsets(name)] in ([], [0])
