"""Clients that go over a quota. Most rates are so low that a wait lasts for hours."""

import random

import pytest

from harness.batches import build
from harness.client import (
    TIMEOUT_MS,
    fetch_topic,
    fetched_partitions,
    produce_body,
    produced_partition,
    unique_name,
)
from harness.errors import Code
from harness.modern_groups import ShareGroup
from harness.quotas import clear_quotas, quota_entry, set_quota
from harness.wait import wait_until

USER = "ANONYMOUS"
PAYLOAD = random.Random(1).randbytes(100_000)
PLENTY = 10**12


@pytest.fixture
def admin(client):
    yield client
    clear_quotas(client)


@pytest.fixture
def app():
    return unique_name("app")


def connect(node, client_id, login=None):
    connection = node.client(login)
    connection.client_id = client_id
    return connection


def produce_wait_ms(connection, topic, payload=PAYLOAD):
    reply = connection.call("Produce", **produce_body(topic, build([payload])))
    assert produced_partition(reply).error_code == Code.NONE
    return reply.throttle_time_ms


def fetch(connection, topic):
    reply = connection.call("Fetch", topics=[fetch_topic(topic, {0: 0})])
    return reply.throttle_time_ms, sum(len(each.batches) for each in fetched_partitions(reply))


def test_a_producer_over_its_quota_is_answered_and_then_not_heard(broker, admin, topic, app):
    set_quota(admin, {"client-id": app}, producer_byte_rate=10)
    producer = connect(broker, app)
    assert produce_wait_ms(producer, topic) == pytest.approx(len(PAYLOAD) / 10 * 1000, rel=0.01)
    producer.send("Produce", **produce_body(topic, build([b"next"])))
    assert produce_wait_ms(connect(broker, "other"), topic) == 0
    admin.settle()
    assert not producer.has_reply()
    assert admin.end_offset(topic) == 2


def test_a_connection_goes_on_once_its_wait_is_over(broker, admin, topic, app):
    set_quota(admin, {"client-id": app}, producer_byte_rate=9800)
    producer = connect(broker, app)
    assert produce_wait_ms(producer, topic) > 0
    producer.append(topic, [b"next"])
    assert admin.read_values(topic) == [PAYLOAD, b"next"]


def test_records_without_acknowledgement_count_too(broker, admin, topic, app):
    set_quota(admin, {"client-id": app}, producer_byte_rate=10)
    connect(broker, app).send("Produce", **produce_body(topic, build([PAYLOAD]), acks=0))
    wait_until(lambda: admin.end_offset(topic) == 1, "the record")
    wait_until(lambda: produce_wait_ms(connect(broker, app), topic, b"") > 10**6, "the charge")


def test_the_most_specific_quota_counts(broker, admin, topic, app):
    entities = [
        {"client-id": None},
        {"client-id": app},
        {"user": None},
        {"user": None, "client-id": None},
        {"user": None, "client-id": app},
        {"user": USER},
        {"user": USER, "client-id": None},
        {"user": USER, "client-id": app},
    ]
    set_quota(admin, entities[-1], consumer_byte_rate=1)  # One of another kind hides nothing.
    for index, entity in enumerate(entities):
        is_tight = index % 2 == 0
        set_quota(admin, entity, producer_byte_rate=1 if is_tight else PLENTY)
        assert (produce_wait_ms(connect(broker, app), topic) > 0) == is_tight, entity


@pytest.mark.parametrize(
    ("entity", "is_shared"),
    [
        ({"user": USER}, True),
        ({"user": USER, "client-id": None}, False),
        ({"client-id": None}, False),
    ],
)
def test_who_shares_a_quota(broker, admin, topic, app, entity, is_shared):
    set_quota(admin, entity, producer_byte_rate=100)
    assert produce_wait_ms(connect(broker, app), topic) > 0
    assert produce_wait_ms(connect(broker, app), topic, b"") > 0
    assert (produce_wait_ms(connect(broker, f"{app}-2"), topic, b"") > 0) == is_shared


def test_a_user_is_who_logged_in(new_node, security):
    node = new_node()
    security.secure(node, "SASL_PLAINTEXT")
    admin = node.start().client()
    topic = admin.create_topic()
    set_quota(admin, {"user": "alice"}, producer_byte_rate=10)
    assert produce_wait_ms(node.client(security.login("SASL_PLAINTEXT", "alice")), topic) > 0
    assert produce_wait_ms(node.client(security.login("SASL_PLAINTEXT", "bob")), topic) == 0


