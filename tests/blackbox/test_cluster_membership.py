"""Brokers are fenced and rejoin, hand over before they stop, and pass admin requests on."""

import pytest

from harness import batches
from harness.client import TIMEOUT_MS, TOPIC, succeeded, unique_name
from harness.cluster import VOTERS
from harness.errors import Code
from harness.relay import Relay
from harness.wait import wait_for_value

full = pytest.mark.full

# No test outlasts these, so whatever happens under them is not the work of a timeout.
NO_TIMEOUTS = {"broker.session.timeout.ms": 3_600_000, "replica.lag.time.max.ms": 3_600_000}


def create(client, name, **fields):
    spec = {"name": name, "num_partitions": 1, "replication_factor": 3, **fields}
    (result,) = client.call("CreateTopics", topics=[spec], timeout_ms=TIMEOUT_MS).topics
    return result


def test_a_silent_broker_is_fenced_and_rejoins_as_a_follower(shared_cluster):
    cluster = shared_cluster
    topic = cluster.create_topic(assignment=[[3, 1, 2]])
    acknowledged = cluster.produce(topic, count=10)
    stale = cluster[3].client()
    cluster[3].pause()
    cluster.wait_for_brokers([1, 2])
    cluster.wait_for_isr(topic, [1, 2])
    assert cluster.leader_of(topic) is cluster[1]
    assert cluster.partition(topic).offline_replicas == [3]
    described = cluster.call("DescribeCluster", include_fenced_brokers=True).brokers
    assert {each.broker_id: each.is_fenced for each in described} == {1: False, 2: False, 3: True}
    acknowledged += cluster.produce(topic, count=10)

    cluster[3].resume()
    assert stale.produce(topic, batches.build([b"stale"])).error_code == Code.NOT_LEADER_OR_FOLLOWER
    cluster.wait_for_brokers([1, 2, 3])
    cluster.wait_for_isr(topic, [1, 2, 3])
    assert cluster.leader_of(topic) is cluster[1]
    assert cluster.consume_all(topic) == acknowledged


@pytest.mark.parametrize("broker_id", [1, 2, 3])
def test_any_broker_takes_admin_requests(shared_cluster, broker_id):
    cluster = shared_cluster
    client = cluster[broker_id].client()
    name = unique_name()
    succeeded(create(client, name))
    assert create(client, name).error_code == Code.TOPIC_ALREADY_EXISTS
    refused = create(client, unique_name(), replication_factor=4)
    assert refused.error_code == Code.INVALID_REPLICATION_FACTOR and "4" in refused.error_message

    grown = [{"name": name, "count": 2, "assignments": None}]
    succeeded(client.call("CreatePartitions", topics=grown, timeout_ms=TIMEOUT_MS).results[0])
    succeeded(client.incremental_alter_configs(TOPIC, name, {"retention.ms": 123456}))
    cluster.settle()
    observers = [node.client() for node in cluster.brokers]
    for observer in observers:
        assert len(observer.metadata(name).partitions) == 2
        assert observer.configs(TOPIC, name)["retention.ms"].value == "123456"

    reply = client.call("DeleteTopics", topics=[{"name": name}], timeout_ms=TIMEOUT_MS)
    succeeded(reply.responses[0])
    for observer in observers:
        observer.wait_until_gone(name)


def test_brokers_never_give_out_the_same_producer_id(shared_cluster):
    clients = [node.client() for node in shared_cluster.brokers]
    assert len({client.new_producer_id() for client in clients for _ in range(3)}) == 9


def test_a_topic_is_created_on_first_use_through_any_broker(shared_cluster):
    for node in shared_cluster.brokers:
        name = unique_name()
        node.client().metadata(name, create=True)
        other = shared_cluster[node.id % 3 + 1].client()
        wait_for_value(lambda c=other, n=name: c.metadata(n).error_code, Code.NONE)


@pytest.mark.klamm_only("Kafka's broker may reply before it has heard of the topic")
def test_a_created_topic_is_in_that_brokers_next_metadata(shared_cluster):
    for node in shared_cluster.brokers:
        creator, asker = node.client(), node.client()
        for _ in range(10):
            created = succeeded(create(creator, unique_name()))
            assert succeeded(asker.metadata(created.name)).topic_id == created.topic_id


