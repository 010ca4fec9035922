"""Judges the history of a run. It is given plain data, and talks to nothing."""

import collections
import dataclasses
import enum
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple


class Entry(NamedTuple):
    offset: int
    value: bytes


class Stint(NamedTuple):
    """What a consumer was given from one assignment of a partition, in order."""

    partition: int
    entries: list[Entry]


@dataclasses.dataclass(frozen=True)
class History:
    """Of one partition."""

    sent: Sequence[bytes]  # In order, and each different.
    acknowledged: Mapping[bytes, int | None]  # With the offset, if the producer was told it.
    stints: Sequence[Sequence[Entry]]
    log: Sequence[Entry]  # As its leader serves it at the end.


class Violation(NamedTuple):
    kind: str
    detail: str
    value: bytes | None = None  # The record that it is about.


def check_history(history: History) -> Iterator[Violation]:
    """A record that was sent but never acknowledged may be in the log or not."""
    yield from _check_log(history)
    yield from _check_acknowledged(history)
    yield from _check_reads(history)


def _check_log(history: History) -> Iterator[Violation]:
    rank = {value: index for index, value in enumerate(history.sent)}
    first_at: dict[bytes, int] = {}
    latest = None
    for offset, value in history.log:
        if value not in rank:
            yield Violation("invented", f"{value!r} at {offset} was never sent")
        elif first_at.setdefault(value, offset) != offset:
            yield Violation("duplicated", f"{value!r} is at {first_at[value]} and {offset}", value)
        elif latest is not None and rank[value] < rank[latest]:
            yield Violation("reordered", f"{value!r} at {offset} is after {latest!r}", value)
        else:
            latest = value


def _check_acknowledged(history: History) -> Iterator[Violation]:
    offsets = collections.defaultdict(list)
    for offset, value in history.log:
        offsets[value].append(offset)
    for value, told in history.acknowledged.items():
        if value not in offsets:
            yield Violation("lost", f"{value!r} was acknowledged at {told}", value)
        elif told is not None and told not in offsets[value]:
            detail = f"{value!r} was acknowledged at {told} but is at {offsets[value][0]}"
            yield Violation("moved", detail, value)


def _check_reads(history: History) -> Iterator[Violation]:
    """A new stint may repeat what an earlier one had not committed."""
    final = dict(history.log)
    read = set()
    for stint in history.stints:
        for offset, value in stint:
            read.add(offset)
            if final.get(offset) != value:
                detail = f"{value!r} was read at {offset}, which now holds {final.get(offset)!r}"
                yield Violation("withdrawn", detail, value)
        for before, after in itertools.pairwise(stint):
            if after.offset != before.offset + 1:
                kind = "skipped" if after.offset > before.offset else "reread"
                detail = f"a consumer went from {before.offset} to {after.offset}"
                yield Violation(kind, detail, before.value)
    for offset, value in history.log:
        if offset not in read:
            yield Violation("unread", f"no consumer was given {value!r} at {offset}", value)


class Outcome(enum.Enum):
    """What a producer knows of its transaction."""

    COMMITTED = "committed"  # A commit was acknowledged.
    ABORTED = "aborted"  # None was asked for, or the only request for one was refused.
    UNKNOWN = "unknown"


@dataclasses.dataclass
class Transaction:
    name: str
    protocol: int  # The version of KIP-890.
    values: list[bytes] = dataclasses.field(default_factory=list)  # Each different, ever.
    has_offset: bool = False  # It was sent one, for the group that has its name.
    outcome: Outcome = Outcome.ABORTED
    # If an earlier transaction's EndTxn was delivered during this one, by how many epochs it was
    # older; and whether it was accepted while this one was open.
    late_end_age: int | None = None
    took_late_end: bool = False

    @property
    def is_exposed(self) -> bool:
        """Protocol 1 cannot tell a late EndTxn of the same epoch from its own (KAFKA-17754)."""
        return self.protocol == 1 and self.late_end_age == 0


def check_transactions(
    transactions: Iterable[Transaction],
    log: Iterable[bytes],
    groups: Collection[str],
    read: Collection[bytes],
) -> Iterator[Violation]:
    """`log` is what read_committed gives at the end, `groups` are those that then have an offset,
    and `read` is what consumers were given on the way.

    The order of transactions is not judged: two may well be in one order in one partition and in
    the other in the next. Nor is the outcome of one that was exposed.
    """
    copies = collections.Counter(log)
    for each in transactions:
        if not each.is_exposed:
            yield from _check_outcome(each, copies, groups, read)
        for value in each.values:
            if copies[value] > 1:
                yield Violation("duplicated", f"{value!r} is in the log {copies[value]} times")
            if copies[value] and value not in read:
                yield Violation("unread", f"no consumer was given {value!r}")


def _check_outcome(
    transaction: Transaction,
    log: Collection[bytes],
    groups: Collection[str],
    read: Collection[bytes],
) -> Iterator[Violation]:
    name, outcome = transaction.name, transaction.outcome
    parts = {repr(value): value in log for value in transaction.values}
    if transaction.has_offset:
        parts["its offset"] = name in groups
    kept = ", ".join(part for part, is_kept in parts.items() if is_kept)
    missing = ", ".join(part for part, is_kept in parts.items() if not is_kept)
    if transaction.took_late_end:
        yield Violation("misdirected", f"{name} was ended by an earlier transaction's EndTxn")
    if kept and missing:
        yield Violation("torn", f"{name} ({outcome.value}) has {kept} but not {missing}")
    elif kept and outcome is Outcome.ABORTED:
        yield Violation("aborted-read", f"{name} was never committed but has {kept}")
    elif missing and outcome is Outcome.COMMITTED:
        yield Violation("lost-commit", f"{name} was committed but lacks {missing}")
    elif given := [value for value in transaction.values if value in read and value not in log]:
        yield Violation("aborted-read", f"a consumer was given {given[0]!r}, which is aborted")


def check_settled(
    ends: Mapping[int, tuple[int, int]], pending: Iterable[str]
) -> Iterator[Violation]:
    """Once every producer has ended its last transaction. `ends` is each partition's last stable
    offset and high watermark, and `pending` the groups whose offsets are not stable."""
    for partition, (stable, watermark) in ends.items():
        if stable != watermark:
            yield Violation(
                "hanging", f"partition {partition} is stable to {stable} of {watermark}"
            )
    for group in pending:
        yield Violation("hanging", f"the offset of {group} is still pending")


def check_replicas(replicas: Mapping[int, bytes]) -> Iterator[Violation]:
    """`replicas` is each broker's segments, end to end, once all have caught up."""
    (first_id, first), *others = replicas.items()
    for other_id, other in others:
        if other != first:
            pairs = enumerate(itertools.zip_longest(first, other))
            same = next(position for position, (a, b) in pairs if a != b)
            yield Violation(
                "diverged",
                f"broker {first_id} has {len(first)} bytes and broker {other_id} has {len(other)};"
                f" they differ from byte {same}",
            )


def check_commits(
    acknowledged: Mapping[str, int], found: Mapping[str, int | None]
) -> Iterator[Violation]:
    """Both are by group."""
    for group, offset in acknowledged.items():
        if found.get(group) != offset:
            yield Violation("forgotten", f"{group} committed {offset} but has {found.get(group)}")


def firsts(violations: Iterable[Violation]) -> Iterator[tuple[Violation, int]]:
    """The first of each kind, and how many there are of it."""
    by_kind = collections.defaultdict(list)
    for violation in violations:
        by_kind[violation.kind].append(violation)
    return ((alike[0], len(alike)) for alike in by_kind.values())
