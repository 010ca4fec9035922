"""What /proc says of a process and its children, and freezing them all."""

import contextlib
import os
import signal
import time
from pathlib import Path

from harness.wait import wait_until

_GONE = (FileNotFoundError, ProcessLookupError)


def _stat(folder: Path) -> list[str]:
    """The fields of a stat file from the state on, or none if the process has gone."""
    try:
        return (folder / "stat").read_text().rpartition(")")[2].split()
    except _GONE:
        return []


def _thread_states(pid: int) -> set[str]:
    try:
        threads = list(Path(f"/proc/{pid}/task").iterdir())
    except _GONE:
        return set()
    return {fields[0] for thread in threads if (fields := _stat(thread))} - {"Z", "X"}


def is_alive(pid: int) -> bool:
    return bool(_thread_states(pid))


def children(pid: int) -> list[int]:
    everyone = (folder for folder in Path("/proc").iterdir() if folder.name.isdigit())
    return [int(folder.name) for folder in everyone if _stat(folder)[1:2] == [str(pid)]]


def cpu_seconds(pid: int) -> float:
    """By the clock that clock_getcpuclockid() names, which is finer than the ticks in /proc."""
    return time.clock_gettime(~pid << 3 | 2)


def user_seconds(pid: int) -> float:
    return int(_stat(Path(f"/proc/{pid}"))[11]) / os.sysconf("SC_CLK_TCK")


def memory_bytes(pid: int, field: str = "VmRSS") -> int:
    """A line of /proc/PID/status, such as VmRSS, VmHWM or VmSize."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) * 1024


def freeze(pid: int) -> None:
    """Returns once no thread of the process, or of its children, runs."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: _thread_states(pid) <= {"T"}, f"process {pid} to stop")
    for child in children(pid):
        freeze(child)


def thaw(pid: int) -> None:
    for child in children(pid):
        thaw(child)
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGCONT)


def thread_names(pid: int) -> list[str]:
    names = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(*_GONE):
            names.append((task / "comm").read_text().strip())
    return names
