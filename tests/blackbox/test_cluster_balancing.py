"""A cluster that balances itself, and leaders that keep to their topic's racks."""

import threading

import confluent_kafka
import pytest

from harness.batches import build
from harness.client import BROKER, TOPIC, succeeded
from harness.errors import Code
from harness.kafka import ROOT
from harness.load import IMPATIENT_CLIENT
from harness.placement import layout, leader_counts, replica_counts
from harness.steering import PREFERRED, elect, reassign, reassignments
from harness.wait import wait_for_value, wait_until

pytestmark = pytest.mark.klamm_only("Kafka moves no replica by itself")

BALANCING = {"auto.replica.rebalance.enable": "true", "auto.replica.rebalance.delay.ms": 300}
RATES = ("leader.replication.throttled.rate", "follower.replication.throttled.rate")


class Reader(threading.Thread):
    """A librdkafka consumer in a group, for `with`. It keeps what it reads, errors included."""

    def __init__(self, cluster, topic, group):
        super().__init__()
        config = {"bootstrap.servers": cluster.bootstrap_servers, "group.id": group}
        config |= {"auto.offset.reset": "earliest", "auto.commit.interval.ms": 50}
        self.consumer = confluent_kafka.Consumer(config | dict(IMPATIENT_CLIENT))
        self.consumer.subscribe([topic.name])
        self.read, self.is_stopping = {}, False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.is_stopping = True
        self.join()
        self.consumer.close()

    def run(self):
        while not self.is_stopping:
            if (message := self.consumer.poll(0.1)) is not None:
                found = message.error() or message.value()
                self.read.setdefault(message.partition(), []).append(found)

    def wait_for(self, values_by_partition):
        wait_for_value(self.read.copy, dict(enumerate(values_by_partition)))


def wait_for_loads(cluster, replicas, leaders):
    wait_for_value(lambda: (replica_counts(cluster), leader_counts(cluster)), (replicas, leaders))


def cordon(cluster, *broker_ids):
    for broker_id in broker_ids:
        cluster.client().alter_configs_or_fail(BROKER, str(broker_id), {"cordoned.log.dirs": "*"})


def test_three_brokers_grow_to_six_and_shrink_back_with_no_error_for_a_client(new_cluster):
    settings = BALANCING | {"offsets.topic.num.partitions": 6}
    cluster = new_cluster(combined=3, racks="abc", settings=settings).start()
    topic = cluster.create_topic({"min.insync.replicas": 2}, partitions=12)
    cluster.coordinator_of("readers")
    old, new = [1, 2, 3], [4, 5, 6]
    with cluster.load(topic) as load, Reader(cluster, topic, "readers") as reader:
        load.wait_for_progress()
        cluster.start(*(cluster.add_node() for _ in new))
        wait_for_loads(cluster, dict.fromkeys(old + new, 9), dict.fromkeys(old + new, 3))
        assert all({id % 3 for id in ids} == {0, 1, 2} for ids in layout(cluster).values())
        controller = cluster.active_controller()
        wait_until(lambda: "the cluster is balanced" in controller.log(), "it to stop")
        load.wait_for_progress()

        cordon(cluster, *new)
        wait_for_loads(cluster, dict.fromkeys(old, 18), dict.fromkeys(old, 6))
        cluster.stop(*(cluster[id] for id in new))
        load.wait_for_progress()
        load.finish()
        reader.wait_for(load.acknowledged)
    cluster.assert_holds(topic, load)


def test_moves_are_few_at_a_time_keep_to_the_throttle_and_outlive_the_controller(new_cluster):
    settings = BALANCING | {"auto.replica.rebalance.max.moves": 2}
    cluster = new_cluster(controllers=3, brokers=1, settings=settings).start()
    topic = cluster.create_topic(replicas=1, partitions=8)
    client = cluster[1].client()
    for partition in [*range(8)] * 4:
        succeeded(client.produce(topic, build([bytes(900_000)]), partition))
    cluster.set_configs(BROKER, "", dict.fromkeys(RATES, 1))
    cluster.start(cluster.add_node())
    moving = wait_until(
        lambda: len(found := reassignments(cluster, topic)) >= 2 and found, "two moves"
    )
    cluster.active_controller().kill()
    cluster.settle()
    assert len(moving) == 2
    assert reassignments(cluster, topic) == moving

    cluster.set_configs(BROKER, "", dict.fromkeys(RATES))
    wait_for_loads(cluster, {1: 4, 2: 4}, {1: 4, 2: 4})
    assert [len(cluster.consume_all(topic, partition)) for partition in range(8)] == [4] * 8


