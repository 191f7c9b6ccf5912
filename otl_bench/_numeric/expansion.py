"""Kernel expansions: weighted sums of kernel functions centred on a set of basis rows."""

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.gaussian import iterate_kernel_blocks
from otl_bench._numeric.inner_products import InnerProducts
from otl_bench._numeric.rows import Array, Matrix, check_feature_count, convert_to_dense, validate_matrix

_BLOCK_SIZE = 256
_MAX_OFFSET_RATIO = 1e3  # of an offset to the rows' variation; inner products lose its square in precision


class KernelExpansion:
    """x ↦ k(x − origin, basis)·coefficients − intercept, for a basis from which `origin` is already subtracted.

    The kernel is Gaussian with standard deviation `bandwidth`, or linear if that is None.
    """

    def __init__(
        self,
        basis: Matrix,
        coefficients: Array,
        *,
        bandwidth: float | None = None,
        intercept: Array | float = 0.0,
        origin: Array | None = None,
    ) -> None:
        n_basis, self.n_features = basis.shape
        self.bandwidth = bandwidth
        self.intercept = intercept
        self.origin = origin
        is_primal = bandwidth is None and self.n_features <= n_basis  # one weight for each feature is less work
        self.basis = None if is_primal else basis
        self.coefficients = basis.T @ coefficients if is_primal else coefficients
        self.inner_products = InnerProducts(basis) if bandwidth is None and not is_primal else None

    def transform(self, X: Matrix) -> Array:
        check_feature_count(X, self.n_features, "the map was fitted on")
        n_samples = X.shape[0]
        X = subtract_origin(X, self.origin)
        if self.basis is None:
            return X @ self.coefficients - self.intercept
        X = validate_matrix(sp.csr_array(X)) if sp.issparse(self.basis) else convert_to_dense(X)
        if self.inner_products:
            starts = range(0, n_samples, _BLOCK_SIZE)
            blocks = (
                self.inner_products.compute_block(X, start, min(start + _BLOCK_SIZE, n_samples), 0) for start in starts
            )
        else:
            blocks = (block for _, block in iterate_kernel_blocks(X, self.basis, self.bandwidth or 1.0))
        return np.concatenate([block @ self.coefficients for block in blocks]) - self.intercept


def compute_linear_gram_matrix(X: Matrix) -> Array:
    return InnerProducts(X).compute_block(X, 0, X.shape[0], 0)


def find_origin(X: Matrix) -> Array | None:
    """Return the offsets that would cancel the variation in the rows' inner products, or None if there are none.

    A column that lies far from 0, such as a timestamp, gets its value in the first row. Every other column gets 0.
    """
    first_row = convert_to_dense(X[:1]).ravel()
    if isinstance(X, np.ndarray):
        if np.abs(first_row).max() <= _MAX_OFFSET_RATIO * np.abs(X[-1] - first_row).max():
            return None  # the usual case, decided without a pass over all rows
        max_deviation = np.abs(X - first_row).max()
    else:
        is_always_stored = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
        first_row = first_row * is_always_stored
        max_deviation = np.abs(X.data - first_row[X.indices]).max(initial=0)
    is_offset = np.abs(first_row) > _MAX_OFFSET_RATIO * max_deviation
    return first_row * is_offset if max_deviation and is_offset.any() else None


def subtract_origin(X: Matrix, origin: Array | None) -> Matrix:
    """Subtract `origin` from every row. Sparse input stays sparse."""
    if origin is None:
        return X
    if isinstance(X, np.ndarray):
        return X - origin
    return validate_matrix(X - sp.csr_array(np.ones((X.shape[0], 1))) @ sp.csr_array(origin[None]))
