"""Loses what a node has written to its logs but not synced, which kill -9 alone does not."""

import dataclasses
import os
import random
from collections.abc import Iterable
from pathlib import Path


@dataclasses.dataclass(frozen=True)
class Tail:
    """A partition's last segment at some moment.

    With no flush setting, a log is synced only when it rolls or is checkpointed. So while `signs`
    stay the same, nothing after `size` has been synced.
    """

    segment: Path
    size: int
    signs: tuple[object, ...]


def _signs(folder: Path) -> tuple[object, ...]:
    checkpoint = folder / "klamm.checkpoint"
    content = checkpoint.read_bytes() if checkpoint.exists() else None
    return content, sorted(folder.glob("*.log"))


def observe(log_dirs: Iterable[Path]) -> list[Tail]:
    """The node may be running."""
    tails = []
    for folder in sorted(each for log_dir in log_dirs for each in log_dir.glob("*-[0-9]*")):
        if folder.name.startswith("__cluster_metadata"):  # Kafka's, which it syncs as it goes.
            continue
        try:
            signs = _signs(folder)
            if segment := max(folder.glob("*.log"), default=None):
                tails.append(Tail(segment, segment.stat().st_size, signs))
        except FileNotFoundError:
            continue  # It is being truncated.
    return tails


def lose(tails: Iterable[Tail], rng: random.Random) -> int:
    """Cuts or zeroes what came after each tail, from anywhere in it. Returns the bytes lost."""
    lost = 0
    for tail in tails:
        share, keeps_size = rng.choice([0, rng.random()]), rng.random() < 0.25
        if _signs(tail.segment.parent) != tail.signs:
            continue
        size = tail.segment.stat().st_size
        if size > tail.size:
            kept = tail.size + int((size - tail.size) * share)
            os.truncate(tail.segment, kept)
            if keeps_size:
                os.truncate(tail.segment, size)
            lost += size - kept
    return lost
