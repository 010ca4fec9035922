"""Waiting on conditions, with a deadline that only a fault should reach."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

PATIENCE_S = 60.0


def wait_until(probe: Callable[[], T | None], what: str, timeout_s: float = PATIENCE_S) -> T:
    """Returns the first true value that `probe` gives."""
    deadline = time.monotonic() + timeout_s
    pause_s = 0.002
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s:g} s for {what}")
        time.sleep(pause_s)
        pause_s = min(pause_s * 2, 0.05)
    return value


def wait_for_value(probe: Callable[[], T], expected: T, timeout_s: float = PATIENCE_S) -> None:
    """Waits until `probe` gives `expected`; on a timeout, shows what it gave instead."""
    try:
        wait_until(lambda: probe() == expected, "a value", timeout_s)
    except TimeoutError:
        raise TimeoutError(f"waited {timeout_s:g} s for {expected!r}, have {probe()!r}") from None


def now_ms() -> int:
    return time.time_ns() // 1_000_000
