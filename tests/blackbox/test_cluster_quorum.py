"""The voters' etcd: founding it, watching it, rejoining it, and using the operator's instead."""

import os
import random
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest

from harness.cluster import BOOTSTRAP_SERVERS, VOTERS
from harness.quorum import (
    REACHED,
    Etcd,
    cluster_ids,
    metadata_folder,
    start_in_quorum,
    wait_for_log,
)
from harness.refusal import refusal

pytestmark = pytest.mark.klamm_only("Kafka's quorum is its own Raft, on formatted disks")


@pytest.fixture
def etcd(tmp_path):
    with Etcd(tmp_path) as running:
        yield running


def etcd_of(cluster, node, *, other_than=None):
    found = cluster.wait_until(lambda: set(node.children()) - {other_than}, "its etcd to run")
    (pid,) = found
    return pid


def member_name(node):
    lines = (metadata_folder(node) / "quorum.properties").read_text().splitlines()
    return dict(line.split("=", 1) for line in lines)["name"]


def assert_is_needed_and_enough(cluster, voter):
    """With one other voter gone, a change can only be committed with this one's vote."""
    other = next(node for node in cluster.voters if node is not voter)
    cluster.kill(other)
    cluster.create_topic(assignment=[[cluster.serving_brokers[0].id]])
    start_in_quorum(cluster, other)


# Founding


@pytest.mark.parametrize("quorum_key", [VOTERS, BOOTSTRAP_SERVERS])
def test_voters_find_each_other_by_name_and_ipv6_and_on_any_peer_port(new_cluster, quorum_key):
    cluster = new_cluster(combined=3, quorum_key=quorum_key)
    cluster[1].controller_address = cluster[1].controller_address.replace("127.0.0.1", "localhost")
    cluster[2].controller_address = cluster[2].reserve_port("::1").address
    cluster[2].settings["metadata.etcd.peer.port"] = cluster[2].reserve_port("::1").number
    cluster[3].settings["metadata.etcd.peer.port"] = cluster[3].reserve_port().number
    cluster[2].settings["listeners"] = (
        f"PLAINTEXT://{cluster[2].address},CONTROLLER://{cluster[2].controller_address}"
    )
    cluster.set_voters(cluster.nodes)
    start_in_quorum(cluster)
    assert len(cluster_ids(cluster)) == 1
    socket.create_connection(cluster[1].etcd_peer_address.split(":")).close()


def test_a_voter_that_spells_its_own_host_another_way_can_restart(new_cluster):
    cluster = new_cluster(combined=3)
    node = cluster[2]
    node.settings[VOTERS] = node.settings[VOTERS].replace("127.0.0.1", "localhost")
    start_in_quorum(cluster)
    name = member_name(node)
    node.stop()
    start_in_quorum(cluster, node)
    assert member_name(node) == name


def test_nothing_is_founded_until_every_voter_has_answered(new_cluster):
    cluster = new_cluster(combined=3)
    cluster[1].launch()
    cluster[2].launch()
    wait_for_log(
        cluster, f"waiting for voter 3 at {cluster[3].controller_address}", *cluster.nodes[:2]
    )
    assert cluster[1].children() == cluster[2].children() == []
    cluster[3].start()
    cluster[1].wait_until_ready()
    assert cluster[1].ready["cluster_id"] == cluster[3].ready["cluster_id"]


def test_a_crash_at_each_step_of_founding_is_got_over(new_cluster):
    cluster = new_cluster(combined=3)
    record, log = (
        metadata_folder(cluster[1]) / name for name in ("quorum.properties", "etcd/data")
    )
    for has_got_there in (record.exists, lambda: "token" in record.read_text(), log.exists):
        for node in cluster.nodes:
            node.launch()
        cluster.wait_until(has_got_there, "the step")
        cluster.kill()
    start_in_quorum(cluster)
    assert len(cluster_ids(cluster)) == 1


