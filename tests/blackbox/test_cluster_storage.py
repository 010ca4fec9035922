"""What a broker in a cluster does about its folders: failures, damage, reassignment and moves."""

import resource
import shutil

import pytest

from harness.client import BROKER
from harness.errors import Code
from harness.wait import wait_for_value, wait_until

THROTTLE = "replica.alter.log.dirs.io.max.bytes.per.second"
MIB = 2**20


def with_two_folders(node):
    node.settings["log.dirs"] = f"{node.folder}/first,{node.folder}/second"
    node.settings["log.segment.delete.delay.ms"] = 0
    return node


@pytest.fixture
def cluster(new_cluster):
    cluster = new_cluster(brokers=3, controllers=1)
    for broker in cluster.brokers:
        with_two_folders(broker)
    return cluster.start()


@pytest.fixture
def node(new_node):
    return with_two_folders(new_node()).start()


def log_dirs(node):
    """By folder: its error code, and its replicas by name, with a star if they are future ones."""
    with node.client() as client:
        results = client.call("DescribeLogDirs", topics=None).results
    return {
        result.log_dir: (
            result.error_code,
            {
                f"{topic.name}-{each.partition_index}" + "*" * each.is_future_key: each
                for topic in result.topics
                for each in topic.partitions
            },
        )
        for result in results
    }


def places(node, topic):
    """The names of the folders that have the topic's partition 0, likewise starred."""
    return sorted(
        path.rpartition("/")[2] + star
        for path, (_, replicas) in log_dirs(node).items()
        for star in ("", "*")
        if f"{topic.name}-0{star}" in replicas
    )


def move(node, name, folder, partition=0):
    topics = [{"name": name, "partitions": [partition]}]
    with node.client() as client:
        reply = client.call("AlterReplicaLogDirs", dirs=[{"path": str(folder), "topics": topics}])
    return reply.results[0].partitions[0].error_code


def move_and_wait(node, topic, folder):
    assert move(node, topic.name, folder) == Code.NONE
    wait_for_value(lambda: places(node, topic), [folder.name])


def folders_like(node, pattern):
    return sorted(path for log_dir in node.log_dirs for path in log_dir.glob(pattern))


def log_bytes(node, topic):
    return b"".join(path.read_bytes() for path in node.segments(topic.name))


def reassign(cluster, topic, replicas):
    wanted = [{"name": topic.name, "partitions": [{"partition_index": 0, "replicas": replicas}]}]
    reply = cluster.call("AlterPartitionReassignments", timeout_ms=30_000, topics=wanted)
    assert reply.responses[0].partitions[0].error_code == Code.NONE
    wait_for_value(lambda: cluster.partition(topic).replica_nodes, replicas)


def throttle(node, rate):
    with node.client() as client:
        client.alter_configs_or_fail(BROKER, str(node.id), {THROTTLE: rate})
        wait_until(lambda: rate is None or is_throttled(client, node, rate), "the throttle")


def is_throttled(client, node, rate):
    """Kafka leaves out a throttle that is not set, and hides the value of one that is."""
    entry = client.configs(BROKER, str(node.id)).get(THROTTLE)
    return entry is not None and (entry.is_sensitive or entry.value == str(rate))


def filled_topic(node):
    """Some segments' worth, and the folder that it is not in."""
    client = node.client()
    topic = client.create_topic({"segment.bytes": MIB})
    values = [bytes([index]) * 300_000 for index in range(10)]
    for value in values:
        client.append(topic, [value])
    (other,) = (each for each in node.log_dirs if [each.name] != places(node, topic))
    return topic, values, other


def damage(node, topic):
    segment = node.segments(topic.name)[0]
    data = bytearray(segment.read_bytes())
    data[100] ^= 1
    segment.write_bytes(data)
    return bytes(data)


# Moves between folders


