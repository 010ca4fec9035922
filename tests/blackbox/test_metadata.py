"""Metadata, DescribeCluster and DescribeTopicPartitions."""

import uuid

import pytest

from harness.client import unique_name
from harness.codec import ZERO_UUID, versions
from harness.connection import split_address
from harness.errors import Code
from harness.groups import Group
from harness.node import NODE_ID

NOT_ASKED = -(2**31)
# One bit for each ACL operation that applies to the resource.
ALL_TOPIC_OPERATIONS = sum(1 << bit for bit in (3, 4, 5, 6, 7, 8, 10, 11))
ALL_CLUSTER_OPERATIONS = sum(1 << bit for bit in (5, 7, 8, 9, 10, 11, 12))

ILLEGAL_NAMES = ["", ".", "..", "a b", "a/b", "../up", "ü", "nul\0", "x" * 250]


def names(reply):
    return [topic.name for topic in reply.topics]


@pytest.mark.parametrize("version", versions("Metadata"))
def test_metadata_describes_the_broker_and_a_topic(broker, client, version):
    topic = client.create_topic(partitions=3)
    reply = client.call("Metadata", version, topics=[{"name": topic.name}])
    host, port = split_address(broker.address)
    assert reply.brokers == [{"node_id": NODE_ID, "host": host, "port": port, "rack": None}]
    assert reply.controller_id == (NODE_ID if version >= 1 else -1)
    assert reply.cluster_id == (client.call("DescribeCluster").cluster_id if version >= 2 else None)
    assert (reply.error_code, reply.cluster_authorized_operations) == (Code.NONE, NOT_ASKED)
    (found,) = reply.topics
    assert (found.error_code, found.name, found.is_internal) == (Code.NONE, topic.name, False)
    assert found.topic_id == (topic.id if version >= 10 else ZERO_UUID)
    assert found.topic_authorized_operations == NOT_ASKED
    assert sorted(found.partitions, key=lambda partition: partition.partition_index) == [
        {
            "error_code": Code.NONE,
            "partition_index": index,
            "leader_id": NODE_ID,
            "leader_epoch": 0 if version >= 7 else -1,
            "replica_nodes": [NODE_ID],
            "isr_nodes": [NODE_ID],
            "offline_replicas": [],
        }
        for index in range(3)
    ]


def test_in_v0_an_empty_list_means_all_topics(client, topic):
    assert topic.name in names(client.call("Metadata", 0, topics=[]))


@pytest.mark.parametrize("version", versions("Metadata", since=1))
def test_from_v1_null_means_all_topics_and_empty_means_none(client, topic, version):
    assert topic.name in names(client.call("Metadata", version, topics=None))
    assert names(client.call("Metadata", version, topics=[])) == []


def test_every_topic_asked_for_is_answered_once(client, topic):
    missing = unique_name()
    asked = [{"name": name} for name in (missing, topic.name, "bad name", topic.name)]
    reply = client.call("Metadata", topics=asked, allow_auto_topic_creation=False)
    assert sorted((t.name, t.error_code, len(t.partitions)) for t in reply.topics) == sorted(
        [
            (missing, Code.UNKNOWN_TOPIC_OR_PARTITION, 0),
            (topic.name, Code.NONE, 1),
            ("bad name", Code.INVALID_TOPIC_EXCEPTION, 0),
        ]
    )


@pytest.mark.parametrize("version", versions("Metadata", since=12))
def test_topics_are_found_by_id(client, topic, version):
    stranger = uuid.uuid4()
    asked = [{"topic_id": topic_id, "name": None} for topic_id in (topic.id, stranger)]
    reply = client.call("Metadata", version, topics=asked)
    assert {t.topic_id: (t.error_code, t.name) for t in reply.topics} == {
        topic.id: (Code.NONE, topic.name),
        stranger: (Code.UNKNOWN_TOPIC_ID, None),
    }


@pytest.mark.parametrize("version", [10, 11])
def test_before_v12_a_topic_id_in_the_request_is_refused(client, topic, version):
    (found,) = client.call(
        "Metadata", version, topics=[{"topic_id": topic.id, "name": None}]
    ).topics
    assert (found.error_code, found.name) == (Code.INVALID_REQUEST, "")


def test_authorized_operations_are_given_on_request(client, topic):
    reply = client.call(
        "Metadata",
        10,
        topics=[{"name": topic.name}],
        include_cluster_authorized_operations=True,
        include_topic_authorized_operations=True,
    )
    assert reply.cluster_authorized_operations == ALL_CLUSTER_OPERATIONS
    assert reply.topics[0].topic_authorized_operations == ALL_TOPIC_OPERATIONS


@pytest.mark.parametrize("version", [0, 3, 4, 13])
def test_asking_for_a_missing_topic_creates_it(client, version):
    name = unique_name()
    first = client.metadata(name, version, create=True)
    # Kafka answers before the topic exists; clients take the finished topic just as well.
    assert first.error_code in (Code.UNKNOWN_TOPIC_OR_PARTITION, Code.NONE)
    assert client.append(client.find_topic(name), [b"first"]) == 0
    assert len(client.metadata(name).partitions) == 1