@pytest.mark.full
@pytest.mark.parametrize("seed", range(10))
def test_crashes_at_any_moments_of_founding_are_got_over(new_cluster, seed):
    cluster, rng = new_cluster(combined=3), random.Random(seed)
    for _ in range(8):
        for node in cluster.nodes:
            if not node.is_running:
                node.launch()
        time.sleep(rng.uniform(0, 0.2))  # The moment of the crash, and no wait for anything.
        cluster.kill(*rng.sample(cluster.nodes, rng.randint(1, 3)))
    cluster.kill()
    start_in_quorum(cluster)
    assert len(cluster_ids(cluster)) == 1
    cluster.create_topic()


def test_a_missing_etcd_is_explained(new_cluster, tmp_path):
    node = new_cluster(combined=3)[1]
    (tmp_path / "setpriv").symlink_to(shutil.which("setpriv"))
    line = refusal(node, env={"PATH": str(tmp_path)})
    assert "no program 'etcd' on the PATH" in line
    assert "apt-get install etcd-server" in line


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"metadata.etcd.program": "/no/etcd"}, "no program '/no/etcd'"),
        ({"metadata.etcd.endpoints": "localhost:2379"}, "as in http://localhost:2379"),
        ({"metadata.etcd.endpoints": "http://me:secret@localhost:1"}, "cannot log in"),
        ({"metadata.etcd.endpoints": "http://localhost:1", "metadata.etcd.prefix": ""}, "prefix"),
    ],
)
def test_settings_that_cannot_work_are_refused(new_cluster, settings, expected):
    line = refusal(new_cluster(combined=3, settings=settings)[1])
    assert expected in line
    assert "secret" not in line


# Watching


def test_a_member_is_kept_apart_restarted_and_dies_with_its_node(new_cluster):
    cluster = new_cluster(combined=3)
    node = cluster[1]
    proxy = f"http://{node.reserve_port().address}"
    for each in cluster.nodes:
        each.launch(env={"ETCD_NAME": "other", "http_proxy": proxy, "HTTP_PROXY": proxy})
    for each in cluster.nodes:
        each.wait_until_ready()
    wait_for_log(cluster, REACHED, *cluster.nodes)
    first = etcd_of(cluster, node)
    environment = Path(f"/proc/{first}/environ").read_text().lower()
    assert "etcd_name" not in environment
    assert "proxy" not in environment
    assert (metadata_folder(node) / "etcd").stat().st_mode & 0o777 == 0o700

    os.kill(first, signal.SIGKILL)
    second = etcd_of(cluster, node, other_than=first)
    assert "etcd was killed by signal 9" in node.log()
    assert_is_needed_and_enough(cluster, node)
    assert node.children() == [second]
    node.kill()  # Which waits for its children's death.

    stopped = etcd_of(cluster, cluster[2])
    cluster[2].stop()
    assert not Path(f"/proc/{stopped}").exists()


def test_a_peer_port_that_is_taken_is_reported_and_tried_again(new_cluster):
    cluster = new_cluster(combined=3)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cluster[3].settings["metadata.etcd.peer.port"] = taken.getsockname()[1]
        cluster.start()
        wait_for_log(cluster, "Free that port, or set metadata.etcd.peer.port", cluster[3])
    wait_for_log(cluster, REACHED, cluster[3])


def test_a_newcomer_whose_peer_port_is_taken_keeps_its_place(new_cluster):
    cluster = start_in_quorum(new_cluster(controllers=3, brokers=1))
    voter = cluster.voters[2]
    voter.kill()
    voter.wipe()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        voter.settings["metadata.etcd.peer.port"] = taken.getsockname()[1]
        voter.launch()
        wait_for_log(cluster, "Free that port", voter)
    wait_for_log(cluster, REACHED, voter)
    assert voter.log().count("joining the other voters' etcd") == 1


def test_snapshots_and_large_entries_survive_a_restart_of_every_voter(new_cluster):
    settings = {"metadata.log.max.record.bytes.between.snapshots": 2000}
    cluster = new_cluster(combined=3, settings=settings).start()
    names = {f"{'long-' * 40}{index}" for index in range(80)}
    specs = [{"name": name, "num_partitions": 1, "replication_factor": 1} for name in names]
    assert {t.error_code for t in cluster.call("CreateTopics", topics=specs).topics} == {0}
    names |= {cluster.create_topic().name for _ in range(3)}
    cluster.kill()
    cluster.start()
    assert {topic.name for topic in cluster.call("Metadata", topics=None).topics} == names


