"""A Connect worker when things go wrong: lost brokers, a frozen worker, a task that is stuck."""

import os

import pytest

from harness import processes
from harness.client import unique_name
from harness.connect import (
    QUICK_EVICTION,
    SECRET_PROVIDERS,
    append_lines,
    file_sink,
    file_source,
    lines_of,
    numbered,
    send_lines,
    texts_of,
    wait_for_lines,
    wait_for_texts,
    without_repeats,
)
from harness.placement import build_plugin
from harness.wait import wait_for_value, wait_until

pytestmark = pytest.mark.klamm_only("these are promises of Klamm's worker")

DIRECTORY_PROVIDER = "org.apache.kafka.common.config.provider.DirectoryConfigProvider"


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    build_plugin("tests/plugins/moody_connectors.c", folder)
    return folder


@pytest.fixture
def worker_settings(plugins):
    return SECRET_PROVIDERS | {
        "plugin.path": str(plugins),
        "config.providers": "directory",
        "config.providers.directory.class": DIRECTORY_PROVIDER,
        "task.shutdown.graceful.timeout.ms": 50,
        "offset.flush.timeout.ms": 500,
    }


def test_a_task_that_was_left_behind_sends_and_commits_nothing(worker, client, topic, tmp_path):
    gate, diary = tmp_path / "gate", tmp_path / "diary"
    source = {"connector.class": "MoodySource", "topic": topic.name, "count": 3, "gate": gate}
    name = worker.create(source | {"hangs": "later poll", "diary": diary})
    wait_for_lines(diary, ["0 at 0", "1 at 1", "2 at 2", "hanging"])
    worker.stop_connector(name)
    worker.ok("DELETE", f"/connectors/{name}/offsets")
    gate.touch()
    wait_until(lambda: "stopped" in lines_of(diary), "the task to end")
    assert lines_of(diary)[4:] == [*["it has been left behind"] * 3, "stopped"]
    assert (texts_of(client, topic), worker.offsets(name)) == (["0", "1", "2"], [])


def test_a_sink_commits_only_what_it_has_flushed_even_with_auto_commit(
    worker, client, topic, tmp_path
):
    gate = tmp_path / "gate"
    send_lines(client, topic, ["a", "b"])
    name = worker.submit(
        {
            "connector.class": "MoodySink",
            "topics": topic.name,
            "fails": "flush",
            "password": "",
            "gate": gate,
            "consumer.override.enable.auto.commit": "true",
            "consumer.override.auto.commit.interval.ms": 0,
        }
    )
    assert worker.wait_for_failure(name).startswith("flush has failed")
    assert worker.offsets(name) == []


@pytest.mark.parametrize(
    ("secret", "shown"),
    [(" open sesame \n", "[hidden]"), ("sesame" * 200, "[hidden]...")],
    ids=["spaces", "long"],
)
def test_a_secret_is_hidden_when_trimmed_or_cut_short(worker, topic, tmp_path, secret, shown):
    (tmp_path / "password").write_text(secret)
    source = {"connector.class": "MoodySource", "topic": topic.name, "fails": "start"}
    name = worker.submit(source | {"password": f"${{directory:{tmp_path}:password}}"})
    assert worker.wait_for_failure(name) == f"start has failed with {shown}"
    assert "sesame" not in worker.log()


def test_a_secret_that_is_part_of_a_value_is_hidden_on_its_own(worker, tmp_path):
    (tmp_path / "alias").write_text("sesame")
    config = file_source(tmp_path / "in", "t") | {
        "transforms": f"a,${{directory:{tmp_path}:alias}}"
    }
    reply = worker.call("POST", "/connectors", {"name": "secretive", "config": config})
    assert reply.status == 400
    assert "transforms.[hidden].type" in reply.json["message"]
    assert b"sesame" not in reply.body


def test_a_worker_with_another_config_topic_is_kept_out_of_the_group(new_worker, broker):
    group = unique_name("connect")
    member = new_worker(broker.address, group=group).start()
    stray = new_worker(broker.address, {"config.storage.topic": f"{group}-typo"}, group=group)
    stray.launch()
    assert stray.wait_for_exit() == 1
    assert f"config.storage.topic is not '{group}-typo'" in stray.log()
    assert member.log().count("generation ") == 1


@pytest.mark.full
def test_a_worker_exits_when_its_config_topic_is_made_again(
    new_worker, broker, client, topic, tmp_path
):
    group = unique_name("connect")
    worker = new_worker(broker.address, group=group).start()
    worker.create(file_sink(tmp_path / "out", topic.name))
    client.delete_topic(client.find_topic(f"{group}-configs"))
    send_lines(client, client.create_topic(name=f"{group}-configs"), ["{}"])
    assert worker.wait_for_exit() == 1
    assert f"topic '{group}-configs' has lost records" in worker.log()


@pytest.mark.full
def test_a_sink_that_was_left_behind_gives_up_its_partitions(
    new_node, new_worker, worker_settings, tmp_path
):
    node = new_node({"group.min.session.timeout.ms": 100}).start()
    client, diary = node.client(), tmp_path / "diary"
    topic = client.create_topic()
    worker = new_worker(node.address, worker_settings | QUICK_EVICTION).start()
    sink = {"connector.class": "MoodySink", "topics": topic.name, "diary": diary}
    name = worker.create(sink | {"hangs": "put", "gate": tmp_path / "gate"})
    send_lines(client, topic, ["a"])
    wait_for_lines(diary, ["hanging"])
    worker.reconfigure(name, sink)
    wait_for_lines(diary, ["hanging", "a"])


