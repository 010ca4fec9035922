"""ApiVersions, from which clients decide everything else."""

import struct

import pytest

from harness import codec
from harness.codec import versions
from harness.errors import Code
from harness.node import NODE_ID

SOFTWARE = {"client_software_name": "harness", "client_software_version": "1.0"}

SERVED = [
    "AlterConfigs",
    "ApiVersions",
    "CreatePartitions",
    "CreateTopics",
    "DeleteGroups",
    "DeleteRecords",
    "DeleteTopics",
    "DescribeCluster",
    "DescribeConfigs",
    "DescribeGroups",
    "DescribeLogDirs",
    "DescribeProducers",
    "DescribeTopicPartitions",
    "Fetch",
    "FindCoordinator",
    "Heartbeat",
    "IncrementalAlterConfigs",
    "InitProducerId",
    "JoinGroup",
    "LeaveGroup",
    "ListConfigResources",
    "ListGroups",
    "ListOffsets",
    "Metadata",
    "OffsetCommit",
    "OffsetDelete",
    "OffsetFetch",
    "OffsetForLeaderEpoch",
    "Produce",
    "SyncGroup",
]


def ranges(reply):
    return {api.api_key: range(api.min_version, api.max_version + 1) for api in reply.api_keys}


def key(api):
    return codec.message(f"{api}Request").api_key


@pytest.mark.parametrize("version", versions("ApiVersions"))
def test_every_api_is_advertised_at_kafkas_versions(client, version):
    reply = client.call("ApiVersions", version, **SOFTWARE)
    assert reply.error_code == Code.NONE
    assert len(ranges(reply)) == len(reply.api_keys)
    expected = {api: versions(api) for api in SERVED}
    # Older librdkafka compresses nothing unless Produce v0 is listed, though it is not served.
    expected["Produce"] = range(versions("Produce").stop)
    assert {api: ranges(reply).get(key(api)) for api in SERVED} == expected


def test_the_response_header_has_no_tags_under_a_flexible_body(client):
    request = client.encode("ApiVersions", 3, SOFTWARE)
    client.send_bytes(request.frame)
    payload = client.receive_payload()
    assert payload[:6] == struct.pack(">ih", request.correlation_id, 0)
    assert payload[6] > len(SERVED)  # The count of APIs plus one, where a tag byte would put 0.


def test_a_version_from_the_future_is_answered_in_v0_and_the_socket_stays(client):
    request = client.encode("ApiVersions", 99, SOFTWARE)
    body = b"a body that no one can parse yet"
    client.send_bytes(struct.pack(">i", len(request.payload + body)) + request.payload + body)
    payload = client.receive_payload()
    assert payload[:4] == struct.pack(">i", request.correlation_id)
    reply = codec.message("ApiVersionsResponse").decode(0, payload[4:])
    assert reply.error_code == Code.UNSUPPORTED_VERSION
    assert ranges(reply) == {key("ApiVersions"): versions("ApiVersions")}
    assert client.call("ApiVersions", 3, **SOFTWARE).error_code == Code.NONE


@pytest.mark.parametrize("version", versions("ApiVersions", since=3))
def test_metadata_version_is_finalized_within_its_supported_range(client, version):
    reply = client.call("ApiVersions", version, **SOFTWARE)
    (supported,) = (f for f in reply.supported_features if f.name == "metadata.version")
    (finalized,) = (f for f in reply.finalized_features if f.name == "metadata.version")
    assert reply.finalized_features_epoch >= 0
    assert finalized.min_version_level == finalized.max_version_level
    assert 7 <= supported.min_version <= finalized.max_version_level <= supported.max_version


def test_v3_leaves_out_features_whose_minimum_is_zero(client):
    old = client.call("ApiVersions", 3, **SOFTWARE).supported_features
    new = client.call("ApiVersions", 4, **SOFTWARE).supported_features
    assert {f.name for f in old} == {f.name for f in new if f.min_version > 0}


@pytest.mark.parametrize("field", SOFTWARE)
@pytest.mark.parametrize("text", ["", "two words", "-dash", "dot."])
def test_an_illegal_software_name_or_version_is_refused(client, field, text):
    reply = client.call("ApiVersions", 3, **(SOFTWARE | {field: text}))
    assert (reply.error_code, reply.api_keys) == (Code.INVALID_REQUEST, [])


def test_v5_tells_a_client_that_it_has_reached_the_wrong_node(client):
    cluster_id = client.call("Metadata").cluster_id

    def ask(**expected):
        return client.call("ApiVersions", 5, **SOFTWARE, **expected).error_code

    assert ask(cluster_id=cluster_id, node_id=NODE_ID) == Code.NONE
    assert ask(cluster_id=cluster_id, node_id=NODE_ID + 1) == Code.REBOOTSTRAP_REQUIRED
    assert ask(cluster_id="another", node_id=NODE_ID) == Code.REBOOTSTRAP_REQUIRED
    assert ask(cluster_id=cluster_id) == Code.INVALID_REQUEST
    assert ask(node_id=NODE_ID) == Code.INVALID_REQUEST