@pytest.mark.klamm_only("Kafka's follower may stop for good if it appends as its log is swapped")
def test_a_replica_moves_between_folders_under_load_as_leader_and_as_follower(cluster):
    topic = cluster.create_topic({"segment.bytes": MIB}, assignment=[[1, 2, 3]])
    with cluster.load(topic) as load:
        for broker in (cluster[1], cluster[2]):
            for folder in broker.log_dirs * 2:
                load.wait_for_progress()
                move_and_wait(broker, topic, folder)
    cluster.assert_holds(topic, load)
    for broker in (cluster[1], cluster[2]):
        expected = [broker.log_dirs[1] / f"{topic.name}-0"]
        wait_for_value(lambda broker=broker: folders_like(broker, f"{topic.name}-0*"), expected)
    cluster.kill(cluster[1], cluster[2])
    assert (
        log_bytes(cluster[1], topic) == log_bytes(cluster[2], topic) == log_bytes(cluster[3], topic)
    )
    cluster.start().assert_holds(topic, load)


def test_a_throttled_move_shows_as_a_future_replica_and_can_be_cancelled(node):
    topic, values, target = filled_topic(node)
    (source,) = places(node, topic)
    throttle(node, 1)
    assert move(node, topic.name, target) == Code.NONE
    assert places(node, topic) == sorted([source, f"{target.name}*"])
    future = log_dirs(node)[str(target)][1][f"{topic.name}-0*"]
    assert future.offset_lag > 0
    assert future.partition_size < sum(map(len, values))

    move_and_wait(node, topic, node.folder / source)
    wait_for_value(lambda: list(target.glob(f"{topic.name}*")), [])
    assert node.client().read_values(topic) == values


def test_a_move_outlives_a_crash_and_ends_once_the_throttle_is_lifted(node):
    topic, values, target = filled_topic(node)
    throttle(node, 1)
    assert move(node, topic.name, target) == Code.NONE
    node.restart("kill")
    wait_until(lambda: f"{target.name}*" in places(node, topic), "the move to be taken up")
    throttle(node, None)
    wait_for_value(lambda: places(node, topic), [target.name])
    wait_for_value(lambda: folders_like(node, f"{topic.name}*"), [target / f"{topic.name}-0"])
    assert node.client().read_values(topic) == values


def test_deleting_a_topic_ends_its_move(node):
    topic, _, target = filled_topic(node)
    throttle(node, 1)
    assert move(node, topic.name, target) == Code.NONE
    node.client().delete_topic(topic)
    wait_for_value(lambda: folders_like(node, f"{topic.name}*"), [])


@pytest.mark.klamm_only("the note that tells the copy from the original is Klamm's")
@pytest.mark.parametrize("target_index", [0, 1])
def test_after_a_crash_at_the_end_of_a_move_the_copy_wins(node, target_index):
    target, source = node.log_dirs[target_index], node.log_dirs[1 - target_index]
    topic = node.client().create_topic()
    name = f"{topic.name}-0"
    move_and_wait(node, topic, source)
    wait_for_value(lambda: folders_like(node, f"{name}/klamm.move"), [])
    node.client().append(topic, [b"before"] * 1000)
    original = shutil.copytree(source / name, node.folder / "original")
    throttle(node, 1)
    assert move(node, topic.name, target) == Code.NONE
    note = next(target.glob("*-future/klamm.move")).read_bytes()
    throttle(node, None)
    wait_for_value(lambda: folders_like(node, f"{name}*"), [target / name])
    node.client().append(topic, [b"after"])
    node.kill()
    shutil.move(original, source / name)
    (target / name / "klamm.move").write_bytes(note)

    assert node.start().client().read_values(topic)[-2:] == [b"before", b"after"]
    wait_for_value(lambda: folders_like(node, f"{name}*"), [target / name])
    assert not (target / name / "klamm.move").exists()


def test_a_move_names_what_is_wrong_with_it(node):
    topic = node.client().create_topic()
    assert move(node, topic.name, node.folder / "third") == Code.LOG_DIR_NOT_FOUND
    assert move(node, topic.name, node.log_dirs[1], 1) == Code.UNKNOWN_TOPIC_OR_PARTITION
    assert move(node, "missing", node.log_dirs[1]) == Code.UNKNOWN_TOPIC_OR_PARTITION


# Reassignment


