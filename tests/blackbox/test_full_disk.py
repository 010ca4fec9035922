"""A disk that is really full, with the metadata journal on it too."""

import itertools

import pytest

from harness.batches import Record, build
from harness.client import TOPIC, Topic
from harness.errors import Code
from harness.groups import Group
from harness.node import QUICK_SETTINGS
from harness.small_disk import SmallDisk
from harness.transactions import Producer, committed_values
from harness.wait import wait_for_value, wait_until

pytestmark = pytest.mark.klamm_only("Kafka stops when its only disk is full")

MIB = 2**20
# Far more than the room in a file's last block.
LARGE = b"x" * 300_000
SMALL_SEGMENTS = {"segment.bytes": MIB}


@pytest.fixture
def disk(tmp_path):
    with SmallDisk(tmp_path / "disk", 16 * MIB) as small:
        yield small


@pytest.fixture
def node(disk, new_node):
    settings = {"log.dirs": str(disk.path / "data"), "transaction.state.log.num.partitions": 1}
    return new_node(QUICK_SETTINGS | settings).start()


def is_taken(client, topic, value=LARGE):
    code = client.produce(topic, build([value])).error_code
    assert code in (Code.NONE, Code.KAFKA_STORAGE_ERROR)
    return code == Code.NONE


def write_until_full(client, topic):
    values = (b"%d%s" % (number, LARGE) for number in range(100))
    return list(itertools.takewhile(lambda value: is_taken(client, topic, value), values))


def use_up_last_block(attempt):
    """Repeats a small write until it is refused, and returns how often it was not."""
    return next(count for count in range(10_000) if not attempt(count))


@pytest.mark.parametrize("how", ["kill", pytest.param("stop", marks=pytest.mark.full)])
def test_writes_are_refused_and_reads_served_through_a_restart_until_there_is_room(disk, node, how):
    (disk.path / "spare").write_bytes(bytes(4 * MIB))
    client = node.client()
    topic = client.create_topic(SMALL_SEGMENTS)
    values = write_until_full(client, topic)
    disk.fill()
    assert len(node.segments(topic.name)) > 5
    assert not is_taken(client, topic)
    assert client.read_values(topic) == values
    assert "No space left on device" in node.log()

    if how == "kill":
        node.kill()
    else:  # Whether its last checkpoint still fits depends on what stopping frees.
        node.begin_stop()
        assert (node.wait_for_exit() == 1) == ("the shutdown was not clean" in node.log())
    disk.fill()
    client = node.start().client()
    client.wait_until_served(topic)
    assert client.read_values(topic) == values
    assert not is_taken(client, topic)

    (disk.path / "spare").unlink()
    assert client.append(topic, [LARGE] * 3) == len(values)
    node.restart()
    assert node.client().read_values(topic) == values + [LARGE] * 3


@pytest.mark.full
@pytest.mark.parametrize("segment_bytes", [MIB, 1024 * MIB], ids=["many segments", "one"])
@pytest.mark.parametrize("way", ["retention", "delete records", "delete topic"])
def test_room_is_made_from_within(disk, new_node, way, segment_bytes):
    settings = QUICK_SETTINGS if way == "retention" else {}
    node = new_node(settings | {"log.dirs": str(disk.path / "data")}).start()
    client = node.client()
    hog, other = client.create_topic({"segment.bytes": segment_bytes}), client.create_topic()
    end = len(write_until_full(client, hog))
    disk.fill()
    assert not is_taken(client, other)

    if way == "retention":
        client.alter_configs_or_fail(TOPIC, hog.name, {"retention.bytes": 0})
    elif way == "delete records":
        assert client.delete_records(hog, end).error_code == Code.NONE
    else:
        client.delete_topic(hog)
    wait_until(lambda: is_taken(client, other), "room")
    node.restart("kill")
    client = node.client()
    assert client.read_values(other) == [LARGE]
    if way != "delete topic":
        assert (client.start_offset(hog), client.append(hog, [LARGE])) == (end, end)


def test_a_commit_is_refused_and_the_last_one_stands(disk, node):
    topic, group = node.client().create_topic(), Group(node)
    assert group.commit(topic, 0) == Code.NONE
    disk.fill()
    last = use_up_last_block(lambda count: group.commit(topic, count + 1) == Code.NONE)
    retriable = (Code.NOT_COORDINATOR, Code.COORDINATOR_LOAD_IN_PROGRESS)
    assert group.commit(topic, last + 2) in retriable
    group.reconnect()
    assert group.offsets() == {(topic.name, 0): last}

    disk.make_room()
    wait_for_value(lambda: group.commit(topic, 10**6), Code.NONE)
    node.restart("kill")
    assert Group(node, group.name).offsets() == {(topic.name, 0): 10**6}


def test_a_transaction_whose_marker_does_not_fit_ends_once_it_does(disk, node):
    client = node.client()
    topic = client.create_topic()
    producer = Producer(node).init()
    producer.send(topic, [b"kept"])
    disk.fill()
    count = use_up_last_block(lambda _: is_taken(client, topic, b""))
    producer.commit(waits=False)
    assert (producer.state(), committed_values(node, topic)) == ("PrepareCommit", [])

    disk.make_room()
    producer.wait_for_markers()
    assert committed_values(node, topic) == [b"kept"] + [b""] * count


