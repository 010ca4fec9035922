"""ShareFetch and ShareAcknowledge: sessions, acquiring records, locks and acknowledgements."""

import time
import uuid

import pytest

from harness.batches import Record
from harness.client import Topic, succeeded
from harness.codec import versions
from harness.errors import Code
from harness.groups import LONG_MS
from harness.modern_groups import (
    ACCEPT,
    CLOSE,
    GAP,
    GROUP_SETTINGS,
    OPEN,
    RECORD_LIMIT,
    REJECT,
    RELEASE,
    RENEW,
    SHORT_MS,
    ShareGroup,
    delivered_values,
    deliveries,
    share_results,
    share_topics,
)
from harness.wait import now_ms, wait_until

pytestmark = pytest.mark.settings(GROUP_SETTINGS)

HOUR_MS = 3_600_000
PARKED_S = 0.2  # Long enough for a fetch that does not wait to have been answered.
NO_FETCHING = {"max_wait_ms": 0, "min_bytes": 0, "max_bytes": 0, "max_records": 0}


@pytest.fixture
def group(broker):
    group = ShareGroup(broker)
    group.configure({"share.auto.offset.reset": "earliest"})
    return group


@pytest.fixture
def session(group, topic):
    return group.session(topic)


@pytest.fixture
def holder(client, topic, session):
    """A session that has acquired the topic's one batch, of offsets 0 to 4."""
    client.append(topic, [b"x"] * 5)
    assert session.acquire(5) == times(1, range(5))
    return session


def times(count, offsets):
    return dict.fromkeys(offsets, count)


def acknowledge_error(reply):
    return share_results(reply)[0].acknowledge_error_code


# Sessions


@pytest.mark.parametrize("version", versions("ShareFetch"))
def test_records_are_fetched_and_accepted(client, group, topic, session, version):
    client.append(topic, [b"a", b"b"])
    reply = session.fetch_some(version=version)
    assert (delivered_values(reply), deliveries(reply)) == ([b"a", b"b"], {0: 1, 1: 1})
    assert reply.acquisition_lock_timeout_ms == LONG_MS
    assert reply.responses[0].topic_id == topic.id
    assert acknowledge_error(session.fetch((0, 0, ACCEPT), version=version)) == Code.NONE
    assert session.acknowledge((1, 1, ACCEPT), version=version) == Code.NONE
    group.wait_for_lag(topic, 0)


def test_a_request_without_a_session_is_refused(session):
    for epoch in (1, CLOSE):
        assert session.fetch(share_session_epoch=epoch).error_code == Code.SHARE_SESSION_NOT_FOUND
        assert session.acknowledge(share_session_epoch=epoch) == Code.SHARE_SESSION_NOT_FOUND


def test_only_a_fetch_without_acknowledgements_opens_a_session(session):
    assert session.acknowledge((0, 0, ACCEPT)) == Code.INVALID_SHARE_SESSION_EPOCH
    assert session.fetch((0, 0, ACCEPT)).error_code == Code.INVALID_REQUEST
    assert session.fetch().error_code == Code.NONE


@pytest.mark.parametrize(
    "fields", [{"group_id": None}, {"member_id": None}, {"member_id": ""}], ids=str
)
def test_a_request_names_its_group_and_member(holder, fields):
    assert holder.fetch(**fields).error_code == Code.INVALID_REQUEST
    assert holder.acknowledge((0, 0, ACCEPT), **fields) == Code.INVALID_REQUEST


def test_fetches_and_acknowledgements_count_one_epoch(holder):
    wrong = Code.INVALID_SHARE_SESSION_EPOCH
    assert holder.acknowledge((0, 0, ACCEPT)) == Code.NONE
    for epoch in (holder.epoch - 1, holder.epoch + 1):
        assert holder.fetch(share_session_epoch=epoch).error_code == wrong
        assert holder.acknowledge((1, 1, ACCEPT), share_session_epoch=epoch) == wrong
    succeeded(holder.fetch())
    assert holder.acknowledge((1, 1, ACCEPT)) == Code.NONE


def test_epoch_0_replaces_the_session(holder):
    succeeded(holder.fetch())
    old_epoch = holder.epoch
    succeeded(holder.fetch(share_session_epoch=OPEN))
    reply = holder.fetch(share_session_epoch=old_epoch)
    assert reply.error_code == Code.INVALID_SHARE_SESSION_EPOCH
    assert holder.fetch().error_code == Code.NONE


def test_a_session_remembers_its_partitions_and_reports_only_news(client, group):
    topic = client.create_topic(partitions=2)
    session = group.session(topic)
    assert share_results(session.fetch()).keys() == {0}
    succeeded(session.fetch(topics=share_topics(topic, {1: []})))
    client.append(topic, [b"a"])
    assert delivered_values(session.fetch_some(topics=[])) == [b"a"]
    client.append(topic, [b"b"], partition=1)
    assert wait_until(lambda: delivered_values(session.fetch(topics=[]), 1), "a record") == [b"b"]
    assert share_results(session.fetch(topics=[])) == {}


