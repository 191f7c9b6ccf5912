"""Timing. The two sides of a ratio alternate in one process, and each keeps its minimum time."""

import math
import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from typing import NamedTuple

# A process inherits its parent's peak memory, so a small intermediate process launches the measured one.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Measurement(NamedTuple):
    """One row of the benchmark. `least` and `most` bound the target of `ratio`. `megabytes` is NaN if unmeasured."""

    work: str
    data: str
    measure: str
    ratio: float
    seconds: float
    megabytes: float
    least: float | None = None
    most: float | None = None
    published: bool = False  # whether results/benchmark.md shows it even though it meets its target

    @property
    def meets_target(self):
        return (self.least or 0) <= self.ratio <= (self.most or math.inf)


class Timed(NamedTuple):
    """`work` gets the result of `prepare`, which is called outside the timer."""

    work: Callable
    prepare: Callable = tuple

    def seconds(self, clock=time.perf_counter):
        argument = self.prepare()
        start = clock()
        self.work(argument)
        return clock() - start

    def megabytes(self):
        """Return the peak memory that one call allocates."""
        argument = self.prepare()
        tracemalloc.start()
        try:
            self.work(argument)
            return tracemalloc.get_traced_memory()[1] / 1e6
        finally:
            tracemalloc.stop()


class TimedSequence(list):
    """Several Timed, each prepared just before its call."""

    def seconds(self):
        return sum(timed.seconds() for timed in self)

    def megabytes(self):
        return max(timed.megabytes() for timed in self)


def bind_call(function, *arguments):
    return Timed(lambda _: function(*arguments))


def best_times(*sides, budget):
    """Return each side's minimum time over at least two rounds, since the first may compile.

    Rounds continue for `budget` seconds. In each, a side repeats for a tenth of that.
    """
    minima = [math.inf] * len(sides)
    round_count = 0
    deadline = time.perf_counter() + budget
    while round_count < 2 or time.perf_counter() < deadline:
        round_count += 1
        for index, side in enumerate(sides):
            side_deadline = time.perf_counter() + budget / 10
            minima[index] = min(minima[index], side.seconds())
            while time.perf_counter() < side_deadline:
                minima[index] = min(minima[index], side.seconds())
    return minima


def measure_speedup(work, data, peer_name, workload, peer, least=None, published=False):
    seconds, peer_seconds = best_times(workload, peer, budget=2.0 if least else 0.1)
    measure = f"speed over {peer_name}"
    return Measurement(
        work, data, measure, peer_seconds / seconds, seconds, workload.megabytes(), least, None, published
    )


def measure_time_ratio(work, data, base_name, workload, base, most=None, published=False):
    seconds, base_seconds = best_times(workload, base, budget=0.5 if most else 0.1)
    measure = f"time over {base_name}"
    return Measurement(
        work, data, measure, seconds / base_seconds, seconds, workload.megabytes(), None, most, published
    )


def measure_process(*arguments, status=0, **variables):
    """Return the seconds and the peak megabytes of `python arguments`, with additional environment variables."""
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    actual_status, seconds, peak = subprocess.check_output(command, env=os.environ | variables).split()
    if int(actual_status) != status:
        raise RuntimeError(f"{arguments} ended with status {int(actual_status)}, not {status}")
    return float(seconds), int(peak) / (1e6 if sys.platform == "darwin" else 1e3)