# Lost disks


@pytest.mark.parametrize("quorum_key", [VOTERS, BOOTSTRAP_SERVERS])
def test_each_voter_in_turn_loses_its_disk_and_rejoins_as_a_new_member(new_cluster, quorum_key):
    cluster = start_in_quorum(new_cluster(controllers=3, brokers=1, quorum_key=quorum_key))
    founded, topic = cluster_ids(cluster), cluster.create_topic(replicas=1)
    values = cluster.produce(topic, 3)
    losses = (
        lambda voter: voter.wipe(),
        lambda voter: shutil.rmtree(metadata_folder(voter)),
        lambda voter: shutil.rmtree(metadata_folder(voter) / "etcd"),
    )
    for voter, lose in zip(cluster.voters, losses, strict=True):
        former = member_name(voter)
        voter.kill()
        lose(voter)
        start_in_quorum(cluster, voter)
        assert member_name(voter) != former
    assert_is_needed_and_enough(cluster, cluster.voters[-1])
    assert cluster_ids(cluster) == founded
    assert cluster.consume_all(topic) == values


def test_a_replaced_disk_that_comes_back_does_not_vote_as_it_did(new_cluster, tmp_path):
    cluster = start_in_quorum(new_cluster(controllers=3, brokers=1))
    voter = cluster.voters[0]
    former = member_name(voter)
    voter.kill()
    metadata_folder(voter).rename(tmp_path / "old")
    start_in_quorum(cluster, voter)
    voter.kill()
    shutil.rmtree(metadata_folder(voter))
    (tmp_path / "old").rename(metadata_folder(voter))
    start_in_quorum(cluster, voter)
    assert member_name(voter) != former
    assert (metadata_folder(voter) / "etcd.removed").is_dir()
    assert_is_needed_and_enough(cluster, voter)


def test_a_voter_moves_to_another_peer_port_only_as_a_new_member(new_cluster):
    cluster = start_in_quorum(new_cluster(controllers=3, brokers=1))
    voter = cluster.voters[0]
    voter.stop()
    voter.settings["metadata.etcd.peer.port"] = voter.reserve_port().number
    assert "it will rejoin at the new address" in refusal(voter)
    shutil.rmtree(metadata_folder(voter) / "etcd")
    start_in_quorum(cluster, voter)
    assert_is_needed_and_enough(cluster, voter)


def test_wiped_voters_found_nothing_while_a_broker_knows_of_a_cluster(new_cluster):
    cluster = new_cluster(controllers=3, brokers=1).start()
    (founded,) = cluster_ids(cluster)
    cluster.kill(*cluster.voters)
    for voter in cluster.voters:
        voter.wipe()
    first, *others = cluster.voters
    first.launch()
    wait_for_log(cluster, "waiting for voter", first)
    for voter in others:
        voter.launch()
    wait_for_log(cluster, f"has heard from a node of cluster {founded}", first)
    assert not any(voter.children() for voter in cluster.voters)


# Growing


def test_one_voter_grows_to_three_and_cannot_go_back(new_cluster):
    cluster = new_cluster(combined=1, brokers=1).start()
    founded, topic = cluster_ids(cluster), cluster.create_topic(replicas=2)
    values = cluster.produce(topic, 3)
    first, added = cluster[1], [cluster.add_node("controller") for _ in range(2)]
    cluster.set_voters([first, *added])
    for voter in added:
        voter.launch()
    wait_for_log(cluster, "it runs as the only voter", *added)
    first.restart()
    wait_for_log(cluster, REACHED, *cluster.voters)
    cluster[2].restart()
    assert not (metadata_folder(first) / "journal").exists()

    cluster.wait_until_in_sync()
    first.kill()
    values += cluster.produce(topic, 3)
    assert cluster.consume_all(topic) == values
    for voter in added:
        voter.wait_until_ready()
    assert cluster_ids(cluster) == founded

    cluster.set_voters([first])
    assert "says that the metadata is in an etcd that the voters run" in refusal(first)


