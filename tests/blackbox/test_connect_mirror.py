"""The mirror connectors. The worker and the target are the program under test, and the source is
always Klamm. tests/interop/test_connect_mirror.py has Kafka as the source."""

import dataclasses
import struct

import pytest

from harness.batches import Record
from harness.client import TIMEOUT_MS, TOPIC, Topic, succeeded, unique_name
from harness.connect import connector_path, states
from harness.errors import Code
from harness.groups import Group
from harness.mirror import IDENTITY, PACKAGE, Checkpoint, Flow, records_in, split_text
from harness.node import QUICK_SETTINGS, Node, Program
from harness.wait import now_ms, wait_for_value, wait_until

SYNC_GROUPS = {"sync.group.offsets.enabled": "true"}


@pytest.fixture(scope="module")
def source(pytestconfig, tmp_path_factory):
    program = Program(pytestconfig.getoption("klamm").resolve())
    settings = QUICK_SETTINGS | {"log.retention.hours": 999, "auto.create.topics.enable": "false"}
    with Node(program, tmp_path_factory.mktemp("source"), settings) as node:
        yield node.start()


@pytest.fixture
def flow(source, broker):
    yield Flow(source, broker, interval_s=0 if broker.is_klamm else 1)
    source.close_clients()
    source.check()


@pytest.fixture
def original(flow):
    return flow.source_client.create_topic()


def numbered(start, end, prefix=b""):
    return [b"%s%d" % (prefix, n) for n in range(start, end)]


def mirror(worker, flow, topic, settings=None, *, tasks=1):
    config = flow.connector("Source", {"topics": topic.name} | (settings or {}))
    return worker.create(config, tasks=tasks)


def checkpoint(worker, flow, topic, settings=None, *, tasks=1):
    config = flow.connector("Checkpoint", {"topics": topic.name} | (settings or {}))
    return worker.create(config, tasks=tasks)


def assigned(worker, name, what="partitions"):
    return [task[f"task.assigned.{what}"].split(",") for task in worker.task_configs(name)]


def stored_offsets(worker, name):
    return [entry["offset"]["offset"] for entry in worker.offsets(name)]


def own_settings(client, name):
    found = client.configs(TOPIC, name)
    return {key: entry.value for key, entry in found.items() if entry.config_source == 1}


def exists(client, name):
    return client.metadata(name).error_code == Code.NONE


def group_at(node, topic, *offsets, name=None, metadata=""):
    group = Group(node, name)
    for partition, offset in enumerate(offsets):
        assert group.commit(topic, offset, partition, metadata=metadata) == Code.NONE
    return group


def trimmed(flow, start, end):
    """A topic whose offsets will differ from its copy's."""
    topic = flow.source_client.create_topic()
    flow.source_client.append(topic, numbered(0, end))
    succeeded(flow.source_client.delete_records(topic, start))
    return topic


# Records


def test_a_record_keeps_its_partition_time_key_value_and_headers(worker, flow):
    topic, then = flow.source_client.create_topic(partitions=3), now_ms() - 3_600_000
    sent = [
        Record(b"\xff\x00binary", b"\x80key", then, ((b"a", b"\xfe"), (b"a", b""), (b"b", None))),
        Record(None, b"tombstone", then - 5),
        Record(b"", None, then + 5),
        Record(b"x" * 200_000, b"", then),
    ]
    flow.source_client.append(topic, sent, 2, encoding="zstd")
    flow.source_client.append(topic, [b"first"], 0)
    name = mirror(worker, flow, topic)

    copies = flow.wait_for_records(flow.copy_name(topic), len(sent), 2)
    assert [dataclasses.replace(record, offset=None) for record in copies] == sent
    assert flow.wait_for_copy(topic, 1, 0) == [b"first"]
    assert len(flow.target_client.metadata(flow.copy_name(topic)).partitions) == 3
    wait_for_value(lambda: stored_offsets(worker, name), [0, 3])
    assert [entry["partition"] for entry in worker.offsets(name)] == [
        {"cluster": flow.source_alias, "topic": topic.name, "partition": index} for index in (0, 2)
    ]


def test_a_restart_goes_on_after_the_last_record(worker, flow, original):
    flow.source_client.append(original, numbered(0, 5))
    name = mirror(worker, flow, original)
    wait_for_value(lambda: stored_offsets(worker, name), [4])
    worker.stop_connector(name)
    flow.source_client.append(original, numbered(5, 8))
    worker.resume_connector(name)
    assert flow.wait_for_copy(original, 8) == numbered(0, 8)


