"""Time a run without the one-time work within it: compilation, and values that other runs share."""

import sys
import time
from collections.abc import Callable
from functools import partial

from otl_bench._utils.cache import setup_event_counter

_SHORT_CALL_SECONDS = 0.05


def measure_seconds[Result](function: Callable[[], Result], use_wall_clock: bool) -> tuple[Result, float]:
    start = _read_clock(use_wall_clock)
    result = function()
    return result, max(_read_clock(use_wall_clock) - start, 0.0)


def measure_warm_call[Argument, Result](
    create_argument: Callable[[], Argument], function: Callable[[Argument], Result], use_wall_clock: bool
) -> tuple[Argument, Result, float]:
    """Repeat a short call that included one-time work, since cold CPU caches and lazy imports distort its time."""
    for _ in range(2):
        argument = create_argument()
        setup_count = setup_event_counter.count
        result, seconds = measure_seconds(partial(function, argument), use_wall_clock)
        if setup_event_counter.count == setup_count or seconds > _SHORT_CALL_SECONDS:
            break
    return argument, result, seconds


def _read_clock(use_wall_clock: bool) -> float:
    """A thread's CPU time excludes its waits for other threads. On Windows that clock is too coarse."""
    if use_wall_clock or sys.platform == "win32":
        return time.perf_counter() - setup_event_counter.wall_seconds
    return time.thread_time() - setup_event_counter.seconds
