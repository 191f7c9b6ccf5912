"""The regressors and the metrics against scikit-learn and closed forms."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import Ridge, SGDRegressor
from sklearn.neighbors import KNeighborsRegressor

import otl_bench as otl
from otl_bench.evaluation.metrics import METRICS
from otl_bench.evaluation.outcomes import Outcomes
from tests.regression.support import make_rows, make_sources

seeds = st.integers(0, 10**6)


@given(seeds, st.sampled_from([0.01, 1.0]), st.sampled_from([0.0, 2.0]), st.sampled_from([np.array, sp.csr_array]))
def test_pa_equals_scikit_learns(seed, C, epsilon, convert):
    X, y = make_rows(12, seed)
    options = {"penalty": None, "learning_rate": "pa1", "fit_intercept": False, "shuffle": False}
    oracle = SGDRegressor(loss="epsilon_insensitive", epsilon=epsilon, eta0=C, **options)
    expected = [0.0] + [oracle.partial_fit(X[t : t + 1], y[t : t + 1]).predict(X[t + 1 : t + 2])[0] for t in range(11)]
    actual = otl.PARegressor(C=C, epsilon=epsilon, scale_labels=False).prequential(convert(X), y)
    np.testing.assert_allclose(actual, expected, atol=1e-10)


def test_a_gaussian_pa_step_fits_the_row_to_epsilon():
    model = otl.PARegressor(C=100, epsilon=0.5, kernel="gaussian", sigma=1, scale_labels=False)
    predictions = model.partial_fit([[0.0]], [3.0]).predict([[0.0], [1.0]])
    np.testing.assert_allclose(predictions, [2.5, 2.5 * np.exp(-0.5)])


@given(seeds, st.sampled_from([0.1, 30.0]), st.booleans())
def test_rls_equals_the_closed_form(seed, alpha, has_sources):
    (X, y), (X_source, y_source, _) = make_rows(40, seed), make_sources(seed=seed + 1)
    model = otl.RLSRegressor(alpha=alpha, process_noise=0)
    design, origin, initial_weights = np.column_stack([X, np.ones(40)]), y[0], np.zeros(6)
    if has_sources:
        weights = np.random.RandomState(seed).uniform(0.5, 2, len(y_source))
        origin = model.fit(X_source, y_source, sample_weight=weights).initial_prediction_
        source_design = np.column_stack([X_source, np.ones(len(y_source))])
        initial_weights = Ridge(alpha, fit_intercept=False).fit(source_design, y_source - origin, weights).coef_
    residuals = y[:30] - origin - design[:30] @ initial_weights
    correction = np.linalg.solve(design[:30].T @ design[:30] + alpha * np.eye(6), design[:30].T @ residuals)
    expected = origin + design[30:] @ (initial_weights + correction)
    np.testing.assert_allclose(model.partial_fit(X[:30], y[:30]).predict(X[30:]), expected, rtol=1e-9)


@given(seeds)
def test_knn_equals_scikit_learns_on_the_window(seed):
    X, y = make_rows(50, seed)
    actual = otl.KNNRegressor(n_neighbors=3, window_size=20).partial_fit(X[:40], y[:40]).predict(X[40:])
    np.testing.assert_allclose(actual, KNeighborsRegressor(3).fit(X[20:40], y[20:40]).predict(X[40:]))


def test_homotlms_weights_its_experts_by_their_squared_errors():
    X_source, y_source, domain = make_sources()
    y_source = np.where(domain, y_source, -y_source) / 10
    X, y = make_rows(30)
    options = {"scale_labels": False, "shuffle": False}
    experts = [otl.SourceOnlyRegressor(**options).fit(X_source[domain == k], y_source[domain == k]) for k in (0, 1)]
    scores = np.transpose([item.prequential(X, y / 10) for item in (*experts, otl.PARegressor(scale_labels=False))])
    losses = np.minimum((scores - y[:, None] / 10) ** 2, 16)
    weights = 0.8 ** (losses.cumsum(axis=0) - losses)
    model = otl.HomOTLMSRegressor(beta=0.8, **options).fit(X_source, y_source, domain)
    np.testing.assert_allclose(model.prequential(X, y / 10), np.average(scores, axis=1, weights=weights))


@given(seeds)
def test_the_metrics_equal_scikit_learns(seed):
    y_true, y_pred, radii = np.random.RandomState(seed).normal(size=(3, 30))
    intervals = np.column_stack([y_pred - abs(radii), y_pred + abs(radii)])
    intervals[0] = -np.inf, np.inf
    expected = {
        "rmse": metrics.root_mean_squared_error(y_true, y_pred),
        "mae": metrics.mean_absolute_error(y_true, y_pred),
        "r2": metrics.r2_score(y_true, y_pred),
        "relative_rmse": np.sqrt(1 - metrics.r2_score(y_true, y_pred)),
        "coverage": 100 * (1 + np.sum(abs(y_true - y_pred)[1:] <= abs(radii[1:]))) / 30,
        "interval_width": 2 * abs(radii[1:]).mean(),
    }
    outcomes = Outcomes(y_true, y_pred, 0, scores=intervals)
    assert {name: METRICS[name].function(outcomes) for name in expected} == pytest.approx(expected)


def test_relative_metrics_are_undefined_for_constant_labels():
    outcomes = Outcomes(np.full(7, 0.1), np.zeros(7), 0)
    assert np.isnan([METRICS[name].function(outcomes) for name in ("r2", "relative_rmse")]).all()
