"""A live StackOTL model gives what a backtest of its schedule gives, and its state is plain."""

import copy
import pickle
from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.tasks import fit_on_sources, make_synthetic_task
from otl_bench import StackOTL, evaluate_prequential
from otl_bench.learners import pending

ROW_COUNT = 300


def make_runs(row_count, n_classes=2, seed=0):
    """Labels come in runs of about 12 rows, and the features say little."""
    rng = np.random.RandomState(seed)
    y = np.cumsum(rng.rand(row_count) < 0.08) % n_classes
    return rng.normal(size=(row_count, 4)) + 0.8 * y[:, None], y


@cache
def create_model(n_classes, has_sources):
    if has_sources:
        return StackOTL().fit(*make_runs(400, n_classes, seed=1))
    return StackOTL().start_without_sources(4, range(n_classes))


def run_loop(model, X, y, label_delay=0, label_batch=1, call_size=1, held_out=None):
    """Predict in calls of up to `call_size` rows, and learn the labels that are due after each batch."""
    probabilities, label_count = [], 0
    for start in range(0, len(y), label_batch):
        stop = min(start + label_batch, len(y))
        for first in range(start, stop, call_size):
            if held_out is not None:
                model.predict(held_out)
            probabilities.extend(model.predict_proba(X[first : min(first + call_size, stop)]))
        if held_out is not None:
            model.predict(held_out)
        due = slice(label_count, max(stop - label_delay, 0))
        model.partial_fit(X[due], y[due])
        label_count = due.stop
    return np.array(probabilities)


@settings(max_examples=25, deadline=None)
@given(
    n_classes=st.sampled_from([2, 3]),
    has_sources=st.booleans(),
    label_delay=st.sampled_from([0, 1, 7, 48]),
    label_batch=st.sampled_from([1, 5, 48]),
    call_size=st.sampled_from([1, 3, 48]),
    scores_held_out=st.booleans(),
)
def test_any_loop_equals_its_backtest(n_classes, has_sources, label_delay, label_batch, call_size, scores_held_out):
    X, y = make_runs(ROW_COUNT, n_classes)
    model = create_model(n_classes, has_sources)
    schedule = {"label_delay": label_delay, "label_batch": label_batch}
    held_out = make_runs(20, n_classes, seed=2)[0] if scores_held_out else None
    expected = evaluate_prequential(copy.deepcopy(model), X, y, **schedule).probabilities
    actual = run_loop(copy.deepcopy(model), X, y, **schedule, call_size=call_size, held_out=held_out)
    np.testing.assert_array_equal(actual, expected)


def test_a_loop_over_repeated_rows_equals_its_backtest():
    X, y = make_runs(ROW_COUNT)
    X, model = (X / 2).round(), create_model(2, True)
    expected = evaluate_prequential(copy.deepcopy(model), X, y, label_batch=48).probabilities
    np.testing.assert_array_equal(run_loop(copy.deepcopy(model), X, y, label_batch=48, call_size=48), expected)


def test_a_daily_loop_does_not_trust_a_stale_label():
    X, y = make_runs(3000)
    model = copy.deepcopy(create_model(2, True))
    frozen_rate = 1 - model.score(X, y)
    daily = run_loop(model, X, y, label_batch=48, call_size=48).argmax(axis=1)
    assert np.mean(daily != y) < frozen_rate + 0.01


def count_pending_rows(model):
    scores = model.expert_.pending
    return scores.entries["is_pending"].take(range(scores.start, scores.stop), mode="wrap").sum()


def test_labels_may_arrive_in_another_order_and_matrix_format():
    X, y = make_runs(ROW_COUNT)
    model = copy.deepcopy(create_model(2, True))
    model.predict(X)
    assert count_pending_rows(model) == ROW_COUNT
    model.partial_fit(sp.csr_array(X[::-1]), y[::-1])
    assert count_pending_rows(model) == 0
    assert len(model.expert_.pending.scores) < ROW_COUNT / 10


def test_rows_that_never_get_a_label_take_bounded_memory(monkeypatch):
    monkeypatch.setattr(pending, "_MAX_PENDING_ROWS", 1000)
    model = StackOTL().fit(*make_runs(100))
    for seed in range(3):
        model.predict(make_runs(700, seed=seed)[0])
    assert count_pending_rows(model) == 1000


def test_a_batch_beyond_the_capacity_does_not_trust_a_stale_label(monkeypatch):
    monkeypatch.setattr(pending, "_MAX_PENDING_ROWS", 16)
    X, y = make_runs(3000)
    model = StackOTL().fit(*make_runs(400, seed=1))
    frozen_rate = 1 - copy.deepcopy(model).score(X, y)
    expected = evaluate_prequential(copy.deepcopy(model), X, y, label_batch=1000).probabilities
    np.testing.assert_array_equal(run_loop(model, X, y, label_batch=1000, call_size=7), expected)
    assert np.mean(expected.argmax(axis=1) != y) < frozen_rate + 0.01


@pytest.mark.parametrize(("n_features", "n_words"), [(20, None), (3000, 15)], ids=["table", "text"])
def test_its_memory_is_bounded(n_features, n_words):
    task = make_synthetic_task(500, n_features, words=n_words)
    model = fit_on_sources(StackOTL(), task)
    for _ in range(20):  # 10,000 rows fill the forest's window
        model.partial_fit(task.X, task.y)
    sizes = [len(pickle.dumps(model.partial_fit(task.X, task.y))) for _ in range(12)]
    assert max(sizes) == min(sizes)


def find_leaf_types(value):
    if isinstance(value, dict):
        children = [*value.keys(), *value.values()]
    elif isinstance(value, list | tuple):
        children = value
    elif type(value).__module__.startswith("otl_bench.learners"):
        children = vars(value).values()
    elif isinstance(value, np.ndarray) and value.dtype.names:
        children = [value[name] for name in value.dtype.names]
    else:
        return {value.dtype.type if isinstance(value, np.ndarray) else type(value)}
    return set().union(*map(find_leaf_types, children))


@pytest.mark.parametrize("has_sources", [True, False])
@pytest.mark.parametrize(("n_features", "n_words"), [(20, None), (3000, 15)], ids=["table", "text"])
def test_its_state_is_arrays_and_numbers(n_features, n_words, has_sources):
    task = make_synthetic_task(300, n_features, words=n_words)
    model = fit_on_sources(StackOTL(), task) if has_sources else StackOTL()
    model.partial_fit(task.X, task.y).predict(task.X)
    plain_types = int, float, str, type(None), np.number, np.bool
    assert [kind for kind in find_leaf_types(model.expert_) if not issubclass(kind, plain_types)] == []
