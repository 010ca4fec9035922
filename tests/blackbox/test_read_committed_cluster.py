"""read_committed from followers, across changes of leader, and from the tier."""

import json

import pytest

from harness import tier
from harness.client import LATEST_TIERED, succeeded
from harness.errors import Code
from harness.steering import PREFERRED, elect, reassign, wait_until_reassigned
from harness.transactions import STATE_TOPIC, Producer, fetch_committed, visible_records
from harness.wait import wait_for_value, wait_until

PADDING = b"." * 1500  # A batch shares its segment with markers alone.


@pytest.fixture(scope="module")
def shared_layout(program, tmp_path_factory):
    """Node 1 is the controller and every transaction's coordinator, and stays up."""
    settings = tier.folder_settings(program, tmp_path_factory.mktemp("tier"), replicas=3)
    settings |= {
        "auto.leader.rebalance.enable": "false",
        "broker.session.timeout.ms": 60_000,
        "replica.lag.time.max.ms": 60_000,
        "transaction.state.log.min.isr": 1,
    }
    return {"combined": 1, "brokers": 2, "settings": settings}


@pytest.fixture
def cluster(shared_cluster):
    if shared_cluster[1].client().metadata(STATE_TOPIC).error_code != Code.NONE:
        config = {"cleanup.policy": "compact", "min.insync.replicas": 1}
        shared_cluster.create_topic(config, name=STATE_TOPIC, assignment=[[1]] * 4)
        topic = shared_cluster.create_topic(tier.TIERED, assignment=[[1]])
        tier.fill_tier(shared_cluster[1].client(), topic, 15)  # Its metadata takes all brokers.
    return shared_cluster


def lead(cluster, topic, *replicas):
    assert reassign(cluster, topic, replicas) == Code.NONE
    wait_until_reassigned(cluster, topic)
    cluster.wait_for_isr(topic, replicas)
    assert elect(cluster, topic, PREFERRED) in (Code.NONE, Code.ELECTION_NOT_NEEDED)
    cluster.wait_for_leader(topic, cluster[replicas[0]])


def watermarks(client, topic):
    """The last stable offset and the high watermark."""
    result = fetch_committed(client, topic, partition_max_bytes=1)
    return result.last_stable_offset, result.high_watermark


def names(node, topic, end, offset=0):
    """What a consumer gets below `end`. A reply from the tier may be empty, or a passing error."""
    client, found = node.client(), []
    while offset < end:

        def fetch_some(offset=offset):
            result = fetch_committed(client, topic, offset, partition_max_bytes=1)
            return result if result.batches else None

        result = wait_until(fetch_some, f"offset {offset}")
        found += [record.value.rstrip(b".").decode() for record in visible_records(result)]
        offset = result.batches[-1].last_offset + 1
    return " ".join(found)


def test_a_follower_and_the_next_leader_hide_what_the_leader_hides(cluster):
    topic = cluster.create_topic(assignment=[[2, 3]])
    producer = Producer(cluster).init()
    producer.send(topic, [b"aborted"])
    producer.abort()
    producer.send(topic, [b"kept"])
    producer.commit()
    producer.send(topic, [b"open"])
    follower = cluster[3].client()
    wait_for_value(lambda: watermarks(follower, topic), (4, 5))
    assert names(cluster[3], topic, 4) == "kept"
    assert fetch_committed(follower, topic, 4).batches == []

    lead(cluster, topic, 3, 2)
    wait_for_value(lambda: watermarks(follower, topic), (4, 5))
    producer.abort()
    producer.send(topic, [b"last"])
    producer.commit()
    assert [names(cluster[node], topic, 8) for node in (2, 3)] == ["kept last"] * 2


def test_a_transaction_is_not_stable_until_its_marker_is_replicated(cluster):
    topic = cluster.create_topic(assignment=[[1, 2, 3]])
    producer = Producer(cluster).init()
    producer.send(topic, [b"kept"])
    cluster[3].pause()
    producer.commit(waits=False)
    for node in (1, 2):
        client = cluster[node].client()
        wait_until(lambda c=client: c.fetch(topic, 2).error_code == Code.NONE, "the marker")
        wait_for_value(lambda c=client: watermarks(c, topic), (0, 1))
        assert fetch_committed(client, topic).batches == []
    cluster[3].resume()
    assert [names(cluster[node], topic, 2) for node in (1, 2, 3)] == ["kept"] * 3


