"""Source models and generators that runs share."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import otl_bench as otl
from otl_bench._numeric.rows import Rows
from otl_bench._utils import cache
from otl_bench._utils.cache import LRUCache, setup_event_counter
from otl_bench._utils.hashing import create_rng, draw_permutation


def test_learners_share_a_gaussian_source_model_only_if_it_is_the_same():
    X = np.random.RandomState(0).normal(size=(40, 4))
    y = np.where(X[:, 0] > 0, 1, -1)
    rows = Rows(X, cache=LRUCache(2**20))

    def fit_source_model(inputs, labels=y, **parameters):
        return otl.SourceOnly(kernel="gaussian", **parameters).fit(inputs, labels).expert_.function

    assert otl.PAIO(kernel="gaussian").fit(rows, y).expert_.function.initial.function is fit_source_model(rows)
    for change in ({}, {"C": 0.1}, {"sigma": 1}, {"columns": 2}, {"random_state": 1}, {"labels": -y}):
        shared_scores = fit_source_model(rows, **change).score(Rows(X))
        assert np.array_equal(shared_scores, fit_source_model(X, **change).score(Rows(X)))


def test_a_timer_includes_a_shared_cost_and_excludes_other_shared_work(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(cache, "time", SimpleNamespace(thread_time=lambda: clock[0], perf_counter=lambda: clock[0]))
    shared = LRUCache(10)

    def compile_slowly():
        clock[0] += 100

    def fit_model():
        shared.get("compiled code", compile_slowly)
        clock[0] += 3

    for _ in range(2):
        start = clock[0] - setup_event_counter.seconds
        shared.get_with_cost("model", fit_model)
        assert clock[0] - setup_event_counter.seconds - start == pytest.approx(3)
    assert clock[0] == 103


def test_reseeding_gives_each_thread_the_permutation_of_a_new_generator():
    with ThreadPoolExecutor(2) as pool:
        actual = list(pool.map(lambda seed: draw_permutation(50, seed, "north").tolist(), range(20)))
    assert actual == [create_rng(seed, "north").permutation(50).tolist() for seed in range(20)]