def test_records_that_retention_took_meanwhile_are_passed_over(worker, flow, original):
    flow.source_client.append(original, numbered(0, 2))
    name = mirror(worker, flow, original)
    wait_for_value(lambda: stored_offsets(worker, name), [1])
    worker.stop_connector(name)
    flow.source_client.append(original, numbered(2, 9))
    succeeded(flow.source_client.delete_records(original, 6))
    worker.resume_connector(name)
    assert flow.wait_for_copy(original, 5) == numbered(0, 2) + numbered(6, 9)


@pytest.mark.klamm_only("Kafka's connector goes on from the old offset, and loses records")
def test_a_topic_made_again_during_a_stop_is_copied_from_its_start(worker, flow, original):
    flow.source_client.append(original, numbered(0, 3))
    name = mirror(worker, flow, original)
    wait_for_value(lambda: stored_offsets(worker, name), [2])
    worker.stop_connector(name)
    flow.source_client.delete_topic(original)
    again = flow.source_client.create_topic(name=original.name)
    flow.source_client.append(again, numbered(0, 6, b"new"))
    worker.resume_connector(name)
    assert flow.wait_for_copy(again, 9) == numbered(0, 3) + numbered(0, 6, b"new")


@pytest.mark.klamm_only("Kafka's connector may go on from the old offset, and lose records")
@pytest.mark.parametrize("count", [2, 9], ids=["shorter", "longer"])
def test_a_topic_made_again_under_a_running_task_is_copied_from_its_start(worker, flow, count):
    client = flow.source_client
    topic, other = client.create_topic(partitions=2), client.create_topic()
    client.append(topic, numbered(0, 5))
    client.append(other, [b"before"])
    settings = {"topics": f"{topic.name},{other.name}", "refresh.topics.enabled": "false"}
    name = mirror(worker, flow, topic, settings)
    wait_for_value(lambda: sorted(stored_offsets(worker, name)), [0, 4])
    worker.pause_connector(name)
    client.delete_topic(topic)
    again, new = client.create_topic(name=topic.name), numbered(0, count, b"new")
    client.append(again, new)
    worker.resume_connector(name)
    assert flow.wait_for_copy(again, 5 + count) == numbered(0, 5) + new
    client.append(other, [b"after"])
    assert flow.wait_for_copy(other, 2) == [b"before", b"after"]


@pytest.mark.full
@pytest.mark.klamm_only("Kafka's offsets have no topic id")
def test_an_empty_topic_that_is_made_again_is_copied_once(worker, flow, original):
    client = flow.source_client
    other = client.create_topic()
    client.append(other, [b"running"])
    settings = {"topics": f"{original.name},{other.name}", "refresh.topics.enabled": "false"}
    name = mirror(worker, flow, original, settings)
    flow.wait_for_copy(other, 1)
    client.delete_topic(original)
    again = client.create_topic(name=original.name)
    client.append(again, numbered(0, 3))
    wait_until(lambda: f"{again.name}-0 has been deleted" in worker.log(), "the task to notice")
    client.append(again, numbered(3, 4))
    wait_for_value(lambda: sorted(stored_offsets(worker, name)), [0, 3])
    assert flow.wait_for_copy(again, 4) == numbered(0, 4)


@pytest.mark.full
def test_no_record_is_lost_across_kill_9(new_worker, flow):
    topic, sent = flow.source_client.create_topic(partitions=2), []
    worker = new_worker(flow.target.address, group=unique_name("connect"))
    worker.settings |= {"session.timeout.ms": 2000}
    name = mirror(worker.start(), flow, topic)
    for _ in range(3):
        before = len(records_in(flow.target_client, flow.copy_name(topic), 1))
        for _ in range(10):
            batch = numbered(len(sent), len(sent) + 500)
            sent += batch
            for partition in (0, 1):
                flow.source_client.append(topic, batch, partition)
        flow.wait_for_copy(topic, before + 1, 1)
        worker.restart("kill")
    wait_for_value(lambda: stored_offsets(worker, name), [len(sent) - 1] * 2)
    for partition in (0, 1):
        assert list(dict.fromkeys(flow.wait_for_copy(topic, len(sent), partition))) == sent


