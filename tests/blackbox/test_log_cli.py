"""`klamm log dump` and `klamm log verify`. tests/interop/test_segments.py holds them to Kafka."""

import concurrent.futures
import json
import os
import shutil
import struct
import subprocess
import threading

import pytest

from harness import batches
from harness.batches import Record, build
from harness.cli import LocalCli
from harness.damage import add, overwrite
from harness.node import QUICK_SETTINGS, Node
from harness.transactions import Producer

pytestmark = pytest.mark.klamm_only("these commands read Klamm's checkpoints")

SIZE = len(build([bytes(100)] * 2))  # Of each batch of the topic `plain`.
SMALL = {"internal.segment.bytes": 4 * SIZE + 50, "index.interval.bytes": 1, "retention.ms": -1}


def name(offset, suffix=".log"):
    return f"{offset:020}{suffix}"


@pytest.fixture
def cli(program):
    return LocalCli(program.klamm)


@pytest.fixture(scope="module")
def written(program, tmp_path_factory):
    """`plain` has the segments 0, 8 and 16, each of four batches of two records."""
    with Node(program, tmp_path_factory.mktemp("written"), QUICK_SETTINGS) as node:
        client = node.start().client()
        plain = client.create_topic(SMALL, name="plain")
        for first in range(0, 24, 2):
            values = [(b"%d" % offset).ljust(100, b".") for offset in (first, first + 1)]
            client.append(plain, [Record(value, timestamp=1000 + first) for value in values])
        undone = client.create_topic(name="undone")
        producer = Producer(node).init()
        for end in (producer.commit, producer.abort):
            producer.send(undone, [b"a", b"b"])
            end()
    return node.log_dirs[0]


@pytest.fixture
def data(written, tmp_path):
    """A copy, dated as if its node had been gone for long."""
    folder = shutil.copytree(written, tmp_path / "data")
    for inner in folder.iterdir():
        os.utime(inner, (1, 1))
    return folder


def faults(cli, path):
    done = subprocess.run(cli.command("log", "verify", path, "--json"), capture_output=True)
    assert done.stderr == b""
    found = json.loads(done.stdout)["faults"]
    assert done.returncode == (1 if found else 0)
    return [(os.path.basename(each["file"]), each["kind"], each["position"]) for each in found]


def dumped(cli, *words, status=0):
    lines = cli.run("log", "dump", "--json", *words, status=status).stdout.splitlines()
    return [json.loads(line) for line in lines]


def offsets(lines):
    return [line["offset"] for line in lines if line["type"] == "record"]


def test_sound_files_are_counted(cli, data):
    counts = {"segments": 3, "batches": 12, "records": 24, "bytes": 12 * SIZE, "faults": []}
    assert cli.json("log", "verify", data / "plain-0") == counts
    assert cli.json("log", "verify", data / "plain-0" / name(8, ".index"))["records"] == 8
    everything = cli.json("log", "verify", data)
    assert everything["segments"] == len(list(data.glob("*/0*.log")))
    assert everything["faults"] == []


