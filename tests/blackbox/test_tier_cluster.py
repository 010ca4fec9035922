"""Tiered topics through restarts, changes of leader, lost disks and reassignments."""

import json

import pytest

from harness import batches, tier
from harness.cli import Cli
from harness.client import BROKER, EARLIEST, EARLIEST_LOCAL, LATEST_TIERED, TIMEOUT_MS, succeeded
from harness.errors import Code
from harness.steering import PREFERRED, UNCLEAN, elect, reassign, wait_until_reassigned
from harness.tier import BATCH_BYTES, COPIED, TIERED, values
from harness.wait import wait_for_value

PRODUCER = {"producer_id": 7000, "producer_epoch": 0}


@pytest.fixture(scope="module")
def shared_layout(program, tmp_path_factory):
    """Node 1 is the controller, and stays up."""
    settings = tier.folder_settings(program, tmp_path_factory.mktemp("tier"), replicas=3)
    quiet = {"auto.leader.rebalance.enable": "false"}
    return {"combined": 1, "brokers": 2, "settings": settings | quiet}


@pytest.fixture
def cluster(shared_cluster):
    """Its metadata topic has been made, which takes all three brokers."""
    topic = shared_cluster.create_topic(TIERED, assignment=[[1]])
    tier.fill_tier(shared_cluster[1].client(), topic, 15)
    return shared_cluster


def move(cluster, topic, *replicas):
    """Returns a client of the first, which then leads."""
    assert reassign(cluster, topic, replicas) == Code.NONE
    wait_until_reassigned(cluster, topic)
    cluster.wait_for_isr(topic, replicas)
    assert elect(cluster, topic, PREFERRED) in (Code.NONE, Code.ELECTION_NOT_NEEDED)
    cluster.wait_for_leader(topic, cluster[replicas[0]])
    return cluster.leader_of(topic).client()


def wait_for_local(node, topic, starts):
    wait_for_value(lambda: tier.local_starts(node, topic), starts)


def replace_disk(cluster, node):
    node.kill()
    node.wipe()
    if node.is_klamm:  # It may have had partitions with no other replica.
        node.log_dirs[0].mkdir()
        (node.log_dirs[0] / "klamm.accept-loss").touch()
    cluster.start()


def delete(cluster, topic):
    reply = cluster.call("DeleteTopics", topics=[{"name": topic.name}], timeout_ms=TIMEOUT_MS)
    succeeded(reply.responses[0])
    cluster.settle()


@pytest.mark.parametrize("how", [pytest.param("stop", marks=pytest.mark.full), "kill"])
def test_a_restart_keeps_the_tier_and_copies_nothing_twice(cluster, how):
    topic = cluster.create_topic(TIERED, assignment=[[2]])
    tier.fill_tier(cluster[2].client(), topic, 35)
    cluster[2].restart(how)
    client = cluster.leader_of(topic).client()
    assert client.start_offset(topic) == 0
    assert tier.read(client, topic) == values(0, 35)
    tier.fill_tier(client, topic, 55)
    assert tier.stored_starts(cluster[2], topic) == [0, 10, 20, 30, 40]

    epochs = {
        at: batch.leader_epoch
        for batch in tier.read_batches(client, topic)
        for at in range(batch.base_offset, batch.last_offset + 1)
    }
    assert epochs[0] < epochs[50]
    for query, offset in ((EARLIEST, 0), (EARLIEST_LOCAL, 50), (LATEST_TIERED, 49), (0, 0)):
        result = client.list_offsets(topic, query)
        assert (result.offset, result.leader_epoch) == (offset, epochs[offset])


@pytest.mark.full
def test_a_start_inside_the_tier_outlasts_a_restart_and_a_change_of_leader(cluster):
    topic = cluster.create_topic(TIERED, assignment=[[2, 3]])
    tier.fill_tier(cluster[2].client(), topic, 35)
    succeeded(cluster[2].client().delete_records(topic, 13))
    cluster[2].restart()
    for replicas in ((3, 2), (2, 3), (1,)):
        client = move(cluster, topic, *replicas)
        assert tier.read(client, topic, 13) == values(13, 35)
        assert client.start_offset(topic) == 13


