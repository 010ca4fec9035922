"""Java's client, driven by java/Clients.java."""

from pathlib import Path

import pytest

from harness import batches, kafka
from harness.groups import Group

SOURCE = Path(__file__).parent / "java" / "Clients.java"


def play(story, topic, group):
    return kafka.tool(
        "java", SOURCE, story, group.node.address, topic.name, group.name
    ).splitlines()


def test_every_codec_makes_the_round_trip(broker, client, topic):
    group = Group(broker)
    values = " ".join(f"{codec}-{n}" for codec in batches.CODECS for n in range(100))
    assert play("round-trip", topic, group) == ["reader gains 1", values, "reader yields 1"]
    assert group.offsets() == {(topic.name, 0): 500}
    for batch in client.read_batches(topic):
        assert batch.records[0].value.startswith(batch.codec.encode())
        assert batch.producer_id >= 0


def test_cooperative_rebalancing_moves_only_what_it_must(broker, client):
    assert play("cooperative", client.create_topic(partitions=4), Group(broker)) == [
        "first gains 4",
        "first yields 2",
        "second gains 2",
        "second yields 2",
        "first gains 2",
        "first yields 4",
    ]


@pytest.mark.full
def test_static_members_restart_without_a_rebalance(broker, client):
    lines = play("static", client.create_topic(partitions=4), Group(broker))
    first, *later = (line for line in lines if line.startswith("holdings"))
    assert "[0, 1], b generation" in first
    assert later == [first, first]
