"""Incremental fetch sessions (KIP-227), in which each side sends only what has changed."""

import pytest

from harness.client import fetch_topic, fetched_partitions
from harness.codec import versions
from harness.errors import Code

CLOSE = -1  # The epoch that ends a session.


class Session:
    def __init__(self, client, topic, offsets, version=None):
        self.client, self.topic, self.version = client, topic, version
        self.id, self.epoch = 0, 0
        self.send(offsets)
        self.first_reply = client.receive()
        self.id = self.first_reply.session_id
        assert self.id != 0

    def send(self, offsets=None, **fields):
        topics = [fetch_topic(self.topic, offsets)] if offsets else []
        body = {"session_id": self.id, "session_epoch": self.epoch, "topics": topics} | fields
        self.client.send("Fetch", self.version, **body)
        self.epoch += 1

    def receive(self):
        """The values in each partition that the reply mentions."""
        reply = self.client.receive()
        assert (reply.error_code, reply.session_id) == (Code.NONE, self.id)
        self.partitions = {p.partition_index: p for p in fetched_partitions(reply)}
        return {
            index: [record.value for batch in partition.batches for record in batch.records]
            for index, partition in self.partitions.items()
        }

    def poll(self, offsets=None, **fields):
        self.send(offsets, **fields)
        return self.receive()


@pytest.fixture
def topic(client):
    return client.create_topic(partitions=3)


@pytest.fixture
def session(broker, topic):
    return Session(broker.client(), topic, {0: 0, 1: 0, 2: 0})


@pytest.mark.parametrize("version", versions("Fetch", since=7))
def test_after_the_first_reply_only_partitions_with_news_are_sent(client, topic, version):
    session = Session(client, topic, {0: 0, 1: 0, 2: 0}, version)
    assert [p.partition_index for p in fetched_partitions(session.first_reply)] == [0, 1, 2]
    assert session.poll() == {}
    client.append(topic, [b"news"], partition=1)
    assert session.poll() == {1: [b"news"]}
    assert session.poll() == {1: [b"news"]}  # The consumer has not moved on.
    assert session.poll({1: 1}) == {}


def test_a_fetch_that_names_nothing_still_covers_its_session_and_waits(client, topic, session):
    session.send(max_wait_ms=600_000, min_bytes=1)
    assert not session.client.has_reply(within_s=0.2)
    client.append(topic, [b"news"], partition=2)
    assert session.receive() == {2: [b"news"]}


def test_a_new_high_watermark_is_news_even_without_records(client, topic, session):
    client.append(topic, [b"first"], partition=0)
    client.append(topic, [b"does not fit"], partition=1)
    assert session.poll(max_bytes=1) == {0: [b"first"], 1: []}
    assert session.partitions[1].high_watermark == 1


def test_a_new_log_start_is_news_once(client, topic, session):
    client.append(topic, [b"a", b"b"])
    assert session.poll({0: 2}) == {0: []}
    client.delete_records(topic, 1)
    assert session.poll() == {0: []}
    assert session.partitions[0].log_start_offset == 1
    assert session.poll() == {}


def test_a_change_seen_while_parked_is_still_news_when_the_reply_is_sent(client, topic, session):
    client.append(topic, [b"a", b"b"])
    assert session.poll({0: 2}) == {0: []}
    client.delete_records(topic, 1)
    session.send(max_wait_ms=600_000, min_bytes=1000)
    client.append(topic, [b"too little"], partition=1)
    assert not session.client.has_reply(within_s=0.2)
    client.append(topic, [bytes(1000)], partition=2)
    assert session.receive() == {0: [], 1: [b"too little"], 2: [bytes(1000)]}


def test_an_error_is_sent_every_time_and_so_is_its_end(session):
    for offsets in ({1: 99}, None):
        assert session.poll(offsets) == {1: []}
        assert session.partitions[1].error_code == Code.OFFSET_OUT_OF_RANGE
    assert session.poll({1: 0}) == {1: []}
    assert session.partitions[1].error_code == Code.NONE


def test_divergence_is_news(client, topic, session):
    client.append(topic, [b"a"])
    assert session.poll({0: 1}) == {0: []}
    assert session.poll(topics=[fetch_topic(topic, {0: 5}, last_fetched_epoch=0)]) == {0: []}
    assert session.partitions[0].diverging_epoch == {"epoch": 0, "end_offset": 1}


@pytest.mark.parametrize("version", [7, 18])
def test_partitions_can_be_added_and_forgotten(client, topic, version):
    session = Session(client, topic, {0: 0}, version)
    assert session.poll({1: 0}) == {1: []}
    for partition in range(3):
        client.append(topic, [b"x"], partition)
    forgotten = [{"topic": topic.name, "topic_id": topic.id, "partitions": [0]}]
    assert session.poll(forgotten_topics_data=forgotten) == {1: [b"x"]}
    assert session.poll() == {1: [b"x"]}


def test_a_partition_that_was_served_goes_to_the_back_of_the_queue(client, topic, session):
    for partition in range(3):
        client.append(topic, [b"x"], partition)
    turns = [session.poll(max_bytes=1) for _ in range(3)]
    assert sorted(index for turn in turns for index, values in turn.items() if values) == [0, 1, 2]


def test_a_session_outlives_its_connection(broker, client, topic, session):
    for offset in range(8):  # Each new connection may land on another network thread.
        session.client.close()
        session.client = broker.client()
        client.append(topic, [b"x"])
        assert session.poll({0: offset}) == {0: [b"x"]}


def refusal(session, **fields):
    reply = session.client.call(
        "Fetch", **({"session_id": session.id, "session_epoch": session.epoch} | fields)
    )
    assert (reply.session_id, reply.responses) == (0, [])
    return reply.error_code


def test_an_unknown_session_is_not_found(session):
    assert refusal(session, session_id=session.id ^ 0x4000_0000) == Code.FETCH_SESSION_ID_NOT_FOUND


def test_a_wrong_epoch_is_refused_and_the_session_goes_on(session):
    assert session.poll() == {}
    assert refusal(session, session_epoch=1) == Code.INVALID_FETCH_SESSION_EPOCH
    assert refusal(session, session_epoch=3) == Code.INVALID_FETCH_SESSION_EPOCH
    assert session.poll() == {}


def test_a_closed_session_is_gone(client, topic, session):
    wanted = [fetch_topic(topic, {0: 0})]
    reply = client.call("Fetch", session_id=session.id, session_epoch=CLOSE, topics=wanted)
    assert (reply.session_id, len(fetched_partitions(reply))) == (0, 1)
    assert refusal(session) == Code.FETCH_SESSION_ID_NOT_FOUND


def test_a_session_cannot_switch_from_names_to_ids(client, topic):
    by_name = Session(client, topic, {0: 0}, version=12)
    assert refusal(by_name) == Code.FETCH_SESSION_TOPIC_ID_ERROR


def test_a_deleted_topic_shows_as_an_error_in_its_session(client, topic, session):
    client.delete_topic(topic)
    client.create_topic(name=topic.name, partitions=3)
    assert session.poll() == {0: [], 1: [], 2: []}
    for partition in session.partitions.values():
        assert partition.error_code in (Code.INCONSISTENT_TOPIC_ID, Code.UNKNOWN_TOPIC_ID)
