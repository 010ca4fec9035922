"""Compaction: what goes, and what must stay for consumers and producers to carry on."""

import dataclasses
import random

import pytest

from harness import batches
from harness.batches import Record, build
from harness.client import TOPIC
from harness.errors import Code
from harness.wait import now_ms, wait_for_value, wait_until

HOUR_MS = 3_600_000


class Log:
    """A compacted partition whose records are stamped in the past, so that it rolls on demand."""

    def __init__(self, client, config=None):
        self.client = client
        eager = {"cleanup.policy": "compact", "segment.ms": HOUR_MS, "min.cleanable.dirty.ratio": 0}
        self.topic = client.create_topic(eager | (config or {}))
        self.clock_ms = now_ms() - 100 * HOUR_MS

    def write(self, text, **options):
        """One batch, from "a=1 b=2 c", where a bare key is a tombstone."""
        pairs = (word.encode().partition(b"=") for word in text.split())
        records = [Record(value or None, key, self.clock_ms) for key, _, value in pairs]
        return self.client.append(self.topic, records, **options)

    def roll(self, text):
        """Writes a batch that starts a new active segment."""
        self.clock_ms += 2 * HOUR_MS
        return self.write(text)

    def text(self):
        return " ".join(
            f"{r.offset}:{r.key.decode()}" + ("" if r.value is None else f"={r.value.decode()}")
            for r in self.client.read_records(self.topic)
        )

    def becomes(self, text):
        wait_for_value(self.text, text)

    def batches(self):
        return self.client.read_batches(self.topic)


def let_the_cleaner_run(client):
    for _ in range(2):
        witness = Log(client)
        witness.write("a=1 a=2")
        witness.roll("z=0")
        witness.becomes("1:a=2 2:z=0")


@pytest.fixture
def log(client):
    return Log(client)


def test_the_last_value_of_each_key_stays_at_its_offset(client, log):
    log.write("a=1")
    log.write("b=1")
    log.roll("a=2 c=1")
    log.roll("z=0")
    log.becomes("1:b=1 2:a=2 3:c=1 4:z=0")
    assert (client.start_offset(log.topic), client.end_offset(log.topic)) == (0, 5)
    assert client.fetch(log.topic, 0).batches[0].base_offset == 1


def test_the_active_segment_is_neither_cleaned_nor_consulted(client, log):
    log.write("a=1 a=2")
    log.roll("a=3 a=4")
    log.becomes("1:a=2 2:a=3 3:a=4")
    let_the_cleaner_run(client)
    assert log.text() == "1:a=2 2:a=3 3:a=4"
    log.roll("z=0")
    log.becomes("3:a=4 4:z=0")


@pytest.mark.parametrize("encoding", batches.ENCODINGS)
def test_a_thinned_batch_keeps_its_offset_range_codec_and_records(client, log, encoding):
    kept = Record(b"v", b"kept", log.clock_ms + 7, ((b"h", b"1"), (b"null", None)))
    gone = Record(b"v", b"a", log.clock_ms + 9)
    client.append(log.topic, [gone, kept, gone], encoding=encoding)
    log.write("a=2")
    log.roll("z=0")
    log.becomes("1:kept=v 3:a=2 4:z=0")
    thinned = log.batches()[0]
    assert (thinned.base_offset, thinned.last_offset, thinned.leader_epoch) == (0, 2, 0)
    assert (thinned.codec, thinned.max_timestamp) == (encoding.split("-")[0], kept.timestamp)
    assert thinned.records == [dataclasses.replace(kept, offset=1)]


def test_a_tombstone_removes_its_key_and_stays_until_its_horizon(client):
    log = Log(client, {"delete.retention.ms": HOUR_MS})
    log.write("a=1 b=1")
    stamped_ms, before_ms = log.clock_ms, now_ms()
    log.write("a")
    log.roll("z=0")
    log.becomes("1:b=1 2:a 3:z=0")
    tombstone = log.batches()[1]
    assert tombstone.attributes & batches.DELETE_HORIZON
    assert before_ms <= tombstone.base_timestamp - HOUR_MS <= now_ms()
    assert tombstone.records[0].timestamp == stamped_ms

    log.roll("z=1")
    log.roll("z=2")
    log.becomes("1:b=1 2:a 4:z=1 5:z=2")


def test_a_tombstone_goes_at_the_first_cleaning_past_its_horizon(client):
    log = Log(client, {"delete.retention.ms": 0})
    log.write("a=1 b=1")
    log.write("a")
    log.roll("y=0")
    wait_until(lambda: log.text().startswith("1:b=1"), "the cleaning that sets the horizon")
    let_the_cleaner_run(client)
    log.roll("z=0")
    log.becomes("1:b=1 3:y=0 4:z=0")


