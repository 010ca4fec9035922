"""Tiered storage on one broker: copying, reading, retention, deletion, and switching it off."""

import pytest

from harness import batches, tier
from harness.batches import Record
from harness.client import (
    EARLIEST,
    EARLIEST_LOCAL,
    EARLIEST_PENDING_UPLOAD,
    LATEST_TIERED,
    MAX_TIMESTAMP,
    TOPIC,
    fetch_topic,
    fetched_partitions,
    succeeded,
)
from harness.errors import Code
from harness.modern_groups import ACCEPT, GROUP_SETTINGS, RELEASE, ShareGroup, delivered_values
from harness.tier import BATCH_BYTES, COPIED, SEGMENT_BYTES, SMALL_SEGMENTS, TIERED, values
from harness.wait import now_ms, wait_for_value, wait_until

HOUR_MS = 3_600_000
NONE = (-1, -1)


@pytest.fixture(autouse=True)
def tiering(request, program, tmp_path_factory):
    settings = tier.folder_settings(program, tmp_path_factory.getbasetemp() / "tier")
    request.applymarker(pytest.mark.settings(GROUP_SETTINGS | settings))


@pytest.fixture
def tiered(client):
    """Offsets 0 to 29 are only in the tier, and 30 to 34 only local."""
    topic = client.create_topic(TIERED)
    tier.fill_tier(client, topic, 35)
    return topic


def answer(client, topic, query):
    result = succeeded(client.list_offsets(topic, query))
    return result.offset, result.leader_epoch


def marks(client, topic):
    queries = (EARLIEST, EARLIEST_LOCAL, LATEST_TIERED, EARLIEST_PENDING_UPLOAD)
    return [answer(client, topic, query) for query in queries]


def wait_for_stored(broker, topic, starts):
    wait_for_value(lambda: tier.stored_starts(broker, topic), starts)


def let_the_tier_work(client):
    """Returns once the broker has had time to copy and delete whatever it would."""
    tier.fill_tier(client, client.create_topic(TIERED), 35)


# Copying


def test_closed_segments_are_copied_as_they_are_and_stay_local(broker, client):
    topic = client.create_topic(COPIED)
    tier.fill(client, topic, 35)
    tier.wait_until_copied(client, topic, 30)
    copies = [path.read_bytes() for path in tier.objects(broker, topic) if path.suffix == ".log"]
    assert copies == [path.read_bytes() for path in broker.segments(topic.name)[:-1]]
    assert tier.local_starts(broker, topic) == [0, 10, 20, 30]


def test_list_offsets_follows_records_into_the_tier(client):
    topic = client.create_topic(COPIED)
    tier.fill(client, topic, 5)
    wait_for_value(lambda: marks(client, topic), [(0, 0), (0, 0), NONE, (0, 0)])
    tier.fill(client, topic, 35)
    wait_for_value(lambda: marks(client, topic), [(0, 0), (0, 0), (29, 0), (30, 0)])
    client.set_configs(TOPIC, topic.name, {"local.retention.bytes": 1})
    wait_for_value(lambda: marks(client, topic), [(0, 0), (30, 0), (29, 0), (30, 0)])


def test_a_topic_is_left_alone_until_it_is_tiered(broker, client):
    topic = client.create_topic(SMALL_SEGMENTS | {"local.retention.bytes": 1})
    tier.fill(client, topic, 35)
    let_the_tier_work(client)
    assert marks(client, topic) == [(0, 0), (0, 0), NONE, NONE]
    assert tier.objects(broker, topic) == []
    client.set_configs(TOPIC, topic.name, {"remote.storage.enable": "true"})
    tier.wait_until_moved(client, topic, 30)
    assert tier.read(client, topic) == values(0, 35)


@pytest.mark.full
@pytest.mark.parametrize(
    ("lag", "copied"),
    [
        ({"remote.copy.lag.ms": HOUR_MS}, 10),
        ({"remote.copy.lag.ms": -1, "local.retention.ms": HOUR_MS}, 10),
        ({"remote.copy.lag.ms": -1, "remote.copy.lag.bytes": 3 * BATCH_BYTES}, 20),
        ({"remote.copy.lag.ms": -1, "local.retention.bytes": 3 * BATCH_BYTES}, 20),
        ({"remote.copy.lag.bytes": 10**9}, 30),
    ],
    ids=str,
)
def test_a_segment_is_copied_once_either_lag_is_reached(broker, client, lag, copied):
    # Until the old records' segment is full, that key could close it early.
    topic = client.create_topic(
        COPIED | {k: v for k, v in lag.items() if k != "local.retention.ms"}
    )
    tier.fill(client, topic, 10, time_of_zero=now_ms() - 2 * HOUR_MS)
    tier.fill(client, topic, 35)
    client.set_configs(TOPIC, topic.name, lag)
    tier.wait_until_copied(client, topic, copied)
    let_the_tier_work(client)
    assert tier.stored_starts(broker, topic) == list(range(0, copied, 10))


