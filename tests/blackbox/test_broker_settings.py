"""Broker settings that change what clients see, all on one node that is far from the defaults."""

import pytest

from harness.batches import build
from harness.client import TIMEOUT_MS, fetch_topic, fetched_partitions, unique_name
from harness.errors import Code
from harness.groups import Group
from harness.wait import wait_for_value

pytestmark = pytest.mark.settings(
    {
        "auto.create.topics.enable": "false",
        "broker.rack": "east",
        "delete.topic.enable": "false",
        "fetch.max.bytes": 2500,
        "group.initial.rebalance.delay.ms": 1500,
        "group.max.size": 2,
        "max.incremental.fetch.session.cache.slots": 0,
        "max.request.partition.size.limit": 2,
        "num.partitions": 3,
        "offset.metadata.max.bytes": 10,
        "producer.id.expiration.check.interval.ms": 100,
        "producer.id.expiration.ms": 1000,
    }
)


def test_the_broker_may_forbid_auto_creation(client):
    name = unique_name()
    assert client.metadata(name, create=True).error_code == Code.UNKNOWN_TOPIC_OR_PARTITION
    assert client.create_topic(name=name).name == name


def test_the_rack_is_advertised(client):
    assert client.call("Metadata").brokers[0].rack == "east"
    assert client.call("DescribeCluster").brokers[0].rack == "east"


@pytest.mark.parametrize(
    ("version", "code"), [(2, Code.INVALID_REQUEST), (3, Code.TOPIC_DELETION_DISABLED)]
)
def test_deletion_can_be_disabled(client, topic, version, code):
    reply = client.call("DeleteTopics", version, topic_names=[topic.name], timeout_ms=TIMEOUT_MS)
    assert [(result.name, result.error_code) for result in reply.responses] == [(topic.name, code)]
    assert client.append(topic, [b"still here"]) == 0


def test_num_partitions_is_the_default_count(client):
    wanted = {"name": unique_name(), "num_partitions": -1, "replication_factor": -1}
    assert client.call("CreateTopics", topics=[wanted]).topics[0].num_partitions == 3


def test_the_broker_caps_a_fetch_whatever_the_client_asks_for(client, topic):
    for _ in range(4):
        client.append(topic, [bytes(1000)])
    reply = client.call("Fetch", max_wait_ms=0, topics=[fetch_topic(topic, {0: 0})])
    assert len(fetched_partitions(reply)[0].batches) == 2


def test_with_no_room_for_a_session_a_fetch_is_served_without_one(client, topic):
    reply = client.call("Fetch", session_epoch=0, topics=[fetch_topic(topic, {0: 0})])
    assert (reply.session_id, len(fetched_partitions(reply))) == (0, 1)


def test_the_broker_caps_a_page_of_partitions(client):
    topic = client.create_topic(partitions=3)
    reply = client.call("DescribeTopicPartitions", topics=[{"name": topic.name}])
    assert reply.next_cursor == {"topic_name": topic.name, "partition_index": 2}


def test_members_that_start_together_share_the_first_generation_up_to_the_size_limit(broker):
    group = Group(broker)
    members = [group.member(), group.member()]
    for member in members:
        member.send_join(version=3)
    assert [member.receive_join().generation_id for member in members] == [1, 1]
    assert group.member().join_once().error_code == Code.GROUP_MAX_SIZE_REACHED
    assert group.member_ids() == {member.id for member in members}


def test_commit_metadata_has_the_configured_limit(broker, topic):
    group = Group(broker)
    assert group.commit(topic, 1, metadata="x" * 10) == Code.NONE
    assert group.commit(topic, 1, metadata="x" * 11) == Code.OFFSET_METADATA_TOO_LARGE


def test_an_idle_producer_is_forgotten(client, topic):
    producer = {"producer_id": client.new_producer_id(), "producer_epoch": 0}
    client.append(topic, [b"x"], base_sequence=0, **producer)
    wait_for_value(lambda: client.describe_producers(topic).active_producers, [])
    assert client.produce(topic, build([b"x"], base_sequence=9, **producer)).base_offset == 1
