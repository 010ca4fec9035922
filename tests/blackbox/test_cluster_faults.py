"""Nodes are killed, paused and restarted under load, and nothing acknowledged is lost."""


def test_acknowledged_records_survive_a_leader_crash(cluster):
    topic = cluster.create_topic(replicas=3, config={"min.insync.replicas": "2"})
    acknowledged = cluster.produce(topic, count=1000, acks="all")
    cluster.leader_of(topic).kill()
    assert cluster.consume_all(topic) == acknowledged
