"""Tiered storage when two things go wrong, or change, at once."""

import contextlib
import threading

import pytest

from harness import tier
from harness.client import TIMEOUT_MS, TOPIC, succeeded
from harness.errors import Code
from harness.metrics import metric
from harness.steering import UNCLEAN, elect
from harness.tier import COPIED, TIERED, values
from harness.wait import wait_for_value, wait_until

pytestmark = [pytest.mark.full, pytest.mark.klamm_only("they rest on Klamm's own store")]

OFF = {"remote.storage.enable": "false", "remote.log.delete.on.disable": "true"}
ON = {"remote.storage.enable": "true"}


@pytest.fixture
def broker(new_node, program):
    node = new_node({"http.listener": "127.0.0.1:0"})
    node.settings |= tier.folder_settings(program, node.folder / "tier")
    node.settings["log.dirs"] = f"{node.folder}/first,{node.folder}/second"
    return node.start()


def test_a_move_to_another_data_folder_keeps_the_tier(broker, client):
    topic = client.create_topic(TIERED)
    tier.fill_tier(client, topic, 35)
    succeeded(client.delete_records(topic, 13))
    (target,) = set(broker.log_dirs) - {broker.partition_dir(topic.name).parent}
    dirs = [{"path": str(target), "topics": [{"name": topic.name, "partitions": [0]}]}]
    succeeded(client.call("AlterReplicaLogDirs", dirs=dirs).results[0].partitions[0])
    wait_until((target / f"{topic.name}-0").exists, "the move")
    broker.restart("kill")
    client = broker.client()
    assert client.start_offset(topic) == 13
    assert tier.read(client, topic, 13) == values(13, 35)


def test_a_manifest_that_outlived_its_batches_is_deleted_and_never_counts(broker, client):
    """A deposed leader may write one just after its successor has deleted the unfinished copy."""
    topic = client.create_topic(COPIED)
    tier.fill(client, topic, 35)
    tier.wait_until_copied(client, topic, 30)
    late = {p: p.read_bytes() for p in tier.objects(broker, topic) if p.suffix == ".manifest"}
    client.set_configs(TOPIC, topic.name, OFF)
    wait_for_value(lambda: metric(broker, "klamm_tier_segments"), 0)
    client.set_configs(TOPIC, topic.name, TIERED)
    tier.wait_until_moved(client, topic, 30)
    sound = tier.objects(broker, topic)
    broker.stop()
    for path, text in late.items():
        path.write_bytes(text)
    broker.start()
    wait_for_value(lambda: tier.objects(broker, topic), sound)
    assert metric(broker, "klamm_tier_segments") == 3
    assert tier.read(broker.client(), topic) == values(0, 35)


def test_metrics_may_be_read_while_a_broker_stops(broker):
    def scrape():
        while not has_stopped.is_set():
            with contextlib.suppress(Exception):
                metric(broker, "klamm_tier_segments")

    for _ in range(5):
        has_stopped = threading.Event()
        threads = [threading.Thread(target=scrape) for _ in range(4)]
        for thread in threads:
            thread.start()
        try:
            wait_for_value(lambda: metric(broker, "klamm_tier_metadata_ready"), 1)
            broker.stop()
        finally:
            has_stopped.set()
            for thread in threads:
                thread.join()
        broker.start()


def test_a_deletion_that_waited_for_a_thread_is_dropped_once_tiering_is_on_again(
    new_node, bucket, s3_proxy
):
    own = {"remote.log.manager.expiration.thread.pool.size": 1}
    client = (
        new_node(tier.quick_settings() | bucket.settings(s3_proxy.address) | own).start().client()
    )
    blocker, topic = client.create_topic(TIERED), client.create_topic(COPIED)
    tier.fill_tier(client, blocker, 15)
    tier.fill(client, topic, 35)
    tier.wait_until_copied(client, topic, 30)

    # A first sweep would wait for the same thread, and hold up its partition's copies.
    last = client.create_topic(TIERED)
    wait_until(
        lambda: any(
            tier.id_text(last) in each.query.get("prefix", "") for each in s3_proxy.requests
        ),
        "the sweep",
    )

    def keys_of(owner):
        return {key for key in bucket.keys() if tier.id_text(owner) in key}  # noqa: SIM118

    before = keys_of(topic)
    s3_proxy.hang(lambda request: request.method == "DELETE")
    succeeded(client.delete_records(blocker, 10))
    wait_until(lambda: s3_proxy.struck, "the deletion to hang")
    client.set_configs(TOPIC, topic.name, OFF)
    tier.fill_tier(client, last, 35)  # Which gives the tier time to plan.
    client.set_configs(TOPIC, topic.name, ON)
    succeeded(client.delete_records(last, 30))
    s3_proxy.heal()
    wait_for_value(lambda: keys_of(last), set())
    assert keys_of(topic) == before


def test_a_sole_replica_that_is_lost_with_the_metadata_goes_on_from_the_store(
    new_cluster, program, tmp_path
):
    settings = tier.folder_settings(program, tmp_path / "tier")
    cluster = new_cluster(combined=1, brokers=1, settings=settings).start()
    topic = cluster.create_topic(TIERED, assignment=[[2]])
    tier.fill_tier(cluster[2].client(), topic, 35)
    cluster[2].kill()
    cluster[2].wipe()
    cluster[2].log_dirs[0].mkdir()
    (cluster[2].log_dirs[0] / "klamm.accept-loss").touch()
    cluster.wait_for_brokers([1])
    lost = [{"name": tier.METADATA_TOPIC}]
    succeeded(cluster.call("DeleteTopics", topics=lost, timeout_ms=TIMEOUT_MS).responses[0])
    cluster.start()
    assert elect(cluster, topic, UNCLEAN) in (Code.NONE, Code.ELECTION_NOT_NEEDED)
    client = cluster.leader_of(topic).client()
    assert (client.start_offset(topic), client.end_offset(topic)) == (0, 30)
    assert tier.read(client, topic) == values(0, 30)


def test_the_backlog_is_reported_while_the_metadata_is_not_ready(new_node, program):
    node = new_node({"http.listener": "127.0.0.1:0"})
    node.settings |= tier.folder_settings(program, node.folder / "tier", replicas=3)
    client = node.start().client()
    tier.fill(client, client.create_topic(TIERED), 35)
    wait_for_value(lambda: metric(node, "klamm_tier_backlog_bytes"), 3 * tier.SEGMENT_BYTES)
    assert metric(node, "klamm_tier_metadata_ready") == 0


def test_copies_that_wait_for_a_hung_store_hold_no_files_open(new_node, bucket, s3_proxy):
    node = new_node(tier.quick_settings() | bucket.settings(s3_proxy.address))
    client = node.start(wrapper=["prlimit", "--nofile=400"]).client()
    s3_proxy.hang(lambda request: request.method == "PUT")
    topic = client.create_topic(TIERED, partitions=450)
    for partition in range(450):
        tier.fill(client, topic, 15, partition)
    assert s3_proxy.struck
    assert tier.read(node.client(), topic, 0, 449) == values(0, 15)