def test_a_follower_sheds_what_is_tiered_and_carries_on_when_the_leader_dies(cluster):
    topic = cluster.create_topic(TIERED, assignment=[[2, 3]])
    tier.fill_tier(cluster[2].client(), topic, 35)
    wait_for_local(cluster[3], topic, [30])
    cluster[2].kill()
    client = cluster.leader_of(topic).client()
    assert tier.read(client, topic) == values(0, 35)
    tier.fill_tier(client, topic, 55)
    assert tier.read(client, topic) == values(0, 55)
    assert tier.stored_starts(cluster[3], topic) == [0, 10, 20, 30, 40]


@pytest.mark.full
def test_a_follower_that_fell_behind_the_local_log_skips_ahead(cluster):
    topic = cluster.create_topic(TIERED, assignment=[[2, 3]])
    tier.fill(cluster[2].client(), topic, 5)
    cluster[3].stop()
    tier.fill_tier(cluster[2].client(), topic, 45)
    cluster.start()
    assert tier.read(move(cluster, topic, 3, 2), topic) == values(0, 45)
    assert tier.local_starts(cluster[3], topic) == [40]


@pytest.mark.parametrize("why", ["reassignment", pytest.param("lost disk", marks=pytest.mark.full)])
def test_a_new_replica_starts_from_the_tier_with_its_epochs(cluster, why):
    topic = cluster.create_topic(TIERED, assignment=[[1, 2]])
    tier.fill(cluster[1].client(), topic, 15)
    client = move(cluster, topic, 2, 1)
    tier.fill_tier(client, topic, 45)
    epochs = sorted({batch.leader_epoch for batch in tier.read_batches(client, topic)})
    if why == "lost disk":
        replace_disk(cluster, cluster[2])
    newcomer = 2 if why == "lost disk" else 3
    client = move(cluster, topic, newcomer, 1)

    assert tier.local_starts(cluster[newcomer], topic) == [40]
    assert client.start_offset(topic) == 0
    assert tier.read(client, topic) == values(0, 45)
    assert [client.offset_for_leader_epoch(topic, each).end_offset for each in epochs] == [15, 45]
    tier.fill_tier(client, topic, 65)
    assert tier.read(client, topic) == values(0, 65)


@pytest.mark.klamm_only("a new replica of Kafka 4.4.0 takes the repeated batch as a new one")
def test_a_new_replica_knows_a_producer_whose_records_are_all_tiered(cluster):
    topic = cluster.create_topic(TIERED, assignment=[[2]])
    early = batches.build(values(0, 5), base_sequence=0, **PRODUCER)
    succeeded(cluster[2].client().produce(topic, early))
    tier.fill_tier(cluster[2].client(), topic, 35)
    client = move(cluster, topic, 3, 2)
    assert succeeded(client.produce(topic, early)).base_offset == 0
    gap = batches.build([b"x"], base_sequence=9, **PRODUCER)
    assert client.produce(topic, gap).error_code == Code.OUT_OF_ORDER_SEQUENCE_NUMBER


@pytest.mark.full
def test_a_replica_that_is_moved_away_takes_nothing_from_the_tier(cluster):
    topic = cluster.create_topic(TIERED, assignment=[[2]])
    tier.fill_tier(cluster[2].client(), topic, 35)
    client = move(cluster, topic, 3)
    tier.fill_tier(client, topic, 55)
    assert tier.read(client, topic) == values(0, 55)


@pytest.mark.full
@pytest.mark.parametrize(("setting", "start"), [("false", 10), ("true", 30)])
def test_a_new_replica_may_skip_all_that_is_tiered(cluster, setting, start):
    cluster.set_configs(BROKER, "3", {"follower.fetch.last.tiered.offset.enable": setting})
    topic = cluster.create_topic(
        COPIED | {"local.retention.bytes": 5 * BATCH_BYTES}, assignment=[[2]]
    )
    tier.fill(cluster[2].client(), topic, 35)
    tier.wait_until_moved(cluster[2].client(), topic, 10)
    tier.wait_until_copied(cluster[2].client(), topic, 30)
    client = move(cluster, topic, 3, 2)
    cluster.set_configs(BROKER, "3", {"follower.fetch.last.tiered.offset.enable": None})
    assert tier.local_starts(cluster[3], topic)[0] == start
    assert tier.read(client, topic) == values(0, 35)


