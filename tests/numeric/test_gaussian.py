import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel

import otl_bench as otl
from otl_bench._numeric.gaussian import compute_gram_matrix, compute_squared_distances, iterate_kernel_blocks

TIMESTAMP = 1.7e9
matrix_forms = pytest.mark.parametrize("convert", [np.array, sp.csr_array])


@matrix_forms
@given(st.integers(0, 10**6), st.sampled_from([0, 1e3, 1e6, TIMESTAMP]), st.sampled_from([0.1, 1]))
def test_distances_are_accurate_at_any_offset(convert, seed, offset, density):
    rng = np.random.RandomState(seed)
    X = rng.normal(size=(40, 8)) * (rng.uniform(size=(40, 8)) < density)
    X[5:, 2] += offset
    expected = cdist(X, X, "sqeuclidean")
    np.testing.assert_allclose(compute_squared_distances(convert(X[:25]), convert(X)), expected[:25], rtol=1e-8)
    np.testing.assert_allclose(compute_gram_matrix(convert(X), 2.0), np.exp(-expected / 8), atol=1e-8)


@matrix_forms
@pytest.mark.parametrize(
    "learner",
    [otl.PA(kernel="gaussian"), otl.HetOTLMS(kernel="gaussian", columns=[0, 1, 5]), otl.KNN()],
    ids=["PA", "HetOTLMS", "KNN"],
)
def test_a_constant_timestamp_column_changes_no_prediction(convert, learner):
    X = np.random.RandomState(0).normal(size=(450, 5))
    y = np.where(X[:, 0] + X[:, 3] > 0, 1, -1)
    predictions = []
    for constant in (0, TIMESTAMP):
        extended = convert(np.column_stack([X, np.full(450, constant)]))
        predictions.append(learner.fit(extended[:50], y[:50]).prequential(extended[50:], y[50:]))
    assert np.array_equal(*predictions)
    assert (predictions[1] == y[50:]).mean() > 0.7


@matrix_forms
@pytest.mark.parametrize("convert_right", [np.array, sp.csr_array])
def test_kernel_matrices_of_several_blocks_agree_with_scikit_learn(convert, convert_right):
    X = (
        np.random.RandomState(0).poisson(np.geomspace(2, 0.01, 30), (600, 30)).astype(float)
    )  # frequent and rare columns
    np.testing.assert_allclose(compute_gram_matrix(convert(X), 4.0), rbf_kernel(X, gamma=1 / 32), atol=1e-12)
    blocks = [block for _, block in iterate_kernel_blocks(convert(X[::2].copy()), convert_right(X), 4.0)]
    assert len(blocks) > 1
    np.testing.assert_allclose(np.vstack(blocks), rbf_kernel(X[::2], X, gamma=1 / 32), atol=1e-12)


def test_a_distant_row_does_not_affect_the_kernel_values_of_the_others():
    X = TIMESTAMP + np.random.RandomState(0).normal(size=(20, 3))
    extended = np.vstack([X, np.full(3, -1e50)])
    assert np.array_equal(compute_gram_matrix(extended, 1.0)[:20, :20], compute_gram_matrix(X, 1.0))
