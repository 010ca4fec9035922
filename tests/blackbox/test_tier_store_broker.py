"""A broker on the stores other than the folder: MinIO, a plug-in, and S3 reached with a role."""

import random

import pytest

from harness import tier
from harness.errors import Code
from harness.http_proxy import Proxy
from harness.minio import SECRET_KEY
from harness.mock_aws import MockRoles
from harness.object_store import CLASS
from harness.wait import wait_for_value, wait_until

pytestmark = pytest.mark.klamm_only("Kafka has no store of its own")

MIB = 1 << 20
BROKER = 4  # The kind of resource, in DescribeConfigs.


def tiered_topic(node):
    topic = node.client().create_topic(config=tier.TIERED)
    tier.fill_tier(node.client(), topic, 35)
    return topic


def test_a_plugin_holds_a_topic_until_it_is_deleted(new_node, program, tmp_path):
    library = program.klamm.with_name("flat_storage.so")
    store = {CLASS: str(library), "rsm.config.flat.folder": str(tmp_path)}
    node = new_node(tier.quick_settings() | store).start()
    topic = tiered_topic(node)
    assert len(list(tmp_path.glob("*.log"))) == 3
    node.restart()
    assert tier.read(node.client(), topic) == tier.values(0, 35)
    assert "rsm.config" not in node.log()
    node.client().delete_topic(topic)
    wait_for_value(lambda: list(tmp_path.iterdir()), [])


def test_a_broker_goes_on_when_its_roles_keys_expire(mock_s3, new_node):
    settings = tier.quick_settings() | mock_s3.new_bucket().settings(credentials=False)
    with MockRoles(mock_s3) as roles:
        node = new_node(settings).start(env=roles.instance())
        topic = tiered_topic(node)
        roles.issued[0].expires_at = 0
        tier.fill_tier(node.client(), topic, 55)
        assert tier.read(node.client(), topic) == tier.values(0, 55)
        assert set(mock_s3.signers[1:]) == {keys.id for keys in roles.issued[:2]}
        assert not [word for word in ("s3cr3t", "t0k3n", "s3ss10n") if word in node.log()]


def test_a_missing_bucket_is_named_and_no_secret_is_shown(mock_s3, new_node):
    bucket = mock_s3.new_bucket()
    contents = mock_s3.buckets.pop(bucket.name)
    node = new_node(tier.quick_settings() | bucket.settings()).start()
    client = node.client()
    topic = client.create_topic(config=tier.TIERED)
    tier.fill(client, topic, 35)
    wait_until(lambda: "there is no such bucket" in node.log(), "the fault to be logged")
    assert f"s3://{bucket.name}" in node.log()
    assert tier.local_starts(node, topic) == [0, 10, 20, 30]
    assert SECRET_KEY not in node.log() + repr(client.configs(BROKER, str(node.id)))
    mock_s3.buckets[bucket.name] = contents
    tier.wait_until_moved(client, topic, 30)


@pytest.mark.full
def test_a_broker_stops_while_s3_hangs(mock_s3, new_node):
    patient = {"rsm.config.storage.s3.socket.timeout.ms": 3_600_000}
    with Proxy(mock_s3.address) as proxy:
        settings = mock_s3.new_bucket().settings(proxy.address) | patient
        node = new_node(tier.quick_settings() | settings).start()
        proxy.hang()
        topic = node.client().create_topic(config=tier.TIERED)
        tier.fill(node.client(), topic, 35)
        wait_until(lambda: proxy.struck, "a request to hang")
        node.stop()
        proxy.heal()
        tier.wait_until_moved(node.start().client(), topic, 30)
        assert tier.read(node.client(), topic) == tier.values(0, 35)
        node.stop()


@pytest.mark.full
def test_large_segments_go_to_minio_and_come_back(bucket, s3_proxy, new_node):
    more = {
        "rsm.config.key.prefix": "logs/",
        "rsm.config.storage.s3.multipart.upload.part.size": 5 * MIB,
    }
    node = new_node(tier.quick_settings() | bucket.settings(s3_proxy.address) | more).start()
    bucket.write("logs/stranger", b"")
    topic = node.client().create_topic(config=tier.TIERED | {"internal.segment.bytes": 12 * MIB})
    values = [random.Random(number).randbytes(MIB - 1000) for number in range(30)]
    for value in values:
        node.client().append(topic, [value])
    tier.wait_until_moved(node.client(), topic, 24)
    assert len([request for request in s3_proxy.requests if "partNumber" in request.query]) == 6
    node.restart("kill")
    assert tier.read(node.client(), topic) == values
    node.client().delete_topic(topic)
    wait_for_value(bucket.keys, ["logs/stranger"])
    assert bucket.unfinished_uploads() == []


@pytest.mark.full
def test_damage_on_the_way_from_minio_never_reaches_a_consumer(bucket, s3_proxy, new_node):
    node = new_node(tier.quick_settings() | bucket.settings(s3_proxy.address)).start()
    topic = tiered_topic(node)
    node.stop()
    s3_proxy.damage_downloads(lambda request: request.path.endswith(".log"))
    client = node.start().client()

    def is_refused():
        result = client.fetch(topic, 0)
        assert not result.batches
        return result.error_code == Code.KAFKA_STORAGE_ERROR

    wait_until(is_refused, "a storage error")
    s3_proxy.heal()
    wait_until(lambda: client.fetch(topic, 0).batches, "the records")
    assert tier.read(client, topic) == tier.values(0, 35)
