"""The sparse view of a row: sublinear counts at unit length, plain and reweighted by the inverse document frequency."""

import math
from collections.abc import Sequence

import numpy as np

from otl_bench._numeric.jit import compile_kernel, compile_vectorized, compile_vectorized_inline
from otl_bench._numeric.primitives import get_entry, get_row_bounds
from otl_bench._numeric.rows import Array, CSRArrays, RowArrays, Rows
from otl_bench.learners.sources import Source

VECTOR_LENGTH = 16  # a row is padded to a multiple of this, which spares every loop its scalar remainder
_ZERO, _ONE = np.float32(0), np.float32(1)


def compact_rows(rows: Rows, feature_mask: Array, padding: int = 0) -> CSRArrays:
    """Return the non-zeros in single precision, followed by `padding` more column indices.

    An empty `feature_mask` keeps every column.
    """
    if isinstance(rows.arrays, np.ndarray):
        capacity = int(np.count_nonzero(rows.arrays[rows.order]))
    else:
        capacity = int((rows.arrays[0][rows.order + 1] - rows.arrays[0][rows.order]).sum())
    indptr = np.zeros(len(rows) + 1, np.int32)
    indices = np.empty(capacity + padding, np.int32)
    data = np.empty(capacity, np.float32)
    _compact_rows(rows.arrays, rows.order, feature_mask, indptr, indices, data)
    n_entries = indptr[-1]
    indices[n_entries : n_entries + padding] = 0
    return CSRArrays(indptr, indices[: n_entries + padding], data[:n_entries], (len(rows), rows.n_features))


def count_documents(matrices: Sequence[CSRArrays], sources: Sequence[Source], n_features: int) -> Array:
    """Return the `frequencies` of `weight_source_rows`, given each source's compact rows."""
    frequencies = np.zeros((2, n_features), np.float32)
    for source, X in zip(sources, matrices, strict=True):
        frequencies[0] += np.bincount(X.indices, minlength=n_features)
        frequencies[1, slice(None) if source.columns is None else source.columns] += X.shape[0]
    return frequencies


def weight_source_rows(X: CSRArrays, frequencies: Array, rate_floor: float) -> tuple[Array, Array]:
    """Return the values of both views. `frequencies` is (2, columns): the rows that have and that cover each."""
    views = np.empty((2, len(X.data)), np.float32)
    _weight_rows(X.indptr, X.data, frequencies[0][X.indices], frequencies[1][X.indices], rate_floor, views[0], views[1])
    return views[0], views[1]


@compile_kernel
def _compact_rows(X: RowArrays, order: Array, feature_mask: Array, indptr: Array, indices: Array, data: Array) -> None:
    n_entries = np.uintp(0)
    for t in range(len(order)):
        row = order[t]
        start, stop = get_row_bounds(X, row)
        n_zeros = 0
        for p in range(start, stop):
            n_zeros += get_entry(X, row, p)[1] == 0
        is_complete = n_zeros == 0 and len(feature_mask) == 0  # this lets the compiler vectorise the usual case
        for p in range(start, stop):
            j, value = get_entry(X, row, p)
            if is_complete or (value != 0 and (len(feature_mask) == 0 or feature_mask[j])):
                indices[n_entries] = j
                data[n_entries] = min(max(value, -1e30), 1e30)
                n_entries += np.uintp(1)
        indptr[t + 1] = n_entries


@compile_vectorized_inline
def compute_log(value: np.float32) -> np.float32:
    """A logarithm in single precision that the compiler can vectorise, unlike the C library's."""
    bits = np.float32(value).view(np.int32)
    exponent = np.int32(np.int32(bits - np.int32(0x3F3504F3)) >> 23)  # leaves a mantissa between √½ and √2
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    s = (mantissa - _ONE) / (mantissa + _ONE)
    series = np.float32(2) + s * s * (np.float32(0.66663) + s * s * np.float32(0.40858))
    return s * series + np.float32(exponent) * np.float32(0.69314718)


@compile_vectorized_inline
def weight_row(
    values: Array,
    document_counts: Array,
    covering_counts: Array,
    n_target_rows: float,
    rate_floor: float,
    plain: Array,
    reweighted: Array,
) -> None:
    """Write both views of one row. A row of raw counts, with no value below 1, gets an idf factor in both."""
    n_entries = len(values)
    n_below_one = _ZERO
    for q in range(n_entries):
        n_below_one += _ONE if (values[q] < _ONE) & (values[q] != _ZERO) else _ZERO
    idf_factor = _ZERO if n_below_one else _ONE
    plain_square = reweighted_square = np.float32(1e-36)
    for q in range(n_entries):
        n_documents = covering_counts[q] + np.float32(n_target_rows + 1)
        inverse_rate = (
            np.float32(1 + rate_floor) * n_documents / (np.float32(rate_floor) * n_documents + document_counts[q])
        )
        reweighted[q] = max(compute_log(inverse_rate), _ZERO)
    for q in range(n_entries):
        value = values[q]
        magnitude = min(abs(value), _ONE) + compute_log(max(abs(value), _ONE))
        plain[q] = (magnitude if value > _ZERO else -magnitude) * (_ONE + idf_factor * reweighted[q])
    for q in range(n_entries):
        reweighted[q] = plain[q] * math.sqrt(reweighted[q])
        plain_square += plain[q] * plain[q]
        reweighted_square += reweighted[q] * reweighted[q]
    plain_scale = _ONE / math.sqrt(plain_square)
    reweighted_scale = _ONE / math.sqrt(reweighted_square)
    for q in range(n_entries):
        plain[q] *= plain_scale
        reweighted[q] *= reweighted_scale


@compile_vectorized
def _weight_rows(
    indptr: Array,
    data: Array,
    document_counts: Array,
    covering_counts: Array,
    rate_floor: float,
    plain: Array,
    reweighted: Array,
) -> None:
    for t in range(len(indptr) - 1):
        row = slice(indptr[t], indptr[t + 1])
        counts = document_counts[row], covering_counts[row]
        weight_row(data[row], counts[0], counts[1], 0.0, rate_floor, plain[row], reweighted[row])