NEXT = build([b"next"], base_offset=24)
CASES = {
    "a changed byte": (
        lambda at: overwrite(at / name(8), SIZE + 80, b"!"),
        [(name(8), "damage", SIZE)],
    ),
    "two changed bytes": (
        lambda at: [overwrite(at / name(0), position, b"!") for position in (80, 2 * SIZE + 80)],
        [(name(0), "damage", 0), (name(0), "damage", 2 * SIZE)],
    ),
    "a wrong length": (
        lambda at: overwrite(at / name(16), SIZE + 8, struct.pack(">i", 10**6)),
        [(name(16), "damage", SIZE)],
    ),
    "a wrong offset, which the CRC leaves out": (
        lambda at: overwrite(at / name(8), 2 * SIZE, struct.pack(">q", 13)),
        [(name(8), "damage", 2 * SIZE)],
    ),
    "a cut in what was on disk": (
        lambda at: os.truncate(at / name(16), 4 * SIZE - 10),
        [(name(16), "damage", 3 * SIZE)],
    ),
    "a cut between batches": (
        lambda at: os.truncate(at / name(16), 3 * SIZE),
        [(name(16), "damage", 3 * SIZE)],
    ),
    "a missing segment": (lambda at: (at / name(8)).unlink(), [(name(8), "damage", 0)]),
    "a part of a new batch": (
        lambda at: add(at / name(16), NEXT[:-1]),
        [(name(16), "torn-tail", 4 * SIZE)],
    ),
    "zeroes at the end": (
        lambda at: add(at / name(16), bytes(2000)),
        [(name(16), "torn-tail", 4 * SIZE)],
    ),
    "a segment after lost batches": (
        lambda at: (at / name(30)).write_bytes(build([b"late"], base_offset=30)),
        [(name(16), "torn-tail", 4 * SIZE)],
    ),
    "segments that overlap": (
        lambda at: (at / name(23)).write_bytes(build([b"again"], base_offset=23)),
        [(name(16), "damage", 4 * SIZE)],
    ),
    "a whole new batch": (lambda at: add(at / name(16), NEXT), []),
    "too few records under a good CRC": (
        lambda at: add(at / name(16), build([b"x"], base_offset=24, count=2)),
        [(name(16), "damage", 4 * SIZE)],
    ),
    "records out of order": (
        lambda at: add(
            at / name(16), build([Record(b"", offset=1), Record(b"", offset=0)], base_offset=24)
        ),
        [(name(16), "damage", 4 * SIZE)],
    ),
    "what does not decompress": (
        lambda at: add(at / name(16), build([b"x"], "zstd", base_offset=24, payload=b"junk")),
        [(name(16), "damage", 4 * SIZE)],
    ),
    "a wrong position in an index": (
        lambda at: overwrite(at / name(8, ".index"), 12, struct.pack(">i", 2 * SIZE + 1)),
        [(name(8, ".index"), "bad-index", 8)],
    ),
    "a wrong offset in an index": (
        lambda at: overwrite(at / name(8, ".index"), 8, struct.pack(">i", 4)),
        [(name(8, ".index"), "bad-index", 8)],
    ),
    "an entry beyond the segment": (
        lambda at: add(at / name(8, ".index"), struct.pack(">ii", 9, 4 * SIZE)),
        [(name(8, ".index"), "bad-index", 24)],
    ),
    "a short index": (
        lambda at: os.truncate(at / name(8, ".index"), 16),
        [(name(8, ".index"), "bad-index", 16)],
    ),
    "a wrong timestamp in an index": (
        lambda at: overwrite(at / name(0, ".timeindex"), 12, struct.pack(">q", 1003)),
        [(name(0, ".timeindex"), "bad-index", 12)],
    ),
    "a missing index": (
        lambda at: (at / name(0, ".timeindex")).unlink(),
        [(name(0, ".timeindex"), "bad-index", 0)],
    ),
    "an index padded as a running Kafka's is": (
        lambda at: add(at / name(16, ".index"), bytes(800)),
        [],
    ),
    "a changed checkpoint": (
        lambda at: overwrite(at / "klamm.checkpoint", 10, b"!"),
        [("klamm.checkpoint", "bad-index", 0)],
    ),
    "a changed topic id": (
        lambda at: overwrite(at / "partition.metadata", 0, b"!"),
        [("partition.metadata", "damage", 0)],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_fault_is_told_once_with_its_file_kind_and_position(cli, data, case):
    harm, expected = CASES[case]
    harm(data / "plain-0")
    assert faults(cli, data / "plain-0") == expected


@pytest.mark.parametrize("has_checkpoint", [True, False])
@pytest.mark.parametrize("field", ["producer", "first offset", "marker", "all"])
def test_the_index_of_aborted_transactions_is_held_to_the_markers(cli, data, field, has_checkpoint):
    folder = data / "undone-0"
    if not has_checkpoint:
        (folder / "klamm.checkpoint").unlink()
    index = folder / name(0, ".txnindex")
    if field == "all":
        index.unlink()
    else:
        position, value = {"producer": (2, 999), "first offset": (10, 4), "marker": (18, 2)}[field]
        overwrite(index, position, struct.pack(">q", value))
    assert faults(cli, folder) == [(index.name, "bad-index", 0)]


def test_a_torn_tail_is_what_the_node_cuts_and_a_bad_index_what_it_makes_again(cli, data, new_node):
    add(data / "plain-0" / name(16), NEXT[:-1])
    (snapshot,) = (data / "undone-0").glob("*.snapshot")
    overwrite(snapshot, 20, b"!")
    overwrite(data / "plain-0" / name(8, ".index"), 3, b"!")
    text = cli.run("log", "verify", data, status=1).stdout.decode()
    assert f"{data}/plain-0/{name(16)}: torn-tail at position {4 * SIZE}: " in text
    assert f"{snapshot}: bad-index at position 0: " in text
    assert "Faults: 3." in text
    snapshot.unlink()
    (data / "plain-0" / name(8, ".index")).unlink()
    new_node({"log.dirs": str(data)}).start().stop()
    assert faults(cli, data) == []


def test_a_file_of_any_name_is_checked_by_itself(cli, data, tmp_path):
    copy = shutil.copy(data / "plain-0" / name(8), tmp_path / "copy")
    assert offsets(dumped(cli, copy)) == list(range(8, 16))
    os.truncate(copy, 3 * SIZE + 70)
    assert faults(cli, copy) == [("copy", "torn-tail", 3 * SIZE)]


def test_a_file_full_of_faults_is_given_up(cli, tmp_path):
    pairs = (build([b"x"], base_offset=n, crc=None if n % 2 else 1) for n in range(1000))
    (tmp_path / name(0)).write_bytes(b"".join(pairs))
    assert len(faults(cli, tmp_path / name(0))) == 100


@pytest.mark.parametrize("verb", ["dump", "verify"])
def test_what_is_no_log_is_refused_with_the_reason(cli, data, tmp_path, verb):
    os.mkfifo(tmp_path / "pipe")
    assert "No such file" in cli.error("log", verb, tmp_path / "absent")
    assert "neither segments nor partitions" in cli.error("log", verb, tmp_path)
    assert "name its folder" in cli.error("log", verb, data / "plain-0/klamm.checkpoint")
    done = cli.run("log", verb, tmp_path / "pipe", status=1)
    assert b"is not a plain file" in done.stdout + done.stderr


def test_dump_shows_bytes_as_text_that_cannot_act_on_a_terminal(cli, tmp_path):
    value = '"é\\\n\x1b[2J\x7f\x9b\u202e'.encode() + b"\xff\0"
    records = [Record(value, b"", 5, ((b"a\tb", None), (b"c", b"d"))), Record(None, None, 7)]
    batch = build(records, "lz4", base_offset=3, leader_epoch=2)
    (tmp_path / name(3)).write_bytes(batch)
    assert cli.run("log", "dump", tmp_path / name(3)).stdout.decode().splitlines() == [
        str(tmp_path / name(3)),
        f"  batch base_offset=3 last_offset=4 count=2 position=0 size={len(batch)} leader_epoch=2"
        f" max_timestamp=7 codec=lz4 crc={int.from_bytes(batch[17:21])}",
        r'    record offset=3 timestamp=5 key="" value="\"é\\\n\x1b[2J\x7f\xc2\x9b\xe2\x80\xae\xff'
        r'\x00" header="a\tb":null header="c":"d"',
        "    record offset=4 timestamp=7 key=null value=null",
    ]
    assert dumped(cli, tmp_path)[1] == {
        "type": "record",
        "offset": 3,
        "timestamp": 5,
        "key": "",
        "value_base64": "IsOpXAobWzJKf8Kb4oCu/wA=",
        "headers": [{"key": "a\tb", "value": None}, {"key": "c", "value": "d"}],
    }


def test_dump_takes_a_range_of_offsets_and_shows_markers_and_indexes(cli, data):
    assert offsets(dumped(cli, data / "plain-0")) == list(range(24))
    in_range = dumped(cli, data / "plain-0", "--from-offset=15", "--to-offset=18")
    assert offsets(in_range) == [15, 16, 17, 18]
    markers = [line["marker"] for line in dumped(cli, data / "undone-0", "--batches")]
    assert markers == [None, "commit", None, "abort"]
    (aborted,) = dumped(cli, data / "undone-0" / name(0, ".txnindex"))
    assert (aborted["first_offset"], aborted["last_offset"]) == (3, 5)
    entries = dumped(cli, data / "plain-0" / name(8, ".index"))
    assert [(e["offset"], e["position"] / SIZE) for e in entries] == [(11, 1), (13, 2), (15, 3)]


def test_dump_goes_on_after_damage_and_then_fails(cli, data):
    segment = data / "plain-0" / name(8)
    overwrite(segment, SIZE + 80, b"!")
    assert offsets(dumped(cli, segment, status=1)) == [8, 9, 12, 13, 14, 15]
    assert f"skipping {SIZE} bytes at position {SIZE}" in cli.error("log", "dump", segment)


def test_dump_ends_quietly_with_its_reader_but_not_on_a_full_disk(cli, data):
    command = cli.command("log", "dump", data)
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as closed, open("/dev/full", "w") as full:
        done = [subprocess.run(command, stdout=to, stderr=subprocess.PIPE) for to in (closed, full)]
    assert [(each.returncode, each.stderr) for each in done] == [
        (0, b""),
        (1, b"klamm: cannot write: No space left on device\n"),
    ]


@pytest.mark.parametrize("verb", ["dump", "verify"])
def test_nothing_is_written_or_locked(program, data, tmp_path, verb):
    add(data / "plain-0" / name(16), NEXT[:-1])
    trace = ["strace", "-f", "-o", tmp_path / "trace", "-e", "trace=%file,flock,fcntl,ftruncate"]
    words = ["env", "ASAN_OPTIONS=detect_leaks=0", *trace, program.klamm, "log", verb, data]
    assert subprocess.run(words, capture_output=True).returncode == 1
    calls = (tmp_path / "trace").read_text().splitlines()
    on_data = [call for call in calls[1:] if str(data) in call]
    assert len(on_data) > 10
    assert [c for c in on_data if not any(w in c for w in ("O_RDONLY", "stat", "access"))] == []
    assert [c for c in calls if any(w in c for w in ("flock(", "SETLK", "ftruncate("))] == []


@pytest.mark.full
def test_a_node_that_writes_compacts_and_deletes_meanwhile_has_no_faults(cli, new_node):
    node = new_node({"log.cleaner.backoff.ms": 10, "log.retention.check.interval.ms": 10}).start()
    client, small = node.client(), {"internal.segment.bytes": 20_000, "index.interval.bytes": 100}
    topics = [
        client.create_topic(small | {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": 0}),
        client.create_topic(small | {"retention.bytes": 60_000}),
    ]
    producer, is_done = Producer(node).init(), threading.Event()

    def write():
        count = 0
        while not is_done.is_set() or count < 100:
            count += 1
            for topic in topics:
                records = [Record(bytes(900), b"%d" % (count * n % 40)) for n in (1, 7)]
                producer.send(topic, records, encoding=batches.CODECS[count % 2])
            if count % 5 == 0:
                producer.end(count % 10 == 0)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            for _ in range(50):
                assert cli.json("log", "verify", node.log_dirs[0])["faults"] == []
                seen = offsets(dumped(cli, node.partition_dir(topics[0].name)))
                assert seen == sorted(set(seen))
        finally:
            is_done.set()
        writer.result()
    assert cli.json("log", "verify", node.log_dirs[0])["records"] > 0