# Local retention


@pytest.mark.parametrize(("limit", "start"), [(3 * BATCH_BYTES, 20), (3 * BATCH_BYTES + 1, 10)])
def test_local_disk_keeps_at_least_local_retention_bytes(broker, client, limit, start):
    topic = client.create_topic(COPIED | {"local.retention.bytes": limit})
    tier.fill(client, topic, 35)
    tier.wait_until_copied(client, topic, 30)
    let_the_tier_work(client)
    wait_for_value(lambda: tier.local_starts(broker, topic), list(range(start, 35, 10)))
    assert tier.read(client, topic) == values(0, 35)


def test_segments_leave_local_disk_by_the_age_of_their_records(broker, client):
    topic = client.create_topic(COPIED)
    tier.fill(client, topic, 25, time_of_zero=now_ms() - 2 * HOUR_MS)
    tier.fill(client, topic, 45)
    tier.wait_until_copied(client, topic, 40)
    client.set_configs(TOPIC, topic.name, {"local.retention.ms": HOUR_MS})
    wait_for_value(lambda: tier.local_starts(broker, topic), [20, 30, 40])
    assert tier.read(client, topic) == values(0, 45)


@pytest.mark.parametrize("key", ["local.retention.ms", "local.retention.bytes"])
def test_an_idle_active_segment_past_local_retention_is_rolled_and_tiered(client, key):
    topic = client.create_topic(COPIED)
    tier.fill(client, topic, 15)
    client.set_configs(TOPIC, topic.name, {key: 0})
    tier.wait_until_moved(client, topic, 15)
    assert marks(client, topic)[:3] == [(0, 0), (15, 0), (14, 0)]
    assert tier.read(client, topic) == values(0, 15)
    assert client.append(topic, [b"next"]) == 15


# Reading


def test_a_fetch_starts_with_the_batch_that_holds_its_offset(client, tiered):
    for offset in range(35):
        first, *_ = tier.fetch_some(client, tiered, offset)
        assert first.base_offset == offset // 5 * 5
        assert first.records[offset % 5].value == tier.value_at(offset)
    result = client.fetch(tiered, 0)
    assert (result.log_start_offset, result.last_stable_offset, result.high_watermark) == (
        0,
        35,
        35,
    )
    assert client.fetch(tiered, 36).error_code == Code.OFFSET_OUT_OF_RANGE


def test_batches_of_every_codec_come_back_byte_for_byte(client):
    topic = client.create_topic(COPIED)
    for encoding in batches.ENCODINGS:
        client.append(topic, values(0, 5), encoding=encoding)
    tier.fill(client, topic, 55)
    before = [batch.data for batch in client.read_batches(topic)]
    client.set_configs(TOPIC, topic.name, {"local.retention.bytes": 0})
    tier.wait_until_moved(client, topic, 55)
    assert [batch.data for batch in tier.read_batches(client, topic)] == before


@pytest.mark.full
def test_segments_of_many_megabytes_are_read_from_anywhere(client):
    topic = client.create_topic(TIERED | {"internal.segment.bytes": 10 << 20})
    start = now_ms() - HOUR_MS
    sent = [tier.value_at(offset) * 1500 for offset in range(80)]
    for offset, value in enumerate(sent):
        client.append(topic, [Record(value, timestamp=start + offset)])
    tier.wait_until_moved(client, topic, 68)
    for offset in (67, 13, 14, 33, 34, 28):
        assert tier.fetch_some(client, topic, offset)[0].records[0].value == sent[offset]
        assert answer(client, topic, start + offset) == (offset, 0)
    assert tier.read(client, topic) == sent