def test_a_consumer_over_its_quota_gets_no_records_on_any_connection(broker, admin, topic, app):
    admin.append(topic, [PAYLOAD])
    set_quota(admin, {"client-id": app}, consumer_byte_rate=10)
    assert fetch(connect(broker, app), topic)[0] > 10**6
    wait_ms, batch_count = fetch(connect(broker, app), topic)
    assert (wait_ms > 10**6, batch_count) == (True, 0)
    assert fetch(connect(broker, "other"), topic) == (0, 1)


@pytest.mark.klamm_only("Kafka counts the rest of the reply too, and so goes just over")
def test_a_fetch_takes_no_more_than_can_be_saved_up(broker, admin, topic, app):
    for _ in range(5):
        admin.append(topic, [PAYLOAD])
    set_quota(admin, {"client-id": app}, consumer_byte_rate=25_000)
    assert fetch(connect(broker, app), topic) == (0, 2)


def test_share_consumers_have_the_same_quota(broker, admin, topic, app):
    group = ShareGroup(broker)
    session = group.session(topic)
    session.fetch()
    admin.append(topic, [PAYLOAD])
    set_quota(admin, {"client-id": app}, consumer_byte_rate=10)
    session.client.client_id = app
    assert wait_until(lambda: session.fetch().throttle_time_ms, "a wait") > 10**6


def test_a_client_that_takes_too_much_time_waits_a_window_at_most(broker, admin, app):
    set_quota(admin, {"client-id": app}, request_percentage=1e-7)
    busy = connect(broker, app)
    assert wait_until(lambda: busy.call("Metadata", topics=[]).throttle_time_ms, "a wait") == 1000
    assert connect(broker, "other").call("Metadata", topics=[]).throttle_time_ms == 0


def create_topic(connection, version=None, partitions=1):
    spec = {"name": unique_name(), "num_partitions": partitions, "replication_factor": 1}
    reply = connection.call("CreateTopics", version, topics=[spec], timeout_ms=TIMEOUT_MS)
    return reply.topics[0], reply.throttle_time_ms


def add_partition(connection, version, topic):
    wanted = [{"name": topic.name, "count": 2, "assignments": None}]
    reply = connection.call("CreatePartitions", version, topics=wanted, timeout_ms=TIMEOUT_MS)
    return reply.results[0], reply.throttle_time_ms


def delete_topic(connection, version, topic):
    reply = connection.call(
        "DeleteTopics", version, topic_names=[topic.name], timeout_ms=TIMEOUT_MS
    )
    return reply.responses[0], reply.throttle_time_ms


@pytest.mark.parametrize(
    ("change", "first_strict_version"),
    [
        (lambda connection, version, _: create_topic(connection, version), 6),
        (add_partition, 3),
        (delete_topic, 5),
    ],
)
def test_changes_to_topics_are_refused_once_a_burst_is_spent(
    broker, admin, topic, app, change, first_strict_version
):
    set_quota(admin, {"client-id": app}, controller_mutation_rate=0.001)
    result, wait_ms = create_topic(connect(broker, app), partitions=3)
    assert (result.error_code, wait_ms) == (Code.NONE, 0)

    result, wait_ms = change(connect(broker, app), first_strict_version, topic)
    assert result.error_code == Code.THROTTLING_QUOTA_EXCEEDED
    assert wait_ms == pytest.approx(3_000_000, rel=0.05)
    admin.settle()
    assert len(admin.metadata(topic.name).partitions) == 1

    # A client too old to know that error has its way, and waits afterwards.
    result, wait_ms = change(connect(broker, app), first_strict_version - 1, topic)
    assert result.error_code == Code.NONE
    assert wait_ms == pytest.approx(4_000_000, rel=0.05)


def test_a_cluster_holds_clients_to_quotas_but_not_its_own_nodes(cluster, app):
    topic = cluster.create_topic({"min.insync.replicas": 3})
    leader = cluster.leader_of(topic)
    entries = [
        quota_entry({"user": None}, consumer_byte_rate=1),
        quota_entry({"client-id": app}, controller_mutation_rate=0.001),
    ]
    leader.client().call("AlterClientQuotas", entries=entries)
    cluster.settle()
    for _ in range(3):
        leader.client().append(topic, [PAYLOAD])
    assert fetch(connect(leader, app), topic)[0] > 0

    first, second, _ = cluster.brokers
    assert create_topic(connect(first, app))[0].error_code == Code.NONE
    result, wait_ms = create_topic(connect(second, app))
    assert (result.error_code, wait_ms > 0) == (Code.THROTTLING_QUOTA_EXCEEDED, True)
