"""One set of columns for matrices without column names, and removal of the unused columns of a very wide one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.rows import Array, Matrix, SparseMatrix, validate_matrix
from otl_bench.errors import ArgumentError, KeyPath
from otl_bench.io.loaded import LoadedFile

# A model has a weight for each column and class. Past this many, the columns that no row uses are removed.
MAX_UNCOMPACTED_WEIGHTS = 2**23


def align_matrices(
    files: Mapping[KeyPath, LoadedFile], indexed: set[KeyPath], is_paired: bool
) -> tuple[dict[KeyPath, LoadedFile], int]:
    """Pad all matrices to one width. `indexed` names the SVMlight files, which do not state theirs.

    Other matrices may differ in width only if `is_paired`. Also return the first index of the SVMlight files.
    """
    is_one_based = not any((sp.csr_array(files[name].X).indices == 0).any() for name in indexed)
    matrices = {
        name: _drop_first_column(file.X) if is_one_based and name in indexed else file.X for name, file in files.items()
    }
    n_features = max(X.shape[1] for X in matrices.values())
    if not is_paired and any(X.shape[1] < n_features for name, X in matrices.items() if name not in indexed):
        widths = ", ".join(f"{name[-1]} has {X.shape[1]}" for name, X in matrices.items())
        raise ArgumentError((), f"columns without names must be equal in number, but {widths}")
    aligned = {}
    for name, X in matrices.items():
        mask = None if name in indexed or X.shape[1] == n_features else np.arange(n_features) < X.shape[1]
        aligned[name] = replace(files[name], X=_pad_columns(X, n_features), feature_mask=mask)
    return aligned, int(bool(indexed) and is_one_based)


def _drop_first_column(X: SparseMatrix) -> Matrix:
    return sp.csr_array((X.data, X.indices - 1, X.indptr), shape=(X.shape[0], max(X.shape[1] - 1, 1)))


def _pad_columns(X: Matrix, n_features: int) -> Matrix:
    if isinstance(X, np.ndarray):
        return X if X.shape[1] == n_features else np.pad(X, [(0, 0), (0, n_features - X.shape[1])])
    return validate_matrix(sp.csr_array((X.data, X.indices, X.indptr), shape=(X.shape[0], n_features)))


def choose_compact_columns(matrices: Sequence[Matrix], n_classes: int) -> Array | None:
    """Return the sorted indices of the columns to keep, or None if compaction would save little.

    One unused column remains, so that every row keeps a zero, on which the step `minmax` depends.
    """
    n_features = matrices[0].shape[1]
    if n_features * max(n_classes, 2) <= MAX_UNCOMPACTED_WEIGHTS or not all(map(sp.issparse, matrices)):
        return None
    used = np.unique(np.concatenate([sp.csr_array(X).indices for X in matrices]))
    if 4 * len(used) > n_features:
        return None
    return np.union1d(used, np.setdiff1d(np.arange(len(used) + 1), used)[:1])


def fold_columns(X: SparseMatrix, indices: Array, n_spare: int) -> Matrix:
    """Return the columns at the sorted `indices`, then `n_spare` columns into which all others are hashed."""
    positions = np.searchsorted(indices, X.indices)
    is_kept = indices.take(positions, mode="clip") == X.indices
    columns = np.where(is_kept, positions, len(indices) + X.indices % n_spare)
    return validate_matrix(sp.csr_array((X.data, columns, X.indptr), shape=(X.shape[0], len(indices) + n_spare)))


def compact_columns(file: LoadedFile, indices: Array) -> LoadedFile:
    X = sp.csr_array(file.X)
    X = sp.csr_array((X.data, np.searchsorted(indices, X.indices), X.indptr), shape=(X.shape[0], len(indices)))
    mask = None if file.feature_mask is None else file.feature_mask[indices]
    return replace(file, X=validate_matrix(X), feature_mask=mask)
