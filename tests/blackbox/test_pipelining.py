"""Requests that are sent together may share work, and must end as if each had come alone."""

import random

import pytest

from harness import batches
from harness.client import produce_body, produced_partition
from harness.errors import Code
from harness.groups import Group


def script(rng, producer_id):
    """Mostly the next batch for partition 0, and now and then anything that ends a run of them."""
    sequence, epoch, steps = 0, 0, []
    for number in range(300):
        values = [b"%d" % number * rng.choice([1, 40])] * rng.randint(1, 3)
        fields = {"producer_id": producer_id, "producer_epoch": epoch, "base_sequence": sequence}
        (kind,) = rng.choices(
            ["next", "retry", "gap", "raise", "stale", "plain", "corrupt", "elsewhere"],
            [30, 2, 1, 1, 1, 3, 1, 1],
        )
        if kind == "raise":
            sequence, epoch = 0, epoch + 1
        fields |= {
            "gap": {"base_sequence": sequence + 7},
            "raise": {"producer_epoch": epoch, "base_sequence": 0},
            "stale": {"producer_epoch": max(epoch - 1, 0), "base_sequence": sequence + 9},
            "corrupt": {"crc": 1},
        }.get(kind, {})
        sequence += len(values) if kind in ("next", "raise") else 0
        batch = batches.build(values, **({} if kind in ("plain", "elsewhere") else fields))
        step = (batch, int(kind == "elsewhere"), rng.choices([-1, 1], [9, 1])[0])
        steps.append(steps[-1] if kind == "retry" and steps else step)
    return steps


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"internal.segment.bytes": 1500},
        {"compression.type": "zstd"},
        {"message.timestamp.type": "LogAppendTime", "flush.messages": 50},
    ],
    ids=["plain", "rolling", "recompressed", "flushed"],
)
def test_batches_sent_together_meet_the_fate_of_those_sent_one_by_one(broker, client, config):
    steps = script(random.Random(len(str(config))), client.new_producer_id())

    def outcome(together):
        topic = client.create_topic(config, partitions=2)
        requests = [client.encode("Produce", None, produce_body(topic, *step)) for step in steps]
        results = []
        for start in range(0, len(requests), together):
            client.send_all(*requests[start : start + together])
            results += [produced_partition(client.receive()) for _ in range(together)]
        return (
            [(result.error_code, result.base_offset) for result in results],
            [client.read_values(topic, partition) for partition in (0, 1)],
            [(path.name, path.stat().st_size) for path in broker.segments(topic.name)],
        )

    alone = outcome(1)
    assert {Code.NONE, Code.OUT_OF_ORDER_SEQUENCE_NUMBER} <= {code for code, _ in alone[0]}
    assert outcome(100) == alone


def test_unacknowledged_batches_before_a_bad_one_are_kept_and_those_after_it_are_not(broker, topic):
    client = broker.client()
    sent = [batches.build([b"a"]), batches.build([b"b"]), batches.build([b"c"], crc=1)]
    sent.append(batches.build([b"d"]))
    client.send_all(*(client.encode("Produce", None, produce_body(topic, b, 0, 0)) for b in sent))
    assert client.is_closed_without_reply()
    assert broker.client().read_values(topic) == [b"a", b"b"]


def test_of_commits_sent_together_the_last_stands(broker, topic):
    groups = [Group(broker) for _ in range(3)]
    client = broker.client()
    requests = []
    for offset in range(100):
        entry = {"partition_index": 0, "committed_offset": offset, "committed_metadata": ""}
        topics = [{"name": topic.name, "topic_id": topic.id, "partitions": [entry]}]
        body = {"group_id": groups[offset % 3].name, "topics": topics}
        requests.append(client.encode("OffsetCommit", None, body))
    wanted = [{"group_id": group.name, "topics": None} for group in groups]
    client.send_all(*requests, client.encode("OffsetFetch", 9, {"groups": wanted}))
    assert {client.receive().topics[0].partitions[0].error_code for _ in requests} == {Code.NONE}
    found = {g.group_id: g.topics[0].partitions[0] for g in client.receive().groups}
    assert [found[group.name].committed_offset for group in groups] == [99, 97, 98]