def test_one_fetch_serves_many_tiered_partitions_within_its_budget(client):
    topic = client.create_topic(TIERED, partitions=8)
    for partition in range(8):
        tier.fill(client, topic, 15, partition, tag=b"%d:" % partition)
    for partition in range(8):
        tier.wait_until_moved(client, topic, 10, partition)

    def fetch(max_bytes, **fields):
        wanted = [fetch_topic(topic, dict.fromkeys(range(8), 0), **fields)]
        reply = client.call("Fetch", topics=wanted, max_bytes=max_bytes)
        return [succeeded(each) for each in fetched_partitions(reply)]

    def first_values():
        return [each.batches and each.batches[0].records[0].value for each in fetch(8 << 20)]

    def sizes(*args, **fields):
        def attempt():
            found = [len(each.records or b"") for each in fetch(*args, **fields)]
            return found if any(found) else None

        return wait_until(attempt, "any records")

    wait_for_value(first_values, [tier.value_at(0, b"%d:" % index) for index in range(8)])
    assert BATCH_BYTES <= sum(sizes(3 * SEGMENT_BYTES)) <= 3 * SEGMENT_BYTES
    assert max(sizes(8 << 20, partition_max_bytes=BATCH_BYTES)) == BATCH_BYTES
    assert sum(sizes(1)) == BATCH_BYTES


@pytest.fixture
def shuffled(client):
    """Tiered as ever, but offsets 10 to 14 have the latest times. Comes with offset 0's time."""
    topic, start = client.create_topic(TIERED), now_ms() - HOUR_MS
    tier.fill(client, topic, 10, time_of_zero=start)
    tier.fill(client, topic, 15, time_of_zero=start + 1000)
    tier.fill_tier(client, topic, 35, time_of_zero=start)
    return topic, start


def test_a_search_by_time_finds_the_first_offset_in_either_tier(client, shuffled):
    topic, start = shuffled

    def search(time):
        result = succeeded(client.list_offsets(topic, start + time))
        return result.offset, result.timestamp - start, result.leader_epoch

    assert [search(time) for time in (-5, 7, 32, 1012)] == [
        (0, 0, 0),
        (7, 7, 0),
        (10, 1010, 0),
        (12, 1012, 0),
    ]
    assert answer(client, topic, start + 1015) == NONE
    tier.fill(client, topic, 40, time_of_zero=start + 2000)
    assert search(1015) == (35, 2035, 0)
    succeeded(client.delete_records(topic, 13))
    assert search(0) == (13, 1013, 0)


@pytest.mark.klamm_only("Kafka looks only on local disk")
def test_the_greatest_timestamp_is_found_in_the_tier(client, shuffled):
    topic, start = shuffled
    result = succeeded(client.list_offsets(topic, MAX_TIMESTAMP))
    assert (result.offset, result.timestamp) == (14, start + 1014)


def test_a_share_group_reads_the_tier_and_is_given_again_what_it_releases(broker, tiered):
    group = ShareGroup(broker)
    group.configure({"share.auto.offset.reset": "earliest"})
    session = group.session(tiered)
    received = []
    while len(received) < 35:
        received += delivered_values(session.fetch_some(max_wait_ms=500))
    assert received == values(0, 35)
    assert session.acknowledge((0, 11, ACCEPT), (12, 12, RELEASE), (13, 34, ACCEPT)) == Code.NONE
    assert session.acquire(1, max_wait_ms=500) == {12: 2}


# Retention of the whole


@pytest.mark.parametrize(("limit", "start"), [(3 * BATCH_BYTES, 20), (3 * BATCH_BYTES + 1, 10)])
def test_retention_bytes_counts_both_tiers(broker, client, tiered, limit, start):
    client.set_configs(TOPIC, tiered.name, {"retention.bytes": limit})
    wait_for_stored(broker, tiered, list(range(start, 30, 10)))
    let_the_tier_work(client)
    assert client.start_offset(tiered) == start
    assert client.fetch(tiered, start - 1).error_code == Code.OFFSET_OUT_OF_RANGE
    assert tier.read(client, tiered, start) == values(start, 35)


def test_retention_bytes_counts_a_segment_in_both_tiers_once(client):
    topic = client.create_topic(COPIED)
    tier.fill(client, topic, 35)
    tier.wait_until_copied(client, topic, 30)
    client.set_configs(TOPIC, topic.name, {"retention.bytes": 7 * BATCH_BYTES})
    let_the_tier_work(client)
    assert client.start_offset(topic) == 0


