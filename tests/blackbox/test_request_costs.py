"""Small requests that could buy a great deal of the broker's time or memory."""

import pytest

from harness.batches import build
from harness.client import BROKER, TOPIC, Topic
from harness.errors import Code

pytestmark = pytest.mark.klamm_only("these bounds are Klamm's own")


def test_a_name_too_long_for_a_topic_is_not_quoted_for_each_partition(client, topic):
    result = client.produce(Topic("x" * 32_767, topic.id), build([b"x"]), version=12)
    assert result.error_code == Code.UNKNOWN_TOPIC_OR_PARTITION
    assert result.error_message == "no topic has a name of over 249 characters"


def test_an_assignment_allocates_nothing_on_the_word_of_its_first_partition(new_node):
    node = new_node().start()
    client = node.client()
    assignments = [{"broker_ids": [1] * 1000}] + [{"broker_ids": []}] * 999
    topics = [
        {"name": client.create_topic().name, "count": 2, "assignments": assignments}
        for _ in range(30)
    ]
    before = node.memory_bytes("VmHWM")
    results = client.call("CreatePartitions", topics=topics).results
    assert [result.error_code for result in results] == [Code.INVALID_REPLICA_ASSIGNMENT] * 30
    assert node.memory_bytes("VmHWM") - before < 30 << 20


def times_described(client, kind, names, key):
    resources = [
        {"resource_type": kind, "resource_name": name, "configuration_keys": [key]}
        for name in names
    ]
    codes = [
        each.error_code for each in client.call("DescribeConfigs", resources=resources).results
    ]
    count = codes.count(Code.NONE)
    assert codes == [Code.NONE] * count + [Code.INVALID_REQUEST] * (len(names) - count)
    return count


def test_describing_a_resource_over_and_over_stops_the_sooner_the_larger_it_is(client):
    key = "leader.replication.throttled.replicas"
    plain = client.create_topic()
    large = client.create_topic({key: ",".join(f"{index}:1" for index in range(4500))})
    assert times_described(client, TOPIC, [plain.name] * 500, key) == 500
    assert 2 <= times_described(client, TOPIC, [large.name] * 500, key) < 200
    spellings = ["0" * zeros + "1" for zeros in range(1500)]
    assert 2 <= times_described(client, BROKER, spellings, "node.id") < 1500
