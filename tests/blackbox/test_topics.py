"""CreateTopics, DeleteTopics, CreatePartitions, DeleteRecords and DescribeLogDirs."""

import uuid

import pytest

from harness.batches import build
from harness.client import TIMEOUT_MS, TOPIC, Topic, config_entries, unique_name
from harness.codec import ZERO_UUID, versions
from harness.errors import Code
from harness.node import NODE_ID
from harness.wait import wait_for_value

UNKNOWN = Code.UNKNOWN_TOPIC_OR_PARTITION


def spec(**fields):
    return {"name": unique_name(), "num_partitions": 1, "replication_factor": 1} | fields


def placed(*brokers, indexes=None):
    """A topic whose partitions are assigned by hand."""
    pairs = zip(indexes or range(len(brokers)), brokers, strict=True)
    assignments = [{"partition_index": index, "broker_ids": ids} for index, ids in pairs]
    return {"num_partitions": -1, "replication_factor": -1, "assignments": assignments}


def create(client, topic, version=None, **fields):
    (result,) = client.call("CreateTopics", version, topics=[topic], **fields).topics
    assert result.name == topic["name"]
    return result


def partition_count(client, name):
    client.settle()
    return len(client.metadata(name).partitions)


@pytest.mark.parametrize("version", versions("CreateTopics"))
def test_create_topics(client, version):
    wanted = spec(num_partitions=3, configs=config_entries({"retention.ms": 123456}))
    result = create(client, wanted, version)
    topic = client.find_topic(result.name)
    assert (result.error_code, result.error_message) == (Code.NONE, None)
    assert result.topic_id == (topic.id if version >= 7 else ZERO_UUID)
    assert client.append(topic, [b"x"], partition=2) == 0
    described = client.configs(TOPIC, topic.name)
    assert described["retention.ms"].value == "123456"
    if version >= 5:
        assert (result.num_partitions, result.replication_factor) == (3, 1)
        assert {c.name: (c.value, c.config_source) for c in result.configs} == {
            c.name: (c.value, c.config_source) for c in described.values()
        }


def test_minus_one_means_the_brokers_default(client):
    result = create(client, spec(num_partitions=-1, replication_factor=-1))
    assert (result.error_code, result.num_partitions, result.replication_factor) == (
        Code.NONE,
        1,
        1,
    )


def test_partitions_can_be_assigned_by_hand(client):
    result = create(client, spec(**placed([NODE_ID], [NODE_ID], indexes=[1, 0])))
    assert (result.error_code, result.num_partitions, result.replication_factor) == (
        Code.NONE,
        2,
        1,
    )
    assert partition_count(client, result.name) == 2


def test_the_longest_name_can_be_created_written_and_deleted(client):
    topic = client.create_topic(name=unique_name().ljust(249, "x"), partitions=11)
    assert client.append(topic, [b"x"], partition=10) == 0
    client.delete_topic(topic)


