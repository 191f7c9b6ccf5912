"""Properties of every learner."""

import copy
import pickle

import numpy as np
import scipy.sparse as sp
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import otl_bench as otl
from tests.evaluation.support import generate_times, list_deliveries
from tests.learners.support import N_FEATURES, N_ROWS, every_learner, fit_on_random_task, task_settings

# Hypothesis starts with the minimal example, so each test also has one with three classes.
few_examples = settings(max_examples=2)
MULTICLASS = (1, 0.7, 3)


@every_learner
@few_examples
@given(task_settings, st.sets(st.integers(1, N_ROWS - 1), max_size=4))
@example(MULTICLASS, {3, 10, 11})
def test_rows_chunks_and_whole_streams_give_equal_predictions(learner, setting, boundaries):
    model, X, y = fit_on_random_task(learner, setting)
    chunked = copy.deepcopy(model)
    row_by_row = pickle.loads(pickle.dumps(model))
    expected = model.prequential(X, y)
    chunks = np.split(np.arange(N_ROWS), sorted(boundaries))
    assert np.array_equal(expected, np.concatenate([chunked.prequential(X[rows], y[rows]) for rows in chunks]))
    for t in range(N_ROWS):
        row = X[t : t + 1]
        assert row_by_row.predict(row) == expected[t]
        row_by_row.partial_fit(row, y[t : t + 1])


@every_learner
@few_examples
@given(task_settings, st.integers(0, 5), st.integers(5, N_ROWS - 2))
@example(MULTICLASS, 3, 18)
def test_no_later_row_and_no_label_before_its_delay_changes_a_score(learner, setting, label_delay, t):
    model, X, y = fit_on_random_task(learner, setting)
    changed_X = sp.vstack([X[: t + 1], 5 * X[:t:-1]], format="csr")
    changed_y = y.copy()
    changed_y[t - label_delay :] = (y[t - label_delay :] + 1) % len(model.classes_)
    changed = otl.evaluate_prequential(copy.deepcopy(model), changed_X, changed_y, label_delay=label_delay)
    original = otl.evaluate_prequential(model, X, y, label_delay=label_delay)
    assert np.array_equal(original.y_pred[: t + 1], changed.y_pred[: t + 1])
    np.testing.assert_allclose(original.scores[: t + 1], changed.scores[: t + 1], atol=1e-9)


@every_learner
@few_examples
@given(task_settings, st.sampled_from([0, 2, "30h"]), st.sampled_from([5, "2d"]), st.integers(5, N_ROWS - 2))
@example(MULTICLASS, "30h", "2d", 18)
def test_no_label_changes_a_score_before_its_batch(learner, setting, label_delay, label_batch, t):
    model, X, y = fit_on_random_task(learner, setting)
    schedule = {"label_delay": label_delay, "label_batch": label_batch, "time": generate_times(setting[0], N_ROWS)}
    known_indices = [index for row, index in list_deliveries(N_ROWS, **schedule) if row <= t]
    changed_y = np.where(np.isin(np.arange(N_ROWS), known_indices), y, (y + 1) % len(model.classes_))
    changed = otl.evaluate_prequential(copy.deepcopy(model), X, changed_y, **schedule)
    original = otl.evaluate_prequential(model, X, y, **schedule)
    assert np.array_equal(original.scores[: t + 1], changed.scores[: t + 1])


@every_learner
def test_costs_give_the_least_expected_cost_in_a_backtest_and_in_a_loop(learner):
    model, X, y = fit_on_random_task(learner, MULTICLASS)
    costs = {0: 7.5}
    plain = otl.evaluate_prequential(copy.deepcopy(model), X, y)
    expected = plain.y_pred
    if model.has_probabilities:
        loss_matrix = (1 - np.eye(len(model.classes_))) * np.where(model.classes_ == 0, 7.5, 1)[:, None]
        expected = model.classes_[::-1][(plain.probabilities @ loss_matrix).round(12)[:, ::-1].argmin(axis=1)]
    result = otl.evaluate_prequential(copy.deepcopy(model), X, y, costs=costs, compute_scores=False)
    assert np.array_equal(result.y_pred, expected)
    for t in range(N_ROWS):
        assert model.predict(X[t : t + 1], costs=costs) == expected[t]
        model.partial_fit(X[t : t + 1], y[t : t + 1])


