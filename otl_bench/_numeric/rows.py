"""Matrix types, and validated rows in an order: the only form in which data reaches a compiled loop.

Importing this module loads neither numba nor scikit-learn. The functions that need them do so on first use.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from otl_bench._utils.cache import LRUCache
from otl_bench.limits import MAX_COLUMNS, MAX_DENSE_VALUES, MAX_VALUE

if TYPE_CHECKING:
    import pandas as pd

type Array = NDArray[Any]
type SparseMatrix = sp.csr_array | sp.csr_matrix
type Matrix = NDArray[np.float64] | SparseMatrix  # narrow it with isinstance(X, np.ndarray)
type Features = Matrix | pd.DataFrame
type MatrixLike = ArrayLike | sp.sparray | sp.spmatrix | pd.DataFrame | Rows  # the `X` of a public method
type RowArrays = Array | tuple[Array, Array, Array]  # a Matrix in compiled code: dense, or (indptr, indices, data)

# The values of `feature_types`, an int8 array that declares what each column of a matrix holds. An UNSCALED
# column is a number for which no source gave a scale; see `preprocessing/running.py`.
NUMERIC, INDICATOR, WORD, EMBEDDING, UNSCALED = range(5)

_CSR_TYPES = (sp.csr_array, sp.csr_matrix)
_PLAIN_TYPES = (np.ndarray, *_CSR_TYPES)
_VALUE_DTYPE = np.dtype(np.float64)
_INDEX_DTYPE = np.dtype(np.int32)


class CSRArrays(NamedTuple):
    """CSR arrays that compiled code created, without the cost of SciPy's constructor."""

    indptr: Array
    indices: Array
    data: Array
    shape: tuple[int, int]


class Rows:
    """The rows of the validated `matrix` at the indices `order`, which may repeat.

    With a `cache`, `matrix` never changes, and learners share the kernel matrices that they compute on it.
    `feature_types` is None where the types are not declared. `keys`, if any, tell which events are of one row.
    """

    __slots__ = ("arrays", "cache", "feature_types", "keys", "matrix", "n_features", "order")

    def __init__(
        self,
        matrix: Matrix | CSRArrays,
        order: Array | None = None,
        cache: LRUCache | None = None,
        feature_types: Array | None = None,
    ) -> None:
        self.matrix: Matrix = matrix
        self.cache = cache
        self.feature_types = feature_types
        self.keys: Array | None = None
        n_samples, self.n_features = matrix.shape
        self.order: Array = np.arange(n_samples) if order is None else order
        self.arrays: RowArrays = (
            matrix if isinstance(matrix, np.ndarray) else (matrix.indptr, matrix.indices, matrix.data)
        )

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, indices: slice | Array) -> Rows:
        rows = Rows(self.matrix, np.ascontiguousarray(self.order[indices]), self.cache, self.feature_types)
        if self.keys is not None:
            rows.keys = np.ascontiguousarray(self.keys[indices])
        return rows

    def attach_keys(self, keys: Array) -> Rows:
        """Return the same rows with these int64 keys."""
        rows = Rows(self.matrix, self.order, self.cache, self.feature_types)
        rows.keys = keys
        return rows

    def __deepcopy__(self, _: object) -> Rows:
        return self

    def copy_matrix(self) -> Matrix:
        """Return the rows in their order, sharing no memory with the caller's matrix."""
        return self.matrix[self.order]

    def copy_if_borrowed(self) -> Rows:
        """Return rows that are safe to retain: a caller may overwrite its buffer after a call."""
        return self if self.cache else self.copy_distinct()

    def copy_distinct(self) -> Rows:
        """A row with a delayed label occurs twice. It is copied once, so that an expert can still link both events."""
        distinct_indices, order = np.unique(self.order, return_inverse=True) if len(self) > 1 else (self.order, None)
        return Rows(self.matrix[distinct_indices], order, feature_types=self.feature_types)


def validate_matrix(X: Array | sp.sparray | sp.spmatrix) -> Matrix:
    """Return `X` in canonical form without modifying it. Raise ValueError if a compiled loop cannot take it."""
    import otl_bench._numeric.checks as checks

    n_samples, n_features = X.shape
    if n_features > MAX_COLUMNS:
        raise ValueError(f"X has {n_features:,} columns; the limit is {MAX_COLUMNS:,}")
    if isinstance(X, np.ndarray):
        X = np.ascontiguousarray(X, _VALUE_DTYPE)
        values = X.reshape(-1)
    else:
        if type(X) not in _CSR_TYPES or X.data.dtype != _VALUE_DTYPE:
            X = sp.csr_array(X, dtype=_VALUE_DTYPE)
        structure = checks.classify_csr_structure(X.indptr, X.indices, len(X.data), n_samples, n_features)
        if structure == checks.MALFORMED:
            raise ValueError("X is a malformed sparse matrix: an index lies outside its shape")
        if structure == checks.UNSORTED:
            X = X.copy()
            X.has_sorted_indices = X.has_canonical_format = False
            X.sum_duplicates()
        X = _cast_index_arrays(X)
        values = X.data
    if checks.count_invalid_values(values):
        raise ValueError(
            f"X contains NaN, infinity or a value beyond {MAX_VALUE:g}; for missing values, use TabularEncoder first"
        )
    return X