def rotate(path, lines, modified_s):
    """As logrotate does, for a writer that then writes the lines."""
    for number in range(8, 0, -1):
        if (older := path.with_name(f"{path.name}.{number}")).exists():
            older.rename(path.with_name(f"{path.name}.{number + 1}"))
    if path.exists():
        path.rename(path.with_name(f"{path.name}.1"))
    append_lines(path, lines)
    os.utime(path, (modified_s, modified_s))


@pytest.mark.parametrize("halt", ["pause_connector", "stop_connector"])
@pytest.mark.parametrize("step_s", [1000, 0], ids=["times that rise", "times that tie"])
def test_a_source_that_falls_several_rotations_behind_misses_none(
    worker, client, topic, tmp_path, halt, step_s
):
    path = tmp_path / "app.log"
    rotate(path, ["before its time"], 2000 - step_s)
    rotate(path, ["a"], 2000)
    name = worker.create(file_source(path, topic.name))
    wait_for_texts(client, topic, ["a"])
    getattr(worker, halt)(name)
    for index, word in enumerate("bcd"):
        rotate(path, numbered(word), 2000 + step_s * (index + 1))
    for stranger in ("app.log.4.gz", "app.log2", "app.log.bak", "other.log.1"):
        append_lines(tmp_path / stranger, ["not a rotated file"])
        os.utime(tmp_path / stranger, (2500, 2500))
    worker.resume_connector(name)
    wait_for_texts(client, topic, ["a", *numbered("b"), *numbered("c"), *numbered("d")])


def test_a_truncation_is_seen_while_a_files_first_lines_wait_for_the_broker(
    new_node, new_worker, tmp_path
):
    node = new_node({"auto.create.topics.enable": "false"}).start()
    worker, client, path = new_worker(node.address).start(), node.client(), tmp_path / "app.log"
    append_lines(path, ["old"])
    name = worker.create(file_source(path, "late"))
    wait_for_value(lambda: worker.get(f"/connectors/{name}/topics")[name]["topics"], ["late"])
    path.write_text("new\nnewer\n")
    wait_for_texts(client, client.create_topic(name="late"), ["old", "new", "newer"])


@pytest.mark.full
@pytest.mark.parametrize("delay_ms", [0, 300_000])
def test_a_worker_that_thaws_after_its_session_runs_its_share_and_says_so(
    new_node, new_worker, tmp_path, delay_ms
):
    node = new_node({"group.min.session.timeout.ms": 100}).start()
    client, group = node.client(), unique_name("connect")
    topic = client.create_topic()
    settings = {"session.timeout.ms": 1500, "scheduled.rebalance.max.delay.ms": delay_ms}
    leader, frozen = (new_worker(node.address, settings, group=group).start() for _ in range(2))
    paths = [tmp_path / f"{index}.log" for index in range(4)]
    source = {"connector.class": "FileStreamSource", "topic": topic.name, "tasks.max": 4}
    name = leader.create(source | {"files": ",".join(map(str, paths))}, tasks=4)

    def shares():
        owners = leader.task_owners(name)
        return owners.count(leader.id), owners.count(frozen.id)

    def write(word):
        for path in paths:
            append_lines(path, [f"{word} {path.name}"])
        for path in paths:
            leader.wait_for_position(name, path)
        return [f"{word} {path.name}" for path in paths]

    wait_for_value(shares, (2, 2))
    before = write("before")
    processes.freeze(frozen.pid)
    try:
        wait_for_value(shares, (2, 0) if delay_ms else (4, 0))
    finally:
        processes.thaw(frozen.pid)
    wait_for_value(shares, (2, 2))
    leader.wait_until_running(name, 4)
    after = write("after")
    assert sorted(texts_of(client, topic)) == sorted(before + after)


@pytest.mark.full
def test_sources_and_sinks_lose_nothing_as_brokers_die(cluster, new_worker, tmp_path):
    topic = cluster.create_topic({"min.insync.replicas": "2"}, partitions=3)
    replicas = {f"{kind}.storage.replication.factor": 3 for kind in ("config", "offset", "status")}
    group = unique_name("connect")
    first, second = (
        new_worker(cluster.bootstrap_servers, replicas, group=group).start() for _ in range(2)
    )
    source, sink, lines = tmp_path / "in", tmp_path / "out", []
    names = [
        first.create(file_source(source, topic.name)),
        second.create(file_sink(sink, topic.name) | {"tasks.max": 2}, tasks=2),
    ]

    def write():
        more = numbered(f"after {len(lines)}", 20_000)
        append_lines(source, more)
        lines.extend(more)

    def wait_until_copied():
        wait_for_value(lambda: len(without_repeats(lines_of(sink))), len(lines))

    for victims in [*([broker] for broker in cluster.brokers), cluster.brokers]:
        write()
        cluster.kill(*victims)
        write()
        if len(victims) == 1:
            wait_until_copied()
        cluster.start(*victims)
        cluster.wait_until_in_sync()
    wait_until_copied()
    assert set(lines_of(sink)) == set(lines)
    first.wait_for_position(names[0], source)
    for name, tasks in zip(names, (1, 2), strict=True):
        second.wait_until_running(name, tasks)
