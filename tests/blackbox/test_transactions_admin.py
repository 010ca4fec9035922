"""What operators see of transactions and do to them, and the feature that picks the protocol."""

import re

import pytest

from harness import codec
from harness.client import TOPIC, Topic, succeeded, unique_name
from harness.errors import Code
from harness.steering import SAFE_DOWNGRADE, UPGRADE
from harness.transactions import (
    ABORT,
    PROTOCOLS,
    STATE_TOPIC,
    Producer,
    committed_values,
    last_stable_offset,
    marker_coordinator_epoch,
    marker_type,
    stable_offset,
)
from harness.wait import now_ms, wait_until

FEATURE = "transaction.version"


def test_the_state_topic_is_made_on_first_use_with_the_settings_that_keep_it_safe(broker, client):
    Producer(broker).init()
    assert len(client.metadata(STATE_TOPIC).partitions) == 4
    configs = client.configs(TOPIC, STATE_TOPIC)
    assert {name: each.value for name, each in configs.items() if each.config_source == 1} == {
        "cleanup.policy": "compact",
        "compression.type": "uncompressed",
        "min.insync.replicas": "1",
        "segment.bytes": "104857600",
        "unclean.leader.election.enable": "false",
    }


# DescribeTransactions, ListTransactions and DescribeProducers


def test_describe_follows_a_transaction(broker, client):
    topic = client.create_topic(partitions=3)
    producer = Producer(broker, timeout_ms=123_456).init()
    expected = {
        "error_code": Code.NONE,
        "transactional_id": producer.name,
        "transaction_state": "Empty",
        "transaction_timeout_ms": 123_456,
        "transaction_start_time_ms": -1,
        "producer_id": producer.id,
        "producer_epoch": 0,
        "topics": [],
    }
    assert producer.describe_transactions() == expected

    before_ms = now_ms()
    for partition in (2, 0):
        producer.send(topic, [b"value"], partition)
    ongoing = producer.describe_transactions()
    assert before_ms <= ongoing.transaction_start_time_ms <= now_ms()
    assert [(each.topic, sorted(each.partitions)) for each in ongoing.topics] == [
        (topic.name, [0, 2])
    ]

    producer.commit()
    assert producer.describe_transactions() == expected | {
        "transaction_state": "CompleteCommit",
        "transaction_start_time_ms": ongoing.transaction_start_time_ms,
        "producer_epoch": 1,
    }


def test_describe_answers_for_each_id_in_order(broker, client):
    names = [Producer(broker).init().name, "unheard-of", "", Producer(broker).init().name]
    results = client.call("DescribeTransactions", transactional_ids=names).transaction_states
    assert [each.transactional_id for each in results] == names
    assert [each.error_code for each in results] == [
        Code.NONE,
        Code.TRANSACTIONAL_ID_NOT_FOUND,
        Code.INVALID_REQUEST,
        Code.NONE,
    ]


def test_list_filters_by_state_producer_age_and_pattern(broker, client, topic):
    prefix = unique_name("list")
    producers = {
        word: Producer(broker, name=f"{prefix}-{word}").init()
        for word in ("empty", "open", "committed", "aborted")
    }
    for word in ("committed", "aborted", "open"):
        producers[word].send(topic, [b"value"])
    producers["committed"].commit()
    producers["aborted"].abort()
    began_ms = now_ms()
    wait_until(lambda: now_ms() > began_ms + 2, "the clock to move")

    def listed(version=None, **filters):
        reply = succeeded(client.call("ListTransactions", version, **filters))
        return {
            each.transactional_id.removeprefix(f"{prefix}-"): each
            for each in reply.transaction_states
            if each.transactional_id.startswith(prefix)
        }

    for version in codec.versions("ListTransactions"):
        found = listed(version)
        assert {word: (e.transaction_state, e.producer_id) for word, e in found.items()} == {
            "empty": ("Empty", producers["empty"].id),
            "open": ("Ongoing", producers["open"].id),
            "committed": ("CompleteCommit", producers["committed"].id),
            "aborted": ("CompleteAbort", producers["aborted"].id),
        }
    ids = [producers["open"].id, producers["aborted"].id]
    assert set(listed(state_filters=["Ongoing", "Empty"])) == {"open", "empty"}
    assert set(listed(producer_id_filters=ids)) == {"open", "aborted"}
    assert set(listed(producer_id_filters=ids, state_filters=["Ongoing", "Empty"])) == {"open"}
    assert set(listed(state_filters=["Ongoing"], duration_filter=1)) == {"open"}
    assert set(listed(state_filters=["Ongoing"], duration_filter=3_600_000)) == set()
    assert set(listed(transactional_id_pattern=".*ted")) == {"committed", "aborted"}
    assert set(listed(transactional_id_pattern=re.escape(prefix))) == set()
    assert set(listed(transactional_id_pattern="")) == set(producers)