def test_a_consumer_gets_past_the_emptied_end_of_a_pass(client):
    log = Log(client, {"cleanup.policy": "delete", "retention.ms": -1})
    keyless = Record(b"dropped by compaction", timestamp=log.clock_ms)
    log.write("a=1")
    client.append(log.topic, [keyless])
    client.append(log.topic, [keyless, keyless])
    log.roll("z=0")
    client.set_configs(TOPIC, log.topic.name, {"cleanup.policy": "compact"})
    wait_for_value(lambda: client.read_values(log.topic), [b"1", b"0"])
    # The pass's last batch may stay as an empty one, or the fetch may skip to the next segment.
    for offset in (1, 2, 3):
        first = client.fetch(log.topic, offset).batches[0]
        assert (first.base_offset, first.last_offset, len(first.records)) in ((2, 3, 0), (4, 4, 1))


def test_a_live_producers_last_batch_stays_even_when_empty(client, log):
    producer = {"producer_id": client.new_producer_id(), "producer_epoch": 4}
    log.clock_ms = now_ms() - 10 * HOUR_MS  # A producer is live for a day.
    log.write("a=1", base_sequence=0, **producer)
    log.write("a=2 b=1", base_sequence=1, **producer)
    log.write("a=3 b=2")
    log.roll("z=0")
    log.becomes("3:a=3 4:b=2 5:z=0")
    empty = log.batches()[0]
    assert (empty.base_offset, empty.last_offset, empty.records) == (1, 2, [])
    assert (empty.producer_id, empty.producer_epoch) == tuple(producer.values())
    assert empty.base_sequence == 1

    gap = build([Record(b"v", b"k")], base_sequence=4, **producer)
    assert client.produce(log.topic, gap).error_code == Code.OUT_OF_ORDER_SEQUENCE_NUMBER
    assert log.write("c=1", base_sequence=3, **producer) == 6


def test_min_compaction_lag_protects_young_records(client):
    log = Log(client, {"min.compaction.lag.ms": 99 * HOUR_MS})
    log.write("a=1 a=2")
    log.roll("b=1 b=2")
    log.roll("z=0")
    log.becomes("1:a=2 2:b=1 3:b=2 4:z=0")
    let_the_cleaner_run(client)
    assert log.text() == "1:a=2 2:b=1 3:b=2 4:z=0"


def test_a_log_that_is_mostly_clean_waits_until_max_compaction_lag(client):
    log = Log(client, {"min.cleanable.dirty.ratio": "0.9"})
    log.write(f"a=1 a={'x' * 5000}")
    log.roll("b=1 b=2")
    wait_until(lambda: log.text().startswith("1:a="), "the first cleaning")
    log.roll("z=0")
    let_the_cleaner_run(client)
    assert log.text().endswith("x 2:b=1 3:b=2 4:z=0")
    client.set_configs(TOPIC, log.topic.name, {"max.compaction.lag.ms": HOUR_MS})
    wait_until(lambda: log.text().endswith("x 3:b=2 4:z=0"), "the overdue cleaning")


def test_turning_compaction_on_cleans_what_is_there(client):
    log = Log(client, {"cleanup.policy": "delete", "retention.ms": -1})
    log.write("a=1 a=2")
    log.roll("z=0")
    client.set_configs(TOPIC, log.topic.name, {"cleanup.policy": "compact"})
    log.becomes("1:a=2 2:z=0")


def test_a_time_lookup_skips_records_that_are_gone(client, log):
    first_ms = log.clock_ms
    log.write("a=1")
    log.roll("a=2")
    log.roll("z=0")
    log.becomes("1:a=2 2:z=0")
    found = client.list_offsets(log.topic, first_ms)
    assert (found.offset, found.timestamp) == (1, first_ms + 2 * HOUR_MS)


def test_cleaning_beside_a_writer_and_a_reader_agrees_with_a_model(client, log):
    rng = random.Random(1)
    latest = {}
    for turn in range(200):
        words = [f"k{rng.randrange(60)}={turn}" for _ in range(rng.randint(1, 6))]
        log.clock_ms += HOUR_MS // 4
        base = log.write(" ".join(words), encoding=rng.choice(batches.ENCODINGS))
        latest |= {word.split("=")[0]: (base + i, word) for i, word in enumerate(words)}
        if turn % 10 == 0:
            assert set(log.text().split()) >= {f"{at}:{word}" for at, word in latest.values()}
    latest["z"] = (log.roll("z=0"), "z=0")
    log.becomes(" ".join(f"{at}:{word}" for at, word in sorted(latest.values())))


@pytest.mark.settings({"log.cleaner.dedupe.buffer.size": 1_100_000})
def test_more_keys_than_the_cleaners_memory_holds_take_several_passes(log):
    keys = 60_000  # At 24 bytes a key, the buffer holds fewer than 46,000.
    for value in (1, 2):
        for start in range(0, keys, 10_000):
            log.write(" ".join(f"{key}={value}" for key in range(start, start + 10_000)))
    log.roll("z=0")

    def first_offset():
        found = log.client.fetch(log.topic, 0, partition_max_bytes=1).batches[0]
        return found.base_offset if found.records else found.last_offset + 1

    wait_for_value(first_offset, keys)
    assert log.text() == " ".join([*(f"{keys + k}:{k}=2" for k in range(keys)), f"{2 * keys}:z=0"])