def test_acknowledgements_apply_before_their_partition_is_forgotten(client, group, topic, holder):
    forgotten = [{"topic_id": topic.id, "partitions": [0]}]
    reply = holder.fetch((0, 4, ACCEPT), forgotten_topics_data=forgotten)
    assert acknowledge_error(reply) == Code.NONE
    group.wait_for_lag(topic, 0)
    client.append(topic, [b"x"])
    assert deliveries(holder.fetch(topics=[])) == {}
    assert holder.acquire(1) == {5: 1}


def test_unknown_partitions_are_errors_of_their_own(group, topic):
    def error(topic, index):
        reply = group.session(known).fetch(topics=share_topics(topic, {index: []}))
        return share_results(reply)[index].error_code

    known = topic
    assert error(topic, 1) == Code.UNKNOWN_TOPIC_OR_PARTITION
    assert error(Topic("", uuid.uuid4()), 0) == Code.UNKNOWN_TOPIC_ID


@pytest.mark.parametrize("api", ["ShareAcknowledge", "ShareFetch"])
def test_closing_a_session_applies_its_acknowledgements_and_releases_the_rest(
    group, topic, holder, api
):
    send = holder.fetch if api == "ShareFetch" else holder.acknowledge_once
    succeeded(send((0, 1, ACCEPT), share_session_epoch=CLOSE))
    assert group.session(topic).acquire(3).keys() == {2, 3, 4}
    assert holder.fetch(share_session_epoch=1).error_code == Code.SHARE_SESSION_NOT_FOUND


def test_a_lost_connection_ends_the_session_and_releases_its_records(broker, group, topic, holder):
    holder.client.close()
    assert group.session(topic).acquire(5) == times(2, range(5))
    holder.client = broker.client()
    assert holder.fetch().error_code == Code.SHARE_SESSION_NOT_FOUND


# Where a group starts


def test_a_group_starts_at_the_end_by_default(broker, client, topic):
    client.append(topic, [b"old"])
    session = ShareGroup(broker).session(topic)

    def produce_and_fetch():
        client.append(topic, [b"new"])
        return delivered_values(session.fetch())

    assert set(wait_until(produce_and_fetch, "a record")) == {b"new"}


def test_earliest_is_the_start_of_the_log(client, topic, session):
    client.append(topic, [b"x"] * 5)
    succeeded(client.delete_records(topic, 3))
    assert session.acquire(2) == {3: 1, 4: 1}


def test_by_duration_starts_at_the_first_record_so_recent(client, group, topic):
    group.configure({"share.auto.offset.reset": "by_duration:PT1H30M"})
    for hours in (3, 2, 1, 0):
        client.append(topic, [Record(b"%d" % hours, timestamp=now_ms() - hours * HOUR_MS)])
    assert group.session(topic).acquire(2) == {2: 1, 3: 1}


def test_groups_do_not_affect_each_other(broker, topic, holder):
    assert holder.acknowledge((0, 2, ACCEPT)) == Code.NONE
    other = ShareGroup(broker)
    other.configure({"share.auto.offset.reset": "earliest"})
    assert other.session(topic).acquire(5) == times(1, range(5))


def test_deleting_records_moves_the_start(client, group, topic, holder):
    assert holder.acknowledge((0, 4, RELEASE)) == Code.NONE
    client.append(topic, [b"x"] * 2)
    client.append(topic, [b"x"] * 3)
    succeeded(client.delete_records(topic, 7))
    assert holder.acquire(3) == times(1, [7, 8, 9])
    assert holder.acknowledge((7, 9, ACCEPT)) == Code.NONE
    group.wait_for_lag(topic, 0)


# How much is acquired


def test_each_record_is_held_by_one_member(client, group, topic, holder):
    other = group.session(topic)
    assert deliveries(other.fetch()) == {}
    client.append(topic, [b"y"] * 2)
    assert other.acquire(2) == {5: 1, 6: 1}
    assert deliveries(holder.fetch()) == {}


def test_by_default_max_records_is_rounded_up_to_whole_batches(client, topic, session):
    for _ in range(3):
        client.append(topic, [b"x"] * 5)
    assert deliveries(session.fetch_some(max_records=7)) == times(1, range(10))
    assert deliveries(session.fetch_some(max_records=1)) == times(1, range(10, 15))