def test_a_broker_that_is_down_lifts_no_limit_and_is_replaced_once_unregistered(new_cluster):
    settings = BALANCING | {"auto.replica.rebalance.max.moves": 2}
    settings |= {"leader.imbalance.check.interval.seconds": 1}
    cluster = new_cluster(controllers=1, brokers=2, settings=settings).start()
    topic = cluster.create_topic(assignment=[[1, 2]] * 8)
    for partition in [*range(8)] * 4:
        cluster.append(topic, partition, build([bytes(900_000)]))  # While leaders are balanced.
    cluster.set_configs(BROKER, "", dict.fromkeys(RATES, 1))
    cluster[2].kill()
    cluster.start(cluster.add_node())
    wait_until(lambda: len(reassignments(cluster, topic)) >= 2, "two moves")
    witness = cluster.create_topic(assignment=[[1, 3]])
    assert reassign(cluster, witness, [3, 1]) == Code.NONE
    cluster.wait_for_leader(witness, cluster[3])  # By the controller's next pass.
    assert len(reassignments(cluster, topic)) == 2
    cluster.client().delete_topic(witness)

    cluster.set_configs(BROKER, "", dict.fromkeys(RATES))
    assert cluster.call("UnregisterBroker", broker_id=2).error_code == Code.NONE
    wait_for_loads(cluster, {1: 8, 3: 8}, {1: 4, 3: 4})


def test_it_can_be_turned_on_while_running_and_never_gives_up_a_rack(new_cluster):
    cluster = new_cluster(combined=1, brokers=2, racks="aab").start()
    cluster.create_topic(assignment=[[1, 3]] * 4, name="spread")
    cluster.create_topic(assignment=[[3]] * 2, name="lone")
    cordon(cluster, 3)
    cluster.set_configs(BROKER, "", BALANCING)
    wait_until(lambda: "4 partitions stay on cordoned" in cluster[1].log(), "its warning")
    assert replica_counts(cluster) == {1: 4, 2: 2, 3: 4}


def test_leaders_keep_to_their_topics_racks_while_a_replica_there_is_in_sync(new_cluster):
    cluster = new_cluster(controllers=1, brokers=3, racks="abc").start()
    topic = cluster.create_topic({"leader.preferred.racks": "c"}, assignment=[[1, 2, 3]])
    assert cluster.partition(topic).leader_id == 3
    assert elect(cluster, topic, PREFERRED) == Code.ELECTION_NOT_NEEDED
    with cluster.load(topic) as load:
        cluster[3].kill()
        cluster.wait_for_leader(topic, cluster[1])
        load.wait_for_progress()
        cluster.start()
        cluster.wait_for_leader(topic, cluster[3])
        cluster.set_configs(TOPIC, topic.name, {"leader.preferred.racks": "nowhere, b"})
        cluster.wait_for_leader(topic, cluster[2])
        load.wait_for_progress()
    cluster.assert_holds(topic, load)


def test_the_sample_files_make_a_cluster_that_places_evenly(new_cluster):
    cluster = new_cluster(combined=3)
    of_this_machine = {"listeners", "http.listener", "controller.quorum.voters", "log.dirs"}
    for node in cluster.nodes:
        lines = (ROOT / f"config/cluster/node-{node.id}.properties").read_text().splitlines()
        pairs = (line.split("=", 1) for line in lines if line and not line.startswith("#"))
        node.settings |= {key: value for key, value in pairs if key not in of_this_machine}
    cluster.start()
    for _ in range(6):
        cluster.create_topic(replicas=-1)
    wait_for_loads(cluster, {1: 6, 2: 6, 3: 6}, {1: 2, 2: 2, 3: 2})