@pytest.mark.full
def test_three_voters_grow_to_five(new_cluster):
    cluster = start_in_quorum(new_cluster(controllers=3, brokers=1))
    old, added = cluster.voters, [cluster.add_node("controller") for _ in range(2)]
    cluster.set_voters(old + added)
    for node in [*old, cluster[1]]:
        node.stop()
        start_in_quorum(cluster, node)
    start_in_quorum(cluster, *added)
    cluster.kill(*old[:2])
    cluster.create_topic(replicas=1)


# The operator's etcd


def test_voters_use_an_existing_etcd_by_whichever_endpoint_answers(new_cluster, etcd):
    cluster = new_cluster(combined=3)
    dead = f"http://{cluster[1].reserve_port().address}"
    for node in cluster.nodes:
        node.settings["metadata.etcd.endpoints"] = f"{dead}, {etcd.url}/"
        node.launch(env={"http_proxy": dead, "all_proxy": dead})
    for node in cluster.nodes:
        node.wait_until_ready()
    assert not any(node.children() for node in cluster.nodes)
    assert len(cluster_ids(cluster)) == 1
    cluster.wait_for_brokers([1, 2, 3])
    topic = cluster.create_topic()
    values = cluster.produce(topic, 3)

    # No majority of them is needed, as etcd does the voting.
    last = next(node for node in cluster.nodes if node is not cluster.active_controller())
    cluster.kill(*(node for node in cluster.nodes if node is not last))
    cluster.create_topic(assignment=[[last.id]])
    assert cluster.consume_all(topic) == values


def test_a_journal_file_moves_into_an_existing_etcd_and_stays_there(new_cluster, etcd):
    cluster = new_cluster(combined=1).start()
    node, topic = cluster[1], cluster.create_topic(replicas=1)
    values, founded = cluster.produce(topic, 3), node.ready["cluster_id"]
    node.settings["metadata.etcd.endpoints"] = etcd.url
    node.restart()
    assert cluster.consume_all(topic) == values
    assert not (metadata_folder(node) / "journal").exists()
    node.stop()

    node.settings["metadata.etcd.endpoints"] = None
    assert "the metadata is in the etcd of metadata.etcd.endpoints" in refusal(node)

    node.settings |= {"metadata.etcd.endpoints": etcd.url, "metadata.etcd.prefix": "/other"}
    node.launch()
    wait_for_log(
        cluster, f"not founding a cluster, since this node belongs to cluster {founded}", node
    )
    node.stop()

    other = new_cluster(combined=1, settings={"metadata.etcd.endpoints": etcd.url})
    other[1].settings["metadata.etcd.prefix"] = "/other"
    other.start()
    node.launch()
    assert node.wait_for_exit() == 1
    assert f"in etcd is that of cluster {other[1].ready['cluster_id']}" in node.log()
    assert other.describe_quorum().leader_epoch == 1


def test_an_empty_node_does_not_take_over_a_cluster_that_it_finds_in_etcd(new_cluster, etcd):
    settings = {"metadata.etcd.endpoints": etcd.url}
    cluster = new_cluster(combined=3, settings=settings).start()
    epoch = cluster.active_controller().id, cluster.describe_quorum().leader_epoch

    other = new_cluster(combined=1, settings=settings)
    other[1].launch()
    namesake = cluster.add_node("broker,controller", node_id=epoch[0])
    namesake.launch()
    wait_for_log(cluster, "set another metadata.etcd.prefix", other[1])
    wait_for_log(cluster, "is its node.id another's?", namesake)
    namesake.stop()
    assert (cluster.active_controller().id, cluster.describe_quorum().leader_epoch) == epoch

    cluster[2].kill()
    cluster[2].wipe()
    cluster.start(cluster[2])
    assert len(cluster_ids(cluster)) == 1
