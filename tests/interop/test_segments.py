"""Klamm's files as Kafka's dump-log sees them, and Kafka's files as Klamm reads them."""

import json
import re
import shutil

import pytest

from harness import batches, kafka
from harness.batches import Record, build
from harness.cli import LocalCli
from harness.client import MAX_TIMESTAMP, succeeded
from harness.node import Program
from harness.transactions import Producer, fetch_committed
from harness.wait import now_ms, wait_until

HOUR_MS = 3_600_000
MIB = 1 << 20
ROLL_MS = 1000  # segment.ms goes by the records' timestamps, so a test rolls when it likes.
PLAIN = {"segment.bytes": MIB}
COMPACTED = {"cleanup.policy": "compact", "segment.ms": ROLL_MS, "min.cleanable.dirty.ratio": "0"}


def fill_plain(client, topic, first_ms):
    """Three segments, in every codec, from an idempotent producer. Returns its last batch."""
    producer = {"producer_id": client.new_producer_id(), "producer_epoch": 0}
    for n in range(60):
        encoding = batches.ENCODINGS[n // 2 % len(batches.ENCODINGS)] if n % 2 else "none"
        records = [
            Record(b"v" * 40_000, b"key-%d" % n, first_ms + n * 10, ((b"name", b"value"),)),
            Record(b"v" * 40_000, None, first_ms + n * 10 - 15),
        ]
        last = build(records, encoding, base_sequence=n * 2, **producer)
        succeeded(client.produce(topic, last))
    return last


def fill_compacted(client, topic, first_ms):
    """Returns once the cleaner has left gaps, thinned batches, an empty one and a tombstone."""
    producer = {"producer_id": client.new_producer_id(), "producer_epoch": 0, "base_sequence": 0}
    client.append(topic, [Record(b"old", b"shared-0", first_ms)], **producer)
    for n, codec in enumerate(batches.CODECS * 4):
        keys = [b"shared-%d" % (n % 3), *([b"own-%d" % n] if n % 2 else [])]
        records = [Record(b"%d" % n * 3000, key, first_ms + n * 200) for key in keys]
        client.append(topic, records, encoding=codec)
    client.append(topic, [Record(None, b"own-1", first_ms + 4000)])
    client.append(topic, [Record(b"roll", b"last", first_ms + 9000)])

    def is_cleaned():
        found = client.read_batches(topic)
        return found[-2].attributes & batches.DELETE_HORIZON and not found[0].records

    wait_until(is_cleaned, "compaction")


def test_dump_log_finds_segments_indexes_and_snapshots_valid(new_node):
    node = new_node().start()
    client, first_ms = node.client(), now_ms() - HOUR_MS
    topics = [client.create_topic(PLAIN), client.create_topic(COMPACTED)]
    fill_plain(client, topics[0], first_ms)
    fill_compacted(client, topics[1], first_ms)
    served = [batch for topic in topics for batch in client.read_batches(topic)]
    node.stop()

    logs = [path for topic in topics for path in node.segments(topic.name)]
    indexes = [log.with_suffix(suffix) for log in logs for suffix in (".index", ".timeindex")]
    indexes = [path for path in indexes if path.stat().st_size > 0]
    snapshot = max(node.partition_dir(topics[0].name).glob("*.snapshot"))
    files = ",".join(map(str, [*logs, *indexes, snapshot]))
    assert len(logs) >= 5 and len(indexes) >= 8
    # The tool exits with 0 whatever it finds, and reports mismatches on its standard error.
    both_streams = ("sh", "-c", 'exec "$@" 2>&1', "sh", kafka.SCRIPT, "dump-log")
    output = kafka.run(*both_streams, "--deep-iteration", "--files", files)

    known = (
        r"Dumping |Log starting offset: |baseOffset: |\| offset: |producerId: ",
        r"offset: \d+ position: |timestamp: \d+ offset: ",
        # It says this of compaction's gaps, and of the first record of every segment but the first.
        r"Non-consecutive offsets in |  -?\d+ is followed by \d+$",
    )
    assert [line for line in output.splitlines() if not re.match("|".join(known), line)] == []
    dumped = re.findall(r"^baseOffset: (\d+) lastOffset: (\d+) .* isvalid: (\w+)", output, re.M)
    assert dumped == [(str(b.base_offset), str(b.last_offset), "true") for b in served]
    dumped = re.findall(r"^\| offset: (\d+) CreateTime: (\d+)", output, re.M)
    assert dumped == [(str(r.offset), str(r.timestamp)) for r in batches.records_of(served)]
    assert len(re.findall(r"^offset: \d+ position: ", output, re.M)) >= 25
    assert len(re.findall(r"^timestamp: \d+ offset: ", output, re.M)) >= 25
    assert re.findall(r"^producerId: .* lastSequence: (\d+) ", output, re.M)[-1] == "119"


def fill_transactional(topic, node):
    """A committed transaction, two aborted ones that overlap, and one left open at offset 6."""
    first, second = Producer(node, 1).init(), Producer(node, 2).init()
    first.send(topic, [b"committed"])
    first.commit()
    first.send(topic, [b"aborted"])
    second.send(topic, [b"aborted"])
    second.abort()
    first.abort()
    first.send(topic, [b"open"])
    return first, second


@pytest.mark.full
def test_dump_log_reads_markers_and_the_index_of_aborted_transactions(new_node):
    node = new_node().start()
    topic = node.client().create_topic()
    first, second = fill_transactional(topic, node)
    node.stop()
    (log,) = node.segments(topic.name)
    files = f"{log},{log.with_suffix('.txnindex')}"
    output = kafka.run(kafka.SCRIPT, "dump-log", "--deep-iteration", "--files", files)
    markers = re.findall(r"^\| offset: (\d+) .* endTxnMarker: (\w+) coordinatorEpoch", output, re.M)
    assert markers == [("1", "COMMIT"), ("4", "ABORT"), ("5", "ABORT")]
    assert re.findall(r"^version: .*", output, re.M) == [
        f"version: 0 producerId: {second.id} firstOffset: 3 lastOffset: 4 lastStableOffset: 2",
        f"version: 0 producerId: {first.id} firstOffset: 2 lastOffset: 5 lastStableOffset: 6",
    ]


def observe(client, topic, first_ms):
    """All that a client can learn of a partition's contents."""
    start, end = client.start_offset(topic), client.end_offset(topic)
    times = [MAX_TIMESTAMP, *range(first_ms - 20, first_ms + 5000, 97)]
    producers = succeeded(client.describe_producers(topic)).active_producers
    return {
        "range": (start, end),
        "batches": [batch.data for batch in client.read_batches(topic)],
        "first batch of each offset": [
            client.fetch(topic, offset, partition_max_bytes=1).batches[0].base_offset
            for offset in range(start, end)
        ],
        "offset of each time": [client.list_offsets(topic, time).offset for time in times],
        "last stable offset": client.list_offsets(topic, -1, isolation_level=1).offset,
        "aborted": sorted(
            (each.first_offset, each.producer_id)
            for each in fetch_committed(client, topic, start).aborted_transactions
        ),
        "producers": sorted(sorted(producer.items()) for producer in producers),
    }


@pytest.mark.full
@pytest.mark.klamm_only("it starts a Kafka of its own, to write the files")
def test_partitions_that_kafka_wrote_are_served_as_kafka_served_them(new_node):
    configs, first_ms = [PLAIN, COMPACTED, {}], now_ms() - HOUR_MS
    original = new_node(
        {"transaction.state.log.num.partitions": 1},
        program=Program(None, jvm_options="-XX:TieredStopAtLevel=1"),
    ).start()
    client = original.client()
    sources = [client.create_topic(config) for config in configs]
    last_batch = fill_plain(client, sources[0], first_ms)
    fill_compacted(client, sources[1], first_ms)
    fill_transactional(sources[2], original)
    expected = [observe(client, source, first_ms) for source in sources]
    assert expected[2]["last stable offset"] == 6
    assert [offset for offset, _ in expected[2]["aborted"]] == [2, 3]
    original.stop()

    node = new_node({"log.cleaner.enable": "false"}).start()
    client = node.client()
    copies = [client.create_topic(config) for config in configs * 2]
    node.stop()
    # Once with all of Kafka's files, and once with nothing but its segments.
    for n, copy in enumerate(copies):
        for path in original.partition_dir(sources[n % 3].name).iterdir():
            if path.suffix == ".log" or (n < 3 and path.name != "partition.metadata"):
                shutil.copy(path, node.partition_dir(copy.name))

    for _ in ("by reading every batch", "from Klamm's own checkpoint"):
        client = node.start().client()
        for n, copy in enumerate(copies):
            client.wait_until_served(copy)
            assert observe(client, copy, first_ms) == expected[n % 3]
        assert succeeded(client.produce(copies[0], last_batch)).base_offset == 118
        node.stop()
    assert "WARN" not in node.log()


def as_kafka_prints(line):
    """Patterns for what Kafka's tool says of the batch, record or entry in a line of Klamm's."""
    said = {key: -1 if value is None else value for key, value in line.items()}
    said |= {key: str(value).lower() for key, value in said.items() if isinstance(value, bool)}
    if line["type"] == "batch":
        horizon = line["delete_horizon"]
        said["horizon"] = f"OptionalLong.{horizon}." if horizon else "OptionalLong.empty"
        said["clock"] = "LogAppendTime" if line["log_append_time"] else "CreateTime"
        form = (
            "baseOffset: {base_offset} lastOffset: {last_offset} count: {count} "
            r"baseSequence: {base_sequence} lastSequence: \S+ producerId: {producer_id} "
            "producerEpoch: {producer_epoch} partitionLeaderEpoch: {leader_epoch} "
            "isTransactional: {transactional} isControl: {control} deleteHorizonMs: {horizon} "
            "position: {position} {clock}: {max_timestamp} size: {size} magic: 2 "
            "compresscodec: {codec} crc: {crc} isvalid: true"
        )
    elif line["type"] == "record":
        said["names"] = ",".join(header["key"] for header in line["headers"])
        said["data"] = "".join(
            f" {name}: {re.escape(line[key])}"
            for name, key in (("key", "key"), ("payload", "value"))
            if line[key] is not None
        )
        form = (
            r"\| offset: {offset} \w+Time: {timestamp} keySize: \S+ valueSize: \S+ sequence: \S+ "
            r"headerKeys: \[{names}\]"
        ) + (" endTxnMarker: {marker} coordinatorEpoch: {epoch}" if "marker" in line else "{data}")
    elif line["type"] == "aborted":
        form = (
            "version: 0 producerId: {producer_id} firstOffset: {first_offset} "
            "lastOffset: {last_offset} lastStableOffset: {last_stable_offset}"
        )
    elif "position" in line:
        form = "offset: {offset} position: {position}"
    else:
        form = "timestamp: {timestamp} offset: {offset}"
    return form.format(**said)


@pytest.mark.full
def test_klamm_log_agrees_with_dump_log_and_finds_no_fault(new_node, pytestconfig):
    """Under --broker=kafka the files are Kafka's."""
    cli = LocalCli(pytestconfig.getoption("klamm").resolve())
    node = new_node().start()
    client, first_ms = node.client(), now_ms() - HOUR_MS
    configs = (PLAIN, COMPACTED, {"message.timestamp.type": "LogAppendTime"})
    topics = [client.create_topic(config) for config in configs]
    fill_plain(client, topics[0], first_ms)
    fill_compacted(client, topics[1], first_ms)
    fill_transactional(topics[2], node)
    assert cli.json("log", "verify", *node.log_dirs)["faults"] == []
    node.stop()
    assert cli.json("log", "verify", *node.log_dirs)["faults"] == []

    folders = [node.partition_dir(topic.name) for topic in topics]
    files = [path for folder in folders for path in sorted(folder.iterdir()) if path.stat().st_size]
    files = [path for path in files if path.suffix == ".log" or path.suffix.endswith("index")]
    theirs = kafka.tool("dump-log", "--print-data-log", "--files", ",".join(map(str, files)))
    lines = [line for line in theirs.splitlines() if not line.startswith(("Dumping", "Log start"))]
    ours = list(map(json.loads, cli.lines("log", "dump", "--json", *files)))
    assert {line["type"] for line in ours} == {"batch", "record", "entry", "aborted"}
    for before, line, expected in zip([{}, *ours], ours, lines, strict=False):
        if before.get("type") == "batch" and before["marker"]:
            line |= {"marker": before["marker"].upper(), "epoch": before["coordinator_epoch"]}
        assert re.fullmatch(as_kafka_prints(line), expected), expected[:400]
    assert len(ours) == len(lines)
