"""Keeps the after-effects of one row, such as deletion and write-back, out of the next."""

import contextlib
import os
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from harness.processes import cpu_seconds
from harness.wait import wait_until

_WINDOW_S = 0.25
_IDLE_SHARE = 0.1  # Of one core.
_PATIENCE_S = 5


def await_write_back(folder: Path) -> None:
    subprocess.run(["sync", "--file-system", folder], check=True)


def await_quiet(pids: Sequence[int], folder: Path) -> None:
    """Waits for the processes to fall idle, or to show that they never do, then for the disk."""
    deadline = time.monotonic() + _PATIENCE_S
    while time.monotonic() < deadline:
        before = sum(map(cpu_seconds, pids))
        time.sleep(_WINDOW_S)
        if sum(map(cpu_seconds, pids)) - before < _IDLE_SHARE * _WINDOW_S:
            break
    await_write_back(folder)


@contextlib.contextmanager
def awaiting_removal(folders: Iterable[Path]) -> Iterator[None]:
    """Ends when the folders are gone, whatever they were renamed to on the way."""
    with contextlib.ExitStack() as stack:
        descriptors = []
        for folder in folders:
            descriptors.append(os.open(folder, os.O_PATH))
            stack.callback(os.close, descriptors[-1])
        yield
        wait_until(
            lambda: all(os.fstat(descriptor).st_nlink == 0 for descriptor in descriptors),
            "the broker to remove a deleted topic's folders",
            timeout_s=180,
        )