def test_a_reassigned_replica_arrives_in_the_folder_asked_for_and_leaves_nothing_behind(cluster):
    topic = cluster.create_topic(assignment=[[1, 2]])
    values = cluster.produce(topic, 10)
    assert move(cluster[3], topic.name, cluster[3].log_dirs[1]) == Code.REPLICA_NOT_AVAILABLE
    reassign(cluster, topic, [3, 2])
    assert places(cluster[3], topic) == ["second"]
    wait_for_value(lambda: folders_like(cluster[1], f"{topic.name}*"), [])

    cluster[2].stop()
    reassign(cluster, topic, [3, 1])
    cluster.start()
    # Kafka only renames a replica that was taken away while its broker was down.
    left = f"{topic.name}*" if cluster.is_klamm else f"{topic.name}-0"
    wait_for_value(lambda: folders_like(cluster[2], left), [])
    assert cluster.consume_all(topic) == values


def test_a_broker_with_a_wiped_disk_rejoins_and_copies(cluster):
    topic = cluster.create_topic(assignment=[[2, 1, 3]])
    values = cluster.produce(topic, 300)
    cluster[2].kill()
    cluster[2].wipe()
    cluster.start()
    cluster.wait_for_isr(topic, [1, 2, 3])
    assert cluster.consume_all(topic) == values
    wait_for_value(lambda: log_bytes(cluster[2], topic), log_bytes(cluster[1], topic))


# Failed folders


def lose_folder(folder):
    """A file in its place can be neither used nor made again."""
    folder.rename(folder.with_name("away"))
    folder.touch()


def bring_back(folder):
    folder.unlink()
    folder.with_name("away").rename(folder)


@pytest.mark.klamm_only("Kafka notices only when it next opens a file, and needs a format step")
@pytest.mark.parametrize("when", ["running", "stopped"])
def test_a_failed_folder_takes_only_its_own_partitions_offline(cluster, when):
    broker = cluster[1]
    good, bad = broker.log_dirs
    spared, lost = (cluster.create_topic(assignment=[[1, 2, 3]]) for _ in range(2))
    assert (places(broker, spared), places(broker, lost)) == (["first"], ["second"])
    values = {topic: cluster.produce(topic, 10) for topic in (spared, lost)}
    if when == "stopped":
        broker.stop()
    lose_folder(bad)
    cluster.start()

    wait_for_value(lambda: cluster.partition(lost).offline_replicas, [1])
    cluster.wait_for_isr(lost, [2, 3])
    cluster.wait_for_isr(spared, [1, 2, 3])
    assert log_dirs(broker)[str(bad)] == (Code.KAFKA_STORAGE_ERROR, {})
    assert f"the data folder {bad} has failed" in broker.log()
    assert move(broker, spared.name, bad) == Code.KAFKA_STORAGE_ERROR
    assert places(broker, lost) == []
    for _ in range(2):
        assert places(broker, cluster.create_topic(assignment=[[1]])) == [good.name]
    for topic, written in values.items():
        written.extend(cluster.produce(topic, 10))

    broker.stop()
    assert not (good / "klamm.clean-shutdown").exists()
    bring_back(bad)
    cluster.start()
    cluster.wait_until_in_sync()
    assert {topic: cluster.consume_all(topic) for topic in values} == values


@pytest.mark.klamm_only("Kafka notices only when it next opens a file")
def test_a_broker_stops_when_its_last_folder_fails(cluster):
    broker = cluster[1]
    for index, folder in enumerate(broker.log_dirs):
        folder.rename(folder.with_name(f"away-{index}"))
    assert broker.wait_for_exit() == 1
    assert "no other is left" in broker.log()


# Damage


@pytest.mark.klamm_only("Kafka serves damage that it takes for flushed")
@pytest.mark.parametrize("found_by", ["a read", "recovery"])
def test_a_damaged_replica_is_set_aside_and_copied_again(cluster, found_by):
    topic = cluster.create_topic(assignment=[[1, 2]])
    values = cluster.produce(topic, 300)
    broker = cluster[1]
    broker.stop()
    damaged = damage(broker, topic)
    if found_by == "recovery":
        (broker.partition_dir(topic.name) / "klamm.checkpoint").unlink()
    cluster.start()
    cluster.wait_for_isr(topic, [1, 2])
    if found_by == "a read":
        wanted = [{"topic": topic.name, "partitions": [0]}]
        cluster.call("ElectLeaders", election_type=0, topic_partitions=wanted, timeout_ms=30_000)
        cluster.wait_for_leader(topic, broker)
        assert broker.client().fetch(topic).error_code != Code.NONE
        cluster.wait_for_leader(topic, cluster[2])

    (aside,) = wait_until(lambda: folders_like(broker, "*-damaged"), "it to be set aside")
    assert (aside / f"{0:020}.log").read_bytes() == damaged
    cluster.wait_for_isr(topic, [1, 2])
    cluster[2].stop()
    assert cluster.consume_all(topic) == values


