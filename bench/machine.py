"""Keeps what is not being measured, such as an earlier row's write-back, out of the figures."""

import contextlib
import mmap
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.processes import cpu_seconds
from harness.wait import wait_until

_HUGE_PAGE = 2 * 2**20
_MADV_COLD = 20
_WINDOW_S = 0.25
_IDLE_SHARE = 0.1  # Of one core.
_PATIENCE_S = 5
_REMOVERS = 32


def await_write_back(folder: Path) -> None:
    subprocess.run(["sync", "--file-system", folder], check=True)


@contextlib.contextmanager
def warm_memory(round_bytes: int) -> Iterator[None]:
    """Touches and frees what a round will write to the page cache, which is then used first.

    A virtual machine may hand idle memory back to its host, and pays for each page again at its
    first use. That can cost several times what the write does, and who pays is a matter of luck. It
    hands back only whole huge pages, so a page of each is kept until the round has ended.
    """
    size = (round_bytes * 3 // 2 // _HUGE_PAGE + 32) * _HUGE_PAGE
    with mmap.mmap(-1, size, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)
        memory[:: mmap.PAGESIZE] = b"\1" * (size // mmap.PAGESIZE)
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for start in range(0, size, _HUGE_PAGE):
            memory.madvise(_MADV_COLD, start, mmap.PAGESIZE)  # This splits the huge page.
            memory.madvise(mmap.MADV_DONTNEED, start + mmap.PAGESIZE, _HUGE_PAGE - mmap.PAGESIZE)
        yield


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


def remove_all(folders: Iterable[Path]) -> None:
    """Side by side, since a file system that discards freed blocks waits for the disk at each."""
    with ThreadPoolExecutor(_REMOVERS) as pool:
        list(pool.map(shutil.rmtree, folders))


@contextlib.contextmanager
def meanwhile(work: Callable[[], object]) -> Iterator[None]:
    """Repeats work that would be another machine's. It and its children get only idle cores."""
    is_done = threading.Event()

    def repeat() -> None:
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        work()
        while not is_done.is_set():
            work()

    with ThreadPoolExecutor(1) as pool:
        repeating = pool.submit(repeat)
        try:
            yield
        finally:
            is_done.set()
        repeating.result()