def test_a_source_that_is_away_is_waited_for(worker, flow, original):
    flow.source_client.append(original, numbered(0, 3))
    name = mirror(worker, flow, original)
    flow.wait_for_sync(original, 2, 2)
    flow.source.kill()
    flow.source.start()
    flow.source_client = flow.source.client()
    flow.source_client.wait_until_served(original)
    flow.source_client.append(original, numbered(3, 6))
    assert flow.wait_for_copy(original, 6) == numbered(0, 6)
    flow.wait_for_sync(original, 5, 5)
    assert states(worker.status(name)) == ["RUNNING", "RUNNING"]


def test_an_operator_can_say_where_to_start(worker, flow, original):
    flow.source_client.append(original, numbered(0, 9))
    config = flow.connector("Source", {"topics": original.name})
    name = worker.submit(config, initial_state="STOPPED")
    worker.wait_for_states(name, "STOPPED", [])
    partition = {"cluster": flow.source_alias, "partition": 0, "topic": original.name}

    def patch(partition, offset):
        body = {"offsets": [{"partition": partition, "offset": offset}]}
        return worker.call("PATCH", connector_path(name, "offsets"), body)

    for wrong, word in [
        (patch(partition, {"offset": -2}), "offset"),
        (patch(partition, {"position": 2}), "offset"),
        (patch(partition | {"partition": "0"}, {"offset": 2}), "partition"),
        (patch({"partition": 0, "topic": original.name}, {"offset": 2}), "cluster"),
    ]:
        assert wrong.status >= 400 and f"'{word}'" in wrong.json["message"]
    assert patch(partition, {"offset": 5}).status == 200
    worker.resume_connector(name)
    assert flow.wait_for_copy(original, 3) == numbered(6, 9)


# Topics


def test_topics_are_chosen_by_pattern_and_never_sent_back(worker, flow):
    stem, back = unique_name(), flow.target_alias
    chosen = [f"{stem}-a", f"elsewhere.{stem}"]
    others = [f"{stem}-secret", f"x-{stem}", f"{back}.{stem}", f"elsewhere.{back}.{stem}"]
    for name in [*chosen, *others, f"{stem}.checkpoints.internal", f"__x.{stem}"]:
        flow.source_client.create_topic(name=name)
    settings = {"topics": f"{stem}.*, .*\\.{stem}", "topics.exclude": ".*secret"}
    name = worker.create(flow.connector("Source", settings))
    assert sorted(*assigned(worker, name)) == sorted(f"{topic}-0" for topic in chosen)


def test_new_topics_and_partitions_are_found(worker, flow, original):
    name = mirror(worker, flow, original, {"topics": f"{original.name}.*"})
    grown = [{"name": original.name, "count": 2, "assignments": None}]
    succeeded(flow.source_client.call("CreatePartitions", topics=grown).results[0])
    flow.source_client.wait_until_served(original, 2)
    later = flow.source_client.create_topic(name=f"{original.name}-later")
    flow.source_client.append(original, [b"grown"], 1)
    flow.source_client.append(later, [b"later"])
    assert flow.wait_for_copy(original, 1, 1)[0] == b"grown"
    assert flow.wait_for_copy(later, 1)[0] == b"later"

    flow.source_client.delete_topic(later)
    partitions = [f"{original.name}-0", f"{original.name}-1"]
    wait_for_value(lambda: assigned(worker, name), [partitions])
    assert exists(flow.target_client, flow.copy_name(later))


def test_a_task_does_not_back_off_for_each_of_its_topics(worker, flow):
    stem = unique_name()
    topics = [flow.source_client.create_topic(name=f"{stem}-{n}") for n in range(3)]
    for topic in topics:
        flow.source_client.append(topic, [b"soon"])
        flow.target_client.create_topic(name=flow.copy_name(topic))
    slow = {f"producer.override.retry.backoff{part}.ms": 3_600_000 for part in ("", ".max")}
    worker.create(flow.connector("Source", {"topics": f"{stem}.*"} | slow))
    assert [flow.wait_for_copy(topic, 1) for topic in topics] == [[b"soon"]] * 3


