"""Judges the history of a run. It is given plain data, and talks to nothing."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
