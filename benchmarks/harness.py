"""Time Conjugant and a peer in turns, in one run, and print the medians as a table.

A benchmark file has a generator `rows()`, which checks that the answers match and yields `Row`s,
and ends with `if __name__ == "__main__": show(rows())`. `run.py` runs every file.
"""

import subprocess
import sys
import time
import timeit
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

_SHORTEST_SAMPLE = 0.1
_SETTLE = 0.2
"""BLAS threads spin for a while after their work, and would slow whoever runs next."""
_MB = 1e6
# A child's peak memory starts at its parent's, so a small process stands between the two.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", time.perf_counter() - started, usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    """Seconds for one unit of the work, and peak bytes."""

    seconds: float
    memory: float | None = None

    def per(self, units: float) -> "Cost":
        return Cost(self.seconds / units, self.memory)

    def __str__(self) -> str:
        unit, size = next(
            (unit, size)
            for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6))
            if self.seconds >= size or unit == "µs"
        )
        memory = "" if self.memory is None else f", {_digits(self.memory / _MB)} MB"
        return f"{_digits(self.seconds / size)} {unit}{memory}"


@dataclass(frozen=True)
class Row:
    """`target` is the least ratio of the peer's time to ours, if there is one."""

    work: str
    peer: str
    ours: Cost
    theirs: Cost
    target: float | None = None

    @property
    def ratio(self) -> float:
        return self.theirs.seconds / self.ours.seconds

    def __str__(self) -> str:
        target = "" if self.target is None else f"{self.target:.3g}×"
        target += " (missed)" * (self.ratio < (self.target or 0))
        cells = self.work, self.peer, self.ours, self.theirs, f"{_digits(self.ratio)}×", target
        return "| " + " | ".join(map(str, cells)) + " |"


def calls(*works: Callable[[], object], repeats: int = 5) -> list[Cost]:
    """The cost of each call once it is warm. Memory is what Python and NumPy allocate in it."""
    loops, memories = [], []
    for work in works:
        tracemalloc.start()
        work()
        memories.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        loops.append(1 + int(_SHORTEST_SAMPLE / timeit.timeit(work, number=1)))
    turns = [list(map(_seconds, works, loops)) for _ in range(repeats)]
    return list(map(Cost, map(median, zip(*turns, strict=True)), memories))


def processes(
    *commands: Sequence[str | Path], repeats: int = 3, cwd: Path | None = None
) -> list[Cost]:
    """The cost of each command, after one run that fills the disk caches. Memory is resident."""
    turns = [[run(command, cwd)[0] for command in commands] for _ in range(repeats + 1)]
    return [middle(costs) for costs in zip(*turns[1:], strict=True)]


def run(command: Sequence[str | Path], cwd: Path | None = None) -> tuple[Cost, str]:
    """One run of a command that must succeed: its cost, and what it printed."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *command], capture_output=True, text=True, cwd=cwd
    )
    if done.returncode:
        raise RuntimeError(f"{command} gave status {done.returncode}:\n{done.stderr}")
    seconds, kibibytes = map(float, done.stderr.split()[-2:])
    return Cost(seconds, kibibytes * 1024), done.stdout


def middle(costs: Sequence[Cost]) -> Cost:
    """The median time, and the greatest memory."""
    memories = [cost.memory for cost in costs if cost.memory is not None]
    return Cost(median(cost.seconds for cost in costs), max(memories, default=None))


def show(rows: Iterable[Row]) -> None:
    print("| Work | Peer | Conjugant | The peer | Ratio | Target |\n" + "|---" * 6 + "|")
    for row in rows:
        print(row, flush=True)


def _seconds(work: Callable[[], object], loops: int) -> float:
    time.sleep(_SETTLE)
    started = time.perf_counter()
    for _ in range(loops):
        work()
    return (time.perf_counter() - started) / loops


def _digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2g}" if value < 10 else f"{value:.0f}"
