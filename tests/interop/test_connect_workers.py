"""Kafka's Connect worker beside Klamm: on its broker, in its place, and in its group.

Under --broker=kafka both parts are Kafka's, which shows that the tests ask nothing that it lacks.
"""

import pytest

from harness.client import unique_name
from harness.connect import (
    KAFKA,
    Pipeline,
    build_reluctant_transform,
    connector_path,
    file_sink,
    file_source,
    lines_of,
    reluctance,
    send_lines,
    stored,
    wait_for_lines,
    wait_for_task_members,
)
from harness.groups import Group
from harness.wait import wait_for_value

pytestmark = pytest.mark.full


@pytest.fixture(params=["standalone", "distributed"])
def group(request):
    return unique_name("connect") if request.param == "distributed" else None


def copy_across_a_restart(worker, client, folder):
    pipeline = Pipeline(client, folder).create(worker)
    pipeline.write(5000)
    pipeline.wait_until_committed(worker)
    worker.restart()
    pipeline.write()
    if not worker.is_distributed:
        pipeline.create(worker)
    pipeline.wait_until_committed(worker)
    assert lines_of(pipeline.output) == pipeline.lines


def test_kafkas_worker_runs_on_the_broker(new_worker, broker, client, group, topic, tmp_path):
    (tmp_path / "plugins").mkdir()
    settings = build_reluctant_transform(KAFKA, tmp_path / "plugins")
    worker = new_worker(broker.address, settings, group=group, program=KAFKA).start()
    copy_across_a_restart(worker, client, tmp_path)

    send_lines(client, topic, ["a", "b"])
    java_plugin = reluctance(1) | {"errors.retry.timeout": -1}
    name = worker.create(file_sink(tmp_path / "out", topic.name) | java_plugin)
    wait_for_lines(tmp_path / "out", ["a", "b"])
    worker.stop_connector(name)
    Group(broker, f"connect-{name}").wait_for_state("Empty")
    worker.ok("DELETE", connector_path(name, "offsets"))
    worker.resume_connector(name)
    wait_for_lines(tmp_path / "out", ["a", "b"] * 2)


def test_the_worker_runs_on_kafkas_broker(new_node, new_worker, group, tmp_path):
    node = new_node(program=KAFKA).start()
    client = node.client()
    worker = new_worker(node.address, group=group).start()
    copy_across_a_restart(worker, client, tmp_path)

    path, name = tmp_path / "in", unique_name()
    path.write_text("a\n")
    creation = {
        "topic.creation.default.partitions": 3,
        "topic.creation.default.replication.factor": 1,
    }
    worker.wait_for_position(worker.create(file_source(path, name) | creation), path)
    assert len(client.metadata(name).partitions) == 3
    sink = worker.create(file_sink(tmp_path / "out", name))
    wait_for_lines(tmp_path / "out", ["a"])
    worker.stop_connector(sink)
    Group(node, f"connect-{sink}").wait_for_state("Empty")
    worker.ok("DELETE", connector_path(sink, "offsets"))
    assert worker.offsets(sink) == []


def test_workers_hand_over_the_three_topics(new_worker, program, broker, client, tmp_path):
    """Each in turn runs what those before it made, and adds a pipeline and an idle connector."""
    group = unique_name("connect")
    pipelines, idle = [], {}
    for turn, state in (
        (KAFKA, "PAUSED"),
        (program, "STOPPED"),
        (KAFKA, "PAUSED"),
        (program, None),
    ):
        worker = new_worker(broker.address, group=group, program=turn).start()
        pipelines.append(Pipeline(client, tmp_path).create(worker))
        for pipeline in pipelines:
            pipeline.write()
            pipeline.wait_until_committed(worker)
            assert lines_of(pipeline.output) == pipeline.lines
            wait_for_value(lambda w=worker, p=pipeline: w.task_owners(p.source), [worker.id])
            topics = worker.get(connector_path(pipeline.source, "topics"))
            assert topics == {pipeline.source: {"topics": [pipeline.topic.name]}}
        if state:
            config = file_sink(tmp_path / "idle", pipelines[0].topic.name)
            idle[worker.submit(config, initial_state=state)] = state
        for name, wanted in idle.items():
            status = {"state": wanted, "worker_id": worker.id}.items()
            worker.wait_for_status(name, lambda s, w=status: s["connector"].items() >= w, "idle")
        # What the last worker deleted is gone, and its name is free.
        assert "brief" not in worker.get("/connectors")
        out = tmp_path / unique_name()
        worker.create(file_sink(out, pipelines[-1].topic.name), "brief")
        wait_for_lines(out, pipelines[-1].lines)
        worker.delete("brief")
        worker.stop()
        for pipeline in pipelines:
            pipeline.write()
    assert lines_of(tmp_path / "idle") == []


def test_workers_hand_over_the_offsets_file(new_worker, program, broker, client, tmp_path):
    settings = {"offset.storage.file.filename": str(tmp_path / "offsets")}
    pipeline = Pipeline(client, tmp_path)
    idle, kept = file_source(tmp_path / "idle", "t"), []
    for turn, each in enumerate((KAFKA, program, KAFKA, program)):
        worker = new_worker(broker.address, settings, program=each).start()
        pipeline.write()
        pipeline.create(worker).wait_until_committed(worker)
        assert lines_of(pipeline.output) == pipeline.lines

        # The file outgrows Java's first table, and holds entries that have been cleared.
        worker.submit(idle, "idle", initial_state="STOPPED")
        worker.wait_for_states("idle", "STOPPED", [])
        assert worker.offsets("idle") == kept
        added = [
            {"partition": {"filename": f"é-{turn}-{n}"}, "offset": {"position": n << 40}}
            for n in range(10)
        ]
        for offsets in (added, [added[0] | {"offset": None}]):
            worker.ok("PATCH", "/connectors/idle/offsets", {"offsets": offsets})
        kept += added[1:]
        worker.stop()


@pytest.mark.klamm_only("it takes two kinds of worker")
def test_a_group_of_jvm_workers_is_refused_and_undisturbed(new_worker, broker, client, tmp_path):
    group = unique_name("connect")
    theirs = new_worker(broker.address, group=group, program=KAFKA).start()
    pipeline = Pipeline(client, tmp_path).create(theirs)

    def state():
        return (
            Group(broker, group).member_ids(),
            wait_for_task_members(broker, pipeline.sink),
            stored(client, f"{group}-configs"),
            stored(client, f"{group}-status"),
        )

    before = state()
    ours = new_worker(broker.address, group=group)
    ours.launch()
    assert ours.wait_for_exit() == 1
    assert "JVM" in ours.log()
    assert Group(broker, group).state() == "Stable"
    assert state() == before
    pipeline.write()
    pipeline.wait_until_copied()


@pytest.mark.klamm_only("it takes two kinds of worker")
def test_a_jvm_worker_cannot_join_klamms_group(new_worker, broker, client, tmp_path):
    group = unique_name("connect")
    ours = new_worker(broker.address, group=group).start()
    pipeline = Pipeline(client, tmp_path).create(ours)
    before = Group(broker, group).member_ids(), wait_for_task_members(broker, pipeline.sink)

    theirs = new_worker(broker.address, group=group, program=KAFKA)
    theirs.launch()
    assert theirs.wait_for_exit() != 0
    assert "InconsistentGroupProtocol" in theirs.log()
    pipeline.write()
    pipeline.wait_until_copied()
    assert (
        Group(broker, group).member_ids(),
        wait_for_task_members(broker, pipeline.sink),
    ) == before
