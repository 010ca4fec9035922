"""How many rounds are played, and what is noted of each."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence

from bench.rows import Round, Scale
from harness import processes

# A round that takes this share of the best one's time, or more, is no improvement.
_NO_BETTER = 0.97
_STEADY_ROUNDS = 2


def after_warming(play: Callable[[bool], Round], pids: Sequence[int], scale: Scale) -> list[Round]:
    """Warms the processes up until they stop improving. `play` is told if its round is measured.

    It goes by user time, which is what a JIT compiler lowers. The kernel's varies with the state of
    the page cache, enough to hide that.
    """
    best_s, steady, count = float("inf"), 0, 0
    while steady < _STEADY_ROUNDS and count < scale.max_warm_up_rounds:
        before_s = sum(map(processes.user_seconds, pids))
        play(False)
        user_s = sum(map(processes.user_seconds, pids)) - before_s
        steady = steady + 1 if user_s >= _NO_BETTER * best_s else 0
        best_s, count = min(best_s, user_s), count + 1
    return [{**play(True), "warm_up_rounds": count} for _ in range(scale.rounds)]


@contextlib.contextmanager
def timed(pid: int, **work: float) -> Iterator[dict[str, float]]:
    """A round of that work, which has its wall time and the process's CPU time once it ends."""
    cpu_s, start = processes.cpu_seconds(pid), time.monotonic()
    yield work
    work |= {"wall_s": time.monotonic() - start, "cpu_s": processes.cpu_seconds(pid) - cpu_s}