@pytest.mark.full
def test_a_transaction_whose_end_cannot_be_recorded_stays_open(disk, node):
    topic = node.client().create_topic()
    producer = Producer(node).init()
    producer.send(topic, [b"kept"])
    disk.fill()
    use_up_last_block(lambda _: Producer(node).init_producer_id().error_code == Code.NONE)
    assert producer.end_txn(True).error_code != Code.NONE
    assert (producer.state(), committed_values(node, topic)) == ("Ongoing", [])

    disk.make_room()
    producer.commit()
    assert committed_values(node, topic) == [b"kept"]


@pytest.mark.full
def test_topics_that_are_created_meanwhile_come_up_once_there_is_room(disk, node):
    client = node.client()
    disk.fill()
    spec = {"name": "late", "num_partitions": 2, "replication_factor": 1}
    (created,) = client.call("CreateTopics", topics=[spec]).topics
    client.call("FindCoordinator", coordinator_keys=["first"])
    wait_until(lambda: "__consumer_offsets-3 is offline" in node.log(), "the offsets topic")
    wait_for_value(lambda: client.metadata("late").partitions[0].leader_id, -1)

    disk.make_room()
    topic = Topic("late", created.topic_id)
    client.wait_until_served(topic, 2)
    assert client.append(topic, [LARGE], 1) == 0
    assert Group(node).commit(topic, 1) == Code.NONE


@pytest.mark.full
def test_a_log_whose_repair_needs_room_is_served_once_there_is_some(disk, node):
    client = node.client()
    topic = client.create_topic()
    client.append(topic, [b"sound"])
    client.append(topic, [LARGE])
    node.kill()
    with node.segments(topic.name)[0].open("r+b") as segment:
        segment.seek(-100, 2)
        segment.write(b"rot")
    disk.fill()
    client = node.start().client()
    wait_for_value(lambda: client.metadata(topic.name).partitions[0].leader_id, -1)

    disk.make_room()
    client.wait_until_served(topic)
    assert client.read_values(topic) == [b"sound"]
    assert len(list(node.partition_dir(topic.name).glob("*.cut"))) == 1


@pytest.mark.full
def test_compaction_that_has_no_room_loses_nothing_and_goes_on_later(disk, node):
    client = node.client()
    topic = client.create_topic(SMALL_SEGMENTS)
    for number in range(10):
        client.append(topic, [Record(LARGE, key=b"%d" % (number % 8))])
    disk.fill()
    client.alter_configs_or_fail(TOPIC, topic.name, {"cleanup.policy": "compact"})
    wait_until(lambda: "cannot compact" in node.log(), "compaction to fail")
    assert len(client.read_values(topic)) == 10

    disk.make_room()
    wait_for_value(lambda: len(client.read_values(topic)), 9)


@pytest.mark.full
def test_the_journal_keeps_its_reserve_through_a_snapshot(disk, node):
    client = node.client()
    topic = client.create_topic()
    journal = disk.path / "data/__klamm_metadata/journal"
    first = journal.stat().st_ino
    throttled = ",".join(f"{number}:1" for number in range(4000))
    for number in itertools.takewhile(lambda _: journal.stat().st_ino == first, range(1000)):
        config = {"leader.replication.throttled.replicas": f"{throttled},0:{number}"}
        client.alter_configs_or_fail(TOPIC, topic.name, config)
    wait_until(lambda: journal.stat().st_blocks * 512 > 4 * MIB, "the reserve")
    disk.fill()
    client.alter_configs_or_fail(
        TOPIC, topic.name, {"leader.replication.throttled.replicas": throttled}
    )
    client.delete_topic(topic)


@pytest.fixture
def cluster(disk, new_cluster):
    """Broker 2 has the small disk."""
    settings = {"replica.lag.time.max.ms": 600_000, "replica.fetch.backoff.ms": 50}
    cluster = new_cluster(brokers=2, controllers=1, settings=settings)
    cluster[2].settings["log.dirs"] = str(disk.path / "data")
    return cluster.start()


def overfill_follower(cluster, disk):
    topic = cluster.create_topic(SMALL_SEGMENTS, assignment=[[1, 2]])
    client = cluster[1].client()
    for _ in range(10):
        client.append(topic, [LARGE])
    disk.fill()
    for _ in range(10):
        client.append(topic, [LARGE])
    assert cluster.isr_of(topic, via=cluster[1]) == {1}
    return topic


def log_bytes(node, topic):
    return b"".join(path.read_bytes() for path in node.segments(topic.name))


@pytest.mark.full
def test_a_follower_leaves_the_in_sync_set_and_catches_up_once_there_is_room(disk, cluster):
    topic = overfill_follower(cluster, disk)
    disk.make_room()
    cluster.wait_for_isr(topic, [1, 2])
    assert log_bytes(cluster[2], topic) == log_bytes(cluster[1], topic)


@pytest.mark.full
def test_a_follower_makes_room_of_what_its_leader_has_deleted(disk, cluster):
    topic = overfill_follower(cluster, disk)
    cluster[2].pause()
    client = cluster[1].client()
    wanted = [{"name": topic.name, "partitions": [{"partition_index": 0, "offset": 18}]}]
    client.call("DeleteRecords", topics=wanted, timeout_ms=0)
    disk.fill()
    cluster[2].resume()
    cluster.wait_for_isr(topic, [1, 2])
    assert log_bytes(cluster[1], topic).endswith(log_bytes(cluster[2], topic))
    assert len(log_bytes(cluster[2], topic)) > 2 * len(LARGE)
