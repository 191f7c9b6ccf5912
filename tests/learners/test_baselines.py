"""The baselines against independent implementations."""

from itertools import pairwise
from unittest.mock import patch

import lightgbm
import numpy as np
import pytest
import scipy.sparse as sp
from river import dummy
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import NearestNeighbors

import otl_bench as otl
from otl_bench._numeric.rows import NUMERIC, WORD, Rows


def make_stream(n_classes, n_samples=120):
    rng = np.random.RandomState(n_classes)
    X = rng.normal(size=(n_samples, 4))
    return X, (X[:, :n_classes] + 0.5 * rng.normal(size=(n_samples, n_classes))).argmax(axis=1)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_majority_predicts_the_most_frequent_earlier_label(n_classes):
    X, y = make_stream(n_classes)
    result = otl.evaluate_prequential(otl.Majority(), X, y, classes=range(n_classes))
    for t in range(len(y)):
        counts = np.bincount(y[:t], minlength=n_classes)
        assert result.y_pred[t] == np.flatnonzero(counts == counts.max())[-1]
        np.testing.assert_allclose(result.probabilities[t], (counts + 1) / (t + n_classes))


def test_no_change_matches_river():
    X, y = make_stream(3)
    expected = otl.Incremental(estimator=dummy.NoChangeClassifier()).prequential(X, y, range(3))
    assert np.array_equal(otl.NoChange().prequential(X, y, range(3)), expected)
    assert np.array_equal(expected[1:], y[:-1])


@pytest.mark.parametrize("n_classes", [2, 4])
def test_knn_counts_the_votes_of_scikit_learns_neighbors_in_the_window(n_classes):
    X, y = make_stream(n_classes, 300)
    result = otl.evaluate_prequential(otl.KNN(window_size=40), X, y, classes=range(n_classes))
    for t in [1, 3, 39, 40, 41, 255, 256, 257, 299]:
        window = slice(max(t - 40, 0), t)
        neighbors = NearestNeighbors(n_neighbors=min(t, 5)).fit(X[window]).kneighbors(X[[t]])[1][0]
        votes = np.bincount(y[window][neighbors], minlength=n_classes)
        np.testing.assert_allclose(result.probabilities[t], (votes + 1 / n_classes) / (votes.sum() + 1))
        assert result.y_pred[t] == next(label for label in y[window][neighbors] if votes[label] == votes.max())


@pytest.mark.parametrize("convert", [np.array, sp.csr_array])
def test_knn_prefers_the_more_recent_of_equally_distant_rows(convert):
    rng = np.random.RandomState(0)
    X = np.tile(rng.normal(size=30), (200, 1))
    X[::2] += rng.normal(size=(100, 30))
    labels = rng.randint(2, size=100)
    copy_indices = np.arange(1, 200, 2)
    model = otl.KNN(n_neighbors=1)
    for row, label in zip(copy_indices, labels, strict=True):
        assert (model.partial_fit(convert(X[[row]]), [label], [0, 1]).predict(convert(X[:20:2])) == label).all()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_gradient_boosting_is_lightgbm_refitted_on_schedule(n_classes):
    X, y = make_stream(n_classes, 160)
    learner = otl.GradientBoosting(n_estimators=4, min_child_samples=5, max_refit_interval=20).fit(X[:60], y[:60])
    result = otl.evaluate_prequential(learner, X[60:], y[60:])
    refit_counts = [0, 10, 15, 23, 35, 53, 73, 93, 100]
    for start, stop in pairwise(refit_counts):
        log_counts = np.log(np.bincount(y[: 60 + start]) + 1)
        base_score = np.diff(log_counts)[0] if n_classes == 2 else log_counts
        initial_scores = np.array([base_score] * (60 + start))
        model = lightgbm.LGBMClassifier(n_estimators=4, min_child_samples=5, n_jobs=1, verbosity=-1)
        model.fit(X[: 60 + start], y[: 60 + start], init_score=initial_scores)
        expected = base_score + model.predict(X[60 + start : 60 + stop], raw_score=True)
        np.testing.assert_allclose(result.scores[start:stop], expected, atol=1e-9)


