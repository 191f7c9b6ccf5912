"""Adaptive conformal intervals keep their coverage under drift and delay."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import otl_bench as otl
from tests.regression.support import compute_coverage

N_ROWS = 18_000
TIME = np.arange(N_ROWS)
STREAMS = {
    "heavy tails": lambda noise: noise**3,
    "growing noise": lambda noise: noise * np.exp(TIME / 3000),
    "shrinking noise": lambda noise: noise * np.exp(-TIME / 3000),
    "random walk": np.cumsum,
    "integers": np.round,
}


@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.parametrize(
    "schedule", [{}, {"label_delay": 24}, {"label_batch": 100}, {"label_delay": 5, "label_fraction": 0.5}], ids=str
)
def test_the_coverage_holds_although_all_rows_are_equal(name, schedule):
    y = STREAMS[name](np.random.RandomState(0).normal(size=N_ROWS))
    result = otl.evaluate_prequential(otl.NoChangeRegressor(), np.zeros((N_ROWS, 1)), y, **schedule)
    assert compute_coverage(result.intervals, y) == pytest.approx(0.9, abs=0.03)


@settings(max_examples=10)
@given(st.floats(0.3, 0.995))
def test_any_coverage_can_be_requested(coverage):
    y = np.random.RandomState(0).normal(size=N_ROWS)
    result = otl.evaluate_prequential(otl.MeanRegressor(), np.zeros((N_ROWS, 1)), y, coverage=coverage)
    assert compute_coverage(result.intervals, y) == pytest.approx(coverage, abs=0.015)


def test_intervals_are_nested_and_of_the_right_width():
    model = otl.MeanRegressor().partial_fit(np.zeros((N_ROWS, 1)), np.random.RandomState(0).normal(size=N_ROWS))
    widths = [np.ptp(model.predict_interval([[0]], coverage)) for coverage in np.linspace(0.01, 0.999, 99)]
    assert np.diff(widths).min() >= 0
    assert np.ptp(model.predict_interval([[0]])) == pytest.approx(2 * 1.645, rel=0.1)


def test_the_first_interval_comes_from_the_sources():
    model = otl.MeanRegressor().fit([[0]] * 4, [8, 12, 8, 12])
    np.testing.assert_allclose(model.predict_interval([[0]], 0.95), [[10 - 2 * 1.96, 10 + 2 * 1.96]], atol=1e-3)


@pytest.mark.parametrize("coverage", [0, 1, 90, "high"])
def test_an_invalid_coverage_is_refused(coverage):
    with pytest.raises(ValueError, match="coverage must be a number between 0 and 1"):
        otl.MeanRegressor().fit([[0]], [1]).predict_interval([[0]], coverage)
