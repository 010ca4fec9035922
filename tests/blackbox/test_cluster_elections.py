"""ElectLeaders, elections by setting, eligible leader replicas, and UnregisterBroker."""

import pytest

from harness.client import BROKER, DELETE, TOPIC, Topic
from harness.errors import Code
from harness.steering import (
    PREFERRED,
    UNCLEAN,
    describe_partition,
    elect,
    reassign,
    wait_until_reassigned,
)
from harness.wait import wait_for_value


def led_by_its_second_choice(cluster):
    topic = cluster.create_topic(assignment=[[2, 1]])
    assert reassign(cluster, topic, [1, 2]) == Code.NONE
    return topic


def without_a_clean_choice(cluster):
    """Broker 2 is down with all the records, and broker 3 has only those returned."""
    topic = cluster.create_topic(assignment=[[2, 3]])
    kept = cluster.produce(topic, count=5)
    cluster[3].stop()
    cluster.wait_for_isr(topic, [2])
    cluster.produce(topic, count=5)
    cluster[2].stop()
    cluster.start(cluster[3])
    cluster.wait_for_leader(topic, None)
    return topic, kept


def wait_for_eligible(cluster, topic, expected):
    wait_for_value(lambda: describe_partition(cluster, topic).eligible_leader_replicas, expected)


@pytest.mark.parametrize("version", [0, 1, 2])
def test_a_preferred_election_answers_for_each_partition(shared_cluster, version):
    topic = led_by_its_second_choice(shared_cluster)
    acknowledged = shared_cluster.produce(topic, count=5)
    wanted = [{"topic": topic.name, "partitions": [0, 1]}, {"topic": "absent", "partitions": [0]}]
    reply = shared_cluster.call("ElectLeaders", version, topic_partitions=wanted)
    assert {
        (result.topic, each.partition_id): each.error_code
        for result in reply.replica_election_results
        for each in result.partition_result
    } == {
        (topic.name, 0): Code.NONE,
        (topic.name, 1): Code.UNKNOWN_TOPIC_OR_PARTITION,
        ("absent", 0): Code.UNKNOWN_TOPIC_OR_PARTITION,
    }
    shared_cluster.wait_for_leader(topic, shared_cluster[1])
    assert shared_cluster.consume_all(topic) == acknowledged
    assert elect(shared_cluster, topic, PREFERRED) == Code.ELECTION_NOT_NEEDED
    assert elect(shared_cluster, topic, UNCLEAN) == Code.ELECTION_NOT_NEEDED


def test_an_election_everywhere_lists_only_the_partitions_that_needed_one(shared_cluster):
    needy, content = led_by_its_second_choice(shared_cluster), shared_cluster.create_topic()
    reply = shared_cluster.call("ElectLeaders", topic_partitions=None)
    codes = {
        result.topic: [each.error_code for each in result.partition_result]
        for result in reply.replica_election_results
    }
    assert (codes[needy.name], codes[content.name]) == ([Code.NONE], [])


def test_an_unknown_kind_of_election_is_refused(shared_cluster):
    assert elect(shared_cluster, Topic("absent", None), 7) == Code.INVALID_REQUEST


def test_an_unclean_election_is_held_on_request_and_loses_what_the_winner_lacks(shared_cluster):
    cluster = shared_cluster
    topic, kept = without_a_clean_choice(cluster)
    state = describe_partition(cluster, topic)
    assert (state.isr_nodes, state.eligible_leader_replicas) == ([], [2])
    assert (state.last_known_elr, state.offline_replicas) == ([2], [2])
    assert elect(cluster, topic, PREFERRED) == Code.PREFERRED_LEADER_NOT_AVAILABLE
    assert elect(cluster, topic, UNCLEAN) == Code.NONE
    kept += cluster.produce(topic, count=2)
    cluster.heal()
    assert elect(cluster, topic, PREFERRED) == Code.NONE
    cluster.wait_for_leader(topic, cluster[2])
    assert cluster.consume_all(topic) == kept


@pytest.mark.klamm_only("Kafka acts on the setting only at its next periodic check")
def test_allowing_unclean_elections_ends_an_outage_at_once(shared_cluster):
    topic, kept = without_a_clean_choice(shared_cluster)
    shared_cluster.set_configs(TOPIC, topic.name, {"unclean.leader.election.enable": "true"})
    assert shared_cluster.consume_all(topic) == kept


def test_a_new_minimum_clears_the_eligible_replicas(shared_cluster):
    cluster = shared_cluster
    topic = cluster.create_topic({"min.insync.replicas": 2}, assignment=[[1, 2]])
    lone = cluster.create_topic(assignment=[[2]])
    cluster[2].stop()
    wait_for_eligible(cluster, topic, [2])
    assert elect(cluster, lone, UNCLEAN) == Code.ELIGIBLE_LEADERS_NOT_AVAILABLE
    cluster.set_configs(TOPIC, topic.name, {"min.insync.replicas": 3})
    assert describe_partition(cluster, topic).eligible_leader_replicas == []


def test_the_clusters_minimum_is_recorded_and_cannot_be_removed(shared_cluster):
    client = shared_cluster.client()
    assert client.configs(BROKER, "")["min.insync.replicas"].value == "1"
    resource = {
        "resource_type": BROKER,
        "resource_name": "",
        "configs": [{"name": "min.insync.replicas", "config_operation": DELETE, "value": None}],
    }
    (result,) = client.call("IncrementalAlterConfigs", resources=[resource]).responses
    assert result.error_code == Code.INVALID_CONFIG


def test_leadership_goes_back_to_the_preferred_replica_by_itself(new_cluster):
    settings = {"leader.imbalance.check.interval.seconds": 1}
    cluster = new_cluster(combined=1, brokers=1, settings=settings).start()
    cluster.wait_for_leader(led_by_its_second_choice(cluster), cluster[1])


def test_an_unregistered_broker_is_forgotten_but_may_join_again(shared_cluster):
    cluster = shared_cluster
    topic = cluster.create_topic(assignment=[[3, 1]])
    acknowledged = cluster.produce(topic, count=5)
    cluster[3].stop()

    def registered():
        reply = cluster.call("DescribeCluster", include_fenced_brokers=True)
        return {broker.broker_id for broker in reply.brokers}

    assert registered() == {1, 2, 3}
    assert cluster.call("UnregisterBroker", broker_id=3).error_code == Code.NONE
    wait_for_value(registered, {1, 2})
    again = cluster.call("UnregisterBroker", broker_id=3)
    assert again.error_code == Code.BROKER_ID_NOT_REGISTERED
    assert cluster.partition(topic).replica_nodes == [3, 1]
    assert reassign(cluster, topic, [3, 2]) == Code.INVALID_REPLICA_ASSIGNMENT
    assert reassign(cluster, topic, [2, 1]) == Code.NONE
    wait_until_reassigned(cluster, topic)
    assert cluster.consume_all(topic) == acknowledged
    cluster.start(cluster[3])
    assert registered() == {1, 2, 3}
