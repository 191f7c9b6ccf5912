"""Inner products between the rows of two matrices."""

import numpy as np

from otl_bench._numeric.jit import compile_inline, compile_kernel
from otl_bench._numeric.primitives import prefetch
from otl_bench._numeric.rows import Array, Matrix, SparseMatrix

_FREQUENT_SHARE = 0.15  # BLAS is faster than the sparse loop for a column that occurs in more than this share of rows


class InnerProducts:
    """Inner products with the rows of B: BLAS for its frequent columns, and an inverted index for the others."""

    def __init__(self, B: Matrix) -> None:
        self.inverted_index: tuple[Array, Array, Array] | None = None
        if isinstance(B, np.ndarray):
            self.dense_part = B
            return
        n_samples, n_features = B.shape
        self.dense_indices = np.empty(n_features, np.int32)  # a column's index in dense_part, or -1
        offsets = np.zeros(n_features + 1, np.int32)
        max_rare_count = max(_FREQUENT_SHARE * n_samples, 8.0)
        n_frequent = _count_columns(B.indices[: B.indptr[-1]], max_rare_count, self.dense_indices, offsets)
        self.dense_part = np.zeros((n_samples, n_frequent))
        self.inverted_index = offsets, np.empty(offsets[-1], np.int32), np.empty(offsets[-1])
        _fill_inverted_index(B.indptr, B.indices, B.data, self.dense_indices, self.dense_part, *self.inverted_index)

    def compute_block(self, A: Matrix, start: int, stop: int, first: int) -> Array:
        """Return the products of A[start:stop] with B[first:]. A is sparse if and only if B is."""
        if self.inverted_index is None:
            return A[start:stop] @ self.dense_part[first:].T
        sparse: SparseMatrix = A
        arrays = sparse.indptr[start : stop + 1], sparse.indices, sparse.data
        frequent_values = np.zeros((stop - start, self.dense_part.shape[1]))
        _gather_frequent_columns(*arrays, self.dense_indices, frequent_values)
        products = frequent_values @ self.dense_part[first:].T
        _add_rare_products(*arrays, *self.inverted_index, first, products)
        return products


@compile_inline
def _get_clamped_column(indices: Array, position: int) -> np.intp:
    """Return the column at a position, or at the nearer end. Loops prefetch with it, as wide arrays miss the cache."""
    if position >= len(indices):
        position = len(indices) - 1
    return np.intp(indices[position if position > 0 else 0])


@compile_kernel
def _count_columns(indices: Array, max_rare_count: float, dense_indices: Array, offsets: Array) -> int:
    """Number the frequent columns and return their count. Set each rare column's offset to the end of its entries."""
    for position in range(len(indices)):
        offsets[indices[position]] += 1
    n_frequent = n_rare_values = 0
    for column in range(len(dense_indices)):
        if offsets[column] > max_rare_count:
            dense_indices[column] = n_frequent
            n_frequent += 1
        else:
            dense_indices[column] = -1
            n_rare_values += offsets[column]
        offsets[column] = n_rare_values
    offsets[-1] = n_rare_values
    return n_frequent


@compile_kernel
def _fill_inverted_index(
    indptr: Array, indices: Array, data: Array, dense_indices: Array, dense_part: Array, offsets: Array,
    row_indices: Array, values: Array,
) -> None:  # fmt: skip
    """Filling backwards moves each column's offset from the end of its entries to their start."""
    for row in range(len(indptr) - 2, -1, -1):
        for position in range(indptr[row + 1] - 1, indptr[row] - 1, -1):
            upcoming_column = _get_clamped_column(indices, position - 24)
            prefetch(dense_indices, (upcoming_column,))
            prefetch(offsets, (upcoming_column,))
            column = indices[position]
            if dense_indices[column] >= 0:
                dense_part[row, dense_indices[column]] = data[position]
            else:
                offsets[column] -= 1
                row_indices[offsets[column]] = row
                values[offsets[column]] = data[position]


@compile_kernel
def _gather_frequent_columns(indptr: Array, indices: Array, data: Array, dense_indices: Array, block: Array) -> None:
    for row in range(len(block)):
        for position in range(indptr[row], indptr[row + 1]):
            prefetch(dense_indices, (_get_clamped_column(indices, position + 24),))
            if dense_indices[indices[position]] >= 0:
                block[row, dense_indices[indices[position]]] = data[position]


@compile_kernel
def _add_rare_products(
    indptr: Array, indices: Array, data: Array, offsets: Array, row_indices: Array, values: Array, first: int,
    products: Array,
) -> None:  # fmt: skip
    for row in range(len(products)):
        row_products = products[row]
        for position in range(indptr[row], indptr[row + 1]):
            prefetch(offsets, (_get_clamped_column(indices, position + 16),))
            upcoming_entry = np.intp(offsets[_get_clamped_column(indices, position + 8) + 1]) - 1
            prefetch(row_indices, (upcoming_entry,))
            prefetch(values, (upcoming_entry,))
            column = indices[position]
            value = data[position]
            for entry in range(offsets[column + 1] - 1, offsets[column] - 1, -1):
                other_row = row_indices[np.uintp(entry)] - first
                if other_row < 0:
                    break
                row_products[np.uintp(other_row)] += value * values[np.uintp(entry)]
