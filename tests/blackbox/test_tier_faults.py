"""A broker that tiers to MinIO, through a proxy that fails, or holds a request for a kill -9."""

import contextlib
import threading
from pathlib import PurePath

import pytest

from harness import tier
from harness.client import LATEST_TIERED, fetch_topic, fetched_partitions, succeeded
from harness.errors import Code
from harness.http_proxy import HangUpError
from harness.metrics import metric
from harness.tier import SMALL_SEGMENTS, TIERED, values
from harness.wait import PATIENCE_S, wait_for_value, wait_until

pytestmark = [pytest.mark.full, pytest.mark.klamm_only("Kafka has no store for S3")]

SUFFIXES = (".log", ".manifest", ".snapshot")


@pytest.fixture
def broker(new_node, bucket, s3_proxy):
    own = {
        "http.listener": "127.0.0.1:0",
        "remote.fetch.max.wait.ms": 100,
        "rsm.config.storage.s3.multipart.upload.part.size": 5 << 20,
    }
    return new_node(tier.quick_settings() | bucket.settings(s3_proxy.address) | own).start()


@pytest.fixture
def topic(client):
    """Its first five records are an idempotent producer's, so each segment has a snapshot."""
    topic = client.create_topic(TIERED)
    tier.fill(client, topic, 5, producer_id=7, producer_epoch=0, base_sequence=0)
    return topic


def wait_for_only(bucket, *starts):
    def contents():
        return sorted((int(key.name[:20]), key.suffix) for key in map(PurePath, bucket.keys()))

    wait_for_value(contents, [(start, suffix) for start in starts for suffix in SUFFIXES])


def wait_for_blame(broker, bucket, operation):
    labels = (f'store="s3://{bucket.name}', f'operation="{operation}"')
    wait_until(lambda: metric(broker, "klamm_tier_errors_total", *labels), "an error to count")
    assert f"cannot {operation} tiered data in s3://{bucket.name}" in broker.log()


def assert_local_traffic_flows(broker):
    """On enough connections to reach every event loop."""
    for _ in range(8):
        client = broker.client()
        plain = client.create_topic(SMALL_SEGMENTS)
        tier.fill(client, plain, 15)
        assert client.read_values(plain) == values(0, 15)


# A store that fails


@pytest.mark.parametrize("fault", ["hang", "down", "damage_uploads", "damage_downloads"])
def test_a_store_that_cannot_take_copies_costs_no_segment(
    broker, client, topic, bucket, s3_proxy, fault
):
    getattr(s3_proxy, fault)()
    tier.fill(client, topic, 35)
    wait_until(lambda: s3_proxy.struck, "a request to be struck")
    assert_local_traffic_flows(broker)
    wait_for_blame(broker, bucket, "copy")
    assert tier.local_starts(broker, topic) == [0, 10, 20, 30]
    assert client.list_offsets(topic, LATEST_TIERED).offset == -1
    assert client.read_values(topic) == values(0, 35)

    s3_proxy.heal()
    tier.wait_until_moved(client, topic, 30)
    assert tier.read(client, topic) == values(0, 35)
    wait_for_only(bucket, 0, 10, 20)


@pytest.mark.parametrize("fault", ["hang", "down", "damage_downloads"])
def test_a_store_that_cannot_be_read_fails_only_tiered_offsets(
    broker, client, topic, bucket, s3_proxy, fault
):
    tier.fill_tier(client, topic, 35)
    getattr(s3_proxy, fault)()
    plain = client.create_topic()
    client.append(plain, [b"local"])

    def fetch_both():
        wanted = [fetch_topic(topic, {0: 0}), fetch_topic(plain, {0: 0})]
        remote, local = fetched_partitions(client.call("Fetch", topics=wanted))
        assert not remote.batches
        assert local.batches[0].records[0].value == b"local"
        return remote.error_code

    fetch_both()
    assert_local_traffic_flows(broker)
    assert tier.read(client, topic, 30) == values(30, 35)
    wait_for_value(fetch_both, Code.KAFKA_STORAGE_ERROR)
    wait_for_blame(broker, bucket, "fetch")

    s3_proxy.heal()
    for offset in range(30):  # A read ahead that began in the outage may yet fail for any of them.
        wait_until(lambda at=offset: client.fetch(topic, at).batches, "the tier to be read again")
    assert tier.read(client, topic) == values(0, 35)


def test_a_store_slower_than_a_fetch_waits_is_still_read(client, topic, s3_proxy):
    tier.fill_tier(client, topic, 25)
    s3_proxy.slow(0.4)
    assert not succeeded(client.fetch(topic, 0)).batches
    assert tier.read(client, topic) == values(0, 25)


def test_a_search_by_time_in_a_hung_store_ends_at_the_clients_limit(
    broker, client, topic, s3_proxy
):
    tier.fill_tier(client, topic, 15)
    s3_proxy.hang()
    wanted = [{"name": topic.name, "partitions": [{"partition_index": 0, "timestamp": 0}]}]
    reply = client.call("ListOffsets", replica_id=-1, topics=wanted, timeout_ms=200)
    assert reply.topics[0].partitions[0].error_code == Code.REQUEST_TIMED_OUT
    s3_proxy.heal()
    assert succeeded(client.list_offsets(topic, 0)).offset == 0