def test_list_names_the_filters_that_make_no_sense(broker, client):
    Producer(broker).init()
    states = ["Open", "ongoing", "PrepareCommit", "PrepareAbort", "PrepareEpochFence", "Dead"]
    reply = succeeded(client.call("ListTransactions", state_filters=states))
    assert (sorted(reply.unknown_state_filters), reply.transaction_states) == (states[:2], [])
    reply = client.call("ListTransactions", transactional_id_pattern="(")
    assert reply.error_code == Code.INVALID_REGULAR_EXPRESSION


@pytest.mark.parametrize(("protocol", "after"), [(1, (0, 2)), (2, (1, -1))])
def test_a_partition_describes_where_a_producer_s_transaction_began(
    broker, client, topic, protocol, after
):
    client.append(topic, [b"plain"])
    producer = Producer(broker, protocol).init()
    producer.send(topic, [b"a", b"b"])
    producer.send(topic, [b"c"])
    (state,) = client.describe_producers(topic).active_producers
    assert (state.producer_id, state.producer_epoch, state.last_sequence) == (producer.id, 0, 2)
    assert (state.current_txn_start_offset, state.coordinator_epoch) == (1, -1)

    producer.commit()
    marker = client.read_batches(topic)[-1]
    (state,) = client.describe_producers(topic).active_producers
    assert (state.producer_epoch, state.last_sequence) == after
    assert (state.current_txn_start_offset, state.last_timestamp) == (-1, marker.max_timestamp)
    assert state.coordinator_epoch == marker_coordinator_epoch(marker) >= 0


# WriteTxnMarkers


@pytest.mark.parametrize("version", codec.versions("WriteTxnMarkers"))
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_an_operator_s_marker_frees_a_partition(broker, client, topic, version, protocol):
    producer = Producer(broker, protocol).init().init()
    producer.send(topic, [b"stuck"])
    client.append(topic, [b"behind it"])
    stale = producer.write_txn_markers(False, topic, version=version, producer_epoch=0)
    assert (stale, last_stable_offset(client, topic)) == (Code.INVALID_PRODUCER_EPOCH, 0)
    assert producer.write_txn_markers(False, topic, version=version) == Code.NONE
    assert committed_values(broker, topic) == [b"behind it"]


def test_a_marker_of_protocol_2_must_raise_the_epoch_of_an_open_transaction(broker, client, topic):
    """KIP-1228: one at the same epoch is a late copy of the previous transaction's."""
    producer = Producer(broker).init()
    producer.send(topic, [b"value"])

    def write(epoch):
        return producer.write_txn_markers(True, topic, transaction_version=2, producer_epoch=epoch)

    assert (write(0), last_stable_offset(client, topic)) == (Code.INVALID_PRODUCER_EPOCH, 0)
    assert [write(1), write(1)] == [Code.NONE, Code.NONE]
    assert committed_values(broker, topic) == [b"value"]


def test_a_deposed_coordinator_s_marker_is_refused(broker, client, topic):
    producer = Producer(broker, 1).init()
    codes = [producer.write_txn_markers(False, topic, coordinator_epoch=n) for n in (5, 4, 5)]
    assert codes == [Code.NONE, Code.TRANSACTION_COORDINATOR_FENCED, Code.NONE]
    log = client.read_batches(topic)
    assert [(marker_type(each), marker_coordinator_epoch(each)) for each in log] == [(ABORT, 5)] * 2


