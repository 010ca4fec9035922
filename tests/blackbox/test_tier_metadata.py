"""The remote log metadata manager: its topic, its snapshot, and a cluster that is in trouble."""

import shutil
import struct

import pytest
from kafka.partitioner.default import murmur2

from harness import tier
from harness.catalog import COMMON, MANAGER, make_tiered, segments_when_ready, wait_for_log
from harness.client import TOPIC
from harness.errors import Code
from harness.tier import METADATA_TOPIC
from harness.wait import wait_until

pytestmark = pytest.mark.klamm_only("it reads Klamm's log and snapshot")

ONE_PARTITION = {MANAGER + "topic.num.partitions": 1}
COMPLAINS_AT_ONCE = {MANAGER + "initialization.retry.max.timeout.ms": 0}
FROM_SNAPSHOT = "segments, from its snapshot"
SNAPSHOT = "remote-log-metadata.snapshot"


def three_segments(node):
    client = node.client()
    topic = client.create_topic(tier.TIERED)
    tier.fill_tier(client, topic, 35)
    return topic


def assert_all_is_read(node, topic, end=35):
    assert tier.read(node.client(), topic) == tier.values(0, end)


def snapshot_of(node, name=SNAPSHOT):
    return next(node.log_dirs[0].rglob(name), None)


def shard_of(topic, partition, count):
    high, low = (a ^ b for a, b in struct.iter_unpack(">II", topic.id.bytes))
    code = ((31 + low) * 31 + high) * 31 + partition
    return (murmur2(struct.pack(">I", code % 2**32)) & 0x7FFFFFFF) % count


def test_the_topic_is_made_to_keep_everything_whatever_the_brokers_defaults(new_node):
    defaults = {"log.retention.bytes": 1000, "log.cleanup.policy": "compact"}
    node = make_tiered(new_node(defaults), {MANAGER + "topic.num.partitions": None}).start()
    assert segments_when_ready(node) == 0
    client = node.client()
    assert len(client.metadata(METADATA_TOPIC).partitions) == 50
    expected = {
        "cleanup.policy": "delete",
        "remote.storage.enable": "false",
        "retention.ms": "-1",
        "retention.bytes": "-1",
    }
    configs = client.configs(TOPIC, METADATA_TOPIC)
    assert {key: configs[key].value for key in expected} == expected


def test_a_cluster_that_is_away_is_waited_for_past_the_timeout(new_node):
    home = new_node()
    node = make_tiered(new_node(), COMPLAINS_AT_ONCE, home.address).start()
    client = node.client()
    topic = client.create_topic(tier.TIERED)
    tier.fill(client, topic, 35)
    wait_for_log(node, "ERROR the remote log metadata is not ready")
    assert home.address in node.log()
    assert_all_is_read(node, topic)
    assert tier.objects(node, topic) == []

    home.start()
    tier.wait_until_moved(client, topic, 30)
    assert_all_is_read(node, topic)
    assert client.metadata(METADATA_TOPIC).error_code == Code.UNKNOWN_TOPIC_OR_PARTITION
    there = home.client()
    metadata = there.find_topic(METADATA_TOPIC)
    counts = [there.end_offset(metadata, shard) for shard in (0, 1)]
    assert counts[shard_of(topic, 0, 2)] == sum(counts) == 6


def test_copying_goes_on_after_the_metadatas_cluster_has_crashed(new_node):
    home = new_node().start()
    node = make_tiered(new_node(), home=home.address).start()
    topic = three_segments(node)
    home.kill()
    tier.fill(node.client(), topic, 55)
    assert_all_is_read(node, topic, 55)
    home.start()
    tier.wait_until_moved(node.client(), topic, 50)
    assert_all_is_read(node, topic, 55)


def test_a_wrong_partition_count_is_named_until_it_is_mended(new_node):
    home = new_node().start()
    wrong = home.client().create_topic(name=METADATA_TOPIC, partitions=3)
    node = make_tiered(new_node(), COMPLAINS_AT_ONCE, home.address).start()
    wait_for_log(node, f"has 3 partitions but {MANAGER}topic.num.partitions is 2")
    home.client().call("DeleteTopics", topics=[{"name": wrong.name}], timeout_ms=30000)
    assert_all_is_read(node, three_segments(node))


def test_too_few_brokers_for_the_topic_is_named_with_the_key_to_change(new_node):
    home = new_node().start()
    settings = COMPLAINS_AT_ONCE | {MANAGER + "topic.replication.factor": None}
    node = make_tiered(new_node(), settings, home.address).start()
    wait_for_log(node, f"start more brokers, or lower {MANAGER}topic.replication.factor")


def test_a_topic_that_is_deleted_is_made_again_and_refilled_from_the_store(new_node):
    node = make_tiered(new_node()).start()
    topic, client = three_segments(node), node.client()
    client.call("DeleteTopics", topics=[{"name": METADATA_TOPIC}], timeout_ms=30000)
    wait_for_log(node, "has been made anew")
    assert len(client.metadata(METADATA_TOPIC).partitions) == 2
    tier.fill_tier(client, topic, 45)
    assert_all_is_read(node, topic, 45)
    assert client.end_offset(client.find_topic(METADATA_TOPIC), shard_of(topic, 0, 2)) >= 2 * 4