@pytest.mark.full
@pytest.mark.klamm_only("a Kafka broker cannot come back until its long session has ended")
def test_a_follower_that_restarts_still_waits_for_the_marker_to_be_replicated(cluster):
    topic = cluster.create_topic(assignment=[[1, 2, 3]])
    producer = Producer(cluster).init()
    producer.send(topic, [b"aborted"])
    client = cluster[2].client()
    wait_for_value(lambda: watermarks(client, topic), (0, 1))
    cluster[3].pause()
    producer.abort(waits=False)
    wait_until(lambda: client.fetch(topic, 2).error_code == Code.NONE, "the marker")
    cluster[2].restart()
    client = cluster[2].client()
    wait_for_value(lambda: watermarks(client, topic), (0, 1))
    cluster[3].resume()
    assert names(cluster[2], topic, 2) == ""


def straddle(cluster, topic):
    """Leaves only offsets from 6 on with the leader.

    offset    0  1  2      3  4       5  6  7      8
    producer  1  2  2      2  2       3  1  1      3
              a  b  ABORT  c  COMMIT  d  e  ABORT  COMMIT
    """
    first, second, third = (Producer(cluster, protocol).init() for protocol in (1, 2, 2))
    first.send(topic, [b"a" + PADDING])
    second.send(topic, [b"b" + PADDING])
    second.abort()
    second.send(topic, [b"c" + PADDING])
    second.commit()
    third.send(topic, [b"d" + PADDING])
    first.send(topic, [b"e" + PADDING])
    client = cluster.leader_of(topic).client()
    assert client.list_offsets(topic, LATEST_TIERED).offset == -1
    first.abort()
    third.commit()
    tier.wait_until_moved(client, topic, 6)
    return first


def test_the_tier_hides_a_transaction_wherever_its_marker_is(cluster):
    topic = cluster.create_topic(tier.TIERED, assignment=[[1]])
    first = straddle(cluster, topic)
    assert [names(cluster[1], topic, 9, offset) for offset in (0, 1, 5)] == ["c d", "c d", "d"]
    first.send(topic, [b"f" + PADDING])
    first.commit()
    client = cluster[1].client()
    tier.wait_until_moved(client, topic, 9)
    assert names(cluster[1], topic, 11) == "c d f"

    succeeded(client.delete_records(topic, 9))
    wait_for_value(lambda: tier.objects(cluster[1], topic), [])


@pytest.mark.klamm_only("on such a replica Kafka 4.4 shows the aborted record at offset 0")
def test_a_replica_that_starts_from_the_tier_inside_a_transaction_learns_how_it_ends(cluster):
    topic = cluster.create_topic(tier.TIERED, assignment=[[1]])
    straddle(cluster, topic)
    lead(cluster, topic, 3, 1)
    assert tier.local_starts(cluster[3], topic) == [6]
    client = cluster[3].client()
    wait_for_value(lambda: watermarks(client, topic), (9, 9))
    assert names(cluster[3], topic, 9) == "c d"


@pytest.mark.full
@pytest.mark.klamm_only("the objects are Klamm's own")
def test_a_damaged_list_in_the_tier_fails_the_read_and_shows_nothing(cluster):
    topic = cluster.create_topic(tier.TIERED, assignment=[[1]])
    straddle(cluster, topic)
    plain = cluster.create_topic(tier.TIERED, assignment=[[1]])
    tier.fill_tier(cluster[1].client(), plain, 15)
    for each, version in ((topic, 2), (plain, 1)):
        manifests = [p for p in tier.objects(cluster[1], each) if p.suffix == ".manifest"]
        assert {json.loads(path.read_text())["version"] for path in manifests} == {version}
    path = next(path for path in tier.objects(cluster[1], topic) if path.suffix == ".aborts")
    whole = path.read_bytes()
    path.write_bytes(bytes(len(whole)))
    client = cluster[1].client()
    wait_for_value(lambda: fetch_committed(client, topic).error_code, Code.KAFKA_STORAGE_ERROR)
    assert f"{path.name} is damaged" in cluster[1].log()
    path.write_bytes(whole)
    assert names(cluster[1], topic, 9) == "c d"