def test_a_topics_settings_are_copied_and_kept_in_step(worker, flow):
    copied = {"cleanup.policy": "compact", "retention.bytes": "5000000"}
    excluded = {"message.timestamp.type": "LogAppendTime", "unclean.leader.election.enable": "true"}
    topic = flow.source_client.create_topic(copied | excluded)
    mirror(worker, flow, topic)
    copy = flow.target_client.find_topic(flow.copy_name(topic))
    assert own_settings(flow.target_client, copy.name) == copied

    flow.target_client.set_configs(TOPIC, copy.name, {"min.insync.replicas": 1})
    changes = {"retention.bytes": None, "max.message.bytes": 2_000_000}
    flow.source_client.set_configs(TOPIC, topic.name, changes)
    wait_for_value(
        lambda: own_settings(flow.target_client, copy.name),
        {"cleanup.policy": "compact", "max.message.bytes": "2000000", "min.insync.replicas": "1"},
    )


def test_the_settings_to_leave_out_can_be_named(worker, flow):
    topic = flow.source_client.create_topic({"segment.ms": 99_000, "min.insync.replicas": 1})
    mirror(worker, flow, topic, {"config.properties.exclude": "segment\\..*"})
    copy = flow.target_client.find_topic(flow.copy_name(topic))
    assert own_settings(flow.target_client, copy.name) == {"min.insync.replicas": "1"}


def test_the_sources_defaults_can_be_copied(worker, flow, original):
    mirror(worker, flow, original, {"use.defaults.from": "source"})
    copy = flow.target_client.find_topic(flow.copy_name(original))
    settings = own_settings(flow.target_client, copy.name)
    assert (settings["retention.ms"], settings["retention.bytes"]) == (str(999 * 3_600_000), "-1")


def test_the_identity_policy_keeps_names(worker, flow):
    topic = flow.source_client.create_topic(name=f"{flow.target_alias}.orders")
    flow.source_client.append(topic, [b"same"])
    mirror(worker, flow, topic, IDENTITY)
    assert flow.wait_for_records(topic.name, 1)[0].value == b"same"


@pytest.mark.parametrize("is_used_within", [True, False])
def test_the_separator_can_be_changed(worker, flow, original, is_used_within):
    flow.source_client.append(original, [b"apart"])
    settings = {
        "replication.policy.separator": "_",
        "replication.policy.internal.topic.separator.enabled": is_used_within,
    }
    mirror(worker, flow, original, settings)
    assert flow.wait_for_records(f"{flow.source_alias}_{original.name}", 1)[0].value == b"apart"
    syncs = flow.syncs_topic.replace(".", "_") if is_used_within else flow.syncs_topic
    assert own_settings(flow.source_client, syncs) == {"cleanup.policy": "compact"}


def test_a_blank_alias_and_separator_keep_names_too(worker, flow, original):
    flow.source_client.append(original, [b"same"])
    mirror(worker, flow, original, {"source.cluster.alias": "", "replication.policy.separator": ""})
    assert flow.wait_for_records(original.name, 1)[0].value == b"same"


@pytest.mark.klamm_only("Kafka's connector gives the topic to a task all the same")
def test_a_topic_that_cannot_be_made_does_not_hold_up_the_others(worker, flow, original):
    long = flow.source_client.create_topic(name=original.name.ljust(249, "x"))
    name = mirror(worker, flow, original, {"topics": f"{original.name}.*"})
    assert assigned(worker, name) == [[f"{original.name}-0"]]
    assert f"{long.name} is not mirrored" in worker.log()


@pytest.mark.klamm_only("Kafka's connector copies for ever")
def test_a_cluster_mirrored_into_itself_copies_no_copy(worker, broker, client, topic):
    flow = Flow(broker, broker)
    client.create_topic(name=flow.copy_name(topic))
    name = mirror(worker, flow, topic, {"topics": f".*{topic.name}"})
    assert assigned(worker, name) == [[f"{topic.name}-0"]]
    name = worker.submit(flow.connector("Source", {"topics": topic.name} | IDENTITY))
    assert f"{topic.name} would be copied into itself" in worker.wait_for_failure(name)


# Dividing the work


def test_partitions_are_dealt_out_in_turn(worker, flow):
    topic = flow.source_client.create_topic(partitions=5)
    name = mirror(worker, flow, topic, {"tasks.max": 3}, tasks=3)
    groups = [[0, 3], [1, 4], [2]]
    assert assigned(worker, name) == [[f"{topic.name}-{n}" for n in group] for group in groups]


