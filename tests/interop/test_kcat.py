"""Debian's kcat, whose librdkafka 2.0 turns features off unless it sees exact old API versions."""

import json

import pytest

from harness import batches, kafka
from harness.batches import Record
from harness.groups import Group
from harness.wait import now_ms

LINES = [f"{n} {'compressible ' * 20}\n" for n in range(200)]


@pytest.fixture
def kcat(broker):
    def run(*args, stdin=""):
        quick = ("-X", "fetch.wait.max.ms=20")
        return kafka.run("kcat", "-q", "-b", broker.address, *quick, *args, stdin=stdin)

    return run


@pytest.mark.parametrize("codec", batches.CODECS)
def test_batches_really_arrive_compressed_and_read_back(client, topic, kcat, codec):
    idempotent = ("-X", "enable.idempotence=true")
    kcat("-P", "-t", topic.name, "-z", codec, *idempotent, stdin="".join(LINES))
    stored = client.read_batches(topic)
    assert {(batch.codec, batch.producer_id >= 0) for batch in stored} == {(codec, True)}
    assert kcat("-C", "-t", topic.name, "-o", "beginning", "-e") == "".join(LINES)


def test_a_group_reads_every_encoding_and_resumes(broker, client, topic, kcat):
    group = Group(broker)
    consume = ("-G", group.name, "-X", "auto.offset.reset=earliest", "-e", topic.name)
    for encoding in batches.ENCODINGS:
        client.append(topic, [encoding.encode()], encoding=encoding)
    assert kcat(*consume).split() == list(batches.ENCODINGS)
    client.append(topic, [b"later"])
    assert kcat(*consume) == "later\n"
    assert group.offsets() == {(topic.name, 0): 7}


def test_metadata_and_offsets_by_time(broker, client, topic, kcat):
    listing = json.loads(kcat("-L", "-J", "-t", topic.name))
    assert listing["brokers"] == [{"id": 1, "name": broker.address}]
    assert [partition["leader"] for partition in listing["topics"][0]["partitions"]] == [1]
    time = now_ms() - 1000
    client.append(topic, [Record(b"x", timestamp=time + delta) for delta in (0, 10, 20)])
    assert kcat("-Q", "-t", f"{topic.name}:0:{time + 5}") == f"{topic.name} [0] offset 1\n"
