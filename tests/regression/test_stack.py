"""StackOTLRegressor uses good sources, and survives bad ones, wrong labels and drift."""

import numpy as np
import pandas as pd
import pytest

import otl_bench as otl
from otl_bench._numeric.rows import EMBEDDING, Rows
from tests.regression.support import compute_errors, compute_rmse, make_rows, make_sources, make_table

X, y = make_rows(1000)
X_SOURCE, Y_SOURCE, DOMAIN = make_sources(1000)
CHANGES = {
    "shuffled": np.random.RandomState(0).permutation,
    "reversed": lambda labels: 20 - labels,
    "larger unit": lambda labels: labels / 1000,
    "smaller unit": lambda labels: labels * 1000,
    "other origin": lambda labels: labels + 273,
    "constant": np.ones_like,
}


def fit_stack(X=X_SOURCE, y=Y_SOURCE, domain=DOMAIN):
    return otl.StackOTLRegressor().fit(X, y, domain)


@pytest.fixture(scope="module")
def model():
    return fit_stack()


@pytest.fixture(scope="module")
def errors(model):
    return compute_errors(model, X, y)


@pytest.fixture(scope="module")
def target_only_errors():
    return compute_errors(otl.StackOTLRegressor(), X, y)


def test_sources_help_at_the_start_and_the_target_suffices_later(errors, target_only_errors):
    assert compute_rmse(errors[1:100]) < 0.7 * compute_rmse(target_only_errors[1:100])
    linear_errors = compute_errors(otl.RLSRegressor(), X, y)
    assert compute_rmse(target_only_errors[500:]) < 0.7 * compute_rmse(linear_errors[500:])


@pytest.mark.parametrize("name", CHANGES)
def test_a_further_bad_source_costs_little(name, errors):
    X_added, y_added = make_rows(500, seed=2)
    model = fit_stack(
        np.vstack([X_SOURCE, X_added]), np.append(Y_SOURCE, CHANGES[name](y_added)), [*DOMAIN, *[2] * 500]
    )
    assert compute_rmse(compute_errors(model, X, y)) < 1.03 * compute_rmse(errors)


@pytest.mark.parametrize("name", CHANGES)
def test_bad_sources_alone_cost_little_after_two_labels(name, target_only_errors):
    errors = compute_errors(fit_stack(y=CHANGES[name](Y_SOURCE)), X, y)
    assert compute_rmse(errors[2:]) < 1.03 * compute_rmse(target_only_errors[2:])


def test_the_weights_reverse_a_reversed_source():
    model = fit_stack(y=20 - Y_SOURCE)
    assert model.source_weights_.sum() == pytest.approx(1)
    model.prequential(X[:300], y[:300])
    assert model.source_weights_.shape == (300, 2)
    assert model.source_weights_[-1].sum() == pytest.approx(-1, abs=0.2)


@pytest.mark.parametrize("index", [0, 5, 15, 16, 200])
@pytest.mark.parametrize("has_sources", [True, False])
def test_one_wrong_label_does_no_lasting_harm(index, has_sources, model, errors, target_only_errors):
    changed = compute_errors(
        model if has_sources else otl.StackOTLRegressor(), X, y * 1000.0 ** (np.arange(1000) == index)
    )
    rows = slice(max(index + 1, 16), None)
    assert compute_rmse(changed[rows]) < 1.03 * compute_rmse((errors if has_sources else target_only_errors)[rows])


def test_a_wrong_label_among_the_sources_costs_little(errors):
    model = fit_stack(y=Y_SOURCE * 1000.0 ** (np.arange(1000) == 7))
    assert compute_rmse(compute_errors(model, X, y)) < 1.05 * compute_rmse(errors)


def test_a_change_of_level_is_no_outlier(model):
    assert abs(compute_errors(model, X, y + 1000 * (np.arange(1000) >= 500))[600:]).mean() < 20


def test_late_labels_do_not_make_it_trust_the_last_label():
    walk = np.zeros(2000)
    for t, noise in enumerate(np.random.RandomState(0).normal(size=1999)):
        walk[t + 1] = 0.9 * walk[t] + noise
    rows = np.zeros((2000, 1))
    assert compute_rmse(compute_errors(otl.StackOTLRegressor(), rows, walk)) < 1.05
    assert compute_rmse(compute_errors(otl.StackOTLRegressor(), rows, walk, label_delay=40)) < 1.08 * walk.std()


@pytest.mark.parametrize("has_sources", [True, False])
def test_text_and_columns_both_count(has_sources):
    def make_reviews(seed):
        table, labels = make_table(600, seed)
        words = np.random.RandomState(seed).choice(["good", "bad", *(f"word{index}" for index in range(30))], (600, 8))
        labels += 3 * ((words == "good").sum(axis=1) - (words == "bad").sum(axis=1))
        return table.assign(review=list(map(" ".join, words))), labels

    def measure_rmse(columns):
        model, (table, labels) = otl.StackOTLRegressor(), make_reviews(0)
        if has_sources:
            model.fit(make_reviews(1)[0][columns], make_reviews(1)[1])
        return compute_rmse(compute_errors(model, table[columns], labels)[300:])

    columns = ["age", "rate", "size", "plan"]
    assert measure_rmse([*columns, "review"]) < 0.8 * min(measure_rmse(columns), measure_rmse(["review"]))


def test_embeddings_get_a_linear_model():
    rng = np.random.RandomState(0)
    vectors = rng.normal(size=(600, 100)) / 10
    labels = vectors @ rng.normal(size=100)
    rows = Rows(vectors, feature_types=np.full(100, EMBEDDING, np.int8))
    assert compute_rmse(compute_errors(fit_stack(rows[:400], labels[:400], None), rows[400:], labels[400:])) < 0.3


def test_a_source_may_lack_columns():
    (sources, y_sources), (table, labels) = make_table(400, 1), make_table(400)
    sources["size"] = np.nan
    errors = compute_errors(otl.StackOTLRegressor().fit(sources, y_sources), table, labels)
    assert compute_rmse(errors[200:]) < 0.95


@pytest.mark.parametrize("n_sources", [0, 1, 200])
def test_constant_labels_and_tiny_sources_give_finite_results(n_sources):
    model = otl.StackOTLRegressor()
    if n_sources:
        model.fit(pd.DataFrame({"x": np.ones(n_sources)}), np.full(n_sources, 7.0), np.arange(n_sources))
    result = otl.evaluate_prequential(model, pd.DataFrame({"x": np.ones(40)}), np.full(40, 7.0))
    np.testing.assert_allclose(result.y_pred[1:], 7)
    np.testing.assert_allclose(result.intervals[2:], 7)