def test_retention_ms_deletes_old_segments_and_at_last_all(broker, client):
    topic = client.create_topic(TIERED)
    tier.fill(client, topic, 15, time_of_zero=now_ms() - 2 * HOUR_MS)
    tier.fill_tier(client, topic, 35)
    client.set_configs(TOPIC, topic.name, {"retention.ms": HOUR_MS})
    wait_for_stored(broker, topic, [10, 20])
    assert client.start_offset(topic) == 10
    client.set_configs(TOPIC, topic.name, {"retention.ms": 1})
    wait_for_value(lambda: (client.start_offset(topic), tier.objects(broker, topic)), (35, []))


def test_delete_records_reaches_into_the_tier(broker, client, tiered):
    assert succeeded(client.delete_records(tiered, 13)).low_watermark == 13
    assert marks(client, tiered) == [(13, 0), (30, 0), (29, 0), (30, 0)]
    assert client.fetch(tiered, 12).error_code == Code.OFFSET_OUT_OF_RANGE
    wait_for_stored(broker, tiered, [10, 20])
    assert tier.read(client, tiered, 13) == values(13, 35)

    succeeded(client.delete_records(tiered, 33))
    wait_for_value(lambda: tier.objects(broker, tiered), [])
    earliest, local, _, pending = marks(client, tiered)
    assert earliest == local == pending == (33, 0)
    tier.fill_tier(client, tiered, 55)
    assert tier.read(client, tiered, 33) == values(33, 55)


def test_a_deleted_topic_leaves_nothing_and_its_namesake_starts_afresh(broker, client, tiered):
    client.delete_topic(tiered)
    namesake = client.create_topic(TIERED, name=tiered.name)
    tier.fill_tier(client, namesake, 25, tag=b"new")
    wait_for_value(lambda: tier.objects(broker, tiered), [])
    assert tier.read(client, namesake) == values(0, 25, b"new")


# Switching off


def test_with_copying_disabled_the_tier_is_read_and_expires_but_does_not_grow(
    broker, client, tiered
):
    paused = {"remote.log.copy.disable": "true", "local.retention.bytes": -2}
    client.set_configs(TOPIC, tiered.name, paused)
    tier.fill(client, tiered, 55)
    let_the_tier_work(client)
    assert marks(client, tiered) == [(0, 0), (30, 0), (29, 0), (30, 0)]
    assert tier.read(client, tiered) == values(0, 55)
    client.set_configs(TOPIC, tiered.name, {"retention.bytes": 9 * BATCH_BYTES})
    wait_for_stored(broker, tiered, [10, 20])

    client.set_configs(TOPIC, tiered.name, {"retention.bytes": -1})
    resumed = {"remote.log.copy.disable": "false", "local.retention.bytes": 1}
    client.set_configs(TOPIC, tiered.name, resumed)
    tier.wait_until_moved(client, tiered, 50)
    assert tier.read(client, tiered, 10) == values(10, 55)


def test_disabling_deletes_the_tier_and_enabling_starts_it_again(broker, client, tiered):
    off = {"remote.storage.enable": "false", "remote.log.delete.on.disable": "true"}
    client.set_configs(TOPIC, tiered.name, off)
    wait_for_value(lambda: marks(client, tiered), [(30, 0), (30, 0), NONE, NONE])
    wait_for_value(lambda: tier.objects(broker, tiered), [])
    assert client.fetch(tiered, 29).error_code == Code.OFFSET_OUT_OF_RANGE
    tier.fill(client, tiered, 55)

    client.set_configs(TOPIC, tiered.name, {"remote.storage.enable": "true"})
    wait_for_value(lambda: marks(client, tiered), [(30, 0), (50, 0), (49, 0), (50, 0)])
    assert tier.read(client, tiered, 30) == values(30, 55)


@pytest.mark.full
def test_enabling_straight_after_disabling_loses_nothing_that_was_local(client, tiered):
    off = {"remote.storage.enable": "false", "remote.log.delete.on.disable": "true"}
    client.alter_configs_or_fail(TOPIC, tiered.name, off)
    client.alter_configs_or_fail(TOPIC, tiered.name, {"remote.storage.enable": "true"})
    tier.fill_tier(client, tiered, 55)
    let_the_tier_work(client)
    start = client.start_offset(tiered)
    assert start <= 30
    assert tier.read(client, tiered, start) == values(start, 55)