def test_a_request_may_forbid_creation(client):
    name = unique_name()
    assert client.metadata(name, create=False).error_code == Code.UNKNOWN_TOPIC_OR_PARTITION
    client.settle()
    assert name not in names(client.call("Metadata", topics=None))


@pytest.mark.parametrize("name", ILLEGAL_NAMES, ids=lambda name: ascii(name[:8]))
def test_an_illegal_name_is_never_created(client, name):
    found = client.metadata(name, create=True)
    assert (found.error_code, found.name) == (Code.INVALID_TOPIC_EXCEPTION, name)


def test_the_offsets_topic_is_internal_and_has_the_configured_size(broker, client):
    Group(broker)
    found = client.metadata("__consumer_offsets")
    assert found.is_internal
    assert len(found.partitions) == broker.settings["offsets.topic.num.partitions"]


@pytest.mark.parametrize("version", versions("DescribeCluster"))
def test_describe_cluster(broker, client, version):
    reply = client.call("DescribeCluster", version)
    host, port = split_address(broker.address)
    assert (reply.error_code, reply.controller_id, reply.endpoint_type) == (Code.NONE, NODE_ID, 1)
    assert len(reply.cluster_id) == 22
    assert reply.brokers == [
        {"broker_id": NODE_ID, "host": host, "port": port, "rack": None, "is_fenced": False}
    ]
    assert reply.cluster_authorized_operations == NOT_ASKED
    reply = client.call("DescribeCluster", version, include_cluster_authorized_operations=True)
    assert reply.cluster_authorized_operations == ALL_CLUSTER_OPERATIONS


@pytest.mark.parametrize(
    ("endpoint_type", "code"),
    [(2, Code.MISMATCHED_ENDPOINT_TYPE), (9, Code.UNSUPPORTED_ENDPOINT_TYPE)],
)
def test_a_broker_listener_describes_only_brokers(client, endpoint_type, code):
    reply = client.call("DescribeCluster", endpoint_type=endpoint_type)
    assert (reply.error_code, reply.brokers) == (code, [])


def describe(client, topic_names, **fields):
    topics = [{"name": name} for name in topic_names]
    return client.call("DescribeTopicPartitions", topics=topics, **fields)


def test_describe_topic_partitions(client, topic):
    reply = describe(client, [topic.name])
    assert reply.next_cursor is None
    assert reply.topics == [
        {
            "error_code": Code.NONE,
            "name": topic.name,
            "topic_id": topic.id,
            "is_internal": False,
            "topic_authorized_operations": ALL_TOPIC_OPERATIONS,
            "partitions": [
                {
                    "error_code": Code.NONE,
                    "partition_index": 0,
                    "leader_id": NODE_ID,
                    "leader_epoch": 0,
                    "replica_nodes": [NODE_ID],
                    "isr_nodes": [NODE_ID],
                    "eligible_leader_replicas": [],
                    "last_known_elr": [],
                    "offline_replicas": [],
                }
            ],
        }
    ]


def test_a_cursor_pages_through_topics_in_name_order(client):
    stem = unique_name()
    b, a, c = (client.create_topic(partitions=3, name=f"{stem}-{x}").name for x in "bac")
    pages, cursor = [], None
    for _ in range(5):
        reply = describe(client, [c, a, b], response_partition_limit=2, cursor=cursor)
        page = [(t.name, p.partition_index) for t in reply.topics for p in t.partitions]
        cursor = reply.next_cursor
        pages.append((page, cursor and (cursor.topic_name, cursor.partition_index)))
    assert pages == [
        ([(a, 0), (a, 1)], (a, 2)),
        ([(a, 2), (b, 0)], (b, 1)),
        ([(b, 1), (b, 2)], (c, 0)),
        ([(c, 0), (c, 1)], (c, 2)),
        ([(c, 2)], None),
    ]


def test_naming_no_topic_describes_them_all_from_the_cursor_on(client, topic):
    found = names(describe(client, [], cursor={"topic_name": topic.name, "partition_index": 0}))
    assert found[0] == topic.name
    assert found == sorted(found)


def test_describing_a_missing_or_illegal_topic_creates_nothing(client):
    missing = unique_name()
    reply = describe(client, [missing, "bad name"])
    assert [(t.name, t.error_code, t.topic_id, t.partitions) for t in reply.topics] == [
        ("bad name", Code.INVALID_TOPIC_EXCEPTION, ZERO_UUID, []),
        (missing, Code.UNKNOWN_TOPIC_OR_PARTITION, ZERO_UUID, []),
    ]
    client.settle()
    assert client.metadata(missing).error_code == Code.UNKNOWN_TOPIC_OR_PARTITION


def test_a_cursor_must_point_into_the_topics_asked_for(client, topic):
    for name, index in (("elsewhere", 0), (topic.name, -1)):
        reply = describe(
            client, [topic.name], cursor={"topic_name": name, "partition_index": index}
        )
        assert [(t.name, t.error_code) for t in reply.topics] == [
            (topic.name, Code.INVALID_REQUEST)
        ]
