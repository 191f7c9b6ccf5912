"""The forest that grows row by row, and the detector that restarts it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier

from otl_bench import StackOTL
from otl_bench.learners.stack.drift import DriftDetector
from otl_bench.learners.stack.forest import Forest


def make_checkerboard(row_count, n_classes, seed=0):
    X = np.random.RandomState(seed).rand(row_count, 4).astype(np.float32)
    return X, (3 * X[:, :2]).astype(int).sum(axis=1) % n_classes


def grow_forest(X, y, n_classes, initial_count):
    forest = Forest(X[:initial_count], y[:initial_count], [np.arange(initial_count)] * 16, len(y), n_classes, 8, seed=0)
    start = initial_count
    while start < len(y):
        logits = np.empty((len(y) - start, 1, 1 if n_classes == 2 else n_classes))
        start += forest.run(X[start:], y[start:], DriftDetector(n_classes), logits)[0]
    return forest


@given(st.integers(0, 100), st.integers(0, 60))
def test_each_training_row_ends_in_a_leaf_of_its_class(seed, initial_count):
    X, y = make_checkerboard(60, 3, seed)
    assert np.array_equal(grow_forest(X, y, 3, initial_count).score(X, 1)[:, 0].argmax(axis=1), y)


def test_a_forest_that_grew_by_half_is_as_accurate_as_extra_trees():
    X, y = make_checkerboard(3500, 4)
    predicted = grow_forest(X[:1500], y[:1500], 4, 1000).score(X[1500:], 1)[:, 0].argmax(axis=1)
    reference = ExtraTreesClassifier(16, random_state=0).fit(X[:1500], y[:1500])
    assert np.mean(predicted == y[1500:]) > reference.score(X[1500:], y[1500:]) - 0.01


def test_equal_rows_of_different_classes_share_a_leaf():
    X, y = np.zeros((400, 3), np.float32), np.arange(400) % 2
    assert grow_forest(X, y, 2, 10).score(X[:1], 1) == pytest.approx(0)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_stackotl_relearns_a_complex_boundary_after_abrupt_drift(n_classes):
    X, y = make_checkerboard(5000, n_classes)
    y[3500:] = (y[3500:] + 1) % n_classes
    mistakes = StackOTL().prequential(X, y, classes=range(n_classes)) != y
    assert mistakes[3800:].mean() < mistakes[300:1500].mean() + 0.02


def test_stackotl_follows_forty_clusters_that_swap_positions():
    rng = np.random.RandomState(0)
    y = rng.randint(40, size=3000)
    positions = np.array([rng.permutation(40) for _ in range(3)]).repeat(1000, axis=0)[np.arange(3000), y]
    X = rng.normal(size=(40, 6))[positions] + 0.1 * rng.normal(size=(3000, 6))
    mistakes = StackOTL().prequential(X, y, classes=range(40)) != y
    assert mistakes.reshape(3, 1000)[:, 400:].mean() < 0.1