def _cast_index_arrays(X: SparseMatrix) -> SparseMatrix:
    if X.indices.dtype == _INDEX_DTYPE and X.indptr.dtype == _INDEX_DTYPE:
        return X
    return sp.csr_array((X.data, *sp.safely_cast_index_arrays(X, _INDEX_DTYPE)), shape=X.shape)


def convert_to_matrix(X: MatrixLike, min_rows: int = 1) -> Matrix:
    """Apply `validate_matrix` to any input that scikit-learn accepts as a matrix."""
    if is_plain_matrix(X):
        return validate_matrix(X)
    from sklearn.utils import check_array

    return validate_matrix(check_array(X, accept_sparse="csr", dtype=_VALUE_DTYPE, ensure_min_samples=min_rows))


def is_plain_matrix(X: Any) -> bool:
    """Return whether `validate_matrix` accepts `X` directly. scikit-learn's checks take longer than a PA epoch."""
    return type(X) in _PLAIN_TYPES and X.ndim == 2 and X.dtype.kind in "fiub" and 0 not in X.shape


def is_table(X: object) -> TypeGuard[pd.DataFrame]:
    """Return whether `X` is a pandas object, without importing pandas."""
    return hasattr(X, "iloc")


def select_rows(X: Any, indices: Array | slice) -> Any:
    return X.iloc[indices] if is_table(X) else X[indices]


def select_field_rows(record: object, names: Sequence[str], indices: Array | slice) -> dict[str, Any]:
    """Return the rows at `indices` of each named attribute that is not None."""
    return {name: select_rows(values, indices) for name in names if (values := getattr(record, name)) is not None}


def stack_rows(matrices: Sequence[Matrix]) -> Matrix:
    """Concatenate matrices. The result is in canonical CSR form if any of them is sparse."""
    if all(isinstance(matrix, np.ndarray) for matrix in matrices):
        return np.concatenate(matrices)
    stacked = sp.vstack([sp.csr_array(matrix) for matrix in matrices], format="csr", dtype=_VALUE_DTYPE)
    stacked.sum_duplicates()
    return _cast_index_arrays(stacked)


def mask_columns(X: Matrix, feature_mask: Array | None) -> Matrix:
    """Return `X` with zeros in the columns outside `feature_mask`."""
    if feature_mask is None:
        return X
    return mask_source_columns(Rows(X), np.zeros(X.shape[0], np.intp), [feature_mask]).matrix


def stack_masks(masks: Sequence[Array | None], n_features: int) -> Array:
    return np.array([np.ones(n_features, bool) if mask is None else mask for mask in masks])


def mask_source_columns(rows: Rows, source_indices: Array, masks: Sequence[Array | None]) -> Rows:
    """Return a copy of `rows` in which row t is 0 outside masks[source_indices[t]]."""
    is_covered = stack_masks(masks, rows.n_features)
    X = rows.copy_matrix()
    if isinstance(X, np.ndarray):
        X *= is_covered[source_indices]
    else:
        X.data *= is_covered.take(np.repeat(source_indices * rows.n_features, np.diff(X.indptr)) + X.indices)
        X.eliminate_zeros()
    return Rows(X, feature_types=rows.feature_types)


def get_matrix_arrays(X: Matrix) -> list[Array]:
    return [X] if isinstance(X, np.ndarray) else [X.indptr, X.indices, X.data]


def select_columns(X: Matrix, column_indices: Array | None) -> Matrix:
    if column_indices is None:
        return X
    return X.take(column_indices, axis=1) if isinstance(X, np.ndarray) else X[:, column_indices]


def compress_columns(X: Matrix, feature_mask: Array | None) -> Matrix:
    """Return the columns inside `feature_mask`."""
    if feature_mask is None:
        return X
    if isinstance(X, np.ndarray):
        return X.compress(feature_mask, axis=1)
    masked: SparseMatrix = mask_columns(X, feature_mask)
    counts = np.cumsum(feature_mask, dtype=_INDEX_DTYPE)
    return sp.csr_array((masked.data, counts.take(masked.indices) - 1, masked.indptr), (X.shape[0], int(counts[-1])))


def convert_to_dense(X: Matrix) -> Array:
    return X if isinstance(X, np.ndarray) else X.toarray()


def check_feature_count(X: Matrix, expected: int, description: str) -> None:
    """Refuse X unless it has `expected` features. In the message, `description` precedes that count."""
    if X.shape[1] != expected:
        raise ValueError(f"X has {X.shape[1]} features, but {description} {expected}")


def check_dense_size(n_samples: int, n_features: int, operation: str) -> None:
    """Raise ValueError if `operation` may not convert a sparse matrix of this shape to a dense one."""
    if n_samples * n_features > MAX_DENSE_VALUES:
        raise ValueError(
            f"{operation} would make {n_samples:,} sparse rows of {n_features:,} columns dense; "
            f"the limit is {MAX_DENSE_VALUES:,} values"
        )


def convert_to_dense_within_limit(X: Matrix, operation: str) -> Array:
    """Apply `convert_to_dense` to a matrix whose size depends on the user's input."""
    if not isinstance(X, np.ndarray):
        check_dense_size(X.shape[0], X.shape[1], operation)
    return convert_to_dense(X)
