"""Values that are computed once and shared between threads."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from importlib import import_module
from typing import Any, NamedTuple


class _SetupCounter(threading.local):
    """This thread's one-time work (cache misses, compilation), which a timer subtracts. Sections may nest."""

    count = 0
    seconds = 0.0  # by time.thread_time
    wall_seconds = 0.0  # by time.perf_counter

    def __init__(self) -> None:
        self._open_sections: list[tuple[float, float]] = []

    def start(self) -> None:
        self.count += 1
        self._open_sections.append((self.seconds - time.thread_time(), self.wall_seconds - time.perf_counter()))

    def stop(self) -> None:
        """Replace the times that the inner sections have added by the time of this section."""
        offset, wall_offset = self._open_sections.pop()
        self.seconds = offset + time.thread_time()
        self.wall_seconds = wall_offset + time.perf_counter()


setup_event_counter = _SetupCounter()


def import_untimed(name: str) -> Any:
    """Import a library on first use, without adding that time to the run that needs it."""
    setup_count = setup_event_counter.count
    setup_event_counter.start()
    try:
        return import_module(name)
    finally:
        setup_event_counter.stop()
        setup_event_counter.count = setup_count  # the time is subtracted exactly, so the run need not be repeated


class _CacheEntry(NamedTuple):
    lock: threading.Lock
    result: list[Any]  # empty until the value is computed
    size: int


class LRUCache:
    """Keeps the most recently used values whose total size is at most `max_size`. Copies and pickles are empty."""

    def __init__(self, max_size: int) -> None:
        self.max_size = max_size
        self._entries: OrderedDict[Hashable, _CacheEntry] = OrderedDict()
        self._total_size = 0
        self._lock = threading.Lock()

    def get[T](self, key: Hashable, compute: Callable[[], T], size: int = 1) -> T:
        """Return the value of `key`. On a miss, one thread calls `compute` while the others wait."""
        with self._lock:
            entry = self._entries.get(key)
            if entry is None:
                entry = self._entries[key] = _CacheEntry(threading.Lock(), [], size)
                self._total_size += size
            self._entries.move_to_end(key)
            while len(self._entries) > 1 and self._total_size > self.max_size:
                self._total_size -= self._entries.popitem(last=False)[1].size
        if not entry.result:
            setup_event_counter.start()
            try:
                with entry.lock:
                    if not entry.result:
                        entry.result.append(compute())
            finally:
                setup_event_counter.stop()
        return entry.result[0]

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return LRUCache, (self.max_size,)