@pytest.mark.klamm_only("Kafka serves damage that it takes for flushed")
def test_a_damaged_replica_that_is_the_last_in_sync_leads_until_another_is(cluster):
    topic = cluster.create_topic(assignment=[[1, 2]])
    cluster.produce(topic, 300)
    cluster[2].stop()
    cluster[1].stop()
    damage(cluster[1], topic)
    cluster.start(cluster[1])
    client = cluster.leader_of(topic).client()
    assert client.fetch(topic).error_code != Code.NONE
    assert client.append(topic, [b"more"]) == 300
    assert folders_like(cluster[1], "*-damaged") == []

    cluster.start()
    cluster.wait_for_leader(topic, cluster[2])
    wait_until(lambda: folders_like(cluster[1], "*-damaged"), "it to be set aside")
    assert len(cluster.consume_all(topic)) == 301


# Proof of a clean shutdown


@pytest.mark.klamm_only("Kafka believes its marker whatever has become of the logs")
@pytest.mark.parametrize("change", ["none", "removed", "shortened"])
def test_a_clean_shutdown_counts_only_if_the_logs_are_as_it_left_them(cluster, change):
    topic = cluster.create_topic({"min.insync.replicas": 2}, assignment=[[1, 2]])
    values = cluster.produce(topic, 10)
    cluster[2].stop()
    cluster[1].stop()
    folder = cluster[1].partition_dir(topic.name)
    if change == "removed":
        shutil.rmtree(folder)
    elif change == "shortened":
        (folder / "klamm.checkpoint").unlink()
        (folder / f"{0:020}.log").write_bytes(b"")
    cluster.start(cluster[1])
    assert folders_like(cluster[1], "klamm.clean-shutdown") == []
    assert cluster.partition(topic).leader_id == (1 if change == "none" else -1)
    cluster.start()
    assert cluster.consume_all(topic) == values


@pytest.mark.klamm_only("Kafka elects the last known leader whatever it has")
def test_a_last_leader_that_lacks_its_replica_gives_way_to_the_longest_log(cluster):
    topic = cluster.create_topic(assignment=[[1, 2]])
    values = cluster.produce(topic, 10)
    cluster[2].kill()
    cluster.wait_for_isr(topic, [1])
    cluster[1].kill()
    shutil.rmtree(cluster[1].partition_dir(topic.name))
    cluster.start(cluster[1])
    cluster.start()
    cluster.wait_for_isr(topic, [1, 2])
    assert cluster.consume_all(topic) == values


# Full disks


@pytest.mark.klamm_only("Kafka takes the whole folder offline")
@pytest.mark.parametrize("full", [1, 2], ids=["leader", "follower"])
def test_writes_go_on_without_a_replica_that_has_no_room(new_cluster, full):
    settings = {"replica.lag.time.max.ms": 600_000}
    cluster = new_cluster(brokers=3, controllers=1, settings=settings).start()
    topic = cluster.create_topic({"min.insync.replicas": 2}, assignment=[[1, 2, 3]])
    values = cluster.produce(topic, 5000)
    pid = cluster[full].pid
    unlimited = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    size = len(log_bytes(cluster[full], topic))
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, unlimited[1]))
    values += cluster.produce(topic, 10)
    assert cluster.isr_of(topic, via=cluster.leader_of(topic)) == {1, 2, 3} - {full}

    resource.prlimit(pid, resource.RLIMIT_FSIZE, unlimited)
    cluster.wait_for_isr(topic, [1, 2, 3])
    assert cluster.consume_all(topic) == values
