"""Who is the active controller, and how the other nodes find it."""

import os
import signal

import pytest

from harness.cluster import BOOTSTRAP_SERVERS


@pytest.mark.klamm_only("Kafka's broker finds no controller once the one it was given is dead")
def test_a_broker_that_is_given_one_voter_finds_the_others(new_cluster):
    cluster = new_cluster(controllers=3, brokers=1, quorum_key=BOOTSTRAP_SERVERS)
    cluster.start(*cluster.voters)
    only = cluster.voters[0]
    cluster[1].settings[BOOTSTRAP_SERVERS] = only.controller_address
    cluster[1].start()
    cluster.kill(only)
    topic = cluster.create_topic(replicas=1)
    assert cluster.active_controller() is not only
    assert cluster.produce(topic, count=3) == cluster.consume_all(topic)


@pytest.mark.klamm_only("Kafka's voters have no journal apart from themselves")
def test_a_voter_whose_etcd_is_paused_is_not_described_as_caught_up(new_cluster):
    cluster = new_cluster(combined=3).start()
    active = cluster.active_controller()
    standby = next(voter for voter in cluster.voters if voter is not active)

    def is_caught_up():
        voters = cluster.describe_quorum().current_voters
        return next(v for v in voters if v.replica_id == standby.id).log_end_offset >= 0

    cluster.wait_until(is_caught_up, "the standby to catch up")
    (etcd,) = standby.children()
    os.kill(etcd, signal.SIGSTOP)
    try:
        cluster.wait_until(lambda: not is_caught_up(), "the standby to be unfit")
    finally:
        os.kill(etcd, signal.SIGCONT)
    cluster.wait_until(is_caught_up, "the standby to be fit again")
