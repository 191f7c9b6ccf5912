"""What every regressor promises: scikit-learn's conventions, no look-ahead, and any unit of the labels."""

import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_regressor
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import otl_bench as otl
from otl_bench.registry import get_components
from tests.learners.support import create_component
from tests.learners.test_estimators import RESAMPLING_FAILURES, SOURCE_FAILURES
from tests.regression.support import every_built_in_regressor, every_regressor, make_rows, make_sources, make_table

SPECS = {name: spec for name, spec in get_components("regressor").items() if not spec.required_module}
X, y = make_rows(40)
SOURCES = make_sources(60)


@pytest.mark.parametrize("name", SPECS)
def test_scikit_learns_checks(name):
    estimator = create_component(SPECS[name]) if name == "ExtraTrees" else SPECS[name].load_class()()
    expected_failures = RESAMPLING_FAILURES | {"check_regressor_data_not_an_array": "a DataFrame is encoded"}
    if SPECS[name].requires_sources:
        expected_failures |= SOURCE_FAILURES
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = check_estimator(estimator, expected_failed_checks=expected_failures, on_fail=None)
    assert sum(result["status"] == "passed" for result in results) > 30
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


@every_regressor
@settings(max_examples=3)
@given(st.integers(0, 39), st.sampled_from([0, 3]), st.sampled_from([1, 4]))
def test_no_prediction_depends_on_a_later_label(regressor, index, delay, batch):
    changed = y + 5 * (np.arange(40) >= index)
    first, second = (
        otl.evaluate_prequential(clone(regressor).fit(*SOURCES), X, labels, label_delay=delay, label_batch=batch)
        for labels in (y, changed)
    )
    known = slice(index + delay + 1)
    assert np.array_equal(first.y_pred[known], second.y_pred[known])
    assert np.array_equal(first.intervals[known], second.intervals[known])


@every_regressor
@pytest.mark.parametrize("batch", [1, 8])
def test_a_backtest_equals_a_loop_of_calls(regressor, batch):
    expected = otl.evaluate_prequential(clone(regressor).fit(*SOURCES), X, y, label_batch=batch, coverage=0.85)
    model = clone(regressor).fit(*SOURCES)
    for start in range(0, 40, batch):
        rows = slice(start, start + batch)
        model = pickle.loads(pickle.dumps(model)) if start == 8 else model
        np.testing.assert_allclose(model.predict(X[rows]), expected.y_pred[rows], rtol=1e-12)
        np.testing.assert_allclose(model.predict_interval(X[rows], 0.85), expected.intervals[rows], rtol=1e-12)
        model.partial_fit(X[rows], y[rows])


@every_built_in_regressor
@pytest.mark.parametrize(("factor", "offset"), [(2.0**-200, 0), (2.0**200, 0), (1, 2.0**30)])
def test_the_unit_and_the_offset_of_the_labels_change_nothing(regressor, factor, offset):
    def run_stream(factor, offset):
        model = clone(regressor).fit(SOURCES[0], SOURCES[1] * factor + offset, SOURCES[2])
        result = otl.evaluate_prequential(model, X, y * factor + offset)
        return (np.column_stack([result.y_pred, result.intervals]) - offset) / factor

    # Rounding may decide between two splits of a tree that are equally good.
    has_trees = any(word in type(regressor).__name__ for word in ("Trees", "Stack")) and offset
    differences = abs(run_stream(factor, offset) - run_stream(1, 0))
    assert differences.mean() < 0.3 if has_trees else differences.max() < 1e-5


@every_built_in_regressor
def test_sparse_rows_give_the_same_predictions(regressor):
    dense = clone(regressor).fit(*SOURCES).prequential(X, y)
    sparse = clone(regressor).fit(sp.csr_array(SOURCES[0]), *SOURCES[1:]).prequential(sp.csr_array(X), y)
    is_iterative = isinstance(regressor, otl.AdaptedRegressor)  # its domain classifier stops at a tolerance of 1e-3
    np.testing.assert_allclose(sparse, dense, rtol=1e-3 if is_iterative else 1e-9)


@pytest.mark.parametrize("name", [name for name, spec in SPECS.items() if not spec.requires_sources])
def test_without_sources_only_the_first_prediction_lacks_the_offset(name):
    result = otl.evaluate_prequential(create_component(SPECS[name]), X, y + 1e12)
    assert result.y_pred[0] == 0
    assert result.intervals[0].tolist() == [-np.inf, np.inf]
    assert abs(result.y_pred[1:] - 1e12 - 10).max() < 15
    assert np.ptp(result.intervals[20:], axis=1).max() < 50


@pytest.mark.parametrize("label", [np.nan, np.inf, 1e200, None, "high"])
def test_an_invalid_label_is_refused_and_changes_nothing(label):
    model = otl.RLSRegressor().fit(*SOURCES)
    before = model.predict(X)
    with pytest.raises(ValueError, match=r"y\[1\]|needs numeric labels"):
        model.partial_fit(X[:2], [1.0, label])
    assert np.array_equal(model.predict(X), before)


def test_a_model_of_the_other_label_type_is_refused():
    with pytest.raises(TypeError, match="SGDClassifier is not a regressor"):
        otl.IncrementalRegressor(estimator=SGDClassifier()).prequential(X, y)
    with pytest.raises(TypeError, match="PAIO is not a regressor"):
        otl.AdaptedRegressor(learner=otl.PAIO()).fit(X, y)
    with pytest.raises(ValueError, match="neither classes nor costs"):
        otl.evaluate_prequential(otl.PARegressor(), X, y, costs={1: 2})


def test_a_third_party_regressor_gets_the_labels_as_they_are():
    oracle = SGDRegressor(random_state=0)
    expected = [oracle.partial_fit(X[t : t + 1], y[t : t + 1]).predict(X[t + 1 : t + 2])[0] for t in range(39)]
    assert otl.IncrementalRegressor(estimator=SGDRegressor(random_state=0)).prequential(X, y).tolist() == [0, *expected]


def test_a_prediction_that_is_not_finite_is_an_error():
    class Diverging:
        def learn_one(self, row, label):
            pass

        def predict_one(self, row):
            return float("inf")

    with pytest.raises(ValueError, match="prediction inf is not a finite number"):
        otl.IncrementalRegressor(estimator=Diverging()).prequential(X, y)


def test_a_pipeline_with_a_regressor_is_one():
    table, labels = make_table(120)
    pipeline = otl.TransferPipeline([otl.TabularEncoder(), otl.RLSRegressor()])
    assert is_regressor(pipeline)
    assert not hasattr(pipeline, "decision_function")
    assert cross_val_score(pipeline, table, labels, cv=2).min() > 0.6
    assert pipeline.fit(table, labels).predict_interval(table[:3]).shape == (3, 2)
    assert pipeline.predict(table[:0]).shape == (0,)
