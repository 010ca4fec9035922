"""MIN, MAX and COMPARE evaluate an argument twice, which a call that changes must not be."""

import re

from harness.kafka import ROOT

CHANGES = re.compile(
    r"\b(clock_\w+|timer_remaining_ms|atomic_\w+|rng_\w+|read_[iu]\w+|p?(read|write)v?|send|recv)\("
)


def changing_arguments(source):
    for use in re.finditer(r"\b(MIN|MAX|COMPARE)\(", source):
        depth, end = 1, use.end()
        while depth > 0:
            depth += {"(": 1, ")": -1}.get(source[end], 0)
            end += 1
        if CHANGES.search(source, use.end(), end):
            yield source[use.start() : end]


def test_no_argument_may_differ_the_second_time():
    assert list(
        changing_arguments("MAX((a) - clock_now_ms(), 0); MIN(a, b) + clock_now_ms();")
    ) == ["MAX((a) - clock_now_ms(), 0)"]
    paths = (path for top in ("src", "plugins") for path in (ROOT / top).rglob("*.[ch]"))
    found = [
        f"{path.name}: {use}" for path in paths for use in changing_arguments(path.read_text())
    ]
    assert found == []