REFUSED = {
    "empty name": ({"name": ""}, Code.INVALID_TOPIC_EXCEPTION),
    "dot dot": ({"name": ".."}, Code.INVALID_TOPIC_EXCEPTION),
    "slash": ({"name": "a/b"}, Code.INVALID_TOPIC_EXCEPTION),
    "long name": ({"name": "x" * 250}, Code.INVALID_TOPIC_EXCEPTION),
    "the metadata topic": ({"name": "__cluster_metadata"}, Code.INVALID_REQUEST),
    "0 partitions": ({"num_partitions": 0}, Code.INVALID_PARTITIONS),
    "-2 partitions": ({"num_partitions": -2}, Code.INVALID_PARTITIONS),
    "two billion partitions": ({"num_partitions": 2**31 - 1}, Code.POLICY_VIOLATION),
    "0 replicas": ({"replication_factor": 0}, Code.INVALID_REPLICATION_FACTOR),
    "-2 replicas": ({"replication_factor": -2}, Code.INVALID_REPLICATION_FACTOR),
    "more replicas than brokers": ({"replication_factor": 2}, Code.INVALID_REPLICATION_FACTOR),
    "count and assignment": (placed([NODE_ID]) | {"num_partitions": 1}, Code.INVALID_REQUEST),
    "factor and assignment": (placed([NODE_ID]) | {"replication_factor": 1}, Code.INVALID_REQUEST),
    "unknown broker": (placed([99]), Code.INVALID_REPLICA_ASSIGNMENT),
    "broker twice": (placed([NODE_ID, NODE_ID]), Code.INVALID_REPLICA_ASSIGNMENT),
    "no broker": (placed([]), Code.INVALID_REPLICA_ASSIGNMENT),
    "index gap": (placed([NODE_ID], [NODE_ID], indexes=[0, 2]), Code.INVALID_REPLICA_ASSIGNMENT),
    "index twice": (placed([NODE_ID], [NODE_ID], indexes=[0, 0]), Code.INVALID_REPLICA_ASSIGNMENT),
    "unknown setting": ({"configs": config_entries({"no.such": 1})}, Code.INVALID_CONFIG),
    "bad value": ({"configs": config_entries({"retention.ms": "soon"})}, Code.INVALID_CONFIG),
    "null value": ({"configs": config_entries({"retention.ms": None})}, Code.INVALID_CONFIG),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_topic_is_refused_with_a_reason(client, case):
    fields, code = REFUSED[case]
    wanted = spec(**fields)
    for validate_only in (True, False):
        result = create(client, wanted, validate_only=validate_only)
        assert (result.error_code, result.topic_id, result.num_partitions) == (code, ZERO_UUID, -1)
        assert result.error_message
    assert partition_count(client, wanted["name"]) == 0


def test_a_name_is_taken_also_with_dots_for_underscores(client):
    name = client.create_topic(name=unique_name("a.b")).name
    assert create(client, spec(name=name)).error_code == Code.TOPIC_ALREADY_EXISTS
    twin = spec(name=name.replace(".", "_"))
    assert create(client, twin).error_code == Code.INVALID_TOPIC_EXCEPTION


def test_each_topic_of_a_request_has_its_own_outcome(client):
    good, bad, twice = spec(), spec(num_partitions=0), spec()
    reply = client.call("CreateTopics", topics=[twice, bad, good, twice])
    assert sorted((t.name, t.error_code) for t in reply.topics) == sorted(
        [
            (good["name"], Code.NONE),
            (bad["name"], Code.INVALID_PARTITIONS),
            (twice["name"], Code.INVALID_REQUEST),
        ]
    )
    assert [partition_count(client, t["name"]) for t in (good, bad, twice)] == [1, 0, 0]


def test_validate_only_creates_nothing(client):
    result = create(client, spec(num_partitions=2), validate_only=True)
    assert (result.error_code, result.num_partitions) == (Code.NONE, 2)
    assert partition_count(client, result.name) == 0


def test_of_racing_creations_exactly_one_wins(broker):
    wanted, racers = spec(), [broker.client() for _ in range(8)]
    for racer in racers:
        racer.send("CreateTopics", topics=[wanted])
    codes = sorted(racer.receive().topics[0].error_code for racer in racers)
    assert codes == [Code.NONE] + [Code.TOPIC_ALREADY_EXISTS] * 7


def delete(client, *topics, version=None):
    names = [topic.get("name") for topic in topics]
    body = {"topics": topics, "topic_names": names, "timeout_ms": TIMEOUT_MS}
    return client.call("DeleteTopics", version, **body).responses


@pytest.mark.parametrize("version", versions("DeleteTopics"))
def test_delete_topics_by_name(client, topic, version):
    missing = unique_name()
    results = delete(client, {"name": topic.name}, {"name": missing}, version=version)
    assert {r.name: (r.error_code, r.topic_id) for r in results} == {
        topic.name: (Code.NONE, topic.id if version >= 6 else ZERO_UUID),
        missing: (UNKNOWN, ZERO_UUID),
    }
    client.wait_until_gone(topic.name)


def test_delete_topics_by_id(client, topic):
    stranger = uuid.uuid4()
    results = delete(client, {"topic_id": topic.id}, {"topic_id": stranger})
    assert {r.topic_id: (r.error_code, r.name) for r in results} == {
        topic.id: (Code.NONE, topic.name),
        stranger: (Code.UNKNOWN_TOPIC_ID, None),
    }
    client.wait_until_gone(topic.name)


def test_an_ambiguous_deletion_deletes_nothing(client, topic):
    name, topic_id = {"name": topic.name}, {"topic_id": topic.id}
    for entries in ([{}], [name | topic_id], [name, name], [topic_id, topic_id], [name, topic_id]):
        assert [r.error_code for r in delete(client, *entries)] == [Code.INVALID_REQUEST], entries
    assert partition_count(client, topic.name) == 1


def test_a_topic_created_again_starts_afresh(broker, client):
    old = client.create_topic({"retention.ms": 123456}, partitions=2)
    producer = {"producer_id": client.new_producer_id(), "producer_epoch": 0, "base_sequence": 0}
    client.append(old, [b"old"], **producer)
    folder = broker.partition_dir(old.name, 1)
    client.delete_topic(old)
    new = client.create_topic(name=old.name)
    assert new.id != old.id
    assert client.configs(TOPIC, new.name)["retention.ms"].value == "604800000"
    client.append(new, [b"new"], **producer)
    assert client.read_values(new) == [b"new"]
    wait_for_value(folder.exists, False)


def grow(client, name, count, assignments=None, *, version=None, **fields):
    lists = assignments and [{"broker_ids": ids} for ids in assignments]
    topics = [{"name": name, "count": count, "assignments": lists}]
    reply = client.call("CreatePartitions", version, topics=topics, timeout_ms=TIMEOUT_MS, **fields)
    (result,) = reply.results
    assert result.name == name
    return result.error_code


@pytest.mark.parametrize("version", versions("CreatePartitions"))
def test_create_partitions_keeps_the_old_ones(client, topic, version):
    client.append(topic, [b"kept"])
    assert grow(client, topic.name, 3, version=version) == Code.NONE
    assert grow(client, topic.name, 4, [[NODE_ID]], version=version) == Code.NONE
    client.wait_until_served(topic, partitions=4)
    assert client.append(topic, [b"new"], partition=3) == 0
    assert client.read_values(topic) == [b"kept"]


def test_create_partitions_refuses_what_cannot_be_done(client):
    name = client.create_topic(partitions=2).name
    assert grow(client, unique_name(), 3) == UNKNOWN
    assert grow(client, name, 2) == Code.INVALID_PARTITIONS
    assert grow(client, name, 1) == Code.INVALID_PARTITIONS
    assert grow(client, name, -1) == Code.INVALID_PARTITIONS
    assert grow(client, name, 4, [[NODE_ID]]) == Code.INVALID_REPLICA_ASSIGNMENT
    assert grow(client, name, 3, [[99]]) == Code.INVALID_REPLICA_ASSIGNMENT
    assert grow(client, name, 3, [[NODE_ID, NODE_ID]]) == Code.INVALID_REPLICA_ASSIGNMENT
    assert grow(client, name, 3, validate_only=True) == Code.NONE
    twice = [{"name": name, "count": 3, "assignments": None}] * 2
    reply = client.call("CreatePartitions", topics=twice, timeout_ms=TIMEOUT_MS)
    assert [result.error_code for result in reply.results] == [Code.INVALID_REQUEST]
    assert partition_count(client, name) == 2


def test_two_billion_more_partitions_are_refused(client, topic):
    assert grow(client, topic.name, 2**31 - 1) == Code.POLICY_VIOLATION
    assert partition_count(client, topic.name) == 1


def trim(client, topic, offset, **options):
    result = client.delete_records(topic, offset, **options)
    return result.error_code, result.low_watermark


@pytest.mark.parametrize("version", versions("DeleteRecords"))
def test_delete_records_moves_the_log_start_forward_only(client, topic, version):
    client.append(topic, [b"a", b"b", b"c"])
    assert trim(client, topic, 2, version=version) == (Code.NONE, 2)
    assert trim(client, topic, 1, version=version) == (Code.NONE, 2)
    assert client.read_values(topic) == [b"c"]
    assert client.fetch(topic, 2).log_start_offset == 2
    assert client.produce(topic, build([b"d"])).log_start_offset == 2


def test_minus_one_deletes_up_to_the_high_watermark_and_offsets_go_on(client, topic):
    client.append(topic, [b"a", b"b"])
    assert trim(client, topic, -1) == (Code.NONE, 2)
    assert client.append(topic, [b"c"]) == 2
    assert client.read_values(topic) == [b"c"]


def test_delete_records_refuses_what_cannot_be_done(client, topic):
    client.append(topic, [b"a"])
    assert trim(client, topic, 2) == (Code.OFFSET_OUT_OF_RANGE, -1)
    assert trim(client, topic, -2) == (Code.OFFSET_OUT_OF_RANGE, -1)
    assert trim(client, topic, 0, partition=1) == (UNKNOWN, -1)
    assert trim(client, Topic(unique_name(), ZERO_UUID), 0) == (UNKNOWN, -1)
    compacted = client.create_topic({"cleanup.policy": "compact"})
    assert trim(client, compacted, 0) == (Code.POLICY_VIOLATION, -1)
    assert client.read_values(topic) == [b"a"]


@pytest.mark.parametrize("version", versions("DescribeLogDirs"))
def test_describe_log_dirs_gives_the_size_of_the_partitions_asked_for(broker, client, version):
    topic = client.create_topic(partitions=2)
    batch = build([bytes(1000)])
    client.produce(topic, batch, partition=1)
    wanted = [{"topic": topic.name, "partitions": [1, 7]}, {"topic": "missing", "partitions": [0]}]
    reply = client.call("DescribeLogDirs", version, topics=wanted)
    (result,) = reply.results
    assert (reply.error_code, result.error_code) == (Code.NONE, Code.NONE)
    assert (result.log_dir, result.is_cordoned) == (str(broker.log_dirs[0]), False)
    size = {"partition_size": len(batch), "offset_lag": 0, "is_future_key": False}
    assert result.topics == [{"name": topic.name, "partitions": [{"partition_index": 1} | size]}]
    if version >= 4:
        assert result.total_bytes >= result.usable_bytes > 0


def test_for_describe_log_dirs_null_means_all_topics_and_empty_means_none(client, topic):
    (everything,) = client.call("DescribeLogDirs", topics=None).results
    (nothing,) = client.call("DescribeLogDirs", topics=[]).results
    assert topic.name in {entry.name for entry in everything.topics}
    assert nothing.topics == []