@pytest.mark.klamm_only("task.grouping is Klamm's")
@pytest.mark.parametrize(
    ("grouping", "groups"), [("contiguous", [[0, 1], [2, 3]]), ("weighted", [[2], [0, 1, 3]])]
)
def test_partitions_are_grouped_as_asked(worker, flow, grouping, groups):
    topic = flow.source_client.create_topic(partitions=4)
    for partition, size in enumerate([1000, 1000, 9000, 1000]):
        flow.source_client.append(topic, [b"x" * size], partition)
    name = mirror(worker, flow, topic, {"tasks.max": 2, "task.grouping": grouping}, tasks=2)
    expected = [[f"{topic.name}-{n}" for n in group] for group in groups]
    assert assigned(worker, name) == expected

    # A round of copying settings shows that there has been a refresh since the weights changed.
    flow.source_client.append(topic, [b"x" * 90_000], 0)
    for size in ("7000000", "8000000"):
        flow.source_client.set_configs(TOPIC, topic.name, {"retention.bytes": size})
        wanted = {"retention.bytes": size}
        wait_for_value(lambda: own_settings(flow.target_client, flow.copy_name(topic)), wanted)
    assert assigned(worker, name) == expected


@pytest.mark.klamm_only("task.grouping is Klamm's, and Kafka's connector has groups in no order")
@pytest.mark.parametrize(
    ("grouping", "groups"),
    [(None, ["ab", "c"]), ("round-robin", ["ac", "b"]), ("weighted", ["b", "ac"])],
)
def test_groups_are_grouped_as_asked(worker, flow, grouping, groups):
    topic = flow.source_client.create_topic(partitions=3)
    for letter, offsets in {"a": [0], "b": [0, 0, 0], "c": [0]}.items():
        group_at(flow.source, topic, *offsets, name=topic.name + letter)
    name = checkpoint(worker, flow, topic, {"tasks.max": 2, "task.grouping": grouping}, tasks=2)
    expected = [[topic.name + letter for letter in group] for group in groups]
    assert assigned(worker, name, "groups") == expected


@pytest.mark.parametrize("kind", ["Source", "Checkpoint"])
def test_a_connector_that_is_not_enabled_does_nothing(worker, flow, original, kind):
    group_at(flow.source, original, 0)
    config = flow.connector(kind, {"topics": original.name, "enabled": "false"})
    name = worker.create(config, tasks=0)
    assert worker.task_configs(name) == []
    assert not exists(flow.source_client, flow.syncs_topic)
    assert not exists(flow.target_client, flow.checkpoints_topic)


# Offset syncs and checkpoints


@pytest.mark.parametrize("location", ["source", "target"])
def test_offset_syncs_say_where_records_went(worker, flow, location):
    topic, on_target = trimmed(flow, 20, 26), location == "target"
    mirror(worker, flow, topic, {"offset-syncs.topic.location": location, "offset.lag.max": 1})
    wait_until(lambda: (25, 5) in flow.syncs(topic, on_target=on_target), "the last sync")
    assert {(20, 0), (22, 2), (24, 4)} <= set(flow.syncs(topic, on_target=on_target))

    group = group_at(flow.source, topic, 26)
    checkpoint(worker, flow, topic, {"offset-syncs.topic.location": location})
    wait_for_value(lambda: flow.translated(group.name), {(flow.copy_name(topic), 0): 6})


@pytest.mark.klamm_only("Kafka's task may stop without it")
def test_the_last_offset_sync_is_written_at_a_stop(new_worker, flow, original):
    flow.source_client.append(original, numbered(0, 5))
    worker = new_worker(flow.target.address, {"offset.flush.interval.ms": 3_600_000}).start()
    mirror(worker, flow, original)
    flow.wait_for_sync(original, 0, 0)
    worker.stop()
    assert flow.syncs(original) == [(0, 0), (4, 4)]


def test_offset_syncs_can_be_switched_off(worker, flow, original):
    flow.source_client.append(original, [b"unsynced"])
    off = {"emit.offset-syncs.enabled": "false", "offset-syncs.topic.replication.factor": None}
    mirror(worker, flow, original, off)
    assert flow.wait_for_copy(original, 1) == [b"unsynced"]
    assert not exists(flow.source_client, flow.syncs_topic)


