"""Column masks on sparse rows, against NumPy on the same rows."""

import numpy as np
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import otl_bench as otl
from otl_bench._numeric.rows import Rows, compress_columns, mask_source_columns, validate_matrix


@given(st.integers(0, 99), st.floats(0, 1), st.floats(0, 1))
def test_masks_select_the_same_values_as_numpy(seed, density, coverage):
    rng = np.random.RandomState(seed)
    X = rng.normal(size=(12, 9)) * (rng.uniform(size=(12, 9)) < density)
    masks = rng.uniform(size=(3, 9)) < coverage
    order, source_indices = rng.randint(12, size=20), rng.randint(3, size=20)
    sparse = validate_matrix(sp.csr_array(X))
    masked = mask_source_columns(Rows(sparse, order), source_indices, list(masks)).matrix
    expected = X[order] * masks[source_indices]
    assert np.array_equal(masked.toarray(), expected)
    assert len(masked.data) == np.count_nonzero(expected)
    assert np.array_equal(compress_columns(sparse, masks[0]).toarray(), X[:, masks[0]])


def test_a_two_view_kernel_fitted_on_sparse_rows_scores_dense_ones():
    X = np.random.RandomState(0).normal(size=(40, 5))
    y = np.where(X[:, 0] > 0, 1, -1)
    model = otl.HetOTL(kernel="gaussian", columns=2).fit(sp.csr_array(X[:20]), y[:20])
    model.partial_fit(sp.csr_array(X[20:30]), y[20:30])
    np.testing.assert_allclose(model.decision_function(X[30:]), model.decision_function(sp.csr_array(X[30:])))