@pytest.mark.full
def test_after_an_unclean_election_only_the_winners_history_is_served(cluster):
    topic = cluster.create_topic(TIERED, assignment=[[2, 3]])
    tier.fill_tier(cluster[2].client(), topic, 15)
    cluster[3].stop()
    tier.fill_tier(cluster[2].client(), topic, 45, tag=b"lost")
    cluster[2].stop()
    cluster.start(cluster[3])
    assert elect(cluster, topic, UNCLEAN) == Code.NONE
    client = cluster.leader_of(topic).client()
    assert client.end_offset(topic) == 15
    tier.fill_tier(client, topic, 55, tag=b"won")
    history = values(0, 15) + values(15, 55, b"won")
    assert tier.read(client, topic) == history
    cluster.start()
    assert tier.read(move(cluster, topic, 2, 3), topic) == history
    delete(cluster, topic)
    wait_for_value(lambda: tier.objects(cluster[1], topic), [])


@pytest.mark.full
@pytest.mark.klamm_only("Kafka starts again from offset 0")
def test_a_sole_replica_that_lost_its_disk_goes_on_from_the_end_of_the_tier(cluster):
    topic = cluster.create_topic(TIERED, assignment=[[2]])
    tier.fill_tier(cluster[2].client(), topic, 35)
    replace_disk(cluster, cluster[2])
    elect(cluster, topic, UNCLEAN)
    client = cluster.leader_of(topic).client()
    assert (client.start_offset(topic), client.end_offset(topic)) == (0, 30)
    tier.fill_tier(client, topic, 55, tag=b"new")
    assert tier.read(client, topic) == values(0, 30) + values(30, 55, b"new")


@pytest.mark.full
@pytest.mark.parametrize(
    "replicas",
    [[2, 3], pytest.param([3], marks=pytest.mark.klamm_only("in Kafka only a leader deletes"))],
    ids=["follower", "sole replica"],
)
def test_a_topic_deleted_and_made_again_while_a_broker_is_down(cluster, replicas):
    topic = cluster.create_topic(TIERED, assignment=[replicas])
    tier.fill_tier(cluster.leader_of(topic).client(), topic, 35)
    cluster[3].stop()
    delete(cluster, topic)
    namesake = cluster.create_topic(TIERED, assignment=[[2, 3]], name=topic.name)
    tier.fill_tier(cluster[2].client(), namesake, 25, tag=b"new")
    cluster.start()
    wait_for_value(lambda: tier.objects(cluster[1], topic), [])
    assert tier.read(move(cluster, namesake, 3, 2), namesake) == values(0, 25, b"new")


@pytest.mark.full
def test_nothing_is_lost_while_leaders_are_killed_under_load(cluster):
    config = TIERED | {"internal.segment.bytes": 20_000, "min.insync.replicas": 2}
    topic = cluster.create_topic(config, assignment=[[2, 3, 1], [3, 2, 1]])
    with cluster.load(topic) as load:
        for victim in (2, 3, 2):
            before = len(tier.stored_starts(cluster[1], topic))
            cluster.wait_until(
                lambda n=before: len(tier.stored_starts(cluster[1], topic)) > n, "a copy"
            )
            cluster[victim].kill()
            load.wait_for_progress()
            cluster.heal()
    for partition, acknowledged in enumerate(load.acknowledged):
        client = cluster.leader_of(topic, partition).client()
        assert client.list_offsets(topic, EARLIEST_LOCAL, partition).offset > 0
        assert tier.read(client, topic, 0, partition) == acknowledged


@pytest.mark.full
def test_status_shows_the_rest_when_a_partition_has_no_leader(cluster, pytestconfig):
    topic = cluster.create_topic(TIERED, assignment=[[3], [2]])
    tier.fill_tier(cluster[2].client(), topic, 15, 1)
    cluster[3].stop()
    cluster.wait_for_leader(topic, None)
    cli = Cli(pytestconfig.getoption("klamm").resolve(), cluster[1].address)
    done = cli.run("tier", "status", topic.name, "--json", status=1)
    assert [(row["tiered"], row["error"]) for row in json.loads(done.stdout)] == [
        (None, "the partition has no leader"),
        ({"first": 0, "last": 9}, None),
    ]
    assert b"1 of 2 partitions gave no answer" in done.stderr