@pytest.mark.parametrize("learner", [otl.GradientBoosting(n_estimators=1), otl.ExtraTrees(n_estimators=1)], ids=str)
def test_by_default_the_rows_of_all_refits_grow_linearly_with_the_stream(learner):
    X, y = make_stream(2, 20_000)
    expert = learner.partial_fit(X[:1], y[:1], [0, 1]).expert_
    with patch.object(expert, "fit_model", wraps=expert.fit_model) as fit:
        learner.partial_fit(X[1:], y[1:])
    assert len(y) < sum(len(call.args[1]) for call in fit.call_args_list) < 6 * len(y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_extra_trees_are_scikit_learns_refitted_on_schedule_with_a_target_column(n_classes):
    X, y = make_stream(n_classes, 160)
    learner = otl.ExtraTrees(n_estimators=5, max_source_rows=40, max_refit_interval=15).fit(X[:60], y[:60])
    fits = []
    fit = ExtraTreesClassifier.fit
    with patch.object(ExtraTreesClassifier, "fit", lambda *arguments: fits.append(arguments) or fit(*arguments)):
        result = otl.evaluate_prequential(learner, X[60:], y[60:])
    assert [(len(labels) - 40, features[:, -1].sum()) for _, features, labels in fits] == [
        (count, count) for count in (10, 20, 30, 40, 50, 63, 78, 93)
    ]
    votes = 5 * fits[-1][0].predict_proba(np.column_stack([X[153:], np.ones(7)])) + 1 / n_classes
    np.testing.assert_allclose(result.probabilities[93:], votes / 6)


@pytest.mark.parametrize("X", [np.zeros((30, 2)), np.ones((30, 2)), np.arange(60.0).reshape(30, 2)])
def test_gradient_boosting_without_sources_accepts_constant_features_and_one_class(X):
    result = otl.evaluate_prequential(otl.GradientBoosting(), X, np.zeros(30, int), classes=range(3))
    assert (result.y_pred[10:] == 0).all()
    assert result.probabilities.min() > 0.01


@pytest.mark.parametrize("n_classes", [2, 50])
def test_naive_bayes_gives_scikit_learns_posteriors(n_classes):
    rng = np.random.RandomState(0)
    X = rng.poisson(1, (200, 9))
    y = rng.permutation(np.append(np.arange(150) % n_classes, np.zeros(50, int)))
    actual = otl.NaiveBayes().partial_fit(X, y, classes=range(n_classes)).predict_proba(X)
    prior = (np.bincount(y) + 1) / (200 + n_classes)
    np.testing.assert_allclose(actual, MultinomialNB(alpha=0.1, class_prior=prior).fit(X, y).predict_proba(X), 1e-7)


def test_naive_bayes_smooths_over_the_omitted_columns_of_its_vocabulary():
    X = np.random.RandomState(0).poisson(1, (40, 5))
    y = np.arange(40) % 3
    expected = otl.NaiveBayes().partial_fit(np.pad(X, [(0, 0), (0, 95)]), y, range(3)).predict_proba(np.eye(5, 100))
    actual = otl.NaiveBayes(vocabulary_size=100).partial_fit(X, y, range(3)).predict_proba(np.eye(5))
    np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize("convert", [np.array, sp.csr_array])
def test_naive_bayes_clips_negative_values_only_in_columns_that_are_declared_not_to_be_counts(convert):
    X, y = make_stream(2)
    X[:, 3] = abs(X[:, 3])

    def predict_stream(values, feature_types):
        return otl.NaiveBayes().prequential(Rows(convert(values), feature_types=feature_types), y, [0, 1])

    declared_types = np.array([NUMERIC, NUMERIC, NUMERIC, WORD], np.int8)
    assert np.array_equal(predict_stream(X, declared_types), predict_stream(X.clip(min=0), None))
    for feature_types in (None, declared_types[::-1]):
        with pytest.raises(ValueError, match="Negative values"):
            predict_stream(X, feature_types)