@pytest.mark.parametrize("codec", ["none", "zstd"])
def test_record_limit_mode_stops_inside_a_batch(client, group, topic, session, codec):
    for first in (0, 5):
        client.append(topic, [b"%d" % n for n in range(first, first + 5)], encoding=codec)
    strict = {"share_acquire_mode": RECORD_LIMIT}
    assert delivered_values(session.fetch_some(max_records=2, **strict)) == [b"0", b"1"]
    other = group.session(topic)
    assert deliveries(other.fetch_some(max_records=2, **strict)) == {2: 1, 3: 1}
    assert session.acquire(6, **strict) == times(1, range(4, 10))


def test_a_batch_larger_than_max_bytes_is_still_delivered(client, topic, session):
    for _ in range(2):
        client.append(topic, [bytes(1000)])
    assert deliveries(session.fetch_some(max_bytes=10)) == {0: 1}


def test_a_fetch_with_room_for_no_bytes_acquires_nothing(client, topic, session):
    client.append(topic, [b"first"])
    assert session.acquire(1) == {0: 1}
    client.append(topic, [b"second"])
    assert deliveries(session.fetch(max_bytes=0)) == {}
    assert session.acquire(1) == {1: 1}


def test_no_more_is_acquired_while_the_limit_of_locks_is_reached(client, group, topic):
    group.configure({"share.partition.max.record.locks": 100})
    for _ in range(3):
        client.append(topic, [b"x"] * 50)
    session = group.session(topic)
    assert session.acquire(100, max_records=50) == times(1, range(100))
    assert deliveries(session.fetch()) == {}
    assert session.acknowledge((0, 49, ACCEPT)) == Code.NONE
    assert session.acquire(50) == times(1, range(100, 150))


# Waiting


def park(session):
    session.send_fetch(max_wait_ms=LONG_MS)
    assert not session.client.has_reply(PARKED_S)


def test_a_fetch_with_nothing_to_acquire_waits_out_its_time(holder):
    began = time.monotonic()
    assert deliveries(holder.fetch(max_wait_ms=300)) == {}
    assert time.monotonic() - began > 0.25


def test_a_waiting_fetch_is_woken_by_a_produce(client, topic, holder):
    park(holder)
    client.append(topic, [b"news"])
    assert delivered_values(holder.receive()) == [b"news"]


@pytest.mark.parametrize(
    "earlier",
    [
        pytest.param([(0, 0, ACCEPT)], id="as the start moves"),
        pytest.param(
            [], id="alone", marks=pytest.mark.klamm_only(reason="Kafka lets the fetch time out")
        ),
    ],
)
def test_a_waiting_fetch_is_woken_by_a_release(group, topic, holder, earlier):
    park(waiter := group.session(topic))
    assert holder.acknowledge(*earlier, (1, 2, RELEASE)) == Code.NONE
    assert deliveries(waiter.receive()) == {1: 2, 2: 2}


# Acknowledgements


@pytest.mark.parametrize("kind", [ACCEPT, REJECT, GAP], ids=["accept", "reject", "gap"])
def test_a_finished_record_is_never_delivered_again(group, topic, holder, kind):
    assert holder.acknowledge((0, 1, kind), (3, 3, kind)) == Code.NONE
    succeeded(holder.close())
    assert group.session(topic).acquire(2).keys() == {2, 4}
    group.wait_for_lag(topic, 2)


def test_each_offset_may_have_a_type_of_its_own(group, topic, holder):
    assert holder.acknowledge((0, 4, ACCEPT, RELEASE, REJECT, RELEASE, GAP)) == Code.NONE
    assert holder.acquire(2) == {1: 2, 3: 2}
    assert holder.acknowledge((1, 1, ACCEPT), (3, 3, ACCEPT)) == Code.NONE
    group.wait_for_lag(topic, 0)


def test_one_acknowledgement_may_span_several_fetches(client, group, topic, holder):
    client.append(topic, [b"x"] * 5)
    holder.acquire(5)
    assert holder.acknowledge((3, 7, RELEASE)) == Code.NONE
    assert holder.acquire(5) == times(2, range(3, 8))


@pytest.mark.parametrize(
    "acks",
    [
        [(3, 1, ACCEPT)],
        [(0, 2, ACCEPT), (1, 4, ACCEPT)],
        [(3, 4, ACCEPT), (0, 1, ACCEPT)],
        [(0, 4)],
        [(0, 4, ACCEPT, ACCEPT)],
        [(0, 4, 5)],
        [(0, 4, -1)],
        [(0, 4, RENEW)],
    ],
    ids=[
        "backwards",
        "overlapping",
        "unordered",
        "no type",
        "too few types",
        "unknown type",
        "negative type",
        "unannounced renewal",
    ],
)
def test_malformed_acknowledgements_change_nothing(holder, acks):
    assert share_results(holder.acknowledge_once(*acks))[0].error_code == Code.INVALID_REQUEST
    assert acknowledge_error(holder.fetch(*acks)) == Code.INVALID_REQUEST
    assert holder.acknowledge((0, 4, RELEASE)) == Code.NONE
    assert holder.acquire(5) == times(2, range(5))