@every_learner
def test_delayed_and_partial_labels_match_a_plain_loop(learner):
    for label_delay, label_fraction in [(3, 0.8), (0, 0.6)]:
        model, X, y = fit_on_random_task(learner, MULTICLASS)
        schedule = {"label_delay": label_delay, "label_fraction": label_fraction}
        result = otl.evaluate_prequential(copy.deepcopy(model), X, y, **schedule)
        for t in range(N_ROWS):
            assert model.predict(X[t : t + 1]) == result.y_pred[t]
            arrived = t - label_delay
            if arrived >= 0 and result.is_labeled[arrived]:
                model.partial_fit(X[arrived : arrived + 1], y[arrived : arrived + 1])


@every_learner
def test_probabilities_exist_if_declared_and_agree_with_the_predictions(learner):
    model, X, y = fit_on_random_task(learner, MULTICLASS)
    assert hasattr(model, "predict_proba") == model.has_probabilities
    first_probabilities = model.predict_proba(X[:1]) if model.has_probabilities else None
    result = otl.evaluate_prequential(model, X, y)
    assert (result.probabilities is not None) == model.has_probabilities
    if model.has_probabilities:
        np.testing.assert_allclose(result.probabilities[:1], first_probabilities)
        np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)
        np.testing.assert_allclose(result.probabilities[range(N_ROWS), result.y_pred], result.probabilities.max(axis=1))


@every_learner
@few_examples
@given(task_settings)
@example(MULTICLASS)
def test_dense_equals_sparse(learner, setting):
    centers_dense_rows = isinstance(getattr(learner, "method", None), otl.PCA | otl.DomainClassifier)
    n_rows = learner.warmup if centers_dense_rows else N_ROWS
    predictions = []
    for convert in (sp.csr_array, np.array):
        model, X, y = fit_on_random_task(learner, setting, convert)
        predictions.append(model.prequential(X, y)[:n_rows])
    assert np.array_equal(*predictions)


@every_learner
def test_a_learner_retains_no_view_of_the_callers_arrays(learner):
    X = np.random.RandomState(0).exponential(size=(50, N_FEATURES))
    y = np.arange(50) % 2
    scores = []
    for is_overwritten in (False, True):
        X_source = X[:30].copy()
        first_rows = X[30:35].copy()
        model = clone(learner).fit(X_source, y[:30], np.arange(30) // 15).partial_fit(first_rows, y[30:35])
        if is_overwritten:
            X_source[:] = 0
            first_rows[:] = 0
        scores.append(model.partial_fit(X[35:], y[35:]).decision_function(X[::5]))
    assert np.array_equal(*scores)


@every_learner
def test_a_weight_of_0_drops_the_row_and_equal_weights_change_nothing(learner):
    X = np.random.RandomState(1).exponential(size=(60, N_FEATURES))
    y = np.arange(60) % 2
    domain = np.arange(40) // 20
    is_used = np.arange(40) % 5 > 0
    weighted = clone(learner).fit(X[:40], y[:40], domain, sample_weight=4.0 * is_used)
    filtered = clone(learner).fit(X[:40][is_used], y[:40][is_used], domain[is_used])
    scores = [model.partial_fit(X[40:], y[40:]).decision_function(X[::5]) for model in (weighted, filtered)]
    np.testing.assert_allclose(*scores, atol=1e-9)


def test_long_streams_cross_the_internal_block_boundaries():
    X = np.random.RandomState(2).normal(size=(1300, 5))
    y = np.arange(1300) % 2 * 2 - 1
    for model in (otl.PA(kernel="gaussian"), otl.StackOTL(), otl.KNN(window_size=300)):
        chunked = clone(model)
        chunks = [chunked.prequential(X[start : start + 100], y[start : start + 100]) for start in range(0, 1300, 100)]
        assert np.array_equal(model.prequential(X, y), np.concatenate(chunks))