def test_a_group_that_has_caught_up_is_translated_exactly(worker, flow):
    topic = trimmed(flow, 20, 50)
    group = group_at(flow.source, topic, 50, metadata="né")
    mirror(worker, flow, topic)
    name = checkpoint(worker, flow, topic, SYNC_GROUPS)
    copy, moved = (
        flow.target_client.find_topic(flow.copy_name(topic)),
        Group(flow.target, group.name),
    )

    wait_for_value(moved.offsets, {(copy.name, 0): 30})
    assert moved.offset_fetch({copy: [0]}).topics[0].partitions[0].metadata == "né"
    expected = Checkpoint(group.name, copy.name, 0, 50, 30, "né")
    wait_for_value(lambda: flow.checkpoints(group.name)[-1:], [expected])
    assert own_settings(flow.target_client, flow.checkpoints_topic) == {"cleanup.policy": "compact"}
    partition = {"group": group.name, "topic": copy.name, "partition": 0}
    wait_for_value(
        lambda: worker.offsets(name), [{"partition": partition, "offset": {"offset": 0}}]
    )


@pytest.mark.klamm_only("Kafka's connector goes back to the last sync, or gives no checkpoint")
def test_a_group_that_lags_is_translated_exactly_or_to_the_start(worker, flow):
    topic = trimmed(flow, 20, 900)
    groups = {offset: group_at(flow.source, topic, offset) for offset in (3, 20, 77, 899)}
    mirror(worker, flow, topic)
    flow.wait_for_sync(topic, 899, 879)
    checkpoint(worker, flow, topic)
    for offset, group in groups.items():
        expected = {(flow.copy_name(topic), 0): max(offset - 20, 0)}
        wait_for_value(lambda group=group: flow.translated(group.name), expected)
        assert Group(flow.target, group.name).offsets() == {}


@pytest.mark.klamm_only("Kafka's connector gives no checkpoint, so a consumer resets to the end")
def test_a_group_gets_an_offset_in_a_partition_with_no_records(worker, flow):
    topic = trimmed(flow, 7, 7)
    group = group_at(flow.source, topic, 7, name=f" {unique_name()}, 100% ")
    mirror(worker, flow, topic)
    checkpoint(worker, flow, topic, SYNC_GROUPS | {"emit.checkpoints.enabled": "false"})
    wait_for_value(Group(flow.target, group.name).offsets, {(flow.copy_name(topic), 0): 0})
    assert flow.checkpoints(group.name) == []


