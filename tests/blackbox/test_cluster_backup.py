"""`klamm cluster backup` and `restore`, and the copy of the metadata that each node keeps."""

import shutil
import subprocess

import pytest

from harness.cli import Cli
from harness.cluster import VOTERS
from harness.quorum import cluster_ids, metadata_folder, start_in_quorum, wait_for_log
from harness.refusal import refusal

pytestmark = pytest.mark.klamm_only("Kafka has no backup of its metadata")


def back_up(cluster, address, path):
    return Cli(cluster.program.klamm, address).json("cluster", "backup", path)


def restore(node, backup, *options, status=0):
    command = [node.program.klamm, "cluster", "restore", backup, node.write_properties(), *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    assert "Sanitizer" not in done.stderr
    return done.stderr


def topic_names(cluster):
    return {topic.name for topic in cluster.call("Metadata", topics=None).topics}


def lose(cluster, voters):
    cluster.kill(*voters)
    for voter in voters:
        voter.wipe()


def test_an_old_backup_loses_no_acknowledged_record(new_cluster, tmp_path):
    cluster = new_cluster(controllers=3, brokers=3).start()
    founded = cluster_ids(cluster)
    topic = cluster.create_topic({"min.insync.replicas": "2"}, assignment=[[1, 2, 3]])
    values = cluster.produce(topic, 10)
    assert {back_up(cluster, cluster[2].address, tmp_path / "backup")["cluster_id"]} == founded
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0

    # The backup's leader falls behind, and the backup cannot know.
    cluster[1].kill()
    values += cluster.produce(topic, 10)
    later = cluster.create_topic(assignment=[[2]])
    cluster.produce(later, 10)
    later_segment = cluster[2].segments(later.name)[0].read_bytes()
    producer_id = cluster[2].client().new_producer_id()
    lose(cluster, cluster.voters)
    cluster.kill()

    restore(cluster.voters[1], tmp_path / "backup")
    cluster.start(*cluster.voters, cluster[1])
    cluster.wait_for_leader(topic, None)
    cluster.start()
    values += cluster.produce(topic, 10)
    cluster.wait_for_isr(topic, [1, 2, 3])
    assert cluster.consume_all(topic) == values
    assert cluster_ids(cluster) == founded
    assert cluster[3].client().new_producer_id() > producer_id
    assert topic_names(cluster) == {topic.name}
    kept = [path.read_bytes() for path in cluster[2].log_dirs[0].rglob("*.log")]
    assert later_segment in kept


def test_any_nodes_own_snapshot_brings_back_topics_that_no_backup_has(new_cluster):
    cluster = new_cluster(controllers=3, brokers=2).start()
    topic = cluster.create_topic(replicas=2, partitions=2)
    with cluster.load(topic) as load:
        load.wait_for_progress()
        later = cluster.create_topic(replicas=2)
        values = cluster.produce(later, 10)
        snapshot = metadata_folder(cluster[2]) / "snapshot"
        cluster.wait_until(
            lambda: snapshot.exists() and later.name.encode() in snapshot.read_bytes(),
            "the broker's own snapshot to have the topic",
        )
        lose(cluster, cluster.voters)
        load.wait_for_progress()

        restore(cluster.voters[0], snapshot)
        for voter in cluster.voters:
            voter.launch()
        for broker in cluster.brokers:
            assert broker.wait_for_exit() == 1
            assert "has been restored from a backup; start this node again" in broker.log()
        cluster.start()
        load.wait_for_progress()
    cluster.assert_holds(topic, load)
    assert cluster.consume_all(later) == values
    cluster[2].stop()
    assert snapshot.with_suffix(".before-restore").exists()


def test_two_wiped_voters_found_nothing_and_are_recovered_as_their_log_says(new_cluster):
    cluster = start_in_quorum(new_cluster(controllers=3, brokers=1))
    founded, topic = cluster_ids(cluster), cluster.create_topic(replicas=1)
    values = cluster.produce(topic, 10)
    *wiped, survivor = cluster.voters
    cluster[1].stop()
    lose(cluster, wiped)
    for voter in wiped:
        voter.launch()
    wait_for_log(cluster, "2 of the 3 voters have lost their metadata", *wiped)
    assert "run `klamm cluster restore`" in wiped[0].log()
    assert not any(voter.children() for voter in wiped)

    snapshot = metadata_folder(cluster[1]) / "snapshot"
    assert "another process" in restore(survivor, snapshot, "--force", status=1).lower()
    cluster.stop()
    assert "add --force" in restore(survivor, snapshot, status=1)
    restore(survivor, snapshot, "--force")
    assert list(metadata_folder(survivor).glob("replaced.*/etcd/data/member/wal"))
    start_in_quorum(cluster)
    assert cluster_ids(cluster) == founded
    assert cluster.consume_all(topic) == values


def test_a_backup_needs_no_quorum_and_takes_the_newest_metadata(new_cluster, tmp_path):
    cluster = new_cluster(controllers=1, brokers=2).start()
    (voter,), path = cluster.voters, tmp_path / "backup"
    topic = cluster.create_topic(replicas=1)
    cluster.settle()
    newest = back_up(cluster, voter.controller_address, path)
    assert newest["node_id"] == voter.id

    voter.kill()
    cluster[2].kill()
    path.unlink()
    done = Cli(cluster.program.klamm, cluster[1].address).run("cluster", "backup", path)
    assert f"going on without a node: {cluster[2].address}" in done.stderr.decode()
    assert topic.name.encode() in path.read_bytes()
    cli = Cli(cluster.program.klamm, cluster[2].address)
    assert "no node answered" in cli.error("cluster", "backup", path)


def test_a_backup_is_taken_from_the_node_that_is_furthest(new_cluster, tmp_path):
    cluster = new_cluster(controllers=3, brokers=1).start()
    behind, *others = cluster.voters
    behind.pause()
    topic = cluster.create_topic(replicas=1)
    cluster.kill(*others)
    behind.resume()
    addresses = f"{behind.controller_address},{cluster[1].address}"
    assert back_up(cluster, addresses, tmp_path / "backup")["sequence"] > 0
    assert topic.name.encode() in (tmp_path / "backup").read_bytes()


def test_what_is_no_backup_of_this_cluster_is_refused(new_cluster, tmp_path):
    cluster, other = new_cluster(combined=1, brokers=1).start(), new_cluster(combined=1).start()
    node, path = cluster[1], tmp_path / "backup"
    cli = Cli(cluster.program.klamm, node.address)
    assert "is not an earlier backup" in cli.error("cluster", "backup", node.properties_file)
    cli = Cli(cluster.program.klamm, f"{node.address},{other[1].address}")
    assert "name nodes of one" in cli.error("cluster", "backup", path)
    back_up(other, other[1].address, path)
    cluster.stop()

    journal = (metadata_folder(node) / "journal").read_bytes()
    assert "this node's folders belong to cluster" in restore(node, path, "--force", status=1)
    assert "is only a broker" in restore(cluster[2], path, status=1)
    assert "is not a backup" in restore(node, node.properties_file, "--force", status=1)
    path.write_bytes(path.read_bytes()[:-1])
    assert "damaged or cut short" in restore(node, path, "--force", status=1)
    assert (metadata_folder(node) / "journal").read_bytes() == journal


def test_a_single_node_whose_journal_is_lost_goes_on_from_its_own_snapshot(new_cluster):
    cluster = new_cluster(combined=1).start()
    node, topic = cluster[1], cluster.create_topic(replicas=1)
    values = cluster.produce(topic, 3)
    node.stop()
    (metadata_folder(node) / "journal").unlink()
    restore(node, metadata_folder(node) / "snapshot")
    cluster.start()
    assert cluster.consume_all(topic) == values


@pytest.mark.parametrize("voters", [1, 3])
def test_no_broker_acts_on_a_journal_that_has_gone_back_in_time(new_cluster, tmp_path, voters):
    settings = {"controller.quorum.fetch.timeout.ms": 400}
    cluster = start_in_quorum(new_cluster(controllers=voters, brokers=1, settings=settings))
    broker = cluster[1]
    cluster.kill(*cluster.voters)
    for voter in cluster.voters:
        without_sockets = shutil.ignore_patterns("client:0")
        shutil.copytree(metadata_folder(voter), tmp_path / str(voter.id), ignore=without_sockets)
    cluster.start()
    topic = [cluster.create_topic(replicas=1) for _ in range(10)][-1]
    values = cluster.produce(topic, 3)
    cluster.kill(*cluster.voters)
    for voter in cluster.voters:
        shutil.rmtree(metadata_folder(voter))
        (tmp_path / str(voter.id)).rename(metadata_folder(voter))
        voter.launch()

    assert broker.wait_for_exit() == 1
    broker.launch()
    assert broker.wait_for_exit() == 1
    assert "an old copy has been put back" in broker.log()
    cluster.kill()
    for voter in cluster.voters:
        restore(voter, metadata_folder(broker) / "snapshot", "--force")
    cluster.start()
    assert cluster.consume_all(topic) == values


def test_a_single_node_refuses_an_old_copy_of_its_journal(new_cluster):
    cluster = new_cluster(combined=1).start()
    node = cluster[1]
    journal = metadata_folder(node) / "journal"
    old = journal.read_bytes()
    cluster.create_topic(replicas=1)
    node.stop()
    journal.write_bytes(old)
    assert "an old copy has been put back" in refusal(node)


def test_a_wiped_only_voter_founds_nothing_while_a_broker_knows_of_a_cluster(new_cluster):
    cluster = new_cluster(controllers=1, brokers=1).start()
    (voter,), (founded,) = cluster.voters, cluster_ids(cluster)
    # Only a voter that other machines could reach waits long for brokers to call.
    voter.settings[VOTERS] = (
        f"{voter.id}@elsewhere.invalid:{voter.controller_address.split(':')[1]}"
    )
    voter.settings["controller.quorum.fetch.timeout.ms"] = 60_000
    lose(cluster, [voter])
    voter.launch()
    assert voter.wait_for_exit() == 1
    assert f"a broker belongs to cluster {founded}" in voter.log()
    assert not (metadata_folder(voter) / "journal").exists()
