"""What is measured, and how far ahead of Kafka Klamm aims to be."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

# One measured round: what the load generator printed, or a time or size taken here.
Round = Mapping[str, float]

ZSTD = 4

SETTINGS = {
    "num.network.threads": None,  # Each broker's own default.
    # So that a row's data is gone in seconds. The cost of the rows is not affected.
    "log.initial.task.delay.ms": 1000,
    "log.segment.delete.delay.ms": 1000,
}


@dataclasses.dataclass(frozen=True)
class Figure:
    """A cost, whose lead is Kafka's over Klamm's; or a rate, which has no targets."""

    name: str
    unit: str
    of_round: Callable[[Round], float]
    first: float | None = None
    goal: float | None = None
    is_rate: bool = False


@dataclasses.dataclass(frozen=True)
class Load:
    """A workload of the load generator. load/load.h explains the fields."""

    kind: str
    requests: int
    connections: int = 1
    partitions: int = 1
    records: int = 1
    record_bytes: int = 100
    codec: int = 0
    stored_batches: int = 0
    fetch_bytes: int = 4 * 2**20
    shares_partition: int = 0

    @property
    def partition_count(self) -> int:
        return 1 if self.shares_partition else self.connections * self.partitions

    @property
    def written_bytes(self) -> int:
        """About what a round adds to the logs."""
        batches = self.requests * self.connections * self.partitions
        return 0 if self.kind == "fetch" else batches * self.records * self.record_bytes


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    title: str
    figures: tuple[Figure, ...]
    load: Load | None = None

    @property
    def rig(self) -> str:
        """What it runs on, unless it starts what it needs: "node", "tls", "loops" or "cluster"."""
        prefix = self.name.partition("-")[0]
        return prefix if prefix in ("tls", "loops", "cluster") else "node"

    @property
    def has_bare_loop(self) -> bool:
        return self.load is not None and self.load.kind != "commit" and self.rig == "node"


@dataclasses.dataclass(frozen=True)
class Scale:
    max_warm_up_rounds: int
    rounds: int
    divisor: int  # Of each round's work.
    topics: int  # For the row on many partitions.
    partitions_a_topic: int

    def apply(self, load: Load) -> Load:
        return dataclasses.replace(
            load,
            requests=max(load.requests // self.divisor, 2),
            stored_batches=max(load.stored_batches // self.divisor, 2),
        )


@dataclasses.dataclass(frozen=True)
class Plan:
    rows: Sequence[Row]
    scale: Scale
    folder: Path
    timestamp_ms: int


FULL = Scale(max_warm_up_rounds=12, rounds=3, divisor=1, topics=10, partitions_a_topic=1000)
QUICK = Scale(max_warm_up_rounds=1, rounds=1, divisor=50, topics=5, partitions_a_topic=20)

SMALL = Load("produce", requests=10_000, connections=16)
_DEFAULT = Load("produce", requests=8000, connections=4, records=150)
_FETCH = Load(
    "fetch", requests=1250, connections=4, records=500, record_bytes=1000, stored_batches=500
)
LATENCY = Load("latency", requests=3000)
# 2 GB in one partition, and a consumer that reads it.
BACKLOG = Load("produce", requests=4000, records=500, record_bytes=1000)
BACKLOG_READ = dataclasses.replace(BACKLOG, kind="check", fetch_bytes=2**20)

PARTITION_COUNTS = (1000, 10_000, 100_000)
CONNECTION_COUNTS = (100, 1000, 10_000)
# The goal of the rows that no other is set for.
_CLEAR_LEAD = 1.5


def _cpu_a_request(unit: str, first: float | None, goal: float, parts: int = 1) -> Figure:
    return Figure("cpu", unit, lambda r: 1e6 * r["cpu_s"] / r["requests"] / parts, first, goal)


def _cpu_a_gb(first: float | None, goal: float) -> Figure:
    return Figure("cpu", "CPU s a GB", lambda r: 1e9 * r["cpu_s"] / r["bytes"], first, goal)


def _taken(name: str, unit: str, first: float | None = None, goal: float | None = None) -> Figure:
    return Figure(name, unit, lambda r: r[name], first, goal)


def _cpu_a_record(name: str, unit: str) -> Figure:
    return Figure(name, unit, lambda r: 1e9 * r[f"{name}_s"] / r["records"], goal=_CLEAR_LEAD)


def _at_each(counts: Sequence[int]) -> tuple[Figure, ...]:
    return tuple(
        _taken(f"{name}_{count}", f"{unit}, with {count:,}")
        for name, unit in (("cpu_us", "CPU µs a request"), ("memory_mb", "MB resident"))
        for count in counts
    )


_MB_A_SECOND = Figure("rate", "MB a s", lambda r: r["bytes"] / r["wall_s"] / 1e6, is_rate=True)
_REQUESTS_A_SECOND = Figure(
    "rate", "requests a s", lambda r: r["requests"] / r["wall_s"], is_rate=True
)

_RECORDS_A_SECOND = Figure(
    "rate", "records a s", lambda r: r["records"] / r["wall_s"], is_rate=True
)

_OF_SMALL_WRITES = (_cpu_a_request("CPU µs a request", None, _CLEAR_LEAD), _REQUESTS_A_SECOND)
_OF_BULK = (_cpu_a_gb(None, _CLEAR_LEAD), _MB_A_SECOND)
_OF_A_GROUP = (_cpu_a_record("cpu", "CPU ns a record"), _RECORDS_A_SECOND)
_OF_LOOPS = (
    _taken("lock_wait_share", "% of loops' work spent waiting for a lock"),
    _taken("long_turn_share", "% of loops' turns that took over 10 ms"),
)
_OF_A_WORKER = (
    Figure("cpu", "CPU µs a record", lambda r: 1e6 * r["cpu_s"] / r["records"], 2),
    _RECORDS_A_SECOND,
    _taken("memory_mb", "MB resident at most", 10),
)
GROUPINGS = ("contiguous", "round-robin", "weighted")
_OF_EACH_GROUPING = tuple(
    _taken(f"{grouping}_{name}", f"{grouping}: {unit}")
    for grouping in GROUPINGS
    for name, unit in (("share", "% of the bytes in one task"), ("s", "s"))
)

# In the order in which they run. Bytes are those of record values, before compression.
ROWS = (
    Row("restart", "restart until Metadata is answered", (_taken("time_s", "s", 50, 150),)),
    Row("idle", "resident memory, idle", (_taken("memory_mb", "MB", 20, 30),)),
    Row(
        "small",
        "produce one 100 B record a request, 16 connections",
        (
            _cpu_a_request("CPU µs a request", 3, 6),
            Figure(
                "wall", "wall µs a request", lambda r: 1e6 * r["wall_s"] / r["requests"], 2, 3.5
            ),
            _REQUESTS_A_SECOND,
        ),
        SMALL,
    ),
    Row(
        "default",
        "produce 150 x 100 B a batch, 4 connections",
        (_cpu_a_gb(2, 3), _MB_A_SECOND),
        _DEFAULT,
    ),
    Row(
        "zstd",
        "produce 600 x 100 B a batch, zstd, 4 connections",
        (_cpu_a_gb(1.5, 2.5), _MB_A_SECOND),
        Load("produce", requests=3000, connections=4, records=600, codec=ZSTD),
    ),
    Row(
        "large",
        "produce 500 x 1 KB a batch, 4 connections",
        (_cpu_a_gb(0.9, 1.2), _MB_A_SECOND),
        Load("produce", requests=400, connections=4, records=500, record_bytes=1000),
    ),
    Row(
        "wide",
        "produce 2 records to each of 1,000 partitions",
        (_cpu_a_request("CPU µs a partition", 2, 3.5, parts=1000), _MB_A_SECOND),
        Load("produce", requests=200, partitions=1000, records=2),
    ),
    Row(
        "fetch",
        "fetch 1 MB a reply, 4 connections",
        (_cpu_a_gb(1.3, 1.9), _MB_A_SECOND),
        _FETCH,
    ),
    Row(
        "commit",
        "commit one offset, 16 groups",
        (_cpu_a_request("CPU µs a commit", 3, 5), _REQUESTS_A_SECOND),
        Load("commit", requests=6000, connections=16),
    ),
    Row(
        "latency",
        "one record, from its send to a waiting fetch's reply",
        (_taken("p50_us", "p50 µs", 1.5, 2.2), _taken("p99_us", "p99 µs", 1.5, 2.5)),
        LATENCY,
    ),
    Row("memory", "resident memory, after the rows above", (_taken("memory_mb", "MB", 10, 20),)),
    Row(
        "partitions",
        "{partition_count:,} partitions",
        (
            _taken("create_s", "s to create", 10, 50),
            _taken("recover_s", "s after kill -9", 10, 40),
            _taken("memory_mb", "MB resident", 8, 15),
        ),
    ),
    Row(
        "transaction",
        "a transaction of one record, 8 franz-go producers",
        (
            _cpu_a_request("CPU µs each", 4, 8),
            dataclasses.replace(_REQUESTS_A_SECOND, unit="transactions a s"),
        ),
    ),
    Row("tls-small", "TLS: produce one 100 B record a request", _OF_SMALL_WRITES, SMALL),
    Row("tls-default", "TLS: produce 150 x 100 B a batch", _OF_BULK, _DEFAULT),
    Row(
        "tls-fetch", "TLS: fetch 1 MB a reply", _OF_BULK, dataclasses.replace(_FETCH, requests=400)
    ),
    Row(
        "loops-small",
        "4 loops: produce one 100 B record a request",
        (*_OF_SMALL_WRITES, *_OF_LOOPS),
        SMALL,
    ),
    Row(
        "loops-shared",
        "4 loops: 16 connections produce 150 x 100 B a batch to one partition",
        (*_OF_BULK, *_OF_LOOPS),
        dataclasses.replace(_DEFAULT, requests=2000, connections=16, shares_partition=1),
    ),
    Row("consumer-group", "a KIP-848 group of 4 reads 100 B records, and commits", _OF_A_GROUP),
    Row("share-group", "a share group of 4 reads 100 B records, and accepts each", _OF_A_GROUP),
    Row(
        "tools",
        "Kafka's own perf tools, with 100 B records",
        (
            _cpu_a_record("producer_cpu", "CPU ns a record produced"),
            _cpu_a_record("consumer_cpu", "CPU ns a record consumed"),
        ),
    ),
    Row("growth-partitions", "small writes, beside other partitions", _at_each(PARTITION_COUNTS)),
    Row(
        "growth-connections", "small writes, beside waiting consumers", _at_each(CONNECTION_COUNTS)
    ),
    Row(
        "cold",
        "one record, from its send to a waiting fetch's reply, while old data is read",
        (
            _taken("alone_us", "p99 µs, with none"),
            _taken("beside_us", "p99 µs, by a consumer"),
            _taken("other_us", "p99 µs, by another program"),
            dataclasses.replace(_taken("read_mb", "MB a s, to that consumer"), is_rate=True),
        ),
    ),
    Row(
        "placer",
        "place 100,000 partitions on 1,000 brokers: Kafka striped, Klamm balanced",
        (_taken("time_ms", "ms"),),
    ),
    Row(
        "assignor",
        "assign 50,000 partitions to 1,000 members: Kafka blind to racks, Klamm aware",
        (_taken("time_ms", "ms"),),
    ),
    Row("connect-file", "Connect: a file of 100 B lines to a topic", _OF_A_WORKER),
    Row(
        "connect-mirror", "Connect: 100 B records in 4 partitions to another cluster", _OF_A_WORKER
    ),
    Row("grouping-falling", "2 tasks read 12 files, the nth 1/n of the first", _OF_EACH_GROUPING),
    Row("grouping-striped", "2 tasks read 12 files, every other 4 times larger", _OF_EACH_GROUPING),
    Row(
        "tier-read",
        "one consumer reads 2 GB from the tier, with a cold cache",
        (
            _taken("fetch_mb", "MB a s"),
            _taken("plain_mb", "MB a s, a plain download"),
            _taken("share", "% of that"),
        ),
    ),
    Row(
        "tier-upload",
        "one record, from its send to a waiting fetch's reply, during uploads",
        (
            _taken("beside_us", "p99 µs"),
            _taken("alone_us", "p99 µs, with none"),
            _taken("other_us", "p99 µs, while another program uploads"),
        ),
    ),
    Row(
        "tier-catalog",
        "remote log metadata of a million segments, from a start until it is ready",
        (
            _taken("snapshot_s", "s from its snapshot"),
            _taken("replay_s", "s by replay"),
            _taken("memory_mb", "MB resident"),
        ),
    ),
    Row(
        "cluster-small",
        "3 nodes: produce one 100 B record a request, 12 connections",
        (_cpu_a_request("CPU µs a request", 5, 15), _REQUESTS_A_SECOND),
        Load("produce", requests=1500, connections=12),
    ),
    Row(
        "cluster-large",
        "3 nodes: produce 500 x 1 KB a batch, 6 connections",
        (_cpu_a_gb(1.3, 2.2), _MB_A_SECOND),
        Load("produce", requests=100, connections=6, records=500, record_bytes=1000),
    ),
    Row(
        "cluster-latency",
        "3 nodes: one record, from its send to a waiting fetch's reply",
        (_taken("p50_us", "p50 µs"), _taken("p99_us", "p99 µs", 2, 4)),
        Load("latency", requests=1500),
    ),
    Row(
        "cluster-memory",
        "3 nodes: resident memory, after the rows above",
        (_taken("memory_mb", "MB", 8, 12),),
    ),
    Row(
        "cluster-kill",
        "3 nodes: no writes after kill -9 of a leader that is the controller",
        (_taken("gap_s", "s", 5, 15),),
    ),
    Row(
        "cluster-roll",
        "3 nodes: no writes during a rolling restart",
        (_taken("gap_s", "s, the longest gap"),),
    ),
)