@pytest.mark.full
def test_a_partition_without_a_leader_holds_up_no_other(new_cluster, new_node):
    home = new_cluster(controllers=1, brokers=2).start()
    metadata = home.create_topic(name=METADATA_TOPIC, assignment=[[1], [2]])
    home.stop(home[2])
    home.wait_for_leader(metadata, None, partition=1)
    node = make_tiered(new_node(), COMPLAINS_AT_ONCE, home[1].address).start()
    client = node.client()
    topic = client.create_topic(tier.TIERED, partitions=64)
    free, stuck = (next(p for p in range(64) if shard_of(topic, p, 2) == i) for i in (0, 1))
    tier.fill(client, topic, 25, stuck)
    tier.fill_tier(client, topic, 25, free)
    assert tier.read(client, topic, 0, free) == tier.values(0, 25)
    wait_for_log(node, f"cannot read {METADATA_TOPIC}-1: LEADER_NOT_AVAILABLE")
    assert tier.objects(node, topic, stuck) == []

    home.start(home[2])
    tier.wait_until_moved(client, topic, 20, stuck)
    home.stop(home[2])  # This time a write is left waiting.
    tier.fill(client, topic, 45, stuck)
    tier.fill_tier(client, topic, 45, free)
    home.start(home[2])
    tier.wait_until_moved(client, topic, 40, stuck)


@pytest.mark.full
def test_a_frozen_leader_is_left_long_before_a_request_to_it_times_out(new_cluster, new_node):
    home = new_cluster(controllers=1, brokers=2).start()
    metadata = home.create_topic(name=METADATA_TOPIC, assignment=[[1, 2], [2, 1]])
    patient = {COMMON + "request.timeout.ms": 600_000, COMMON + "default.api.timeout.ms": 600_000}
    node = make_tiered(new_node(), patient, home[1].address).start()
    assert segments_when_ready(node) == 0
    client = node.client()
    home[2].pause()
    topic = client.create_topic(tier.TIERED, partitions=64)
    moved = next(p for p in range(64) if shard_of(topic, p, 2) == 1)
    home.wait_for_leader(metadata, home[1], partition=1)
    tier.fill_tier(client, topic, 25, moved)
    home[2].resume()


def test_records_that_cannot_be_read_are_passed_over_and_later_ones_never_in_silence(new_node):
    node = make_tiered(new_node(), ONE_PARTITION).start()
    client = node.client()
    client.append(client.find_topic(METADATA_TOPIC), [b"hello", b"\1\0\0\7", b"\1\0\1\0"])
    topic = three_segments(node)
    lines = [line for line in node.log().splitlines() if "passing over the record" in line]
    assert [line.split()[1] for line in lines] == ["WARN", "WARN", "ERROR"]
    assert f"offset 2 of {METADATA_TOPIC}-0" in lines[2] and "version 1" in lines[2]
    node.restart()
    assert segments_when_ready(node) == 3
    assert "upgrade this broker" in node.log()
    assert_all_is_read(node, topic)


# The snapshot


def test_a_start_reads_only_what_came_after_the_snapshot(new_node):
    node = make_tiered(new_node(), ONE_PARTITION).start()
    topic = three_segments(node)
    node.restart()
    client = node.client()
    metadata = client.find_topic(METADATA_TOPIC)
    assert client.delete_records(metadata, 6).error_code == Code.NONE
    tier.fill_tier(client, topic, 55)
    node.restart("kill")
    assert segments_when_ready(node) == 5
    assert FROM_SNAPSHOT in node.log()
    assert_all_is_read(node, topic, 55)


@pytest.mark.full
def test_it_is_saved_while_the_broker_runs(new_node):
    node = make_tiered(new_node()).start()
    three_segments(node)
    wait_until(lambda: snapshot_of(node), "a snapshot")
    node.restart("kill")
    assert segments_when_ready(node) == 3
    assert FROM_SNAPSHOT in node.log()


def test_a_damaged_one_is_set_aside(new_node):
    node = make_tiered(new_node()).start()
    topic = three_segments(node)
    node.stop()
    damaged = (
        snapshot_of(node).read_bytes().replace(topic.name.encode(), topic.name.upper().encode())
    )
    snapshot_of(node).write_bytes(damaged)
    assert segments_when_ready(node.start()) == 3
    assert "its checksum is wrong" in node.log() and FROM_SNAPSHOT not in node.log()
    assert snapshot_of(node, SNAPSHOT + ".rejected").read_bytes() == damaged
    assert_all_is_read(node, topic)


def test_one_of_another_cluster_is_set_aside(new_node):
    node = make_tiered(new_node(), ONE_PARTITION).start()
    topic = three_segments(node)
    node.settings[COMMON + "bootstrap.servers"] = new_node().start().address
    node.restart()
    assert segments_when_ready(node) == 0
    assert "it is of a topic with id" in node.log()
    wait_until(lambda: snapshot_of(node, SNAPSHOT + ".rejected"), "it to be set aside")
    tier.wait_until_copied(node.client(), topic, 30)
    assert_all_is_read(node, topic)


@pytest.mark.parametrize("is_running", [False, pytest.param(True, marks=pytest.mark.full)])
def test_what_is_ahead_of_a_topic_restored_from_a_backup_is_forgotten(new_node, is_running):
    home = new_node().start()
    node = make_tiered(new_node(), ONE_PARTITION, home.address).start()
    topic = three_segments(node)
    home.stop()
    backup = shutil.copytree(home.log_dirs[0], home.folder / "backup")
    home.start()
    tier.fill_tier(node.client(), topic, 55)
    if not is_running:
        node.stop()
    home.stop()
    home.wipe()
    backup.rename(home.log_dirs[0])
    home.start()
    if not is_running:
        node.start()
    assert segments_when_ready(node, time=1 + is_running) == 3
    assert f"{METADATA_TOPIC}-0 has lost records before offset 10" in node.log()
    tier.wait_until_copied(node.client(), topic, 50)
    assert_all_is_read(node, topic, 55)