def test_no_checkpoint_skips_a_record_of_a_compacted_topic(worker, flow):
    client = flow.source_client
    eager = {"cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0}
    topic, then = client.create_topic(eager), now_ms() - 60_000
    keys = [b"%d" % n if n % 5 < 2 else b"again" for n in range(30)]
    client.append(topic, [Record(b"%d" % n, key, then) for n, key in enumerate(keys)])
    client.append(topic, [Record(b"30", b"last")])
    wait_until(lambda: len(client.read_records(topic)) == 14, "compaction")
    kept = [record.offset for record in client.read_records(topic)]
    groups = {offset: group_at(flow.source, topic, offset) for offset in (1, 3, 10, 16, 29, 31)}
    mirror(worker, flow, topic, {"config.properties.exclude": ".*"})
    flow.wait_for_sync(topic, 30, 13)
    checkpoint(worker, flow, topic)
    wait_for_value(lambda: flow.translated(groups[31].name), {(flow.copy_name(topic), 0): 14})
    for offset, group in groups.items():
        exact = sum(1 for other in kept if other < offset)
        if worker.is_klamm:
            wait_until(lambda name=group.name: flow.checkpoints(name), "each group's checkpoint")
            assert [one.downstream for one in flow.checkpoints(group.name)] == [exact]
        else:
            assert all(one.downstream <= exact for one in flow.checkpoints(group.name))


def test_a_group_on_the_target_is_never_moved_back_or_disturbed(worker, flow, original):
    flow.source_client.append(original, numbered(0, 10))
    mirror(worker, flow, original)
    flow.wait_for_sync(original, 9, 9)
    copy = flow.target_client.find_topic(flow.copy_name(original))
    flow.target_client.append(copy, [b"local"] * 5)
    ahead, busy, idle = (group_at(flow.target, copy, offset) for offset in (12, 2, 2))
    (member,) = busy.stable()
    for group in (ahead, busy, idle):
        group_at(flow.source, original, 10, name=group.name)
    checkpoint(worker, flow, original, SYNC_GROUPS)

    wait_for_value(idle.offsets, {(copy.name, 0): 10})
    assert idle.commit(copy, 3) == Code.NONE
    wait_for_value(idle.offsets, {(copy.name, 0): 10})  # So there has been a whole round.
    assert busy.offsets() == {(copy.name, 0): 2}
    if worker.is_klamm:  # Kafka's connector has been seen to move it back.
        assert ahead.offsets() == {(copy.name, 0): 12}
    succeeded(member.leave())
    wait_for_value(busy.offsets, {(copy.name, 0): 10})


def test_a_checkpoint_follows_a_rewind_and_is_not_repeated(worker, flow, original):
    flow.source_client.append(original, numbered(0, 10))
    group, key = group_at(flow.source, original, 10), (flow.copy_name(original), 0)
    mirror(worker, flow, original)
    flow.wait_for_sync(original, 9, 9)
    name = checkpoint(worker, flow, original)
    wait_for_value(lambda: flow.translated(group.name), {key: 10})
    worker.stop_connector(name)
    worker.resume_connector(name)
    later = group_at(flow.source, original, 10)
    wait_for_value(lambda: flow.translated(later.name), {key: 10})
    assert group.commit(original, 0) == Code.NONE
    wait_for_value(lambda: flow.translated(group.name), {key: 0})
    assert [one.downstream for one in flow.checkpoints(group.name)] == [10, 0]


def test_groups_are_chosen_by_pattern_and_by_what_they_read(worker, flow, original):
    stem, other = unique_name("group"), flow.source_client.create_topic()
    for name in (f"{stem}-a", f"{stem}-secret", f"x-{stem}"):
        group_at(flow.source, original, 0, name=name)
    group_at(flow.source, other, 0, name=f"{stem}-elsewhere")
    name = checkpoint(worker, flow, original, {"groups": f"{stem}.*", "groups.exclude": ".*secret"})
    assert assigned(worker, name, "groups") == [[f"{stem}-a"]]


@pytest.mark.klamm_only("it looks for Klamm's warning")
def test_a_checkpoint_task_waits_for_syncs_and_passes_over_junk(worker, flow, original):
    flow.source_client.append(original, numbered(0, 4))
    group = group_at(flow.source, original, 4)
    checkpoint(worker, flow, original)
    syncs = flow.source_client.create_topic(name=flow.syncs_topic)
    flow.source_client.append(syncs, [Record(b"junk", b"key"), Record(None, None)])
    mirror(worker, flow, original)
    wait_for_value(lambda: flow.translated(group.name), {(flow.copy_name(original), 0): 4})
    assert f"passing over offset 0 of {syncs.name}" in worker.log()


@pytest.mark.klamm_only("Kafka's checkpoints go back only when their group does")
def test_checkpoints_start_over_when_the_copy_is_made_again(worker, flow, original):
    flow.source_client.append(original, numbered(0, 5))
    group, key = group_at(flow.source, original, 5), (flow.copy_name(original), 0)
    mirror(worker, flow, original)
    checkpoint(worker, flow, original, SYNC_GROUPS)
    wait_for_value(lambda: flow.translated(group.name), {key: 5})
    old = flow.target_client.find_topic(key[0])
    reply = flow.target_client.call(
        "DeleteTopics", topics=[{"name": old.name}], timeout_ms=TIMEOUT_MS
    )
    succeeded(reply.responses[0])
    wait_until(lambda: flow.target_client.find_topic(old.name).id != old.id, "a new copy")
    wait_for_value(lambda: flow.translated(group.name), {key: 0})
    flow.source_client.append(original, numbered(5, 15))
    flow.wait_for_sync(original, 14, 9)
    assert group.commit(original, 7) == Code.NONE
    wait_for_value(Group(flow.target, group.name).offsets, {key: 2})


# Heartbeats


def test_heartbeats_are_written_and_mirrored_on(worker, flow):
    started = now_ms()
    name = worker.create(flow.connector("Heartbeat"))
    aliases = (flow.source_alias, flow.target_alias)

    def ours():
        records = records_in(flow.target_client, "heartbeats")
        found = [record for record in records if split_text(record.key)[0] == aliases[0]]
        return found if len(found) >= 2 else None

    beat = wait_until(ours, "two heartbeats")[-1]
    assert split_text(split_text(beat.key)[1]) == (aliases[1], b"")
    assert struct.unpack(">hq", beat.value) == (0, beat.timestamp)
    assert started <= beat.timestamp <= now_ms()
    partition = dict(zip(("sourceClusterAlias", "targetClusterAlias"), aliases, strict=True))
    wait_for_value(
        lambda: worker.offsets(name), [{"partition": partition, "offset": {"offset": 0}}]
    )

    theirs = flow.source_client.create_topic(name=f"{unique_name('far')}.heartbeats")
    flow.source_client.append(theirs, [Record(beat.value, beat.key)])
    settings = IDENTITY | {"heartbeats.replication.enabled": None}
    mirror(worker, flow, Topic("nothing", theirs.id), settings)
    assert flow.wait_for_copy(theirs, 1) == [beat.value]


# Settings that cannot work


def faults(worker, config):
    strings = {key: str(value) for key, value in config.items() if value is not None}
    path = f"/connector-plugins/{config['connector.class']}/config/validate"
    values = [one["value"] for one in worker.ok("PUT", path, strings | {"name": "n"})["configs"]]
    return " ".join(error for value in values if value for error in value["errors"])


@pytest.mark.parametrize(
    ("kind", "settings", "words"),
    [
        ("Source", {"source.cluster.alias": None}, '"source.cluster.alias"'),
        ("Source", {"offset-syncs.topic.location": "both"}, "offset-syncs.topic.location"),
        ("Source", {"replication.policy.class": "com.example.Mine"}, "com.example.Mine"),
        ("Source", {"topic.filter.class": "com.example.Mine"}, "com.example.Mine"),
        ("Checkpoint", {"emit.checkpoints.enabled": "false"}, "emit.checkpoints.enabled"),
        ("Checkpoint", {"emit.offset-syncs.enabled": "false"}, "can't run without offset syncs"),
    ],
)
def test_settings_that_kafka_refuses_are_refused(worker, flow, kind, settings, words):
    assert faults(worker, flow.connector(kind)) == ""
    assert words in faults(worker, flow.connector(kind, settings))


@pytest.mark.klamm_only("Kafka's connector can do these, or finds out later")
@pytest.mark.parametrize(
    ("kind", "settings", "words"),
    [
        ("Source", {"sync.topic.acls.enabled": "true"}, "does not copy ACLs"),
        (
            "Source",
            {"source.cluster.security.protocol": "SASL_SSL"},
            "sasl.mechanism: expected PLAIN",
        ),
        ("Checkpoint", {"target.admin.security.protocol": "TLS"}, "target cluster's admin"),
        ("Source", {"source.consumer.isolation.level": "some"}, "isolation.level"),
        ("Source", {"source.cluster.bootstrap.servers": None}, "source.cluster.bootstrap"),
        ("Heartbeat", {"target.cluster.bootstrap.servers": None}, "target.cluster.bootstrap"),
        ("Source", {"source.cluster.alias": "a b"}, "only letters, digits"),
        ("Source", {"topics": "orders,(bad"}, "topics"),
        ("Source", {"topics.blacklist": "secret"}, "now called topics.exclude"),
        ("Source", {"replication.factor": 0}, "replication.factor must be 1 or more"),
        ("Checkpoint", {"forwarding.admin.class": f"{PACKAGE}.Mine"}, "cannot load Java classes"),
    ],
)
def test_settings_that_klamm_cannot_honour_are_refused(worker, flow, kind, settings, words):
    assert words in faults(worker, flow.connector(kind, settings))


@pytest.mark.klamm_only("Kafka's connector only logs it")
@pytest.mark.parametrize("key", ["replication.factor", "offset-syncs.topic.replication.factor"])
def test_more_replicas_than_brokers_fail_the_connector(worker, flow, original, key):
    name = worker.submit(flow.connector("Source", {"topics": original.name, key: None}))
    assert f"with {key}=" in worker.wait_for_failure(name)


@pytest.mark.klamm_only("Kafka's connector copies ACLs")
def test_a_file_that_is_silent_about_acls_runs_with_a_warning(worker, flow, original):
    before = worker.log().count("ACLs are not copied")
    mirror(worker, flow, original, {"sync.topic.acls.enabled": "false"})
    assert worker.log().count("ACLs are not copied") == before
    mirror(worker, flow, original)
    assert worker.log().count("ACLs are not copied") == before + 1
