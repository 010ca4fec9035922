"""A cluster whose one controller names no voters, and which other brokers join."""

import pytest


@pytest.mark.full
@pytest.mark.klamm_only("Kafka's controller must name its voters")
def test_it_logs_in_to_the_brokers_that_have_joined(new_cluster, security):
    cluster = security.secure(new_cluster(combined=1, brokers=1))
    cluster[1].settings["controller.quorum.voters"] = None
    topic = cluster.start().create_topic({"min.insync.replicas": 2}, partitions=2, replicas=2)
    assert {cluster.leader_of(topic, partition) for partition in (0, 1)} == set(cluster.nodes)
    for partition in (0, 1):
        cluster.leader_of(topic, partition).client().append(topic, [b"copied"], partition)
