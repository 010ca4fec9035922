"""Nodes form a cluster from Kafka's files, and keep out those that do not belong."""

import pytest

from harness.cluster import BOOTSTRAP_SERVERS, VOTERS, ids
from harness.wait import wait_for_value

full = pytest.mark.full

# Kafka gives up on registering after this long. Klamm does when it is refused for good.
SOON_GIVES_UP = {"initial.broker.registration.timeout.ms": 15000}


def layout(quorum_key, marks=(), **counts):
    name = "-".join([*(f"{count}-{role}" for role, count in counts.items()), quorum_key])
    return pytest.param(quorum_key, counts, id=name, marks=marks)


# test_cluster_faults.py has three combined nodes with voters, and the fixture `cluster` one voter.
@pytest.mark.parametrize(
    ("quorum_key", "counts"),
    [
        layout(BOOTSTRAP_SERVERS, combined=3),
        layout(BOOTSTRAP_SERVERS, combined=1, brokers=2),
        layout(BOOTSTRAP_SERVERS, full, controllers=3, brokers=2),
        layout(VOTERS, full, controllers=3, brokers=2),
        layout(VOTERS, full, combined=2, controllers=1, brokers=1),
    ],
)
def test_nodes_of_any_roles_form_one_cluster(new_cluster, quorum_key, counts):
    cluster = new_cluster(quorum_key=quorum_key, racks="abc", **counts).start()
    views = [node.client().call("Metadata", topics=[]) for node in cluster.brokers]
    assert len({view.cluster_id for view in views}) == 1
    for view in views:
        assert {(b.node_id, f"{b.host}:{b.port}", b.rack) for b in view.brokers} == {
            (node.id, node.address, node.settings["broker.rack"]) for node in cluster.brokers
        }
        assert view.controller_id in ids(cluster.brokers)

    assert cluster.active_controller() in cluster.voters

    def members():
        quorum = cluster.describe_quorum()
        return [
            {each.replica_id for each in quorum[key]} for key in ("current_voters", "observers")
        ]

    wait_for_value(members, [ids(cluster.voters), ids(cluster.nodes) - ids(cluster.voters)])

    topic = cluster.create_topic(replicas=len(cluster.brokers))
    acknowledged = cluster.produce(topic, count=10)
    cluster.wait_for_isr(topic, cluster.brokers)
    assert cluster.consume_all(topic) == acknowledged


@full
def test_a_broker_that_starts_first_waits_for_its_controller(new_cluster):
    cluster = new_cluster(controllers=1, brokers=1)
    broker = cluster[1]
    broker.launch()
    cluster.wait_until(lambda: cluster[101].controller_address in broker.log(), "a complaint")
    assert not broker.ready_file.exists()
    cluster[101].start()
    broker.wait_until_ready()
    assert cluster.broker_ids() == {1}


def test_a_new_broker_joins_a_running_cluster(new_cluster):
    cluster = new_cluster(combined=1).start()
    older = cluster.create_topic(replicas=1)
    newcomer = cluster.add_node()
    cluster.start(newcomer)
    assert cluster.partition(older, via=newcomer).leader_id == 1
    topic = cluster.create_topic(assignment=[[newcomer.id, 1]])
    acknowledged = cluster.produce(topic, count=10)
    newcomer.stop()
    assert cluster.consume_all(topic) == acknowledged


def test_a_broker_of_another_cluster_is_kept_out_and_keeps_its_data(new_cluster):
    ours = new_cluster(combined=1).start()
    theirs = new_cluster(combined=1, brokers=1).start()
    topic = theirs.create_topic(assignment=[[2]])
    acknowledged = theirs.produce(topic, count=10)
    stranger = theirs[2]
    stranger.stop()

    own_settings = stranger.settings
    stranger.settings = own_settings | SOON_GIVES_UP | {VOTERS: ours[1].settings[VOTERS]}
    stranger.launch()
    assert stranger.wait_for_exit() == 1
    if stranger.is_klamm:
        for cluster in (ours, theirs):
            assert cluster.call("Metadata", topics=[]).cluster_id in stranger.log().splitlines()[-1]
    else:
        assert "INCONSISTENT_CLUSTER_ID" in stranger.log()
    assert ours.broker_ids() == {1}

    stranger.settings = own_settings
    stranger.start()
    assert theirs.consume_all(topic) == acknowledged


@full
def test_a_second_broker_with_the_same_id_is_refused(new_cluster):
    cluster = new_cluster(combined=1, brokers=1).start()
    topic = cluster.create_topic(assignment=[[2]])
    before = cluster.partition(topic)
    twin = cluster.add_node(settings=SOON_GIVES_UP, node_id=2)
    twin.launch(env=None if twin.is_klamm else {"KAFKA_LOG_LEVEL": "info"})
    assert twin.wait_for_exit() == 1
    assert ("node.id" if twin.is_klamm else "DUPLICATE_BROKER_REGISTRATION") in twin.log()

    brokers = cluster.call("Metadata", topics=[]).brokers
    assert {f"{b.host}:{b.port}" for b in brokers} == {cluster[1].address, cluster[2].address}
    if cluster.is_klamm:  # On Kafka the partition changes leader again and again meanwhile.
        assert cluster.partition(topic) == before
        assert cluster.produce(topic) == cluster.consume_all(topic)