def test_markers_are_answered_for_each_producer_and_partition(broker, client, topic):
    producers = [Producer(broker, 1).init() for _ in range(2)]
    for producer in producers:
        producer.send(topic, [b"%d" % producer.id])
    topics = [
        {"name": topic.name, "partition_indexes": [0, 1]},
        {"name": "absent", "partition_indexes": [0]},
    ]
    markers = [
        {"producer_id": each.id, "transaction_result": each is producers[1], "topics": topics}
        for each in producers
    ]
    codes = {
        (marker.producer_id, each.name, partition.partition_index): partition.error_code
        for marker in client.call("WriteTxnMarkers", markers=markers).markers
        for each in marker.topics
        for partition in each.partitions
    }
    unknown = Code.UNKNOWN_TOPIC_OR_PARTITION
    assert codes == {
        (producer.id, name, index): code
        for producer in producers
        for name, index, code in (
            (topic.name, 0, 0),
            (topic.name, 1, unknown),
            ("absent", 0, unknown),
        )
    }
    assert committed_values(broker, topic) == [b"%d" % producers[1].id]
    assert client.call("WriteTxnMarkers", markers=[]).markers == []


def test_an_operator_s_marker_frees_a_group_s_pending_offsets(broker, client, topic):
    group = unique_name("group")
    producer = Producer(broker, 1).init()
    producer.send_offset(group, topic, 1)
    ((name, partition),) = producer.partitions()
    assert producer.write_txn_markers(False, Topic(name, topic.id), partition) == Code.NONE
    found = stable_offset(broker, group, topic)
    assert (found.error_code, found.committed_offset) == (Code.NONE, -1)


# transaction.version


def feature(client):
    """The range supported, and the level in force if it is above 0."""
    reply = client.call("ApiVersions", client_software_name="test", client_software_version="1")
    (supported,) = (each for each in reply.supported_features if each.name == FEATURE)
    levels = [each.max_version_level for each in reply.finalized_features if each.name == FEATURE]
    return (supported.min_version, supported.max_version), levels


def update(client, level, upgrade_type):
    updates = [{"feature": FEATURE, "max_version_level": level, "upgrade_type": upgrade_type}]
    code = client.call("UpdateFeatures", feature_updates=updates).error_code
    client.settle()
    return code


def test_a_new_cluster_has_protocol_2_and_leaves_it_only_when_told_to_downgrade(client):
    assert update(client, 3, UPGRADE) == Code.INVALID_UPDATE_VERSION
    assert update(client, 1, UPGRADE) == Code.INVALID_UPDATE_VERSION
    assert feature(client) == ((0, 2), [2])


def test_open_transactions_outlive_changes_of_the_level_which_outlives_a_restart(new_node):
    node = new_node().start()
    client = node.client()
    topic = client.create_topic()
    old, new = Producer(node, 1).init(), Producer(node, 2).init()
    new.send(topic, [b"at 2"])
    assert update(client, 1, SAFE_DOWNGRADE) == Code.NONE
    assert feature(client) == ((0, 2), [1])
    new.send(topic, [b"at 1"])
    new.commit()
    old.send(topic, [b"old at 1"])

    assert update(client, 0, SAFE_DOWNGRADE) == Code.NONE
    elsewhere = client.create_topic()
    code = new.produce(elsewhere, new.batch(elsewhere, [b"at 0"])).error_code
    assert code == (Code.NONE if node.is_klamm else Code.UNSUPPORTED_VERSION)
    old.commit()
    old.send(topic, [b"old at 0"])
    node.restart("kill")
    client = node.client()
    assert feature(client) == ((0, 2), [])

    assert update(client, 2, UPGRADE) == Code.NONE
    assert feature(client) == ((0, 2), [2])
    old.commit()
    assert committed_values(node, topic) == [b"at 2", b"at 1", b"old at 1", b"old at 0"]