def test_only_the_holder_acknowledges_and_only_once(group, topic, holder):
    other = group.session(topic)
    succeeded(other.fetch())
    assert other.acknowledge((1, 1, ACCEPT)) == Code.INVALID_RECORD_STATE
    assert acknowledge_error(other.fetch((1, 1, ACCEPT))) == Code.INVALID_RECORD_STATE
    assert holder.acknowledge((1, 1, ACCEPT), (2, 2, RELEASE)) == Code.NONE
    assert holder.acknowledge((1, 1, ACCEPT)) == Code.INVALID_RECORD_STATE
    assert holder.acknowledge((2, 2, ACCEPT)) == Code.INVALID_RECORD_STATE


def test_offsets_never_acquired_cannot_be_acknowledged(client, topic, holder):
    client.append(topic, [b"x"] * 5)
    assert holder.acknowledge((5, 9, ACCEPT)) == Code.INVALID_REQUEST
    assert holder.acknowledge((0, 9, ACCEPT)) == Code.INVALID_REQUEST
    assert holder.acquire(5) == times(1, range(5, 10))


def test_a_partitions_acknowledgements_apply_together_or_not_at_all(holder):
    assert holder.acknowledge((3, 3, ACCEPT)) == Code.NONE
    assert holder.acknowledge((1, 1, ACCEPT), (3, 3, ACCEPT)) == Code.INVALID_RECORD_STATE
    assert holder.acknowledge((1, 1, RELEASE)) == Code.NONE
    assert holder.acquire(1) == {1: 2}


@pytest.mark.parametrize(("config", "limit"), [({}, 5), ({"share.delivery.count.limit": 2}, 2)])
def test_a_record_is_given_up_at_the_delivery_limit(client, group, topic, config, limit):
    group.configure(config)
    session = group.session(topic)
    client.append(topic, [b"poison"])
    for count in range(1, limit + 1):
        assert session.acquire(1) == {0: count}
        assert session.acknowledge((0, 0, RELEASE)) == Code.NONE
    client.append(topic, [b"next"])
    assert session.acquire(1) == {1: 1}
    group.wait_for_lag(topic, 1)


# Locks


def test_an_expired_lock_frees_the_record_and_voids_its_acknowledgement(client, group, topic):
    group.configure({"share.record.lock.duration.ms": SHORT_MS, "share.delivery.count.limit": 2})
    slow, other = group.session(topic), group.session(topic)
    client.append(topic, [b"x"])
    began = time.monotonic()
    assert slow.fetch_some().acquisition_lock_timeout_ms == SHORT_MS
    assert deliveries(other.fetch(max_wait_ms=LONG_MS)) == {0: 2}
    assert time.monotonic() - began > 0.9 * SHORT_MS / 1000
    assert slow.acknowledge((0, 0, ACCEPT)) == Code.INVALID_RECORD_STATE
    group.wait_for_lag(topic, 0)  # The second expiry is the last.


def test_a_renewed_lock_outlasts_one_that_is_not(client, group, topic):
    group.configure({"share.record.lock.duration.ms": SHORT_MS})
    holder, other = group.session(topic), group.session(topic)
    client.append(topic, [b"renewed", b"dropped"])
    holder.acquire(2)

    def renew_and_look():
        reply = holder.acknowledge_once((0, 0, RENEW), is_renew_ack=True)
        assert share_results(reply)[0].error_code == Code.NONE
        assert reply.acquisition_lock_timeout_ms == SHORT_MS
        return deliveries(other.fetch(max_wait_ms=100))

    assert wait_until(renew_and_look, "a lock to expire") == {1: 2}
    assert holder.acknowledge((0, 0, ACCEPT)) == Code.NONE


def test_a_fetch_that_renews_acquires_nothing(client, topic, holder):
    client.append(topic, [b"x"])
    reply = holder.fetch((0, 4, RENEW), is_renew_ack=True, **NO_FETCHING)
    assert (acknowledge_error(reply), deliveries(reply)) == (Code.NONE, {})
    assert holder.fetch((0, 4, RENEW), is_renew_ack=True).error_code == Code.INVALID_REQUEST


def test_version_1_cannot_renew(holder):
    assert holder.acknowledge((0, 4, RENEW), version=1) == Code.INVALID_REQUEST


def test_a_group_may_forbid_renewal(group, holder):
    group.configure({"share.renew.acknowledge.enable": "false"})
    assert holder.acknowledge((0, 4, RENEW), is_renew_ack=True) == Code.INVALID_RECORD_STATE
    assert holder.acknowledge((0, 4, ACCEPT)) == Code.NONE