def test_a_broker_stops_and_starts_while_the_store_hangs(broker, client, topic, s3_proxy):
    tier.fill_tier(client, topic, 15)
    s3_proxy.hang()
    client.fetch(topic, 0)
    tier.fill(client, topic, 25)
    wait_until(lambda: s3_proxy.struck >= 2, "a read and a copy to hang")
    broker.restart()
    assert tier.read(broker.client(), topic, 10) == values(10, 25)
    s3_proxy.heal()
    assert tier.read(broker.client(), topic) == values(0, 25)


def test_a_deletion_is_finished_once_the_store_is_back(broker, client, topic, bucket, s3_proxy):
    tier.fill_tier(client, topic, 35)
    s3_proxy.down()
    succeeded(client.delete_records(topic, 20))
    wait_for_blame(broker, bucket, "delete")
    assert client.start_offset(topic) == 20
    s3_proxy.heal()
    wait_for_only(bucket, 20)


# kill -9


@contextlib.contextmanager
def killed_at(broker, proxy, is_step, is_done):
    """Kills the broker once the block has led to such a request, which the store has either
    carried out or not, and starts it again."""
    reached, killed = threading.Event(), threading.Event()

    def hold(request):
        if is_done:
            proxy.forward(request)
        reached.set()
        killed.wait(PATIENCE_S)
        raise HangUpError

    proxy.inject(hold, is_step)
    yield
    wait_until(reached.is_set, "the request")
    broker.kill()
    killed.set()
    proxy.heal()
    broker.start()


def step(method, suffix):
    """Of the segment that starts at offset 10."""

    def is_step(request):
        name = PurePath(request.path).name
        return request.method == method and name.startswith(f"{10:020}") and name.endswith(suffix)

    return is_step


@pytest.mark.parametrize(
    ("method", "suffix", "is_done"),
    [
        ("PUT", ".log", False),
        ("PUT", ".log", True),
        ("PUT", ".snapshot", False),
        ("PUT", ".snapshot", True),
        ("PUT", ".manifest", True),
        ("GET", ".manifest", True),
    ],
)
def test_a_kill_during_a_copy_loses_nothing_and_leaves_no_orphan(
    broker, client, topic, bucket, s3_proxy, method, suffix, is_done
):
    with killed_at(broker, s3_proxy, step(method, suffix), is_done):
        tier.fill(client, topic, 35)
    client = broker.client()
    tier.wait_until_moved(client, topic, 30)
    wait_for_only(bucket, 0, 10, 20)
    assert tier.read(client, topic) == values(0, 35)
    wait_for_value(lambda: metric(broker, "klamm_tier_segments"), 3)


def test_a_kill_between_the_parts_of_a_large_copy_leaves_no_upload(
    broker, client, bucket, s3_proxy
):
    topic = client.create_topic(TIERED | {"internal.segment.bytes": 12_500_000})
    sent = [tier.value_at(offset) * 5000 for offset in range(13)]
    with killed_at(broker, s3_proxy, lambda request: request.query.get("partNumber") == "2", True):
        for value in sent:
            client.append(topic, [value])
    tier.wait_until_moved(broker.client(), topic, 12)
    wait_for_value(lambda: (bucket.unfinished_uploads(), len(bucket.keys())), ([], 2))
    assert tier.read(broker.client(), topic) == sent


DELETION_STEPS = [(".manifest", False), (".manifest", True), (".snapshot", True), (".log", True)]


@pytest.mark.parametrize(("suffix", "is_done"), DELETION_STEPS)
def test_a_kill_during_a_deletion_neither_undoes_it_nor_leaves_an_orphan(
    broker, client, topic, bucket, s3_proxy, suffix, is_done
):
    tier.fill_tier(client, topic, 35)
    with killed_at(broker, s3_proxy, step("DELETE", suffix), is_done):
        succeeded(client.delete_records(topic, 20))
    client = broker.client()
    wait_for_only(bucket, 20)
    assert tier.read(client, topic, 20) == values(20, 35)
    assert client.start_offset(topic) == 20
    wait_for_value(lambda: metric(broker, "klamm_tier_segments"), 1)


@pytest.mark.parametrize(("suffix", "is_done"), DELETION_STEPS)
def test_a_kill_during_a_topics_deletion_leaves_no_orphan(
    broker, client, topic, bucket, s3_proxy, suffix, is_done
):
    tier.fill_tier(client, topic, 35)
    with killed_at(broker, s3_proxy, step("DELETE", suffix), is_done):
        client.delete_topic(topic)
    wait_for_only(bucket)
    wait_for_value(lambda: metric(broker, "klamm_tier_segments"), 0)


def test_a_copy_that_lands_after_its_topic_is_deleted_is_removed(
    broker, client, topic, bucket, s3_proxy
):
    s3_proxy.hang(step("PUT", ".log"))
    tier.fill(client, topic, 25)
    wait_until(lambda: s3_proxy.struck, "the copy to hang")
    client.delete_topic(topic)
    assert_local_traffic_flows(broker)
    s3_proxy.heal()
    wait_for_value(lambda: metric(broker, "klamm_tier_segments"), 0)
    wait_for_only(bucket)
