"""Remote log metadata passes between Klamm and Kafka's own code, either way."""

import re
from pathlib import Path

import pytest

from harness import kafka, tier
from harness.catalog import MANAGER, make_tiered, segments_when_ready
from harness.node import Program
from harness.tier import METADATA_TOPIC

pytestmark = [pytest.mark.full, pytest.mark.klamm_only("it starts each kind of broker itself")]

FORMATTER = (
    "org.apache.kafka.server.log.remote.metadata.storage.serialization."
    "RemoteLogMetadataSerde$RemoteLogMetadataFormatter"
)


def test_metadata_is_kept_in_apache_kafka_whose_formatter_reads_it(new_node):
    home = new_node(program=Program(None, jvm_options="-XX:TieredStopAtLevel=1")).start()
    node = make_tiered(new_node(), home=home.address).start()
    client = node.client()
    topic = client.create_topic(tier.TIERED | {"retention.ms": -1})
    tier.fill_tier(client, topic, 25, time_of_zero=1000)

    options = ["--from-beginning", "--max-messages", "4", "--timeout-ms", "60000"]
    options += ["--bootstrap-server", home.address, "--topic", METADATA_TOPIC]
    lines = kafka.tool("console-consumer", *options, "--formatter", FORMATTER).splitlines()
    assert all(f"{tier.id_text(topic)}:{topic.name}-0" in line for line in lines)
    adds = [line for line in lines if "state=COPY_SEGMENT_STARTED" in line]
    for start, line in zip((0, 10), adds, strict=True):
        assert f"startOffset={start}, endOffset={start + 9}, brokerId=1" in line
        assert f"maxTimestampMs={1009 + start}," in line
        assert f"segmentLeaderEpochs={{0={start}}}" in line
        assert f"segmentSizeInBytes={tier.SEGMENT_BYTES}" in line
        assert "txnIdxEmpty=true" in line
    finished = [line for line in lines if "state=COPY_SEGMENT_FINISHED" in line]
    stored = {path.stem[21:] for path in tier.objects(node, topic)}
    assert {re.search(r" id=([\w-]+)", line)[1] for line in finished} == stored

    node.kill()
    assert segments_when_ready(node.start()) == 2
    assert tier.read(node.client(), topic) == tier.values(0, 25)


def test_records_of_every_type_from_kafkas_serializer_and_partitioner_are_read(new_node):
    home = new_node().start()
    client = home.client()
    metadata = client.create_topic(name=METADATA_TOPIC, partitions=7)
    for line in kafka.tool("java", Path(__file__).with_name("RemoteLogRecords.java")).splitlines():
        shard, value = line.split()
        client.append(metadata, [bytes.fromhex(value)], int(shard))

    node = make_tiered(new_node(), {MANAGER + "topic.num.partitions": 7}, home.address).start()
    assert segments_when_ready(node) == 3 * 20
    (passed_over,) = (line for line in node.log().splitlines() if "passing over" in line)
    assert "it is a snapshot's entry" in passed_over
