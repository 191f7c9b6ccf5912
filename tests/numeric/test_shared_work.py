"""The timing of work that runs share."""

from types import SimpleNamespace

import pytest

from otl_bench._utils import cache
from otl_bench._utils.cache import LRUCache, setup_event_counter


def test_a_timer_excludes_nested_shared_work_once(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(cache, "time", SimpleNamespace(thread_time=lambda: clock[0], perf_counter=lambda: clock[0]))
    shared = LRUCache(10)

    def compile_slowly():
        clock[0] += 100

    def fit_steps():
        shared.get("compiled code", compile_slowly)
        clock[0] += 10

    for _ in range(2):
        start = clock[0] - setup_event_counter.seconds
        shared.get("steps", fit_steps)
        clock[0] += 3
        assert clock[0] - setup_event_counter.seconds - start == pytest.approx(3)
    assert clock[0] == 116