def test_leaders_keep_serving_while_the_quorum_is_down(shared_cluster):
    cluster = shared_cluster
    topic = cluster.create_topic({"min.insync.replicas": 2}, partitions=3)
    with cluster.load(topic) as load:
        cluster[101].kill()
        # The load is paced, so this many records take longer than a broker's session.
        load.wait_for_progress(1000)
        assert cluster.broker_ids() == {1, 2, 3}
        cluster[101].start()
        cluster.create_topic()
        load.wait_for_progress()
    cluster.assert_holds(topic, load)


def test_an_admin_request_waits_for_a_controller(shared_cluster):
    cluster = shared_cluster
    client = cluster[2].client()
    cluster[101].stop()
    spec = {"name": unique_name(), "num_partitions": 1, "replication_factor": 1}
    client.send("CreateTopics", topics=[spec], timeout_ms=TIMEOUT_MS)
    cluster[101].start()
    succeeded(client.receive().topics[0])


def test_a_broker_hands_over_its_leaderships_before_it_stops(new_cluster):
    cluster = new_cluster(combined=1, brokers=1, settings=NO_TIMEOUTS).start()
    topic = cluster.create_topic(assignment=[[2, 1]])
    with cluster.load(topic) as load:
        cluster[2].stop()
        cluster.wait_for_leader(topic, cluster[1])
        cluster.wait_for_isr(topic, [1])
        cluster.wait_for_brokers([1])
        load.wait_for_progress()
    cluster.assert_holds(topic, load)


def test_a_stopping_broker_waits_for_the_handover(new_cluster):
    cluster = new_cluster(controllers=1, brokers=2, settings=NO_TIMEOUTS).start()
    topic = cluster.create_topic(assignment=[[2, 1]])
    with cluster.load(topic) as load:
        cluster[101].pause()
        cluster[2].begin_stop()
        load.wait_for_progress(20)  # Only broker 2 can be acknowledging these.
        cluster[101].resume()
        cluster[2].finish_stop()
        cluster.wait_for_leader(topic, cluster[1])
        load.wait_for_progress()
    cluster.assert_holds(topic, load)


@pytest.mark.klamm_only("Kafka waits for a dead broker's session to end")
def test_a_dead_broker_is_fenced_at_once_but_a_reset_causes_no_election(new_cluster):
    cluster = new_cluster(controllers=1, brokers=3, settings=NO_TIMEOUTS)
    with Relay(cluster[101].controller_address) as relay:
        cluster[1].settings[VOTERS] = f"101@{relay.address}"
        cluster.start()
        topic = cluster.create_topic(assignment=[[1, 2], [3, 2]])
        before = cluster.partition(topic, 0)
        for _ in range(5):
            assert relay.reset() > 0
            cluster.settle()  # Through broker 1, which has therefore connected again.

        cluster[3].kill()
        cluster.wait_for_brokers([1, 2])
        cluster.wait_for_leader(topic, cluster[2], partition=1)
        assert cluster.partition(topic, 0) == before

        cluster[3].start()
        cluster.wait_for_isr(topic, [2, 3], partition=1)
        cluster.stop()


@pytest.mark.klamm_only("Kafka waits for a dead broker's session to end")
def test_a_new_controller_fences_its_dead_predecessor_at_once(new_cluster):
    settings = NO_TIMEOUTS | {"controller.quorum.fetch.timeout.ms": 3_600_000}
    cluster = new_cluster(combined=3, settings=settings).start()
    victim = cluster.active_controller()
    heirs = [node.id for node in cluster.nodes if node is not victim]
    topic = cluster.create_topic(assignment=[[victim.id, *heirs]])
    acknowledged = cluster.produce(topic, count=10)
    victim.kill()
    cluster.wait_for_brokers(heirs)
    assert cluster.consume_all(topic) == acknowledged


@full
@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_writes_go_on_without_a_whole_rack(new_cluster, fault):
    settings = {"min.insync.replicas": 2}
    cluster = new_cluster(combined=3, brokers=3, racks="abc", settings=settings).start()
    topic = cluster.create_topic(partitions=6)
    for partition in range(6):
        racks = [node.settings["broker.rack"] for node in cluster.replicas_of(topic, partition)]
        assert sorted(racks) == ["a", "b", "c"]
    rack = cluster.rack(cluster.active_controller().settings["broker.rack"])
    with cluster.load(topic) as load:
        if fault == "kill":
            cluster.kill(*rack)
        else:
            for node in rack:
                node.pause()
        load.wait_for_progress()
        cluster.heal()
        load.wait_for_progress()
    cluster.assert_holds(topic, load)
