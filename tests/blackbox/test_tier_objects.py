"""What Klamm keeps in a folder, and what it does when that is added to, damaged or all it has."""

import json

import crc32c
import pytest

from harness import tier
from harness.client import LATEST_TIERED, succeeded
from harness.cluster import new_cluster_id as new_id
from harness.errors import Code
from harness.metrics import metric
from harness.tier import SEGMENT_BYTES, TIERED, values
from harness.wait import now_ms, wait_for_value, wait_until

pytestmark = pytest.mark.klamm_only("the layout of a store is Klamm's own")


@pytest.fixture
def broker(new_node, program, tmp_path):
    own = {"rsm.config.key.prefix": "ours/", "http.listener": "127.0.0.1:0"}
    return new_node(tier.folder_settings(program, tmp_path / "tier") | own).start()


@pytest.fixture
def tiered(client):
    topic = client.create_topic(TIERED)
    tier.fill_tier(client, topic, 35)
    return topic


def stored(broker, topic, start, suffix):
    (path,) = tier.objects(broker, topic)[0].parent.glob(f"{start:020}-*{suffix}")
    return path


def write(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"x")
    return path


def test_each_segment_has_a_manifest_that_explains_it(broker, client):
    topic, start = client.create_topic(TIERED), now_ms()
    tier.fill(client, topic, 10, time_of_zero=start)
    tier.fill(
        client, topic, 15, time_of_zero=start, producer_id=7, producer_epoch=0, base_sequence=0
    )
    tier.fill_tier(client, topic, 25, time_of_zero=start)
    found = tier.objects(broker, topic)
    assert [(int(path.name[:20]), path.suffix) for path in found] == [
        (0, ".log"),
        (0, ".manifest"),
        (10, ".log"),
        (10, ".manifest"),
        (10, ".snapshot"),
    ]
    manifest = json.loads(found[3].read_text())
    folder = f"ours/{broker.ready['cluster_id']}/{tier.id_text(topic)}/{topic.name}-0"
    assert found[2] == tier.root_of(broker) / folder / f"{10:020}-{manifest['segment_id']}.log"
    expected = {
        "version": 1,
        "topic": topic.name,
        "topic_id": tier.id_text(topic),
        "partition": 0,
        "start_offset": 10,
        "end_offset": 19,
        "max_timestamp": start + 19,
        "size_bytes": SEGMENT_BYTES,
        "epochs": [[0, 0]],
        "chunks": [[SEGMENT_BYTES, 20, start + 19, crc32c.crc32c(found[2].read_bytes())]],
    }
    assert {key: manifest[key] for key in expected} == expected


def test_metrics_count_what_is_copied_fetched_and_held(broker, client, tiered):
    assert tier.read(client, tiered) == values(0, 35)
    expected = {
        "copied_bytes_total": 3 * SEGMENT_BYTES,
        "errors_total": 0,
        "backlog_bytes": 0,
        "segments": 3,
        "metadata_ready": 1,
    }
    wait_for_value(lambda: {k: metric(broker, f"klamm_tier_{k}") for k in expected}, expected)
    assert metric(broker, "klamm_tier_fetched_bytes_total") >= 3 * SEGMENT_BYTES
    assert metric(broker, "klamm_tier_cache_bytes") >= SEGMENT_BYTES


@pytest.mark.full
def test_orphans_go_but_nothing_outside_the_prefix_and_the_cluster(broker, client, tiered):
    root, ours = tier.root_of(broker), tier.objects(broker, tiered)
    cluster_id = broker.ready["cluster_id"]
    name = f"{tier.id_text(tiered)}/{tiered.name}-0/{0:020}-{new_id()}.log"
    places = (cluster_id, f"theirs/{cluster_id}", f"ours/{new_id()}", f"ours/{cluster_id}x", "ours")
    strangers = [write(root / place / name) for place in places]
    write(root / "ours" / cluster_id / name)

    def files():
        return {path for path in strangers + tier.objects(broker, tiered) if path.exists()}

    broker.restart()
    wait_for_value(files, {*strangers, *ours})
    broker.client().delete_topic(tiered)
    wait_for_value(files, set(strangers))


@pytest.mark.parametrize("how", ["running", pytest.param("restarted", marks=pytest.mark.full)])
def test_the_metadata_is_rebuilt_from_the_store(broker, client, tiered, how):
    succeeded(client.delete_records(tiered, 13))
    wait_for_value(lambda: tier.stored_starts(broker, tiered), [10, 20])
    before = tier.objects(broker, tiered)
    lost = client.find_topic(tier.METADATA_TOPIC)
    reply = client.call("DeleteTopics", topics=[{"name": lost.name}], timeout_ms=30_000)
    succeeded(reply.responses[0])
    if how == "restarted":
        broker.restart("kill")
        client = broker.client()
    wait_until(lambda: client.metadata(lost.name).error_code == Code.NONE, "a new topic")
    anew = client.find_topic(lost.name)
    assert anew.id != lost.id
    wait_until(lambda: client.end_offset(anew, 0) + client.end_offset(anew, 1) >= 4, "its records")

    assert tier.read(client, tiered, 13) == values(13, 35)
    assert client.start_offset(tiered) == 13
    tier.fill_tier(client, tiered, 45)
    assert tier.objects(broker, tiered)[: len(before)] == before
    assert tier.stored_starts(broker, tiered) == [10, 20, 30]


def flip_a_bit(data):
    return data[:100] + bytes([data[100] ^ 1]) + data[101:]


@pytest.mark.full
@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        (".log", flip_a_bit),
        (".log", lambda data: data[:-1]),
        (".log", None),
        (".manifest", flip_a_bit),
        (".manifest", None),
    ],
    ids=["log flipped", "log cut", "log missing", "manifest flipped", "manifest missing"],
)
def test_a_damaged_object_is_an_error_for_its_offsets_until_it_is_put_right(
    broker, tiered, suffix, damage
):
    path = stored(broker, tiered, 10, suffix)
    whole = path.read_bytes()
    broker.stop()
    path.unlink()
    if damage:
        path.write_bytes(damage(whole))
    client = broker.start().client()
    assert tier.fetch_some(client, tiered, 0)[0].base_offset == 0

    def refused():
        result = client.fetch(tiered, 10)
        assert not result.batches
        return result.error_code == Code.KAFKA_STORAGE_ERROR

    wait_until(refused, "an error")
    assert tier.read(client, tiered, 20) == values(20, 35)
    assert path.name in broker.log()
    assert metric(broker, "klamm_tier_errors_total", '"fetch"', str(tier.root_of(broker))) > 0
    path.write_bytes(whole)
    wait_until(lambda: client.fetch(tiered, 10).batches, "the records")
    assert tier.read(client, tiered) == values(0, 35)


def test_while_the_folder_is_away_segments_stay_local(broker, client, tiered, tmp_path):
    root = tier.root_of(broker)
    root.rename(tmp_path / "unmounted")
    root.mkdir()
    tier.fill(client, tiered, 55)
    wait_until(lambda: metric(broker, "klamm_tier_errors_total", '"copy"') >= 3, "failures")
    wait_for_value(lambda: metric(broker, "klamm_tier_backlog_bytes"), 2 * SEGMENT_BYTES)
    assert tier.local_starts(broker, tiered) == [30, 40, 50]
    assert client.list_offsets(tiered, LATEST_TIERED).offset == 29
    (tmp_path / "unmounted").replace(root)
    tier.wait_until_moved(client, tiered, 50)
    assert tier.read(client, tiered) == values(0, 55)
    assert tier.stored_starts(broker, tiered) == [0, 10, 20, 30, 40]
