"""Squared distances and Gaussian kernel matrices, computed in blocks of rows that fit the CPU cache."""

import math
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.elementary import apply_exp_inplace
from otl_bench._numeric.inner_products import InnerProducts
from otl_bench._numeric.jit import compile_inline, compile_kernel
from otl_bench._numeric.primitives import get_entry, get_row_bounds
from otl_bench._numeric.rows import Array, Matrix, RowArrays, Rows

_BLOCK_VALUES = 2**17
# ‖x‖² + ‖z‖² − 2x·z cancels when the rows are far from the origin. Below this share of ‖x‖² + ‖z‖², the result has lost
# 20 of its 53 bits, and is computed again from x − z. The test depends on that pair of rows alone.
_CANCELLATION_THRESHOLD = 2.0**-20


def compute_squared_norms(X: Matrix) -> Array:
    norms = np.empty(X.shape[0])
    _fill_squared_norms(Rows(X).arrays, norms)
    return norms


def iterate_distance_blocks(
    A: Matrix, B: Matrix, scale: float = 1.0, upper: bool = False
) -> Iterator[tuple[int, Array]]:
    """Yield the index of each block's first row in A, and scale × the block's squared distances to the rows of B.

    With `upper`, a block's columns start at the diagonal.
    """
    if isinstance(A, np.ndarray) != isinstance(B, np.ndarray):
        A, B = sp.csr_array(A), sp.csr_array(B)
    A, B = _sort_indices(A), _sort_indices(B)
    products = InnerProducts(B)
    left_norms = compute_squared_norms(A)
    right_norms = left_norms if B is A else compute_squared_norms(B)
    left_arrays, right_arrays = Rows(A).arrays, Rows(B).arrays
    block_rows = max(_BLOCK_VALUES // max(B.shape[0], 1), 16)
    for start in range(0, A.shape[0], block_rows):
        first = start if upper else 0
        block = products.compute_block(A, start, min(start + block_rows, A.shape[0]), first)
        _convert_to_distances(block, left_arrays, left_norms, start, right_arrays, right_norms, first, scale)
        yield start, block


def _sort_indices(X: Matrix) -> Matrix:
    """Indexing the columns of a sparse matrix in another order leaves its indices unsorted."""
    return X if isinstance(X, np.ndarray) or X.has_sorted_indices else X.sorted_indices()


def iterate_kernel_blocks(A: Matrix, B: Matrix, sigma: float, upper: bool = False) -> Iterator[tuple[int, Array]]:
    """As `iterate_distance_blocks`, for exp(−‖x − z‖²/2σ²)."""
    for start, block in iterate_distance_blocks(A, B, -0.5 / sigma / sigma, upper):
        apply_exp_inplace(block.reshape(-1))
        yield start, block


def compute_squared_distances(A: Matrix, B: Matrix) -> Array:
    return np.concatenate([block for _, block in iterate_distance_blocks(A, B)])


def compute_gram_matrix(X: Matrix, sigma: float) -> Array:
    """Return exp(−‖x − z‖²/2σ²) for all pairs of rows. Only the upper triangle is computed."""
    matrix = np.empty((X.shape[0], X.shape[0]))
    for start, block in iterate_kernel_blocks(X, X, sigma, upper=True):
        matrix[start : start + len(block), start:] = block
        _store_transposed_block(block, start, matrix)
    return matrix


def compute_median_distance(squared_distances: Array) -> float:
    """Return the median heuristic for a bandwidth."""
    positive = squared_distances[squared_distances > 0]
    return float(np.sqrt(np.median(positive[:: len(positive) // 50_000 + 1]))) if len(positive) else 1.0


@compile_kernel
def _store_transposed_block(block: Array, start: int, matrix: Array) -> None:
    """Fill the lower triangle below the block's rows. NumPy's transposed copy is slower."""
    for column in range(len(block), block.shape[1]):
        destination = matrix[start + column, start:]
        for row in range(len(block)):
            destination[row] = block[row, column]


@compile_kernel
def _fill_squared_norms(X: RowArrays, norms: Array) -> None:
    for row in range(len(norms)):
        total = 0.0
        start, stop = get_row_bounds(X, row)
        for position in range(start, stop):
            value = get_entry(X, row, position)[1]
            total += value * value
        norms[row] = total


@compile_inline
def _sum_squared_differences(A: RowArrays, left_row: int, B: RowArrays, right_row: int) -> float:
    """Merge two rows whose columns are sorted."""
    left, left_stop = get_row_bounds(A, left_row)
    right, right_stop = get_row_bounds(B, right_row)
    total = 0.0
    while left < left_stop or right < right_stop:
        left_column, left_value = get_entry(A, left_row, left) if left < left_stop else (~np.uintp(0), 0.0)
        right_column, right_value = get_entry(B, right_row, right) if right < right_stop else (~np.uintp(0), 0.0)
        difference = 0.0
        if left_column <= right_column:
            difference += left_value
            left += np.uintp(1)
        if right_column <= left_column:
            difference -= right_value
            right += np.uintp(1)
        total += difference * difference
    return total


@compile_kernel
def _convert_to_distances(
    products: Array, A: RowArrays, left_norms: Array, start: int, B: RowArrays, right_norms: Array, first: int,
    scale: float,
) -> None:  # fmt: skip
    """Replace the products of A[start:] with B[first:] by scale × their squared distances."""
    column_norms = right_norms[first:]
    for row in range(products.shape[0]):
        values = products[row]
        row_norm = left_norms[start + row]
        n_inaccurate = 0
        for column in range(len(values)):
            norm_sum = row_norm + column_norms[column]
            squared_distance = norm_sum - 2 * values[column]
            is_inaccurate = squared_distance < _CANCELLATION_THRESHOLD * norm_sum
            n_inaccurate += is_inaccurate
            values[column] = math.nan if is_inaccurate else scale * squared_distance
        for column in range(len(values)):
            if n_inaccurate == 0:
                break
            if math.isnan(values[column]):
                values[column] = scale * _sum_squared_differences(A, start + row, B, first + column)
                n_inaccurate -= 1
