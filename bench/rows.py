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


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    title: str
    figures: tuple[Figure, ...]
    load: Load | None = None

    @property
    def is_cluster(self) -> bool:
        return self.name.startswith("cluster-")

    @property
    def has_bare_loop(self) -> bool:
        return self.load is not None and self.load.kind != "commit" and not self.is_cluster


@dataclasses.dataclass(frozen=True)
class Scale:
    warm_up_rounds: int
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


FULL = Scale(warm_up_rounds=2, rounds=3, divisor=1, topics=10, partitions_a_topic=1000)
QUICK = Scale(warm_up_rounds=1, rounds=1, divisor=50, topics=2, partitions_a_topic=50)


def _cpu_a_request(unit: str, first: float, goal: float, parts: int = 1) -> Figure:
    return Figure("cpu", unit, lambda r: 1e6 * r["cpu_s"] / r["requests"] / parts, first, goal)


def _cpu_a_gb(first: float, goal: float) -> Figure:
    return Figure("cpu", "CPU s a GB", lambda r: 1e9 * r["cpu_s"] / r["bytes"], first, goal)


def _taken(name: str, unit: str, first: float | None = None, goal: float | None = None) -> Figure:
    return Figure(name, unit, lambda r: r[name], first, goal)


_MB_A_SECOND = Figure("rate", "MB a s", lambda r: r["bytes"] / r["wall_s"] / 1e6, is_rate=True)
_REQUESTS_A_SECOND = Figure(
    "rate", "requests a s", lambda r: r["requests"] / r["wall_s"], is_rate=True
)

_OF_A_WORKER = (
    Figure("cpu", "CPU µs a record", lambda r: 1e6 * r["cpu_s"] / r["records"], 2),
    Figure("rate", "records a s", lambda r: r["records"] / r["wall_s"], is_rate=True),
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
        Load("produce", requests=10_000, connections=16),
    ),
    Row(
        "default",
        "produce 150 x 100 B a batch, 4 connections",
        (_cpu_a_gb(2, 3), _MB_A_SECOND),
        Load("produce", requests=8000, connections=4, records=150),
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
        Load(
            "fetch",
            requests=1250,
            connections=4,
            records=500,
            record_bytes=1000,
            stored_batches=500,
        ),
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
        Load("latency", requests=3000),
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
